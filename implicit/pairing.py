"""Whether gaze follows each picture's own map, and not just any map.

Viewing has no residual to check. Any gaze can be moved to the middle of the pictures, where every
map is high, so a fit shows only that the right pairing beats shuffled ones.
"""

from collections.abc import Callable

import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.fitting import Prior, UndeterminedError, fit_implicitly
from gazerig.implicit.objectives import LinearGaze
from gazerig.implicit.viewed import Viewed
from gazerig.train3d.sight.mirroring import MirroredError

LEAST_SDS = 2.0
LEAST_LOG_DENSITY = -9.0  # so that one stray fixation decides nothing


def fit_checked(
    gaze_deg: Callable[[FloatArray], FloatArray], prior: Prior, viewed: Viewed
) -> FloatArray:
    """As `fit_implicitly`, unless the gaze is better explained by chance, a slip or a mirror."""

    def mirrored_deg(parameters: FloatArray) -> FloatArray:
        return gaze_deg(parameters) * (-1, 1)

    parameters = fit_implicitly(gaze_deg, prior, viewed)
    given, *slipped = _pairing_sds(gaze_deg(parameters), viewed)
    try:
        mirrored = _pairing_sds(mirrored_deg(fit_implicitly(mirrored_deg, prior, viewed)), viewed)[
            0
        ]
    except UndeterminedError:
        mirrored = 0
    if mirrored > max(given, *slipped, LEAST_SDS):
        raise MirroredError("as the gaze matches the pictures' mirror images")
    if max(slipped) > max(given, LEAST_SDS):
        raise UndeterminedError(
            "the gaze matches the picture before or after the one that is named",
            fix="check each frame's stimulus, and each map's name",
        )
    if given < LEAST_SDS:
        raise UndeterminedError(
            "the gaze matches its pictures' maps no better than shuffled ones",
            fix="check each frame's stimulus, show ten pictures or more, and use maps from "
            "gazerig fixations train",
        )
    return parameters


def _pairing_sds(gaze_deg: FloatArray, viewed: Viewed) -> list[float]:
    """How far the given pairing beats random ones, and the same for a slip of one each way."""
    kept = np.isfinite(gaze_deg).all(axis=(1, 2))
    frames = LinearGaze(gaze_deg[kept], np.zeros((*gaze_deg[kept].shape, 0)), viewed.picture[kept])
    fixations, weights = frames.fixations(np.zeros(0))
    points_deg, count = fixations.at_mean_deg.mean(axis=1), len(viewed.maps)
    on_maps = (viewed.log_density(points_deg, np.full(len(weights), n)) for n in range(count))
    scores = np.array(
        [
            np.bincount(fixations.picture, weights * s.clip(LEAST_LOG_DENSITY), count)
            for s in on_maps
        ]
    )
    scores += scores.mean() - scores.mean(axis=0) - scores.mean(axis=1, keepdims=True)
    sd = np.sqrt(np.sum(scores**2) / max(count - 1, 1)) + 1e-6  # Hoeffding's, over all shuffles
    return [np.trace(np.roll(scores, slip, axis=0)) / sd for slip in (0, 1, -1)]
