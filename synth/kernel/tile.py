"""Shading a run of pixels, stage by stage.

Each stage is one short loop over a scratch tile, with a row for each quantity and a column for
each pixel. Short loops vectorise and overlap well, and the eyeball's stages see only the pixels
that lie in a lid opening.
"""

import math
from enum import IntEnum

import numpy as np

from gazerig.synth.kernel.compiler import Bytes, Floats, Real, blank, inline, unpack
from gazerig.synth.kernel.eyeball import shade_ball, shade_iris, spot_coverage, spot_profile
from gazerig.synth.kernel.face import (
    Baked,
    Search,
    begin_search,
    hit_level,
    refine,
    relief,
    surface_normal,
)
from gazerig.synth.kernel.lids import lashes, locate, near_lids, nearer_lids, openness
from gazerig.synth.kernel.maths import (
    along,
    byte,
    clamp,
    dot,
    edge,
    either,
    minus,
    mix,
    random_bytes,
    unit,
)
from gazerig.synth.kernel.records import Eye, Frame, Lids, Reflections, Spot, Vec, Viewport
from gazerig.synth.kernel.skin import (
    eyebrow,
    eyebrow_place,
    lid_folds,
    lid_margin,
    lit_skin,
    lower_face,
    on_margin,
)
from gazerig.synth.kernel.spectacles import spectacles

# The tile's rows. A vector takes three, and a search five.
DIRECTION, POINT, NORMAL, EYE_DIRECTION, EYE_POINT, SEARCH = range(0, 18, 3)
HEAD, TONE, OPEN, EYE_WEIGHT, PART, LENS = range(SEARCH + 5, SEARCH + 11)
PIXEL, EYE_TONE, PUPIL, CORNEA, SCLERA, GLOSS, DEPTH, ROWS = range(LENS + 1, LENS + 9)

MOST_SEARCH_STEPS = 20
LENS_TRANSMISSION = np.float32(0.85)
FRAME, VIEWPORT, REFLECTIONS = blank(Frame), blank(Viewport), blank(Reflections)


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
def put(tile: Floats, row: int, i: int, values: tuple[Real, ...]) -> None:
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


@inline
def trace_face(
    frame: Frame, baked: Baked, view: Viewport, us: Floats, vs: Floats, tile: Floats
) -> None:
    """Each search starts from the level left in its column, that of a pixel just above."""
    count = len(us)
    for i in range(count):
        direction = unit(along(along(view.forward, view.across, us[i]), view.down, vs[i]))
        # Restart beside the face: 650 mm away, float32 would cancel.
        start = along(frame.camera, direction, -dot(frame.camera, direction))
        put(tile, DIRECTION, i, direction)
        put(tile, POINT, i, start)
        put(tile, SEARCH, i, begin_search(frame.shape, baked, start, direction, tile[SEARCH, i]))

    tolerance = 0.25 + view.blur  # the step that follows this test leaves far less
    for _ in range(MOST_SEARCH_STEPS):
        unsettled = np.int32(0)
        for i in range(count):
            search, direction = get_search(tile, i), get(tile, DIRECTION, i)
            point, inside = hit_level(frame.shape, get(tile, POINT, i), direction, search.level)
            gap = relief(frame, baked, point.x, point.y) - search.level
            # A step may not carry the ray sideways through the nose.
            put(tile, SEARCH, i, refine(search, gap, 5.0 * direction.z / (abs(direction.x) + 0.1)))
            unsettled = either(unsettled, abs(gap) > tolerance)
        if not unsettled:
            break

    for i in range(count):
        level, direction = tile[SEARCH, i], get(tile, DIRECTION, i)
        point, inside = hit_level(frame.shape, get(tile, POINT, i), direction, level)
        put(tile, POINT, i, point)
        put(tile, NORMAL, i, surface_normal(frame, baked, point, level, max(0.3, view.blur)))
        tile[HEAD, i] = edge(inside, view.blur)


