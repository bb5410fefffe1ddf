"""Whether a calibration can be right: its fit, and whether a real eye could have its parameters."""

from collections.abc import Sequence

import numpy as np
from scipy.special import fdtrc

from gazerig.common.settings import Settings
from gazerig.geometry.fitting import FRAME_NOISE_DEG
from gazerig.geometry.vectors import FloatArray
from gazerig.train3d.calibration import population
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.personal.file import POOR_FIT_DEG

RAREST_EYES = 1e-5
WORST_FIT_DEG = 8
LEAST_SEEN_SHARE = 0.75
"""Of the other eye's frames."""


class Usual(Settings):
    """How a model did in training."""

    miss_deg: float = 0
    """On the validation people, once they had calibrated."""
    people: int = 10**6
    """Trained on. The fewer, the less they say of what other eyes can be like."""


def misfit(residuals_deg: Sequence[float], usual: Usual) -> str | None:
    """Why a calibration that misses its targets by these is poor, if it is."""
    most_deg = np.clip(2 * usual.miss_deg, POOR_FIT_DEG, WORST_FIT_DEG)
    if (typical_deg := np.median(residuals_deg)) > most_deg:
        return f"the fit is poor: a typical target is {typical_deg:.1f}° off, over {most_deg:.1f}°"
    # Targets that slipped by a row fit well but for one row, which a robust fit would pass over.
    if 3 * (far := sum(each > 2 * most_deg for each in residuals_deg)) >= len(residuals_deg):
        return f"the fit is poor: {far} of {len(residuals_deg)} targets are far off"
    return None


def implausibility(
    network: GazeNetwork,
    usual: Usual,
    parameters: FloatArray,
    seen: FloatArray,
    left_over_deg: float = 0,
) -> str | None:
    """A fit can drag the gaze onto targets that are not where they were said to be.

    `seen` counts each eye's frames. One that is often hidden says little of the targets.
    `left_over_deg` is the part of the miss that the prior kept the parameters from taking up.
    """
    mean, covariance = population(network)
    used = np.repeat(seen >= LEAST_SEEN_SHARE * seen.max(), mean.shape[1])
    apart, count = (parameters - mean).ravel()[used], used.sum()
    squared_sds = apart @ np.linalg.pinv(covariance[np.ix_(used, used)], hermitian=True) @ apart
    squared_sds += (left_over_deg / max(FRAME_NOISE_DEG, usual.miss_deg)) ** 2
    # An F test, as the covariance is itself estimated, from both eyes of each training person.
    if fdtrc(count, 2 * usual.people, squared_sds / count) >= RAREST_EYES:
        return None
    return (
        f"no real eyes have the parameters that fit, {np.sqrt(squared_sds):.0f} SDs from the usual"
    )
