"""Figures of what training did: its curves, and what the personal parameters came to hold."""

from functools import partial

import pandas as pd
from matplotlib.axes import Axes
from matplotlib.ticker import EngFormatter

from gazerig.common.errors import InputError
from gazerig.studies.analysis.parameters import ANATOMY, explained, explained_name, read_out
from gazerig.studies.analysis.results import Results
from gazerig.studies.report.marks import against_truth, line_styles, plain_numbers, short, some
from gazerig.studies.report.panels import Panels

MOST_CURVES = 8


def learning(results: Results, axes: Axes, split: str = "validation") -> None:
    """The miss on `train` or `validation` people as training goes on, with a line for each seed."""
    trainings = [result for result in results.trainings if result.run.arm in results.arms]
    arms = some(list(dict.fromkeys(result.run.arm for result in trainings)), MOST_CURVES)
    for arm, style in line_styles(results, arms, references=False).items():
        for curve in (result.curve for result in trainings if result.run.arm == arm):
            axes.plot(
                curve["samples"], curve[f"{split}_miss_mm"], marker=".", linewidth=1.3, **style
            )
            style["label"] = None
    axes.set(xlabel="Samples seen", ylabel="Miss distance (mm)", yscale="log", xlim=(0, None))
    axes.set_title("Training" if split == "train" else "Validation")
    axes.xaxis.set_major_formatter(EngFormatter(sep=""))
    plain_numbers(axes.yaxis)
    axes.grid(axis="y", alpha=0.3)


def parameters(
    results: Results, axes: Axes, measure: str = "kappa_nasal_deg", arm: str = ""
) -> None:
    """A measure of each test eye, against what a linear map reads from its fitted parameters."""
    errors = _first_errors(results, arm := arm or _most_telling(results))
    if (pair := read_out(errors)) is None:
        raise InputError(f"{arm} has no personal parameters, or too few test people")
    against_truth(axes, pair[0][measure], pair[1][measure])
    share = explained(errors).get(explained_name(measure))
    title = "does not vary" if share is None else f"{max(share, 0):.0%} explained"
    axes.set(
        title=title,
        xlabel=ANATOMY[measure],
        ylabel=short(f"Read from {arm}", 18),
        ylim=axes.get_xlim(),
    )


def learning_panels(results: Results) -> Panels:
    is_trained = any(result.run.arm in results.arms for result in results.trainings)
    splits = ("train", "validation") if is_trained else ()
    return Panels([partial(learning, results, split=split) for split in splits], 20, share_y=True)


def parameters_panels(results: Results) -> Panels:
    arm = _most_telling(results)
    names = ANATOMY if arm and read_out(_first_errors(results, arm)) else ()
    return Panels([partial(parameters, results, measure=name) for name in names], 18, 4, 55)


def _first_errors(results: Results, arm: str) -> pd.DataFrame:
    return results.arms[arm][0].errors.query("test_set == 'main'")


def _most_telling(results: Results) -> str:
    """The arm with nearest to three parameters, and of those the most calibration points."""
    having = set(results.summary.query("metric.str.endswith('_explained')")["arm"])
    runs = [runs[0].run for arm, runs in results.arms.items() if arm in having]
    runs.sort(key=lambda r: (abs(r.network.calibration_parameters - 3), -r.calibration.targets))
    return runs[0].arm if runs else ""
