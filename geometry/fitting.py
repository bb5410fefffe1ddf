"""Many small least-squares problems at once. scipy solves one at a time, which is too slow here."""

from collections.abc import Callable

import numpy as np

from gazerig.geometry.vectors import FloatArray, norm

Residuals = Callable[[FloatArray], FloatArray]
FIT_STEPS = 12
FRAME_NOISE_DEG = 1.0
"""Weighs the frames against the prior. It is above a tracker's noise, as frames share errors."""
OUTLIER_MEDIANS = 2.5
SMALLEST_SCALE_DEG = 0.3


def jacobian(residuals: Residuals, x: FloatArray, step: float) -> tuple[FloatArray, FloatArray]:
    """The residuals at x (..., P), and their slopes along a new last axis."""
    here = residuals(x)
    slopes = [(residuals(x + step * axis) - here) / step for axis in np.eye(x.shape[-1])]
    return here, np.stack(slopes, axis=-1)


def fit_person(misses_deg: Residuals, mean: FloatArray, covariance: FloatArray) -> FloatArray:
    """The personal parameters (..., P) that best explain some calibration frames.

    `misses_deg` maps parameters to (..., frames, 3) miss vectors, NaN for a frame that is lost.
    The search starts at the population's mean, which also holds whatever the frames leave open.
    Frames that miss by far more than the median, where the user looked elsewhere, count for little.
    """
    variances, axes = np.linalg.eigh(covariance)
    spread = axes * np.sqrt(np.maximum(variances, 0))[..., None, :]

    def parameters(sds: FloatArray) -> FloatArray:
        return mean + (spread @ sds[..., None])[..., 0]

    sds: np.ndarray = np.zeros(mean.shape)
    for _ in range(FIT_STEPS):
        miss, slopes = jacobian(lambda x: misses_deg(parameters(x)), sds, 0.02)
        size = np.ma.masked_invalid(norm(miss) + 0 * slopes.sum(axis=(-2, -1)))
        scale = np.maximum(
            OUTLIER_MEDIANS * np.ma.median(size, axis=-1, keepdims=True), SMALLEST_SCALE_DEG
        )
        weight = (1 / (1 + (size / scale) ** 2) ** 2).filled(0) / FRAME_NOISE_DEG**2
        miss, slopes = np.nan_to_num(miss), np.nan_to_num(slopes)
        curvature = np.einsum("...f,...fdp,...fdq->...pq", weight, slopes, slopes)
        gradient = np.einsum("...f,...fdp,...fd->...p", weight, slopes, miss) + sds
        change = np.linalg.solve(curvature + np.eye(sds.shape[-1]), gradient[..., None])[..., 0]
        sds = sds - change / np.maximum(norm(change)[..., None] / 2, 1)  # at most 2 SD a step
    return parameters(sds)
