"""Figures for studies of calibration: a sweep, and the fitted parameters against the truth."""

from itertools import cycle

import numpy as np
from matplotlib.figure import Figure
from scipy import stats

from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.parameters import ANATOMY, explained, explained_name, read_out
from gazerig.studies.report.marks import COLOURS, TRUTH_COLOUR, WIDTH_INCHES, plain_numbers
from gazerig.studies.results import Results
from gazerig.synth.settings import flatten, show


def sweep_lines(results: Results) -> Figure:
    """One line for each set of arms that differ only in the swept key."""
    key = results.outline.sweep
    lines: dict[str, list[tuple[float, float, float]]] = {}
    for arm, runs in results.arms.items():
        others = {k: v for k, v in flatten(results.outline.arms[arm]).items() if k != key}
        name = ", ".join(f"{k.rpartition('.')[2]} = {show(v)}" for k, v in others.items())
        settings = flatten(runs[0].run.table() | runs[0].run.scene.table())
        errors = results.pooled(arm).dropna(subset="angle_error_deg")
        by_person = errors.groupby("person")["angle_error_deg"].mean().to_numpy()
        reach = (
            stats.t.ppf(0.975, len(by_person) - 1) * stats.sem(by_person)
            if len(by_person) > 1
            else 0
        )
        lines.setdefault(name, []).append((settings[key], errors["angle_error_deg"].mean(), reach))

    figure = Figure((WIDTH_INCHES, 3.8))
    axes = figure.subplots()
    for (name, points), colour in zip(lines.items(), cycle(COLOURS)):
        x, mean, reach = np.array(sorted(points)).T
        axes.errorbar(x, mean, reach, color=colour, marker="o", markersize=4, capsize=2, label=name)
    ticks = sorted({point[0] for points in lines.values() for point in points})
    if ticks[0] > 0 and ticks[-1] > 20 * ticks[0]:
        axes.set_xscale("log")
        plain_numbers(axes.xaxis)
    axes.set(xticks=ticks, xlabel=key, ylabel="Angle error (°)", ylim=(0, None))
    axes.grid(axis="y", alpha=0.3)
    if len(lines) > 1:
        axes.legend(fontsize=9)
    return figure


def parameters_against_anatomy(results: Results) -> Figure | None:
    """For the arm with nearest to three parameters, and of those the most calibration points."""
    fitted = [result for result in results.runs if explained(result.errors[MAIN_TEST_SET])]
    fitted.sort(
        key=lambda r: (abs(r.run.network.calibration_parameters - 3), -r.run.calibration.points)
    )
    if not fitted or (pair := read_out(errors := fitted[0].errors[MAIN_TEST_SET])) is None:
        return None
    (true, guessed), shares = pair, explained(errors)
    figure = Figure((WIDTH_INCHES, 2.8))
    for axes, (name, label) in zip(figure.subplots(1, len(ANATOMY)), ANATOMY.items(), strict=True):
        axes.plot(true[name], guessed[name], ".", color=COLOURS[1], alpha=0.7)
        axes.axline((true[name].mean(),) * 2, slope=1, color=TRUTH_COLOUR, linewidth=0.7)
        axes.set_ylim(axes.get_xlim())
        share = shares.get(explained_name(name))
        axes.set(
            xlabel=label,
            title="does not vary" if share is None else f"{max(share, 0):.0%} explained",
        )
    figure.supylabel(f"Read from {fitted[0].run.arm}'s parameters", fontsize=10)
    return figure
