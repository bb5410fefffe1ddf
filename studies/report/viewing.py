"""The report's part on calibration without targets."""

from collections.abc import Iterator
from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gazerig.common.errors import InputError
from gazerig.common.settings import Table, flatten
from gazerig.implicit.viewed import CELL_DEG
from gazerig.studies.analysis.results import Results
from gazerig.studies.analysis.run_result import RunResult
from gazerig.studies.report.marks import against_truth, short
from gazerig.studies.report.panels import Panels
from gazerig.studies.report.sheets import Reading, Sheet

COMPARED = {
    "maps": "By the source of the maps",
    "objective": "By objective",
    "frames": "By the number of frames",
}
FITTED = {
    "kappa_nasal_deg": "Kappa, nasal (°)",
    "kappa_up_deg": "Kappa, upward (°)",
    "pupil_depth_mm": "Pupil depth (mm)",
    "offset_x_mm": "Offset x (mm)",
    "offset_y_mm": "Offset y (mm)",
    "gain_x": "Gain x (mm/px)",
    "gain_y": "Gain y (mm/px)",
    "shear_x": "Shear x (mm/px)",
    "shear_y": "Shear y (mm/px)",
}
MARKS: dict[str, dict[str, Any]] = {
    "true_deg": {
        "label": "true gaze",
        "marker": "o",
        "markersize": 9,
        "color": "#7bd141",
        "fillstyle": "none",
    },
    "before_deg": {
        "label": "before: the starting parameters",
        "marker": "x",
        "markersize": 4,
        "color": "#ff5533",
    },
    "after_deg": {"label": "after calibration", "marker": ".", "markersize": 5, "color": "#22e0ff"},
}


def implicit_runs(results: Results) -> dict[str, RunResult]:
    return {arm: runs[0] for arm, runs in results.arms.items() if runs[0].run.viewing}


def by_setting(results: Results) -> Iterator[Sheet]:
    """One row for each set of arms that differ in a single key of `viewing`."""
    settings = {arm: _settings(result) for arm, result in implicit_runs(results).items()}
    for key, title in COMPARED.items():
        families: dict[str, dict[str, str]] = {}
        for arm, table in settings.items():
            rest = ", ".join(str(value) for name, value in table.items() if name != key and value)
            families.setdefault(rest, {})[table[key]] = arm
        families = {rest: arms for rest, arms in families.items() if len(arms) > 1}
        values = list(dict.fromkeys(value for arms in families.values() for value in arms))
        values.sort(key=lambda value: int(value.split()[0]) if key == "frames" else 0)
        rows: list[list[str | Reading]] = [
            [
                rest,
                *(
                    Reading("angle_error_deg", results.estimate(arms.get(value, "")))
                    for value in values
                ),
            ]
            for rest, arms in families.items()
        ]
        yield Sheet(f"by-{key}", f"{title}: angle error (°)", ["Tracker", *values], rows)


def fitted_parameters(results: Results) -> Iterator[Sheet]:
    """Table 1 of Wang et al., over everyone rather than person by person."""
    eyes = {arm: _eyes(results, arm) for arm in results.arms}
    for names in dict.fromkeys(
        tuple(n for n in FITTED if f"fitted_{n}" in t) for t in eyes.values()
    ):
        tables = {arm: t for arm, t in eyes.items() if names and f"fitted_{names[0]}" in t}
        rows: list[list[str | Reading]] = [
            [arm, *(f"{((t[f'fitted_{n}'] - t[n]) ** 2).mean() ** 0.5:.2f}" for n in names)]
            for arm, t in tables.items()
        ]
        kind = next((results.arms[arm][0].run.tracker.name for arm in tables), "")
        title = f"RMS difference between the {kind}'s fitted and true parameters"
        yield Sheet(f"parameters-{kind}", title, ["Arm", *(FITTED[n] for n in names)], rows)


