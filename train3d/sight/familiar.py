"""What one model's training eyes were like, and how far another eye lies from them."""

from dataclasses import dataclass, replace
from typing import Self

import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.train3d.sight.viewer import TRAITS, Impression

ODDITIES = (*TRAITS, "what the network makes of them")
LEAST_FRAMES = 100
KEPT_SHARE = 0.998
"""Of a model's own eyes, by each limit."""
MOST_TRAIT_SDS, TRAIT_SLACK = 3.0, 0.35
LEAST_EYES_TOGETHER = 8
STRICTEST_DOUBT = -0.4
"""About one in a hundred open, rendered eyes is above it."""
FEATURE_AXES = 48
FEATURE_MARGIN = 1.1


@dataclass(frozen=True)
class Familiar:
    trait_means: FloatArray
    trait_sds: FloatArray
    trait_ranges: FloatArray
    """(2, traits) In which nine eyes in ten lie."""
    feature_means: FloatArray
    feature_axes: FloatArray
    """(axes, features) Those along which the gaze network's features vary most."""
    feature_variances: FloatArray
    """Along each axis, and last along any other."""
    most_doubt: FloatArray
    most_oddness: FloatArray
    """For each of `ODDITIES`."""

    @classmethod
    def of(cls, viewed: Impression, features: FloatArray, misses_deg: FloatArray) -> Self | None:
        """From (frames, eyes) of a model's own data, person by person, and its errors on them."""
        if len(features) < LEAST_FRAMES:
            return None
        # The data may hold blinks, but an eye that the model tracks well is open, whatever the
        # viewer makes of it. So eyes that the viewer does not know, as real ones may be, are kept.
        tracked = misses_deg <= np.nanmedian(misses_deg)
        low, high, most = np.quantile(viewed.doubt[tracked], [0.25, 0.75, 0.99])
        # A rough model tracks some blinks no worse than open eyes. Those lie far above the rest.
        most_doubt = np.maximum(min(most, high + 2 * (high - low)), STRICTEST_DOUBT)
        is_open = viewed.doubt <= most_doubt
        viewed, features = Impression(*(each[is_open] for each in viewed)), features[is_open]

        # The features' limit comes from other people than their axes, as a user is new too.
        known, new = np.array_split(np.arange(len(features)), 2)
        means = features[known].mean(axis=0)
        _, singular, axes = np.linalg.svd(features[known] - means, full_matrices=False)
        variances = singular**2 / len(known)
        others = (variances[FEATURE_AXES:].sum() + 0.1 * variances.sum()) / len(means) + 1e-12
        familiar = cls(
            trait_means=np.median(viewed.traits, axis=0),
            trait_sds=viewed.traits.std(axis=0),
            trait_ranges=np.quantile(viewed.traits, [0.05, 0.95], axis=0),
            feature_means=means,
            feature_axes=axes[:FEATURE_AXES],
            feature_variances=np.append(variances[:FEATURE_AXES], 0) + others,
            most_doubt=most_doubt,
            most_oddness=np.ones(len(ODDITIES)),
        )
        oddness = familiar.oddness(viewed, features)
        most_sds = np.maximum(np.quantile(oddness[:, :-1], KEPT_SHARE, axis=0), MOST_TRAIT_SDS)
        most_novelty = FEATURE_MARGIN * np.quantile(oddness[new, -1], KEPT_SHARE) + 1e-6
        return replace(familiar, most_oddness=np.append(most_sds, most_novelty))

    def oddness(self, viewed: Impression, features: FloatArray) -> FloatArray:
        """(..., oddities) In SDs."""
        spread = np.sqrt(self.trait_sds**2 + viewed.trait_sds**2 + TRAIT_SLACK**2)
        apart = features - self.feature_means
        along = np.square(apart @ self.feature_axes.T)
        elsewhere = np.maximum(np.square(apart).sum(axis=-1) - along.sum(axis=-1), 0)
        squares = np.concatenate([along, elsewhere[..., None]], axis=-1) / self.feature_variances
        novelty = np.sqrt(squares.sum(axis=-1, keepdims=True) / apart.shape[-1])
        return np.concatenate([np.abs(viewed.traits - self.trait_means) / spread, novelty], axis=-1)

    def drift(self, traits: FloatArray) -> FloatArray:
        """How far the median of (eyes, traits) lies out of range. Many show what one cannot."""
        if len(traits) < LEAST_EYES_TOGETHER:
            return np.zeros(len(TRAITS))
        median = np.median(traits, axis=0)
        return np.abs(median - np.clip(median, *self.trait_ranges))
