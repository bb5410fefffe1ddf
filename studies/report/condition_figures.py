"""Figures of what the errors grow with."""

from functools import partial

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.colors import Normalize

from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.report.marks import (
    ANGLE,
    axis_label,
    cells,
    leading_arms,
    line_styles,
    short,
    with_intervals,
)
from gazerig.studies.report.panels import Panels

MOST_CURVES, MOST_MAPS = 9, 6
BINS, LEAST_IN_BIN = 6, 30
MOST_CELLS = {"screen_down": 4, "screen_across": 6}
CONDITIONS = {
    "gaze_angle_deg": ("Gaze, from the camera (°)", 2),
    "head_angle_deg": ("Head pose, from the camera (°)", 2),
    "eye_distance_mm": ("Distance to the eye (mm)", 60),
}
"""Each with its label, and the least spread that is worth plotting."""


def conditions(
    results: Results, axes: Axes, column: str = "gaze_angle_deg", test_set: str = MAIN_TEST_SET
) -> None:
    """Mean angle error, with 95% intervals, against any column of `results.errors`."""
    arms = leading_arms(results, MOST_CURVES)
    for place, (arm, style) in enumerate(line_styles(results, arms, references=False).items()):
        if column in (table := results.pooled(arm, test_set)) and table[column].notna().any():
            count = int(np.clip(len(table) // LEAST_IN_BIN, 2, BINS))
            with_intervals(
                axes, results.binned(arm, test_set, column, count), place, len(arms), style
            )
    axes.set(xlabel=CONDITIONS.get(column, [column])[0], ylabel=axis_label(ANGLE))
    axes.set_title(f"Test set {test_set}" if len(results.test_sets) > 1 else "")
    axes.update_datalim([(axes.dataLim.x0, 0)])
    axes.autoscale()
    axes.grid(alpha=0.3)


def screen(results: Results, axes: Axes, arm: str = "") -> None:
    """An arm's mean angle error over the screen, on a colour scale that all the arms share."""
    maps = {
        name: _map(results, name) for name in {arm or next(iter(results.arms)), *_mapped(results)}
    }
    known = np.concatenate([each.ravel() for each in maps.values()])
    arm = arm or next(iter(results.arms))
    cells(axes, maps[arm], ANGLE, Normalize(np.nanmin(known), np.nanmax(known)))
    axes.set(title=short(arm, 40), xticks=[], yticks=[], xlabel="Angle error (°) over the screen")
    axes.spines[:].set_visible(False)


def conditions_panels(results: Results) -> Panels:
    arms, draws = leading_arms(results, MOST_CURVES), []
    for column, (_, least) in CONDITIONS.items():
        for test_set in results.test_sets:
            tables = (results.pooled(arm, test_set) for arm in arms)
            if any(column in t and t[column].max() - t[column].min() > least for t in tables):
                draws.append(partial(conditions, results, column=column, test_set=test_set))
                break
    return Panels(draws, 19, 3, 60, share_y=True)


def screen_panels(results: Results) -> Panels:
    return Panels([partial(screen, results, arm=arm) for arm in _mapped(results)], 14, 3)


def _mapped(results: Results) -> list[str]:
    arms = leading_arms(results, MOST_MAPS)
    return [
        a
        for a in arms
        if "screen_down" in results.arms[a][0].errors and len(_on_screen(results, a))
    ]


def _on_screen(results: Results, arm: str) -> pd.DataFrame:
    table = results.pooled(arm)[[*MOST_CELLS, ANGLE]].dropna()
    return table[((table[list(MOST_CELLS)] - 0.5).abs() <= 0.5).all(axis=1)]


def _map(results: Results, arm: str) -> np.ndarray:
    """A lattice of targets gets a cell for each."""
    table = _on_screen(results, arm)
    counts = [min(table[name].round(2).nunique(), most) for name, most in MOST_CELLS.items()]
    places = table[list(MOST_CELLS)].to_numpy()
    sums, eyes = (
        np.histogramdd(places, counts, [(0, 1)] * 2, weights=weights)[0]
        for weights in (table[ANGLE], None)
    )
    return sums / np.where(eyes, eyes, np.nan)