def fitted(results: Results, axes: Axes, parameter: str = "kappa_nasal_deg", arm: str = "") -> None:
    """Each test eye's fitted parameter against the true one, for a pupil-glint tracker."""
    arms = [name for name in results.arms if f"fitted_{parameter}" in _eyes(results, name)]
    if (arm := arm or next(iter(arms), "")) not in arms:
        raise InputError(f"no such arm has fitted it; those that have: {arms}", key=parameter)
    eyes, title = _eyes(results, arm), FITTED[parameter]
    against_truth(axes, eyes[parameter], eyes[f"fitted_{parameter}"])
    axes.set(title=short(arm, 18), xlabel=f"True {title[0].lower()}{title[1:]}", ylabel="Fitted")


def viewing(results: Results, axes: Axes, arm: str = "", picture: int = 0) -> None:
    """The first test person's gaze on one of their first three pictures, with its fixation map."""
    result = implicit_runs(results)[arm := arm or next(iter(implicit_runs(results)))]
    with np.load(result.folder.viewing) as stored:
        density, size_deg = stored["maps"][picture], stored["sizes_deg"][picture]
        edges, grey = np.array([-0.5, 0.5, 0.5, -0.5]), stored[f"image{picture}"].mean(axis=2)
        axes.imshow(grey, cmap="gray", vmin=0, vmax=400, extent=tuple(edges * size_deg.repeat(2)))
        glow = np.zeros((*density.shape, 4)) + np.array([1, 0.8, 0, 0])
        glow[..., 3] = 0.75 * np.sqrt(density / density.max())
        extent = tuple(edges * CELL_DEG * np.repeat(density.shape[::-1], 2))
        axes.imshow(glow, extent=extent, interpolation="bilinear")
        for name, style in MARKS.items():
            points_deg = stored[name][stored["picture"] == picture].reshape(-1, 2)
            axes.plot(*points_deg.T, linestyle="", **style)
    axes.set(xlim=edges[:2] * size_deg[0], ylim=edges[2:] * size_deg[1])
    axes.set_title("" if picture else short(arm))
    axes.set_axis_off()


def fitted_panels(results: Results) -> Panels:
    draws = [
        partial(fitted, results, parameter=name, arm=arm)
        for arm in _first_of_each_tracker(results)
        for name in FITTED
        if f"fitted_{name}" in _eyes(results, arm) and not name.startswith("shear")
    ]
    return Panels(draws, 18, 4, 42)


def viewing_panels(results: Results) -> Panels:
    draws = [
        partial(viewing, results, arm=arm, picture=picture)
        for arm, result in _first_of_each_tracker(results).items()
        if (shown := result.run.viewing) and result.folder.viewing.exists()
        for picture in range(min(shown.images, 3))
    ]
    return Panels(draws, 19, 3)


def _settings(result: RunResult) -> Table:
    run, viewing = result.run, result.run.viewing
    assert viewing
    is_alone = run.tracker.traits.is_polynomial and not viewing.population
    usual = {"maps", "objective", "frames", "population"}
    return {
        "tracker": f"{run.tracker.name} (no population)" if is_alone else run.tracker.name,
        "maps": viewing.maps.rpartition("/")[2],
        "objective": viewing.objective,
        "frames": f"{min(viewing.frames or 10**9, viewing.images * viewing.frames_each)} frames",
    } | {
        key: f"{key}={value}"
        for key, value in flatten(viewing.model_dump(exclude_defaults=True)).items()
        if key not in usual and key.endswith(("images", "_each"))
    }


def _first_of_each_tracker(results: Results) -> dict[str, RunResult]:
    first = {
        result.run.tracker.name: arm for arm, result in reversed(implicit_runs(results).items())
    }
    return {arm: result for arm, result in implicit_runs(results).items() if arm in first.values()}


def _eyes(results: Results, arm: str) -> pd.DataFrame:
    errors = results.arms[arm][0].errors
    eyes = errors[errors["test_set"] == "main"].drop_duplicates(["person", "eye"])
    known = set(eyes.dropna(axis=1, how="all"))
    unchecked = [f"fitted_{name}" for name in FITTED if not {name, f"fitted_{name}"} <= known]
    return eyes.drop(columns=unchecked, errors="ignore")
