"""A spectacle lens, as the thin lens of paraxial optics."""

from dataclasses import dataclass

import numpy as np

from gazerig.geometry.rays import Plane, Ray
from gazerig.geometry.vectors import FloatArray, dot


@dataclass(frozen=True)
class ThinLens:
    """Fields broadcast. The `axis` points away from the eye, which is nearer than the focus."""

    centre_mm: FloatArray
    axis: FloatArray
    power_per_mm: FloatArray

    def image_mm(self, point_mm: FloatArray) -> FloatArray:
        """Where a point behind the lens appears to be, from anywhere in the room."""
        offset_mm = point_mm - self.centre_mm
        nearness = -self.power_per_mm * dot(offset_mm, self.axis)
        return point_mm + offset_mm * (nearness / (1 - nearness))[..., None]

    def waypoint_mm(self, outer_mm: FloatArray, inner_mm: FloatArray) -> FloatArray:
        """Where light between the two is bent. With no power, a point on its straight way."""
        bent_mm = Plane(self.centre_mm, self.axis).intersect(
            Ray.through(self.image_mm(inner_mm), outer_mm)
        )
        return np.where(self.power_per_mm[..., None] == 0, straight(outer_mm, inner_mm), bent_mm)


def straight(outer_mm: FloatArray, inner_mm: FloatArray) -> FloatArray:
    return (outer_mm + inner_mm) / 2
