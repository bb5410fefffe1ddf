"""The surface of the face, with the lids shut, and where a ray meets it."""

from typing import NamedTuple

import numpy as np

from gazerig.synth.kernel.compiler import Floats, Real, inline
from gazerig.synth.kernel.maths import (
    along,
    bump,
    clamp,
    dot,
    minus,
    mix,
    root,
    smooth,
    smooth_max,
    square,
    unit,
)
from gazerig.synth.kernel.records import Frame, Shape, Vec
from gazerig.synth.scene.head_file import MAP_CELL_MM, MAP_CELLS

HIGHEST_RELIEF = 45.0
LOWEST_RELIEF = -45.0
CELLS_PER_MM = 1 / MAP_CELL_MM
MAP_MIDDLE = (MAP_CELLS - 1) / 2

type Baked = Floats | None
"""A head's relief as a flattened square map, centred between the eyes, or else None."""


@inline
def base_height(shape: Shape, x: Real, y: Real) -> Real:
    """Height of the bare ellipsoid."""
    across = (x - shape.centre.x) * (1.0 / shape.semi_axes.x)
    down = (y - shape.centre.y) * (1.0 / shape.semi_axes.y)
    return shape.semi_axes.z * root(1.0 - across * across - down * down) - shape.centre.z


@inline
def past_eye(shape: Shape, x: Real) -> Real:
    """Distance outward from the nearer eye's centre, with no kink at the midline."""
    return (smooth_max(x, -x, 16.0) - shape.eye_x) * shape.fineness


@inline
def socket(shape: Shape, x: Real, y: Real) -> Real:
    """1 at the deepest point of an eye socket, and 0 far from it."""
    return bump(
        square((past_eye(shape, x) + 8.0) * (1.0 / 16.0))
        + square((y + 2.0) * (shape.fineness / 14.0))
    )


@inline
def nose(shape: Shape, x: Real, y: Real) -> Real:
    down = smooth_max(y + 6.0, 0.0, 12.0)
    ridge = shape.bridge_height + shape.nose_slope * down
    ridge *= smooth(1.2 + y * (1.0 / 45.0))  # into the forehead
    rounded_off = smooth((shape.nose_length + 13.0 - y) * (1.0 / 17.0))
    return ridge * rounded_off * bump(square(x / (shape.nose_width + 0.12 * down)))


@inline
def modelled_features(shape: Shape, x: Real, y: Real) -> Real:
    """Brow ridge, sockets, nose, cheeks and mouth, as a height above the ellipsoid."""
    aside = past_eye(shape, x)
    brow = bump(
        square((aside + 2.0) * (1.0 / 22.0)) + square((y - shape.brow_y) * (shape.fineness / 11.0))
    )
    cheek = bump(
        square((aside - 4.0) * (1.0 / 19.0)) + square((y * shape.fineness - 26.0) * (1.0 / 17.0))
    )
    mouth = bump(square(x * (1.0 / 26.0)) + square((y - shape.nose_length - 32.0) * (1.0 / 22.0)))
    hills = shape.brow_height * brow + shape.cheek_height * cheek + 9.0 * mouth
    return hills + nose(shape, x, y) - shape.socket_depth * socket(shape, x, y)


@inline
def baked_features(baked: Floats, x: Real, y: Real) -> Real:
    last = 2.0 * MAP_MIDDLE - 0.01
    column = clamp(x * CELLS_PER_MM + MAP_MIDDLE, 0.0, last)
    row = clamp(y * CELLS_PER_MM + MAP_MIDDLE, 0.0, last)
    across, down = column - np.float32(np.int32(column)), row - np.float32(np.int32(row))
    at = np.uint32(np.int32(row) * MAP_CELLS + np.int32(column))
    below = np.uint32(at + MAP_CELLS)
    top = mix(baked[at], baked[np.uint32(at + 1)], across)
    return mix(top, mix(baked[below], baked[np.uint32(below + 1)], across), down)


@inline
def features(shape: Shape, baked: Baked, x: Real, y: Real) -> Real:
    if baked is None:  # settled when the kernel is compiled
        return modelled_features(shape, x, y)
    return baked_features(baked, x, y)


@inline
def midline(shape: Shape, baked: Baked, y: Real) -> Real:
    """Close to `features` at x = 0, for a fraction of the work."""
    if baked is None:
        return nose(shape, 0.0, y)
    return baked_features(baked, 0.0, y)


