"""One person's calibration, and its file."""

import json
import statistics
from pathlib import Path
from typing import Literal, Self

from gazerig.synth.folders import write_whole
from gazerig.synth.settings import InputError, Settings

POOR_FIT_DEG = 3


class TargetResidual(Settings):
    """The median error, after calibration, over the frames of one target."""

    target_mm: tuple[float, ...]
    frames: int
    left_deg: float
    right_deg: float


class PersonalCalibration(Settings):
    format: Literal["gazerig-calibration-1"] = "gazerig-calibration-1"
    model: str
    """A digest of the weights that it was fitted to."""
    parameters: tuple[list[float], list[float]]
    residuals: list[TargetResidual]
    """Empty after calibration without targets."""
    dropped: dict[int, str]

    @property
    def typical_residual_deg(self) -> float:
        return statistics.median(max(each.left_deg, each.right_deg) for each in self.residuals)

    @property
    def is_poor(self) -> bool:
        return bool(self.residuals) and self.typical_residual_deg > POOR_FIT_DEG

    def save(self, path: str | Path) -> None:
        write_whole(Path(path), self.model_dump_json(indent=2))

    @classmethod
    def load(cls, path: str | Path, model_id: str | None = None) -> Self:
        try:
            calibration = cls.model_validate(json.loads(Path(path).read_bytes()))
        except ValueError:
            raise InputError(f"{path}: not a calibration that this gazerig can read") from None
        if model_id not in (None, calibration.model):
            raise InputError(f"{path}: was fitted to another model; calibrate again with this one")
        return calibration
