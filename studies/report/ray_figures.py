"""Predicted and true rays, from the side."""

from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure
from matplotlib.lines import Line2D

from gazerig.geometry import Plane, Ray
from gazerig.studies.analysis.results import Results
from gazerig.studies.report.marks import colours, short, some, vectors
from gazerig.studies.report.style import TRUTH_COLOUR, WIDTH_INCHES

RAYS_SHOWN, MOST_PANELS = 9, 6


def side_view(results: Results) -> Figure | None:
    if "origin_error_mm" not in results.metrics:
        return None
    known = ["origin_x_mm", "true_origin_x_mm"]
    tables = {
        a: results.pooled(a).dropna(subset=known) for a in some(list(results.arms), MOST_PANELS)
    }
    if not (tables := {arm: table for arm, table in tables.items() if len(table)}):
        return None
    columns = min(len(tables), 2)
    rows = -(-len(tables) // columns)
    figure = Figure((WIDTH_INCHES, 0.5 + 3.0 * rows))
    grid = figure.subplots(rows, columns, sharex=True, sharey=True, squeeze=False).ravel()
    for axes, (arm, table) in zip(grid, tables.items(), strict=False):
        _rays_from_side(axes, table, colours(results)[arm])
        axes.set_title(short(arm, 45))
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


def _rays_from_side(axes: Axes, table: pd.DataFrame, colour: str) -> None:
    to_target = vectors(table, "target_{}_mm") - vectors(table, "true_origin_{}_mm")
    by_pitch = np.argsort(to_target[:, 1] / to_target[:, 2], kind="stable")
    rows = table.iloc[by_pitch[(np.linspace(0.03, 0.97, RAYS_SHOWN) * len(table)).astype(int)]]
    eye, target = vectors(rows, "true_origin_{}_mm"), vectors(rows, "target_{}_mm")
    predicted = Ray(vectors(rows, "origin_{}_mm"), vectors(rows, "direction_{}"))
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
