"""Figures of how the errors are spread."""

from collections.abc import Sequence
from functools import partial

import numpy as np
from matplotlib.axes import Axes
from matplotlib.ticker import PercentFormatter

from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import METRICS, ORIGIN_METRICS, base_metric, quantity
from gazerig.studies.plan.arms import FLOOR, ROUGH
from gazerig.studies.report.marks import (
    ANGLE,
    axis_label,
    colours,
    leading_arms,
    line_styles,
    name_rows,
    plain_numbers,
    rows_em,
    violins,
)
from gazerig.studies.report.panels import Panels

MOST_VIOLINS, MOST_CURVES, MOST_MEANS = 12, 9, 100


def means(results: Results, axes: Axes, metric: str = ANGLE) -> None:
    """Each arm's mean, with its 95% interval."""
    arms, colour_of = leading_arms(results, MOST_MEANS), colours(results)
    for row, arm in enumerate(arms):
        value, low, high = results.estimate(arm, metric)
        axes.plot([low, high], [row, row], color=colour_of[arm])
        axes.plot(value, row, "o", color=colour_of[arm], markersize=4)
    name_rows(axes, arms)
    axes.set_xlabel(axis_label(metric))
    low, high = axes.get_xlim()
    axes.set_xlim(
        min(1.05 * low, 0) if METRICS[base_metric(metric)].limits[0] else 0, max(1.05 * high, 0)
    )


def errors(results: Results, axes: Axes, metric: str = ANGLE, rows: Sequence[str] = ()) -> None:
    """The distribution of each arm's errors, on a logarithmic axis. `rows` fixes their order."""
    found = _errors(results, metric, MOST_VIOLINS)
    notes = {arm: f"median {quantity(metric, np.median(each))}" for arm, each in found.items()}
    violins(axes, found, rows or list(found), colours(results), notes, log=True)
    axes.set_xlabel(axis_label(metric))
    plain_numbers(axes.xaxis)


def cumulative(results: Results, axes: Axes, metric: str = ANGLE) -> None:
    """The share of each arm's eyes that have less than a given error."""
    found, shares = _errors(results, metric, MOST_CURVES), np.linspace(0.01, 0.995, 200)
    style_of = line_styles(results, leading_arms(results, MOST_CURVES))
    for arm, values in found.items():
        axes.plot(np.maximum(np.quantile(values, shares), 1e-3), shares, **style_of[arm])
    axes.set(xlabel=axis_label(metric), xscale="log", ylabel="Eyes with less error", ylim=(0, 1))
    plain_numbers(axes.xaxis)
    axes.yaxis.set_major_formatter(PercentFormatter(1))
    axes.grid(alpha=0.3)


def distances(results: Results, axes: Axes, centred: bool = False) -> None:
    """Predicted minus true distance to the eye; if `centred`, less each arm's bias."""
    found = _errors(results, "distance_sd_mm", MOST_VIOLINS)
    notes = {
        arm: f"SD {each.std():.1f} mm"
        if centred
        else quantity("distance_bias_mm", each.mean(), "+")
        for arm, each in found.items()
    }
    shown = {arm: each - centred * each.mean() for arm, each in found.items()}
    violins(axes, shown, list(found), colours(results), notes)
    axes.set_xlabel("The same, less the bias (mm)" if centred else "Distance error (mm)")


def people(results: Results, axes: Axes) -> None:
    """One dot for each test person's mean angle error."""
    arms, colour_of = leading_arms(results, MOST_VIOLINS), colours(results)
    for row, arm in enumerate(arms):
        errors_deg = results.by_person(arm)
        lanes = row + np.linspace(-0.25, 0.25, len(errors_deg))
        axes.plot(errors_deg, lanes, ".", color=colour_of[arm], alpha=0.7, markersize=4)
    name_rows(axes, arms)
    axes.set(xlabel="A person's error (°)", xlim=(0, 1.05 * axes.get_xlim()[1]))


def means_panels(results: Results) -> Panels:
    arms = leading_arms(results, MOST_MEANS)
    return Panels([partial(means, results)], rows_em(arms, 1.8))


def errors_panels(results: Results) -> Panels:
    metrics = results.headline_metrics[:2]
    rows = list({name: None for m in metrics for name in _errors(results, m, MOST_VIOLINS)})
    draws = [partial(errors, results, metric=metric, rows=rows) for metric in metrics]
    return Panels(draws, rows_em(rows, 4), share_y=True)


def cumulative_panels(results: Results) -> Panels:
    metrics = results.headline_metrics[:2]
    return Panels([partial(cumulative, results, metric=m) for m in metrics], 20, share_y=True)


def distances_panels(results: Results) -> Panels:
    if "distance_sd_mm" not in results.metrics:
        return Panels([])
    height_em = rows_em(list(_errors(results, "distance_sd_mm", MOST_VIOLINS)), 4)
    draws = [partial(distances, results, centred=centred) for centred in (False, True)]
    return Panels(draws, height_em, share_y=True)


def people_panels(results: Results) -> Panels:
    arms = leading_arms(results, MOST_VIOLINS)
    draws = [partial(people, results)] if any(len(results.by_person(a)) > 1 for a in arms) else []
    return Panels(draws, rows_em(arms, 2.4))


def _errors(results: Results, metric: str, most: int) -> dict[str, np.ndarray]:
    """Of each arm, pooled over seeds. A metric of the origin gets its baseline and floor too."""
    column = METRICS[metric].column or metric
    columns = {arm: results.pooled(arm).get(column) for arm in leading_arms(results, most)}
    if metric in ORIGIN_METRICS:
        columns[ROUGH] = results.pooled(results.rough_source)[f"rough_{column}"]
        columns |= {FLOOR: results.pooled(FLOOR)[column]} if results.rough_source == FLOOR else {}
    found = {
        arm: each.dropna().to_numpy(float) for arm, each in columns.items() if each is not None
    }
    return {arm: values for arm, values in found.items() if len(values)}
