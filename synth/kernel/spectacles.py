"""The outline and tone of spectacles, and the way that they face."""

from typing import NamedTuple

from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.maths import bump, clamp, edge, square, unit
from gazerig.synth.kernel.optics import hit_lenses, outside_lens
from gazerig.synth.kernel.records import Frame, Spectacles, Vec

LENS_TRANSMISSION = 0.85
RIM_HIGHLIGHT = 0.12


class Eyewear(NamedTuple):
    lens: Real
    wire: Real
    """The shares of a pixel that are lens, and frame."""
    tone: Real
    """The frame's."""


@inline
def spectacles(frame: Frame, start: Vec, direction: Vec, blur: Real) -> Eyewear:
    pair = frame.spectacles
    point = hit_lenses(pair, start, direction)
    outside, aside, down = outside_lens(pair, point.x, point.y)

    half_rim = 0.5 * pair.rim_width
    from_bar = abs(down + 0.45 * pair.half_height - 0.02 * min(square(point.x), 100.0))
    from_bar = max(from_bar, half_rim - outside, aside - pair.half_width - 5.0)
    from_wire = min(abs(outside - half_rim), from_bar)
    wire = edge(half_rim - from_wire, blur) - edge(-half_rim - from_wire, blur)
    wire = wire if start.z > -pair.height else 0.0  # the nose passes through the plane
    highlight = RIM_HIGHLIGHT * bump(square(from_wire * (2.5 / half_rim)))
    highlight *= square(aside * (1.0 / pair.half_width))
    return Eyewear(edge(-outside, blur), wire, pair.tone + highlight)


@inline
def spectacle_normals(pair: Spectacles, start: Vec, direction: Vec) -> tuple[Vec, Vec]:
    """Of the lens, and of the rim, which is round in section."""
    point = hit_lenses(pair, start, direction)
    outside, aside, down = outside_lens(pair, point.x, point.y)
    side, curve = 1.0 if point.x > 0.0 else -1.0, 1.0 / pair.lens_radius
    lens = Vec(side * (pair.wrap + aside * curve), pair.tilt + down * curve, -1.0)
    slope = clamp(outside * (2.0 / pair.rim_width) - 1.0, -1.0, 1.0) * (1.0 / pair.half_height)
    return unit(lens), unit(Vec(lens.x + side * aside * slope, lens.y + down * slope, -1.0))
