"""Doing a study's jobs on this machine, in a pool of workers that may die."""

import json
import os
import subprocess
import sys
from collections import deque
from collections.abc import Callable, Mapping
from concurrent.futures import ThreadPoolExecutor
from contextlib import suppress
from itertools import batched
from threading import Condition

from gazerig.common.folders import write_whole
from gazerig.common.threads import usable_cores
from gazerig.studies.plan.run import Run, by_job
from gazerig.studies.store.folder import StudyFolder

ONE_BLAS_THREAD = {"OPENBLAS_NUM_THREADS": "1"}
MOST_TOGETHER = 6
"""Trainings in one worker's memory."""


def worker_environment() -> dict[str, str]:
    """A worker imports what this process would, and nothing from the working directory besides."""
    return ONE_BLAS_THREAD | {"PYTHONPATH": os.pathsep.join(map(os.path.abspath, sys.path))}


def wants_gpu(run: Run) -> bool:
    return run.trains and run.train.device != "cpu"


def usable_gpus(runs: list[Run]) -> list[str]:
    """As `CUDA_VISIBLE_DEVICES` names them; none if no run would use one."""
    wanting = {run.train for run in runs if wants_gpu(run)}
    if not wanting:
        return []
    from gazerig.train3d.training.hardware import pick_device, supported_gpus

    for config in wanting:
        pick_device(config)
    listed = os.environ.get("CUDA_VISIBLE_DEVICES")
    return [listed.split(",")[index] if listed else str(index) for index in supported_gpus()]


def bundled(jobs: Mapping[str, list[Run]], workers: int) -> dict[str, list[Run]]:
    """Jobs that share pictures, joined as far as that leaves no worker idle. The largest first."""
    most, alike = min(-(-len(jobs) // workers), MOST_TOGETHER), dict[str, list[str]]()
    for name, runs in jobs.items():
        alike.setdefault(runs[0].pictures, []).append(name)
    bundles = [some for names in alike.values() for some in batched(names, most)]
    return {
        some[0]: [run for name in some for run in jobs[name]]
        for some in sorted(bundles, key=len, reverse=True)
    }


class Pool:
    """By default one job runs on each GPU, or else on each core."""

    def __init__(
        self,
        folder: StudyFolder,
        jobs: Mapping[str, list[Run]],
        at_once: int | None,
        gpus: list[str],
    ) -> None:
        # Jobs with no use for a GPU follow in a pool of their own, so as not to queue for one.
        others = {name: runs for name, runs in jobs.items() if gpus and not wants_gpu(runs[0])}
        self.following = Pool(folder, others, at_once, []) if others else None
        jobs = {name: runs for name, runs in jobs.items() if name not in others}
        threads = max(runs[0].train.threads or 1 for runs in jobs.values())
        self.at_once = at_once or len(gpus) or max(usable_cores() // threads, 1)
        bundles = bundled(jobs, self.at_once)
        self.folder, self.gpus, self.waiting = folder, gpus, deque(bundles.items())
        # Five jobs on two cores end soonest if the last three share them, and so do unequal ones.
        odd = len(bundles) % self.at_once or int(len(bundles) < len(jobs))
        self.spare = 0 if at_once or gpus or len(bundles) < self.at_once else odd
        self.work: dict[str, int] = {
            name: sum(own[0].work for own in by_job(runs).values())
            for name, runs in bundles.items()
        } | (self.following.work if self.following else {})
        self.failures: dict[str, str] = {}
        self.workers: dict[int, subprocess.Popen[str]] = {}
        self.changed = Condition()

    def run(self, on_progress: Callable[[str, int], None]) -> dict[str, str]:
        """Returns why each run that failed did. The others go on."""
        slots = range(min(self.at_once + self.spare, len(self.waiting)))
        with ThreadPoolExecutor(len(slots)) as threads:
            try:
                list(threads.map(lambda slot: self._serve(slot, on_progress), slots))
            finally:
                with self.changed:
                    self.waiting.clear()
                    self.changed.notify_all()
                    while self.workers:
                        self.workers.popitem()[1].kill()
        return self.failures | (self.following.run(on_progress) if self.following else {})

    def _serve(self, slot: int, on_progress: Callable[[str, int], None]) -> None:
        while True:
            with self.changed:
                self.changed.wait_for(
                    lambda: slot < self.at_once or len(self.waiting) <= self.spare
                )
                if not self.waiting:
                    break
                name, runs = self.waiting.popleft()
                self.changed.notify_all()
                worker = self.workers[slot] = self.workers.get(slot) or self._start(slot)
            self._do(slot, worker, name, runs, on_progress)
        self._stop(slot)

    def _do(
        self,
        slot: int,
        worker: subprocess.Popen[str],
        name: str,
        runs: list[Run],
        on_progress: Callable[[str, int], None],
    ) -> None:
        assert worker.stdin
        assert worker.stdout
        with suppress(BrokenPipeError):
            print(json.dumps([run.table() for run in runs]), file=worker.stdin, flush=True)
        for answer in map(json.loads, worker.stdout):
            if isinstance(answer, dict):
                self.failures |= answer
                return
            on_progress(name, answer)
        code = worker.wait()
        if self._stop(slot):
            how = f"was stopped by signal {-code}" if code < 0 else f"crashed with exit code {code}"
            for run in (run for run in runs if not self.folder.run(run.name).finished):
                self.failures[run.name] = f"its process {how}"
                with suppress(OSError):
                    write_whole(self.folder.run(run.name).failure, self.failures[run.name])

    def _start(self, slot: int) -> subprocess.Popen[str]:
        environment = os.environ | worker_environment()
        if self.gpus:
            environment["CUDA_VISIBLE_DEVICES"] = self.gpus[slot % len(self.gpus)]
        command = [
            sys.executable,
            "-P",
            "-m",
            "gazerig.studies.execute.worker",
            str(self.folder.path.resolve()),
        ]
        # In a session of its own, Ctrl-C does not reach it, and so is not taken for a crash.
        return subprocess.Popen(
            command,
            stdin=subprocess.PIPE,
            stdout=subprocess.PIPE,
            env=environment,
            text=True,
            start_new_session=True,
        )

    def _stop(self, slot: int) -> bool:
        """False if the pool had stopped it already."""
        with self.changed:
            worker = self.workers.pop(slot, None)
        if worker:
            with suppress(BrokenPipeError), worker:
                worker.kill()
        return worker is not None
