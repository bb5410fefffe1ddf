"""Shading a run of pixels, stage by stage.

Each stage is one short loop over a tile. Short loops vectorise and overlap well, and the eyeball's
stages see only the pixels that lie in a lid opening.
"""

import numpy as np

from gazerig.synth.kernel.compiler import Floats, Real, inline, unpack
from gazerig.synth.kernel.eyeball import shade_ball, shade_iris
from gazerig.synth.kernel.face import Baked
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
from gazerig.synth.kernel.maths import along, blend, either, grey, mix, scaled
from gazerig.synth.kernel.near import measure_blur
from gazerig.synth.kernel.optics import hit_ball, hit_iris, spot_coverage, spot_profile
from gazerig.synth.kernel.records import REFLECTIONS, Frame, Lids, Viewport
from gazerig.synth.kernel.room import light_eye, light_skin, mirror_in_spectacles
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
from gazerig.synth.kernel.spots import Box, add_spot, box_of, may_show
from gazerig.synth.kernel.tile import (
    BACKGROUND_PART,
    IRIS_PART,
    PUPIL_PART,
    SCLERA_PART,
    SKIN_PART,
    SPECTACLES_PART,
    Tile,
    each,
    get,
    get_colour,
    mark,
    paint,
    put,
    put_colour,
    shine,
    tint,
)


@inline
def on_lids(frame: Frame, tile: Tile, i: int) -> tuple[Lids, LidPlace, Lashes]:
    x, y, _ = get(tile.point, i)
    lids = nearer_lids(frame, x)
    place = locate(lids, x, y)
    return lids, place, lashes_at(frame.skin, lids, place, x, get(tile.direction, i))


@inline
def shade_lids(frame: Frame, count: int, tile: Tile) -> None:
    skin, blur = frame.skin, tile.blur[0]
    opening = upper = lower = np.int32(0)
    for i in range(count):
        lids, place, lashes = on_lids(frame, tile, i)
        tint(tile.tone, i, grey(lid_folds(skin, lids, place, each(tile.blur, i, blur))))
        tile.hair[i] = 0.0
        opening = either(opening, near_opening(place, each(tile.blur, i, blur)))
        upper = either(upper, within_reach(lashes, lashes.curled, each(tile.blur, i, blur)))
        upper = either(upper, within_reach(lashes, lashes.straight, each(tile.blur, i, blur)))
        lower = either(lower, within_reach(lashes, lashes.lower, each(tile.blur, i, blur)))
    if opening:
        for i in range(count):
            point = get(tile.point, i)
            passed = openness(
                nearer_lids(frame, point.x), point, get(tile.direction, i), each(tile.blur, i, blur)
            )
            tile.open[i] = passed * tile.head[i]
        for i in range(count):
            place = on_lids(frame, tile, i)[1]
            margin = lid_margin(skin, place, tile.point[0, i], each(tile.blur, i, blur))
            tone = blend(
                get_colour(tile.tone, i), margin, on_margin(place, each(tile.blur, i, blur))
            )
            put_colour(tile.tone, i, scaled(tone, 1.0 - tile.open[i]))
    if upper:
        for i in range(count):
            tile.hair[i] += upper_coverage(on_lids(frame, tile, i)[2], each(tile.blur, i, blur))
    if lower:
        for i in range(count):
            tile.hair[i] += lower_coverage(on_lids(frame, tile, i)[2], each(tile.blur, i, blur))
    for i in range(count):
        hair = min(tile.hair[i], 0.95)
        paint(tile.tone, i, scaled(skin.hair_tone, 1.0 - LASH_DARKNESS), hair)
        tile.eye_weight[i] = tile.open[i] * (1.0 - hair)


@inline
def shade_face(frame: Frame, baked: Baked, count: int, tile: Tile) -> None:
    """Leaves each pixel as tone + eye_weight × whatever the eyeball shows there.

    A stage is skipped when no pixel of the tile is within its reach.
    """
    skin, blur = frame.skin, tile.blur[0]
    browed = low = lidded = np.int32(0)
    for i in range(count):
        point, direction = get(tile.point, i), get(tile.direction, i)
        put_colour(
            tile.tone,
            i,
            lit_skin(frame, point, get(tile.normal, i), direction, each(tile.blur, i, blur)),
        )
        tile.open[i] = tile.eye_weight[i] = 0.0
    if frame.room.share > 0.0:
        light_skin(frame, baked, count, tile)
    for i in range(count):
        x, y, _ = get(tile.point, i)
        browed = either(browed, eyebrow_place(frame, x, y)[0] > 0.002)
        low = either(low, y > frame.shape.nose_length)
        lidded = either(lidded, near_lids(skin, nearer_lids(frame, x), x, y))

    if browed:
        for i in range(count):
            hair = eyebrow(frame, tile.point[0, i], tile.point[1, i], each(tile.blur, i, blur))
            paint(tile.tone, i, skin.hair_tone, hair)
    if low:
        for i in range(count):
            tint(tile.tone, i, lower_face(frame, tile.point[0, i], tile.point[1, i]))
    if lidded:
        shade_lids(frame, count, tile)
    if frame.room.share > 0.0:
        for i in range(count):
            tint(tile.tone, i, get_colour(tile.light, i))
    for i in range(count):
        paint(tile.tone, i, skin.background_tone, 1.0 - tile.head[i])
        tile.part[i] = SKIN_PART if tile.head[i] > 0.5 else BACKGROUND_PART


