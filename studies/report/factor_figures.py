"""Figures of the errors against a study's factors: lines for one, and heat maps for two."""

import textwrap
from typing import Any

import numpy as np
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.figure import Figure
from matplotlib.ticker import NullLocator

from gazerig.common.settings import flatten, merge, show
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import MAIN_TEST_SET, ORIGIN_METRICS, number, quantity
from gazerig.studies.plan.arms import FLOOR, REFERENCE_NAMES, ROUGH, level_labels
from gazerig.studies.report.marks import (
    FLOOR_LINES,
    axis_label,
    palette,
    plain_numbers,
    short,
    some,
)
from gazerig.studies.report.style import FLOOR_COLOUR, WIDTH_INCHES
from gazerig.synth.scene import Scene

MOST_LINES, MOST_PANELS, MOST_TICKS = 12, 6, 12
LOG_RATIO = 10


def sweep_lines(results: Results) -> Figure | None:
    """Against the first factor, with one line for each set of arms that differ only in it."""
    key = next(iter(results.outline.vary), results.outline.sweep)
    values, lines = _lines(results, key)
    if not lines:
        return None
    metrics, colour_of = results.headline_metrics[:3], palette(some(list(lines), MOST_LINES))
    figure = Figure((WIDTH_INCHES, 4.0))
    grid = figure.subplots(1, len(metrics), squeeze=False)[0]
    for axes, metric in zip(grid, metrics, strict=True):
        is_log = _is_wide(
            [
                results.estimate(arm, metric).value
                for line in lines.values()
                for arm in line.values()
            ]
        )
        places = _factor_axis(axes, values, crowded=len(metrics) > 1)
        for name, colour in colour_of.items():
            points = sorted(
                (places[n], *results.estimate(arm, metric)) for n, arm in lines[name].items()
            )
            x, mean, low, high = np.array(points).T
            axes.plot(
                x, mean, color=colour, marker="o", markersize=4, label=short(name, 40) or None
            )
            low = np.maximum(low, is_log * mean / LOG_RATIO)  # a logarithmic axis has no 0
            axes.fill_between(x, low, high, color=colour, alpha=0.2, linewidth=0)
        for floor, name in REFERENCE_NAMES.items():
            if metric in ORIGIN_METRICS and np.isfinite(
                level := results.estimate(floor, metric).value
            ):
                axes.axhline(level, color=FLOOR_COLOUR, linestyle=FLOOR_LINES[floor], label=name)
        if is_log:
            axes.set_yscale("log")
            plain_numbers(axes.yaxis)
        else:
            axes.set_ylim(0)
        axes.set_title(axis_label(metric))
        axes.grid(axis="y", alpha=0.3)
    figure.supxlabel(_factor_name(key), fontsize=10)
    handles, names = grid[-1].get_legend_handles_labels()
    if handles:
        figure.legend(
            handles, names, loc="outside upper center", ncols=min(len(names), 3), fontsize=9
        )
    return figure


def heat_maps(results: Results) -> Figure | None:
    """Over the first two factors, with a row of maps for each arm and level of the others."""
    vary = results.outline.vary
    if len(vary) < 2:
        return None
    (across, down), metrics = list(vary)[:2], results.headline_metrics[:2]
    orders = [_in_order(vary[key]) for key in (across, down)]
    grids: dict[str, np.ndarray] = {}
    for name, arm in results.design.items():
        if {across, down} <= arm.levels.keys():
            empty = np.full((len(metrics), len(vary[down]), len(vary[across])), np.nan)
            cells = grids.setdefault(_rest(results, name, {across, down}), empty)
            cells[:, arm.levels[down], arm.levels[across]] = [
                results.estimate(name, m).value for m in metrics
            ]
    if not (titles := some(list(grids), MOST_PANELS)):
        return None
    figure = Figure((WIDTH_INCHES, len(titles) * min(1.9 + 0.45 * len(vary[down]), 5.5)))
    panels = figure.subplots(len(titles), len(metrics), squeeze=False, sharey=True)
    for column, metric in enumerate(metrics):
        every = np.array([grids[title][column][np.ix_(orders[1], orders[0])] for title in titles])
        limits = np.nanmin(every), np.nanmax(every)
        scale = LogNorm(*limits) if _is_wide(limits) else Normalize(*limits)
        for axes, title, cells in zip(panels[:, column], titles, every, strict=True):
            axes.imshow(cells, cmap="viridis_r", norm=scale, aspect="auto", origin="lower")
            heading = axis_label(metric)
            for word, row in {"baseline": ROUGH, "floor": FLOOR}.items():
                level = results.estimate(row, metric).value
                if metric in ORIGIN_METRICS and np.isfinite(level):
                    heading += f"; {word} {quantity(metric, level)}"
            axes.set_title("\n".join(filter(None, [short(title, 50), heading])), fontsize=10)
            _label_levels(axes, "x", [vary[across][n] for n in orders[0]], crowded=True)
            _label_levels(axes, "y", [vary[down][n] for n in orders[1]], crowded=False)
            axes.set(xlabel=_factor_name(across), ylabel="" if column else _factor_name(down))
            for (row, place), value in np.ndenumerate(
                cells if max(cells.shape) <= MOST_TICKS else []
            ):
                ink = "white" if np.isfinite(value) and scale(value) > 0.5 else "black"
                axes.text(
                    place,
                    row,
                    number(metric, value),
                    ha="center",
                    va="center",
                    color=ink,
                    fontsize=8,
                )
        figure.colorbar(panels[0, column].images[0], ax=panels[:, column], format="{x:g}")
    return figure


