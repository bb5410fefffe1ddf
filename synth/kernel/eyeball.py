"""The tone of the eyeball: iris, pupil, sclera and caruncle, and the lids' shadow on them."""

import math
from typing import NamedTuple

from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.lids import locate
from gazerig.synth.kernel.maths import (
    blend,
    bump,
    clamp,
    contrast,
    dot,
    edge,
    gaussian_edge,
    grey,
    line,
    noise,
    scaled,
    smooth,
    square,
)
from gazerig.synth.kernel.optics import BallHit, IrisHit
from gazerig.synth.kernel.records import Colour, Eye, Frame, Lids, Vec
from gazerig.synth.kernel.skin import waxy

IRIS_FIBRE_CONTRAST = 0.16
IRIS_BLOTCH_CONTRAST = 0.05
COLLARETTE_BRIGHTNESS = 0.12
CRYPT_DARKNESS = 0.18
LIMBUS_DARKNESS = 0.24
LIMBUS_SD_MM = 0.22
SCLERA_RIPPLE_CONTRAST = 0.03
VEIN_DARKNESS = 0.2
UPPER_LID_SHADOW_DARKNESS = 0.26
UPPER_LID_SHADOW_FADE_PER_MM = 1 / 2.6  # one over its width
CONTACT_SHADOW_DARKNESS = 0.22  # where either lid touches the eyeball
CONTACT_SHADOW_FADE_PER_MM = 1 / 1.1


class Iris(NamedTuple):
    tone: Colour
    pupil: Real
    """The share of the pixel that is pupil."""


class Ball(NamedTuple):
    tone: Colour
    """Of the sclera, or of the flesh in the corners."""
    shade: Real
    """From the lids, on whatever is here."""
    cornea: Real
    limbus: Real
    """The share of the iris that shows: the cornea's, with a softer edge."""
    sclera: Real
    scleral_gloss: Real
    distance: Real


@inline
def shade_iris(eye: Eye, hit: IrisHit, blur: Real, optical_blur: Real) -> Iris:
    """The texture keeps the contrast that it has on the sensor, however coarse the view.

    Resampling removes its fine part only. The rest dents the pupil's outline, and a network that
    was spared it in training would be less accurate on a camera's frames.
    """
    cosine, sine, out, inside_pupil, curvature, approach = hit
    # Blur also draws a curved edge inward, and most at the ends of an ellipse.
    pupil = gaussian_edge(inside_pupil - 0.5 * curvature * blur * blur, blur)
    fine, coarse = 11.0 + 0.9 * out, 3.5 + 3.0 * out
    fibres = noise(fine * cosine, fine * sine, eye.pattern) * contrast(0.35, optical_blur)
    blotches = noise(coarse * cosine + 40.0, coarse * sine, eye.pattern)
    blotches *= contrast(0.8, optical_blur)
    crypts = smooth(-2.2 * blotches - 0.5) * bump(square((out - 0.45) * 3.5))
    collarette = bump(square((out - 0.3 - 0.1 * blotches) * 5.0))
    rim = smooth(2.2 * out - 1.3)
    texture = 1.0 + IRIS_FIBRE_CONTRAST * fibres + IRIS_BLOTCH_CONTRAST * blotches
    texture = texture + COLLARETTE_BRIGHTNESS * collarette - CRYPT_DARKNESS * crypts
    texture -= LIMBUS_DARKNESS * rim
    light = 0.55 + 0.45 * approach
    return Iris(blend(scaled(eye.iris_tone, texture * light), grey(eye.pupil_tone), pupil), pupil)


@inline
def shade_ball(frame: Frame, eye: Eye, lids: Lids, start: Vec, hit: BallHit, blur: Real) -> Ball:
    normal, inside_sclera, inside_limbus, distance = hit
    cornea = edge(inside_limbus, blur)

    x, y = dot(normal, eye.across), dot(normal, eye.down)
    ripples = noise(13.0 * x, 17.0 * y, eye.pattern) * contrast(0.8, blur)
    veins = line(noise(3.0 * x + 20.0, 8.0 * y, eye.pattern), 0.05, blur) * smooth(
        3.0 * abs(x) - 1.4
    )
    light = waxy(0.3 + 0.7 * dot(normal, frame.toward_light))
    texture = 1.0 + SCLERA_RIPPLE_CONTRAST * ripples - VEIN_DARKNESS * veins

    # The caruncle fills the inner corner, and flesh whatever else the eyeball leaves open.
    place = locate(lids, start.x, start.y)
    from_inner_corner = (place.outward + 1.0) * lids.half_width * frame.skin.fineness
    into_caruncle = frame.skin.caruncle_width - from_inner_corner
    caruncle = edge(into_caruncle + 0.12 * square(place.above_corners), blur + 0.15)
    flesh = max(caruncle, edge(0.3 - inside_sclera, blur + 0.3))
    mound = bump(square(from_inner_corner - 2.0) * 0.6 + square(place.above_corners) * 0.8)
    flesh_tone = scaled(frame.skin.flesh_tone, 0.62 + 0.16 * mound + 0.08 * ripples)

    under_upper = smooth(1.0 + place.above_upper * UPPER_LID_SHADOW_FADE_PER_MM)
    contact = smooth(1.0 - place.inside * CONTACT_SHADOW_FADE_PER_MM)
    sclera = (1.0 - cornea) * (1.0 - flesh)
    return Ball(
        blend(scaled(eye.sclera_tone, light * texture), flesh_tone, flesh),
        (1.0 - UPPER_LID_SHADOW_DARKNESS * under_upper) * (1.0 - CONTACT_SHADOW_DARKNESS * contact),
        cornea,
        edge(inside_limbus, math.sqrt(blur * blur + square(LIMBUS_SD_MM))),
        sclera,
        sclera * clamp(0.6 + 2.0 * ripples, 0.0, 1.0),
        distance,
    )