@inline
def shade_face(frame: Frame, blur: Real, count: int, tile: Floats) -> None:
    """Leaves each pixel as TONE + EYE_WEIGHT × whatever the eyeball shows there.

    A stage is skipped when no pixel of the tile is within its reach.
    """
    skin = frame.skin
    browed = low = lidded = np.int32(0)
    for i in range(count):
        point, direction = get(tile, POINT, i), get(tile, DIRECTION, i)
        tile[TONE, i] = lit_skin(frame, point, get(tile, NORMAL, i), direction, blur)
        tile[OPEN, i] = tile[EYE_WEIGHT, i] = 0.0
    for i in range(count):
        x, y, _ = get(tile, POINT, i)
        browed = either(browed, eyebrow_place(frame, x, y)[0] > 0.002)
        low = either(low, y > frame.shape.nose_length)
        lidded = either(lidded, near_lids(skin, nearer_lids(frame, x), x, y))

    for i in range(count if browed else 0):
        hair = eyebrow(frame, tile[POINT, i], tile[POINT + 1, i], blur)
        tile[TONE, i] = mix(tile[TONE, i], skin.hair_tone, hair)
    for i in range(count if low else 0):
        tile[TONE, i] *= lower_face(frame, tile[POINT, i], tile[POINT + 1, i])
    for i in range(count if lidded else 0):
        point, direction = get(tile, POINT, i), get(tile, DIRECTION, i)
        lids = nearer_lids(frame, point.x)
        place = locate(lids, point.x, point.y)
        passed = openness(lids, point, direction, blur)
        tone = tile[TONE, i] * lid_folds(skin, lids, place, blur)
        tone = mix(tone, lid_margin(skin, place, point.x, blur), on_margin(place, blur))
        tile[OPEN, i] = passed * tile[HEAD, i]
        tile[TONE, i] = tone * (1.0 - passed)
    for i in range(count if lidded else 0):
        point, direction = get(tile, POINT, i), get(tile, DIRECTION, i)
        lids = nearer_lids(frame, point.x)
        hair = lashes(skin, lids, locate(lids, point.x, point.y), point.x, direction, blur)
        tile[TONE, i] = mix(tile[TONE, i], 0.5 * skin.hair_tone, hair)
        tile[EYE_WEIGHT, i] = tile[OPEN, i] * (1.0 - hair)
    for i in range(count):
        tile[TONE, i] = mix(skin.background_tone, tile[TONE, i], tile[HEAD, i])
        tile[PART, i] = SKIN_PART if tile[HEAD, i] > 0.5 else BACKGROUND_PART


@inline
def gather_opening(side: Real, count: int, tile: Floats) -> int:
    """Copy the rays that pass one eye's lids to the front of the eyeball's rows."""
    found = 0
    for i in range(count):
        if tile[OPEN, i] > 0.0 and tile[POINT, i] * side > 0.0:
            tile[PIXEL, found] = i
            put(tile, EYE_POINT, found, get(tile, POINT, i))
            put(tile, EYE_DIRECTION, found, get(tile, DIRECTION, i))
            found += 1
    return found


