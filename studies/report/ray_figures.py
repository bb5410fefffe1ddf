"""Predicted and true rays, from the side."""

from functools import partial
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.axes import Axes

from gazerig.common.errors import InputError
from gazerig.geometry import Plane, Ray
from gazerig.studies.analysis.results import Results
from gazerig.studies.report.marks import short, some, vectors
from gazerig.studies.report.panels import Panels
from gazerig.studies.report.style import COLOURS, TRUTH_COLOUR

RAYS_SHOWN, MOST_PANELS = 9, 6


def rays_panels(results: Results) -> Panels:
    arms = some(list(results.arms), MOST_PANELS) if "origin_error_mm" in results.metrics else []
    draws = [partial(rays, results, arm=arm) for arm in arms if len(_with_origins(results, arm))]
    return Panels(draws, 21, share_y=True)


def _with_origins(results: Results, arm: str) -> pd.DataFrame:
    return results.pooled(arm).dropna(subset=["origin_x_mm", "true_origin_x_mm"])


def rays(results: Results, axes: Axes, arm: str = "") -> None:
    """A few of an arm's rays and the true ones, from the side."""
    arms = [name for name in results.arms if len(_with_origins(results, name))]
    if (arm := arm or arms[0]) not in arms:
        raise InputError(f"{arm} gives no origins, and so no rays", key="arm")
    table = _with_origins(results, arm)
    to_target = vectors(table, "target_{}_mm") - vectors(table, "true_origin_{}_mm")
    by_pitch = np.argsort(to_target[:, 1] / to_target[:, 2], kind="stable")
    rows = table.iloc[by_pitch[(np.linspace(0.03, 0.97, RAYS_SHOWN) * len(table)).astype(int)]]
    eye, target = vectors(rows, "true_origin_{}_mm"), vectors(rows, "target_{}_mm")
    predicted = Ray(vectors(rows, "origin_{}_mm"), vectors(rows, "direction_{}"))
    depths_mm, z_axis = table["target_depth_mm"].unique(), np.array([0.0, 0.0, 1.0])
    far_plane = Plane(table["target_z_mm"].min() * z_axis, z_axis)

    def draw(label: str, *points_mm: np.ndarray, **style: Any) -> None:
        path = np.stack(points_mm)
        axes.plot(path[..., 2], eye[:, 1] - path[..., 1], **style)[0].set_label(label)

    for depth_mm in np.intersect1d(depths_mm, table["target_z_mm"].round(3)):  # the planes
        axes.axvline(depth_mm, color="#dddddd", linewidth=1, zorder=0)
    draw(
        "true ray",
        eye,
        far_plane.intersect(Ray.through(eye, target)),
        color=TRUTH_COLOUR,
        linewidth=0.7,
        linestyle=":",
    )
    draw(
        "predicted ray and origin",
        predicted.origin_mm,
        far_plane.intersect(predicted),
        color=COLOURS[1],
        linewidth=1,
        marker="o",
        markersize=3.5,
        markevery=[0],
    )
    draw("target", target, color=TRUTH_COLOUR, marker="x", linestyle="", markersize=5)
    axes.plot(
        eye[:, 2].mean(), 0, "o", color=TRUTH_COLOUR, fillstyle="none", markersize=9, label="eye"
    )
    axes.plot(0, eye[:, 1].mean(), "s", color=TRUTH_COLOUR, label="camera")
    axes.set(title=short(arm), xlabel="Camera z (mm)", ylabel="Height above the eye (mm)")
