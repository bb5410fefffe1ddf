"""The study folder: what is stored where, and reading it back."""

import json
import shutil
import tomllib
from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path

import tomli_w

from gazerig.studies.run import Run
from gazerig.studies.schema import Outline
from gazerig.studies.study import Study
from gazerig.synth.folders import check_format, claim, write_whole
from gazerig.synth.settings import InputError, differences, show

KIND, FORMAT = "study", 1


class _File:
    """A path within a folder, as an attribute."""

    def __init__(self, name: str) -> None:
        self.name = name

    def __get__(self, folder: "RunFolder | StudyFolder", kind: type) -> Path:
        return folder.path / self.name


@dataclass(frozen=True)
class RunFolder:
    path: Path

    settings = _File("run.json")
    record = _File("record.json")
    """Timings, versions and hardware. It is written last, and marks the run as finished."""
    errors = _File("errors.csv")
    curve = _File("curve.csv")
    model = _File("model.safetensors")
    examples = _File("examples.png")
    viewing = _File("viewing.npz")
    failure = _File("failure.txt")
    """Why it stopped, on the first line, and then any traceback."""
    slurm_job = _File("slurm-job.txt")

    @property
    def finished(self) -> bool:
        return self.record.exists()

    def read_run(self) -> Run:
        try:
            return Run.parse(json.loads(self.settings.read_bytes()), f"{self.settings}: ")
        except (OSError, json.JSONDecodeError):
            raise InputError(
                f"{self.settings}: is damaged; delete its folder to run it again"
            ) from None

    def write_run(self, run: Run) -> None:
        write_whole(self.settings, run.model_dump_json(indent=2, exclude_none=True))

    def why_unfinished(self) -> str:
        if self.failure.exists():
            return self.failure.read_text("utf-8").partition("\n")[0]
        if self.slurm_job.exists():
            return f"it was sent to Slurm as job {self.slurm_job.read_text()}"
        return "it was interrupted; run the study again"


@dataclass(frozen=True)
class StudyFolder:
    path: Path

    report = _File("report.html")
    summary = _File("summary.csv")
    figures = _File("figures")
    tables = _File("tables")
    resolved = _File("study.toml")
    plan = _File("runs.json")
    """The name, arm and seed of each run that the study calls for."""
    slurm = _File("slurm")
    unfinished = _File("unfinished")
    """Checkpoints and crops, which go once every run is finished."""

    def run(self, name: str) -> RunFolder:
        return RunFolder(self.path / "runs" / name)

    @property
    def runs(self) -> list[RunFolder]:
        return [RunFolder(path) for path in sorted(self.path.glob("runs/*/"))]

    def read_outline(self) -> Outline:
        check_format(self.path, KIND, FORMAT)
        table = tomllib.loads(self.resolved.read_text("utf-8"))
        return Outline.parse(Outline.own_keys(table), f"{self.resolved}: ")

    def read_plan(self) -> dict[str, tuple[str, int]]:
        return {
            name: (arm, seed) for name, (arm, seed) in json.loads(self.plan.read_bytes()).items()
        }

    @contextmanager
    def holding(self) -> Iterator[None]:
        with claim(self.path, KIND, FORMAT):
            yield

    def adopt(self, study: Study, queued: set[str]) -> None:
        """The runs that are finished, or that Slurm still has, must all belong to the study."""
        planned = {run.name: run for run in study.runs}
        for folder in (f for f in self.runs if f.finished or f.path.name in queued):
            stored = folder.read_run()
            if stored.seed >= study.resolved["seeds"]:
                seeds = self.read_outline().seeds
                raise InputError(f"--out: {self.path} holds {seeds} seeds; add --seeds {seeds}")
            if stored.name not in planned:
                clash = f"the arm {stored.arm}, which this study lacks (its study.toml has it)"
            elif changes := differences(stored.table(), planned[stored.name].table()):
                key, (old, new) = next(iter(changes.items()))
                clash = f"results for {key.removeprefix('data.')} = {show(old)}, not {show(new)}"
                if "files." in key:
                    clash = f"results from before the {key.partition('.')[2]} was changed"
            else:
                continue
            raise InputError(f"--out: {self.path} holds {clash}; name another folder")
        write_whole(self.plan, json.dumps({run.name: [run.arm, run.seed] for run in study.runs}))
        write_whole(self.resolved, tomli_w.dumps(study.resolved))

    def tidy(self) -> None:
        shutil.rmtree(self.unfinished, ignore_errors=True)