@inline
def lid_height(frame: Frame, x: Real, y: Real) -> Real:
    """The lids wrap the eyeball, and reach further toward the nose than toward the temple."""
    radius = frame.left_lids.radius if x > 0.0 else frame.right_lids.radius
    outward = abs(x) - frame.shape.eye_x
    outward *= frame.shape.outer_wrap if outward > 0.0 else frame.shape.inner_wrap
    down = y * (0.88 if y > 0.0 else 0.97)
    squared_sine = (outward * outward + down * down) / (radius * radius)
    # Close to a sphere, but it falls on past the rim, where a square root would stop.
    return radius * (1.0 - squared_sine * (0.5 + 0.11 * squared_sine))


@inline
def relief(frame: Frame, baked: Baked, x: Real, y: Real) -> Real:
    """Height of the skin above the ellipsoid."""
    lids = lid_height(frame, x, y) - base_height(frame.shape, x, y)
    return smooth_max(features(frame.shape, baked, x, y), lids, 7.5)


@inline
def to_unit_sphere(shape: Shape, a: Vec) -> Vec:
    axes = shape.semi_axes
    return Vec(a.x * (1.0 / axes.x), a.y * (1.0 / axes.y), a.z * (1.0 / axes.z))


@inline
def hit_level(shape: Shape, start: Vec, direction: Vec, level: Real) -> tuple[Vec, Real]:
    """Where a ray meets the ellipsoid raised by `level`, and how far inside its outline, in mm.

    A ray that misses gets its nearest point.
    """
    offset = to_unit_sphere(shape, minus(Vec(start.x, start.y, start.z + level), shape.centre))
    heading = to_unit_sphere(shape, direction)
    inverse = 1.0 / dot(heading, heading)
    nearest = -dot(offset, heading) * inverse
    passing = along(offset, heading, nearest)
    inside = 1.0 - dot(passing, passing)
    point = along(start, direction, nearest - root(inside * inverse))
    return point, 0.5 * inside * shape.semi_axes.x


class Search(NamedTuple):
    """A secant search along a ray for the level that equals the relief there."""

    level: Real
    last_level: Real
    last_gap: Real
    under: Real
    """A level known to be under the skin."""
    over: Real


@inline
def begin_search(shape: Shape, baked: Baked, start: Vec, direction: Vec, guess: Real) -> Search:
    """A ray that crosses the midline above the guess starts there, so the nose can stop it."""
    sideways = direction.x if abs(direction.x) > 0.001 else 0.001
    crossing = along(start, direction, -start.x / sideways)
    level = -crossing.z - base_height(shape, 0.0, crossing.y)
    ridge = midline(shape, baked, crossing.y)
    level = level if (level > guess) & (level < ridge + 4.0) else guess
    return Search(level, level, 0.0, LOWEST_RELIEF, HIGHEST_RELIEF)


@inline
def refine(search: Search, gap: Real, longest_step: Real) -> Search:
    """The next guess, given that the skin is `gap` above the present one."""
    level = search.level
    under = level if gap > 0.0 else search.under
    over = search.over if gap > 0.0 else level
    moved = level - search.last_level
    rate = (search.last_gap - gap) / moved if abs(moved) > 1e-6 else 1.0  # or 0 / 0 could follow
    step = clamp(gap / max(rate, 0.3), -longest_step, longest_step)
    bracketed = (level + step >= under) & (level + step <= over)
    return Search(level + step if bracketed else 0.5 * (under + over), level, gap, under, over)


@inline
def surface_normal(frame: Frame, baked: Baked, point: Vec, level: Real, step: Real) -> Vec:
    shape, x, y = frame.shape, point.x, point.y
    on_base = minus(Vec(x, y, point.z + level), shape.centre)
    base = to_unit_sphere(shape, to_unit_sphere(shape, on_base))
    # Three samples about the point. `level` is only as exact as the search, so it is not one.
    x, y = x - step * (1.0 / 3.0), y - step * (1.0 / 3.0)
    here = relief(frame, baked, x, y)
    rise_x = (relief(frame, baked, x + step, y) - here) * (1.0 / step)
    rise_y = (relief(frame, baked, x, y + step) - here) * (1.0 / step)
    return unit(Vec(base.x + base.z * rise_x, base.y + base.z * rise_y, base.z))
