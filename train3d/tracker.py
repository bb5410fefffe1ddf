"""A trained network as a gaze tracker: frames in, rays out."""

import hashlib
import warnings
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gazerig.geometry import Camera, Ray, Screen
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth import InputError
from gazerig.synth.frame_checks import check_targets
from gazerig.train3d.calibration import Encoded, by_frame, fit_parameters
from gazerig.train3d.calibration_file import PersonalCalibration, TargetResidual
from gazerig.train3d.frames import CaptureLike, Cropped, batches, crop, to_inputs
from gazerig.train3d.model_file import load_model
from gazerig.train3d.network import GazeNetwork

BATCH_FRAMES = 256
POOR_FIT = "the calibration fits poorly; check its targets, and that the model is for this rig"


class UncalibratedWarning(UserWarning):
    pass


class PoorCalibrationWarning(UncalibratedWarning):
    pass


@dataclass(frozen=True)
class Gaze:
    """In camera coordinates. Arrays are (eyes, 3), or (frames, eyes, 3) for a batch."""

    rays: Ray
    dropped: dict[int, str]
    """Why each frame of a batch whose rays are NaN was left out."""

    def on_screen(self, screen: Screen) -> FloatArray:
        """The mean of the two eyes' points, in the screen's pixels."""
        return screen.point_px(self.rays).mean(axis=-2)


class Tracker:
    def __init__(self, network: GazeNetwork, model_id: str) -> None:
        self.network, self.model_id = network.eval(), model_id
        self.calibration: PersonalCalibration | None = None

    @classmethod
    def load(
        cls, model: str | Path, calibration: str | Path | None = None, trust_code: bool = False
    ) -> Self:
        """`model` is a model file, or the folder that `gazerig train` wrote."""
        network = load_model(model, trust_code)
        weights = (tensor.numpy().tobytes() for tensor in network.state_dict().values())
        tracker = cls(network, hashlib.sha256(b"".join(weights)).hexdigest()[:16])
        if calibration is not None:
            tracker.calibration = PersonalCalibration.load(calibration, tracker.model_id)
            tracker._warn_if_poor()
        return tracker

    def predict(self, frame: np.ndarray, eye_points_px: ArrayLike, camera: Camera) -> Gaze:
        """One frame, with (2, 2) eye points: the subject's left eye first."""
        rays = self._rays([crop((frame, eye_points_px, camera), self.network.config.crop_sizes)])
        return Gaze(Ray(rays.origin_mm[0], rays.direction[0]), {})

    def predict_batch(self, captures: Iterable[CaptureLike]) -> Gaze:
        """A frame that cannot be used gets NaN rays, and its reason in `dropped`."""
        dropped: dict[int, str] = {}
        found = [
            self._rays(b)
            for b in batches(captures, self.network.config.crop_sizes, dropped, BATCH_FRAMES)
        ]
        count = len(dropped) + sum(len(rays.direction) for rays in found)
        origin_mm, direction = np.full((2, count, 2, 3), np.nan)
        if found:
            kept = np.delete(np.arange(count), list(dropped))
            origin_mm[kept] = np.concatenate([rays.origin_mm for rays in found])
            direction[kept] = np.concatenate([rays.direction for rays in found])
        return Gaze(Ray(origin_mm, direction), dropped)

    def calibrate(
        self, captures: Iterable[CaptureLike], targets_mm: ArrayLike
    ) -> PersonalCalibration:
        """Fit one person, and use the result from now on.

        Targets are (frames, 3) or (frames, eyes, 3), in camera coordinates.
        """
        targets = check_targets(targets_mm)
        frames, dropped = self._encode(captures, len(targets), "targets")
        targets = np.delete(targets, list(dropped), axis=0)
        parameters = fit_parameters(frames, targets)
        errors_deg = norm(frames.rays(parameters).miss_deg(frames.by_eye(targets)))[0]
        self.calibration = PersonalCalibration(
            model=self.model_id,
            parameters=parameters[0].tolist(),
            residuals=_residuals(targets, errors_deg),
            dropped=dropped,
        )
        self._warn_if_poor()
        return self.calibration

    def _warn_if_poor(self) -> None:
        if self.calibration and self.calibration.is_poor:
            warnings.warn(POOR_FIT, PoorCalibrationWarning, stacklevel=3)

    def _encode(
        self, captures: Iterable[CaptureLike], expected: int, labels: str
    ) -> tuple[Encoded, dict[int, str]]:
        """The usable frames of a calibration, and why each of the others is not."""
        if not self.network.config.calibration_parameters:
            raise InputError(
                "this model has no personal parameters; "
                "train one with network.calibration_parameters = 3"
            )
        dropped: dict[int, str] = {}
        usable = list(batches(captures, self.network.config.crop_sizes, dropped, BATCH_FRAMES))
        if (count := len(dropped) + sum(map(len, usable))) != expected:
            raise InputError(f"there are {count} frames but {expected} {labels}; give one for each")
        if not usable:
            raise InputError(
                f"no frame can be used: {next(iter(dropped.values()), 'there are none')}"
            )
        return Encoded.of(self.network, map(to_inputs, usable)), dropped

    def _rays(self, crops: list[Cropped]) -> Ray:
        if self.calibration is None and self.network.config.calibration_parameters:
            message = "the tracker is not calibrated, so its rays may be degrees off"
            warnings.warn(message, UncalibratedWarning, stacklevel=3)
        parameters = np.array([self.calibration.parameters]) if self.calibration else None
        rays = Encoded.of(self.network, [to_inputs(crops)]).rays(parameters)
        return Ray(by_frame(rays.origin_mm), by_frame(rays.direction))


def _residuals(targets_mm: FloatArray, errors_deg: FloatArray) -> list[TargetResidual]:
    frames_of: dict[tuple[float, ...], list[int]] = {}
    for frame, target_mm in enumerate(targets_mm.mean(axis=1).round(1)):
        frames_of.setdefault(tuple(target_mm), []).append(frame)
    residuals = []
    for target, frames in frames_of.items():
        left_deg, right_deg = np.median(errors_deg[:, frames], axis=1)
        residuals.append(
            TargetResidual(
                target_mm=target, frames=len(frames), left_deg=left_deg, right_deg=right_deg
            )
        )
    return residuals
