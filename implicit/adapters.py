"""Each tracker as a function from its parameters to gaze, with a prior over them."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gazerig.geometry import Ray
from gazerig.geometry.pccr import EyeFeatures, EyeModel, Regression
from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.config import Objective
from gazerig.implicit.fitting import Angles, Prior
from gazerig.implicit.viewed import Viewed
from gazerig.synth.people.anatomy import OUTWARD, average_eye
from gazerig.synth.scene.population import People
from gazerig.train3d.calibration import Encoded, population

# About a start that matches moments. Three SDs bound the fit, so it can neither flip nor turn far.
GAIN_SD, SHEAR_SD, OFFSET_SD_DEG = 0.2, 0.04, 2.0
LOOK_SIGNS = np.array([-1, 1])
"""With the camera facing the viewer, a look to their right moves the pupil left in the image."""


class Adapter(NamedTuple):
    gaze_deg: Callable[[FloatArray], FloatArray]
    prior: Prior


def network_adapter(frames: Encoded, angles: Angles) -> Adapter:
    """For one person's frames. The parameters are (eyes × N)."""
    mean, covariance = population(frames.network)
    return Adapter(
        lambda flat: _places(frames.rays(flat.reshape(1, 2, -1)), angles),
        Prior.of(mean.ravel(), covariance),
    )


def eye_model_adapter(
    features: EyeFeatures,
    people: People,
    lights_mm: FloatArray,
    angles: Angles,
    objective: Objective,
) -> Adapter:
    """The parameters are (eyes × 4). The paper's objectives fit kappa alone, eye by eye."""
    model, sds = average_eye(people, lights_mm)
    signs = np.ones((2, len(sds)))
    signs[:, 0] = OUTWARD
    between = people.eye_correlation * (objective == "likelihood")
    sds[2:] *= objective == "likelihood"
    covariance = np.kron([[1, between], [between, 1]], np.diag(sds**2)) * np.outer(signs, signs)
    return Adapter(
        lambda flat: _places(EyeModel(lights_mm, flat.reshape(1, 2, -1)).rays(features), angles),
        Prior.of(model.parameters.ravel(), covariance),
    )


def regression_adapter(vector_px: FloatArray, viewed: Viewed, others: FloatArray | None) -> Adapter:
    """The paper's six parameters, from the two eyes' mean (frames, 2) vector to degrees.

    `others` holds other people's, as (people, 3, 2). Without it, the start is the person's own
    moments matched to the maps'.
    """
    if others is not None:
        flat = others.reshape(len(others), -1)
        prior = Prior.of(flat.mean(axis=0), np.cov(flat.T))
    else:
        used_px = vector_px[: len(viewed.picture)]
        prior = _matched_moments(used_px[np.isfinite(used_px).all(axis=1)], viewed)
    return Adapter(
        lambda flat: Regression(flat.reshape(3, 2), 1).predict(vector_px)[:, None], prior
    )


def _matched_moments(vector_px: FloatArray, viewed: Viewed) -> Prior:
    if len(vector_px) < 2 or not vector_px.std(axis=0).all():
        return Prior(np.zeros(6), np.eye(6))  # the fit will refuse such data
    (mean_deg, sd_deg), middle_px = viewed.moments_deg, vector_px.mean(axis=0)
    gain_x, gain_y = LOOK_SIGNS * sd_deg / vector_px.std(axis=0)
    # The rows are those of 1, y and x, first about the vectors' mean and then about zero.
    centred = np.array([mean_deg, [0, gain_y], [gain_x, 0]])
    sds = np.array(
        [
            [OFFSET_SD_DEG] * 2,
            np.abs(gain_y) * np.array([SHEAR_SD, GAIN_SD]),
            np.abs(gain_x) * np.array([GAIN_SD, SHEAR_SD]),
        ]
    )
    uncentre = np.kron([[1, -middle_px[1], -middle_px[0]], [0, 1, 0], [0, 0, 1]], np.eye(2))
    return Prior(uncentre @ centred.ravel(), uncentre * sds.ravel())


def _places(rays: Ray, angles: Angles) -> FloatArray:
    """From (1, eyes, frames) rays."""
    return angles.of_rays(rays)[0].swapaxes(0, 1)
