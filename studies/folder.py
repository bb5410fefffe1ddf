"""The study folder: what is stored where, and reading it back."""

import json
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from gazerig.studies.schema import Outline
from gazerig.studies.study import Run, Study
from gazerig.synth.folders import check_format, claim, write_whole
from gazerig.synth.settings import InputError, differences, show

KIND, FORMAT = "study", 1


@dataclass(frozen=True)
class RunFolder:
    path: Path

    @property
    def settings(self) -> Path:
        return self.path / "run.json"

    @property
    def record(self) -> Path:
        """Timings, versions and hardware. It is written last, and marks the run as finished."""
        return self.path / "record.json"

    @property
    def errors(self) -> Path:
        return self.path / "errors.csv"

    @property
    def curve(self) -> Path:
        return self.path / "curve.csv"

    @property
    def model(self) -> Path:
        return self.path / "model.safetensors"

    @property
    def examples(self) -> Path:
        return self.path / "examples.png"

    @property
    def log(self) -> Path:
        return self.path / "log.txt"

    @property
    def finished(self) -> bool:
        return self.record.exists()

    def read_run(self) -> Run:
        return Run.parse(json.loads(self.settings.read_bytes()), f"{self.settings}: ")

    def last_words(self) -> str:
        """Why a run that is not finished stopped."""
        lines = self.log.read_text("utf-8", "replace").splitlines() if self.log.exists() else []
        return lines[-1] if lines else "it was interrupted; run the study again"


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    @property
    def report(self) -> Path:
        return self.path / "report.html"

    @property
    def summary(self) -> Path:
        return self.path / "summary.csv"

    @property
    def figures(self) -> Path:
        return self.path / "figures"

    @property
    def resolved(self) -> Path:
        return self.path / "study.toml"

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.path / "runs" / name)

    def read_outline(self) -> Outline:
        check_format(self.path, KIND, FORMAT)
        table = tomllib.loads(self.resolved.read_text("utf-8"))
        return Outline.parse(Outline.own_keys(table), f"{self.resolved}: ")

    @contextmanager
    def holding(self, study: Study) -> Iterator[None]:
        """Take the folder for this study. Its finished runs must all belong to the study."""
        with claim(self.path, KIND, FORMAT):
            self._check_finished_runs(study)
            write_whole(self.resolved, tomli_w.dumps(study.resolved))
            yield

    def _check_finished_runs(self, study: Study) -> None:
        planned = {run.name: run for run in study.runs}
        for folder in map(RunFolder, sorted(self.path.glob("runs/*"))):
            if not folder.finished:
                continue
            stored = folder.read_run()
            if stored.name not in planned:
                clash = f"the run {stored.name}, which this study lacks (its study.toml has it)"
            elif changes := differences(stored.table(), planned[stored.name].table()):
                key, (old, new) = next(iter(changes.items()))
                clash = f"results for {key.removeprefix('scene.')} = {show(old)}, not {show(new)}"
            else:
                continue
            raise InputError(f"--out: {self.path} holds {clash}; name another folder")
