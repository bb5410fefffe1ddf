"""The report's tables of how the results were made."""

from collections.abc import Iterator

import pandas as pd

from gazerig.common.settings import differences, flatten, merge, show
from gazerig.common.words import counted
from gazerig.studies.analysis.results import Results
from gazerig.studies.plan.arms import REFERENCE_NAMES, level_labels
from gazerig.studies.plan.run import Run
from gazerig.studies.plan.study import PRESETS
from gazerig.studies.report.sheets import Reading, Sheet
from gazerig.train3d.config import Network, Training


def arms(results: Results) -> Iterator[Sheet]:
    rows: list[list[str | Reading]] = []
    for arm, runs in results.arms.items():
        own = "; ".join(
            f"{k} = {level_labels([v])[0]}" for k, v in flatten(results.design[arm].own).items()
        )
        tested = results.pooled(arm)
        counts = [
            len({r.run.seed for r in runs}),
            tested["person"].nunique(),
            tested["sample"].nunique(),
        ]
        rows.append(
            [arm, own or "none", _calibration(runs[0].run, tested), *(f"{n:,}" for n in counts)]
        )
    yield Sheet(
        "arms",
        "What sets each arm apart",
        ["Arm", "Own settings", "Calibration", "Seeds", "Test people", "Test frames"],
        rows,
    )


def recipe(results: Results) -> Iterator[Sheet]:
    """Each setting of the network and training that is not the paper preset's, in any arm."""
    defaults = {"network": Network().table(), "train": Training().table()}
    paper = merge(defaults, {key: PRESETS["paper"][key] for key in defaults})
    used = [
        flatten({"network": run.network.table(), "train": run.train.table()})
        for run in (runs[0].run for runs in results.arms.values())
        if run.trains
    ]
    rows: list[list[str | Reading]] = [
        [
            key,
            "; ".join(dict.fromkeys(show(table.get(key)) for table in used)),
            show(flatten(paper).get(key)),
        ]
        for key in dict.fromkeys(key for table in used for key in differences(paper, table))
    ]
    yield Sheet(
        "recipe", "Differences from the paper preset", ["Setting", "Here", "Paper preset"], rows
    )


def costs(results: Results) -> Iterator[Sheet]:
    rows: list[list[str | Reading]] = []
    for result in results.trainings:
        run, record, seconds = result.run, result.record, result.record["train_seconds"]
        kept = result.curve["samples"].iloc[result.curve["validation_miss_mm"].argmin()]
        rows.append(
            [
                REFERENCE_NAMES.get(run.arm, run.arm),
                f"{run.seed}, without {run.left_out}" if run.left_out else f"{run.seed}",
                f"{record['weights']:,}",
                f"{run.train.samples:,}",
                f"{kept:,}",
                f"{seconds:.0f}",
                f"{100 * record['render_seconds'] / seconds:.0f}",
            ]
        )
    headings = [
        "Arm",
        "Seed",
        "Weights",
        "Samples seen",
        "Kept at",
        "Time (s)",
        "Making images (%)",
    ]
    yield Sheet("trainings", "Trainings", headings, rows)


def machines(results: Results) -> list[str]:
    """One line for each set of hardware and versions that some run had."""
    lines = []
    for record in (result.record for result in results.runs if "device" in result.record):
        threads = counted(record["threads"], "thread")
        versions = [f"{name} {version}" for name, version in record["versions"].items()]
        parts = [record["device"], threads, record.get("precision"), *versions, record["platform"]]
        lines.append(", ".join(filter(None, parts)))
    return list(dict.fromkeys(lines))


def _calibration(run: Run, tested: pd.DataFrame) -> str:
    calibration = run.calibration
    if run.viewing:
        return f"viewing {run.viewing.images} pictures"
    if not run.calibrates:
        return "none"
    if "calibrated_on" not in tested or tested["calibrated_on"].isna().all():
        targets = counted(calibration.targets, "target")
        return f"{targets} × {counted(calibration.frames_each, 'frame')}"
    counts = tested["calibrated_on"][tested["angle_error_deg"].notna()]
    had = "–".join(dict.fromkeys(f"{count:g}" for count in (counts.min(), counts.max())))
    return f"{had} random frames" if run.test.held_images else f"the first {had} targets"
