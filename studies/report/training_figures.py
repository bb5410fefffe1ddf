"""Figures of what training did: its curves, and what the personal parameters came to hold."""

from matplotlib.figure import Figure
from matplotlib.ticker import EngFormatter

from gazerig.studies.analysis.parameters import ANATOMY, explained, explained_name, read_out
from gazerig.studies.analysis.results import Results
from gazerig.studies.report.marks import colours, legend, plain_numbers, short, some
from gazerig.studies.report.style import COLOURS, TRUTH_COLOUR, WIDTH_INCHES

MOST_CURVES = 8


def learning_curves(results: Results) -> Figure | None:
    if not (arms := some(list(dict.fromkeys(r.run.arm for r in results.trainings)), MOST_CURVES)):
        return None
    figure = Figure((WIDTH_INCHES, 3.3))
    grid, colour_of = figure.subplots(1, 2, sharey=True), colours(results)
    titles = {"train_miss_mm": "Training", "validation_miss_mm": "Validation"}
    for axes, (column, title) in zip(grid, titles.items(), strict=True):
        for result in (result for result in results.trainings if result.run.arm in arms):
            curve, colour = result.curve, colour_of[result.run.arm]
            axes.plot(curve["samples"], curve[column], color=colour, marker=".", linewidth=1.3)
        axes.set(title=title, xlabel="Samples seen", yscale="log", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        plain_numbers(axes.yaxis)
        axes.grid(axis="y", alpha=0.3)
    grid[0].set_ylabel("Miss distance (mm)")
    legend(figure, {arm: colour_of[arm] for arm in arms})
    return figure


def parameters_against_anatomy(results: Results) -> Figure | None:
    """For the arm with nearest to three parameters, and of those the most calibration points."""
    having = set(results.summary.query("metric.str.endswith('_explained')")["arm"])
    fitted = [runs[0] for arm, runs in results.arms.items() if arm in having]
    fitted.sort(
        key=lambda r: (abs(r.run.network.calibration_parameters - 3), -r.run.calibration.targets)
    )
    if (
        not fitted
        or (pair := read_out(errors := fitted[0].errors.query("test_set == 'main'"))) is None
    ):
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
    figure.supylabel(f"Read from {short(fitted[0].run.arm)}", fontsize=10)
    return figure
