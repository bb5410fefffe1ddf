"""A scene's frames, rendered as they are needed."""

import time
import warnings
from collections.abc import Iterator
from dataclasses import dataclass, field, replace
from functools import cache, cached_property
from itertools import pairwise, starmap
from typing import Self

import numpy as np
import torch

from gazerig.common.threads import usable_cores
from gazerig.geometry import CropSizes, angle_between_deg
from gazerig.geometry.rotations import FORWARD
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth import Crops, Labels, Scene, label_frames, render_crops, render_frames
from gazerig.synth.labels import marked_iris_mm
from gazerig.synth.people.poses import Poses, draw_poses
from gazerig.synth.recordings import Capture
from gazerig.synth.stage import Stage
from gazerig.synth.stage.glints import Glints
from gazerig.synth.stage.memo import Memo
from gazerig.synth.streams import IndexArray, Split
from gazerig.train3d.config import Calibration, Network, Testing, Training
from gazerig.train3d.network import Inputs
from gazerig.train3d.sight.viewer import WINDOWS
from gazerig.train3d.sources.identity import Known
from gazerig.train3d.sources.order import batch_positions, jitter_offsets, shuffled
from gazerig.train3d.sources.scenes import Lights
from gazerig.train3d.sources.source import (
    ANATOMY,
    SHUT_MM,
    Clock,
    Examples,
    Marks,
    Shown,
    Sitting,
    TrainingData,
    Truth,
    target_columns,
)

CHUNK_PIXELS = 6_000_000
"""Rendered at a time: enough to hide NumPy's overhead, and a bound on memory."""
FRAMES_AT_A_TIME, GROUP_FRAMES = 32, 2000
VALIDATION_FRAMES_EACH = 24
LEAST_BLINKS = 0.15
"""An eye finder must keep hold of shut eyes too."""
SMALL_CROPS, CPU = Network().crop_sizes, torch.device("cpu")
TRAINING_SEEDS = 2**64
"""Added to the seed, so that no network has seen the people that `gazerig render` writes."""


@cache
def rendering_device(device: torch.device) -> str:
    """The training's own GPU, if one sample can be drawn on it."""
    if device.type == "cpu":
        return "cpu"
    try:
        render_crops(Scene.load("nir"), [0], device=str(device))
    except Exception as error:  # a missing library, compiler or driver each raises its own kind
        warnings.warn(f"Rendering on all the CPU's cores, not on the GPU. {error}", stacklevel=1)
        return "cpu"
    return str(device)


