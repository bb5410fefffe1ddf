"""Image normalisation: section 3.1 of Lindén et al."""

from dataclasses import dataclass
from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace, device
from numpy.typing import ArrayLike

from gazerig.geometry.camera import Camera
from gazerig.geometry.vectors import (
    Array,
    FloatArray,
    at_unit_depth,
    cross,
    norm,
    reject,
    rotate,
    unit,
    unrotate,
)

LEFT, RIGHT = 0, 1
MEAN_INTEROCULAR_MM = 63.0


class CropSize(NamedTuple):
    width_px: int
    height_px: int
    interocular_px: float
    """How far apart the two detections lie at the crop's scale."""

    @property
    def mm_per_px(self) -> float:
        """On an average face."""
        return MEAN_INTEROCULAR_MM / self.interocular_px

    @property
    def centre_px(self) -> FloatArray:
        return (np.array([self.width_px, self.height_px]) - 1) / 2


class CropSizes(NamedTuple):
    eye: CropSize
    face: CropSize


PAPER_CROPS = CropSizes(eye=CropSize(224, 112, 320), face=CropSize(224, 56, 84))


@dataclass(frozen=True)
class View:
    """A normalised camera: the real one, turned about its centre and zoomed.

    Its image points are measured from the crop's centre.
    """

    view_from_cam: Array
    """(..., 3, 3) The paper's R. Its determinant is -1 for the mirrored left eye."""
    focal_px: Array
    """(...)"""

    def __getitem__(self, index: int | tuple[int | slice | None, ...]) -> "View":
        return View(self.view_from_cam[index], self.focal_px[index])

    def like(self, array: Array) -> "View":
        """With the library, precision and device of `array`: a NumPy view then serves torch."""
        xp, place = array_namespace(array), {"dtype": array.dtype, "device": device(array)}
        return View(xp.asarray(self.view_from_cam, **place), xp.asarray(self.focal_px, **place))

    def project(self, point_cam: Array) -> Array:
        point = rotate(self.view_from_cam, point_cam)
        return point[..., :2] / point[..., 2:] * self.focal_px[..., None]

    def unproject(self, point_px: Array) -> Array:
        """The unit ray through an image point, in the real camera's coordinates."""
        ray = unit(at_unit_depth(point_px / self.focal_px[..., None]))
        return unrotate(self.view_from_cam, ray)


@dataclass(frozen=True)
class Normalisation:
    eyes: View
    """(..., 2) In both crops the nose lies to the right."""
    face: View
    """(...)"""
    rough_distance_mm: Array
    """(...) The distance at which the two detections are 63 mm apart."""


def rough_origins_mm(view_from_cam: Array, rough_distance_mm: Array) -> Array:
    """(frames, eyes, 3) Toward each detection, at the rough distance."""
    return view_from_cam[..., 2, :] * rough_distance_mm[:, None, None]


def normalise(
    camera: Camera, detections_px: ArrayLike, sizes: CropSizes = PAPER_CROPS
) -> Normalisation:
    """The three normalised cameras for (..., 2, 2) eye detections, left eye first."""
    return normalise_rays(camera.unproject(detections_px), sizes)


def normalise_rays(rays: FloatArray, sizes: CropSizes = PAPER_CROPS) -> Normalisation:
    """The same, from the (..., 2, 3) unit rays through the detections."""
    left, right = rays[..., LEFT, :], rays[..., RIGHT, :]
    interocular = left - right
    if not np.all(norm(interocular) > 0):
        raise ValueError("detections_px: each frame needs two distinct, finite eye points")

    eye_rotations = look_along(rays, interocular[..., None, :])
    eye_rotations[..., LEFT, 0, :] *= -1
    # The bisector, unlike the midpoint in the image, does not change when the camera turns.
    face_rotation = look_along(unit(left + right), interocular)
    return Normalisation(
        eyes=_zoom(eye_rotations, left[..., None, :], right[..., None, :], sizes.eye),
        face=_zoom(face_rotation, left, right, sizes.face),
        rough_distance_mm=MEAN_INTEROCULAR_MM / norm(interocular),
    )


def look_along(z: FloatArray, interocular: FloatArray) -> FloatArray:
    """View-from-camera for a view along the unit vector z, in which `interocular` is level."""
    x = unit(reject(interocular, z))
    return np.stack([x, cross(z, x), z], axis=-2)


def _zoom(view_from_cam: FloatArray, left: FloatArray, right: FloatArray, size: CropSize) -> View:
    unzoomed = View(view_from_cam, np.ones(view_from_cam.shape[:-2]))
    separation = norm(unzoomed.project(left) - unzoomed.project(right))
    return View(view_from_cam, np.asarray(size.interocular_px / separation))
