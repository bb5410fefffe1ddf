"""Figures of the errors against a study's factors: lines for one, and heat maps for two."""

import textwrap
from functools import partial
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import LogNorm, Normalize
from matplotlib.ticker import NullLocator

from gazerig.common.settings import flatten, merge, show
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import MAIN_TEST_SET, ORIGIN_METRICS, quantity
from gazerig.studies.plan.arms import FLOOR, REFERENCE_NAMES, ROUGH, level_labels
from gazerig.studies.report.marks import (
    ANGLE,
    LINES,
    axis_label,
    cells,
    legend_name,
    line_styles,
    palette,
    plain_numbers,
    short,
    some,
    with_intervals,
)
from gazerig.studies.report.panels import Panels
from gazerig.synth.scene import Scene
from gazerig.synth.scene.population import EYE_KEYS

MOST_LINES, MOST_PANELS, MOST_TICKS = 12, 6, 12
LOG_RATIO = 10


def sweep(results: Results, axes: Axes, metric: str = ANGLE) -> None:
    """Against the first factor, with one line for each set of arms that differ only in it."""
    key, values, lines = _lines(results)
    colour_of = palette(some(list(lines), MOST_LINES))
    means = [
        results.estimate(arm, metric).value for line in lines.values() for arm in line.values()
    ]
    is_log, places = _is_wide(means), _factor_axis(axes, values)
    for place, ((name, colour), line) in enumerate(zip(colour_of.items(), cycle(LINES))):
        rows = sorted((places[n], *results.estimate(arm, metric)) for n, arm in lines[name].items())
        points = pd.DataFrame(rows, columns=["x", "value", "low", "high"])
        points["low"] = np.maximum(points["low"], is_log * points["value"] / LOG_RATIO)
        style = {"color": colour, "linestyle": line, "label": legend_name(name) or None}
        with_intervals(axes, points, place, len(colour_of), style)
    for name in REFERENCE_NAMES if metric in ORIGIN_METRICS else ():
        if np.isfinite(level := results.estimate(name, metric).value):
            axes.axhline(level, **line_styles(results, [])[name])
    axes.margins(x=0.08)
    if is_log:
        axes.set_yscale("log")
        plain_numbers(axes.yaxis)
    else:
        axes.set_ylim(0)
    axes.set(xlabel=_factor_name(key), ylabel=axis_label(metric))
    axes.grid(axis="y", alpha=0.3)


def grid(results: Results, axes: Axes, metric: str = ANGLE, rest: str | None = None) -> None:
    """A heat map over the first two factors. `rest` is its title: the arm and any other levels."""
    vary, grids = results.outline.vary, _grids(results, metric)
    (across, down), rest = list(vary)[:2], next(iter(grids)) if rest is None else rest
    orders = _in_order(vary[across]), _in_order(vary[down])[::-1]
    limits = np.nanmin([*grids.values()]), np.nanmax([*grids.values()])
    scale = LogNorm(*limits) if _is_wide(limits) else Normalize(*limits)
    cells(axes, grids[rest][np.ix_(orders[1], orders[0])], metric, scale)
    heading = axis_label(metric)
    for word, row in {"baseline": ROUGH, "floor": FLOOR}.items():
        if metric in ORIGIN_METRICS and np.isfinite(level := results.estimate(row, metric).value):
            heading += f"; {word} {quantity(metric, level)}"
    axes.set_title("\n".join(filter(None, [short(rest), textwrap.fill(heading, 32)])))
    _label_levels(axes, "x", [vary[across][n] for n in orders[0]])
    _label_levels(axes, "y", [vary[down][n] for n in orders[1]])
    axes.set(xlabel=_factor_name(across), ylabel=_factor_name(down))


def sweep_panels(results: Results) -> Panels:
    metrics = results.headline_metrics[:3] if _lines(results)[2] else []
    return Panels([partial(sweep, results, metric=metric) for metric in metrics], 23, 3)


def grid_panels(results: Results) -> Panels:
    if len(vary := list(results.outline.vary.values())) < 2:
        return Panels([])
    draws = [
        partial(grid, results, metric=metric, rest=rest)
        for rest in some(list(_grids(results, ANGLE)), MOST_PANELS)
        for metric in results.headline_metrics[:2]
        if np.isfinite(_grids(results, metric)[rest]).any()
    ]
    return Panels(draws, min(14 + 3 * len(vary[1]), 40), share_y=True)


def _grids(results: Results, metric: str) -> dict[str, np.ndarray]:
    (across, down), grids = list(results.outline.vary)[:2], dict[str, np.ndarray]()
    for name, arm in ((name, results.design[name]) for name in results.arms):
        if {across, down} <= arm.levels.keys():
            empty = np.full([len(results.outline.vary[key]) for key in (down, across)], np.nan)
            values = grids.setdefault(_rest(results, name, {across, down}), empty)
            values[arm.levels[down], arm.levels[across]] = results.estimate(name, metric).value
    return grids


def _factor_name(key: str) -> str:
    only_trains = key.partition(".")[0] in Scene.model_fields.keys() - {"rig"}
    return (
        f"{key}, in training"
        if only_trains and key.partition(".")[2].partition(".")[0] not in EYE_KEYS
        else key
    )


def _in_order(values: list[Any]) -> list[int]:
    numbers = all(type(value) in (int, float) for value in values)
    return sorted(range(len(values)), key=lambda n: values[n] if numbers else n)


def _lines(results: Results) -> tuple[str, list[Any], dict[str, dict[int, str]]]:
    """The factor, its values, and for each line the arm at each of them."""
    key = next(iter(results.outline.vary), results.outline.sweep)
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
    return key, values, lines


def _rest(results: Results, name: str, plotted: set[str]) -> str:
    arm, vary = results.design[name], results.outline.vary
    others = [f"{k}={level_labels(vary[k])[n]}" for k, n in arm.levels.items() if k not in plotted]
    return ", ".join([arm.base, *others] if len(results.outline.arms) > 1 else others)


def _factor_axis(axes: Axes, values: list[Any]) -> list[float]:
    """Numbers lie to scale, or by their logarithm. Anything else is spaced evenly."""
    numbers = all(type(value) in (int, float) for value in values)
    if not numbers or (min(values) <= 0 and _is_wide([v for v in values if v > 0], 2 * LOG_RATIO)):
        _label_levels(axes, "x", [values[n] for n in _in_order(values)])
        return np.argsort(_in_order(values)).tolist()
    if _is_wide(values):
        axes.set_xscale("log")
        axes.xaxis.set_minor_locator(NullLocator())
    ticks = some(sorted(values), MOST_TICKS // 2)
    axes.set_xticks(ticks, [f"{tick:,g}" for tick in ticks])
    return values


def _label_levels(axes: Axes, axis: str, values: list[Any]) -> None:
    labels = [textwrap.shorten(text, 40, placeholder="…") for text in level_labels(values)]
    places = some(range(len(labels)), MOST_TICKS)
    turned = axis == "x" and sum(len(labels[n]) for n in places) > 24
    slant: dict[str, Any] = (
        {"rotation": 35, "ha": "right", "rotation_mode": "anchor"} if turned else {}
    )
    getattr(axes, f"set_{axis}ticks")(
        places, [labels[n] for n in places], fontsize="small", **slant
    )


def _is_wide(values: Any, ratio: float = LOG_RATIO) -> bool:
    finite = [value for value in values if np.isfinite(value)]
    return bool(finite) and 0 < ratio * min(finite) < max(finite)
