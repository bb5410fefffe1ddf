"""Where rays go: through spectacles and the cornea, onto the iris and sclera, and past glints.

No tone is chosen here. An edge is given as how far inside it a ray passes, for the shading to blur.
From the cornea inward, points are in the eye's own axes: across, down and out from its centre.
"""

import math
from typing import NamedTuple

from gazerig.geometry.optics import AQUEOUS_INDEX
from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.maths import along, dot, gaussian, minus, plus, root, scaled, square, unit
from gazerig.synth.kernel.records import CorneaShape, Eye, PupilShape, Spectacles, Spot, Vec

INTO_CORNEA = 1 / AQUEOUS_INDEX
LENS_OUTSET_MM = 2.0  # of its middle, from its optical centre


class IrisHit(NamedTuple):
    cosine: Real
    sine: Real
    """Of the angle round the pupil's centre."""
    out: Real
    """0 at the pupil's rim and 1 at the limbus, so that the tissue stretches with the pupil."""
    inside_pupil: Real
    curvature: Real
    """Of the pupil's outline, as the camera sees it."""
    approach: Real
    """The cosine between the refracted ray and the way into the eye."""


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
def in_eye(eye: Eye, vector: Vec) -> Vec:
    return Vec(dot(vector, eye.across), dot(vector, eye.down), dot(vector, eye.optical_axis))


@inline
def excess(cornea: CorneaShape, vector: Vec) -> Vec:
    across, oblique = cornea.across_toricity, cornea.oblique_toricity
    x, y, z = vector
    return Vec(across * x + oblique * y, oblique * x - across * y, cornea.asphericity * z)


@inline
def hit_cornea(cornea: CorneaShape, start: Vec, direction: Vec) -> tuple[Real, Real, Vec]:
    """As `hit_sphere`, and also the normal, which is as long as the sagittal radius."""
    from_apex = Vec(start.x, start.y, start.z - cornea.radius)
    beyond = excess(cornea, from_apex)
    level = dot(start, start) - cornea.radius * cornea.radius + dot(from_apex, beyond)
    outward, turning = plus(start, beyond), plus(direction, excess(cornea, direction))
    slope, inverse_bend = dot(outward, direction), 1.0 / max(dot(turning, direction), 0.01)
    depth = slope * slope * inverse_bend - level
    distance = -slope * inverse_bend - root(depth * inverse_bend)
    return distance, depth * (0.5 / cornea.radius), along(outward, turning, distance)


@inline
def cross_plane(start: Vec, direction: Vec, depth: Real) -> tuple[Vec, Real]:
    """Where a ray crosses the plane `depth` before the cornea centre, and one over its z."""
    inverse_approach = 1.0 / min(direction.z, -0.05)
    return along(start, direction, (depth - start.z) * inverse_approach), inverse_approach


@inline
def pupil_rim(pupil: PupilShape, cosine: Real, sine: Real) -> Real:
    """Its distance from the pupil's centre. The labels and meshes run this on arrays."""
    cos2, sin2 = cosine * cosine - sine * sine, 2.0 * cosine * sine
    cos3, sin3 = cos2 * cosine - sin2 * sine, sin2 * cosine + cos2 * sine
    cos4, sin4 = cos2 * cos2 - sin2 * sin2, 2.0 * cos2 * sin2
    cosines = pupil.cos2 * cos2 + pupil.cos3 * cos3 + pupil.cos4 * cos4
    sines = pupil.sin2 * sin2 + pupil.sin3 * sin3 + pupil.sin4 * sin4
    return pupil.radius * (1.0 + cosines + sines)


@inline
def iris_reach(eye: Eye, point: Vec) -> Real:
    """The distance from the optical axis, stretched so that the limbus is a circle."""
    return math.sqrt(square(point.x) + square(point.y * eye.iris_aspect) + 1e-8)


@inline
def magnification(
    cornea_radius: Real, direction: Vec, outward: Vec, inward: Vec, path: Real, radial: Vec
) -> tuple[Real, Real]:
    """How long a `radial` step in the pupil's plane looks, and how large an area: Coddington's.

    It sets the width of the pupil's blurred edge. With one number for all angles, that width would
    vary round the pupil with the gaze, and a network would read it.
    """
    curvature = 1.0 / math.sqrt(dot(outward, outward))
    normal = scaled(outward, curvature)
    incidence, transmission = max(-dot(direction, normal), 0.05), -dot(inward, normal)
    inverse_approach = 1.0 / min(inward.z, -0.05)
    bend = path * (transmission - INTO_CORNEA * incidence) * curvature
    flatter = bend * square(cornea_radius * curvature)  # a conic's, along its meridian
    # The width of a beam in the pupil's plane: across the plane of incidence, and within it.
    sagittal, tangential = 1.0 - bend, (transmission - flatter / transmission) / incidence
    gradient = Vec(radial.x, radial.y, -dot(inward, radial) * inverse_approach)
    within = square(dot(gradient, normal)) / (1.0001 - square(transmission))
    across = dot(gradient, gradient) - within
    # At the pupil's very centre, `radial` has no direction or length.
    step = 1.0 / math.sqrt(max(square(sagittal) * across + square(tangential) * within, 0.25))
    return step, -1.0 / (inverse_approach * sagittal * max(tangential, 0.1))


