"""The lid opening, and the lashes along it."""

from typing import NamedTuple

import numpy as np

from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.maths import (
    byte,
    cell,
    clamp,
    contrast,
    edge,
    line,
    mix,
    random_bytes,
)
from gazerig.synth.kernel.records import Frame, Lids, Skin, Vec

LID_THICKNESS = np.float32(2.0)
LASH_SPACING = np.float32(0.9)
LASH_SD = np.float32(0.045)


class LidPlace(NamedTuple):
    """A point, relative to the opening."""

    outward: Real
    """-1 at the inner corner and 1 at the outer."""
    arc: Real
    """0 at the corners and 1 midway."""
    above_corners: Real
    above_upper: Real
    below_lower: Real
    inside: Real
    """Distance to the nearer margin, negative on the skin."""


@inline
def nearer_lids(frame: Frame, x: Real) -> Lids:
    left, right = frame.left_lids, frame.right_lids
    return left if x > 0.0 else right


@inline
def margins(lids: Lids, outward: Real) -> tuple[Real, Real, Real]:
    """y of the upper margin, of the line between the corners, and of the lower margin.

    This is plain arithmetic, so that the labels can run it on arrays.
    """
    arc = 1.0 - outward * outward
    lean = lids.skew * outward / (1.0 + 0.3 * outward * outward)
    middle = lids.corner_y - lids.tilt * outward
    return (
        middle - lids.upper * arc * (1.0 - lean),
        middle,
        middle + lids.lower * arc * (1.0 + lean),
    )


@inline
def locate(lids: Lids, x: Real, y: Real) -> LidPlace:
    outward = (abs(x) - lids.centre_x) / lids.half_width
    upper, middle, lower = margins(lids, outward)
    # Past the corners the margins must cross, even when the lids are shut.
    crossed = max(8.0 - lids.upper - lids.lower, 0.0) * max(0.5 * (outward * outward - 1.0), 0.0)
    upper, lower = upper + crossed, lower - crossed
    # The margins slope toward the corners, where a vertical gap overstates the distance.
    inside = min(y - upper, lower - y) * (1.0 - 0.2 * min(outward * outward, 1.0))
    arc = max(1.0 - outward * outward, 0.0)
    return LidPlace(outward, arc, middle - y, upper - y, y - lower, inside)


@inline
def near_lids(skin: Skin, lids: Lids, x: Real, y: Real) -> bool:
    """Whether lashes, folds or the opening can reach a point."""
    beside = abs(abs(x) - lids.centre_x) < 1.4 * lids.half_width
    return beside & (abs(y - lids.corner_y) < 12.0 + 1.5 * skin.lash_length)


@inline
def openness(lids: Lids, point: Vec, direction: Vec, blur: Real) -> Real:
    """The share of a pixel that passes both the outer and the inner edge of the lids."""
    depth = LID_THICKNESS / direction.z
    outer = locate(lids, point.x, point.y)
    inner = locate(lids, point.x + direction.x * depth, point.y + direction.y * depth)
    # A slit that is thinner than the blur lets little through, and a shut lid nothing.
    slit = edge(-(outer.above_upper + outer.below_lower) - 2.3 * blur, blur)
    return edge(min(outer.inside, inner.inside), blur) * slit


@inline
def lash_row(
    outward_mm: Real, rise: Real, reach: Real, sweep: Real, pattern: Real, blur: Real
) -> Real:
    """Coverage by a row of lashes, at a point `rise` above their roots.

    As projected, their tips lie `reach` above the roots and `sweep` outward.
    """
    reach = max(reach, 0.6) if reach > 0.0 else min(reach, -0.6)
    share = clamp(rise / reach, 0.0, 1.2)
    root_mm = outward_mm - sweep * share * (0.5 + 0.5 * share)
    index, place = cell(root_mm * (1.0 / LASH_SPACING))
    bits = random_bytes(index, np.int32(pattern))
    strand = mix(0.2 + 0.6 * byte(bits, 1), 0.1 + 0.8 * byte(bits, 2), share)
    taper = clamp(2.5 * (0.25 + 0.9 * byte(bits, 3) - share), 0.0, 1.0)
    sharp = line((place - strand) * LASH_SPACING, LASH_SD, blur) * taper
    average = 2.5 * LASH_SD / LASH_SPACING * clamp(1.5 * (1.0 - share), 0.0, 1.0)
    rooted = edge(rise if reach > 0.0 else -rise, blur)
    return mix(average, sharp, contrast(LASH_SPACING, blur)) * rooted


@inline
def lashes(skin: Skin, lids: Lids, place: LidPlace, x: Real, direction: Vec, blur: Real) -> Real:
    """Lashes stand out from the lid, so they swing across the eye as the view rises."""
    length = skin.lash_length * (0.45 + 0.55 * place.arc + 0.15 * place.outward)
    shift_up = -0.8 * direction.y / direction.z
    shift_out = 0.8 * (direction.x if x > 0.0 else -direction.x) / direction.z
    sweep = length * (shift_out + 0.55 * place.outward + 0.15)
    lift = shift_up + skin.lash_lift - 0.09 * (lids.crease_y - lids.upper)
    outward_mm, rise, drop = (
        abs(x) * skin.fineness,
        place.above_upper - 0.25,
        place.below_lower - 0.7,
    )
    key = skin.pattern + (0.0 if x > 0.0 else 3.0)

    curled = lash_row(outward_mm, rise, length * (lift + 0.22), sweep, key, blur)
    straight = lash_row(
        outward_mm + 0.4, rise, length * (lift - 0.55), 0.8 * sweep, key + 1.0, blur
    )
    lower = lash_row(
        outward_mm, drop, length * (0.5 - 0.35 * shift_up), 0.8 * sweep, key + 2.0, blur
    )
    roots = 0.32 * line(rise - 0.25, 0.35, blur)
    # No lashes grow beside the caruncle, or past the outer corner.
    grown = clamp(4.0 * (place.outward + 0.85), 0.0, 1.0) * clamp(
        8.0 * (1.1 - place.outward), 0.0, 1.0
    )
    return min(skin.lash_density * grown * (curled + straight + roots + 0.45 * lower), 0.95)
