"""Ways of drawing that several figures share."""

import re
import textwrap
from collections.abc import Mapping, Sequence
from typing import Any

import numpy as np
import pandas as pd
from matplotlib import colormaps
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.colors import to_hex
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from scipy.ndimage import gaussian_filter1d

from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import label, unit_of
from gazerig.studies.plan.arms import FLOOR, REFERENCE_NAMES, ROUGH
from gazerig.studies.report.style import COLOURS, FLOOR_COLOUR

FLOOR_LINES: dict[str, Any] = {ROUGH: ":", FLOOR: "--"}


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


def axis_label(metric: str) -> str:
    text = label(metric)
    return f"{text[0].upper()}{text[1:]} ({unit_of(metric)})"


def legend(figure: Figure, colour_of: Mapping[str, str]) -> None:
    handles = [
        Line2D([], [], color=c, linewidth=2, linestyle=FLOOR_LINES.get(n, "-"))
        for n, c in colour_of.items()
    ]
    figure.legend(handles, list(map(short, colour_of)), loc="outside right center", fontsize=9)


def vectors(table: pd.DataFrame, name: str) -> np.ndarray:
    return table[[name.format(axis) for axis in "xyz"]].to_numpy(float)


def violins(
    axes: Axes,
    groups: Mapping[str, np.ndarray],
    colour_of: Mapping[str, str],
    notes: Mapping[str, str],
    log: bool = False,
) -> None:
    """One distribution a row, with dashed quartiles and a note above its median."""
    for row, (name, values) in enumerate(groups.items()):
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
        axes.text(quartiles[1], row - 0.36, notes[name], ha="center", va="bottom", fontsize=8.5)
    axes.set(xscale="log" if log else "linear", ylim=(len(groups) - 0.5, -0.7), axisbelow=True)
    axes.set_yticks(range(len(groups)), list(map(short, groups)))
    axes.grid(axis="x", alpha=0.3)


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
