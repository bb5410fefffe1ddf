"""Training on a dataset folder."""

import time
from collections.abc import Iterator
from itertools import pairwise
from pathlib import Path

import numpy as np
import pandas as pd
import torch

from gazerig.geometry import CropSizes, angle_between_deg
from gazerig.geometry.vectors import FloatArray
from gazerig.synth import InputError
from gazerig.synth.recordings import Recordings
from gazerig.synth.streams import IndexArray, Streams
from gazerig.train3d.calibration import Encoded, fit_parameters
from gazerig.train3d.config import Training
from gazerig.train3d.data import Sample
from gazerig.train3d.examples import Clock, Examples, batch_positions, shuffled
from gazerig.train3d.frames import Cropped, crop_each
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.recorded.crops import CropStore
from gazerig.train3d.recorded.selection import Recorded
from gazerig.train3d.sight.viewer import WINDOWS

MOST_CALIBRATION_FRAMES = 45
LEAST_VALIDATION_FRAMES = 10
MOST_USUAL_GAZE_DEG = 55
FRAMES_AT_A_TIME = 256


class RecordedData:
    def __init__(
        self,
        recorded: Recorded,
        sizes: CropSizes,
        config: Training,
        seed: int,
        device: torch.device,
        cache: Path,
    ) -> None:
        recorded.check_trainable()
        self.config, self.seed, self.clock = config, seed, Clock()
        recordings, splits = recorded.open(), recorded.splits()
        self.recordings, self.targets_mm = recordings, recorded.targets_mm()
        self.crops = CropStore.of(recordings, sizes, config.jitter, cache, device)
        train, validation = (
            self.crops.usable(np.flatnonzero(splits == s)) for s in ("train", "validation")
        )
        if not len(train) or not len(validation):
            row, reason = next(iter(self.crops.dropped.items()))
            raise InputError(f"too few people have usable frames; {recordings.line(row)}: {reason}")
        check_gaze_angles(self.crops, train, self.targets_mm, recordings)

        rng = np.random.default_rng(seed)
        person, names = pd.factorize(recordings.people.iloc[train], sort=True)
        self.people, self.person = min(len(names), config.people), np.full(len(recordings), -1)
        self.person[train] = rng.permutation(len(names))[person]
        self.rows = train[self.person[train] < self.people]
        self.iris_rays = self._iris_rays(recordings, rng)
        self.origin_mm = None
        if config.origin_weight:
            if not recordings.true_rays:
                raise InputError(f"train.origin_weight: {recorded.folder} has no true origins")
            self.origin_mm = recordings.true_rays.origin_mm
        self.validation = pd.Series(
            shuffle := rng.permutation(validation), recordings.people.iloc[shuffle]
        )

    def batches(self, first_step: int) -> Iterator[Examples]:
        for edges in batch_positions(self.config, 1, first_step):
            started, seen = time.perf_counter(), np.arange(*edges)
            rows = self.rows[shuffled(seen, len(self.rows), self.seed)]
            offsets = self.config.jitter * Streams(self.seed, "train", seen).in_disc("jitter", (2,))
            inputs, views = self.crops.inputs(rows, offsets if self.config.jitter else None)
            tensor = inputs.rough_distance_mm.new_tensor
            examples = Examples(
                inputs,
                tensor(self.targets_mm[rows]),
                tensor(views.project(self.iris_rays[rows])),
                torch.as_tensor(self.person[rows], device=self.crops.device),
                None if self.origin_mm is None else tensor(self.origin_mm[rows]),
            )
            self.clock.seconds += time.perf_counter() - started
            yield examples

    def validation_miss_mm(self, network: GazeNetwork) -> float:
        """Each person calibrates on a few of their frames, and is scored on others."""
        count = self.config.validation_samples
        if not network.config.calibration_parameters:
            return self._miss_mm(network, self.validation.to_numpy()[:count], None)
        people = self.validation.index.unique()[: max(count // LEAST_VALIDATION_FRAMES, 1)]
        misses_mm = []
        for person in people:
            rows = self.validation[[person]].to_numpy()
            first, rest = np.split(rows, [min(len(rows) // 2, MOST_CALIBRATION_FRAMES)])
            parameters = None
            if len(first):
                parameters = fit_parameters(
                    encode(network, self.crops, first), self.targets_mm[first]
                )
            misses_mm.append(
                self._miss_mm(network, rest[: max(count // len(people), 1)], parameters)
            )
        return float(np.mean(misses_mm))

    def sample(self, network: GazeNetwork, count: int) -> Sample:
        """The validation people come last, and have a share of their own."""
        trained = np.random.default_rng(self.seed).permutation(self.rows)
        held = self.validation.to_numpy()[: count // 4]
        trained = trained[: count - len(held)]
        rows = np.concatenate([trained[np.argsort(self.person[trained], kind="stable")], held])
        crops = crop_each(list(self.recordings.rows(rows).captures()), WINDOWS)
        windows = np.array([each.eyes for each in crops if isinstance(each, Cropped)])
        return Sample(encode(network, self.crops, rows), windows, self.targets_mm[rows])

    def _miss_mm(
        self, network: GazeNetwork, rows: IndexArray, parameters: FloatArray | None
    ) -> float:
        frames = encode(network, self.crops, rows)
        return frames.rays(parameters).miss_mm(frames.by_eye(self.targets_mm[rows])).mean()

    def _iris_rays(self, recordings: Recordings, rng: np.random.Generator) -> FloatArray:
        """Through the table's iris points, on `iris_fraction` of the frames; NaN on the rest."""
        rays = np.full((len(recordings), 2, 3), np.nan, np.float32)
        if self.config.iris_fraction:
            points_px = recordings.points("iris", "_px")
            marked = self.rows[np.isfinite(points_px[self.rows].sum(axis=2)).any(axis=1)]
            if not len(marked):
                raise InputError(
                    f"train.iris_fraction: no training frame in {recordings.folder} has iris points"
                )
            for row in rng.permutation(marked)[
                : int(np.ceil(self.config.iris_fraction * len(self.rows)))
            ]:
                rays[row] = recordings.cameras[row].unproject(points_px[row])
        return rays


def encode(network: GazeNetwork, crops: CropStore, rows: IndexArray) -> Encoded:
    edges = [*range(0, len(rows), FRAMES_AT_A_TIME), len(rows)]
    return Encoded.of(network, (crops.inputs(rows[a:b])[0] for a, b in pairwise(edges)))


def check_gaze_angles(
    crops: CropStore, rows: IndexArray, targets_mm: FloatArray, recordings: Recordings
) -> None:
    if recordings.true_rays:
        return
    rows = rows[:: len(rows) // 1000 + 1]
    records = crops.records[rows]
    eyes_mm = records["view_from_cam"][..., 2, :] * records["rough_distance_mm"][:, None, None]
    if (
        usual_deg := np.median(angle_between_deg(targets_mm[rows] - eyes_mm, -eyes_mm))
    ) > MOST_USUAL_GAZE_DEG:
        raise InputError(
            f"{recordings.folder}: a typical target is {usual_deg:.0f}° from the camera, seen from "
            "the eye; give targets in millimetres and camera coordinates, not screen pixels"
        )
