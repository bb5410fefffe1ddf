"""Running a study: a process for each training, several at a time."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Hashable, Mapping, Sequence
from concurrent.futures import ThreadPoolExecutor

from gazerig.studies.folder import StudyFolder
from gazerig.studies.study import Run
from gazerig.synth.folders import write_whole
from gazerig.synth.threads import usable_cores

# By default glibc hands each large tensor's memory back, and faults it in again at the next step.
KEEP_MEMORY = {"MALLOC_MMAP_THRESHOLD_": str(2**30), "MALLOC_TRIM_THRESHOLD_": str(2**30)}


def default_jobs(runs: Sequence[Run]) -> int:
    """One run a core. A GPU takes one run at a time, with every core rendering for it."""
    from gazerig.train3d.training import pick_device

    on_gpu = [pick_device(run.train).type == "cuda" for run in runs]
    return 1 if any(on_gpu) else usable_cores()


def pending(runs: Sequence[Run], folder: StudyFolder) -> dict[str, list[Run]]:
    """The runs that share each training, named by the first of them that is not finished."""
    sharing: dict[Hashable, list[Run]] = {}
    for run in runs:
        sharing.setdefault(run.training, []).append(run)
    named = {}
    for group in sharing.values():
        if waiting := [run for run in group if not folder.run(run.name).finished]:
            named[waiting[0].name] = group
    return named


def run_all(
    groups: Mapping[str, list[Run]],
    folder: StudyFolder,
    jobs: int,
    on_progress: Callable[[str, int], None],
) -> None:
    """A run that fails leaves its reason in its log, and the others go on."""
    jobs = min(jobs, len(groups))
    threads = max(usable_cores() // jobs, 1)
    # A worker imports what this process would, and nothing from the working directory besides.
    environment = KEEP_MEMORY | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    stopping = threading.Event()

    def run_group(name: str) -> None:
        targets = [folder.run(run.name) for run in groups[name]]
        for run, target in zip(groups[name], targets, strict=True):
            if not target.finished:
                write_whole(target.settings, run.model_dump_json(indent=2, exclude_none=True))
        arguments = [str(threads), *(str(target.path.resolve()) for target in targets)]
        command = [sys.executable, "-P", "-m", "gazerig.studies.worker", *arguments]
        with (
            folder.run(name).log.open("w") as log,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=environment
            ) as worker,
        ):
            for line in worker.stdout or ():
                if stopping.is_set():
                    worker.kill()
                elif line.strip().isdigit():
                    on_progress(name, int(line))
            if worker.wait() < 0:
                print(f"stopped by signal {-worker.returncode}", file=log)
        for target in targets:
            if not target.finished:
                write_whole(target.log, folder.run(name).log.read_bytes())

    pool = ThreadPoolExecutor(jobs)
    try:
        list(pool.map(run_group, groups))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
