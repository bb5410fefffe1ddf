"""One run's stored tables, read only if they are whole."""

import re
from collections.abc import Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import pandas as pd

from gazerig.common.errors import InputError
from gazerig.studies.plan.run import Run
from gazerig.studies.store.folder import StudyFolder
from gazerig.studies.store.run_folder import RunFolder
from gazerig.synth.scene import Scene

TEXT_COLUMNS = dict.fromkeys(
    ("test_set", "person", "group", "observer", "refusal", "eye", "calibrated_in"), "str"
)
SPREADSHEET_GUARD = re.compile(r"^'(?=[=+@\t\r-])")


@dataclass(frozen=True)
class RunResult:
    run: Run
    folder: RunFolder
    errors: pd.DataFrame
    """One row for each test set, sample and eye."""
    curve: pd.DataFrame
    """Empty for a tracker that is not trained."""
    record: dict[str, Any]

    @classmethod
    def read(cls, study: StudyFolder, name: str) -> Self:
        folder = study.run(name)
        if damaged := folder.damaged_file(run := folder.read_run()):
            raise study.damage(damaged)
        assert run
        errors = _read_table(study, folder.errors)
        smaller = {"float64": "float32", "str": "category", "object": "category"}
        errors = errors.astype({name: smaller.get(str(t), t) for name, t in errors.dtypes.items()})
        if not _has_every_row(run, errors):
            raise study.damage(folder.errors)
        names = dict(zip(errors["test_set"].unique(), run.test_data, strict=True))
        errors["test_set"] = errors["test_set"].cat.rename_categories(names)
        for column in errors.columns.intersection(["person", "group", "observer"]):
            plain = errors[column].map(
                lambda text: SPREADSHEET_GUARD.sub("", text), na_action="ignore"
            )
            errors[column] = plain.astype("category")
        curve = _read_table(study, folder.curve) if run.trains else pd.DataFrame()
        if run.trains and run.train.samples not in set(curve.get("samples", ())):
            raise study.damage(folder.curve)
        return cls(run, folder, errors, curve, folder.read_record())


def check_together(study: StudyFolder, results: Sequence[RunResult]) -> None:
    """One gazerig made them all, and runs with the same test have as many rows."""
    longest: dict[object, int] = {}
    for result in sorted(results, key=lambda result: -len(result.errors)):
        run, rows = result.run, len(result.errors)
        if run.code != results[0].run.code:
            raise InputError(
                f"{result.folder.path}: other code made this than {results[0].folder.path.name}; "
                f"delete whichever is older, and run gazerig study {study.resolved} again"
            )
        if rows < longest.setdefault((run.test, *run.test_data.values()), rows):
            raise study.damage(result.folder.errors)


def _read_table(study: StudyFolder, path: Path) -> pd.DataFrame:
    try:
        return pd.read_csv(path, dtype=TEXT_COLUMNS, keep_default_na=False, na_values=[""])
    except ValueError:
        raise study.damage(path) from None


def _has_every_row(run: Run, errors: pd.DataFrame) -> bool:
    """For results that have no digests, and so could be cut at the end of a line."""
    if "test_set" not in errors:
        return False
    counts = errors.groupby("test_set", sort=False, observed=True).size()
    return len(counts) == len(run.test_data) and all(
        count == len(data.headset.sides) * run.test.samples
        if isinstance(data, Scene)
        else count % errors["eye"].nunique() == 0
        for count, data in zip(counts, run.test_data.values(), strict=True)
    )
