"""The scratch tile: a row for each quantity, and a column for each pixel being shaded."""

from enum import IntEnum
from functools import cache
from typing import Any

import numpy as np

from gazerig.synth.kernel.compiler import Floats, Real, Whole, inline
from gazerig.synth.kernel.face import Search
from gazerig.synth.kernel.maths import along, blend, grey, mix, tinted
from gazerig.synth.kernel.records import Colour, Vec

type Tile = Any
"""A record of `tile_layout`."""

VECTORS = ("direction", "point", "normal", "eye_direction", "eye_point")
COLOURS = ("tone", "eye_tone", "light")
NUMBERS = (
    *("head", "open", "hair", "eye_weight", "part", "wire", "lens", "crest", "sheen"),
    *("pixel", "pupil", "cornea", "sclera", "gloss", "depth", "falloff"),
)


@cache
def tile_layout(pixels: int, channels: int, is_near: bool) -> np.dtype:
    """Its sizes are part of its type, so the compiler knows that no two rows overlap.

    It drops the work on green and blue from a grey tile. Far away, a view has one blur for all of
    its pixels, and whatever depends on that is worked out once.
    """
    shapes: dict[str, tuple[int, ...]] = dict.fromkeys(VECTORS, (3, pixels)) | dict.fromkeys(
        COLOURS, (channels, pixels)
    )
    shapes |= {"search": (len(Search._fields), pixels)}
    shapes |= dict.fromkeys(("blur", "eye_blur"), (pixels if is_near else 1,))
    rows = [(name, np.float32, shape) for name, shape in shapes.items()]
    return np.dtype([*rows, *((name, np.float32, (pixels,)) for name in NUMBERS)], align=True)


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
def get(rows: Floats, i: Whole) -> Vec:
    return Vec(rows[0, i], rows[1, i], rows[2, i])


@inline
def put(rows: Floats, i: Whole, values: tuple[Real, ...]) -> None:
    for row in range(len(values)):
        rows[row, i] = values[row]


@inline
def each(row: Floats, i: Whole, first: Real) -> Real:
    """From a row that may hold one number for all pixels, which is its `first`.

    That is read before the loop: reading it within would stop the loop from vectorising.
    """
    return row[i] if len(row) > 1 else first


@inline
def get_colour(rows: Floats, i: Whole) -> Colour:
    return get(rows, i) if len(rows) > 1 else grey(rows[0, i])


@inline
def put_colour(rows: Floats, i: Whole, colour: Colour) -> None:
    rows[0, i] = colour.x
    if len(rows) > 1:
        rows[1, i], rows[2, i] = colour.y, colour.z


@inline
def tint(rows: Floats, i: Whole, colour: Colour) -> None:
    put_colour(rows, i, tinted(get_colour(rows, i), colour))


@inline
def paint(rows: Floats, i: Whole, colour: Colour, coverage: Real) -> None:
    put_colour(rows, i, blend(get_colour(rows, i), colour, coverage))


@inline
def shine(rows: Floats, i: Whole, colour: Colour, strength: Real) -> None:
    put_colour(rows, i, along(get_colour(rows, i), colour, strength))


@inline
def mark(tile: Tile, i: int, part: Real, coverage: Real) -> None:
    # As arithmetic: a store under a condition would drop the loop to one pixel at a time.
    tile.part[i] = mix(tile.part[i], part, 1.0 if coverage > 0.5 else 0.0)


@inline
def get_search(tile: Tile, i: int) -> Search:
    level, last_level, last_gap = get(tile.search, i)
    return Search(level, last_level, last_gap, tile.search[3, i], tile.search[4, i])
