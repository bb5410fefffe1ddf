"""A dataset's frames, and its test: sections 4.2 and 4.3 of Lindén et al."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path, PurePath
from typing import Self

import numpy as np

from gazerig.common.errors import InputError
from gazerig.common.images import read_image
from gazerig.geometry import angle_between_deg
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth import Scene
from gazerig.synth.recordings import SIDES, Capture, Recordings
from gazerig.synth.recordings.columns import read_points
from gazerig.synth.streams import IndexArray
from gazerig.train3d.config import Calibration, Testing
from gazerig.train3d.frames import Cropped, crop_each
from gazerig.train3d.network import Inputs
from gazerig.train3d.sight.viewer import WINDOWS
from gazerig.train3d.sources.crops import CropStore
from gazerig.train3d.sources.dataset_truth import dataset_truth, planes_mm
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.held_back import held_back_in
from gazerig.train3d.sources.identity import individuals
from gazerig.train3d.sources.scenes import Lights
from gazerig.train3d.sources.source import Columns, Marks, Shown, Sitting, Truth

MOST_USUAL_GAZE_DEG = 55
FRAMES_AT_A_TIME, UNCALIBRATED_AT_A_TIME = 256, 4096


class DatasetFrames:
    def __init__(self, recorded: Recorded, crops: CropStore) -> None:
        self.recorded, self.crops, self.recordings = recorded, crops, recorded.open()
        self.targets_mm = recorded.targets_mm()
        self._check_gaze_angles()

    def sittings(
        self, test: Testing, calibration: Calibration, shown_in: Self, together: bool
    ) -> Iterator[Sitting]:
        """A frame that cannot be used counts as lost."""
        divided = held_back_in(self.recorded, shown_in.recorded, test, calibration)
        rows = np.sort(np.concatenate([each.tested for _, each in divided]))
        rows = np.random.default_rng(test.seed).permutation(rows)[: test.samples]
        wanted, plain = np.zeros(len(self.recordings), bool), [rows[:0]]
        wanted[self.crops.usable(rows)] = True
        depths_mm = planes_mm(self.recordings, self.targets_mm, rows)

        def sitting(place: DatasetFrames, held: IndexArray, tested: IndexArray) -> Sitting:
            targets = held if test.held_images else np.unique(place.targets_mm[held], axis=0)
            columns = {"target_depth_mm": depths_mm[tested], "calibrated_on": len(targets)}
            columns["calibrated_in"] = PurePath(place.recorded.folder).name if len(held) else ""
            return Sitting(
                place.shown(held), self.shown(tested).footage, self.truth(tested, columns)
            )

        for is_elsewhere, (held, tested) in divided:
            place = shown_in if is_elsewhere else self
            held, tested = held[~np.isin(held, list(place.crops.dropped))], tested[wanted[tested]]
            if together and not len(held):
                plain.append(tested)
            elif len(tested):
                yield sitting(place, held, tested)
        joined = np.concatenate(plain)
        for tested in filter(
            len, np.array_split(joined, len(joined) // UNCALIBRATED_AT_A_TIME + 1)
        ):
            yield sitting(self, rows[:0], tested)
        if len(lost := rows[~wanted[rows]]):
            yield sitting(self, rows[:0], lost)._replace(test=None)

    def shown(self, rows: IndexArray) -> Shown:
        footage = DatasetFootage(self, tuple(rows.tolist()))
        return Shown(footage, self.targets_mm[rows] if len(rows) else None)

    def truth(self, rows: IndexArray, columns: Columns) -> Truth:
        people = individuals(self.recorded.folder).iloc[rows].to_numpy(object)
        return dataset_truth(
            self.recordings,
            rows,
            self.targets_mm[rows],
            self.crops.rough_origin_mm(rows),
            {"person": people[:, None], **columns},
            are_moved=self.recorded.depths_mm is not None,
        )

    def _check_gaze_angles(self) -> None:
        rows = self.crops.usable(np.arange(len(self.recordings)))
        rows = rows[:: len(rows) // 1000 + 1]
        eyes_mm = self.crops.rough_origin_mm(rows)
        usual_deg = np.median(angle_between_deg(self.targets_mm[rows] - eyes_mm, -eyes_mm))
        if usual_deg > MOST_USUAL_GAZE_DEG and not self.recordings.true_rays:
            raise InputError(
                f"{self.recordings.folder}: a typical target is {usual_deg:.0f}° from the camera, "
                "seen from the eye; give targets in millimetres and camera coordinates, not screen "
                "pixels"
            )


@dataclass(frozen=True)
class DatasetFootage:
    dataset: DatasetFrames
    rows: tuple[int, ...]
    persons: range = range(1)

    @property
    def scene(self) -> Scene | None:
        return self.dataset.recordings.scene

    @property
    def lights(self) -> Lights:
        assert self.dataset.recorded.lights
        return self.dataset.recorded.lights

    def inputs(self) -> Iterator[Inputs]:
        for first in range(0, len(self.rows), FRAMES_AT_A_TIME):
            yield self.dataset.crops.inputs(np.array(self.rows[first : first + FRAMES_AT_A_TIME]))[
                0
            ]

    def windows(self) -> np.ndarray:
        crops = crop_each(list(self._recordings.captures()), WINDOWS)
        return np.array([each.eyes for each in crops if isinstance(each, Cropped)])

    def captures(self) -> Iterator[Capture]:
        for path, points_px, camera in self._recordings.captures():
            yield Capture(read_image(Path(str(path))), points_px, camera)

    def marks(self) -> Marks:
        pupil_px = self._recordings.points("pupil", "_px")
        table = self._recordings.table
        return Marks(
            pupil_px, np.stack([read_points(table, f"{s}_glint", "_px") for s in SIDES], 1)
        )

    def unproject(self, points_px: FloatArray) -> FloatArray:
        cameras = self.dataset.recordings.cameras
        return np.array(
            [cameras[r].unproject(p) for r, p in zip(self.rows, points_px, strict=True)]
        )

    def detections_px(self) -> FloatArray:
        return self._recordings.points("detection", "_px")

    def cornea_distance_mm(self) -> FloatArray:
        for stem in ("cornea_centre", "eye"):
            if f"left_{stem}_z_mm" in self._recordings.table:
                return norm(self._recordings.points(stem, "_mm"))
        return np.full((len(self.rows), 2), np.nan)

    @property
    def _recordings(self) -> Recordings:
        return self.dataset.recordings.rows(self.rows)
