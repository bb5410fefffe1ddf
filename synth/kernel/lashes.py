"""The lashes: two rows on the upper lid, and one on the lower."""

from typing import NamedTuple

import numpy as np

from gazerig.synth.kernel.compiler import Real, inline
from gazerig.synth.kernel.lids import LidPlace
from gazerig.synth.kernel.maths import byte, cell, clamp, contrast, edge, line, mix, random_bytes
from gazerig.synth.kernel.records import Lids, Skin, Vec

LASH_SPACING_MM = 0.9
LASH_SD_MM = 0.045
LASH_DARKNESS = 0.5  # beside the eyebrows' hair


class Row(NamedTuple):
    """As seen from a point `rise` beyond its roots."""

    outward_mm: Real
    rise: Real
    reach: Real
    """As projected, the tips lie this far beyond the roots, and `sweep` outward."""
    sweep: Real
    pattern: Real


class Lashes(NamedTuple):
    curled: Row
    straight: Row
    lower: Row
    density: Real
    lower_share: Real
    roots: Real


@inline
def lashes_at(skin: Skin, lids: Lids, place: LidPlace, x: Real, direction: Vec) -> Lashes:
    """Lashes stand out from the lid, so they swing across the eye as the view rises."""
    length = skin.lash_length * (0.45 + 0.55 * place.arc + 0.15 * place.outward)
    shift_up = -0.8 * direction.y / direction.z
    shift_out = 0.8 * (direction.x if x > 0.0 else -direction.x) / direction.z
    sweep = length * (shift_out + 0.55 * place.outward + 0.15)
    lift = shift_up + skin.lash_lift - 0.09 * (lids.crease_y - lids.upper)
    outward_mm = abs(x) * skin.fineness
    rise, drop = place.above_upper - 0.25, place.below_lower - 0.7
    key = skin.pattern + (0.0 if x > 0.0 else 3.0)
    # None grow beside the caruncle, or past the outer corner.
    inner = clamp(4.0 * (place.outward + 0.85), 0.0, 1.0)
    outer = clamp(8.0 * (1.1 - place.outward), 0.0, 1.0)
    return Lashes(
        Row(outward_mm, rise, length * (lift + 0.22), sweep, key),
        Row(outward_mm + 0.4, rise, length * (lift - 0.55), 0.8 * sweep, key + 1.0),
        Row(outward_mm, drop, length * (0.5 - 0.35 * shift_up), 0.8 * sweep, key + 2.0),
        skin.lash_density * inner * outer,
        skin.lower_lashes,
        skin.lash_line,
    )


@inline
def within_reach(lashes: Lashes, row: Row, blur: Real) -> bool:
    from_middle = abs(row.rise - 0.55 * row.reach)
    return (lashes.density > 0.0) & (from_middle < 0.6 * abs(row.reach) + 1.0 + 3.0 * blur)


@inline
def row_coverage(row: Row, blur: Real) -> Real:
    reach = max(row.reach, 0.6) if row.reach > 0.0 else min(row.reach, -0.6)
    share = clamp(row.rise / reach, 0.0, 1.2)
    root_mm = row.outward_mm - row.sweep * share * (0.5 + 0.5 * share)
    index, place = cell(root_mm * (1.0 / LASH_SPACING_MM))
    bits = random_bytes(index, np.int32(row.pattern))
    strand = mix(0.2 + 0.6 * byte(bits, 1), 0.1 + 0.8 * byte(bits, 2), share)
    taper = clamp(2.5 * (0.25 + 0.9 * byte(bits, 3) - share), 0.0, 1.0)
    sharp = line((place - strand) * LASH_SPACING_MM, LASH_SD_MM, blur) * taper
    average = 2.5 * LASH_SD_MM / LASH_SPACING_MM * clamp(1.5 * (1.0 - share), 0.0, 1.0)
    rooted = edge(row.rise if reach > 0.0 else -row.rise, blur)
    return mix(average, sharp, contrast(LASH_SPACING_MM, blur)) * rooted


@inline
def upper_coverage(lashes: Lashes, blur: Real) -> Real:
    roots = lashes.roots * line(lashes.curled.rise - 0.25, 0.35, blur)
    rows = row_coverage(lashes.curled, blur) + row_coverage(lashes.straight, blur)
    return lashes.density * (rows + roots)


@inline
def lower_coverage(lashes: Lashes, blur: Real) -> Real:
    return lashes.lower_share * lashes.density * row_coverage(lashes.lower, blur)
