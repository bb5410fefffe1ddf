"""The tone of the skin: its markings, and the light on it."""

from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.face import socket
from gazerig.synth.kernel.lids import LidPlace
from gazerig.synth.kernel.maths import (
    along,
    blend,
    bump,
    clamp,
    contrast,
    dot,
    edge,
    grey,
    line,
    minus,
    noise,
    plus,
    scaled,
    smooth,
    square,
    unit,
)
from gazerig.synth.kernel.records import Colour, Frame, Lids, Skin, Vec

AMBIENT_SHARE = 0.32  # of the light on skin and sclera
SHEEN_EXPONENT = 32  # a whole number compiles to multiplications, which vectorise
CREASE_SD_MM = 0.28
NOSTRIL_DARKNESS = 0.8
MOUTH_LINE_DARKNESS = 0.6


@inline
def waxy(cosine: Real) -> Real:
    """Diffuse light on tissue, which scatters it past where Lambert's law would end."""
    return AMBIENT_SHARE + (1.0 - AMBIENT_SHARE) * max(cosine, 0.0)


@inline
def lit_skin(frame: Frame, point: Vec, normal: Vec, direction: Vec, blur: Real) -> Colour:
    """Under the rig's lights."""
    skin = frame.skin
    x, y, blur = point.x * skin.fineness, point.y * skin.fineness, blur * skin.fineness
    patches = noise(0.16 * x + 0.07 * y, 0.16 * y - 0.07 * x, skin.pattern)
    spots = noise(0.55 * x - 0.3 * y, 0.55 * y + 0.3 * x, skin.pattern) * contrast(1.6, blur)
    pores = noise(1.9 * x + 0.9 * y, 2.3 * y - 0.8 * x, skin.pattern) * contrast(0.45, blur)
    texture = 1.0 + skin.mottle * (patches + 0.6 * spots + 0.9 * pores)

    facing = max(dot(normal, unit(minus(frame.toward_light, direction))), 0.0)
    sheen = facing**SHEEN_EXPONENT * (1.0 + 0.8 * pores + 0.3 * spots)
    diffuse = scaled(skin.tone, texture * waxy(dot(normal, frame.toward_light)))
    lit = plus(diffuse, grey(skin.gloss * (1.0 - frame.room.share) * sheen))
    return scaled(lit, 1.0 - skin.socket_darkness * socket(frame.shape, point.x, point.y))


@inline
def lid_folds(skin: Skin, lids: Lids, place: LidPlace, blur: Real) -> Real:
    """Shade from the crease above the eye, the furrow below it, and fine wrinkles."""
    span = smooth(1.9 - 1.1 * square(place.outward))
    bow = 1.0 - square(place.outward)
    crease = place.above_corners - lids.crease_y * bow - skin.crease_height * (0.6 + 0.4 * bow)
    fold = line(crease, CREASE_SD_MM, blur) + 0.45 * line(crease + 0.7, 0.8, blur)
    furrow = line(place.below_lower * skin.fineness - 4.2, 1.0, blur)
    away = max(place.above_upper, place.below_lower) * skin.fineness
    ripples = noise(2.2 * place.outward + 0.2 * away, 1.5 * away, skin.pattern)
    wrinkles = ripples * contrast(0.65, blur) * bump(square((away - 4.5) * (1.0 / 4.0)))
    corners = skin.corner_darkness * bump(
        square(min(abs(place.outward), 3.0) - 0.95) * 22.0 + square(place.above_corners * 0.45)
    )
    hollow = skin.hollow * span * edge(crease, blur + 0.3) * bump(square(crease * (1.0 / 4.0)))
    marks = skin.crease_depth * fold + skin.wrinkles * (furrow + wrinkles)
    return max(1.0 - corners - span * marks, 0.03) * (1.0 - hollow)


@inline
def eyebrow_place(frame: Frame, x: Real, y: Real) -> tuple[Real, Real, Real]:
    """How thickly hair grows at a point, how far along the eyebrow it is, and how far above."""
    skin = frame.skin
    outward = (abs(x) - frame.shape.eye_x - 1.0) * (skin.fineness / 25.0)
    above = skin.eyebrow_y + skin.eyebrow_arch * square(outward - 0.2) - y
    thickness = skin.eyebrow_thickness * (1.0 - 0.3 * clamp(outward, -1.0, 1.5))
    return bump(square(above / thickness) + square(square(1.15 * outward))), outward, above


@inline
def eyebrow(frame: Frame, x: Real, y: Real, blur: Real) -> Real:
    """Coverage by hairs that stand up beside the nose and lie flat toward the temple."""
    skin = frame.skin
    region, outward, above = eyebrow_place(frame, x, y)
    tufts = noise(0.3 * x, 0.4 * y, skin.pattern)
    across_hairs = above - 11.0 * outward + 4.0 * square(outward) + 0.45 * tufts
    hairs = noise(3.2 * skin.fineness * across_hairs, 0.3 * x, skin.pattern) * contrast(0.31, blur)
    return clamp(skin.eyebrow_density * region * (1.0 + 0.2 * tufts + 1.6 * hairs), 0.0, 0.95)


@inline
def lower_face(frame: Frame, x: Real, y: Real) -> Colour:
    """The tint of the lips, and shade from the nostrils and the line of the mouth."""
    below_nose = y - frame.shape.nose_length
    nostrils = bump(square((abs(x) - 8.0) * 0.22) + square((below_nose - 7.5) * 0.45))
    mouth_y = below_nose - 32.0
    lips = smooth(3.0 * (1.0 - square(x * (1.0 / 25.0)) - abs(mouth_y) * (1.0 / 9.0)))
    tint = blend(grey(1.0), frame.skin.lip_tint, lips)
    mouth_line = MOUTH_LINE_DARKNESS * lips * bump(square(mouth_y * 1.1))
    return scaled(tint, 1.0 - NOSTRIL_DARKNESS * nostrils - mouth_line)


@inline
def lid_margin(skin: Skin, place: LidPlace, x: Real, blur: Real) -> Colour:
    """The wet rim between the lashes and the eye. The tear strip on the lower lid sparkles."""
    beads = max(noise(0.9 * x, 0.5, skin.pattern) + 0.2, 0.0) * bump(square(place.outward * 2.2))
    tear_strip = line(place.below_lower - 0.1, 0.1, blur) * beads
    sparkle = grey(skin.wetness * skin.gloss * tear_strip)
    return along(sparkle, skin.flesh_tone, 0.62 + 0.3 * place.arc)


@inline
def on_margin(place: LidPlace, blur: Real) -> Real:
    return edge(min(0.45 - place.below_lower, 0.1 - place.above_upper), blur + 0.08)
