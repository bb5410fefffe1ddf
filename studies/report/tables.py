"""The report's tables, as text that the page and the terminal both show."""

from dataclasses import dataclass

from gazerig.studies.metrics import MAIN_TEST_SET, METRICS, heading, number, suffix
from gazerig.studies.results import Results
from gazerig.studies.study import PRESETS, Run
from gazerig.synth.settings import Table, differences, flatten, merge, show
from gazerig.train3d.config import Network, Training


@dataclass(frozen=True)
class TextTable:
    title: str
    headings: list[str]
    rows: list[list[str]]
    label_columns: int = 1
    """The columns after these hold numbers."""


def overall(results: Results, test_set: str = MAIN_TEST_SET) -> TextTable:
    rows = [[arm, *_cells(results, arm, suffix(test_set))] for arm in results.arms]
    return TextTable(describe_test_set(results, test_set), ["Arm", *_headings()], rows)


def by_depth(results: Results, test_set: str) -> TextTable:
    depths_mm = sorted(results.runs[0].errors[test_set]["target_depth_mm"].unique())
    rows = [
        [arm, _signed(depth_mm), *_cells(results, arm, suffix(test_set, depth_mm))]
        for arm in results.arms
        for depth_mm in depths_mm
    ]
    return TextTable(
        describe_test_set(results, test_set), ["Arm", "Depth (mm)", *_headings()], rows
    )


def describe_test_set(results: Results, test_set: str) -> str:
    scene = results.runs[0].run.test_scenes[test_set]
    near, far = (f"{distance_mm / 10:g}" for distance_mm in scene.head.distance_mm)
    distance = near if near == far else f"{near}–{far}"
    depths = ", ".join(map(_signed, scene.targets.depths_mm))
    return f"Test set {test_set}: eyes at {distance} cm, targets at {depths} mm"


def arm_changes(results: Results, arm: str) -> str:
    own = flatten(results.outline.arms[arm])
    return (
        "; ".join(f"{key} = {show(value)}" for key, value in own.items()) or "the study's settings"
    )


def recipe(results: Results) -> TextTable:
    """Each setting of the network and training that is not the paper preset's, in any arm."""
    defaults = {"network": Network().table(), "train": Training().table()}
    paper = merge(defaults, {key: PRESETS["paper"][key] for key in defaults})
    used = {arm: flatten(_recipe(runs[0].run)) for arm, runs in results.arms.items()}
    keys = dict.fromkeys(key for table in used.values() for key in differences(paper, table))
    rows = []
    for key in keys:
        arms_by_value: dict[str, list[str]] = {}
        for arm, table in used.items():
            arms_by_value.setdefault(show(table.get(key)), []).append(arm)
        here = [f"{value} ({', '.join(arms)})" for value, arms in arms_by_value.items()]
        text = "; ".join(here if len(here) > 1 else arms_by_value)
        rows.append([key, text, show(flatten(paper).get(key))])
    return TextTable(
        "Differences from the paper preset", ["Setting", "Here", "Paper preset"], rows, 3
    )


def costs(results: Results) -> TextTable:
    rows = []
    for result in results.runs:
        record, seconds = result.record, result.record["train_seconds"]
        kept = result.curve["samples"].iloc[result.curve["validation_miss_mm"].argmin()]
        rows.append(
            [
                result.run.name,
                f"{record['device']}, {record['threads']} thread{'s' * (record['threads'] > 1)}",
                f"{record['weights']:,}",
                f"{result.run.train.samples:,}",
                f"{kept:,}",
                f"{seconds:.0f}",
                f"{record['render_seconds'] / seconds:.0%}",
            ]
        )
    headings = ["Run", "Hardware", "Weights", "Samples seen", "Kept at", "Time (s)", "Rendering"]
    return TextTable("Runs", headings, rows, 2)


def _recipe(run: Run) -> Table:
    return {"network": run.network.table(), "train": run.train.table()}


def _headings() -> list[str]:
    return [heading(name) for name in METRICS]


def _cells(results: Results, arm: str, ending: str) -> list[str]:
    """The mean over seeds, and with several seeds their SD."""
    cells = []
    for name in METRICS:
        values = results.by_seed(arm, name + ending)
        spread = f" ± {number(name, values.std())}" if len(values) > 1 else ""
        cells.append(number(name, values.mean()) + spread)
    return cells


def _signed(value: float) -> str:
    return f"{value:+g}".replace("-", "−") if value else "0"
