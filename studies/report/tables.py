"""The report's tables of results."""

import math
from collections.abc import Iterator

from gazerig.common.settings import differences, flatten, show
from gazerig.common.words import listed, signed
from gazerig.studies.analysis.parameters import ANATOMY, explained_name
from gazerig.studies.analysis.results import Results
from gazerig.studies.metrics import (
    MAIN_TEST_SET,
    ORIGIN_METRICS,
    group_suffix,
    heading,
    label,
    suffix,
    unit_of,
)
from gazerig.studies.plan.arms import REFERENCE_NAMES, folder_name
from gazerig.studies.plan.run import Run
from gazerig.studies.report.marks import some
from gazerig.studies.report.sheets import Reading, Sheet
from gazerig.studies.statistics import Estimate
from gazerig.train3d.sources.datasets import Recorded

MOST_COLUMNS, MOST_KEYS = 8, 6


def overall(results: Results) -> Iterator[Sheet]:
    for test_set in results.test_sets:
        rows = [[name, *cells] for name, cells in _rows(results, suffix(test_set))]
        headings = ["Arm", *map(heading, results.metrics)]
        yield Sheet(f"errors-{folder_name(test_set)}", _describe(results, test_set), headings, rows)


def across_sets(results: Results) -> Iterator[Sheet]:
    """With several further test sets, one table for each does not show what they cost."""
    arms = [arm for arm, runs in results.arms.items() if len(runs[0].run.test_data) > 2]
    if not (arms := some(arms, MOST_COLUMNS)):
        return
    metric, sets, headings = "angle_error_deg", results.test_sets, ["Test set", *arms]
    rows: list[list[str | Reading]] = [
        [name, *(Reading(metric, results.estimate(arm, metric + suffix(name))) for arm in arms)]
        for name in sets
    ]
    yield Sheet("sets", "Angle error (°) in each test set", headings, rows)
    rows = [
        [name, *(Reading(metric, results.set_against_main(arm, name, metric), "+") for arm in arms)]
        for name in sets[1:]
    ]
    yield Sheet("sets-paired", "Paired differences (°): each test set minus main", headings, rows)


def by_part(results: Results) -> Iterator[Sheet]:
    """For each test set with several planes of targets, or several groups."""
    for test_set in results.test_sets:
        tables = [r.errors[r.errors["test_set"] == test_set] for r, *_ in results.arms.values()]
        depths_mm = sorted(
            {depth for t in tables for depth in t["target_depth_mm"].dropna().unique()}
        )
        groups = sorted(
            {group for t in tables if "group" in t for group in t["group"].dropna().unique()}
        )
        kinds = {
            "depth": {f"{signed(depth)} mm": suffix(test_set, depth) for depth in depths_mm},
            "group": {group: group_suffix(test_set, group, results.test_sets) for group in groups},
        }
        for kind, endings in ((kind, e) for kind, e in kinds.items() if len(e) > 1):
            parts = {part: dict(_rows(results, ending)) for part, ending in endings.items()}
            names = dict.fromkeys(name for rows in parts.values() for name in rows)
            rows = [
                [name, part, *cells[name]]
                for name in names
                for part, cells in parts.items()
                if name in cells
            ]
            headings = ["Arm", kind.capitalize(), *map(heading, results.metrics)]
            yield Sheet(
                f"by-{kind}-{folder_name(test_set)}", _describe(results, test_set), headings, rows
            )


def comparisons(results: Results) -> Iterator[Sheet]:
    rows: list[list[str | Reading]] = [
        [
            c.arm,
            c.against,
            f"{label(c.metric)} ({unit_of(c.metric)})",
            Reading(c.metric, c.difference, "+"),
            c.verdict,
        ]
        for c in results.compared
    ]
    headings = ["Arm", "Against", "Metric", "Difference", "Verdict"]
    yield Sheet(
        "comparisons", "Paired differences: the arm minus the one it is set against", headings, rows
    )


