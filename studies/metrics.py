"""The metrics, and how a run's per-sample table is summarised into them."""

from collections.abc import Mapping
from typing import Literal, NamedTuple

import pandas as pd

MAIN_TEST_SET = "main"


class Metric(NamedTuple):
    label: str
    unit: str
    column: str
    statistic: Literal["mean", "std"]
    meaning: str

    def number(self, value: float) -> str:
        digits = 2 if self.unit == "°" else 1
        return f"{value:.{digits}f}".replace("-", "−")

    def quantity(self, value: float) -> str:
        return self.number(value) + ("°" if self.unit == "°" else f" {self.unit}")

    @property
    def heading(self) -> str:
        return f"{self.label[0].upper()}{self.label[1:]} ({self.unit})"


METRICS = {
    "angle_error_deg": Metric(
        "angle error",
        "°",
        "angle_error_deg",
        "mean",
        "Mean angle that the miss at the target subtends at the true origin.",
    ),
    "direction_error_deg": Metric(
        "direction error",
        "°",
        "direction_error_deg",
        "mean",
        "Mean angle between the predicted and true directions.",
    ),
    "ray_to_eye_mm": Metric(
        "ray-to-eye distance",
        "mm",
        "ray_to_eye_mm",
        "mean",
        "Mean distance from the predicted ray to the true origin.",
    ),
    "origin_error_mm": Metric(
        "origin error",
        "mm",
        "origin_error_mm",
        "mean",
        "Mean distance from the predicted origin to the true one.",
    ),
    "distance_bias_mm": Metric(
        "distance bias",
        "mm",
        "distance_error_mm",
        "mean",
        "Mean of predicted minus true distance from the camera to the origin.",
    ),
    "distance_sd_mm": Metric(
        "distance SD", "mm", "distance_error_mm", "std", "Standard deviation of that difference."
    ),
}


def suffix(test_set: str = MAIN_TEST_SET, depth_mm: float | None = None) -> str:
    """What follows a metric's name for another test set, or for one plane of targets."""
    of_set = "" if test_set == MAIN_TEST_SET else f"@{test_set}"
    return of_set + ("" if depth_mm is None else f"@depth={depth_mm + 0:g}mm")


def summarise(tables: Mapping[str, pd.DataFrame]) -> dict[str, float]:
    """Every metric of one run, from its table for each test set."""
    values = {}
    for test_set, table in tables.items():
        subsets = {suffix(test_set): table}
        for depth_mm in sorted(table["target_depth_mm"].unique()):
            subsets[suffix(test_set, depth_mm)] = table[table["target_depth_mm"] == depth_mm]
        for ending, rows in subsets.items():
            for name, metric in METRICS.items():
                values[name + ending] = float(getattr(rows[metric.column], metric.statistic)())
    return values
