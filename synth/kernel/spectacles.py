"""The outline and tone of spectacles."""

from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.maths import bump, edge, square
from gazerig.synth.kernel.optics import hit_lenses, outside_lens
from gazerig.synth.kernel.records import Frame, Vec

LENS_TRANSMISSION = 0.85
RIM_HIGHLIGHT = 0.12


@inline
def spectacles(frame: Frame, start: Vec, direction: Vec, blur: Real) -> tuple[Real, Real, Real]:
    """The share of a pixel that is lens, the share that is frame, and the frame's tone."""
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
    return edge(-outside, blur), wire, pair.tone + highlight
