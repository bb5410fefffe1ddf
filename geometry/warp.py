"""Cutting a normalised crop out of a sensor frame."""

import math
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray

from gazerig.geometry.camera import Camera
from gazerig.geometry.normalisation import CropSize, View
from gazerig.geometry.vectors import FloatArray

BILINEAR_VARIANCE_PX2 = 1 / 6


def filter_variance_px2(shrink: FloatArray) -> FloatArray:
    """The blur, in sensor pixels squared, of a warp that shrinks a frame by this factor.

    It is more than interpolation alone gives, or a small crop would skip over the glint.
    """
    return np.maximum(shrink**2 - 1, 0) / 4 + BILINEAR_VARIANCE_PX2


def warp_crop(
    frame: NDArray[np.uint8], camera: Camera, view: View, size: CropSize
) -> NDArray[np.uint8]:
    """What one normalised camera sees of one frame. Past the frame, its edge is repeated."""
    focal_px, (x_px, y_px) = float(view.focal_px), size.centre_px
    model: Any = cv2.fisheye if camera.fisheye else cv2
    columns, rows = model.initUndistortRectifyMap(
        camera.matrix,
        camera.distortion[: 4 if camera.fisheye else None],
        view.view_from_cam,
        np.array([[focal_px, 0, x_px], [0, focal_px, y_px], [0, 0, 1]]),
        (size.width_px, size.height_px),
        cv2.CV_32FC1,
    )
    variance = float(filter_variance_px2(camera.focal_px.mean() / view.focal_px))
    margin = math.ceil(3 * math.sqrt(variance)) + 1
    top, left = (
        min(max(int(places.min()) - margin, 0), length - 1)
        for places, length in zip((rows, columns), frame.shape, strict=False)
    )
    bottom, right = max(int(rows.max()), top) + margin, max(int(columns.max()), left) + margin
    source: np.ndarray = frame[top:bottom, left:right]
    columns, rows = columns - left, rows - top

    # A wide blur is far cheaper by halving, each time with a variance of one pixel.
    while variance > 4:
        source, columns, rows, variance = (
            cv2.pyrDown(source),
            columns / 2,
            rows / 2,
            (variance - 1) / 4,
        )
    if variance > BILINEAR_VARIANCE_PX2:
        source = cv2.GaussianBlur(source, (0, 0), math.sqrt(variance - BILINEAR_VARIANCE_PX2))
    return np.asarray(
        cv2.remap(source, columns, rows, cv2.INTER_LINEAR, borderMode=cv2.BORDER_REPLICATE)
    )
