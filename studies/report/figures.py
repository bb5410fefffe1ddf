"""The report's figures."""

from collections.abc import Callable, Iterator
from dataclasses import dataclass
from itertools import cycle
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D
from matplotlib.ticker import EngFormatter, FuncFormatter, LogLocator, NullFormatter
from scipy.ndimage import gaussian_filter1d

from gazerig.geometry import Plane, Ray
from gazerig.studies.metrics import MAIN_TEST_SET, METRICS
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
        "with the true distances and the rough estimate that the network corrects.",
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
    colours = _colours(results)
    for axes, name in zip(figure.subplots(1, 2), ("angle_error_deg", "ray_to_eye_mm"), strict=True):
        metric = METRICS[name]
        values = {arm: results.pooled(arm)[name].clip(lower=1e-6) for arm in results.arms}
        _violins(
            axes,
            {arm: np.log10(v.to_numpy()) for arm, v in values.items()},
            colours,
            lambda x: 10**x,
        )
        axes.set(xscale="log", xlabel=metric.heading)
        axes.xaxis.set(major_formatter=FuncFormatter(_plain), minor_formatter=NullFormatter())
    return figure


def distance_distributions(results: Results) -> Figure:
    figure = Figure((WIDTH_INCHES, 1.0 + 0.55 * (len(results.arms) + 2)))
    left, right = figure.subplots(1, 2, sharey=True)
    tables = {arm: results.pooled(arm) for arm in results.arms}
    first = next(iter(tables.values()))
    true_mm = np.linalg.norm(_vectors(first, "true_origin_{}_mm"), axis=1)
    errors_mm = {arm: table["distance_error_mm"].to_numpy() for arm, table in tables.items()}
    distances_mm = {
        arm: np.linalg.norm(_vectors(table, "origin_{}_mm"), axis=1)
        for arm, table in tables.items()
    }
    rough_mm = first["rough_distance_mm"].to_numpy()
    _violins(right, errors_mm | {"(rough)": rough_mm - true_mm}, _colours(results))
    _violins(left, distances_mm | {"(rough)": rough_mm, "(true)": true_mm}, _colours(results))
    right.axvline(0, color=TRUTH_COLOUR, linewidth=0.6, zorder=0)
    left.set_xlabel("Distance to the origin (mm)")
    right.set_xlabel("Predicted minus true distance (mm)")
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
        axes.yaxis.set(major_formatter=FuncFormatter(_plain), minor_formatter=NullFormatter())
        axes.grid(axis="y", alpha=0.3)
    grid[0].set_ylabel("Miss distance (mm)")
    handles = [Line2D([], [], color=colours[arm]) for arm in results.arms]
    figure.legend(handles, list(results.arms), loc="outside right center")
    return figure


def _violins(
    axes: Axes,
    groups: dict[str, np.ndarray],
    colours: dict[str, str],
    to_axis: Callable[[np.ndarray], np.ndarray] = np.asarray,
) -> None:
    """Densities are estimated on the values as given, and drawn at `to_axis` of them."""
    for row, (name, values) in enumerate(groups.items()):
        counts, edges = np.histogram(values, 120, tuple(np.quantile(values, [0.001, 0.999])))
        density = gaussian_filter1d(counts.astype(float), 2.5, mode="constant")
        centres, half_width = (
            (edges[1:] + edges[:-1]) / 2,
            0.33 * density / max(density.max(), 1e-9),
        )
        colour = colours.get(name, "#999999")
        axes.fill_between(
            to_axis(centres),
            row - half_width,
            row + half_width,
            color=colour,
            alpha=0.75,
            linewidth=0,
        )
        quartiles = np.quantile(values, [0.25, 0.5, 0.75])
        reach = np.interp(quartiles, centres, half_width)
        axes.vlines(to_axis(quartiles), row - reach, row + reach, "black", "--", linewidth=0.8)
        median = float(to_axis(quartiles)[1])
        text = (
            f"{median:.3g}".replace("-", "−")
            if abs(median) < 100
            else f"{median:.0f}".replace("-", "−")
        )
        axes.text(median, row - 0.36, text, ha="center", va="bottom", fontsize=8.5)
    axes.set_yticks(range(len(groups)), list(groups))
    axes.set_ylim(len(groups) - 0.5, -0.7)
    axes.grid(axis="x", alpha=0.3)
    axes.set_axisbelow(True)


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


def _plain(value: float, _position: int) -> str:
    return f"{value:g}"
