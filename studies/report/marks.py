"""Ways of drawing that several figures share."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import Normalize, to_hex
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from matplotlib.transforms import ScaledTranslation
from scipy.ndimage import gaussian_filter1d

from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import label, number, unit_of
from gazerig.studies.plan.arms import FLOOR, REFERENCE_NAMES, ROUGH
from gazerig.studies.report.style import COLOURS, FLOOR_COLOUR, TRUTH_COLOUR

ANGLE = "angle_error_deg"
FLOOR_LINES: dict[str, Any] = {ROUGH: ":", FLOOR: "--"}
GAPPED = [(5, 2), (2, 2), (7, 2, 1, 2), (1, 1.5), (4, 4), (3, 1, 1, 1), (9, 3), (1, 3)]
LINES: list[Any] = ["-", *((0, dashes) for dashes in GAPPED)]
"""A line that is drawn over another has gaps, through which that one shows."""
DODGE_PT, NAME_LETTERS, MOST_NUMBERED_CELLS = 2.0, 20, 12


def palette[T](names: Sequence[T], ordered: bool = False) -> dict[T, str]:
    if len(names) <= len(COLOURS) and not ordered:
        return dict(zip(names, COLOURS, strict=False))
    shades = colormaps["viridis" if ordered else "turbo"](np.linspace(0.03, 0.9, len(names)))
    return dict(zip(names, map(to_hex, shades), strict=True))


def colours(results: Results) -> dict[str, str]:
    is_one_sweep = len(results.outline.vary) == 1 and len(results.outline.arms) < 2
    # Most figures show only the leading arms, so those get the colours that differ most.
    leading = {} if is_one_sweep else palette(leading_arms(results, len(COLOURS)))
    return (
        palette(list(results.design), is_one_sweep)
        | leading
        | dict.fromkeys(REFERENCE_NAMES, FLOOR_COLOUR)
    )


def some[T](names: Sequence[T], most: int) -> list[T]:
    """Spread evenly from the first to the last."""
    places = np.unique(np.linspace(0, len(names) - 1, min(most, len(names))).round())
    return [names[int(place)] for place in places]


def leading_arms(results: Results, most: int) -> list[str]:
    """A spread of a factor's arms; or those that the questions name, and then the first others."""
    arms = list(results.arms)
    if results.outline.vary:
        return some(arms, most)
    asked = {name for each in results.outline.questions for name in (each.arm, each.against)}
    chosen = sorted(arms, key=lambda arm: arm not in asked)[:most]
    return [arm for arm in arms if arm in chosen]


def short(name: str, width: int = 30) -> str:
    """Wrapped, but never within a list."""
    tight = re.sub(
        r"\[.*?\]+", lambda found: found[0].replace(" ", ""), REFERENCE_NAMES.get(name, name)
    )
    return textwrap.fill(tight, width + 5, max_lines=3, placeholder="…", break_on_hyphens=False)


def legend_name(name: str) -> str:
    """Matplotlib leaves out a label that starts with an underscore."""
    return re.sub("^_", " _", short(name, 40))


def axis_label(metric: str) -> str:
    text = label(metric)
    return f"{text[0].upper()}{text[1:]} ({unit_of(metric)})"


def line_styles(
    results: Results, arms: Sequence[str], references: bool = True
) -> dict[str, dict[str, Any]]:
    """Arguments for `plot`."""
    colour_of = colours(results)
    lines = dict(zip(arms, cycle(LINES), strict=False))
    return {
        name: {"color": colour_of[name], "linestyle": line, "label": legend_name(name)}
        for name, line in (lines | (FLOOR_LINES if references else {})).items()
    }


