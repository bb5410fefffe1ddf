"""Intervals that count the variation between seeds and between people, never between frames.

Every seed is tested on the same people, so the spread over seeds misses how much the result hangs
on who they are. That part is the covariance, between seeds, of what each person adds to the mean.
"""

import math
from collections.abc import Callable, Mapping
from typing import NamedTuple

import numpy as np
from scipy.special import stdtrit

from gazerig.geometry.vectors import FloatArray
from gazerig.synth.streams import IndexArray


class Estimate(NamedTuple):
    """With the ends of its 95% interval, which are NaN if there is none."""

    value: float
    low: float = math.nan
    high: float = math.nan


class Measured(NamedTuple):
    """One metric of one run."""

    value: float
    shares: FloatArray
    """How far each cluster of the test pulls the value. They sum to 0, and are NaN if absent."""

    def minus(self, other: "Measured") -> "Measured":
        absent = np.isnan(self.shares) & np.isnan(other.shares)
        shares = np.nan_to_num(self.shares) - np.nan_to_num(other.shares)
        return Measured(self.value - other.value, np.where(absent, np.nan, shares))

    def times(self, factor: float) -> "Measured":
        return Measured(factor * self.value, factor * self.shares)


Statistic = Callable[[FloatArray, FloatArray], tuple[float, FloatArray]]
"""From values, and weights that sum to 1: the figure, and each value's first-order pull on it."""


def mean(values: FloatArray, weights: FloatArray) -> tuple[float, FloatArray]:
    value = float(weights @ values)
    return value, values - value


def sd(values: FloatArray, weights: FloatArray) -> tuple[float, FloatArray]:
    variance, pulls = mean(mean(values, weights)[1] ** 2, weights)
    value = math.sqrt(variance * len(values) / (len(values) - 1)) if len(values) > 1 else math.nan
    return value, pulls / (2 * value or 1)


def quantile(share: float) -> Statistic:
    """NumPy's, where the weights are equal. The slope of nearby quantiles scales the pulls."""
    reach = min(share / 2, (1 - share) / 2, 0.1)

    def statistic(values: FloatArray, weights: FloatArray) -> tuple[float, FloatArray]:
        order = np.argsort(values)
        places = np.cumsum(weights[order]) - (weights[order] + weights[order[0]]) / 2
        wanted = places[-1] * (share + np.array([-reach, 0, reach]))
        low, value, high = np.interp(wanted, places, values[order])
        return float(value), mean(1.0 * (values > value), weights)[1] * (high - low) / (2 * reach)

    return statistic


def measure(
    values: FloatArray,
    clusters: IndexArray,
    cluster_count: int,
    statistic: Statistic = mean,
    people: IndexArray | None = None,
) -> Measured:
    """NaN values are left out. With `people`, each of them counts equally, rather than each row."""
    kept = np.isfinite(values)
    values, clusters = values[kept].astype(float), clusters[kept]
    if not len(values):
        return Measured(math.nan, np.full(cluster_count, np.nan))
    weights = np.ones(len(values))
    if people is not None:
        weights /= np.bincount(people[kept])[people[kept]]
    weights /= weights.sum()
    value, pulls = statistic(values, weights)
    shares = np.bincount(clusters, weights * pulls, cluster_count)
    return Measured(
        float(value), np.where(np.bincount(clusters, minlength=cluster_count), shares, np.nan)
    )


class Spread(NamedTuple):
    """The variance of a mean, by where it comes from."""

    seeds: int
    people: int
    between_seeds: float
    between_people: float

    def scaled(self, seeds: int, people_factor: int) -> "Spread":
        """As a larger study would have it."""
        between_seeds = self.between_seeds * self.seeds / seeds
        people = self.people * people_factor
        return Spread(seeds, people, between_seeds, self.between_people / people_factor)

    @property
    def reach(self) -> float:
        """Half of the 95% interval."""
        both = (self.between_people, self.people - 1), (self.between_seeds, self.seeds - 1)
        parts = [(part, count) for part, count in both if count > 0]
        if not (variance := sum(part for part, _ in parts)):
            return 0 if parts else math.nan
        # Satterthwaite's rule squares these shares, and at three seeds claims 8% false effects.
        freedom = 1 / sum(part / variance / count for part, count in parts)
        return float(stdtrit(freedom, 0.975)) * math.sqrt(variance)


def spread_of(by_seed: Mapping[int, Measured]) -> Spread:
    values = np.array([each.value for each in by_seed.values()])
    shares = np.array([each.shares for each in by_seed.values()])
    seeds, people = len(values), int(np.isfinite(shares).any(axis=0).sum())
    products = np.nan_to_num(shares) @ np.nan_to_num(shares).T
    common = products[~np.eye(seeds, dtype=bool)].mean() if seeds > 1 else products.item()
    between_people = max(common, 0) * people / (people - 1) if people > 1 else 0
    return Spread(seeds, people, values.var(ddof=1) / seeds if seeds > 1 else 0, between_people)


def estimate(by_seed: Mapping[int, Measured]) -> Estimate:
    """The mean over seeds. With one seed, the interval covers only the choice of people."""
    middle = float(np.mean([each.value for each in by_seed.values()]))
    reach = math.nan if math.isnan(middle) else spread_of(by_seed).reach
    return Estimate(middle, middle - reach, middle + reach)
