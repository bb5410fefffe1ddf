"""The metrics, and how a run's per-sample table is summarised into them."""

import math
from collections.abc import Mapping
from typing import Literal, NamedTuple

import pandas as pd

MAIN_TEST_SET = "main"


class Metric(NamedTuple):
    label: str
    short: str
    meaning: str
    column: str | None = None
    """Of the per-sample table, if not the metric's own name."""
    statistic: Literal["mean", "std"] = "mean"


METRICS = {
    "angle_error_deg": Metric(
        "angle error",
        "Angle",
        "Mean angle that the miss at the target subtends at the true origin.",
    ),
    "direction_error_deg": Metric(
        "direction error", "Direction", "Mean angle between the predicted and true directions."
    ),
    "ray_to_eye_mm": Metric(
        "distance from ray to eye",
        "Ray to eye",
        "Mean distance from the predicted ray to the true origin.",
    ),
    "origin_error_mm": Metric(
        "origin error", "Origin", "Mean distance from the predicted origin to the true one."
    ),
    "origin_sideways_mm": Metric(
        "origin's sideways error",
        "Sideways",
        "The part of that error across the camera's line of sight, which shows in the image.",
    ),
    "distance_bias_mm": Metric(
        "distance bias",
        "Distance bias",
        "Mean of predicted minus true distance from the camera to the origin.",
        "distance_error_mm",
    ),
    "distance_sd_mm": Metric(
        "distance SD", "Distance SD", "SD of that difference.", "distance_error_mm", "std"
    ),
    "lost_percent": Metric(
        "share of eyes lost",
        "Lost",
        "Eyes for which the tracker gave nothing. The other metrics leave them out.",
    ),
}


def unit_of(name: str) -> str:
    return {"deg": "°", "mm": "mm", "percent": "%"}[name.rpartition("_")[2]]


def heading(name: str) -> str:
    return f"{METRICS[name].short} ({unit_of(name)})"


def number(name: str, value: float) -> str:
    if math.isnan(value):
        return "–"
    return f"{value:.{2 if unit_of(name) == '°' else 1}f}".replace("-", "−")


def quantity(name: str, value: float) -> str:
    return f"{number(name, value)} {unit_of(name)}".replace(" °", "°").replace(" %", "%")


def suffix(test_set: str = MAIN_TEST_SET, depth_mm: float | None = None) -> str:
    """What follows a metric's name for another test set, or for one plane of targets."""
    of_set = "" if test_set == MAIN_TEST_SET else f"@{test_set}"
    return of_set + ("" if depth_mm is None else f"@depth={depth_mm + 0:g}mm")


def summarise(tables: Mapping[str, pd.DataFrame]) -> dict[str, float]:
    """Every metric of one run, from its table for each test set."""
    values = {}
    for test_set, table in tables.items():
        table = table.assign(lost_percent=100 * table["angle_error_deg"].isna())
        subsets = {suffix(test_set): table}
        for depth_mm in sorted(table["target_depth_mm"].unique()):
            subsets[suffix(test_set, depth_mm)] = table[table["target_depth_mm"] == depth_mm]
        for ending, rows in subsets.items():
            for name, metric in METRICS.items():
                values[name + ending] = float(
                    getattr(rows[metric.column or name], metric.statistic)()
                )
    return values
