"""What training asks of its data, and a scene's answer."""

import math
from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple, Protocol

import numpy as np
import torch

from gazerig.geometry.vectors import FloatArray
from gazerig.synth import Scene
from gazerig.train3d.calibration import Encoded
from gazerig.train3d.config import Calibration, Network, Training
from gazerig.train3d.examples import Clock, Examples, Source, training_batches
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.protocol import encode, track
from gazerig.train3d.sight.viewer import WINDOWS

VALIDATION_FRAMES_EACH = 24
TRAINING_SEEDS = 2**64
"""Added to the seed, so that no network has seen the people that `gazerig render` writes."""


class Sample(NamedTuple):
    """Frames of the kind that a model is trained on, person by person."""

    frames: Encoded
    windows: np.ndarray
    """(frames, eyes, height, width) For the viewer."""
    target_mm: FloatArray


class TrainingData(Protocol):
    people: int
    clock: Clock

    def batches(self, first_step: int) -> Iterator[Examples]: ...

    def validation_miss_mm(self, network: GazeNetwork) -> float:
        """The miss at the targets: as in a real collection, nothing else is there to select on."""

    def sample(self, network: GazeNetwork, count: int) -> Sample:
        """Up to `count` frames, of as many people as there are."""


class SceneData:
    def __init__(
        self, scene: Scene, network: Network, config: Training, seed: int, device: torch.device
    ) -> None:
        self.config = config
        self.source = Source(scene, TRAINING_SEEDS + seed, "train", network.crop_sizes, device)
        self.clock = self.source.clock
        self.people = math.ceil(config.set_size(scene) / scene.people.frames_each)
        # Few frames of many people validate better than many frames of a few.
        frames_each = min(scene.people.frames_each, VALIDATION_FRAMES_EACH)
        if network.calibration_parameters:
            frames_each = VALIDATION_FRAMES_EACH
        others = scene.changed({"people.frames_each": frames_each})
        self.validation = replace(self.source, scene=others, split="validation")

    def batches(self, first_step: int) -> Iterator[Examples]:
        return training_batches(self.source, self.config, first_step)

    def validation_miss_mm(self, network: GazeNetwork) -> float:
        count = self.config.validation_samples
        tracked = track(network, self.validation, count, Calibration())
        return sum(each.rays.miss_mm(each.poses.target_mm).sum() for each in tracked) / (2 * count)

    def sample(self, network: GazeNetwork, count: int) -> Sample:
        scene, indices = self.source.scene.changed({"people.frames_each": 1}), np.arange(count)
        source = replace(self.validation, scene=scene)
        for_viewer = replace(source, sizes=WINDOWS)
        seen = for_viewer.examples(crops := for_viewer.render(indices)).inputs
        frames = encode(network, source, indices, 1)
        return Sample(frames, seen.eyes.cpu().numpy(), crops.poses.target_mm)
