"""One person's calibration frames, and the checked calibration that they give."""

import statistics
from collections.abc import Iterable
from dataclasses import dataclass
from typing import Self

import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.train3d.calibration import Encoded, fit_parameters, rays_by_frame
from gazerig.train3d.finder.following import Completer
from gazerig.train3d.frames import CaptureLike, in_batches
from gazerig.train3d.model_file import Model
from gazerig.train3d.personal.checks import implausibility, misfit
from gazerig.train3d.personal.file import Framing, PersonalCalibration, TargetResidual
from gazerig.train3d.sight.judging import OK
from gazerig.train3d.sight.looking import Sighted
from gazerig.train3d.sight.mirroring import check_against_targets, skin_print

PLAUSIBILITY_FRAMES = 27
"""Many frames outweigh the prior, and a fit then chases the model's own errors far from it."""


@dataclass(frozen=True)
class CalibrationFrames:
    model: Model
    frames: Encoded
    """Those with an eye to track."""
    unseen: FloatArray
    """(those frames, eyes, 1) NaN for an eye that is not tracked, and otherwise 0."""
    dropped: dict[int, str]
    framings: tuple[Framing, ...]
    skin: str

    @classmethod
    def of(cls, model: Model, captures: Iterable[CaptureLike], expected: int, labels: str) -> Self:
        """There should be as many captures as there are `labels`."""
        if not model.network.config.calibration_parameters:
            raise InputError(
                "this model has no personal parameters; "
                "train one with network.calibration_parameters = 3"
            )
        features, status, skin, count = [], [], "", 0
        dropped, framings = dict[int, str](), dict[tuple[int, int], Camera]()
        for some in in_batches(map(Completer(model), captures)):
            sighted = Sighted.of(model, some)
            dropped |= {count + row: error.reason for row, error in sighted.dropped.items()}
            count += len(some)
            if sighted.frames:
                features.append(sighted.frames.features)
                status.append(sighted.status[sighted.rows])
                framings |= {size_px: some[row][2] for row, size_px in sighted.sizes_px.items()}
                skin = skin or skin_print(sighted.skin_crops())
        if count != expected:
            raise InputError(f"there are {count} frames but {expected} {labels}; give one for each")
        if not features:
            reason = statistics.mode(dropped.values()) if dropped else "there are none"
            raise InputError(f"no frame can be used: {reason}")
        return cls(
            model,
            Encoded.joined(model.network, features),
            np.where(np.concatenate(status) == OK, 0, np.nan)[..., None],
            dropped,
            tuple(
                Framing(frame_px=size_px, focal_px=c.focal_px[0], centre_px=c.centre_px.tolist())
                for size_px, c in framings.items()
            ),
            skin,
        )

    @property
    def seen(self) -> FloatArray:
        """The number of frames of each eye."""
        return np.isfinite(self.unseen[..., 0]).sum(axis=0)

    def fitted_to(self, targets_mm: FloatArray, person: str | None) -> PersonalCalibration:
        """From (frames, eyes, 3) targets, those of the dropped frames included."""
        frames, shown_mm = self.frames, np.delete(targets_mm, list(self.dropped), axis=0)
        seen_mm = shown_mm + self.unseen
        check_against_targets(rays_by_frame(frames.rays()), seen_mm)
        parameters = fit_parameters(frames, seen_mm)
        (each_deg,) = frames.rays(parameters).miss_deg(frames.by_eye(seen_mm))
        misses_deg = np.ma.masked_invalid(each_deg)
        errors_deg = np.ma.masked_invalid(norm(misses_deg.filled(np.nan)))
        calibration = self.record(parameters[0], _residuals(shown_mm, errors_deg), person)
        left_over_deg = float(np.linalg.norm(np.ma.median(misses_deg, axis=1).filled(0)))
        usual, worse_deg = self.model.usual, [each.worse_deg for each in calibration.residuals]
        some = np.random.default_rng(0).permutation(len(seen_mm))[:PLAUSIBILITY_FRAMES]
        rough = fit_parameters(frames.rows(some), seen_mm[some])[0]
        unreal = implausibility(frames.network, usual, rough, self.seen, left_over_deg)
        if doubt := misfit(worse_deg, usual) or unreal:
            raise InputError(
                f"{doubt}; check the targets' unit, the screen's place and its size in pixels, "
                "and that the model is for this rig"
            )
        return calibration

    def record(
        self, parameters: FloatArray, residuals: list[TargetResidual], person: str | None
    ) -> PersonalCalibration:
        return PersonalCalibration(
            model=self.model.digest,
            person=person,
            parameters=parameters.tolist(),
            residuals=residuals,
            dropped=self.dropped,
            framings=self.framings,
            skin=self.skin,
        )


def _residuals(targets_mm: FloatArray, errors_deg: np.ma.MaskedArray) -> list[TargetResidual]:
    frames_of: dict[tuple[float, ...], list[int]] = {}
    for frame, target_mm in enumerate(targets_mm.mean(axis=1).round(1)):
        frames_of.setdefault(tuple(target_mm), []).append(frame)
    residuals = []
    for target, frames in frames_of.items():
        left_deg, right_deg = np.ma.median(errors_deg[:, frames], axis=1).tolist()
        residuals.append(
            TargetResidual(
                target_mm=target, frames=len(frames), left_deg=left_deg, right_deg=right_deg
            )
        )
    return residuals