@inline
def hit_iris(eye: Eye, head_start: Vec, head_direction: Vec) -> IrisHit:
    """Refract a ray at the cornea, and follow it to the pupil's plane."""
    start = in_eye(eye, minus(head_start, eye.cornea_centre))
    direction = in_eye(eye, head_direction)
    distance, _, outward = hit_cornea(eye.cornea, start, direction)
    entry, inward = along(start, direction, distance), refract(direction, unit(outward))
    point, inverse_approach = cross_plane(entry, inward, eye.pupil_depth)
    x, y = point.x - eye.pupil.across, point.y - eye.pupil.down
    radius = math.sqrt(x * x + y * y + 1e-8)
    radial, path = Vec(x / radius, y / radius, 0.0), (point.z - entry.z) * inverse_approach
    step, area = magnification(eye.cornea.radius, direction, outward, inward, path, radial)
    past_rim = radius - pupil_rim(eye.pupil, radial.x, radial.y)
    curvature = step * square(step / area) / eye.pupil.radius  # of an ellipse
    out = past_rim / max(past_rim + eye.iris_radius - iris_reach(eye, point), 1.0)
    return IrisHit(radial.x, radial.y, out, -past_rim * step, curvature, -inward.z)


@inline
def inside_limbus(eye: Eye, start: Vec, direction: Vec, inside_cornea: Real) -> Real:
    """How far inside the cornea's outline a ray passes. Seen from aside, it bulges past its rim."""
    point, inverse_approach = cross_plane(start, direction, eye.iris_depth)
    reach = iris_reach(eye, point)
    x, y = point.x / reach, point.y * square(eye.iris_aspect) / reach
    slant = (x * direction.x + y * direction.y) * inverse_approach
    foreshortening = 1.0 / math.sqrt(max(x * x + y * y, 0.5) + slant * slant)
    passing = start.z - direction.z * dot(start, direction)
    bulge = min(inside_cornea, 4.0 * (passing - eye.iris_depth))
    return max((eye.iris_radius - reach) * foreshortening, bulge)


@inline
def hit_ball(eye: Eye, start: Vec, direction: Vec) -> BallHit:
    """`start` is in the lid opening: from the camera, float32 would lose the eye's shape."""
    to_sclera, inside_sclera = hit_sphere(start, direction, eye.centre, eye.radius)
    eye_start, eye_direction = in_eye(eye, minus(start, eye.cornea_centre)), in_eye(eye, direction)
    to_cornea, inside_cornea, _ = hit_cornea(eye.cornea, eye_start, eye_direction)
    limbus_mm = inside_limbus(eye, eye_start, eye_direction, inside_cornea)
    normal = unit(minus(along(start, direction, to_sclera), eye.centre))
    return BallHit(normal, inside_sclera, limbus_mm, to_cornea if limbus_mm > 0.0 else to_sclera)


@inline
def hit_lenses(pair: Spectacles, start: Vec, direction: Vec) -> Vec:
    """Where a ray crosses the lenses' plane, whether it is given before them or behind."""
    return along(start, direction, (-pair.height - start.z) / direction.z)


@inline
def outside_lens(pair: Spectacles, x: Real, y: Real) -> tuple[Real, Real, Real]:
    """How far outside a lens a point is, and how far aside and down from its middle.

    The labels run this on arrays.
    """
    aside, down = abs(x) - pair.eye_x - LENS_OUTSET_MM, y - pair.centre_y
    x2, y2 = (aside * (1.0 / pair.half_width)) ** 2, (down * (1.0 / pair.half_height)) ** 2
    squared = x2 + y2 + ((x2 * x2 + y2 * y2) ** 0.5 - x2 - y2) * pair.squareness
    return (squared**0.5 - 1.0) * pair.half_height, aside, down


@inline
def through_lenses(pair: Spectacles, start: Vec, direction: Vec) -> tuple[Vec, Vec]:
    """The ray behind spectacles, by Prentice's rule. The rim hides where the bending stops."""
    point = hit_lenses(pair, start, direction)
    is_within = outside_lens(pair, point.x, point.y)[0] < 0.5 * pair.rim_width
    from_centre = Vec(point.x - (pair.eye_x if point.x > 0.0 else -pair.eye_x), point.y, 0.0)
    return point, unit(
        along(direction, from_centre, -pair.power * direction.z if is_within else 0.0)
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
    oval, slant = square(aside.x) - square(aside.y), 2.0 * aside.x * aside.y
    lobes = spot.ripple * (square(oval) - square(slant)) / (dot(aside, aside) + 1e-6)
    squared = dot(aside, aside) + spot.stretch * oval + spot.shear * slant + lobes
    return min(peak * gaussian(squared * (1.0 / variance)), 1.0)