def with_intervals(
    axes: Axes, points: pd.DataFrame, place: int, count: int, style: Mapping[str, Any]
) -> None:
    """A line through `x` and `value`, with bars from `low` to `high`, beside the other lines'."""
    aside_inches = DODGE_PT / 72 * (place - (count - 1) / 2) * min(1, 6 / count)
    aside = axes.transData + ScaledTranslation(aside_inches, 0, axes.figure.dpi_scale_trans)
    (line,) = axes.plot(points["x"], points["value"], marker="o", markersize=3, **style)
    ends = points[["low", "high"]].to_numpy().T
    bars = axes.plot([points["x"]] * 2, ends, color=style["color"], linewidth=0.9, alpha=0.7)
    for artist in (line, *bars):  # only now, or the limits would leave them out
        artist.set_transform(aside)


def cells(axes: Axes, values: np.ndarray, metric: str, scale: Normalize) -> None:
    """A heat map, with its numbers if they fit, and else a colour bar."""
    image = axes.imshow(values, cmap="viridis_r", norm=scale, aspect="auto")
    if max(values.shape) > MOST_NUMBERED_CELLS:
        axes.figure.colorbar(image, ax=axes, format="{x:g}")
        return
    for (row, column), value in np.ndenumerate(values):
        ink = "white" if np.isfinite(value) and scale(value) > 0.5 else "black"
        text = number(metric, value)
        axes.text(column, row, text, ha="center", va="center", color=ink, fontsize="small")


def against_truth(axes: Axes, true: pd.Series, found: pd.Series) -> None:
    axes.plot(true, found, ".", color=COLOURS[1], alpha=0.7)
    axes.axline((true.mean(),) * 2, slope=1, color=TRUTH_COLOUR, linewidth=0.7)


def name_rows(axes: Axes, names: Sequence[str]) -> None:
    axes.set_yticks(range(len(names)), [short(n, NAME_LETTERS) for n in names], fontsize="small")
    axes.set(ylim=(len(names) - 0.5, -0.7), axisbelow=True)
    axes.grid(axis="x", alpha=0.3)


def rows_em(names: Sequence[str], least_em: float) -> float:
    """The height of a panel with a row for each name."""
    lines = max((short(name, NAME_LETTERS).count("\n") + 1 for name in names), default=1)
    return 5 + len(names) * max(least_em, 1.1 * lines)


def vectors(table: pd.DataFrame, name: str) -> np.ndarray:
    return table[[name.format(axis) for axis in "xyz"]].to_numpy(float)


def violins(
    axes: Axes,
    groups: Mapping[str, np.ndarray],
    rows: Sequence[str],
    colour_of: Mapping[str, str],
    notes: Mapping[str, str],
    log: bool = False,
) -> None:
    """One distribution a row, with dashed quartiles and a note above its median."""
    for name, values in groups.items():
        row = rows.index(name)
        scaled = np.log10(np.maximum(values, 1e-6)) if log else values
        counts, edges = np.histogram(scaled, 120, tuple(np.quantile(scaled, [0.001, 0.999])))
        density = gaussian_filter1d(counts.astype(float), 2.5, mode="constant")
        centres = (edges[1:] + edges[:-1]) / 2
        places, reach = 10**centres if log else centres, 0.33 * density / max(density.max(), 1e-9)
        colour = colour_of.get(name, FLOOR_COLOUR)
        axes.fill_between(places, row - reach, row + reach, color=colour, alpha=0.75, linewidth=0)
        quartiles = np.quantile(values, [0.25, 0.5, 0.75])
        reach = np.interp(quartiles, places, reach)
        axes.vlines(quartiles, row - reach, row + reach, "black", "--", linewidth=0.8)
        axes.text(quartiles[1], row - 0.36, notes[name], ha="center", va="bottom", fontsize="small")
    axes.set_xscale("log" if log else "linear")
    name_rows(axes, rows)


def plain_numbers(axis: Axis) -> None:
    """0.1, 1, 10 on a logarithmic axis, rather than powers."""
    low, high = axis.get_view_interval()
    if high < 30 * low:
        axis.set_major_locator(
            LogLocator(subs=(1, 1.5, 2, 3, 5, 7) if high < 8 * low else (1, 2, 5))
        )
    elif high < 300 * low:
        axis.set_major_locator(LogLocator(subs=(1, 3)))
    axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
