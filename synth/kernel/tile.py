"""The scratch tile: a row for each quantity, and a column for each pixel being shaded."""

from enum import IntEnum

import numpy as np

from gazerig.synth.kernel.compiler import Floats, Real, Whole, inline
from gazerig.synth.kernel.face import Search
from gazerig.synth.kernel.maths import mix
from gazerig.synth.kernel.records import Vec

# The tile's rows. A vector takes three, and a search five.
DIRECTION, POINT, NORMAL, EYE_DIRECTION, EYE_POINT, SEARCH = range(0, 18, 3)
HEAD, TONE, OPEN, HAIR, EYE_WEIGHT, PART, LENS = range(SEARCH + 5, SEARCH + 12)
PIXEL, EYE_TONE, PUPIL, CORNEA, SCLERA, GLOSS, DEPTH, ROWS = range(LENS + 1, LENS + 9)


class Part(IntEnum):
    """What a pixel mostly shows: the values in a mask."""

    BACKGROUND = 0
    SKIN = 1
    SCLERA = 2
    IRIS = 3
    PUPIL = 4
    GLINT = 5
    SPECTACLES = 6


BACKGROUND_PART, SKIN_PART, SCLERA_PART, IRIS_PART, PUPIL_PART, GLINT_PART, SPECTACLES_PART = (
    np.float32(part) for part in Part
)


@inline
def get(tile: Floats, row: int, i: int) -> Vec:
    return Vec(tile[row, i], tile[row + 1, i], tile[row + 2, i])


@inline
def put(tile: Floats, row: int, i: Whole, values: tuple[Real, ...]) -> None:
    for offset in range(len(values)):
        tile[row + offset, i] = values[offset]


@inline
def mark(tile: Floats, i: int, part: Real, coverage: Real) -> None:
    # As arithmetic: a store under a condition would drop the loop to one pixel at a time.
    tile[PART, i] = mix(tile[PART, i], part, 1.0 if coverage > 0.5 else 0.0)


@inline
def get_search(tile: Floats, i: int) -> Search:
    level, last_level, last_gap = get(tile, SEARCH, i)
    return Search(level, last_level, last_gap, tile[SEARCH + 3, i], tile[SEARCH + 4, i])
