"""Densities over a picture: non-negative arrays that sum to 1."""

import cv2
import numpy as np

from gazerig.common.images import to_grey
from gazerig.geometry.vectors import FloatArray

FIXATION_SD_DEG = 1.0
CENTRE_SD = 0.25  # of each side


def as_density(values: np.ndarray, size_px: tuple[int, int] | None = None) -> FloatArray:
    """By the sum. The paper's softmax leaves a map nearly uniform, or else a few cells."""
    values = np.maximum(values.astype(np.float32), 0)
    if size_px and values.shape[::-1] != size_px:
        shrinks = values.shape[1] > size_px[0]
        values = cv2.resize(
            values, size_px, interpolation=cv2.INTER_AREA if shrinks else cv2.INTER_LINEAR
        )
    total = values.sum(dtype=float)
    return values / np.float32(total) if total > 0 else np.full_like(values, 1 / values.size)


def fixation_density(
    points_px: FloatArray,
    size_px: tuple[int, int],
    sd_px: float,
    cells: tuple[int, int] | None = None,
) -> FloatArray:
    """A Gaussian on each point, sampled on `cells` (columns, rows) that cover the picture."""
    across, down = (
        np.exp(-0.5 * (((np.arange(count) + 0.5) * side / count - 0.5 - at[:, None]) / sd_px) ** 2)
        for side, count, at in zip(size_px, cells or size_px, points_px.T, strict=True)
    )
    return as_density(down.T @ across)


def centre_density(size_px: tuple[int, int]) -> FloatArray:
    across, down = (
        np.exp(-0.5 * (((np.arange(n) + 0.5) / n - 0.5) / CENTRE_SD) ** 2) for n in size_px
    )
    return as_density(np.outer(down, across))


def as_rgb(image: np.ndarray) -> np.ndarray:
    """uint8 (height, width, 3), from any picture."""
    planes = np.moveaxis(np.atleast_3d(image), -1, 0)
    planes = planes[:3] if len(planes) >= 3 else planes[[0, 0, 0]]
    return to_grey(np.concatenate(list(planes))).reshape(planes.shape).transpose(1, 2, 0).copy()


def resized(image: np.ndarray, scale: float, multiple: int = 1) -> np.ndarray:
    size_px = [max(round(side * scale / multiple), 2) * multiple for side in image.shape[1::-1]]
    return cv2.resize(
        image, size_px, interpolation=cv2.INTER_AREA if scale < 1 else cv2.INTER_CUBIC
    )
