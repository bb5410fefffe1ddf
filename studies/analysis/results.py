"""A study's stored results, as data frames. The report and its figures read nothing else."""

import html
from collections.abc import Iterable, Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from itertools import pairwise
from typing import Any, Self

import numpy as np
import pandas as pd

from gazerig.common.errors import InputError
from gazerig.geometry import Ray, angle_between_deg
from gazerig.studies.analysis.comparisons import Comparison, compare
from gazerig.studies.analysis.measuring import Clusters, kept_by_both, measure_all
from gazerig.studies.analysis.parameters import explained
from gazerig.studies.analysis.run_result import RunResult, check_together
from gazerig.studies.metrics import MAIN_TEST_SET, METRICS, base_metric, lost_of, suffix
from gazerig.studies.plan.arms import FLOOR, ROUGH, Arm, choose, expand, pairs, wanted
from gazerig.studies.plan.schema import Outline
from gazerig.studies.statistics import Estimate, Measured, estimate, measure
from gazerig.studies.store.folder import StudyFolder

UNLEARNT_SHARE = 0.5
ByMetric = dict[str, dict[int, Measured]]
"""And then by seed."""


@dataclass(frozen=True, repr=False)
class Results:
    folder: StudyFolder
    outline: Outline
    runs: list[RunResult]
    """Those of each arm and seed that is wholly finished, and the floor's."""
    failures: dict[str, str]
    """Why each run that is not finished stopped."""
    queued: tuple[str, ...] = ()
    """The runs that Slurm still has."""

    @classmethod
    def read(cls, folder: StudyFolder) -> Self:
        outline, plan = folder.read_outline(), folder.read_plan()
        failures = {n: folder.run(n).why_unfinished() for n in plan if not folder.run(n).finished}
        broken = {plan[name] for name in failures}
        runs = [RunResult.read(folder, name) for name, cell in plan.items() if cell not in broken]
        check_together(folder, runs)
        return cls(folder, outline, runs, failures)

    def __repr__(self) -> str:
        return (
            f"<Results of {self.folder.path}: {len(self.runs)} runs, {len(self.failures)} failed>"
        )

    def _repr_html_(self) -> str:
        """The main test set's means, and the comparisons, for a notebook."""
        means = self.estimates.pivot(index="arm", columns="metric", values="value")
        tables = [means.reindex(index=list(self.arms), columns=self.metrics), self.comparisons]
        shown = (t.to_html(float_format="{:.3g}".format, na_rep="") for t in tables if len(t))
        return f"<h3>{html.escape(self.outline.title)}</h3>{''.join(shown)}"

    def only(self, arms: str | Iterable[str]) -> Self:
        """With these arms alone. A named arm stands for itself at every level of a factor."""
        chosen = choose({name: self.design[name] for name in self.arms}, arms)
        questions = tuple(
            question
            for question in self.outline.questions
            if any({*pair} <= chosen for pair in pairs(self.design, question.arm, question.against))
        )
        runs = [result for result in self.runs if result.run.arm in {*chosen, FLOOR}]
        return replace(
            self, outline=self.outline.model_copy(update={"questions": questions}), runs=runs
        )

    @cached_property
    def summary(self) -> pd.DataFrame:
        """`summary.csv`: arm, seed, metric and value."""
        rows = []
        for arm in self.arms:
            for metric, by_seed in self._measured[arm].items():
                rows += [(arm, seed, metric, each.value) for seed, each in by_seed.items()]
            for seed, table in self._tables(arm):
                shares = explained(table[table["test_set"] == MAIN_TEST_SET])
                rows += [(arm, seed, *share) for share in shares.items()]
        return pd.DataFrame(rows, columns=["arm", "seed", "metric", "value"])

    @cached_property
    def estimates(self) -> pd.DataFrame:
        """Each arm's mean of each metric, with its 95% interval and a column for each factor."""
        return self._with_factors(self._estimates(list(self.arms)))

    @cached_property
    def floors(self) -> pd.DataFrame:
        """The same, for the rough distance alone and for a network given the true origins."""
        return self._estimates([ROUGH, FLOOR]).rename(columns={"arm": "floor"})

    @cached_property
    def comparisons(self) -> pd.DataFrame:
        """Paired differences, with their 95% intervals and verdicts."""
        rows = [(*each[:4], *each.difference, each.verdict) for each in self.compared]
        columns = ["arm", "against", "metric", "seeds", "difference", "low", "high", "verdict"]
        return pd.DataFrame(rows, columns=columns)

    @property
    def errors(self) -> pd.DataFrame:
        """One row for each arm, seed, test set, sample and eye."""
        return self._stacked("errors")

    @property
    def curves(self) -> pd.DataFrame:
        """The training and validation miss of each run."""
        return self._stacked("curve")

    @cached_property
    def design(self) -> dict[str, Arm]:
        return expand(self.outline)

    @cached_property
    def arms(self) -> dict[str, list[RunResult]]:
        """The runs of each arm that has any."""
        return {arm: self._by_arm[arm] for arm in self.design if arm in self._by_arm}

    @property
    def trainings(self) -> list[RunResult]:
        """The first run of each network that was trained."""
        first = {result.run.job: result for result in reversed(self.runs) if result.run.trains}
        return [result for result in self.runs if first.get(result.run.job) is result]

    @property
    def rough_source(self) -> str:
        """The arm whose test frames the baseline is measured on."""
        return FLOOR if FLOOR in self._by_arm else self.runs[0].run.arm

    @cached_property
    def test_sets(self) -> list[str]:
        return list(dict.fromkeys(name for result in self.runs for name in result.run.test_data))

    @cached_property
    def metrics(self) -> list[str]:
        """Those worth showing: some arm has a figure other than zero."""
        values = self.summary[self.summary["value"].fillna(0) != 0]
        present = set(values["metric"].map(base_metric))
        abouts = {"target", "direction", "origin"} if self.outline.origins else {"target"}
        shown = (name for name, metric in METRICS.items() if metric.about in abouts)
        return [name for name in shown if name in present]

    @property
    def headline_metrics(self) -> list[str]:
        ranks = {name: METRICS[name].headline for name in self.metrics}
        return sorted(filter(ranks.get, ranks), key=ranks.__getitem__)

    @cached_property
    def compared(self) -> list[Comparison]:
        asked = dict.fromkeys(wanted(self.outline, self.design, self.headline_metrics))
        return [found for each in asked if (found := self.compare_if_known(*each))]

    def compare(self, arm: str, against: str, metric: str = "angle_error_deg") -> Comparison:
        for name in (name for name in (arm, against) if name not in self._measured):
            raise InputError(f"{name!r} is no finished arm; use one of: {'; '.join(self.arms)}")
        if (found := self.compare_if_known(arm, against, metric)) is None:
            raise InputError(f"{metric}: no seed of both {arm} and {against} has this metric")
        return found

    def compare_if_known(self, arm: str, against: str, metric: str) -> Comparison | None:
        names, lost = (arm, against), lost_of(metric)
        trains = any(r.run.trains for name in names for r in self._by_arm.get(name, []))
        ours, theirs = (self._measured.get(name, {}) for name in names)
        losses = compare(arm, against, lost, ours.get(lost, {}), theirs.get(lost, {}), trains)
        if metric == lost:
            return losses
        if all(name in self._by_arm for name in names) and any(map(self._loses_eyes, names)):
            ours, theirs = self._over_common_eyes(arm, against)
        found = compare(arm, against, metric, ours.get(metric, {}), theirs.get(metric, {}), trains)
        return (
            found._replace(lost_percent=(losses.ours, losses.theirs)) if found and losses else found
        )

    def set_against_main(self, arm: str, test_set: str, metric: str) -> Estimate:
        """One arm's metric in a further test set minus that in the main one, person by person."""
        ours, theirs = (self._measured[arm].get(metric + end, {}) for end in (suffix(test_set), ""))
        found = compare(arm, arm, metric, ours, theirs, trains=False)
        return found.difference if found else Estimate(float("nan"))

    def estimate(self, arm: str, metric: str = "angle_error_deg") -> Estimate:
        by_seed = self._measured.get(arm, {}).get(metric)
        found = estimate(by_seed) if by_seed else Estimate(float("nan"))
        least, most = METRICS[base_metric(metric)].limits
        return found._replace(low=max(found.low, least), high=min(found.high, most))

    def pooled(self, arm: str, test_set: str = MAIN_TEST_SET) -> pd.DataFrame:
        tables = [r.errors[r.errors["test_set"] == test_set] for r in self._by_arm[arm]]
        return pd.concat(tables, ignore_index=True)

    def guess_deg(self, arm: str) -> float:
        """The error of always answering with the mean direction; NaN without the true eyes."""
        table = self.pooled(arm)
        ends_mm = (
            table.reindex(columns=[f"{end}_{axis}_mm" for axis in "xyz"]).to_numpy(float)
            for end in ("true_origin", "target")
        )
        directions = Ray.through(*ends_mm).direction
        return float(angle_between_deg(directions, directions.mean(axis=0)).mean())

    def has_not_learnt(self, arm: str) -> bool:
        is_poor = self.estimate(arm).value > UNLEARNT_SHARE * self.guess_deg(arm)
        return self.arms[arm][0].run.trains and is_poor

    def by_person(self, arm: str) -> pd.Series:
        """The mean angle error of each person of the main test set, if they have several frames."""
        table = self.pooled(arm)
        if table["sample"].nunique() == table["person"].nunique():
            table = table[:0]
        return table.groupby("person", observed=True)["angle_error_deg"].mean().dropna()

    def binned(self, arm: str, test_set: str, column: str, count: int) -> pd.DataFrame:
        """The angle error's `value`, `low` and `high` in equal bins of a column, at their `x`."""
        pooled, rows = self.pooled(arm, test_set)[column], []
        edges = np.unique(pooled.quantile(np.arange(count) / count))
        by_seed = {seed: table[table["test_set"] == test_set] for seed, table in self._tables(arm)}
        for low, high in pairwise([*edges, np.inf]):
            parts = {s: t[t[column].between(low, high, "left")] for s, t in by_seed.items()}
            found = estimate({seed: self._angle_error(part) for seed, part in parts.items()})
            rows.append((pooled[pooled.between(low, high, "left")].mean(), *found))
        return pd.DataFrame(rows, columns=["x", *Estimate._fields])

    def _angle_error(self, table: pd.DataFrame) -> Measured:
        clusters, errors_deg = self._clusters, table["angle_error_deg"].to_numpy(float)
        return measure(errors_deg, clusters.of(table["person"]), clusters.count)

    @cached_property
    def _by_arm(self) -> dict[str, list[RunResult]]:
        by_arm: dict[str, list[RunResult]] = {}
        for result in self.runs:
            by_arm.setdefault(result.run.arm, []).append(result)
        return by_arm

    @cached_property
    def _clusters(self) -> Clusters:
        return Clusters([result.errors for result in self.runs])

    @cached_property
    def _paired(self) -> dict[tuple[str, str], tuple[ByMetric, ByMetric]]:
        return {}

    def _over_common_eyes(self, arm: str, against: str) -> tuple[ByMetric, ByMetric]:
        """Each arm's metrics, without the eyes that the other lost."""
        if (arm, against) not in self._paired:
            ours, theirs = (dict(self._tables(name)) for name in (arm, against))
            both = {s: kept_by_both(ours[s], theirs[s]) for s in ours.keys() & theirs.keys()}
            self._paired[arm, against] = (
                self._measure(arm, {seed: pair[0] for seed, pair in both.items()}),
                self._measure(against, {seed: pair[1] for seed, pair in both.items()}),
            )
        return self._paired[arm, against]

    def _loses_eyes(self, arm: str) -> bool:
        return any(result.errors["angle_error_deg"].isna().any() for result in self._by_arm[arm])

    def _measure(self, arm: str, tables: dict[int, pd.DataFrame], prefix: str = "") -> ByMetric:
        by_person, measured = self._by_arm[arm][0].run.test.by_person, ByMetric()
        for seed, table in tables.items():
            for name, each in measure_all(table, prefix, self._clusters, by_person, self.test_sets):
                measured.setdefault(name, {})[seed] = each
        return measured

    def _tables(self, arm: str) -> Iterator[tuple[int, pd.DataFrame]]:
        """By seed, with any folds joined."""
        results = self._by_arm[arm]
        for seed in sorted({result.run.seed for result in results}):
            yield (
                seed,
                pd.concat([r.errors for r in results if r.run.seed == seed], ignore_index=True),
            )

    @cached_property
    def _measured(self) -> dict[str, ByMetric]:
        measured = {arm: self._measure(arm, dict(self._tables(arm))) for arm in self._by_arm}
        if self.runs and ROUGH not in measured:  # version 0.1.0 let an arm take this name
            source = self.rough_source
            (_, frames), *_ = self._tables(source)  # every seed has the same
            seeds = {result.run.seed: frames for result in self.runs}
            measured[ROUGH] = self._measure(source, seeds, "rough_")
        return measured

    def _estimates(self, arms: list[str]) -> pd.DataFrame:
        rows = [
            (arm, metric, len(by_seed), *self.estimate(arm, metric))
            for arm in arms
            for metric, by_seed in self._measured.get(arm, {}).items()
        ]
        return pd.DataFrame(rows, columns=["arm", "metric", "seeds", "value", "low", "high"])

    def _stacked(self, part: str) -> pd.DataFrame:
        results = [result for results in self.arms.values() for result in results]
        tables = [getattr(result, part) for result in results]
        keys = [(result.run.arm, result.run.seed) for result in results]
        stacked = pd.concat(
            tables or [pd.DataFrame()], keys=keys or [("", 0)], names=["arm", "seed", None]
        )
        return self._with_factors(stacked.reset_index(["arm", "seed"]).reset_index(drop=True))

    def _with_factors(self, table: pd.DataFrame) -> pd.DataFrame:
        for key, values in self.outline.vary.items():
            hashable = list(map(_hashable, values))
            levels = {
                n: hashable[arm.levels[key]] for n, arm in self.design.items() if key in arm.levels
            }
            table[key] = table["arm"].map(levels.get)
        return table


def _hashable(value: Any) -> Any:
    return tuple(map(_hashable, value)) if isinstance(value, list) else value
