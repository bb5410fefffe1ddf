"""The camera of each frame, and the ray through each of its pixels."""

from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.scene.sections import Rig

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
    ideal_px = _undistort(rig, centre_px, np.array(np.meshgrid(columns, rows)))
    if np.isfinite(ideal_px).all():
        return (down @ ideal_px @ across.T).astype(np.float32)
    return _past_the_fold(rig, centre_px)


def _undistort(rig: Rig, centre_px: tuple[float, float], grid_px: np.ndarray) -> FloatArray:
    rays = rig.camera.moved(centre_px).unproject(np.moveaxis(grid_px, 0, -1))
    return np.moveaxis(Camera(rig.focal_px, centre_px).project(rays), -1, 0)


def _past_the_fold(rig: Rig, centre_px: tuple[float, float]) -> NDArray[np.float32]:
    """For a lens model that folds in the corners, as many webcams' calibrations do.

    It is too steep there for a spline, so every pixel is solved. One that has no ray is moved as
    far as the nearest that has.
    """
    from scipy import ndimage

    grid_px = pixel_grid(*rig.image_px)
    shift_px = _undistort(rig, centre_px, grid_px) - grid_px
    # Beyond the fold, some pixels find a root again, far out: only the main patch is real.
    patches, _ = ndimage.label(np.isfinite(shift_px[0]))
    is_real = patches == np.bincount(patches.ravel())[1:].argmax() + 1
    rows, columns = ndimage.distance_transform_edt(
        ~is_real, return_distances=False, return_indices=True
    )
    return np.ascontiguousarray(grid_px + shift_px[:, rows, columns], np.float32)


@lru_cache(maxsize=4)
def _spline(pixels: int) -> tuple[FloatArray, FloatArray]:
    """The knots along one side, and each pixel's weights on them."""
    from scipy.interpolate import CubicSpline  # slow, and only a distorting lens needs it

    knots = np.linspace(0, pixels - 1, KNOTS)
    return knots, CubicSpline(knots, np.eye(KNOTS))(np.arange(pixels))
