"""Where light reflects from, and refracts through, a spherical cornea."""

import numpy as np
from numpy.typing import ArrayLike

from gazerig.geometry.vectors import FloatArray, cross, dot, norm, reject

AQUEOUS_INDEX = 1.336


def reflection_point(
    camera: ArrayLike, light: ArrayLike, centre: ArrayLike, radius: ArrayLike
) -> FloatArray:
    """The glint: the point on the sphere that mirrors `light` into `camera`.

    Points are (..., 3) and radii (...), in mm, and broadcast. The result is NaN where the sphere
    hides the light, or holds the light or the camera.
    """
    return _fermat_point(camera, light, centre, radius, index=1.0, source_inside=False)


def refraction_point(
    camera: ArrayLike,
    inner_point: ArrayLike,
    centre: ArrayLike,
    radius: ArrayLike,
    index: ArrayLike = AQUEOUS_INDEX,
) -> FloatArray:
    """The point on the sphere at which `camera` sees `inner_point`, such as the pupil's centre.

    Shapes are as for `reflection_point`. The result is NaN where no ray gets through, or where
    `inner_point` is not inside the sphere.
    """
    return _fermat_point(camera, inner_point, centre, radius, index, source_inside=True)


def _fermat_point(
    camera: ArrayLike,
    source: ArrayLike,
    centre: ArrayLike,
    radius: ArrayLike,
    index: ArrayLike,
    source_inside: bool,
) -> FloatArray:
    """Solve sin(angle to the camera) = index · sin(angle to the source), about the normal.

    That is Snell's law, and with an index of 1 the law of reflection. The normal lies in the
    plane of the camera, source and centre, which leaves one unknown: its angle from the camera.
    """
    centre, radius = np.asarray(centre, dtype=float), np.asarray(radius, dtype=float)
    to_camera, to_source = np.asarray(camera) - centre, np.asarray(source) - centre
    camera_mm, source_mm = norm(to_camera), norm(to_source)

    with np.errstate(invalid="ignore", divide="ignore"):  # impossible layouts end as NaN
        axis = to_camera / camera_mm[..., None]
        aside = reject(to_source, axis)
        aside_mm = norm(aside)
        apart = np.arctan2(norm(cross(to_source, to_camera)), dot(to_source, to_camera))
        # A coaxial source spans no plane, and needs none: its angle is zero.
        sideways = aside / np.where(aside_mm > 0, aside_mm, 1)[..., None]

        highest = np.minimum(apart, np.arccos(radius / camera_mm))  # the camera's horizon
        if source_inside:
            lowest = np.where(source_mm < radius, 0, np.nan)
        else:
            lowest = np.maximum(0, apart - np.arccos(radius / source_mm))  # the light's horizon
        bracket = (np.where(lowest <= highest, lowest, np.nan), highest)
        angle = bracket[0] + np.zeros(np.shape(index))
        if apart.any():
            from scipy.optimize.elementwise import find_root  # slow, and a coaxial rig needs none

            root = find_root(_imbalance, bracket, args=(apart, camera_mm, source_mm, radius, index))
            angle = np.where(root.success, root.x, np.nan)

    angle = angle[..., None]
    return centre + radius[..., None] * (np.cos(angle) * axis + np.sin(angle) * sideways)


def _imbalance(
    angle: FloatArray,
    apart: FloatArray,
    camera_mm: FloatArray,
    source_mm: FloatArray,
    radius: FloatArray,
    index: FloatArray,
) -> FloatArray:
    return _sine(angle, camera_mm, radius) - index * _sine(apart - angle, source_mm, radius)


def _sine(angle: FloatArray, distance_mm: FloatArray, radius: FloatArray) -> FloatArray:
    """Sine of the angle between the normal and a point that lies `angle` round from it."""
    across_mm = distance_mm * np.sin(angle)
    return across_mm / np.hypot(across_mm, distance_mm * np.cos(angle) - radius)
