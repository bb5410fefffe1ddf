"""One UnityEyes eye, drawn into a frame at its scale, and its glint."""

import math
from typing import NamedTuple

import cv2
import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import Camera, unit
from gazerig.geometry.rotations import listing_rotation
from gazerig.geometry.vectors import FloatArray, dot
from gazerig.geometry.warp import filter_variance_px2
from gazerig.train3d.importers.unityeyes import UnityEye

# UnityEyes' eyeball, from its centre along the optical axis.
IRIS_DEPTH_MM, CORNEA_OFFSET_MM, CORNEA_RADIUS_MM = 10.752, 4.49, 8.51
LEAST_APPROACH = 0.15
"""An eye that looks over 81° from the camera hardly meets the target planes."""
GLINT_SD_PX, GLINT_PEAK, GLINT_REACH_PX = 1.0, 3.0, 5


class Placed(NamedTuple):
    """One eye in the frame's camera."""

    image: np.ndarray
    optical_axis: FloatArray
    lid_outline_px: FloatArray
    glint_px: FloatArray


def facing(eyeball_mm: FloatArray) -> FloatArray:
    """cam_from_view, for a view straight at an eyeball."""
    return listing_rotation(-unit(eyeball_mm))


def place_eye(
    eye: UnityEye,
    picture: np.ndarray,
    eyeball_mm: FloatArray,
    camera: Camera,
    size_px: tuple[int, int],
) -> Placed:
    cam_from_view = facing(eyeball_mm)
    axis = cam_from_view @ eye.optical_axis
    if axis[2] > -LEAST_APPROACH:
        raise InputError("it looks away from the target planes")
    iris_mm, cornea_mm = eyeball_mm + IRIS_DEPTH_MM * axis, eyeball_mm + CORNEA_OFFSET_MM * axis
    iris_px = camera.project(iris_mm)
    frame_from_mm = (camera.project(iris_mm + cam_from_view.T[:2]) - iris_px).T
    lid_outline_px = iris_px + eye.lid_outline_mm @ frame_from_mm.T

    # Unity's pixels have their centres at halves, and count up from the bottom.
    linear = np.diag([1, -1]) @ eye.px_from_mm @ np.linalg.inv(frame_from_mm)
    shift = np.array([eye.iris_px[0], len(picture) - eye.iris_px[1]]) - 0.5 - linear @ iris_px
    blur_px = math.sqrt(filter_variance_px2(np.sqrt(abs(np.linalg.det(linear)))))
    image = cv2.warpAffine(
        cv2.GaussianBlur(picture, (0, 0), blur_px),
        np.column_stack([linear, shift]),
        size_px,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    # A coaxial light is mirrored on the line to the cornea's centre.
    glint_px = camera.project(cornea_mm)
    on_cornea = dot(axis, -unit(cornea_mm)) > math.sqrt(
        1 - min(eye.iris_radius_mm / CORNEA_RADIUS_MM, 1) ** 2
    )
    in_the_open = (
        cv2.pointPolygonTest(lid_outline_px.astype(np.float32), tuple(glint_px), False) > 0
    )
    return Placed(
        image, axis, lid_outline_px, glint_px * (1 if on_cornea and in_the_open else np.nan)
    )


def with_glints(plain: np.ndarray, glints_px: FloatArray) -> np.ndarray:
    image, steps = plain.copy(), np.arange(-GLINT_REACH_PX, GLINT_REACH_PX + 1)
    for x, y in glints_px[np.isfinite(glints_px[:, 0])]:
        rows, columns = round(y) + steps[:, None], round(x) + steps
        light = GLINT_PEAK * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * GLINT_SD_PX**2))
        image[rows, columns] = np.minimum(image[rows, columns] + 255 * light, 255).round()
    return image
