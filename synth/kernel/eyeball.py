"""The eyeball: sclera, refracting cornea, iris, pupil and glints."""

import math
from typing import NamedTuple

import numpy as np

from gazerig.geometry.optics import AQUEOUS_INDEX
from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.lids import locate
from gazerig.synth.kernel.maths import (
    along,
    bump,
    clamp,
    contrast,
    dot,
    edge,
    gaussian,
    line,
    minus,
    mix,
    noise,
    root,
    scaled,
    smooth,
    square,
    unit,
)
from gazerig.synth.kernel.records import Eye, Frame, Lids, Spot, Vec
from gazerig.synth.kernel.skin import waxy

INTO_CORNEA = np.float32(1 / AQUEOUS_INDEX)
CORNEAL_MAGNIFICATION = np.float32(1.13)
LIMBUS_SD = np.float32(0.22)


class Iris(NamedTuple):
    tone: Real
    pupil: Real
    """The share of the pixel that is pupil."""


class Ball(NamedTuple):
    tone: Real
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
def hit_sphere(start: Vec, direction: Vec, centre: Vec, radius: Real) -> tuple[Real, Real]:
    """Distance along the ray to the sphere, and how far inside its outline the ray passes.

    A ray that misses gets its nearest point.
    """
    offset = minus(centre, start)
    nearest = dot(offset, direction)
    squared_half_chord = radius * radius - dot(offset, offset) + nearest * nearest
    return nearest - root(squared_half_chord), squared_half_chord * (0.5 / radius)


@inline
def refract(direction: Vec, normal: Vec) -> Vec:
    incidence = -dot(direction, normal)
    transmission = root(1.0 - square(INTO_CORNEA) * (1.0 - incidence * incidence))
    return along(scaled(direction, INTO_CORNEA), normal, INTO_CORNEA * incidence - transmission)


@inline
def cross_disc(eye: Eye, start: Vec, direction: Vec, depth: Real) -> tuple[Real, Real, Real, Real]:
    """Where a ray crosses the plane `depth` before the cornea centre.

    Gives the cosine and sine round the optical axis, the radius, and the factor by which
    foreshortening shortens a step in radius.
    """
    offset = minus(start, eye.cornea_centre)
    inverse_approach = 1.0 / min(dot(direction, eye.optical_axis), -0.05)
    point = along(offset, direction, (depth - dot(offset, eye.optical_axis)) * inverse_approach)
    x, y = dot(point, eye.across), dot(point, eye.down)
    radius = math.sqrt(x * x + y * y + 1e-8)
    cosine, sine = x / radius, y / radius
    slant = (
        cosine * dot(direction, eye.across) + sine * dot(direction, eye.down)
    ) * inverse_approach
    return cosine, sine, radius, 1.0 / math.sqrt(1.0 + slant * slant)


@inline
def shade_iris(eye: Eye, start: Vec, direction: Vec, blur: Real) -> Iris:
    distance, _ = hit_sphere(start, direction, eye.cornea_centre, eye.cornea_radius)
    entry = along(start, direction, distance)
    inward = refract(direction, unit(minus(entry, eye.cornea_centre)))
    cosine, sine, radius, foreshortening = cross_disc(eye, entry, inward, eye.pupil_depth)
    pupil = edge((eye.pupil_radius - radius) * foreshortening * CORNEAL_MAGNIFICATION, blur)

    # The tissue stretches with the pupil: 0 at its rim and 1 at the limbus.
    out = (radius - eye.pupil_radius) / max(eye.iris_radius - eye.pupil_radius, 1.0)
    fine, coarse = 11.0 + 0.9 * out, 3.5 + 3.0 * out
    fibres = noise(fine * cosine, fine * sine, eye.pattern) * contrast(0.35, blur)
    blotches = noise(coarse * cosine + 40.0, coarse * sine, eye.pattern) * contrast(0.8, blur)
    crypts = smooth(-2.2 * blotches - 0.5) * bump(square((out - 0.45) * 3.5))
    collarette = bump(square((out - 0.3 - 0.1 * blotches) * 5.0))
    rim = smooth(2.2 * out - 1.3)
    texture = 1.0 + 0.16 * fibres + 0.05 * blotches + 0.12 * collarette - 0.18 * crypts - 0.24 * rim
    light = 0.55 - 0.45 * dot(inward, eye.optical_axis)
    return Iris(mix(eye.iris_tone * texture * light, eye.pupil_tone, pupil), pupil)


