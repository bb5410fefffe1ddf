"""The lid opening."""

from typing import NamedTuple

from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.maths import edge, gaussian_edge
from gazerig.synth.kernel.records import Frame, Lids, Skin, Vec

LID_THICKNESS = 2.0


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
def near_opening(place: LidPlace, blur: Real) -> bool:
    """Whether the opening or its wet rim can reach a point."""
    return max(place.above_upper, place.below_lower) < 0.7 + 3.5 * blur


@inline
def openness(lids: Lids, point: Vec, direction: Vec, blur: Real) -> Real:
    """The share of a pixel that passes both the outer and the inner edge of the lids."""
    depth = LID_THICKNESS / direction.z
    outer = locate(lids, point.x, point.y)
    inner = locate(lids, point.x + direction.x * depth, point.y + direction.y * depth)
    # A slit that is thinner than the blur lets little through, and a shut lid nothing.
    slit = edge(-(outer.above_upper + outer.below_lower) - 2.3 * blur, blur)
    return gaussian_edge(min(outer.inside, inner.inside), blur) * slit