def _factor_name(key: str) -> str:
    only_trains = key.partition(".")[0] in Scene.model_fields.keys() - {"rig"}
    return f"{key}, in training" if only_trains else key


def _in_order(values: list[Any]) -> list[int]:
    numbers = all(type(value) in (int, float) for value in values)
    return sorted(range(len(values)), key=lambda n: values[n] if numbers else n)


def _lines(results: Results, key: str) -> tuple[list[Any], dict[str, dict[int, str]]]:
    """The factor's values, and for each line the arm at each of them."""
    values, lines = list(results.outline.vary.get(key, [])), dict[str, dict[int, str]]()
    for name, runs in results.arms.items() if key else ():
        arm, run = results.design[name], runs[0].run
        if key in arm.levels:
            lines.setdefault(_rest(results, name, {key}), {})[arm.levels[key]] = name
        elif not results.outline.vary:
            value = flatten(
                merge(
                    run.table(),
                    run.data.table(),
                    {"calibration": run.calibration_keys.get(MAIN_TEST_SET, {})},
                )
            ).get(key, flatten(arm.own).get(key))
            if value not in values:
                values.append(value)
            others = {k.rpartition(".")[2]: v for k, v in flatten(arm.own).items() if k != key}
            line = ", ".join(f"{k} = {show(v)}" for k, v in others.items())
            lines.setdefault(line, {})[values.index(value)] = name
    return values, lines


def _rest(results: Results, name: str, plotted: set[str]) -> str:
    arm, vary = results.design[name], results.outline.vary
    others = [f"{k}={level_labels(vary[k])[n]}" for k, n in arm.levels.items() if k not in plotted]
    return ", ".join([arm.base, *others] if len(results.outline.arms) > 1 else others)


def _factor_axis(axes: Axes, values: list[Any], crowded: bool) -> list[float]:
    """Numbers lie to scale, or by their logarithm. Anything else is spaced evenly."""
    numbers = all(type(value) in (int, float) for value in values)
    if not numbers or (min(values) <= 0 and _is_wide([v for v in values if v > 0], 2 * LOG_RATIO)):
        _label_levels(axes, "x", [values[n] for n in _in_order(values)], crowded)
        return np.argsort(_in_order(values)).tolist()
    if _is_wide(values):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    ticks = some(sorted(values), MOST_TICKS // (1 + crowded))
    axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
    return values


def _label_levels(axes: Axes, axis: str, values: list[Any], crowded: bool) -> None:
    labels = [textwrap.shorten(text, 40, placeholder="…") for text in level_labels(values)]
    places = some(range(len(labels)), MOST_TICKS)
    turned = axis == "x" and sum(len(labels[n]) for n in places) > (24 if crowded else 80)
    slant: dict[str, Any] = (
        {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if turned else {}
    )
    getattr(axes, f"set_{axis}ticks")(places, [labels[n] for n in places], fontsize=9, **slant)


def _is_wide(values: Any, ratio: float = LOG_RATIO) -> bool:
    finite = [value for value in values if np.isfinite(value)]
    return bool(finite) and 0 < ratio * min(finite) < max(finite)
