"""The study folder: what is stored where, and reading it back."""

import json
import shlex
import shutil
import tomllib
from collections.abc import Iterator, Sequence
from contextlib import contextmanager, suppress
from dataclasses import dataclass
from pathlib import Path
from typing import TYPE_CHECKING

from gazerig.common.errors import InputError
from gazerig.common.folders import check_format, claim, write_marker, write_whole
from gazerig.common.settings import Table, differences, show
from gazerig.studies.plan.provenance import what_changed
from gazerig.studies.plan.resolved_file import (
    FORMAT,
    KIND,
    NAME,
    has_edits,
    is_cut_short,
    resolved_text,
)
from gazerig.studies.plan.run import Run
from gazerig.studies.plan.schema import Outline
from gazerig.studies.store.run_folder import File, RunFolder
from gazerig.trackers.config import PREDICTIONS

if TYPE_CHECKING:
    from gazerig.studies.plan.study import Study


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    report = File("report.html")
    summary = File("summary.csv")
    figures = File("figures")
    tables = File("tables")
    resolved = File(NAME)
    plan = File("runs.json")
    """The name, arm and seed of each run that the study calls for."""
    slurm = File("slurm")
    unfinished = File("unfinished")
    """Checkpoints and crops, which go once every run is finished."""

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.path / "runs" / name)

    @property
    def runs(self) -> list[RunFolder]:
        return [RunFolder(path) for path in sorted(self.path.glob("runs/*/"))]

    @property
    def is_evaluation(self) -> bool:
        """Whether `gazerig evaluate` wrote it."""
        with suppress(OSError, ValueError):
            table = tomllib.loads(self.resolved.read_text("utf-8-sig"))
            return table.get("tracker") == {"kind": PREDICTIONS}
        return False

    def read_outline(self) -> Outline:
        check_format(self.path, KIND, FORMAT)
        if is_cut_short(self.resolved):
            raise self.damage(self.resolved)
        try:
            table = tomllib.loads(self.resolved.read_text("utf-8-sig"))
        except ValueError as error:
            raise self.damage(self.resolved, f"cut short or not valid TOML: {error}") from None
        if "test" not in table:  # it comes last, and version 0.1.0 did not mark the end
            raise self.damage(self.resolved)
        return Outline.parse(Outline.own_keys(table), f"{self.resolved}: ")

    def read_plan(self) -> dict[str, tuple[str, int]]:
        try:
            return {n: (arm, seed) for n, (arm, seed) in json.loads(self.plan.read_bytes()).items()}
        except (FileNotFoundError, ValueError, TypeError, AttributeError):
            raise self.damage(self.plan) from None

    def damage(self, path: Path, state: str = "missing, cut short or changed") -> InputError:
        """The refusal of one of its files, with the command that makes it again."""
        if self.is_evaluation:
            return InputError(f"{path}: is {state}; run gazerig evaluate again")
        study = "STUDY" if path == self.resolved else shlex.quote(str(self.resolved))
        is_unknown = any(not run.code for run in map(RunFolder.read_run, self.runs) if run)
        out = "NEW_FOLDER" if is_unknown else shlex.quote(str(self.path))
        return InputError(
            f"{path}: is {state}; to make it again, run gazerig study {study} --out {out}"
        )

    @contextmanager
    def holding(self) -> Iterator[None]:
        with claim(self.path, KIND, FORMAT):
            yield

    def adopt(self, study: "Study", queued: set[str]) -> None:
        """The runs that are finished, or that Slurm still has, must all belong to the study.

        Those with a damaged file become unfinished.
        """
        planned = {run.name: run for run in study.runs}
        stored = {f: f.read_run() for f in self.runs if f.finished or f.path.name in queued}
        runs = [run for run in stored.values() if run]
        for run in runs:
            if clash := self._clash(run, planned, study.resolved["seeds"]):
                raise InputError(f"--out: {self.path} holds {clash}")
        if (seeds := max((run.seed + 1 for run in runs), default=0)) > study.resolved["seeds"]:
            raise InputError(f"--out: {self.path} holds {seeds} seeds; add --seeds {seeds}")
        if study.source != self.resolved.resolve() and has_edits(self.resolved, study.resolved):
            raise InputError(
                f"--out: {self.resolved} has edits that this would undo; "
                "run that file as the study, or move it out of the folder"
            )
        for folder in (f for f, run in stored.items() if f.finished and f.damaged_file(run)):
            folder.reopen()
        self.describe(study.resolved, study.runs)

    def describe(self, resolved: Table, runs: Sequence[Run]) -> None:
        write_whole(self.plan, json.dumps({run.name: [run.arm, run.seed] for run in runs}))
        write_whole(self.resolved, resolved_text(resolved))
        write_marker(self.path, KIND, FORMAT)

    def tidy(self) -> None:
        shutil.rmtree(self.unfinished, ignore_errors=True)

    def _clash(self, stored: Run, planned: dict[str, Run], seeds: int) -> str | None:
        anew = f"name another folder, or delete {self.path / 'runs'} to run them all again"
        if not stored.code:
            return (
                "results from before gazerig's own code was changed, which gazerig report still "
                f"reads; {anew}"
            )
        if stored.seed >= seeds:
            return None
        if not (run := planned.get(stored.name)):
            lacks = "which this study lacks (its study.toml has it)"
            fold = f" without {stored.left_out}" if stored.left_out else ""
            return f"the arm {stored.arm}{fold}, {lacks}; name another folder"
        if changes := differences(stored.settings(), run.settings()):
            key, (old, new) = next(iter(changes.items()))
            values = f"{key.removeprefix('data.')} = {show(old)}, not {show(new)}"
            return f"results for {values}; name another folder"
        changed = what_changed(stored, run)
        return changed and f"results from before {changed} was changed; {anew}"
