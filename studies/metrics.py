"""The metrics, and the parts of a test set that each is given for."""

import math
from collections.abc import Callable, Iterator, Sequence
from typing import Literal, NamedTuple

import numpy as np
import pandas as pd

from gazerig.geometry.vectors import FloatArray
from gazerig.studies.breakdowns import Breakdown, parts_of
from gazerig.studies.statistics import Statistic, mean, quantile, sd

MAIN_TEST_SET = "main"


class Metric(NamedTuple):
    label: str
    short: str
    unit: str
    meaning: str
    column: str | None = None
    """Of the table of errors, if not the metric's own name."""
    statistic: Statistic = mean
    each: Callable[[FloatArray], FloatArray] = np.asarray
    """From the column to what the statistic takes."""
    about: Literal["target", "direction", "origin", "quality"] = "target"
    """`origins = false` shows only the first. The origin has a baseline and a floor."""
    headline: int = 0
    """Its rank among those that arms are compared in unasked."""
    limits: tuple[float, float] = (0, math.inf)
    """One that can be negative is compared by its size."""


METRICS = {
    "angle_error_deg": Metric(
        "angle error",
        "Angle",
        "°",
        "Mean angle that the miss at the target subtends at the true origin.",
        headline=2,
    ),
    "median_angle_error_deg": Metric(
        "median angle error",
        "Median",
        "°",
        "Median of that angle.",
        "angle_error_deg",
        quantile(0.5),
    ),
    "p95_angle_error_deg": Metric(
        "95th percentile of the angle error",
        "95th",
        "°",
        "The angle that one eye in twenty exceeds.",
        "angle_error_deg",
        quantile(0.95),
    ),
    "direction_error_deg": Metric(
        "direction error",
        "Direction",
        "°",
        "Mean angle between the predicted and true directions.",
        about="direction",
    ),
    "ray_to_eye_mm": Metric(
        "distance from ray to eye",
        "Ray to eye",
        "mm",
        "Mean distance from the predicted ray to the true origin.",
        about="origin",
        headline=3,
    ),
    "origin_error_mm": Metric(
        "origin error",
        "Origin",
        "mm",
        "Mean distance from the predicted origin to the true one.",
        about="origin",
        headline=4,
    ),
    "origin_sideways_mm": Metric(
        "origin's sideways error",
        "Sideways",
        "mm",
        "The part of that error across the camera's line of sight, which shows in the image.",
        about="origin",
    ),
    "distance_bias_mm": Metric(
        "distance bias",
        "Distance bias",
        "mm",
        "Mean of predicted minus true distance from the camera to the origin.",
        "distance_error_mm",
        about="origin",
        limits=(-math.inf, math.inf),
    ),
    "distance_sd_mm": Metric(
        "distance SD",
        "Distance SD",
        "mm",
        "SD of that difference.",
        "distance_error_mm",
        sd,
        about="origin",
    ),
    "screen_error_cm": Metric(
        "error on the screen",
        "On screen",
        "cm",
        "Mean distance to the target from the mean of both eyes' points, clamped to the screen.",
        headline=1,
    ),
    "accuracy_deg": Metric(
        "accuracy",
        "Accuracy",
        "°",
        "Angle between an eye's mean gaze at a target and that target.",
        about="quality",
    ),
    "precision_rms_deg": Metric(
        "sample-to-sample precision",
        "Precision, RMS-S2S",
        "°",
        "RMS distance between an eye's successive samples at a target.",
        about="quality",
    ),
    "precision_sd_deg": Metric(
        "SD precision",
        "Precision, SD",
        "°",
        "RMS distance of those samples from their mean.",
        about="quality",
    ),
    "lost_percent": Metric(
        "share of eyes lost",
        "Lost",
        "%",
        "Eyes that are shut, or for which the tracker gave nothing. Other metrics leave them out.",
        "angle_error_deg",
        each=lambda angles_deg: 100.0 * np.isnan(angles_deg),
        limits=(0, 100),
    ),
}
ORIGIN_METRICS = [name for name, metric in METRICS.items() if metric.about == "origin"]


def base_metric(name: str) -> str:
    return name.partition("@")[0]


def lost_of(name: str) -> str:
    """The share of eyes lost, in the same part of the test."""
    return "lost_percent" + name.removeprefix(base_metric(name))


def unit_of(name: str) -> str:
    return METRICS[base_metric(name)].unit


def label(name: str) -> str:
    base, _, part = name.partition("@")
    return METRICS[base].label + (f" ({part.replace('@', ', ')})" if part else "")


def heading(name: str) -> str:
    return f"{METRICS[base_metric(name)].short} ({unit_of(name)})"


def number(name: str, value: float, sign: str = "", step: float = math.nan) -> str:
    """With up to two more digits than usual, if that is needed to show a `step`."""
    if math.isnan(value):
        return "–"
    digits = 2 if unit_of(name) in ("°", "cm") else 1
    if step > 0:
        digits = min(max(digits, math.ceil(-math.log10(step))), digits + 2)
    return f"{value:{sign}z.{digits}f}".replace("-", "−")


def with_unit(name: str, text: str) -> str:
    return f"{text} {unit_of(name)}".replace(" °", "°").replace(" %", "%")


def quantity(name: str, value: float, sign: str = "") -> str:
    return with_unit(name, number(name, value, sign))


def suffix(test_set: str = MAIN_TEST_SET, depth_mm: float | None = None) -> str:
    """What follows a metric's name for another test set, or for one plane of targets."""
    of_set = "" if test_set == MAIN_TEST_SET else f"@{test_set}"
    return of_set + ("" if depth_mm is None else f"@depth={depth_mm + 0:g}mm")


def group_suffix(test_set: str, group: str, test_sets: Sequence[str]) -> str:
    """`@group=NAME` where the bare name would stand for something else."""
    bare = f"{suffix(test_set)}@{group}"
    is_taken = bare in map(suffix, test_sets) or group.startswith(("depth=", "group="))
    return f"{suffix(test_set)}@group={group}" if is_taken else bare


def subsets(
    test_set: str, table: pd.DataFrame, test_sets: Sequence[str]
) -> Iterator[tuple[str, pd.DataFrame]]:
    """The whole table, and each of its planes, groups and conditions, with their suffixes."""
    yield suffix(test_set), table
    for depth_mm in sorted(table["target_depth_mm"].dropna().unique()):
        yield suffix(test_set, depth_mm), table[table["target_depth_mm"] == depth_mm]
    for group in sorted(table["group"].dropna().unique() if "group" in table else ()):
        yield group_suffix(test_set, group, test_sets), table[table["group"] == group]
    for _, ending, rows in conditions(table, test_sets) if test_set == MAIN_TEST_SET else ():
        yield ending, table[rows]


def conditions(
    table: pd.DataFrame, test_sets: Sequence[str]
) -> Iterator[tuple[Breakdown, str, np.ndarray]]:
    """Of the main test set. One is `@main@NAME` where a test set or a group has its name."""
    taken = {*test_sets, *(table["group"].dropna().unique() if "group" in table else ())}
    for breakdown, name, rows in parts_of(table):
        yield breakdown, f"@{MAIN_TEST_SET}@{name}" if name in taken else f"@{name}", rows
