"""Room light: the shadows that a face casts on itself, and the room's mirror image.

The other stages shade for the rig's lights, which stand too near the lens to cast a shadow that it
sees. These stages then relight the result. The brow, the nose and the upper lid each shade as a
flat screen of their own outline would, which takes one test for each lamp rather than a search.
"""

import math

from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.face import Baked, base_height, features, midline
from gazerig.synth.kernel.lids import locate
from gazerig.synth.kernel.maths import (
    along,
    clamp,
    dot,
    edge,
    grey,
    minus,
    mix,
    noise,
    scaled,
    smooth,
    square,
    tinted,
    unit,
)
from gazerig.synth.kernel.records import Colour, Eye, Frame, Lamp, Lids, Room, Vec
from gazerig.synth.kernel.skin import waxy
from gazerig.synth.kernel.spectacles import spectacle_normals
from gazerig.synth.kernel.tile import Tile, get, get_colour, put_colour, shine, tint

SCATTER = 0.15
"""Tissue carries light this far past where Lambert's law would end, as a cosine."""
SCREEN_CLEARANCE_MM, RIDGE_MM = 2.5, 9.0
SKIN_ROUGHNESS_RAD, SCLERA_ROUGHNESS_RAD, RIM_ROUGHNESS_RAD = 0.3, 0.15, 0.25
SKIN_REFLECTANCE = 0.3  # times its gloss
SKY = 0.4
"""Ambient light is this much stronger from above, and weaker from below."""
DEPTH_SHADE_PER_MM = 0.04
"""Ambient light lost in a socket, for each millimetre that it lies behind the brow."""
EYE_AMBIENT = 0.9
"""The share of it that passes the lids."""


@inline
def lamps(room: Room) -> tuple[Lamp, Lamp, Lamp, Lamp]:
    return room.window, room.lamp, room.ceiling, room.screen


@inline
def brow_crest(frame: Frame, baked: Baked, x: Real) -> Real:
    shape = frame.shape
    return base_height(shape, x, shape.brow_y) + features(shape, baked, x, shape.brow_y)


@inline
def past_screen(lamp: Lamp, point: Vec, distance: Real, screen_height: Real, aside: Real) -> Real:
    """The share of a lamp that shows over a screen this far along the way to it.

    A ridge is round, so its shadow sets in only some way `aside` of its top.
    """
    clearance = SCREEN_CLEARANCE_MM - point.z - distance * lamp.toward.z - screen_height
    shown = edge(clearance, 1.0 + 0.5 * lamp.radius * distance) if distance > 0.0 else 1.0
    return mix(1.0, shown, smooth(aside * (1.0 / RIDGE_MM)))


@inline
def unshaded(frame: Frame, baked: Baked, lamp: Lamp, point: Vec, crest: Real) -> Real:
    """The share of a lamp that neither the nose nor the brow hides."""
    shape, toward = frame.shape, lamp.toward
    to_nose = clamp(-point.x * (1.0 / (toward.x if abs(toward.x) > 0.01 else 0.01)), 0.0, 150.0)
    y = point.y + to_nose * toward.y
    ridge = base_height(shape, 0.0, y) + midline(shape, baked, y)
    to_brow = clamp((shape.brow_y - point.y) * (1.0 / min(toward.y, -0.01)), 0.0, 150.0)
    # The brow curves back with the head, and light from the side passes where it is lower.
    crest += base_height(shape, point.x + to_brow * toward.x, shape.brow_y)
    crest -= base_height(shape, point.x, shape.brow_y)
    nose = past_screen(lamp, point, to_nose, ridge, abs(point.x))
    return nose * past_screen(lamp, point, to_brow, crest, point.y - shape.brow_y)


@inline
def diffuse(lamp: Lamp, normal: Vec) -> Real:
    """A wide lamp reaches further round."""
    wrap = SCATTER + 0.5 * lamp.radius
    return max(dot(normal, lamp.toward) + wrap, 0.0) * (1.0 / (1.0 + wrap))


@inline
def reflected(direction: Vec, normal: Vec) -> Vec:
    return along(direction, normal, -2.0 * dot(direction, normal))


@inline
def radiance(lamp: Lamp, direction: Vec, blur_rad: Real) -> Real:
    """Times the lamp's colour. Blur makes its disc wider and fainter."""
    squared_radius = square(lamp.radius) + 4.0 * square(blur_rad)
    inside = squared_radius - 2.0 * (1.0 - dot(direction, lamp.toward))
    fade = 1.0 / (4.0 * blur_rad * math.sqrt(squared_radius))
    return smooth(0.5 + inside * fade) * (1.0 / squared_radius)


@inline
def sky(room: Room, direction: Vec) -> Real:
    return 1.0 + SKY * dot(direction, room.up)


@inline
def ambient(frame: Frame, point: Vec, normal: Vec, crest: Real) -> Colour:
    below_brow = smooth((point.y - frame.shape.brow_y) * (1.0 / 8.0))
    in_socket = below_brow * smooth(1.3 - point.y * (1.0 / 18.0))
    shade = min(DEPTH_SHADE_PER_MM * max(crest + point.z, 0.0), 0.6) * in_socket
    return scaled(frame.room.ambient, sky(frame.room, normal) * (1.0 - shade))


