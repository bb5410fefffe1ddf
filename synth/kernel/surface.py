"""Finding the skin that each pixel of a tile sees.

The search is the costliest stage, and the skin's shape is far smoother than its texture. So a fine
view searches along guide rows only, and takes the height and normal between them from the two
nearest. Where those differ much, as at the edge of the nose, it searches every pixel after all.
"""

import math

import numpy as np

from gazerig.synth.kernel.compiler import Floats, inline
from gazerig.synth.kernel.face import (
    Baked,
    begin_search,
    hit_level,
    refine,
    relief,
    surface_normal,
)
from gazerig.synth.kernel.maths import along, clamp, dot, edge, either, minus, mix, smooth, unit
from gazerig.synth.kernel.near import measure_falloff
from gazerig.synth.kernel.optics import through_lenses
from gazerig.synth.kernel.records import Frame, Viewport
from gazerig.synth.kernel.tile import Tile, get, get_search, put

MOST_SEARCH_STEPS = 20
MOST_GUIDE_GAP_MM = 1.0
MOST_LEVEL_CHANGE_MM = 2.0
MOST_TURN_RAD = 0.25
GRAZING = 0.03
GUIDE_LEVEL, GUIDE_FALLOFF, GUIDE_ROWS = 3, 4, 5
"""A guide's first three rows are the normal."""


@inline
def trace_face(
    frame: Frame,
    baked: Baked,
    view: Viewport,
    lights: Floats,
    us: Floats,
    vs: Floats,
    tile: Tile,
    known: bool,
) -> None:
    """Unless level, normal and falloff are `known`, a search starts from its column's level."""
    count = len(us)
    for i in range(count):
        direction = unit(along(along(view.forward, view.across, us[i]), view.down, vs[i]))
        put(tile.direction, i, direction)
        # Restart beside the face: 650 mm away, float32 would cancel.
        put(tile.point, i, along(frame.camera, direction, -dot(frame.camera, direction)))
    if frame.spectacles.power != 0.0:
        for i in range(count):
            start, direction = get(tile.point, i), get(tile.direction, i)
            point, bent = through_lenses(frame.spectacles, start, direction)
            put(tile.point, i, point)
            put(tile.direction, i, bent)
    if not known:
        search_levels(frame, baked, view, count, tile)
    for i in range(count):
        start, direction = get(tile.point, i), get(tile.direction, i)
        point, inside = hit_level(frame.shape, start, direction, tile.search[0, i])
        put(tile.point, i, point)
        tile.head[i] = edge(inside, view.blur)
    for i in range(count if frame.is_near > 0.0 else 0):
        # A wide lens also looks away from the face, and the line of such a ray may meet it.
        direction = get(tile.direction, i)
        is_ahead = dot(minus(get(tile.point, i), frame.camera), direction) > 0.0
        tile.head[i] *= smooth(direction.z * (1.0 / GRAZING) - 1.0) if is_ahead else 0.0
    if known:
        return
    for i in range(count):
        point, step = get(tile.point, i), max(0.3, view.blur)
        put(tile.normal, i, surface_normal(frame, baked, point, tile.search[0, i], step))
    if frame.is_near > 0.0:
        measure_falloff(frame, lights, count, tile)


@inline
def search_levels(frame: Frame, baked: Baked, view: Viewport, count: int, tile: Tile) -> None:
    for i in range(count):
        start, direction = get(tile.point, i), get(tile.direction, i)
        put(tile.search, i, begin_search(frame.shape, baked, start, direction, tile.search[0, i]))
    tolerance = 0.25 + view.blur  # the step that follows this test leaves far less
    for _ in range(MOST_SEARCH_STEPS):
        unsettled = np.int32(0)
        for i in range(count):
            search, direction = get_search(tile, i), get(tile.direction, i)
            point, _ = hit_level(frame.shape, get(tile.point, i), direction, search.level)
            gap = relief(frame, baked, point.x, point.y) - search.level
            # A step may not carry the ray sideways through the nose.
            put(tile.search, i, refine(search, gap, 5.0 * direction.z / (abs(direction.x) + 0.1)))
            unsettled = either(unsettled, abs(gap) > tolerance)
        if not unsettled:
            break


@inline
def guide_count(frame: Frame, view: Viewport, height: int) -> int:
    """How many evenly spread rows of a view are guides. 0 if its pixels are too coarse to gain."""
    row_mm = math.sqrt(dot(view.down, view.down) * dot(frame.camera, frame.camera))
    rows_apart = int(clamp(MOST_GUIDE_GAP_MM / row_mm, 1.0, 8.0))
    return -(-(height - 1) // rows_apart) + 1 if 1 < rows_apart < height else 0


@inline
def guide_row(guide: int, guides: int, height: int) -> int:
    return guide * (height - 1) // (guides - 1)


@inline
def keep_guide(tile: Tile, count: int, guide: Floats) -> None:
    for i in range(count):
        guide[GUIDE_LEVEL, i] = tile.search[0, i]
    for i in range(count):
        guide[GUIDE_FALLOFF, i] = tile.falloff[i]
    for axis in range(3):
        for i in range(count):
            guide[axis, i] = tile.normal[axis, i]


@inline
def follow_guides(guides: Floats, row: int, height: int, tile: Tile, at: int, count: int) -> bool:
    """Fill in one row's levels and normals, from column `at`. Says whether they can be trusted."""
    guide = min(row * (len(guides) - 1) // (height - 1), len(guides) - 2)
    top, bottom = guide_row(guide, len(guides), height), guide_row(guide + 1, len(guides), height)
    share = np.float32(row - top) / np.float32(bottom - top)
    above, below, rough = guides[guide], guides[guide + 1], np.int32(0)
    for i in range(count):
        column = np.uint64(at + i)  # unsigned, or numba would test each for counting from the end
        turn = minus(get(below, i), get(above, i))
        put(tile.normal, column, unit(along(get(above, i), turn, share)))
        tile.search[0, column] = mix(above[GUIDE_LEVEL, i], below[GUIDE_LEVEL, i], share)
        drop = abs(below[GUIDE_LEVEL, i] - above[GUIDE_LEVEL, i])
        rough = either(
            rough, (drop > MOST_LEVEL_CHANGE_MM) | (dot(turn, turn) > MOST_TURN_RAD * MOST_TURN_RAD)
        )
    for i in range(count if len(tile.blur) > 1 else 0):
        falloff = mix(above[GUIDE_FALLOFF, i], below[GUIDE_FALLOFF, i], share)
        tile.falloff[np.uint64(at + i)] = falloff
    return not rough
