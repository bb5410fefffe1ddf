"""The report's tables of who and what the errors fall on."""

import math
from collections.abc import Iterator

import numpy as np

from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import METRICS, conditions, heading
from gazerig.studies.report.marks import ANGLE, leading_arms
from gazerig.studies.report.sheets import Reading, Sheet
from gazerig.studies.statistics import Estimate

MOST_COLUMNS = 8
PERCENTILES = {"Best": 0, "Lower quartile": 25, "Median": 50, "Upper quartile": 75, "Worst": 100}


def by_condition(results: Results) -> Iterator[Sheet]:
    arms = leading_arms(results, MOST_COLUMNS)
    parts: dict[str, dict[str, float]] = {}
    for arm in arms:
        for breakdown, ending, rows in conditions(results.pooled(arm), results.test_sets):
            parts.setdefault(breakdown.title, {}).setdefault(ending, rows.mean())
    titles = {ANGLE: "Angle error (°)", "lost_percent": "Eyes lost (%)"}
    for metric in (metric for metric in titles if metric in results.metrics):
        table: list[list[str | Reading]] = [
            [
                title,
                ending.rpartition("@")[2],
                f"{share:.0%}",
                *(Reading(metric, results.estimate(arm, metric + ending)) for arm in arms),
            ]
            for title, shares in parts.items()
            for ending, share in shares.items()
            if len(shares) > 1
        ]
        name = f"by-condition-{metric.partition('_')[0]}"
        headings = ["Condition", "Part", "Share of eyes", *arms]
        yield Sheet(name, f"{titles[metric]} by condition, in the main test set", headings, table)


def between_people(results: Results) -> Iterator[Sheet]:
    rows: list[list[str | Reading]] = [
        [
            arm,
            f"{len(errors_deg):,}",
            *(
                Reading(ANGLE, Estimate(q))
                for q in np.percentile(errors_deg, [*PERCENTILES.values()])
            ),
        ]
        for arm in results.arms
        if len(errors_deg := results.by_person(arm)) > 1
    ]
    yield Sheet(
        "people", "Each person's mean angle error (°)", ["Arm", "People", *PERCENTILES], rows
    )


def data_quality(results: Results) -> Iterator[Sheet]:
    metrics = [*(name for name, m in METRICS.items() if m.about == "quality"), "lost_percent"]
    rows: list[list[str | Reading]] = [
        [arm, *(Reading(metric, results.estimate(arm, metric)) for metric in metrics)]
        for arm in results.arms
        if not math.isnan(results.estimate(arm, metrics[0]).value)
    ]
    title = "Accuracy, precision and data loss, for each target and eye"
    yield Sheet("quality", title, ["Arm", *map(heading, metrics)], rows)
