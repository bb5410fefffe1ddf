"""Training on a dataset folder."""

import time
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from gazerig.common.errors import InputError
from gazerig.geometry import CropSizes
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.recordings import Recordings
from gazerig.train3d.config import Training
from gazerig.train3d.frames import Cropped, crop_each, in_batches, to_inputs
from gazerig.train3d.network import Inputs
from gazerig.train3d.sources.dataset_frames import DatasetFrames
from gazerig.train3d.sources.identity import Known
from gazerig.train3d.sources.order import batch_positions, jitter_offsets, shuffled
from gazerig.train3d.sources.source import Clock, Examples, Shown, Sitting, TrainingData

MOST_CALIBRATION_FRAMES = 45
LEAST_VALIDATION_FRAMES = 10


class DatasetSource(DatasetFrames):
    def training(self, config: Training, seed: int, is_personal: bool) -> TrainingData:
        return DatasetTraining(self, config, seed, is_personal)


class DatasetTraining:
    by_person = True

    def __init__(
        self, frames: DatasetFrames, config: Training, seed: int, is_personal: bool
    ) -> None:
        self.frames, self.config, self.seed, self.is_personal = frames, config, seed, is_personal
        self.clock, self.dropped = Clock(), frames.crops.dropped
        recordings, splits = frames.recordings, frames.recorded.splits()
        train, validation = (
            frames.crops.usable(np.flatnonzero(splits == s)) for s in ("train", "validation")
        )
        if not len(train) or not len(validation):
            row, reason = next(iter(self.dropped.items()))
            raise InputError(f"too few people have usable frames; {recordings.line(row)}: {reason}")

        rng = np.random.default_rng(seed)
        person, names = pd.factorize(recordings.people.iloc[train], sort=True)
        self.people, self.person = min(len(names), config.people), np.full(len(recordings), -1)
        self.person[train] = rng.permutation(len(names))[person]
        self.rows = train[self.person[train] < self.people]
        self.known = Known.of(recordings, np.concatenate([self.rows, validation]))
        self.iris_rays = self._iris_rays(recordings, rng)
        self.origin_mm = None
        if config.origin_weight:
            if not recordings.true_rays:
                raise InputError(f"train.origin_weight: {recordings.folder} has no true origins")
            self.origin_mm = recordings.true_rays.origin_mm
        self.held = pd.Series(
            shuffle := rng.permutation(validation), recordings.people.iloc[shuffle]
        )

    def batches(self, first_step: int) -> Iterator[Examples]:
        for edges in batch_positions(self.config, 1, first_step):
            started, seen = time.perf_counter(), np.arange(*edges)
            rows = self.rows[shuffled(seen, len(self.rows), self.seed)]
            offsets = jitter_offsets(self.config, self.seed, seen) if self.config.jitter else None
            inputs, views = self.frames.crops.inputs(rows, offsets)
            tensor = inputs.rough_distance_mm.new_tensor
            examples = Examples(
                inputs,
                tensor(self.frames.targets_mm[rows]),
                tensor(views.project(self.iris_rays[rows])),
                torch.as_tensor(self.person[rows], device=inputs.eyes.device),
                None if self.origin_mm is None else tensor(self.origin_mm[rows]),
            )
            self.clock.seconds += time.perf_counter() - started
            yield examples

    def validation(self) -> Iterator[Sitting]:
        """Each person calibrates on a few of their frames, and is scored on others."""
        count, shown = self.config.validation_samples, self.frames.shown
        people = self.held.index.unique()[: max(count // LEAST_VALIDATION_FRAMES, 1)]
        groups = [self.held[[person]] for person in people] if self.is_personal else [self.held]
        for rows in map(np.asarray, groups):
            first = min(len(rows) // 2, MOST_CALIBRATION_FRAMES) if self.is_personal else 0
            rest = rows[first:][: max(count // len(groups), 1)]
            labels = self.frames.truth(rest, {})._replace(target_mm=self.frames.targets_mm[rest])
            yield Sitting(shown(rows[:first]), shown(rest).footage, labels)

    def sample(self, count: int) -> Shown:
        """The validation people come last, and have a share of their own."""
        held = self.held.to_numpy()[: count // 4]
        trained = np.random.default_rng(self.seed).permutation(self.rows)[: count - len(held)]
        by_person = trained[np.argsort(self.person[trained], kind="stable")]
        return self.frames.shown(np.concatenate([by_person, held]))

    def faces(self, count: int, sizes: CropSizes) -> Iterator[Inputs]:
        rows = np.random.default_rng(self.seed).permutation(self.rows)[:count]
        for some in in_batches(self.frames.recordings.rows(rows).captures()):
            yield to_inputs([each for each in crop_each(some, sizes) if isinstance(each, Cropped)])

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
