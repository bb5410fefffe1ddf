"""3D gaze projection: section 3.2 of Lindén et al. Differentiable when given torch tensors."""

from typing import NamedTuple

import numpy as np
from array_api_compat import array_namespace, is_torch_array

from gazerig.geometry.normalisation import View
from gazerig.geometry.rays import Ray
from gazerig.geometry.vectors import Array, at_unit_depth, cross, norm, rotate, unit, unrotate


class GazeOutputs(NamedTuple):
    origin_px: Array
    """(..., 2) The 2D gaze origin, from the crop's centre."""
    direction_2d: Array
    """(..., 2) Tangents of the direction; zero looks into the camera."""
    distance_mm: Array
    """(...) From the camera to the origin: the correction c times the rough distance."""


def gaze_ray(view: View, origin_px: Array, direction_2d: Array, distance_mm: Array) -> Ray:
    """The ray, in the real camera's coordinates, that a network's outputs describe."""
    if isinstance(view.view_from_cam, np.ndarray) and is_torch_array(origin_px):
        view = view.like(origin_px)
    toward_origin = view.unproject(origin_px)
    direction_view = unrotate(_gaze_from_view(view, toward_origin), at_unit_depth(direction_2d))
    direction = unit(unrotate(view.view_from_cam, direction_view))
    return Ray(toward_origin * distance_mm[..., None], direction)


def gaze_outputs(view: View, ray: Ray) -> GazeOutputs:
    """The inverse of `gaze_ray`: what a perfect network would put out."""
    direction_view = rotate(view.view_from_cam, ray.direction)
    direction = rotate(_gaze_from_view(view, unit(ray.origin_mm)), direction_view)
    direction_2d = direction[..., :2] / direction[..., 2:]
    return GazeOutputs(view.project(ray.origin_mm), direction_2d, norm(ray.origin_mm))


def _gaze_from_view(view: View, toward_origin_cam: Array) -> Array:
    """Rows x, y, z of the paper's basis: z points at the camera, and x and y follow the crop's.

    It is built in the view's coordinates, where cross products are safe from the mirror.
    """
    xp = array_namespace(toward_origin_cam)
    z = -rotate(view.view_from_cam, toward_origin_cam)
    x = unit(xp.stack([-z[..., 2], xp.zeros_like(z[..., 1]), z[..., 0]], axis=-1))
    return xp.stack([x, cross(x, z), z], axis=-2)