@inline
def gather_opening(side: Real, count: int, tile: Tile) -> int:
    """Copy the rays that pass one eye's lids to the front of the eyeball's rows."""
    first, last = np.int32(count), np.int32(-1)
    for i in range(count):
        passes = (tile.open[i] > 0.0) & (tile.point[0, i] * side > 0.0)
        first = np.int32(min(first, np.int32(i if passes else count)))
        last = np.int32(max(last, np.int32(i if passes else -1)))
    found = 0
    for i in range(np.uint32(first), np.uint32(last + 1)):
        if tile.open[i] > 0.0 and tile.point[0, i] * side > 0.0:
            tile.pixel[found] = i
            put(tile.eye_point, found, get(tile.point, i))
            put(tile.eye_direction, found, get(tile.direction, i))
            tile.eye_blur[found % len(tile.eye_blur)] = each(tile.blur, i, tile.blur[0])
            found += 1
    return found


@inline
def shade_eye(
    frame: Frame,
    baked: Baked,
    side: int,
    view: Viewport,
    lights: Floats,
    box: Box,
    count: int,
    tile: Tile,
) -> None:
    eye = frame.left_eye if side == 0 else frame.right_eye
    lids = frame.left_lids if side == 0 else frame.right_lids
    found = gather_opening(eye.centre.x, count, tile)
    if found == 0:
        return
    # Whole vectors only: the stale columns past `found` cost less than a scalar tail.
    padded, blur = min(-(-found // 16) * 16, len(tile.head)), tile.eye_blur[0]
    for i in range(padded):
        hit = hit_iris(eye, get(tile.eye_point, i), get(tile.eye_direction, i))
        tone, tile.pupil[i] = shade_iris(eye, hit, each(tile.eye_blur, i, blur), view.optical_blur)
        put_colour(tile.eye_tone, i, tone)
    for i in range(padded):
        start, direction = get(tile.eye_point, i), get(tile.eye_direction, i)
        ball = shade_ball(
            frame, eye, lids, start, hit_ball(eye, start, direction), each(tile.eye_blur, i, blur)
        )
        tone = blend(ball.tone, get_colour(tile.eye_tone, i), ball.limbus)
        put_colour(tile.eye_tone, i, scaled(tone, ball.shade))
        tile.cornea[i], tile.sclera[i] = ball.cornea, ball.sclera
        tile.gloss[i], tile.depth[i] = ball.scleral_gloss, ball.distance
    if frame.room.share > 0.0:
        light_eye(frame, baked, eye, lids, view.blur, padded, tile)

    for light in range(len(lights)):
        spot = unpack(lights[light], REFLECTIONS).sclera
        if not may_show(frame, view, spot, box):
            continue
        profile = spot_profile(spot, view.filter_variance)
        for i in range(padded):
            sheen = spot_coverage(spot, profile, get(tile.eye_point, i), get(tile.eye_direction, i))
            paint(tile.eye_tone, i, grey(1.0 / view.gain), tile.gloss[i] * sheen)

    for i in range(found):
        pixel = int(tile.pixel[i])
        shine(tile.tone, pixel, get_colour(tile.eye_tone, i), tile.eye_weight[pixel])
        if tile.open[pixel] > 0.5 and tile.cornea[i] + tile.sclera[i] > 0.5:
            inner = PUPIL_PART if tile.pupil[i] > 0.5 else IRIS_PART
            tile.part[pixel] = inner if tile.cornea[i] > 0.5 else SCLERA_PART
            start, direction = get(tile.eye_point, i), get(tile.eye_direction, i)
            put(tile.point, pixel, along(start, direction, tile.depth[i]))


@inline
def shade_spectacles(frame: Frame, blur: Real, count: int, tile: Tile) -> None:
    for i in range(count):
        lens, wire, tone = spectacles(frame, get(tile.point, i), get(tile.direction, i), blur)
        behind = scaled(get_colour(tile.tone, i), mix(1.0, LENS_TRANSMISSION, lens))
        put_colour(tile.tone, i, blend(behind, grey(tone), wire))
        tile.lens[i], tile.wire[i] = lens, wire
        mark(tile, i, SPECTACLES_PART, wire)
    if frame.room.share > 0.0:
        mirror_in_spectacles(frame, blur, count, tile)


@inline
def shade_tile(
    frame: Frame, baked: Baked, view: Viewport, lights: Floats, count: int, tile: Tile
) -> None:
    """Fill the rows `tone`, `part` and `point`, once the face is traced."""
    on_head = np.int32(frame.spectacles.worn > 0.0)
    for i in range(count):
        on_head = either(on_head, tile.head[i] > 0.0)
    if not on_head:
        for i in range(count):
            put_colour(tile.tone, i, frame.skin.background_tone)
            tile.part[i] = BACKGROUND_PART
        return
    if frame.is_near > 0.0:
        measure_blur(frame, view, count, tile)
    else:
        tile.blur[0] = view.blur
    shade_face(frame, baked, count, tile)
    box = box_of(count, tile)
    for side in range(2):
        shade_eye(frame, baked, side, view, lights[side], box, count, tile)
    if frame.is_near > 0.0:
        for i in range(count):
            falloff = mix(1.0, tile.falloff[i], tile.head[i] * (1.0 - frame.room.share))
            tint(tile.tone, i, grey(falloff))
    if frame.spectacles.worn > 0.0:
        shade_spectacles(frame, view.blur, count, tile)
    for side in range(2):
        for light in range(lights.shape[1]):
            spots = unpack(lights[side, light], REFLECTIONS)
            if may_show(frame, view, spots.cornea, box):
                add_spot(view, spots.cornea, False, count, tile)
            if may_show(frame, view, spots.lens, box):
                add_spot(view, spots.lens, True, count, tile)
