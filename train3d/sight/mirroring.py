"""Telling mirrored frames, as a selfie camera gives, from true ones.

A mirrored face is as good a face as any. Only its targets, or the person's own skin, give it away.
"""

import base64
from dataclasses import dataclass

import cv2
import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import CropSize, CropSizes, Ray
from gazerig.geometry.vectors import FloatArray, norm

SKIN_CROPS = CropSizes(CropSize(84, 140, 160), CropSize(8, 8, 4))
BAND_ROWS = 52
"""At the top and at the bottom of each crop: the eyebrow and the cheek, clear of the lids."""
MARGIN_PX = 12  # for the detector's error
GRAIN_SDS_PX = (0.8, 2.4)
SURE_MARGIN, CHANCE_MARGIN = 0.1, 0.03
"""In correlation: how much better the skin must match the other side's."""
SURE_MISS_DEG = 5


class MirroredError(InputError):
    def __init__(self, evidence: str) -> None:
        super().__init__(
            f"the frames look mirrored, {evidence}",
            fix="turn the camera's mirroring off, or flip the frames, the eye points and the "
            "principal point",
        )


@dataclass
class SkinCheck:
    """Adds up the evidence, so that one unclear frame neither starts a refusal nor ends one."""

    printed: str
    doubt: float = 0
    has_told: bool = False
    """Whether any frame was clearly not mirrored. At a low resolution, none is."""

    def check(self, crops: np.ndarray) -> None:
        lead = _lead(crops, self.printed)
        self.doubt = float(np.clip(self.doubt - lead - CHANCE_MARGIN, 0, 2 * SURE_MARGIN))
        self.has_told |= lead > SURE_MARGIN
        if self.doubt > SURE_MARGIN - CHANCE_MARGIN:
            raise MirroredError(
                "or the calibration's were, as each side of the face has the other's skin"
            )


def check_against_targets(rays: Ray, targets_mm: FloatArray) -> None:
    """Both are (frames, eyes, 3), with NaN where they are not known."""
    given, mirrored = (
        norm(rays.miss_deg(each)) for each in (targets_mm, targets_mm[:, ::-1] * (-1, 1, 1))
    )
    known = np.isfinite(given + mirrored)
    if known.any() and given[known].mean() > SURE_MISS_DEG + 1.5 * mirrored[known].mean():
        raise MirroredError("as the eyes look left for targets on the right")


def skin_print(crops: np.ndarray) -> str:
    """The grain of a person's skin, from a few frames' (frames, eyes) `SKIN_CROPS`."""
    middles = _grain(crops)[..., MARGIN_PX:-MARGIN_PX, MARGIN_PX:-MARGIN_PX]
    return base64.b64encode(middles.tobytes()).decode()


def _lead(crops: np.ndarray, printed: str) -> float:
    """How much better each side of the face matches its own print than the other's."""
    shape = (2, 2, BAND_ROWS - 2 * MARGIN_PX, SKIN_CROPS.eye.width_px - 2 * MARGIN_PX)
    known = np.frombuffer(base64.b64decode(printed), np.uint8).reshape(-1, *shape)
    grain = _grain(crops)

    def likeness(theirs: np.ndarray) -> float:
        return np.mean(
            [
                max(_match(grain[frame, side, band], each[side, band]) for each in theirs)
                for frame, side, band in np.ndindex(grain.shape[:3])
            ]
        ).item()

    return likeness(known) - likeness(known[:, ::-1])


def _grain(crops: np.ndarray) -> np.ndarray:
    """uint8 (frames, eyes, bands, rows, columns) Fine detail, at one contrast all over."""
    bands = np.stack([crops[:, :, :BAND_ROWS], crops[:, :, -BAND_ROWS:]], axis=2)
    grain = np.empty(bands.shape, np.uint8)
    for place in np.ndindex(bands.shape[:3]):
        logs = np.log(bands[place] + np.float32(8))
        fine, coarse = (cv2.GaussianBlur(logs, (0, 0), sd) for sd in GRAIN_SDS_PX)
        contrast = cv2.GaussianBlur(np.abs(fine - coarse), (0, 0), 3) + 0.003
        grain[place] = np.clip(128 + 32 * (fine - coarse) / contrast, 0, 255)
    return grain


def _match(band: np.ndarray, known: np.ndarray) -> float:
    return float(cv2.matchTemplate(band, known, cv2.TM_CCOEFF_NORMED).max())
