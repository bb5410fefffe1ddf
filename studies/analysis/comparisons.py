"""Comparing two arms, seed by seed and person by person."""

import math
from collections.abc import Mapping
from typing import NamedTuple

from gazerig.studies.metrics import METRICS, base_metric
from gazerig.studies.statistics import Estimate, Measured, Spread, estimate, spread_of

LOWER, HIGHER, UNSHOWN, ONE_SEED = "lower", "higher", "no difference shown", "one seed: no verdict"
LOSES_MORE = "no verdict: the better arm loses more eyes"
UNEQUAL_LOSS_PERCENT = 5


class Comparison(NamedTuple):
    arm: str
    against: str
    metric: str
    seeds: int
    ours: float
    theirs: float
    difference: Estimate
    """Ours minus theirs. A bias is compared by its size."""
    spread: Spread
    lost_percent: tuple[float, float] = (0, 0)
    """Of the eyes: ours, and theirs. The other figures are over those that both kept."""

    @property
    def verdict(self) -> str:
        if math.isnan(self.difference.low):
            return ONE_SEED
        extra_percent = self.lost_percent[0] - self.lost_percent[1]
        if self.difference.high < 0:
            return LOSES_MORE if extra_percent > UNEQUAL_LOSS_PERCENT else LOWER
        if self.difference.low > 0:
            return LOSES_MORE if -extra_percent > UNEQUAL_LOSS_PERCENT else HIGHER
        return UNSHOWN


def compare(
    arm: str,
    against: str,
    metric: str,
    ours: Mapping[int, Measured],
    theirs: Mapping[int, Measured],
    trains: bool,
) -> Comparison | None:
    """Over the seeds that both have. Where nothing is trained, one seed is as good as many."""
    if not (seeds := sorted(ours.keys() & theirs.keys())):
        return None
    means = [sum(side[seed].value for seed in seeds) / len(seeds) for side in (ours, theirs)]
    if math.isnan(sum(means)):
        return None
    signs = [
        math.copysign(1, m) if METRICS[base_metric(metric)].limits[0] < 0 else 1 for m in means
    ]
    paired = {s: ours[s].times(signs[0]).minus(theirs[s].times(signs[1])) for s in seeds}
    difference, spread = estimate(paired), spread_of(paired)
    if trains and len(seeds) == 1:
        difference = Estimate(difference.value)
    return Comparison(arm, against, metric, len(seeds), means[0], means[1], difference, spread)
