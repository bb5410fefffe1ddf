"""The report's figures."""

from collections.abc import Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, LogLocator

from gazerig.geometry import Plane, Ray
from gazerig.geometry.vectors import norm
from gazerig.studies.metrics import MAIN_TEST_SET, METRICS, quantity, unit_of
from gazerig.studies.report.marks import plain_numbers, violins
from gazerig.studies.results import Results

# Okabe and Ito's palette, which stays distinct with colour blindness.
COLOURS = ("#D55E00", "#0072B2", "#E69F00", "#009E73", "#CC79A7", "#56B4E9", "#666666")
TRUTH_COLOUR = "#444444"
WIDTH_INCHES = 9.5
RAYS_SHOWN = 9
STYLE: dict[Any, Any] = {
    "font.size": 10,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.titlesize": 11,
    "axes.titlelocation": "left",
    "figure.constrained_layout.use": True,
    "legend.frameon": False,
    "pdf.fonttype": 42,
    "text.parse_math": False,
}


@dataclass(frozen=True)
class Plate:
    name: str
    caption: str
    figure: Figure


def plates(results: Results) -> Iterator[Plate]:
    yield Plate(
        "errors",
        "Errors on the main test set, as in figure 3 of the supplement. Dashed lines mark the "
        "quartiles, and the number is the median. The axes are logarithmic.",
        error_distributions(results),
    )
    yield Plate(
        "distances",
        "Distance from the camera to the predicted origin, as in figure 4 of the supplement, "
        "beside the truth and the rough estimate that the network corrects. On the right, how "
        "steady each arm's estimate is.",
        distance_distributions(results),
    )
    yield Plate(
        "rays",
        "Predicted and true rays from the side, for test samples spread evenly over the range of "
        "gaze. Each is shifted so that the true origins coincide in height.",
        side_view(results),
    )
    yield Plate(
        "learning",
        "Mean miss at the target during training. Each arm trains and validates on its own "
        "target layout, so a low curve does not show that the ray is right elsewhere.",
        learning_curves(results),
    )


def error_distributions(results: Results) -> Figure:
    figure = Figure((WIDTH_INCHES, 1.0 + 0.7 * len(results.arms)))
    for axes, name in zip(figure.subplots(1, 2), ("angle_error_deg", "ray_to_eye_mm"), strict=True):
        errors = {arm: results.pooled(arm)[name].to_numpy() for arm in results.arms}
        notes = {arm: quantity(name, np.median(values)) for arm, values in errors.items()}
        violins(axes, errors, _colours(results), notes, log=True)
        axes.set_xlabel(f"{METRICS[name].label.capitalize()} ({unit_of(name)})")
        plain_numbers(axes.xaxis)
    return figure


def distance_distributions(results: Results) -> Figure:
    figure = Figure((WIDTH_INCHES, 1.0 + 0.6 * (len(results.arms) + 2)))
    left, right = figure.subplots(1, 2)
    tables = {arm: results.pooled(arm) for arm in results.arms}
    first = next(iter(tables.values()))
    distances_mm = {arm: norm(_vectors(table, "origin_{}_mm")) for arm, table in tables.items()}
    distances_mm["(rough)"] = first["rough_distance_mm"].to_numpy()
    distances_mm["(true)"] = norm(_vectors(first, "true_origin_{}_mm"))
    medians = {name: f"{np.median(values):.0f} mm" for name, values in distances_mm.items()}
    violins(left, distances_mm, _colours(results), medians)
    left.set_xlabel("Distance to the origin (mm)")

    errors_mm = {arm: table["distance_error_mm"].to_numpy() for arm, table in tables.items()}
    spreads = {arm: f"SD {values.std():.1f} mm" for arm, values in errors_mm.items()}
    violins(right, {arm: e - e.mean() for arm, e in errors_mm.items()}, _colours(results), spreads)
    right.set_xlabel("Distance error, less the arm's bias (mm)")
    return figure


