"""Running a study from start to report."""

import sys
from collections.abc import Callable, Mapping, Sequence
from dataclasses import replace
from pathlib import Path
from typing import Any

from gazerig.common.errors import InputError
from gazerig.common.progress import progress
from gazerig.common.settings import merge, nest
from gazerig.studies.analysis.results import Results
from gazerig.studies.execute.pool import Pool, usable_gpus
from gazerig.studies.execute.slurm import Cluster, queued_runs
from gazerig.studies.plan.run import Run, by_job
from gazerig.studies.plan.study import Study
from gazerig.studies.store.folder import StudyFolder


def _to_stderr(line: str) -> None:
    print(line, file=sys.stderr, flush=True)


def run_study(
    study: str | Path,
    out: str | Path,
    *,
    preset: str | None = None,
    seeds: int | None = None,
    changes: Mapping[str, Any] | None = None,
    vary: Mapping[str, Sequence[Any]] | None = None,
    jobs: int | None = None,
    slurm: str | Path | None = None,
    say: Callable[[str], None] = _to_stderr,
) -> Results:
    """What `gazerig study` does. A run that fails raises nothing, but is in `Results.failures`."""
    factors = {"vary": dict(vary)} if vary else {}
    chosen = merge(nest(changes or {}), factors, {} if seeds is None else {"seeds": seeds})
    plan, folder = Study.load(study, preset, chosen), StudyFolder(Path(out))
    if jobs is not None and (jobs < 1 or slurm):
        raise InputError("--jobs: give 1 or more, and not with --slurm, whose file has at_once")
    cluster = Cluster.load(slurm, folder.path) if slurm else None
    if any(run.viewing and not run.viewing.folder for run in plan.runs):
        say("note: with no viewing.folder, the pictures are generated and the viewers simulated")
    for note in plan.notes:
        say(f"note: {note}")

    with folder.holding():
        queued = queued_runs(folder)
        folder.adopt(plan, queued)
        waiting = _claim_waiting(folder, plan.runs, queued)
        in_slurm = f"; Slurm has {len(queued)}" if queued else ""
        say(f"{len(waiting)} of {len(plan.runs)} runs to do{in_slurm}")
        grouped, failures = _jobs(plan.runs, waiting), {}
        if grouped and cluster:
            cluster.submit(folder, list(grouped.values()))
            queued |= {run.name for run in waiting}
        elif grouped:
            pool = Pool(folder, grouped, jobs, usable_gpus(waiting))
            with progress(pool.work) as update:
                failures = pool.run(update)
        results = Results.read(folder)
        unfinished = {name: failures.get(name, why) for name, why in results.failures.items()}
        if not unfinished:
            folder.tidy()
        failures = {name: why for name, why in unfinished.items() if name not in queued}
        results = replace(
            results, failures=failures, queued=tuple(sorted(unfinished.keys() & queued))
        )
        from gazerig.studies.report.page import write_report  # Matplotlib is slow to import

        write_report(results)
    return results


def read_study(folder: str | Path) -> Results:
    """The stored results of a study, finished or not."""
    return Results.read(StudyFolder(Path(folder)))


def _claim_waiting(folder: StudyFolder, runs: Sequence[Run], queued: set[str]) -> list[Run]:
    """A run that failed in Slurm is reported by the command that collects it, and retried after."""
    waiting = []
    for run in runs:
        place = folder.run(run.name)
        if place.finished or run.name in queued:
            continue
        collected = place.slurm_job.exists() and place.failure.exists() and place.read_run() == run
        place.slurm_job.unlink(missing_ok=True)
        if not collected:
            place.failure.unlink(missing_ok=True)
            waiting.append(run)
    return waiting


def _jobs(runs: Sequence[Run], waiting: list[Run]) -> dict[str, list[Run]]:
    """The runs of each job, named by the first that waits. A finished one lends its network."""
    names = {run.job: run.name for run in reversed(waiting)}
    return {names[job]: own for job, own in by_job(runs).items() if job in names}
