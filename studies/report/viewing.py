"""The report's part on calibration without targets."""

from collections.abc import Iterator

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from gazerig.common.settings import Table, flatten
from gazerig.implicit.viewed import CELL_DEG
from gazerig.studies.analysis.results import Results
from gazerig.studies.analysis.run_result import RunResult
from gazerig.studies.report.marks import short
from gazerig.studies.report.sheets import Reading, Sheet
from gazerig.studies.report.style import COLOURS, TRUTH_COLOUR, WIDTH_INCHES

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
MARKS = {
    "true_deg": {
        "label": "true gaze",
        "marker": "o",
        "markersize": 9,
        "color": "white",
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


def fitted_against_true(results: Results) -> Figure | None:
    panels = [
        (arm, name, eyes)
        for arm in _first_of_each_tracker(results)
        for eyes in [_eyes(results, arm)]
        for name in FITTED
        if f"fitted_{name}" in eyes and not name.startswith("shear")
    ]
    if not panels:
        return None
    columns = min(len(panels), 4)
    figure = Figure((WIDTH_INCHES, 2.5 * (rows := -(-len(panels) // columns))))
    for number, (arm, name, eyes) in enumerate(panels, 1):
        axes = figure.add_subplot(rows, columns, number)
        axes.plot(eyes[name], eyes[f"fitted_{name}"], ".", color=COLOURS[1], alpha=0.7)
        axes.axline((eyes[name].mean(),) * 2, slope=1, color=TRUTH_COLOUR, linewidth=0.7)
        axes.set(
            title=short(arm),
            xlabel=f"True {FITTED[name][0].lower()}{FITTED[name][1:]}",
            ylabel="Fitted",
        )
    return figure


def gaze_on_maps(results: Results) -> Figure | None:
    runs = {a: r for a, r in _first_of_each_tracker(results).items() if r.folder.viewing.exists()}
    if not runs:
        return None
    figure = Figure((WIDTH_INCHES, 0.4 + 2.5 * len(runs)))
    for row, (arm, result) in zip(
        figure.subplots(len(runs), 3, squeeze=False), runs.items(), strict=True
    ):
        with np.load(result.folder.viewing) as stored:
            for number, (axes, cells, size_deg) in enumerate(
                zip(row, stored["maps"], stored["sizes_deg"], strict=False)
            ):
                edges = np.array([-0.5, 0.5, 0.5, -0.5])
                axes.imshow(
                    stored[f"image{number}"].mean(axis=2),
                    cmap="gray",
                    vmin=0,
                    vmax=400,
                    extent=edges * size_deg.repeat(2),
                )
                glow = np.zeros((*cells.shape, 4)) + np.array([1, 0.8, 0, 0])
                glow[..., 3] = 0.75 * np.sqrt(cells / cells.max())
                axes.imshow(
                    glow,
                    extent=edges * CELL_DEG * np.repeat(cells.shape[::-1], 2),
                    interpolation="bilinear",
                )
                for name, style in MARKS.items():
                    axes.plot(
                        *stored[name][stored["picture"] == number].reshape(-1, 2).T,
                        linestyle="",
                        **style,
                    )
                axes.set(xlim=edges[:2] * size_deg[0], ylim=edges[2:] * size_deg[1])
        for axes in row:
            axes.set_axis_off()
        row[0].set_title(short(arm, 60))
    legend = figure.legend(
        *row[0].get_legend_handles_labels(),
        loc="outside lower center",
        ncols=3,
        frameon=True,
        labelcolor="white",
    )
    legend.get_frame().set(facecolor="#333333", alpha=1)
    return figure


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
