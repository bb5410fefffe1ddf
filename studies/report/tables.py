"""The report's tables of results."""

import math
from collections.abc import Iterator
from pathlib import PurePath

from gazerig.studies.arms import FLOOR_NAMES, folder_name
from gazerig.studies.metrics import ORIGIN_METRICS, group_suffix, heading, label, suffix, unit_of
from gazerig.studies.parameters import ANATOMY, explained_name
from gazerig.studies.report.sheets import Reading, Sheet
from gazerig.studies.results import Results
from gazerig.studies.statistics import Estimate
from gazerig.synth.scene import Scene


def overall(results: Results) -> Iterator[Sheet]:
    for test_set in results.test_sets:
        rows = [[name, *cells] for name, cells in _rows(results, suffix(test_set))]
        headings = ["Arm", *map(heading, results.metrics)]
        yield Sheet(f"errors-{folder_name(test_set)}", _describe(results, test_set), headings, rows)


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
            "depth": {f"{_signed(depth)} mm": suffix(test_set, depth) for depth in depths_mm},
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
    """Each arm that has a figure here, and then the floors beside the origin's metrics."""
    for arm in dict.fromkeys([*results.arms, *FLOOR_NAMES]):
        shown = results.metrics if arm in results.arms else ORIGIN_METRICS
        found = [
            results.estimate(arm, m + ending) if m in shown else Estimate(math.nan)
            for m in results.metrics
        ]
        if not all(math.isnan(each.value) for each in found):
            yield (
                arm if arm in results.arms else FLOOR_NAMES[arm],
                list(map(Reading, results.metrics, found)),
            )


def _describe(results: Results, test_set: str) -> str:
    sources = [r.run.test_data[test_set] for r in results.runs if test_set in r.run.test_data]
    texts = {
        _place(s) if isinstance(s, Scene) else f"the dataset {PurePath(s.folder).name}"
        for s in sources
    }
    return (
        f"Test set {test_set}: {texts.pop() if len(texts) == 1 else 'not the same for every arm'}"
    )


def _place(scene: Scene) -> str:
    near, far = (f"{distance_mm / 10:g}" for distance_mm in scene.head.distance_mm)
    distance = near if near == far else f"{near}–{far}"
    layout, depths = scene.targets.layout, ", ".join(map(_signed, scene.targets.depths_mm))
    where = {"planes": "at", "volume": "between"}.get(layout, "on the screen, shifted by")
    targets = (
        "on the screen" if scene.targets.use_screen and depths == "0" else f"{where} {depths} mm"
    )
    return f"eyes at {distance} cm, targets {targets}"


def _signed(value: float) -> str:
    return f"{value:+g}".replace("-", "−") if value else "0"
