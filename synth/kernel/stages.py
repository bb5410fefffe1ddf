"""Shading a run of pixels, stage by stage.

Each stage is one short loop over a tile. Short loops vectorise and overlap well, and the eyeball's
stages see only the pixels that lie in a lid opening.
"""

import numpy as np

from gazerig.synth.kernel.compiler import Floats, Real, inline, unpack
from gazerig.synth.kernel.eyeball import shade_ball, shade_iris
from gazerig.synth.kernel.lashes import (
    LASH_DARKNESS,
    Lashes,
    lashes_at,
    lower_coverage,
    upper_coverage,
    within_reach,
)
from gazerig.synth.kernel.lids import (
    LidPlace,
    locate,
    near_lids,
    near_opening,
    nearer_lids,
    openness,
)
from gazerig.synth.kernel.maths import along, either, mix
from gazerig.synth.kernel.optics import hit_ball, hit_iris, spot_coverage, spot_profile
from gazerig.synth.kernel.records import REFLECTIONS, Eye, Frame, Lids, Spot, Viewport
from gazerig.synth.kernel.skin import (
    eyebrow,
    eyebrow_place,
    lid_folds,
    lid_margin,
    lit_skin,
    lower_face,
    on_margin,
)
from gazerig.synth.kernel.spectacles import LENS_TRANSMISSION, spectacles
from gazerig.synth.kernel.tile import (
    BACKGROUND_PART,
    CORNEA,
    DEPTH,
    DIRECTION,
    EYE_DIRECTION,
    EYE_POINT,
    EYE_TONE,
    EYE_WEIGHT,
    GLINT_PART,
    GLOSS,
    HAIR,
    HEAD,
    IRIS_PART,
    LENS,
    NORMAL,
    OPEN,
    PART,
    PIXEL,
    POINT,
    PUPIL,
    PUPIL_PART,
    SCLERA,
    SCLERA_PART,
    SKIN_PART,
    SPECTACLES_PART,
    TONE,
    get,
    mark,
    put,
)


@inline
def on_lids(frame: Frame, tile: Floats, i: int) -> tuple[Lids, LidPlace, Lashes]:
    x, y, _ = get(tile, POINT, i)
    lids = nearer_lids(frame, x)
    place = locate(lids, x, y)
    return lids, place, lashes_at(frame.skin, lids, place, x, get(tile, DIRECTION, i))


@inline
def shade_lids(frame: Frame, blur: Real, count: int, tile: Floats) -> None:
    skin = frame.skin
    opening = upper = lower = np.int32(0)
    for i in range(count):
        lids, place, lashes = on_lids(frame, tile, i)
        tile[TONE, i] *= lid_folds(skin, lids, place, blur)
        tile[HAIR, i] = 0.0
        opening = either(opening, near_opening(place, blur))
        upper = either(upper, within_reach(lashes, lashes.curled, blur))
        upper = either(upper, within_reach(lashes, lashes.straight, blur))
        lower = either(lower, within_reach(lashes, lashes.lower, blur))
    if opening:
        for i in range(count):
            point, (lids, place, _) = get(tile, POINT, i), on_lids(frame, tile, i)
            passed = openness(lids, point, get(tile, DIRECTION, i), blur)
            margin = lid_margin(skin, place, point.x, blur)
            tone = mix(tile[TONE, i], margin, on_margin(place, blur))
            tile[OPEN, i] = passed * tile[HEAD, i]
            tile[TONE, i] = tone * (1.0 - passed)
    if upper:
        for i in range(count):
            tile[HAIR, i] += upper_coverage(on_lids(frame, tile, i)[2], blur)
    if lower:
        for i in range(count):
            tile[HAIR, i] += lower_coverage(on_lids(frame, tile, i)[2], blur)
    for i in range(count):
        hair = min(tile[HAIR, i], 0.95)
        tile[TONE, i] = mix(tile[TONE, i], (1.0 - LASH_DARKNESS) * skin.hair_tone, hair)
        tile[EYE_WEIGHT, i] = tile[OPEN, i] * (1.0 - hair)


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

    if browed:
        for i in range(count):
            hair = eyebrow(frame, tile[POINT, i], tile[POINT + 1, i], blur)
            tile[TONE, i] = mix(tile[TONE, i], skin.hair_tone, hair)
    if low:
        for i in range(count):
            tile[TONE, i] *= lower_face(frame, tile[POINT, i], tile[POINT + 1, i])
    if lidded:
        shade_lids(frame, blur, count, tile)
    for i in range(count):
        tile[TONE, i] = mix(skin.background_tone, tile[TONE, i], tile[HEAD, i])
        tile[PART, i] = SKIN_PART if tile[HEAD, i] > 0.5 else BACKGROUND_PART


@inline
def gather_opening(side: Real, count: int, tile: Floats) -> int:
    """Copy the rays that pass one eye's lids to the front of the eyeball's rows."""
    first, last = np.int32(count), np.int32(-1)
    for i in range(count):
        passes = (tile[OPEN, i] > 0.0) & (tile[POINT, i] * side > 0.0)
        first = np.int32(min(first, np.int32(i if passes else count)))
        last = np.int32(max(last, np.int32(i if passes else -1)))
    found = 0
    for i in range(np.uint32(first), np.uint32(last + 1)):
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
        hit = hit_iris(eye, get(tile, EYE_POINT, i), get(tile, EYE_DIRECTION, i))
        tile[EYE_TONE, i], tile[PUPIL, i] = shade_iris(eye, hit, view.blur, view.optical_blur)
    for i in range(padded):
        start, direction = get(tile, EYE_POINT, i), get(tile, EYE_DIRECTION, i)
        ball = shade_ball(frame, eye, lids, start, hit_ball(eye, start, direction), view.blur)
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
def shade_tile(frame: Frame, view: Viewport, lights: Floats, count: int, tile: Floats) -> None:
    """Fill the rows TONE, PART and POINT, once the face is traced."""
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
