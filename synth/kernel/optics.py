"""Where rays go: through spectacles and the cornea, onto the iris and sclera, and past glints.

No tone is chosen here. An edge is given as how far inside it a ray passes, for the shading to blur.
"""

import math
from typing import NamedTuple

from gazerig.geometry.optics import AQUEOUS_INDEX
from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.maths import along, dot, gaussian, minus, root, scaled, square, unit
from gazerig.synth.kernel.records import Eye, Spectacles, Spot, Vec

INTO_CORNEA = 1 / AQUEOUS_INDEX


class IrisHit(NamedTuple):
    cosine: Real
    sine: Real
    """Of the angle round the optical axis."""
    out: Real
    """0 at the pupil's rim and 1 at the limbus, so that the tissue stretches with the pupil."""
    inside_pupil: Real
    curvature: Real
    """Of the pupil's outline, as the camera sees it."""
    direction: Vec
    """Of the refracted ray."""


class BallHit(NamedTuple):
    sclera_normal: Vec
    inside_sclera: Real
    inside_limbus: Real
    distance: Real
    """To the cornea inside the limbus, and to the sclera outside it."""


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
def magnification(
    eye: Eye, direction: Vec, normal: Vec, inward: Vec, outward: Vec
) -> tuple[Real, Real]:
    """How long a step `outward` in the pupil's plane looks, and how large an area: Coddington's.

    It sets the width of the pupil's blurred edge. With one number for all angles, that width would
    vary round the pupil with the gaze, and a network would read it.
    """
    incidence, transmission = max(-dot(direction, normal), 0.05), -dot(inward, normal)
    inverse_approach = 1.0 / min(dot(inward, eye.optical_axis), -0.05)
    height = eye.cornea_radius * dot(normal, eye.optical_axis) - eye.pupil_depth
    bend = -height * inverse_approach * (transmission - INTO_CORNEA * incidence) / eye.cornea_radius
    # The width of a beam in the pupil's plane: across the plane of incidence, and within it.
    sagittal, tangential = 1.0 - bend, (transmission - bend / transmission) / incidence
    gradient = along(outward, eye.optical_axis, -dot(inward, outward) * inverse_approach)
    within = square(dot(gradient, normal)) / (1.0001 - square(transmission))
    across = dot(gradient, gradient) - within
    # At the pupil's very centre, `outward` has no direction or length.
    step = 1.0 / math.sqrt(max(square(sagittal) * across + square(tangential) * within, 0.25))
    return step, -1.0 / (inverse_approach * sagittal * max(tangential, 0.1))


@inline
def hit_iris(eye: Eye, start: Vec, direction: Vec) -> IrisHit:
    """Refract a ray at the cornea, and follow it to the pupil's plane."""
    distance, _ = hit_sphere(start, direction, eye.cornea_centre, eye.cornea_radius)
    entry = along(start, direction, distance)
    normal = unit(minus(entry, eye.cornea_centre))
    inward = refract(direction, normal)
    cosine, sine, radius, _ = cross_disc(eye, entry, inward, eye.pupil_depth)
    outward = along(scaled(eye.across, cosine), eye.down, sine)
    step, area = magnification(eye, direction, normal, inward, outward)
    inside_pupil = (eye.pupil_radius - radius) * step
    curvature = step * square(step / area) / eye.pupil_radius  # of an ellipse
    out = (radius - eye.pupil_radius) / max(eye.iris_radius - eye.pupil_radius, 1.0)
    return IrisHit(cosine, sine, out, inside_pupil, curvature, inward)


@inline
def inside_limbus(eye: Eye, start: Vec, direction: Vec, inside_cornea: Real) -> Real:
    """How far inside the cornea's outline a ray passes. Seen from aside, it bulges past its rim."""
    _, _, radius, foreshortening = cross_disc(eye, start, direction, eye.iris_depth)
    offset = minus(start, eye.cornea_centre)
    passing = along(offset, direction, -dot(offset, direction))
    bulge = min(inside_cornea, 4.0 * (dot(passing, eye.optical_axis) - eye.iris_depth))
    return max((eye.iris_radius - radius) * foreshortening, bulge)


@inline
def hit_ball(eye: Eye, start: Vec, direction: Vec) -> BallHit:
    """`start` is in the lid opening: from the camera, float32 would lose the eye's shape."""
    to_sclera, inside_sclera = hit_sphere(start, direction, eye.centre, eye.radius)
    to_cornea, inside_cornea = hit_sphere(start, direction, eye.cornea_centre, eye.cornea_radius)
    limbus_mm = inside_limbus(eye, start, direction, inside_cornea)
    normal = unit(minus(along(start, direction, to_sclera), eye.centre))
    return BallHit(normal, inside_sclera, limbus_mm, to_cornea if limbus_mm > 0.0 else to_sclera)


@inline
def hit_lenses(pair: Spectacles, start: Vec, direction: Vec) -> Vec:
    """Where a ray crosses the lenses' plane. They have no power, so it goes on unbent."""
    return along(start, direction, (-pair.height - start.z) / direction.z)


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
