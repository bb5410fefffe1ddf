"""Running a study: a process for each run, several at a time."""

import os
import subprocess
import sys
import threading
from collections.abc import Callable, Sequence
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


def run_all(
    runs: Sequence[Run], folder: StudyFolder, jobs: int, on_progress: Callable[[str, int], None]
) -> None:
    """A run that fails leaves its reason in its log, and the others go on."""
    jobs = min(jobs, len(runs))
    threads = max(usable_cores() // jobs, 1)
    # A worker imports what this process would, and nothing from the working directory besides.
    environment = KEEP_MEMORY | os.environ | {"PYTHONPATH": os.pathsep.join(sys.path)}
    stopping = threading.Event()

    def run_one(run: Run) -> None:
        target = folder.run(run.name)
        write_whole(target.settings, run.model_dump_json(indent=2, exclude_none=True))
        arguments = [str(target.path.resolve()), str(threads)]
        command = [sys.executable, "-P", "-m", "gazerig.studies.worker", *arguments]
        with (
            target.log.open("w") as log,
            subprocess.Popen(
                command, stdout=subprocess.PIPE, stderr=log, env=environment
            ) as worker,
        ):
            for line in worker.stdout or ():
                if stopping.is_set():
                    worker.kill()
                elif line.strip().isdigit():
                    on_progress(run.name, int(line))
            if worker.wait() < 0:
                print(f"stopped by signal {-worker.returncode}", file=log)

    pool = ThreadPoolExecutor(jobs)
    try:
        list(pool.map(run_one, runs))
    finally:
        stopping.set()
        pool.shutdown(cancel_futures=True)
