"""Ways of drawing that several figures share."""

import textwrap
from collections.abc import Mapping
from itertools import cycle

import numpy as np
from matplotlib.axes import Axes
from matplotlib.axis import Axis
from matplotlib.ticker import LogLocator, NullFormatter, StrMethodFormatter
from scipy.ndimage import gaussian_filter1d

from gazerig.studies.results import Results

# Okabe and Ito's palette, which stays distinct with colour blindness.
COLOURS = ("#D55E00", "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#666666")
TRUTH_COLOUR = "#444444"
WIDTH_INCHES = 9.5


def colours(results: Results) -> dict[str, str]:
    return dict(zip(results.outline.arms, cycle(COLOURS)))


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
        colour = colour_of.get(name, "#999999")
        axes.fill_between(places, row - reach, row + reach, color=colour, alpha=0.75, linewidth=0)
        quartiles = np.quantile(values, [0.25, 0.5, 0.75])
        reach = np.interp(quartiles, places, reach)
        axes.vlines(quartiles, row - reach, row + reach, "black", "--", linewidth=0.8)
        axes.text(quartiles[1], row - 0.36, notes[name], ha="center", va="bottom", fontsize=8.5)
    axes.set(xscale="log" if log else "linear", ylim=(len(groups) - 0.5, -0.7), axisbelow=True)
    axes.set_yticks(range(len(groups)), [textwrap.fill(name, 24) for name in groups])
    axes.grid(axis="x", alpha=0.3)


def plain_numbers(axis: Axis) -> None:
    """0.1, 1, 10 on a logarithmic axis, rather than powers."""
    low, high = axis.get_view_interval()
    if high < 30 * low:
        axis.set_major_locator(LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
    axis.set(major_formatter=StrMethodFormatter("{x:g}"), minor_formatter=NullFormatter())
