"""One person's calibration, and its file."""

import json
from pathlib import Path
from typing import Literal, Self

from gazerig.synth.folders import write_whole
from gazerig.synth.settings import InputError, Settings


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
    dropped: dict[int, str]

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
