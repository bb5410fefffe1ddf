"""The conditions by which the main test set's errors are broken down."""

from collections.abc import Callable, Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

SMALLEST_SHARE = 0.01
"""Of the eyes. A part with fewer says too little to be listed."""


class Breakdown(NamedTuple):
    title: str
    column: str
    """Of the table of errors."""
    name: Callable[[float], str]
    """Of a part, from the lowest value in it. It follows the `@` of a metric."""
    width: float = 1


def _banded(title: str, column: str, word: str, width_mm: int) -> Breakdown:
    return Breakdown(title, column, lambda low: f"{word}={low:g}-{low + width_mm:g}mm", width_mm)


BREAKDOWNS = (
    Breakdown("Spectacles", "spectacles", lambda worn: "spectacles" if worn else "no-spectacles"),
    Breakdown("Glints seen", "glints_seen", lambda count: f"glints={count:g}"),
    _banded("Lid opening", "lid_opening_mm", "lid", 2),
    _banded("Pupil diameter", "pupil_diameter_mm", "pupil", 1),
    _banded("Distance to the eye", "eye_distance_mm", "distance", 100),
)


def parts_of(table: pd.DataFrame) -> Iterator[tuple[Breakdown, str, np.ndarray]]:
    """Each part's name and rows."""
    for breakdown in (each for each in BREAKDOWNS if each.column in table):
        lows = np.floor(table[breakdown.column].to_numpy(float) / breakdown.width) * breakdown.width
        values, counts = np.unique(lows[np.isfinite(lows)], return_counts=True)
        for low in values[counts >= SMALLEST_SHARE * len(table)]:
            yield breakdown, breakdown.name(low + 0), lows == low