@inline
def inside_limbus(eye: Eye, start: Vec, direction: Vec, inside_cornea: Real) -> Real:
    """How far inside the cornea's outline a ray passes. Seen from aside, it bulges past its rim."""
    _, _, radius, foreshortening = cross_disc(eye, start, direction, eye.iris_depth)
    offset = minus(start, eye.cornea_centre)
    passing = along(offset, direction, -dot(offset, direction))
    bulge = min(inside_cornea, 4.0 * (dot(passing, eye.optical_axis) - eye.iris_depth))
    return max((eye.iris_radius - radius) * foreshortening, bulge)


@inline
def shade_ball(frame: Frame, eye: Eye, lids: Lids, start: Vec, direction: Vec, blur: Real) -> Ball:
    """`start` is in the lid opening: from the camera, float32 would lose the eye's shape."""
    to_sclera, inside_sclera = hit_sphere(start, direction, eye.centre, eye.radius)
    to_cornea, inside_cornea = hit_sphere(start, direction, eye.cornea_centre, eye.cornea_radius)
    limbus_mm = inside_limbus(eye, start, direction, inside_cornea)
    cornea = edge(limbus_mm, blur)

    normal = unit(minus(along(start, direction, to_sclera), eye.centre))
    x, y = dot(normal, eye.across), dot(normal, eye.down)
    ripples = noise(13.0 * x, 17.0 * y, eye.pattern) * contrast(0.8, blur)
    veins = line(noise(3.0 * x + 20.0, 8.0 * y, eye.pattern), 0.05, blur) * smooth(
        3.0 * abs(x) - 1.4
    )
    light = waxy(0.3 + 0.7 * dot(normal, frame.toward_light))
    sclera_tone = eye.sclera_tone * light * (1.0 + 0.03 * ripples - 0.2 * veins)

    # The caruncle fills the inner corner, and flesh whatever else the eyeball leaves open.
    place = locate(lids, start.x, start.y)
    from_inner_corner = (place.outward + 1.0) * lids.half_width * frame.skin.fineness
    caruncle = edge(3.4 - from_inner_corner + 0.12 * square(place.above_corners), blur + 0.15)
    flesh = max(caruncle, edge(0.3 - inside_sclera, blur + 0.3))
    mound = bump(square(from_inner_corner - 2.0) * 0.6 + square(place.above_corners) * 0.8)
    flesh_tone = frame.skin.flesh_tone * (0.62 + 0.16 * mound + 0.08 * ripples)

    under_upper = smooth(1.0 + place.above_upper * (1.0 / 2.6))
    contact = smooth(1.0 - place.inside * (1.0 / 1.1))
    sclera = (1.0 - cornea) * (1.0 - flesh)
    return Ball(
        mix(sclera_tone, flesh_tone, flesh),
        (1.0 - 0.26 * under_upper) * (1.0 - 0.22 * contact),
        cornea,
        edge(limbus_mm, math.sqrt(blur * blur + square(LIMBUS_SD))),
        sclera,
        sclera * clamp(0.6 + 2.0 * ripples, 0.0, 1.0),
        to_cornea if limbus_mm > 0.0 else to_sclera,
    )


@inline
def spot_profile(spot: Spot, filter_variance: Real) -> tuple[Real, Real]:
    """Peak and variance of a clipped Gaussian that keeps the spot's area in any view.

    One that peaks at p > 1 and is clipped at 1 has the area 2πσ²(1 + ln p).
    """
    variance = spot.sd * spot.sd + filter_variance
    ratio = spot.area / (6.2831853 * variance)
    return (ratio if ratio < 1.0 else math.exp(ratio - 1.0)), variance


@inline
def spot_coverage(spot: Spot, profile: tuple[Real, Real], start: Vec, direction: Vec) -> Real:
    peak, variance = profile
    offset = minus(spot.position, start)
    aside = along(offset, direction, -dot(offset, direction))
    return min(peak * gaussian(dot(aside, aside) * (1.0 / variance)), 1.0)
