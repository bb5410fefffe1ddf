"""The report's tables, as text that the page and the terminal both show."""

from dataclasses import dataclass

from gazerig.studies.metrics import MAIN_TEST_SET, METRICS, heading, number, suffix
from gazerig.studies.parameters import ANATOMY, explained_name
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
    return TextTable(describe_test_set(results, test_set), ["Arm", *_headings(results)], rows)


def by_depth(results: Results, test_set: str) -> TextTable:
    depths_mm = sorted(results.runs[0].errors[test_set]["target_depth_mm"].unique())
    rows = [
        [arm, _signed(depth_mm), *_cells(results, arm, suffix(test_set, depth_mm))]
        for arm in results.arms
        for depth_mm in depths_mm
    ]
    return TextTable(
        describe_test_set(results, test_set), ["Arm", "Depth (mm)", *_headings(results)], rows
    )


def describe_test_set(results: Results, test_set: str) -> str:
    scene = results.runs[0].run.test_scenes[test_set]
    near, far = (f"{distance_mm / 10:g}" for distance_mm in scene.head.distance_mm)
    distance = near if near == far else f"{near}–{far}"
    layout, depths = scene.targets.layout, ", ".join(map(_signed, scene.targets.depths_mm))
    where = {"planes": "at", "volume": "between"}.get(layout, "on the screen, shifted by")
    targets = (
        "on the screen" if scene.targets.use_screen and depths == "0" else f"{where} {depths} mm"
    )
    return f"Test set {test_set}: eyes at {distance} cm, targets {targets}"


def with_several_depths(results: Results) -> list[str]:
    tables = results.runs[0].errors.items()
    return [name for name, table in tables if table["target_depth_mm"].nunique() > 1]


def arms(results: Results) -> TextTable:
    rows = []
    for arm, runs in results.arms.items():
        run, own = runs[0].run, flatten(results.outline.arms[arm])
        calibrates = (
            run.calibration.applies_to(run.network) if run.trains else run.calibration.points
        )
        calibration = f"{run.calibration.points} × {run.calibration.frames_each} frames"
        changes = "; ".join(f"{key} = {show(value)}" for key, value in own.items())
        rows.append([arm, changes or "none", calibration if calibrates else "none"])
    return TextTable(
        "What sets each arm apart", ["Arm", "Own settings", "Calibration targets"], rows, 3
    )


def anatomy_explained(results: Results) -> TextTable:
    means = results.summary.groupby(["arm", "metric"])["value"].mean()
    shares = {
        arm: [means.get((arm, explained_name(name))) for name in ANATOMY] for arm in results.arms
    }
    rows = [
        [arm, *("–" if share is None else f"{max(share, 0):.0%}" for share in row)]
        for arm, row in shares.items()
        if any(row)
    ]
    headings = ["Arm", *(label.partition(" (")[0] for label in ANATOMY.values())]
    return TextTable("Share of the variance that the fitted parameters explain", headings, rows)


def recipe(results: Results) -> TextTable:
    """Each setting of the network and training that is not the paper preset's, in any arm."""
    defaults = {"network": Network().table(), "train": Training().table()}
    paper = merge(defaults, {key: PRESETS["paper"][key] for key in defaults})
    used = {
        arm: flatten(_recipe(runs[0].run))
        for arm, runs in results.arms.items()
        if runs[0].run.trains
    }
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
    for result in results.trainings:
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
    return TextTable("Trainings", headings, rows, 2)


def _recipe(run: Run) -> Table:
    return {"network": run.network.table(), "train": run.train.table()}


def shown_metrics(results: Results) -> list[str]:
    """Those that some arm has a figure other than zero for."""
    values = results.summary.set_index("metric")["value"].fillna(0)
    return [name for name in METRICS if values[values.index.str.startswith(name)].any()]


def _headings(results: Results) -> list[str]:
    return [heading(name) for name in shown_metrics(results)]


def _cells(results: Results, arm: str, ending: str) -> list[str]:
    """The mean over seeds, and with several seeds their SD."""
    cells = []
    for name in shown_metrics(results):
        values = results.by_seed(arm, name + ending)
        spread = f" ± {number(name, values.std())}" if len(values) > 1 else ""
        cells.append(number(name, values.mean()) + spread)
    return cells


def _signed(value: float) -> str:
    return f"{value:+g}".replace("-", "−") if value else "0"
