"""Cutting a normalised crop out of a sensor frame."""

import cv2
import numpy as np
from numpy.typing import NDArray

from gazerig.geometry.camera import Camera
from gazerig.geometry.normalisation import CropSize, View
from gazerig.geometry.vectors import FloatArray

BILINEAR_VARIANCE_PX2 = 1 / 6


def prefilter_sd_px(shrink: FloatArray) -> FloatArray:
    """The blur, in sensor pixels, that comes before shrinking by this factor.

    Without it a small crop's samples would skip over the glint.
    """
    return 0.5 * np.sqrt(np.maximum(shrink**2 - 1, 0))


def warp_crop(
    frame: NDArray[np.uint8], camera: Camera, view: View, size: CropSize
) -> NDArray[np.uint8]:
    """What one normalised camera sees of one frame. Outside the frame it is black."""
    blur_px = float(prefilter_sd_px(camera.focal_px.mean() / view.focal_px))
    source = cv2.GaussianBlur(frame, (0, 0), blur_px) if blur_px > 0 else frame
    columns, rows = cv2.initUndistortRectifyMap(
        camera.matrix,
        camera.distortion,
        view.view_from_cam,
        Camera(view.focal_px, size.centre_px).matrix,
        (size.width_px, size.height_px),
        cv2.CV_32FC1,
    )
    return np.asarray(cv2.remap(source, columns, rows, cv2.INTER_LINEAR))