def side_view(results: Results) -> Figure:
    columns = min(len(results.arms), 2)
    rows = -(-len(results.arms) // columns)
    figure = Figure((WIDTH_INCHES, 0.5 + 3.0 * rows))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (arm, runs) in zip(grid, results.arms.items(), strict=False):
        _rays_from_side(axes, runs[0].errors[MAIN_TEST_SET], _colours(results)[arm])
        axes.set_title(arm)
    for axes in grid[len(results.arms) :]:
        axes.remove()
    figure.supxlabel("Camera z (mm)", fontsize=10)
    figure.supylabel("Height above the eye (mm)", fontsize=10)
    handles = [
        Line2D([], [], color=TRUTH_COLOUR, linewidth=0.7, linestyle=":", label="true ray"),
        Line2D([], [], color=TRUTH_COLOUR, marker="x", linestyle="", label="target"),
        Line2D(
            [], [], color=TRUTH_COLOUR, marker="o", markersize=4, label="predicted ray and origin"
        ),
        Line2D(
            [],
            [],
            color=TRUTH_COLOUR,
            marker="o",
            fillstyle="none",
            markersize=9,
            linestyle="",
            label="eye",
        ),
        Line2D([], [], color=TRUTH_COLOUR, marker="s", linestyle="", label="camera"),
    ]
    figure.legend(handles=handles, loc="outside upper center", ncols=len(handles))
    return figure


def learning_curves(results: Results) -> Figure:
    figure = Figure((WIDTH_INCHES, 3.3))
    grid, colours = figure.subplots(1, 2, sharey=True), _colours(results)
    titles = {"train_miss_mm": "Training", "validation_miss_mm": "Validation"}
    for axes, (column, title) in zip(grid, titles.items(), strict=True):
        for result in results.runs:
            curve, colour = result.curve, colours[result.run.arm]
            axes.plot(curve["samples"], curve[column], color=colour, marker=".", linewidth=1.3)
        axes.set(title=title, xlabel="Samples seen", yscale="log", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        axes.yaxis.set(major_locator=LogLocator(subs=(1, 1.5, 2, 3, 5, 7)))
        plain_numbers(axes.yaxis)
        axes.grid(axis="y", alpha=0.3)
    grid[0].set_ylabel("Miss distance (mm)")
    handles = [Line2D([], [], color=colours[arm]) for arm in results.arms]
    figure.legend(handles, list(results.arms), loc="outside right center")
    return figure


def _rays_from_side(axes: Axes, table: pd.DataFrame, colour: str) -> None:
    to_target = _vectors(table, "target_{}_mm") - _vectors(table, "true_origin_{}_mm")
    by_pitch = np.argsort(to_target[:, 1] / to_target[:, 2], kind="stable")
    rows = table.iloc[by_pitch[(np.linspace(0.03, 0.97, RAYS_SHOWN) * len(table)).astype(int)]]
    eye, target = _vectors(rows, "true_origin_{}_mm"), _vectors(rows, "target_{}_mm")
    predicted = Ray(_vectors(rows, "origin_{}_mm"), _vectors(rows, "direction_{}"))
    depths_mm, z_axis = table["target_depth_mm"].unique(), np.array([0.0, 0.0, 1.0])
    far_plane = Plane(depths_mm.min() * z_axis, z_axis)

    def draw(*points_mm: np.ndarray, **style: Any) -> None:
        path = np.stack(points_mm)
        axes.plot(path[..., 2], eye[:, 1] - path[..., 1], **style)

    for depth_mm in depths_mm:
        axes.axvline(depth_mm, color="#dddddd", linewidth=1, zorder=0)
    draw(
        eye,
        far_plane.intersect(Ray.through(eye, target)),
        color=TRUTH_COLOUR,
        linewidth=0.7,
        linestyle=":",
    )
    draw(
        predicted.origin_mm,
        far_plane.intersect(predicted),
        color=colour,
        linewidth=1,
        marker="o",
        markersize=3.5,
        markevery=[0],
    )
    draw(target, color=TRUTH_COLOUR, marker="x", markersize=5)
    axes.plot(eye[:, 2].mean(), 0, "o", color=TRUTH_COLOUR, fillstyle="none", markersize=9)
    axes.plot(0, eye[:, 1].mean(), "s", color=TRUTH_COLOUR)


def _vectors(table: pd.DataFrame, name: str) -> np.ndarray:
    return table[[name.format(axis) for axis in "xyz"]].to_numpy()


def _colours(results: Results) -> dict[str, str]:
    return dict(zip(results.outline.arms, cycle(COLOURS)))