@inline
def shade_eye(
    frame: Frame, eye: Eye, lids: Lids, view: Viewport, lights: Floats, count: int, tile: Floats
) -> None:
    found = gather_opening(eye.centre.x, count, tile)
    if found == 0:
        return
    # Whole vectors only: the stale columns past `found` cost less than a scalar tail.
    padded = min(-(-found // 16) * 16, tile.shape[1])
    for i in range(padded):
        iris = shade_iris(eye, get(tile, EYE_POINT, i), get(tile, EYE_DIRECTION, i), view.blur)
        tile[EYE_TONE, i], tile[PUPIL, i] = iris
    for i in range(padded):
        start, direction = get(tile, EYE_POINT, i), get(tile, EYE_DIRECTION, i)
        ball = shade_ball(frame, eye, lids, start, direction, view.blur)
        tile[EYE_TONE, i] = mix(ball.tone, tile[EYE_TONE, i], ball.limbus) * ball.shade
        tile[CORNEA, i], tile[SCLERA, i] = ball.cornea, ball.sclera
        tile[GLOSS, i], tile[DEPTH, i] = ball.scleral_gloss, ball.distance

    for light in range(len(lights)):
        spot = unpack(lights[light], REFLECTIONS).sclera
        profile = spot_profile(spot, view.filter_variance)
        for i in range(padded):
            sheen = spot_coverage(
                spot, profile, get(tile, EYE_POINT, i), get(tile, EYE_DIRECTION, i)
            )
            tile[EYE_TONE, i] = mix(tile[EYE_TONE, i], 1.0 / view.gain, tile[GLOSS, i] * sheen)

    for i in range(found):
        pixel = int(tile[PIXEL, i])
        tile[TONE, pixel] += tile[EYE_WEIGHT, pixel] * tile[EYE_TONE, i]
        if tile[OPEN, pixel] > 0.5 and tile[CORNEA, i] + tile[SCLERA, i] > 0.5:
            inner = PUPIL_PART if tile[PUPIL, i] > 0.5 else IRIS_PART
            tile[PART, pixel] = inner if tile[CORNEA, i] > 0.5 else SCLERA_PART
            start, direction = get(tile, EYE_POINT, i), get(tile, EYE_DIRECTION, i)
            put(tile, POINT, pixel, along(start, direction, tile[DEPTH, i]))


@inline
def shade_spectacles(frame: Frame, blur: Real, count: int, tile: Floats) -> None:
    for i in range(count):
        lens, wire, tone = spectacles(frame, get(tile, POINT, i), get(tile, DIRECTION, i), blur)
        tile[TONE, i] = mix(tile[TONE, i] * mix(1.0, LENS_TRANSMISSION, lens), tone, wire)
        tile[LENS, i] = lens
        mark(tile, i, SPECTACLES_PART, wire)


@inline
def add_spot(view: Viewport, spot: Spot, within: int, part: Real, count: int, tile: Floats) -> None:
    """A glint is a point: it is seen whole or not at all, and blur spreads it over a lid too."""
    if spot.area == 0.0:
        return
    profile = spot_profile(spot, view.filter_variance)
    for i in range(count):
        coverage = spot_coverage(spot, profile, get(tile, POINT, i), get(tile, DIRECTION, i))
        coverage *= tile[within, i]
        tile[TONE, i] = mix(tile[TONE, i], max(tile[TONE, i], 1.0 / view.gain), coverage)
        mark(tile, i, part, coverage)


@inline
def shade_tile(
    frame: Frame, baked: Baked, view: Viewport, lights: Floats, us: Floats, vs: Floats, tile: Floats
) -> None:
    """Fill the rows TONE, PART and POINT for the pixels (us, vs)."""
    count = len(us)
    trace_face(frame, baked, view, us, vs, tile)
    shade_face(frame, view.blur, count, tile)
    for side in range(2):
        eye = frame.left_eye if side == 0 else frame.right_eye
        lids = frame.left_lids if side == 0 else frame.right_lids
        shade_eye(frame, eye, lids, view, lights[side], count, tile)
    if frame.spectacles.worn > 0.0:
        shade_spectacles(frame, view.blur, count, tile)
    for side in range(2):
        for light in range(lights.shape[1]):
            spots = unpack(lights[side, light], REFLECTIONS)
            add_spot(view, spots.cornea, HEAD, GLINT_PART, count, tile)
            add_spot(view, spots.lens, LENS, SPECTACLES_PART, count, tile)


@inline
def expose(view: Viewport, tone: Real, pixel: int) -> np.uint8:
    """The sensor: gain, shot and read noise, and 8 bits."""
    signal = tone * view.gain
    bits = random_bytes(pixel, np.int32(view.noise_key))
    # The sum of four uniform draws is close to normal, with a variance of 1/3.
    normal = (byte(bits, 0) + byte(bits, 1) + byte(bits, 2) + byte(bits, 3) - 2.0) * math.sqrt(3.0)
    sd = math.sqrt(view.read_variance + view.shot_variance * max(signal, 0.0))
    return np.uint8(np.int32(clamp(255.0 * signal + sd * normal + 0.5, 0.0, 255.0)))


@inline
def read_out(
    frame: Frame,
    view: Viewport,
    tile: Floats,
    first_pixel: int,
    grey: Bytes,
    parts: Bytes,
    distance_mm: Floats,
) -> None:
    """Copy a shaded tile to the outputs, of which the last two may be empty."""
    for i in range(len(grey)):
        grey[i] = expose(view, tile[TONE, i], first_pixel + i)
    for i in range(len(parts)):
        parts[i] = np.int32(tile[PART, i])
    for i in range(len(distance_mm)):
        distance_mm[i] = dot(minus(get(tile, POINT, i), frame.camera), get(tile, DIRECTION, i))


@inline
def cast_pixel(
    frames: Floats,
    baked: Baked,
    lights: Floats,
    views: Floats,
    pixels: Floats,
    index: int,
    tile: Floats,
    grey: Bytes,
    parts: Bytes,
    distance_mm: Floats,
) -> None:
    """The work of one GPU thread: the pixel at a flat index into `grey`."""
    image, i = index // grey.shape[2], index % grey.shape[2]
    n, v = image // grey.shape[1], image % grey.shape[1]
    frame, view = unpack(frames[n], FRAME), unpack(views[n, v], VIEWPORT)
    us, vs = pixels[n % len(pixels), 0], pixels[n % len(pixels), 1]
    tile[SEARCH, 0] = 0.0
    shade_tile(frame, baked, view, lights[n], us[i : i + 1], vs[i : i + 1], tile)
    outputs = grey[n, v][i : i + 1], parts[n, v][i : i + 1], distance_mm[n, v][i : i + 1]
    read_out(frame, view, tile, i, *outputs)
