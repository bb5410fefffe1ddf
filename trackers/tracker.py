"""A trained network as a gaze tracker: frames in, rays out."""

import warnings
from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from gazerig.common.errors import InputError
from gazerig.geometry import Camera, Ray, Screen
from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.showing import fit_viewer
from gazerig.synth.recordings import Recordings
from gazerig.synth.recordings.frame_checks import check_targets
from gazerig.synth.screen_file import read_screen
from gazerig.train3d.calibration import by_frame
from gazerig.train3d.finder.following import Completer
from gazerig.train3d.frames import CaptureLike, in_batches
from gazerig.train3d.model_file import Model
from gazerig.train3d.personal.file import PersonalCalibration
from gazerig.train3d.personal.fitting import CalibrationFrames
from gazerig.train3d.sight.judging import OK, UnseenError
from gazerig.train3d.sight.looking import Sighted
from gazerig.train3d.sight.mirroring import SkinCheck
from gazerig.train3d.tracker import Gaze, PoorCalibrationWarning, UncalibratedWarning

MIRROR_CHECK_EVERY = 10
"""Of the frames that come one at a time, as it costs more than tracking one."""


class Tracker:
    def __init__(self, model: Model) -> None:
        self.model, self.network = model, model.network
        self.calibration: PersonalCalibration | None = None
        self.skin_check = SkinCheck("")
        self._unchecked_frames = 0
        self._with_eye_points = Completer(model)

    @classmethod
    def load(
        cls, model: str | Path, calibration: str | Path | None = None, trust_code: bool = False
    ) -> Self:
        """`model` is a model file, or the folder that `gazerig train` wrote."""
        tracker = cls(Model.load(model, trust_code))
        if calibration is None:
            return tracker
        tracker.calibration = loaded = PersonalCalibration.load(calibration)
        if loaded.model != tracker.model.digest:
            raise InputError(f"{calibration}: was fitted to another model; calibrate again")
        if {len(eye) for eye in loaded.parameters} != {len(tracker.network.mean_calibration[0])}:
            raise InputError(f"{calibration}: has the wrong number of parameters; calibrate again")
        if loaded.is_poor:
            message = f"{calibration}: fits its targets poorly; calibrate again"
            warnings.warn(message, PoorCalibrationWarning, stacklevel=2)
        return tracker

    def predict(self, frame: np.ndarray, eye_points_px: ArrayLike | None, camera: Camera) -> Gaze:
        """One frame, with (2, 2) eye points: the subject's left eye first. None has them found.

        Input that cannot be used raises `InputError`. An eye that cannot be seen does not.
        """
        sighted = self._sight([self._with_eye_points((frame, eye_points_px, camera))])
        for error in (e for e in sighted.dropped.values() if not isinstance(e, UnseenError)):
            raise error
        if self._unchecked_frames == 0 or self.skin_check.doubt:
            self._check_not_mirrored(sighted)
        self._unchecked_frames = (self._unchecked_frames + len(sighted.rows)) % MIRROR_CHECK_EVERY
        (rays,), (status,) = self._track(sighted)
        return Gaze(
            Ray(*rays.swapaxes(0, 1)), status, {row: e.reason for row, e in sighted.dropped.items()}
        )

    def predict_batch(self, captures: Iterable[CaptureLike]) -> Gaze:
        """A frame that cannot be used gets NaN rays, and its reason in `dropped`."""
        found: list[tuple[np.ndarray, ...]] = [(np.empty((0, 2, 2, 3)), np.empty((0, 2), object))]
        dropped, first = dict[int, str](), 0
        for some in in_batches(map(self._with_eye_points, captures)):
            self._check_not_mirrored(sighted := self._sight(some))
            found.append(self._track(sighted))
            dropped |= {first + row: error.reason for row, error in sighted.dropped.items()}
            first += len(some)
        rays, status = map(np.concatenate, zip(*found, strict=True))
        return Gaze(Ray(rays[:, :, 0], rays[:, :, 1]), status, dropped)

    def calibrate(
        self, captures: Iterable[CaptureLike], targets_mm: ArrayLike, person: str | None = None
    ) -> PersonalCalibration:
        """Fit one person, and use the result from now on. A poor fit raises `InputError`.

        Targets are (frames, 3) or (frames, eyes, 3), in camera coordinates.
        """
        targets = check_targets(targets_mm)
        frames = CalibrationFrames.of(self.model, captures, len(targets), "targets")
        self.calibration = frames.fitted_to(targets, person)
        return self.calibration

    def calibrate_implicitly(
        self,
        captures: Iterable[CaptureLike],
        stimuli: Sequence[str | Path],
        screen: Screen,
        maps: str | Path | Mapping[str | Path, np.ndarray] = "gbvs",
        widths_mm: ArrayLike | None = None,
        person: str | None = None,
    ) -> PersonalCalibration:
        """Fit one person who looked freely at pictures, and use the result from now on.

        `stimuli` names each frame's picture, and the frames are in the order of time. A picture is
        in the middle of the screen, as large as fits, or else as wide as `widths_mm`. `maps` is a
        fixation model's file, a folder of maps, a baseline's name, or an array for each stimulus.
        """
        self.calibration = fit_viewer(
            self.model, captures, stimuli, screen, maps, widths_mm, person
        )
        return self.calibration

    def calibrate_from_viewing(
        self, recordings: Recordings, maps: str | Path
    ) -> PersonalCalibration:
        """For a dataset with the column `stimulus`. Rows where that is empty are not used."""
        recordings.require(["stimulus"])
        shown = recordings.rows(rows := np.flatnonzero(recordings.table["stimulus"] != ""))
        stimuli, screen = list(map(shown.path, shown.table["stimulus"])), read_screen(shown.folder)
        widths_mm = shown.table.get("stimulus_width_mm")
        fitted = self.calibrate_implicitly(shown.captures(), stimuli, screen, maps, widths_mm)
        dropped = {int(rows[row]): reason for row, reason in fitted.dropped.items()}
        self.calibration = fitted.model_copy(update={"dropped": dropped})
        return self.calibration

    def _sight(self, captures: list[CaptureLike]) -> Sighted:
        return Sighted.of(
            self.model, captures, self.calibration.framings if self.calibration else ()
        )

    def _check_not_mirrored(self, sighted: Sighted) -> None:
        if self.calibration and self.calibration.skin and sighted.frames:
            if self.skin_check.printed != self.calibration.skin:
                self.skin_check = SkinCheck(self.calibration.skin)
            self.skin_check.check(sighted.skin_crops())

    def _track(self, sighted: Sighted) -> tuple[FloatArray, NDArray[np.object_]]:
        """(frames, eyes, origin and direction, 3), and each eye's status."""
        calibration, status = self.calibration, sighted.status
        if calibration is None and self.network.config.calibration_parameters:
            message = "the tracker is not calibrated, so its rays may be degrees off"
            warnings.warn(message, UncalibratedWarning, stacklevel=3)
        if calibration:
            status = np.where((status == OK) & ~calibration.eyes_seen, "not calibrated", status)
        found = np.full((len(status), 2, 2, 3), np.nan)
        if sighted.frames:
            rays = sighted.frames.rays(np.array([calibration.parameters]) if calibration else None)
            found[sighted.rows] = by_frame(np.stack([rays.origin_mm, rays.direction], axis=-2))
        return np.where((status == OK)[..., None, None], found, np.nan), status
