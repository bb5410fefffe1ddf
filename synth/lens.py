"""The camera of each frame, and the ray through each of its pixels."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.sections import Rig

KNOTS = 33
"""Distortion is solved on a grid this many points wide, and splined: it is smooth, and slow."""


def window_centres_px(rig: Rig, eyes_mm: FloatArray) -> FloatArray:
    """(frames, 2) The principal point of each frame. A window moves by whole pixels."""
    camera = rig.camera
    shift_px = np.round(camera.project(eyes_mm) - rig.middle_px)
    return camera.centre_px - shift_px * rig.follow_eyes


@lru_cache(maxsize=4)
def pixel_grid(width: int, height: int) -> NDArray[np.float32]:
    """(2, height, width) The coordinates of each pixel."""
    return np.array(np.meshgrid(range(width), range(height)), np.float32)


@lru_cache(maxsize=2)
def undistorted_grid(rig: Rig, centre_px: tuple[float, float]) -> NDArray[np.float32]:
    """Like `pixel_grid`, but where each pixel's ray would fall without distortion."""
    (columns, across), (rows, down) = (_spline(pixels) for pixels in rig.image_px)
    rays = Camera(rig.focal_px, centre_px, rig.distortion).unproject(
        np.stack(np.meshgrid(columns, rows), axis=-1)
    )
    ideal_px = Camera(rig.focal_px, centre_px).project(rays)
    return (down @ np.moveaxis(ideal_px, -1, 0) @ across.T).astype(np.float32)


@lru_cache(maxsize=4)
def _spline(pixels: int) -> tuple[FloatArray, FloatArray]:
    """The knots along one side, and each pixel's weights on them."""
    from scipy.interpolate import CubicSpline  # slow, and only a distorting lens needs it

    knots = np.linspace(0, pixels - 1, KNOTS)
    return knots, CubicSpline(knots, np.eye(KNOTS))(np.arange(pixels))
