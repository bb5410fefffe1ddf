"""Whether an effect is worth paying for, and what would settle that if the study does not."""

import math
from itertools import product
from typing import NamedTuple

from gazerig.studies.analysis.comparisons import LOSES_MORE, Comparison

WORTH_IT, TOO_SMALL, UNDECIDED = "worth it", "too small to matter", "undecided"
LEAST_SEEDS, MOST_SEEDS = 3, 30
PEOPLE_FACTORS = (1, 2, 4, 8, 16, 32)
PEOPLE_COST = 0.1
"""Of a training: testing it once more on as many people again."""
MARGIN = 1.4
"""On the interval's width. It then clears a true effect of this size about four times in five."""


class Settling(NamedTuple):
    seeds: int
    people_factor: int


def decide(found: Comparison, smallest_effect: float) -> str:
    """The effect is how much lower the arm's figure is than the other's."""
    _, low, high = found.difference
    if -high >= smallest_effect and found.verdict != LOSES_MORE:
        return WORTH_IT
    return TOO_SMALL if -low < smallest_effect else UNDECIDED


def settling(found: Comparison, smallest_effect: float, trains: bool) -> Settling | None:
    """The cheapest study that would decide, if the effect is as measured. None if none is near."""
    if math.isnan(found.difference.low):
        return Settling(LEAST_SEEDS, 1) if trains and found.seeds == 1 else None
    gap, spread = abs(found.difference.value + smallest_effect), found.spread
    seed_counts = range(found.seeds, max(MOST_SEEDS, found.seeds) + 1) if trains else [found.seeds]
    enough = [
        Settling(seeds, factor)
        for seeds, factor in product(seed_counts, PEOPLE_FACTORS)
        if MARGIN * spread.scaled(seeds, factor).reach < gap
    ]

    def cost(plan: Settling) -> float:
        """More seeds add to a study, but more people start it anew."""
        new_seeds = plan.seeds - found.seeds * (plan.people_factor == 1)
        return new_seeds * (1 + PEOPLE_COST * plan.people_factor)

    return min(enough, key=cost, default=None)