def published(results: Results) -> Iterator[Sheet]:
    for count, table in enumerate(results.outline.published, 1):
        rows: list[list[str | Reading]] = [
            [
                row.method,
                f"{row.value:g}",
                row.arm,
                Reading(table.metric, results.estimate(row.arm, table.metric)),
            ]
            for row in table.rows
        ]
        unit = unit_of(table.metric)
        yield Sheet(
            f"published-{count}",
            table.title,
            ["Method", f"Published ({unit})", "Arm", f"Here ({unit})"],
            rows,
        )


def anatomy_explained(results: Results) -> Iterator[Sheet]:
    means = results.summary.groupby(["arm", "metric"])["value"].mean()
    shares = {
        arm: [means.get((arm, explained_name(name))) for name in ANATOMY] for arm in results.arms
    }
    rows: list[list[str | Reading]] = [
        [arm, *("–" if share is None else f"{max(share, 0):.0%}" for share in row)]
        for arm, row in shares.items()
        if any(row)
    ]
    headings = ["Arm", *(label.partition(" (")[0] for label in ANATOMY.values())]
    yield Sheet(
        "anatomy", "Share of the variance that the fitted parameters explain", headings, rows
    )


def _rows(results: Results, ending: str) -> Iterator[tuple[str, list[str | Reading]]]:
    """Each arm that has a figure here, and then the origin's baseline and floor."""
    for arm in dict.fromkeys([*results.arms, *REFERENCE_NAMES]):
        shown = results.metrics if arm in results.arms else ORIGIN_METRICS
        found = [
            results.estimate(arm, m + ending) if m in shown else Estimate(math.nan)
            for m in results.metrics
        ]
        if not all(math.isnan(each.value) for each in found):
            yield (
                arm if arm in results.arms else REFERENCE_NAMES[arm],
                list(map(Reading, results.metrics, found)),
            )


def _describe(results: Results, test_set: str) -> str:
    runs = [result for result in results.runs if test_set in result.run.test_data]
    tested = _agreed({_place(each.run, test_set) for each in runs})
    firsts = {each.run.arm: each.run for each in runs if each.run.calibrates}
    places = {_calibrated(results, run, test_set) for run in firsts.values()}
    calibrated = f". Calibration: {_agreed(places)}" if places else ""
    return f"Test set {test_set}: {tested}{calibrated}"


def _place(run: Run, test_set: str) -> str:
    """With what it changes in the main set, beyond what that says."""
    data, main = run.test_data[test_set], run.test_data[MAIN_TEST_SET]
    changes = {} if data.folder or main.folder else differences(main.table(), data.table())
    said = ("head.distance_mm", "targets.depths_mm", "targets.layout")
    keys = [f"{key} = {show(new)}" for key, (_, new) in changes.items() if key not in said]
    return f"{data.place}, with {listed(keys, MOST_KEYS)}" if keys else data.place


def _calibrated(results: Results, run: Run, test_set: str) -> str:
    place = run.calibrated_in(test_set)
    if isinstance(place, Recorded):
        errors = results.pooled(run.arm, test_set)
        if "calibrated_in" not in errors:
            return f"in {place.place}"
        people = errors.groupby("calibrated_in", observed=True)["person"].nunique()
        return " and ".join(
            f"{n} of the people in the dataset {name}" for name, n in people.items()
        )
    follows_main = run.calibration_keys and not run.test_data[MAIN_TEST_SET].folder
    like = f"as in {MAIN_TEST_SET if follows_main else test_set}"
    keys = flatten(run.calibration_keys.get(test_set, {}))
    changes = ", ".join(f"{key} = {show(value)}" for key, value in keys.items())
    return f"{like}, but with {changes}" if changes else f"{like}, with {place.eyes}"


def _agreed(texts: set[str]) -> str:
    return texts.pop() if len(texts) == 1 else "not the same for every arm"
