"""Figures of how the errors are spread, and of what they grow with."""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import PercentFormatter

from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import ORIGIN_METRICS, quantity
from gazerig.studies.plan.arms import FLOOR, ROUGH
from gazerig.studies.report.marks import (
    FLOOR_LINES,
    axis_label,
    colours,
    leading_arms,
    legend,
    palette,
    plain_numbers,
    short,
    violins,
)
from gazerig.studies.report.style import WIDTH_INCHES

MOST_VIOLINS, MOST_CURVES = 12, 9
BINS, LEAST_IN_BIN = 8, 30
CONDITIONS = {
    "gaze_angle_deg": ("Gaze, from the camera (°)", 2),
    "head_angle_deg": ("Head pose, from the camera (°)", 2),
    "eye_distance_mm": ("Distance to the eye (mm)", 60),
}
"""Each with its label, and the least spread that is worth plotting."""


def error_distributions(results: Results) -> Figure:
    metrics = results.headline_metrics[:2]
    groups = [_errors(results, metric, metric, MOST_VIOLINS) for metric in metrics]
    rows = max(groups, key=len)
    figure = Figure((WIDTH_INCHES, 1.0 + 0.55 * len(rows)))
    grid = figure.subplots(1, len(metrics), squeeze=False)[0]
    for axes, metric, errors in zip(grid, metrics, groups, strict=True):
        notes = {
            arm: f"median {quantity(metric, np.median(values))}" for arm, values in errors.items()
        }
        violins(axes, errors, colours(results), notes, log=True)
        axes.set_xlabel(axis_label(metric))
        plain_numbers(axes.xaxis)
    return figure


def means(results: Results) -> Figure | None:
    """For more named arms than their distributions can be compared by eye."""
    if results.outline.vary or results.outline.sweep or not MOST_CURVES < len(results.arms) <= 100:
        return None
    figure = Figure((WIDTH_INCHES, 0.8 + 0.22 * len(results.arms)))
    axes, kinds = figure.subplots(), [runs[0].run.tracker.name for runs in results.arms.values()]
    order = sorted(zip(kinds, results.arms, strict=True), key=lambda pair: kinds.index(pair[0]))
    colour_of = palette(list(dict.fromkeys(kinds)))
    for row, (kind, arm) in enumerate(order):
        value, low, high = results.estimate(arm)
        axes.plot([low, high], [row, row], color=colour_of[kind])
        axes.plot(value, row, "o", color=colour_of[kind], markersize=5)
    axes.set_yticks(range(len(order)), [short(arm, 50) for _, arm in order], fontsize=9)
    axes.set(xlabel=axis_label("angle_error_deg"), xlim=(0, None), ylim=(len(order) - 0.5, -0.5))
    axes.grid(alpha=0.3)
    return figure


def cumulative_curves(results: Results) -> Figure:
    figure, colour_of = Figure((WIDTH_INCHES, 3.4)), colours(results)
    metrics, shown = results.headline_metrics[:2], {}
    grid = figure.subplots(1, len(metrics), sharey=True, squeeze=False)[0]
    shares = np.linspace(0.01, 0.995, 200)
    for axes, metric in zip(grid, metrics, strict=True):
        for arm, values in _errors(results, metric, metric, MOST_CURVES).items():
            axes.plot(
                np.maximum(np.quantile(values, shares), 1e-3),
                shares,
                color=colour_of[arm],
                linestyle=FLOOR_LINES.get(arm, "-"),
            )
            shown[arm] = colour_of[arm]
        axes.set(xlabel=axis_label(metric), xscale="log", ylim=(0, 1))
        plain_numbers(axes.xaxis)
        axes.grid(alpha=0.3)
    grid[0].set_ylabel("Eyes with less error")
    grid[0].yaxis.set_major_formatter(PercentFormatter(1))
    legend(figure, shown)
    return figure


def distance_distributions(results: Results) -> Figure | None:
    if "distance_sd_mm" not in results.metrics:
        return None
    errors_mm = _errors(results, "distance_sd_mm", "distance_error_mm", MOST_VIOLINS)
    figure = Figure((WIDTH_INCHES, 1.0 + 0.55 * len(errors_mm)))
    left, right = figure.subplots(1, 2, sharey=True)
    biases = {arm: quantity("distance_bias_mm", e.mean(), "+") for arm, e in errors_mm.items()}
    violins(left, errors_mm, colours(results), biases)
    left.set_xlabel("Distance error (mm)")
    spreads = {arm: f"SD {values.std():.1f} mm" for arm, values in errors_mm.items()}
    violins(right, {arm: e - e.mean() for arm, e in errors_mm.items()}, colours(results), spreads)
    right.set_xlabel("The same, less the bias (mm)")
    return figure


def against_conditions(results: Results) -> Figure | None:
    arms = leading_arms(results, MOST_CURVES)
    panels = {}
    for column, (title, least) in CONDITIONS.items():
        for test_set in results.test_sets:
            tables = {arm: results.pooled(arm, test_set) for arm in arms}
            tables = {arm: table for arm, table in tables.items() if column in table and len(table)}
            if any(t[column].max() - t[column].min() > least for t in tables.values()):
                panels[column] = (title, test_set, tables)
                break
    if not panels:
        return None
    figure, colour_of = Figure((WIDTH_INCHES, 3.2)), colours(results)
    grid = figure.subplots(1, len(panels), sharey=True, squeeze=False)[0]
    for axes, (column, (title, test_set, tables)) in zip(grid, panels.items(), strict=True):
        for arm, table in tables.items():
            count = int(np.clip(len(table) // LEAST_IN_BIN, 2, BINS))
            bins = pd.qcut(table[column], count, labels=False, duplicates="drop")
            means = table.groupby(bins)[[column, "angle_error_deg"]].mean()
            axes.plot(*means.to_numpy().T, color=colour_of[arm], marker=".")
        axes.set(xlabel=title, title=f"Test set {test_set}" if len(results.test_sets) > 1 else "")
        axes.grid(alpha=0.3)
    grid[0].set(ylabel=axis_label("angle_error_deg"), ylim=(0, None))
    legend(figure, {arm: colour_of[arm] for arm in arms})
    return figure


def _errors(results: Results, metric: str, column: str, most: int) -> dict[str, np.ndarray]:
    """Of each arm, pooled over seeds. A metric of the origin gets its baseline and floor too."""
    columns = {arm: results.pooled(arm).get(column) for arm in leading_arms(results, most)}
    if metric in ORIGIN_METRICS:
        columns[ROUGH] = results.pooled(results.rough_source)[f"rough_{column}"]
        columns |= {FLOOR: results.pooled(FLOOR)[column]} if results.rough_source == FLOOR else {}
    errors = {
        arm: each.dropna().to_numpy(float) for arm, each in columns.items() if each is not None
    }
    return {arm: values for arm, values in errors.items() if len(values)}
