"""Training on a dataset folder."""

import tempfile
from collections.abc import Iterator

import numpy as np
import pandas as pd
import torch

from gazerig.geometry import CropSizes, View
from gazerig.geometry.vectors import FloatArray
from gazerig.synth import InputError
from gazerig.synth.streams import IndexArray
from gazerig.train3d.calibration import Encoded, fit_parameters
from gazerig.train3d.config import Training
from gazerig.train3d.examples import Clock, Examples, batch_positions, shuffled
from gazerig.train3d.frames import Cropped, batches, to_inputs
from gazerig.train3d.network import GazeNetwork, Inputs
from gazerig.train3d.recordings import Recordings

VALIDATION_SHARE = 0.1
MOST_CALIBRATION_FRAMES = 45
FLAT_MM = 15
"""Targets within this RMS distance of one plane cannot show where a ray starts."""


def is_flat(targets_mm: FloatArray) -> bool:
    variances = np.linalg.eigvalsh(np.cov(targets_mm.reshape(-1, 3).T))
    return bool(variances[0] < FLAT_MM**2)


class RecordedData:
    """Frames are cropped once, into a temporary file. A tenth of the people validate."""

    def __init__(
        self,
        recordings: Recordings,
        sizes: CropSizes,
        config: Training,
        seed: int,
        device: torch.device,
    ) -> None:
        self.config, self.seed, self.device, self.clock = config, seed, device, Clock()
        self.dropped: dict[int, str] = {}
        self._check_people(recordings.people.nunique())
        targets_mm, kept = recordings.targets_mm(), 0
        for batch in batches(recordings.captures(), sizes, self.dropped, 256):
            if not kept:
                fields = [(name, a.dtype, a.shape) for name, a in batch[0]._asdict().items()]
                with tempfile.TemporaryFile() as file:  # the map outlives the handle
                    self.crops = np.memmap(file, fields, "w+", shape=len(targets_mm))
            self.crops[kept : kept + len(batch)] = list(map(tuple, batch))
            kept += len(batch)
        if not kept:
            raise InputError(f"{recordings.folder}: no frame can be used: {self.dropped[0]}")

        rows = np.delete(np.arange(len(targets_mm)), list(self.dropped))
        self.targets_mm, self.iris_px = targets_mm[rows], self._iris_px(recordings, rows)
        person, names = pd.factorize(recordings.people.iloc[rows])
        self._check_people(len(names))
        self.person = np.random.default_rng(seed).permutation(len(names))[person]
        self.people = min(len(names) - max(round(VALIDATION_SHARE * len(names)), 1), config.people)
        self.training_rows = np.flatnonzero(self.person < self.people)
        others = np.flatnonzero(self.person >= self.people)
        others = np.random.default_rng(seed).permutation(others)
        self.validation_rows = [
            others[self.person[others] == each] for each in np.unique(self.person[others])
        ]

    def batches(self) -> Iterator[Examples]:
        for positions in batch_positions(self.config, 1):
            rows = self.training_rows[
                shuffled(np.arange(*positions), len(self.training_rows), self.seed)
            ]
            labels = (
                torch.as_tensor(a[rows], device=self.device)
                for a in (self.targets_mm, self.iris_px, self.person)
            )
            target_mm, iris_px, person = labels
            yield Examples(self._inputs(rows), target_mm.float(), iris_px.float(), person)

    def validation_miss_mm(self, network: GazeNetwork) -> float:
        """Each person calibrates on a few of their frames, and is scored on others."""
        misses_mm, each = [], max(self.config.validation_samples // len(self.validation_rows), 1)
        for rows in self.validation_rows[: self.config.validation_samples]:
            cut = min(len(rows) // 2, MOST_CALIBRATION_FRAMES)
            first, rest = rows[: max(cut, 1)], rows[cut : cut + each]
            parameters = fit_parameters(self._encode(network, first), self.targets_mm[first])
            frames = self._encode(network, rest)
            misses_mm.append(
                frames.rays(parameters).miss_mm(frames.by_eye(self.targets_mm[rest])).mean()
            )
        return float(np.mean(misses_mm))

    def _encode(self, network: GazeNetwork, rows: IndexArray) -> Encoded:
        return Encoded.of(network, map(self._inputs, np.array_split(rows, len(rows) // 256 + 1)))

    def _inputs(self, rows: IndexArray) -> Inputs:
        return to_inputs([Cropped(*record) for record in self.crops[rows]], self.device)

    def _iris_px(self, recordings: Recordings, rows: IndexArray) -> FloatArray:
        """The table's iris points on `iris_fraction` of the frames, from each crop's centre."""
        iris_px = np.full((len(rows), 2, 2), np.nan)
        if self.config.iris_fraction:
            points_px, cameras = (
                recordings.eye_points_px("iris"),
                [c.camera for c in recordings.captures()],
            )
            marked = np.flatnonzero(np.isfinite(points_px[rows]).any(axis=(1, 2)))
            chosen = np.random.default_rng(self.seed).permutation(marked)
            for n in chosen[: round(self.config.iris_fraction * len(rows))]:
                view = View(self.crops["view_from_cam"][n], self.crops["focal_px"][n])
                iris_px[n] = view.project(cameras[rows[n]].unproject(points_px[rows[n]]))
        return iris_px

    @staticmethod
    def _check_people(count: int) -> None:
        if count < 2:
            raise InputError(
                "training needs frames of two people or more, so that it can validate on another; "
                "for one person, use gazerig calibrate"
            )
