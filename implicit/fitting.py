"""Fitting any tracker's parameters to free viewing: section 4 of Wang et al."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import Ray, Screen
from gazerig.geometry.fitting import jacobian
from gazerig.geometry.vectors import FloatArray, dot, norm, unit
from gazerig.implicit.config import Objective
from gazerig.implicit.objectives import OBJECTIVES, LinearGaze
from gazerig.implicit.viewed import Viewed

LINEARISATIONS = 2
LEAST_FRAMES, LEAST_FIXATIONS = 30, 12
LEAST_SPREAD_DEG = 1.0
LEAST_INFORMATION = 0.05
MOST_OFF_PICTURE = 0.3


class UndeterminedError(InputError):
    """The viewing data cannot fix the parameters."""


class Prior(NamedTuple):
    """What is known of the parameters before the person is seen. They are a flat vector."""

    mean: FloatArray
    spread: FloatArray
    """(parameters, directions) A root of the covariance. Bounds are set along its columns."""

    @classmethod
    def of(cls, mean: FloatArray, covariance: FloatArray) -> "Prior":
        free = np.flatnonzero(np.diag(covariance) > 0)
        within = covariance[np.ix_(free, free)]
        root = np.linalg.cholesky(within + 1e-9 * np.diag(np.diag(within)))
        return cls(mean, np.eye(len(mean))[:, free] @ root)


@dataclass(frozen=True)
class Angles:
    """Places on a screen as degrees from its middle, at one scale all over."""

    screen: Screen
    distance_mm: float

    @property
    def mm_per_deg(self) -> float:
        return self.distance_mm * np.radians(1)

    def of_points(self, points_mm: FloatArray) -> FloatArray:
        screen = self.screen
        offset_mm = points_mm - screen.corner_mm - (screen.across_mm + screen.down_mm) / 2
        along_mm = [dot(offset_mm, unit(edge)) for edge in (screen.across_mm, screen.down_mm)]
        return np.stack(along_mm, axis=-1) / self.mm_per_deg

    def of_rays(self, rays: Ray) -> FloatArray:
        return self.of_points(self.screen.plane.intersect(rays))

    def points_mm(self, points_deg: FloatArray) -> FloatArray:
        screen = self.screen
        edges = unit(np.array([screen.across_mm, screen.down_mm]))
        return (
            screen.corner_mm
            + (screen.across_mm + screen.down_mm) / 2
            + self.mm_per_deg * points_deg @ edges
        )


def fit_implicitly(
    gaze_deg: Callable[[FloatArray], FloatArray],
    prior: Prior,
    viewed: Viewed,
    objective: Objective = "likelihood",
) -> FloatArray:
    """`gaze_deg` maps parameters to (frames, eyes, 2) places, with NaN for a frame that is lost."""
    if viewed.information < LEAST_INFORMATION:
        raise UndeterminedError(
            "the fixation maps are blank", fix="use pictures with things to look at"
        )
    mean, spread = prior
    z: FloatArray = np.zeros(spread.shape[1])
    if not len(z):
        return mean
    for step in range(LINEARISATIONS):
        here, slopes = jacobian(lambda x: gaze_deg(mean + spread @ x), z, 0.05)
        kept = np.isfinite(slopes).all(axis=(1, 2, 3))
        gaze = LinearGaze((here - slopes @ z)[kept], slopes[kept], viewed.picture[kept])
        if not step:
            _check_determined(gaze, z)
        z = OBJECTIVES[objective](gaze, viewed, z)
    off = (np.abs(gaze.at(z)) > viewed.sizes_deg[gaze.picture, None] / 2 + 1).any(axis=-1).mean()
    if off > MOST_OFF_PICTURE:
        raise UndeterminedError(
            f"{off:.0%} of the gaze falls off the pictures",
            fix="check the screen's place, and the pictures' size",
        )
    return mean + spread @ z


def _check_determined(gaze: LinearGaze, z: FloatArray) -> None:
    if len(gaze.picture) < LEAST_FRAMES:
        raise UndeterminedError(
            f"{len(gaze.picture)} usable frames are too few",
            fix=f"record {LEAST_FRAMES} or more, over several pictures",
        )
    points_deg = gaze.at(z).mean(axis=1)
    apart_deg = points_deg - np.median(points_deg, axis=0)
    narrowest = np.linalg.eigh(np.cov(apart_deg.T))[1][:, 0]
    if (
        np.quantile(np.abs(apart_deg @ narrowest), 0.8) < LEAST_SPREAD_DEG
        or np.quantile(norm(apart_deg), 0.8) < 2 * LEAST_SPREAD_DEG
    ):
        raise UndeterminedError(
            "the gaze stays on one spot or one line", fix="let the person look around"
        )
    if (count := len(gaze.fixations(z)[1])) < LEAST_FIXATIONS:
        raise UndeterminedError(
            f"{count} fixations are too few",
            fix=f"record {LEAST_FIXATIONS} or more, over several pictures",
        )
