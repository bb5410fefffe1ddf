"""Where light reflects from, and refracts through, a cornea."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from gazerig.geometry.thin_lens import straight
from gazerig.geometry.vectors import FloatArray, cross, dot, norm, reject, rotate, unit

AQUEOUS_INDEX = 1.336
MOST_STEPS, LONGEST_STEP_MM, SETTLED_MM = 40, 1.0, 1e-9

type Via = Callable[[FloatArray, FloatArray], FloatArray]
"""From a point in the room and one on the eye, a point that light between the two passes."""


def reflection_point(
    camera: ArrayLike,
    light: ArrayLike,
    centre: ArrayLike,
    radius: ArrayLike,
    *,
    axis: ArrayLike | None = None,
    asphericity: ArrayLike = 0.0,
) -> FloatArray:
    """The glint: the point on the cornea that mirrors `light` into `camera`.

    Points are (..., 3) and radii (...), in mm, and broadcast. The cornea is a sphere, or a conic
    whose `axis` points out of the eye, and then `centre` and `radius` are those of its apex. The
    result is NaN where the cornea hides the light, or holds the light or the camera.
    """
    return Cornea.conic(centre, radius, axis, asphericity).reflection_point(camera, light)


def refraction_point(
    camera: ArrayLike,
    inner_point: ArrayLike,
    centre: ArrayLike,
    radius: ArrayLike,
    index: ArrayLike = AQUEOUS_INDEX,
    *,
    axis: ArrayLike | None = None,
    asphericity: ArrayLike = 0.0,
) -> FloatArray:
    """The point on the cornea at which `camera` sees `inner_point`, such as the pupil's centre.

    The arguments are as for `reflection_point`. The result is NaN where no ray gets through, or
    where `inner_point` is not inside the cornea.
    """
    cornea = Cornea.conic(centre, radius, axis, asphericity)
    return cornea.refraction_point(camera, inner_point, index)


@dataclass(frozen=True)
class Cornea:
    """The quadric |p - centre|² - radius² + (p - apex) · excess (p - apex) = 0."""

    centre_mm: FloatArray
    radius_mm: FloatArray
    axis: FloatArray
    excess: FloatArray
    """(..., 3, 3) Over a sphere: the asphericity along the axis, and the toricity across it."""

    @classmethod
    def conic(
        cls, centre: ArrayLike, radius: ArrayLike, axis: ArrayLike | None, asphericity: ArrayLike
    ) -> Self:
        if axis is None and np.any(asphericity):
            raise ValueError("a cornea with an asphericity needs its axis")
        outward = np.zeros(3) if axis is None else unit(np.asarray(axis, float))
        excess = np.asarray(asphericity)[..., None, None] * _outer(outward)
        return cls(np.asarray(centre, float), np.asarray(radius, float), outward, excess)

    def level_mm2(self, point_mm: FloatArray) -> FloatArray:
        """The quadric's left side, which is negative inside."""
        from_centre_mm, from_apex_mm = self._offsets_mm(point_mm)
        sphere_mm2 = dot(from_centre_mm, from_centre_mm) - self.radius_mm**2
        return sphere_mm2 + dot(from_apex_mm, rotate(self.excess, from_apex_mm))

    def outward_mm(self, point_mm: FloatArray) -> FloatArray:
        """Half of the level's gradient."""
        from_centre_mm, from_apex_mm = self._offsets_mm(point_mm)
        return from_centre_mm + rotate(self.excess, from_apex_mm)

    def reflection_point(
        self, camera: ArrayLike, light: ArrayLike, via: Via = straight
    ) -> FloatArray:
        light_mm = np.asarray(light, float)
        start_mm = _on_sphere(camera, light_mm, self.centre_mm, self.radius_mm, 1.0, False)
        return self._fermat_point(start_mm, (camera, via), (light_mm, via), np.ones(()))

    def refraction_point(
        self,
        camera: ArrayLike,
        inner_point: ArrayLike,
        index: ArrayLike = AQUEOUS_INDEX,
        via: Via = straight,
    ) -> FloatArray:
        inner_mm = np.asarray(inner_point, float)
        inner_mm = np.where(self.level_mm2(inner_mm)[..., None] < 0, inner_mm, np.nan)
        # A flattened cornea holds points that the sphere of its apex does not.
        reach_mm = norm(inner_mm - self.centre_mm)
        radius_mm = np.where(reach_mm < self.radius_mm, self.radius_mm, 1.05 * reach_mm)
        start_mm = _on_sphere(camera, inner_mm, self.centre_mm, radius_mm, index, True)
        return self._fermat_point(start_mm, (camera, via), (inner_mm, straight), np.asarray(index))

    def _offsets_mm(self, point_mm: FloatArray) -> tuple[FloatArray, FloatArray]:
        from_centre_mm = point_mm - self.centre_mm
        return from_centre_mm, from_centre_mm - self.radius_mm[..., None] * self.axis

    def _fermat_point(
        self,
        point_mm: FloatArray,
        camera: tuple[ArrayLike, Via],
        source: tuple[ArrayLike, Via],
        index: FloatArray,
    ) -> FloatArray:
        """Newton's method, for the point of the surface at which the optical path is stationary."""
        for _ in range(MOST_STEPS):
            to_camera, camera_bend = _leg(*camera, point_mm)
            to_source, source_bend = _leg(*source, point_mm)
            pull, outward_mm = to_camera + index[..., None] * to_source, self.outward_mm(point_mm)
            tension = dot(pull, outward_mm) / dot(outward_mm, outward_mm)  # Lagrange's multiplier
            system = np.zeros((*tension.shape, 4, 4))
            system[..., :3, :3] = tension[..., None, None] * (np.eye(3) + self.excess)
            system[..., :3, :3] += camera_bend + index[..., None, None] * source_bend
            system[..., :3, 3] = system[..., 3, :3] = outward_mm
            wanted = np.zeros((*tension.shape, 4, 1))
            wanted[..., :3, 0], wanted[..., 3, 0] = pull, -self.level_mm2(point_mm) / 2
            step_mm = np.linalg.solve(system, wanted)[..., :3, 0]
            # Each point stops by itself, and so comes out the same in any batch.
            length_mm = norm(step_mm)[..., None]
            if not (is_moving := length_mm > SETTLED_MM).any():
                break
            point_mm = point_mm + is_moving * step_mm / np.maximum(length_mm / LONGEST_STEP_MM, 1)
        is_seen = (length_mm <= SETTLED_MM) & (dot(to_camera, outward_mm)[..., None] > 0)
        return np.where(is_seen, point_mm, np.nan)


def _outer(vector: FloatArray) -> FloatArray:
    return vector[..., :, None] * vector[..., None, :]


def _leg(end: ArrayLike, via: Via, point_mm: FloatArray) -> tuple[FloatArray, FloatArray]:
    """The direction in which light leaves for one end, and the Hessian of the distance to it.

    That leaves a lens out, which costs a few more steps.
    """
    end_mm = np.asarray(end, float)
    direction = unit(via(end_mm, point_mm) - point_mm)
    return direction, (np.eye(3) - _outer(direction)) / norm(end_mm - point_mm)[..., None, None]


def _on_sphere(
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