@dataclass(frozen=True)
class SceneSource:
    """One split of a scene, as one network sees it."""

    scene: Scene
    sizes: CropSizes = SMALL_CROPS
    device: torch.device = CPU
    seed: int = 0
    split: Split = "test"
    clock: Clock = field(default_factory=Clock, compare=False)
    """Time spent on rendering."""
    memo: Memo | None = field(default=None, compare=False)

    @property
    def chunk_samples(self) -> int:
        eye, face = self.sizes
        pixels = 2 * eye.width_px * eye.height_px + face.width_px * face.height_px
        return max(CHUNK_PIXELS // pixels, 1)

    def render(
        self, indices: IndexArray, offsets: FloatArray | None = None
    ) -> tuple[Inputs, Crops]:
        started = time.perf_counter()
        crops = render_crops(
            self.scene,
            indices,
            self.seed,
            split=self.split,
            sizes=self.sizes,
            offsets=offsets,
            # Jobs on the CPU share its cores. One on a GPU needs them all to be kept fed.
            threads=torch.get_num_threads() if self.device.type == "cpu" else usable_cores(),
            device=rendering_device(self.device),
            memo=self.memo,
        )
        self.clock.seconds += time.perf_counter() - started
        images = [torch.as_tensor(each) for each in (crops.eyes, crops.face)]
        if self.scene.rig.spectrum == "visible":
            images = [each.float().mean(dim=-1).round().byte() for each in images]
        (eyes, face), views = images, crops.normalisation
        return Inputs.of(eyes, face, views.eyes, views.rough_distance_mm, self.device), crops

    def training(self, config: Training, seed: int, is_personal: bool) -> TrainingData:
        source = replace(self, seed=TRAINING_SEEDS + seed, split="train")
        return SceneTraining(source, config, is_personal)

    def sittings(
        self, test: Testing, calibration: Calibration, shown_in: Self, together: bool
    ) -> Iterator[Sitting]:
        source, each = replace(self, seed=test.seed), self.scene.people.frames_each
        if together and not calibration.frames:  # then it does not matter whose frames are whose
            each = GROUP_FRAMES
        at_a_time = max(GROUP_FRAMES // max(each, 45), 1) if together else 1
        whole, rest = divmod(test.samples, each)
        groups = [range(whole)[first : first + at_a_time] for first in range(0, whole, at_a_time)]
        for persons in [*groups, range(whole, whole + 1)] if rest else groups:
            indices = range(persons.start * each, min(persons.stop * each, test.samples))
            footage = SceneFootage(source, indices, persons)
            shown = replace(source, scene=shown_in.scene).shown(persons, calibration.frames)
            yield Sitting(shown, footage, footage.truth())

    def shown(self, persons: range, frames_each: int) -> Shown:
        indices = range(persons.start * frames_each, persons.stop * frames_each)
        footage = SceneFootage(self, indices, persons)
        return Shown(footage, footage.poses().target_mm if indices else None)


@dataclass(frozen=True)
class SceneFootage:
    source: SceneSource
    indices: range
    persons: range = range(1)

    @property
    def scene(self) -> Scene:
        return self.source.scene

    @property
    def lights(self) -> Lights:
        return Lights.of(self.scene.rig)

    def inputs(self) -> Iterator[Inputs]:
        return (self.source.render(chunk)[0] for chunk in self._chunks(self.source.chunk_samples))

    def windows(self) -> np.ndarray:
        wide = replace(self, source=replace(self.source, sizes=WINDOWS))
        return np.concatenate([inputs.eyes.cpu().numpy() for inputs in wide.inputs()])

    def captures(self) -> Iterator[Capture]:
        seed, split, points_px = self.source.seed, self.source.split, iter(self.detections_px())
        for chunk in self._chunks(FRAMES_AT_A_TIME):
            frames = render_frames(self.scene, chunk, seed, split=split, threads=1)
            yield from map(Capture, frames.images, points_px, frames.cameras)

    def marks(self) -> Marks:
        return Marks(self._labels.pupil_px, self._labels.glint_px)

    def unproject(self, points_px: FloatArray) -> FloatArray:
        return self.scene.rig.camera.moved(self._labels.centre_px[:, None]).unproject(points_px)

    def detections_px(self) -> FloatArray:
        return self._labels.detection_px

    def cornea_distance_mm(self) -> FloatArray:
        return norm(self._labels.cornea_centre_mm)

    def poses(self) -> Poses:
        return draw_poses(self.scene, self.indices, self.source.seed, self.source.split)

    def truth(self) -> Truth:
        scene, stage = self.scene, Stage(self.scene, poses := self.poses())
        rays, head, opening_mm = poses.true_ray, poses.head, stage.lids.upper + stage.lids.lower
        facing_deg = angle_between_deg(head.cam_from_head @ FORWARD, -stage.subject_mm)
        columns = {
            "sample": poses.frame.indices[:, None],
            "person": poses.person.indices[:, None],
            "target_depth_mm": poses.target_depth_mm,
            "head_angle_deg": facing_deg[:, None],
            **{name: getattr(poses.anatomy, name) for name in ANATOMY},
        }
        target_mm, is_shut = poses.target_mm, opening_mm < SHUT_MM
        if self.source.split == "test":
            screen = scene.screen.in_camera(scene.rig) if scene.targets.use_screen else None
            target_mm = poses.fixation_mm
            columns |= {
                **target_columns(poses.target_mm, screen),
                "spectacles": poses.lenses.pair.worn[:, None].astype(int),
                "glints_seen": Glints(stage).seen.sum(axis=2),
                "lid_opening_mm": opening_mm,
                "pupil_diameter_mm": 2 * poses.pupil_radius_mm,
            }
        return Truth(target_mm, rays, rays.origin_mm, is_shut, columns, None, scene.headset.sides)

    @cached_property
    def _labels(self) -> Labels:
        return label_frames(self.scene, self.indices, self.source.seed, split=self.source.split)

    def _chunks(self, most: int) -> list[IndexArray]:
        return np.array_split(self.indices, -(-len(self.indices) // most))


class SceneTraining:
    by_person, known = False, Known()

    def __init__(self, source: SceneSource, config: Training, is_personal: bool) -> None:
        self.source, self.config, self.is_personal = source, config, is_personal
        self.clock, self.dropped = source.clock, dict[int, str]()
        self.people = config.set_people(source.scene)

    def batches(self, first_step: int) -> Iterator[Examples]:
        source, config = self.source, self.config
        at_a_time = max(source.chunk_samples // config.batch_size, 1)
        for edges in batch_positions(config, at_a_time, first_step):
            seen = np.arange(edges[0], edges[-1])
            indices = shuffled(seen, config.set_size(source.scene), source.seed)
            inputs, crops = source.render(indices, jitter_offsets(config, source.seed, seen))
            poses, tensor = crops.poses, inputs.rough_distance_mm.new_tensor
            labelled = poses.frame.uniform("iris label", shape=(1, 1)) < config.iris_fraction
            marked_px = crops.normalisation.eyes.project(marked_iris_mm(source.scene, poses))
            iris_px = np.where(labelled, marked_px, np.nan)
            origin_mm = poses.true_ray.origin_mm if config.origin_weight else None
            for rows in starmap(slice, pairwise(edges - edges[0])):
                yield Examples(
                    inputs[rows],
                    tensor(poses.target_mm[rows]),
                    tensor(iris_px[rows]),
                    torch.as_tensor(poses.person.indices[rows], device=source.device),
                    None if origin_mm is None else tensor(origin_mm[rows]),
                )

    def validation(self) -> Iterator[Sitting]:
        """Few frames of many people validate better than many frames of a few."""
        others, calibration = self._others(VALIDATION_FRAMES_EACH), Calibration()
        if self.is_personal:
            shown_in = replace(others, scene=calibration.scene(others.scene))
        else:
            frames_each = min(self.source.scene.people.frames_each, VALIDATION_FRAMES_EACH)
            others = shown_in = self._others(frames_each)
            calibration = Calibration(points=0)
        test = Testing.model_construct(samples=self.config.validation_samples, seed=others.seed)
        return others.sittings(test, calibration, shown_in, together=True)

    def sample(self, count: int) -> Shown:
        return self._others(1).shown(range(1), count)

    def faces(self, count: int, sizes: CropSizes) -> Iterator[Inputs]:
        blinks = max(self.source.scene.people.blinks, LEAST_BLINKS)
        changes = {"people.frames_each": 1, "people.blinks": blinks, "detector.jitter": 0}
        source = replace(self.source, scene=self.source.scene.changed(changes), sizes=sizes)
        return SceneFootage(source, range(count)).inputs()

    def _others(self, frames_each: int) -> SceneSource:
        scene = self.source.scene.changed({"people.frames_each": frames_each})
        return replace(self.source, scene=scene, split="validation")
