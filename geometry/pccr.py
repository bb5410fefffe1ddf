"""Trackers that work from the pupil and the glints: section 5 of Wang et al.

Arrays have frames on their last leading axis, and any axes before it are separate eyes.
"""

from dataclasses import dataclass
from typing import NamedTuple, Self

import numpy as np

from gazerig.geometry.fitting import fit_person, jacobian
from gazerig.geometry.optics import AQUEOUS_INDEX
from gazerig.geometry.rays import Ray
from gazerig.geometry.rotations import direction_from_angles, listing_rotation
from gazerig.geometry.vectors import FloatArray, dot, norm, reject, rotate, unit

CORNEA_STEPS = 5
USUAL_DISTANCE_MM = 600.0


@dataclass(frozen=True)
class Regression:
    """A polynomial from the pupil-glint vector to a point: affine at degree 1, as in the paper."""

    coefficients: FloatArray
    degree: int

    @classmethod
    def fit(cls, vectors: FloatArray, points: FloatArray, degree: int = 1) -> Self:
        """From (..., frames, 2) vectors, NaN where lost, to (..., frames, D) points."""
        terms = _monomials(vectors, degree)
        usable = np.isfinite(terms).all(axis=-1, keepdims=True)
        terms = np.where(usable, terms, 0)
        determined = np.linalg.matrix_rank(terms) == terms.shape[-1]
        coefficients = np.linalg.pinv(terms) @ (points * usable)
        return cls(np.where(determined[..., None, None], coefficients, np.nan), degree)

    def predict(self, vectors: FloatArray) -> FloatArray:
        return _monomials(vectors, self.degree) @ self.coefficients


def _monomials(vectors: FloatArray, degree: int) -> FloatArray:
    x, y = vectors[..., 0], vectors[..., 1]
    powers = [(i, j) for i in range(degree + 1) for j in range(degree + 1 - i)]
    return np.stack([x**i * y**j for i, j in powers], axis=-1)


class EyeFeatures(NamedTuple):
    """Unit rays from the camera, NaN where a feature is not seen."""

    pupil: FloatArray
    """(..., frames, 3)"""
    glints: FloatArray
    """(..., frames, lights, 3)"""
    cornea_distance_mm: FloatArray | None = None
    """(..., frames) One light cannot tell how far away the eye is, so then this must."""


@dataclass(frozen=True)
class EyeModel:
    """Guestrin and Eizenman's eye, with a spherical cornea, seen by one camera.

    Kappa is added about the camera's own axes, so the model takes the head to be upright.
    """

    lights_mm: FloatArray
    """(lights, 3)"""
    parameters: FloatArray
    """(..., 4) Kappa's yaw and pitch in degrees; pupil depth and cornea radius in mm."""

    def rays(self, features: EyeFeatures) -> Ray:
        """The visual axes, from the iris."""
        yaw_deg, pitch_deg, depth_mm, radius_mm = np.moveaxis(self.parameters[..., None], -2, 0)
        centre_mm = _cornea_centre(features, self.lights_mm, radius_mm)
        optical_axis = unit(_pupil(features.pupil, centre_mm, radius_mm, depth_mm) - centre_mm)
        visual_axis = rotate(
            listing_rotation(optical_axis), direction_from_angles(yaw_deg, pitch_deg)
        )
        return Ray(Ray(centre_mm, visual_axis).at(depth_mm), visual_axis)

    def calibrated(
        self, features: EyeFeatures, target_mm: FloatArray, sds: FloatArray
    ) -> "EyeModel":
        """Fitted to targets, taking this model's parameters as the population's mean."""

        def misses_deg(parameters: FloatArray) -> FloatArray:
            return EyeModel(self.lights_mm, parameters).rays(features).miss_deg(target_mm)

        mean = self.parameters + np.zeros((*target_mm.shape[:-2], 1))
        return EyeModel(self.lights_mm, fit_person(misses_deg, mean, np.diag(sds**2)))


def _cornea_centre(
    features: EyeFeatures, lights_mm: FloatArray, radius_mm: FloatArray
) -> FloatArray:
    """The law of reflection, backward: each glint puts the centre one radius along its normal."""
    glints = features.glints

    def centres_mm(distance_mm: FloatArray) -> FloatArray:
        point_mm = glints * distance_mm[..., None]
        return point_mm - radius_mm[..., None, None] * unit(unit(lights_mm - point_mm) - glints)

    def disagreement_mm(distance_mm: FloatArray) -> FloatArray:
        centres = centres_mm(distance_mm)
        return (centres - centres.mean(axis=-2, keepdims=True)).reshape(*glints.shape[:-2], -1)

    if features.cornea_distance_mm is not None:
        return centres_mm((features.cornea_distance_mm - radius_mm)[..., None]).mean(axis=-2)
    if len(lights_mm) < 2:
        raise ValueError("the eye model needs two lights, or else the distance to the eye")
    distance_mm = np.full(glints.shape[:-1], USUAL_DISTANCE_MM)
    for _ in range(CORNEA_STEPS):
        gap, slopes = map(np.nan_to_num, jacobian(disagreement_mm, distance_mm, 1e-3))
        curvature = slopes.mT @ slopes + 1e-14 * np.eye(len(lights_mm))
        change_mm = np.linalg.solve(curvature, slopes.mT @ gap[..., None])[..., 0]
        distance_mm = np.clip(distance_mm - change_mm, distance_mm / 2, distance_mm * 2)
    return centres_mm(distance_mm).mean(axis=-2)


def _pupil(
    ray: FloatArray, centre_mm: FloatArray, radius_mm: FloatArray, depth_mm: FloatArray
) -> FloatArray:
    """Snell's law, forward: follow the ray into the cornea, to the pupil's depth."""
    entry_mm = _enter_sphere(Ray(np.zeros(3), ray), centre_mm, radius_mm)
    normal = unit(entry_mm - centre_mm)
    along_surface = reject(ray, normal) / AQUEOUS_INDEX
    inward = along_surface - np.sqrt(1 - dot(along_surface, along_surface))[..., None] * normal
    return _enter_sphere(Ray(entry_mm, inward), centre_mm, depth_mm)


def _enter_sphere(ray: Ray, centre_mm: FloatArray, radius_mm: FloatArray) -> FloatArray:
    """A ray that misses gets its nearest point, which keeps a fit smooth."""
    nearest_mm = ray.nearest_point_mm(centre_mm)
    half_chord_mm = np.sqrt(np.maximum(radius_mm**2 - norm(nearest_mm - centre_mm) ** 2, 0))
    return nearest_mm - half_chord_mm[..., None] * ray.direction
