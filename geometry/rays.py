"""Rays, planes and screens. Each takes NumPy arrays or torch tensors with any leading shape."""

import math
from dataclasses import dataclass

import numpy as np
from array_api_compat import array_namespace

from gazerig.geometry.vectors import Array, cross, dot, norm, reject, unit


@dataclass(frozen=True)
class Ray:
    origin_mm: Array
    """(..., 3)"""
    direction: Array
    """(..., 3), of unit length."""

    @classmethod
    def through(cls, origin_mm: Array, point_mm: Array) -> "Ray":
        return cls(origin_mm, unit(point_mm - origin_mm))

    def at(self, distance_mm: Array) -> Array:
        return self.origin_mm + distance_mm[..., None] * self.direction

    def nearest_point_mm(self, point_mm: Array) -> Array:
        """On the whole line: a gaze origin may float in front of the eye that it belongs to."""
        return self.at(dot(point_mm - self.origin_mm, self.direction))

    def miss_mm(self, point_mm: Array) -> Array:
        """The distance from the point to the ray's line."""
        return norm(reject(point_mm - self.origin_mm, self.direction))

    def miss_deg(self, point_mm: Array) -> Array:
        """(..., 3) The miss as a vector, whose length is near the angle seen from the origin."""
        return reject(unit(point_mm - self.origin_mm), self.direction) * (180 / math.pi)


@dataclass(frozen=True)
class Plane:
    point_mm: Array
    normal: Array

    def intersect(self, ray: Ray) -> Array:
        """Where the ray meets the plane; NaN if it runs parallel or points away."""
        xp = array_namespace(ray.direction)
        approach = dot(ray.direction, self.normal)
        gap_mm = dot(self.point_mm - ray.origin_mm, self.normal)
        distance_mm = gap_mm / xp.where(approach == 0, xp.nan, approach)
        return ray.at(xp.where(distance_mm >= 0, distance_mm, xp.nan))


@dataclass(frozen=True)
class Screen:
    """A flat screen of any pose, in camera coordinates."""

    corner_mm: Array
    """(3,) The outer corner of the top-left pixel, as the viewer sees it."""
    across_mm: Array
    """(3,) The top edge, from that corner to the top-right one."""
    down_mm: Array
    """(3,) The left edge, at right angles to the top one."""
    size_px: tuple[int, int]
    """Width and height."""

    def __post_init__(self) -> None:
        for name in ("corner_mm", "across_mm", "down_mm"):
            object.__setattr__(self, name, _as_array(getattr(self, name)))

    @property
    def plane(self) -> Plane:
        return Plane(self.corner_mm, unit(cross(self.across_mm, self.down_mm)))

    def point_mm(self, point_px: Array) -> Array:
        point_px, (width, height) = _as_array(point_px), self.size_px
        across, down = (point_px[..., :1] + 0.5) / width, (point_px[..., 1:] + 0.5) / height
        return self.corner_mm + across * self.across_mm + down * self.down_mm

    def point_px(self, ray: Ray) -> Array:
        """The pixel that the ray meets, which may lie past the screen's edge."""
        offset_mm = self.plane.intersect(ray) - self.corner_mm
        edges = zip((self.across_mm, self.down_mm), self.size_px, strict=True)
        along = [dot(offset_mm, edge) / dot(edge, edge) * pixels - 0.5 for edge, pixels in edges]
        return array_namespace(offset_mm).stack(along, axis=-1)


def _as_array(values: Array) -> Array:
    return np.array(values, float) if isinstance(values, list | tuple) else values
