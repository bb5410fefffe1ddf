"""Laying the lights' mirror images over a tile. Most tiles are near none of them."""

import math
from typing import NamedTuple

import numpy as np

from gazerig.synth.kernel.compiler import inline
from gazerig.synth.kernel.maths import clamp, dot, minus, scaled, square
from gazerig.synth.kernel.optics import spot_coverage, spot_profile
from gazerig.synth.kernel.records import Colour, Frame, Spot, Vec, Viewport
from gazerig.synth.kernel.tile import (
    GLINT_PART,
    SPECTACLES_PART,
    Tile,
    get,
    get_colour,
    mark,
    paint,
)

REACH_SDS = 8.0
BOX_STEPS = 16384.0
"""Directions are compared as whole numbers, whose least and greatest vectorise."""


class Box(NamedTuple):
    """Bounds on the x and y of a tile's directions."""

    low: Vec
    high: Vec


@inline
def box_of(count: int, tile: Tile) -> Box:
    left = top = np.int32(BOX_STEPS)
    right = bottom = np.int32(-BOX_STEPS)
    for i in range(count):
        x, y = (
            np.int32(BOX_STEPS * tile.direction[0, i]),
            np.int32(BOX_STEPS * tile.direction[1, i]),
        )
        left, right = np.int32(min(left, x)), np.int32(max(right, x))
        top, bottom = np.int32(min(top, y)), np.int32(max(bottom, y))
    low = Vec(np.float32(left - 1), np.float32(top - 1), 0.0)
    high = Vec(np.float32(right + 1), np.float32(bottom + 1), 0.0)
    return Box(scaled(low, 1.0 / BOX_STEPS), scaled(high, 1.0 / BOX_STEPS))


@inline
def may_show(frame: Frame, view: Viewport, spot: Spot, box: Box) -> bool:
    """Behind a lens the rays no longer come from the camera, so there every spot may."""
    if spot.area == 0.0:
        return False
    offset = minus(spot.position, frame.camera)
    distance = math.sqrt(dot(offset, offset))
    x, y, _ = scaled(offset, 1.0 / distance)
    gap = square(x - clamp(x, box.low.x, box.high.x)) + square(y - clamp(y, box.low.y, box.high.y))
    reach = square(REACH_SDS) * (square(spot.sd) + view.filter_variance)
    return (gap * square(distance) < reach) | (frame.spectacles.power != 0.0)


@inline
def add_spot(view: Viewport, spot: Spot, on_lens: bool, count: int, tile: Tile) -> None:
    """A glint is a point: it is seen whole or not at all, and blur spreads it over a lid too."""
    profile = spot_profile(spot, view.filter_variance)
    for i in range(count):
        coverage = spot_coverage(spot, profile, get(tile.point, i), get(tile.direction, i))
        coverage *= tile.lens[i] if on_lens else tile.head[i]
        (red, green, blue), white = get_colour(tile.tone, i), 1.0 / view.gain
        paint(tile.tone, i, Colour(max(red, white), max(green, white), max(blue, white)), coverage)
        mark(tile, i, SPECTACLES_PART if on_lens else GLINT_PART, coverage)