@inline
def light_skin(frame: Frame, baked: Baked, count: int, tile: Tile) -> None:
    """Add the room's sheen to `tone`, and fill `light` with what that must be multiplied by."""
    for i in range(count):
        tile.crest[i], tile.sheen[i] = brow_crest(frame, baked, tile.point[0, i]), 0.0
    for i in range(count):
        light = ambient(frame, get(tile.point, i), get(tile.normal, i), tile.crest[i])
        put_colour(tile.light, i, light)
    for lamp in lamps(frame.room):
        for i in range(count if lamp.colour.x > 0.0 else 0):
            normal = get(tile.normal, i)
            seen = unshaded(frame, baked, lamp, get(tile.point, i), tile.crest[i])
            shine(tile.light, i, lamp.colour, seen * diffuse(lamp, normal))
            mirror = reflected(get(tile.direction, i), normal)
            tile.sheen[i] += seen * lamp.colour.x * radiance(lamp, mirror, SKIN_ROUGHNESS_RAD)
    for i in range(count):
        undone = 1.0 / waxy(dot(get(tile.normal, i), frame.toward_light))
        light = along(grey(1.0 - frame.room.share), get_colour(tile.light, i), undone)
        put_colour(tile.light, i, light)
        sheen = SKIN_REFLECTANCE * frame.skin.gloss * tile.sheen[i]
        shine(tile.tone, i, grey(1.0), sheen / max(light.x, 0.01))


@inline
def on_eye(eye: Eye, tile: Tile, i: int) -> tuple[Vec, Vec, Vec]:
    """The point of the eyeball that a ray meets, the sclera's normal, and the mirrored ray."""
    direction = get(tile.eye_direction, i)
    point = along(get(tile.eye_point, i), direction, tile.depth[i])
    normal = unit(minus(point, eye.centre))
    surface = unit(minus(point, eye.cornea_centre)) if tile.cornea[i] > 0.5 else normal
    return point, normal, reflected(direction, surface)


@inline
def light_eye(
    frame: Frame, baked: Baked, eye: Eye, lids: Lids, blur: Real, count: int, tile: Tile
) -> None:
    """Relight `eye_tone`, and lay the room's reflection over it."""
    room, crest = frame.room, brow_crest(frame, baked, eye.centre.x)
    for i in range(count):
        point, normal, mirror = on_eye(eye, tile, i)
        light = scaled(ambient(frame, point, normal, crest), EYE_AMBIENT)
        # Each lamp adds its light on the tone as it was, which waits in `light`.
        put_colour(tile.light, i, get_colour(tile.eye_tone, i))
        tint(tile.eye_tone, i, along(light, grey(1.0), 1.0 - room.share))
        shine(tile.eye_tone, i, light, room.eye_gloss * sky(room, mirror))
    for lamp in lamps(room):
        for i in range(count if lamp.colour.x > 0.0 else 0):
            point, normal, mirror = on_eye(eye, tile, i)
            depth = max(point.z - tile.eye_point[2, i], 0.0) + frame.skin.overhang
            to_lid = min(depth * (1.0 / max(-lamp.toward.z, 0.1)), 12.0)
            past_lid = along(point, lamp.toward, to_lid)
            below_lid = -locate(lids, point.x, past_lid.y).above_upper
            seen = edge(below_lid, 0.4 + blur + 0.5 * lamp.radius * to_lid)
            seen *= unshaded(frame, baked, lamp, point, crest)
            lit = scaled(lamp.colour, seen * diffuse(lamp, normal))
            shine(tile.eye_tone, i, tinted(get_colour(tile.light, i), lit), 1.0)
            blur_rad = mix(SCLERA_ROUGHNESS_RAD, 2.0 * blur / eye.cornea.radius, tile.cornea[i])
            gloss = room.eye_gloss * (tile.cornea[i] + tile.sclera[i])
            shine(tile.eye_tone, i, lamp.colour, seen * gloss * radiance(lamp, mirror, blur_rad))


@inline
def mirror_in_spectacles(frame: Frame, blur: Real, count: int, tile: Tile) -> None:
    """The lenses veil the eyes with the room's image, and the rims catch its lamps."""
    room, pair = frame.room, frame.spectacles
    for i in range(count):
        start, direction = get(tile.point, i), get(tile.direction, i)
        mirror = reflected(direction, spectacle_normals(pair, start, direction)[0])
        # What the room holds, and the screen shows, is not all of one tone.
        tile.sheen[i] = 1.0 + 0.8 * noise(7.0 * mirror.x, 7.0 * mirror.y, frame.skin.pattern)
        veil = pair.coating * tile.lens[i] * tile.sheen[i] * sky(room, mirror)
        shine(tile.tone, i, room.ambient, veil)
    lens_blur_rad = 0.02 + 2.0 * blur / pair.lens_radius
    for lamp in lamps(room):
        for i in range(count if lamp.colour.x > 0.0 else 0):
            direction = get(tile.direction, i)
            lens, rim = spectacle_normals(pair, get(tile.point, i), direction)
            veil = radiance(lamp, reflected(direction, lens), lens_blur_rad) * tile.sheen[i]
            gleam = radiance(lamp, reflected(direction, rim), RIM_ROUGHNESS_RAD)
            light = pair.coating * tile.lens[i] * veil + pair.rim_gloss * tile.wire[i] * gleam
            shine(tile.tone, i, lamp.colour, light)
