"""Sending a study's jobs to Slurm as an array, through submitit."""

import re
import shlex
import shutil
import subprocess
from dataclasses import dataclass
from importlib.util import find_spec
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import BeforeValidator, Field

from gazerig.common.errors import InputError
from gazerig.common.folders import write_whole
from gazerig.common.settings import Settings, Whole, read_toml
from gazerig.studies.execute.pool import worker_environment
from gazerig.studies.plan.run import Run
from gazerig.studies.store.folder import StudyFolder

ARRAY_SIZE = 1000  # Slurm's default limit
MOST_TIMEOUTS = 100
Word = Annotated[str, Field(pattern=r"^[\w.,:&|*+=\[\]()-]+$")]


def _minutes(time: Any) -> Any:
    """Slurm's own forms: M, H:M:S and D-H[:M[:S]]. Its M:S is too easily meant as H:M."""
    if isinstance(time, int | float):
        return time
    if found := re.fullmatch(
        r"(\d+)-(\d+)(?::(\d+))?(?::(\d+))?|(\d+):(\d+):(\d+)|(\d+)", str(time)
    ):
        days, *clock = (int(part or 0) for part in found.groups())
        hours, minutes, seconds = (a + b for a, b in zip(clock[:3], clock[3:6], strict=True))
        return 1440 * days + 60 * hours + minutes + clock[6] + (seconds > 0)
    raise ValueError('write minutes, "HH:MM:SS" or "D-HH:MM:SS"')


class Cluster(Settings):
    partition: Word | None = None
    """Unset, the cluster's default."""
    gpus: Whole = Field(0, ge=0, le=1)
    """GPUs for each job: 0 or 1."""
    time: Annotated[Whole, BeforeValidator(_minutes)] = Field(60, ge=3)
    """Limit for each job: minutes, or `"HH:MM:SS"`. A job that reaches it is requeued."""
    cpus: Whole | None = Field(None, ge=1)
    """CPUs for each job. Unset, `train.threads`."""
    memory_gb: Whole | None = Field(None, ge=1)
    """Memory for each job."""
    account: Word | None = None
    """The account to charge."""
    qos: Word | None = None
    """Quality of service."""
    constraint: Word | None = None
    """Features that a node must have."""
    at_once: Whole = Field(256, ge=1)
    """Most jobs of the array that run together."""
    setup: tuple[str, ...] = ()
    """Shell lines that run before each job, such as `module load cuda`."""

    @classmethod
    def load(cls, path: str | Path, out: Path) -> Self:
        if not Path(path).is_file():
            raise InputError(
                f"--slurm: {path} is no file; give a TOML file with the partition and time"
            )
        cluster = cls.parse(read_toml(Path(path).resolve(), Path(path), "Slurm"), f"{path}: ")
        if not find_spec("submitit"):
            raise InputError(
                '--slurm: needs the extra: in the checkout, run pip install ".[slurm]"'
            )
        if not shutil.which("sbatch"):
            raise InputError(
                "--slurm: there is no sbatch here; run this on the cluster's login node"
            )
        if re.search(r"[%\\\n'\"]", str(out.resolve())):
            raise InputError("--out: Slurm cannot take a path with a quote, % or \\; name another")
        return cluster

    def submit(self, folder: StudyFolder, jobs: list[list[Run]]) -> None:
        import submitit

        executor = submitit.SlurmExecutor(folder.slurm.resolve(), max_num_timeout=MOST_TIMEOUTS)
        exports = [
            f"export {key}={shlex.quote(value)}" for key, value in worker_environment().items()
        ]
        options = {
            "job_name": "gazerig",
            "partition": self.partition,
            "time": self.time,
            "gres": f"gpu:{self.gpus}" if self.gpus else None,
            "cpus_per_task": self.cpus or max(runs[0].train.threads or 1 for runs in jobs),
            "mem": f"{self.memory_gb}G" if self.memory_gb else None,
            "account": self.account,
            "qos": self.qos,
            "constraint": self.constraint,
            "array_parallelism": self.at_once,
            "setup": [*self.setup, *exports],
            "additional_parameters": {"requeue": True},
            "stderr_to_stdout": True,
        }
        executor.update_parameters(
            **{key: value for key, value in options.items() if value is not None}
        )
        task = _Task(StudyFolder(folder.path.resolve()))
        for first in range(0, len(jobs), ARRAY_SIZE):
            some = jobs[first : first + ARRAY_SIZE]
            try:
                sent = executor.map_array(task, some)
            except submitit.core.utils.FailedJobError as error:
                reason = next((line for line in str(error).splitlines() if line.strip()), "")
                raise InputError(f"--slurm: sbatch refused the jobs: {reason}") from None
            for job, runs in zip(sent, some, strict=True):
                for run in (run for run in runs if not folder.run(run.name).finished):
                    folder.run(run.name).write_run(run)
                    write_whole(folder.run(run.name).slurm_job, job.job_id)


def queued_runs(folder: StudyFolder) -> set[str]:
    """Those whose job is waiting or running. submitit would ask accounting, which not all have."""
    sent = {
        r.path.name: r.slurm_job.read_text()
        for r in folder.runs
        if r.slurm_job.exists() and not r.finished
    }
    if not sent or not shutil.which("squeue"):
        return set()
    command = ["squeue", "--noheader", "--array", "--name=gazerig", "--format=%i"]
    listed = subprocess.run(command, capture_output=True, text=True, check=False)
    if listed.returncode:
        raise InputError(f"squeue cannot say which jobs are left: {listed.stderr.strip()}")
    alive = set(listed.stdout.split())
    return {name for name, job in sent.items() if job in alive}


@dataclass(frozen=True)
class _Task:
    folder: StudyFolder

    def __call__(self, runs: list[Run]) -> None:
        from gazerig.studies.execute.job import execute

        execute(self.folder, runs)

    def checkpoint(self, runs: list[Run]) -> Any:
        """submitit calls this when the job is pre-empted or out of time, and then requeues it."""
        from submitit.helpers import DelayedSubmission

        return DelayedSubmission(self, runs)
