"""The report's figures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter

from gazerig.geometry import Plane, Ray
from gazerig.geometry.vectors import norm
from gazerig.studies.metrics import METRICS, quantity, unit_of
from gazerig.studies.report.calibration_figures import parameters_against_anatomy, sweep_lines
from gazerig.studies.report.marks import TRUTH_COLOUR, WIDTH_INCHES, colours, plain_numbers, violins
from gazerig.studies.results import Results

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
    wanted = set[str](results.outline.figures)
    wanted |= {"learning"} if results.trainings else set()
    wanted |= {"sweep"} if results.outline.sweep else set()
    for name, (draw, caption) in FIGURES.items():
        if name in wanted and (figure := draw(results)):
            yield Plate(name, caption, figure)


def error_distributions(results: Results) -> Figure:
    figure = Figure((WIDTH_INCHES, 1.0 + 0.6 * len(results.arms)))
    # The second belongs with the figures of the origin.
    names = ["angle_error_deg", *["ray_to_eye_mm"] * ("rays" in results.outline.figures)]
    for axes, name in zip(figure.subplots(1, len(names), squeeze=False).flat, names, strict=True):
        pooled = {arm: results.pooled(arm)[name].dropna().to_numpy() for arm in results.arms}
        errors = {arm: values for arm, values in pooled.items() if len(values)}
        notes = {arm: quantity(name, np.median(values)) for arm, values in errors.items()}
        violins(axes, errors, colours(results), notes, log=True)
        axes.set_xlabel(f"{METRICS[name].label.capitalize()} ({unit_of(name)})")
        plain_numbers(axes.xaxis)
    return figure


def distance_distributions(results: Results) -> Figure | None:
    if not (tables := _with_rays(results)):
        return None
    figure = Figure((WIDTH_INCHES, 1.0 + 0.6 * (len(tables) + 2)))
    left, right = figure.subplots(1, 2)
    first = next(iter(tables.values()))
    distances_mm = {arm: norm(_vectors(table, "origin_{}_mm")) for arm, table in tables.items()}
    distances_mm["(rough)"] = first["rough_distance_mm"].to_numpy()
    distances_mm["(true)"] = norm(_vectors(first, "true_origin_{}_mm"))
    medians = {name: f"{np.median(values):.0f} mm" for name, values in distances_mm.items()}
    violins(left, distances_mm, colours(results), medians)
    left.set_xlabel("Distance to the origin (mm)")

    errors_mm = {arm: table["distance_error_mm"].to_numpy() for arm, table in tables.items()}
    spreads = {arm: f"SD {values.std(ddof=1):.1f} mm" for arm, values in errors_mm.items()}
    violins(right, {arm: e - e.mean() for arm, e in errors_mm.items()}, colours(results), spreads)
    right.set_xlabel("Distance error, less the arm's bias (mm)")
    return figure


def side_view(results: Results) -> Figure | None:
    if not (tables := _with_rays(results)):
        return None
    columns = min(len(tables), 2)
    rows = -(-len(tables) // columns)
    figure = Figure((WIDTH_INCHES, 0.5 + 3.0 * rows))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (arm, table) in zip(grid, tables.items(), strict=False):
        _rays_from_side(axes, table, colours(results)[arm])
        axes.set_title(arm)
    for axes in grid[len(tables) :]:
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
    grid, colour_of = figure.subplots(1, 2, sharey=True), colours(results)
    titles = {"train_miss_mm": "Training", "validation_miss_mm": "Validation"}
    for axes, (column, title) in zip(grid, titles.items(), strict=True):
        for result in results.trainings:
            curve, colour = result.curve, colour_of[result.run.arm]
            axes.plot(curve["samples"], curve[column], color=colour, marker=".", linewidth=1.3)
        axes.set(title=title, xlabel="Samples seen", yscale="log", xlim=(0, None))
        axes.xaxis.set_major_formatter(EngFormatter(sep=""))
        plain_numbers(axes.yaxis)
        axes.grid(axis="y", alpha=0.3)
    grid[0].set_ylabel("Miss distance (mm)")
    arms = list(dict.fromkeys(result.run.arm for result in results.trainings))
    handles = [Line2D([], [], color=colour_of[arm]) for arm in arms]
    figure.legend(handles, arms, loc="outside right center")
    return figure


def _rays_from_side(axes: Axes, table: pd.DataFrame, colour: str) -> None:
    to_target = _vectors(table, "target_{}_mm") - _vectors(table, "true_origin_{}_mm")
    by_pitch = np.argsort(to_target[:, 1] / to_target[:, 2], kind="stable")
    rows = table.iloc[by_pitch[(np.linspace(0.03, 0.97, RAYS_SHOWN) * len(table)).astype(int)]]
    eye, target = _vectors(rows, "true_origin_{}_mm"), _vectors(rows, "target_{}_mm")
    predicted = Ray(_vectors(rows, "origin_{}_mm"), _vectors(rows, "direction_{}"))
    depths_mm, z_axis = table["target_depth_mm"].unique(), np.array([0.0, 0.0, 1.0])
    far_plane = Plane(table["target_z_mm"].min() * z_axis, z_axis)

    def draw(*points_mm: np.ndarray, **style: Any) -> None:
        path = np.stack(points_mm)
        axes.plot(path[..., 2], eye[:, 1] - path[..., 1], **style)

    for depth_mm in np.intersect1d(depths_mm, table["target_z_mm"].round(3)):  # the planes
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


def _with_rays(results: Results) -> dict[str, pd.DataFrame]:
    tables = {arm: results.pooled(arm).dropna(subset="origin_x_mm") for arm in results.arms}
    return {arm: table for arm, table in tables.items() if len(table)}


def _vectors(table: pd.DataFrame, name: str) -> np.ndarray:
    return table[[name.format(axis) for axis in "xyz"]].to_numpy()


FIGURES: dict[str, tuple[Callable[[Results], Figure | None], str]] = {
    "sweep": (
        sweep_lines,
        "Mean angle error on the main test set. Bars are 95% intervals over the test people; they "
        "leave out the variation between seeds.",
    ),
    "errors": (
        error_distributions,
        "Errors on the main test set. Dashed lines mark the quartiles, and the number is the "
        "median. The axes are logarithmic.",
    ),
    "distances": (
        distance_distributions,
        "Distance from the camera to the predicted origin, beside the truth and the rough estimate "
        "that the network corrects. On the right, how steady each arm's estimate is.",
    ),
    "rays": (
        side_view,
        "Predicted and true rays from the side, for test samples spread evenly over the range of "
        "gaze. Each is shifted so that the true origins coincide in height.",
    ),
    "parameters": (
        parameters_against_anatomy,
        "Each test eye's true anatomy, against what a linear map reads from its fitted parameters. "
        "The map was fitted to other people.",
    ),
    "learning": (
        learning_curves,
        "Mean miss at the target during training. Each arm trains and validates on its own target "
        "layout, so a low curve does not show that the ray is right elsewhere.",
    ),
}
