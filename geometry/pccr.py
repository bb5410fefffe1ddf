"""Trackers that work from the pupil and the glints: section 5 of Wang et al.

Arrays have frames on their last leading axis, and any axes before it are separate eyes.
"""

from dataclasses import dataclass, field, replace
from typing import NamedTuple, Self

import numpy as np

from gazerig.geometry.fitting import fit_person
from gazerig.geometry.optics import AQUEOUS_INDEX
from gazerig.geometry.rays import Ray
from gazerig.geometry.rotations import FORWARD, direction_from_angles, listing_rotation
from gazerig.geometry.vectors import FloatArray, dot, norm, reject, rotate, unit

CORNEA_STEPS = 5
USUAL_DISTANCE_MM, USUAL_CORNEA_MM = 600.0, 7.8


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


def usual_glints(lights_mm: FloatArray, eye_mm: FloatArray) -> FloatArray:
    """(..., lights, 2) About where an eye here shows each light, in the image at unit depth."""
    eye_mm = eye_mm[..., None, :]
    normal = unit(unit(lights_mm - eye_mm) - unit(eye_mm))
    point_mm = eye_mm + USUAL_CORNEA_MM * (normal + unit(eye_mm))
    return point_mm[..., :2] / point_mm[..., 2:]


def glint_centre(glints: FloatArray, usual: FloatArray) -> FloatArray:
    """(..., 2) The mean of (..., lights, 2) glints, with any that is NaN put where the pattern of
    the others has it. That takes two of them, unless there is one light."""
    seen = np.isfinite(glints[..., :1])
    count = np.maximum(seen.sum(axis=-2, keepdims=True), 1)

    def mean(points: FloatArray) -> FloatArray:
        return np.where(seen, points, 0).sum(axis=-2, keepdims=True) / count

    ours, theirs = glints - mean(glints), usual - mean(usual)
    scale = mean(ours * theirs).sum(-1, keepdims=True) / (
        mean(theirs**2).sum(-1)[..., None] + 1e-18
    )
    filled = np.where(seen, glints, mean(glints) + scale * theirs).mean(axis=-2)
    return np.where(seen.sum(axis=-2) >= min(glints.shape[-2], 2), filled, np.nan)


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

    It uses the glints that are seen, which must be two or more unless there is one light.
    """

    lights_mm: FloatArray
    """(lights, 3)"""
    parameters: FloatArray
    """(..., 4) Kappa's yaw and pitch in degrees; pupil depth and cornea radius in mm."""
    cam_from_head: FloatArray = field(default_factory=lambda: np.eye(3))
    """Kappa is added about these axes. Only a headset knows them; else they are the camera's."""
    rough_distance_mm: float = USUAL_DISTANCE_MM
    """Where the search for the cornea starts."""

    def rays(self, features: EyeFeatures) -> Ray:
        """The visual axes, from the iris."""
        yaw_deg, pitch_deg, depth_mm, radius_mm = np.moveaxis(self.parameters[..., None], -2, 0)
        centre_mm = _cornea_centre(features, self.lights_mm, radius_mm, self.rough_distance_mm)
        optical_axis = unit(_pupil(features.pupil, centre_mm, radius_mm, depth_mm) - centre_mm)
        turn = self.cam_from_head @ listing_rotation(optical_axis @ self.cam_from_head)
        visual_axis = rotate(turn, direction_from_angles(yaw_deg, pitch_deg))
        return Ray(Ray(centre_mm, visual_axis).at(depth_mm), visual_axis)

    def calibrated(
        self, features: EyeFeatures, target_mm: FloatArray, sds: FloatArray
    ) -> "EyeModel":
        """Fitted to targets, taking this model's parameters as the population's mean."""

        def misses_deg(parameters: FloatArray) -> FloatArray:
            return replace(self, parameters=parameters).rays(features).miss_deg(target_mm)

        mean = self.parameters + np.zeros((*target_mm.shape[:-2], 1))
        return replace(self, parameters=fit_person(misses_deg, mean, np.diag(sds**2)))


def _cornea_centre(
    features: EyeFeatures, lights_mm: FloatArray, radius_mm: FloatArray, start_mm: float
) -> FloatArray:
    """The law of reflection, backward: each glint puts the centre one radius along its normal."""
    seen = np.isfinite(features.glints[..., :1])
    glints = np.where(seen, features.glints, -FORWARD)
    share = seen / np.maximum(seen.sum(axis=-2, keepdims=True), 1)

    def centres_mm(distance_mm: FloatArray) -> FloatArray:
        point_mm = glints * distance_mm[..., None]
        return point_mm - radius_mm[..., None, None] * unit(unit(lights_mm - point_mm) - glints)

    def mean(values: FloatArray) -> FloatArray:
        return (share * values).sum(axis=-2, keepdims=True)

    if features.cornea_distance_mm is not None:
        distance_mm = (features.cornea_distance_mm - radius_mm)[..., None]
    elif len(lights_mm) < 2:
        raise ValueError("the eye model needs two lights, or else the distance to the eye")
    else:
        distance_mm = np.full(glints.shape[:-1], start_mm)
        # Each centre slides along a line as its glint's distance changes. They are to meet.
        for _ in range(CORNEA_STEPS):
            here_mm = centres_mm(distance_mm)
            slope = (centres_mm(distance_mm + 1e-3) - here_mm) / 1e-3
            way = unit(slope)
            across = np.eye(3) - way[..., :, None] * way[..., None, :]
            curvature = (share[..., None] * across).sum(axis=-3) + 1e-14 * np.eye(3)
            pull_mm = mean(reject(here_mm - mean(here_mm), way))
            meeting_mm = mean(here_mm) + np.linalg.solve(curvature, pull_mm.mT).mT
            change_mm = dot(meeting_mm - here_mm, way) / norm(slope)
            distance_mm = np.clip(distance_mm + change_mm, distance_mm / 2, distance_mm * 2)
    is_enough = seen.sum(axis=-2) >= min(len(lights_mm), 2)
    return np.where(is_enough, mean(centres_mm(distance_mm))[..., 0, :], np.nan)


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
