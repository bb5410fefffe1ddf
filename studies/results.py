"""A study's stored results. The report and its figures read nothing else."""

import json
from collections.abc import Hashable
from dataclasses import dataclass
from functools import cached_property
from typing import Any, Self

import pandas as pd

from gazerig.studies.folder import RunFolder, StudyFolder
from gazerig.studies.metrics import MAIN_TEST_SET, summarise
from gazerig.studies.parameters import explained
from gazerig.studies.schema import Outline
from gazerig.studies.study import Run, run_name


@dataclass(frozen=True)
class RunResult:
    run: Run
    folder: RunFolder
    errors: dict[str, pd.DataFrame]
    """By test set, with one row an eye."""
    curve: pd.DataFrame
    """Empty for a tracker that is not trained."""
    record: dict[str, Any]

    @classmethod
    def read(cls, folder: RunFolder) -> Self:
        table = pd.read_csv(folder.errors, converters={"test_set": str})
        errors = {str(name): rows for name, rows in table.groupby("test_set", sort=False)}
        record = json.loads(folder.record.read_bytes())
        run = folder.read_run()
        curve = pd.read_csv(folder.curve) if run.trains else pd.DataFrame()
        return cls(run, folder, errors, curve, record)


@dataclass(frozen=True)
class Results:
    outline: Outline
    arms: dict[str, list[RunResult]]
    """The finished runs of each arm that has any."""
    failures: dict[str, str]
    """Why each of the other runs stopped."""

    @classmethod
    def read(cls, folder: StudyFolder) -> Self:
        outline = folder.read_outline()
        arms: dict[str, list[RunResult]] = {}
        failures = {}
        for arm in outline.arms:
            for seed in range(outline.seeds):
                run = folder.run(run_name(arm, seed))
                if run.finished:
                    arms.setdefault(arm, []).append(RunResult.read(run))
                else:
                    failures[run.path.name] = run.last_words()
        return cls(outline, arms, failures)

    @property
    def runs(self) -> list[RunResult]:
        return [result for results in self.arms.values() for result in results]

    @property
    def trainings(self) -> list[RunResult]:
        """The first run of each network that was trained."""
        first: dict[Hashable, RunResult] = {}
        for result in self.runs:
            if result.run.trains:
                first.setdefault(result.run.training, result)
        return list(first.values())

    @property
    def test_sets(self) -> list[str]:
        return list(self.runs[0].errors)

    @cached_property
    def summary(self) -> pd.DataFrame:
        rows = [
            (result.run.arm, result.run.seed, metric, value)
            for result in self.runs
            for metric, value in (
                summarise(result.errors) | explained(result.errors[MAIN_TEST_SET])
            ).items()
        ]
        return pd.DataFrame(rows, columns=["arm", "seed", "metric", "value"])

    def by_seed(self, arm: str, metric: str) -> pd.Series:
        return self._indexed.loc[arm, metric]

    def pooled(self, arm: str, test_set: str = MAIN_TEST_SET) -> pd.DataFrame:
        return pd.concat([result.errors[test_set] for result in self.arms[arm]], ignore_index=True)

    @cached_property
    def _indexed(self) -> pd.Series:
        return self.summary.set_index(["arm", "metric", "seed"])["value"].sort_index()
