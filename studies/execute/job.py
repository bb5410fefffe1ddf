"""Doing jobs. Each is a training, and the tests of every run that shares it."""

import platform
import traceback
from collections.abc import Callable, Generator, Iterator
from contextlib import suppress
from functools import cache
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from filelock import FileLock

from gazerig import __version__
from gazerig.common.csv_file import to_csv
from gazerig.common.digests import look_again
from gazerig.common.errors import InputError
from gazerig.common.folders import write_whole, writing_whole
from gazerig.common.threads import usable_cores
from gazerig.implicit.library import ready_maps
from gazerig.studies.execute.examples import example_sheet
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.plan.provenance import changed_since
from gazerig.studies.plan.run import Data, Run, by_job
from gazerig.studies.store.folder import StudyFolder
from gazerig.synth.stage.memo import Memo
from gazerig.trackers.opening import open_method
from gazerig.trackers.scoring import evaluate
from gazerig.trackers.viewing import ByViewing
from gazerig.train3d.model_file import Model
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.opening import open_source
from gazerig.train3d.sources.source import Source
from gazerig.train3d.training.hardware import device_name, keep_freed_memory, pick_device
from gazerig.train3d.training.loop import train_in_turns

LIBRARIES = ("torch", "numba", "numpy", "scipy")


class Learnt(NamedTuple):
    model: Model | None
    examples: bytes
    record: dict[str, Any]


def execute(
    study: StudyFolder, runs: list[Run], on_progress: Callable[[int], None] = lambda samples: None
) -> dict[str, str]:
    """Returns why each run that failed did, as a full disk may have no room for that.

    Several jobs take turns, so that a picture which they share is drawn once.
    """
    torch.set_num_threads(runs[0].train.threads or 1)
    keep_freed_memory()
    failures, jobs = dict[str, str](), by_job(runs)
    memo = Memo() if len(runs) > 1 else None
    doing = {job: _do(study, own, memo, failures) for job, own in jobs.items()}
    done = dict.fromkeys(jobs, 0)
    while doing:
        job = min(doing, key=done.__getitem__)
        try:
            done[job] = next(doing[job])
        except StopIteration:
            done[job] = jobs[job][0].work
            del doing[job]
        on_progress(sum(done.values()))
    return failures


def _do(
    study: StudyFolder, runs: list[Run], memo: Memo | None, failures: dict[str, str]
) -> Iterator[int]:
    """Yields the work done so far."""

    def fail(names: list[str], error: Exception) -> None:
        is_plain = isinstance(error, InputError | OSError)
        reason = " ".join((str(error) if is_plain else f"{type(error).__name__}: {error}").split())
        for name in names:
            failures[name] = reason
            with suppress(OSError):
                write_whole(study.run(name).failure, f"{reason}\n\n{traceback.format_exc()}")

    try:
        study.unfinished.mkdir(exist_ok=True)
        with FileLock(study.unfinished / f"{runs[0].job}.lock"):
            if waiting := [run for run in runs if not study.run(run.name).finished]:
                _check_unchanged(waiting)
                learnt = yield from _learn(study, runs, memo)
            for count, run in enumerate(waiting):
                if not run.trains:
                    yield runs[0].work * count // len(waiting)
                try:
                    _finish(study, run, learnt, memo)
                except Exception as error:
                    fail([run.name], error)
    except Exception as error:
        fail([run.name for run in runs if not study.run(run.name).finished], error)


def _check_unchanged(runs: list[Run]) -> None:
    """A job may have waited for days since it was planned."""
    look_again()
    for changed in filter(None, map(changed_since, runs)):
        raise InputError(f"{changed} was changed after this run was planned; run the study again")


def _learn(study: StudyFolder, runs: list[Run], memo: Memo | None) -> Generator[int, None, Learnt]:
    run = runs[0]
    device = pick_device(run.train) if run.tracker.is_network else torch.device("cpu")
    record: dict[str, Any] = {
        "seed": run.seed,
        "device": device_name(device),
        "cores": usable_cores(),
        "threads": torch.get_num_threads(),
        "platform": platform.platform(),
        "versions": {"gazerig": __version__, "python": platform.python_version()}
        | {name: version(name) for name in LIBRARIES},
    }
    if not run.trains:
        model = Model.load(run.tracker.model, trust_code=True) if run.tracker.model else None
        if model:
            model.network.to(device)
        return Learnt(model, b"", record)
    for donor in (study.run(each.name) for each in runs):
        if (lent := donor.read_record()).get("job") == run.job and donor.is_whole(donor.model):
            model = Model.load(donor.model, trust_code=True)
            model.network.to(device)
            examples = donor.examples.read_bytes() if donor.is_whole(donor.examples) else b""
            return Learnt(model, examples, lent)

    checkpoint = study.unfinished / f"{run.job}.checkpoint"
    trained = yield from train_in_turns(
        run.data, run.network, run.train, run.seed, checkpoint, memo
    )
    record["frames_dropped"] = len(trained.data.dropped)
    record["weights"] = sum(parameter.numel() for parameter in trained.model.network.parameters())
    record["precision"] = "bfloat16" if trained.model.network.trains_in_bfloat16 else "float32"
    record["train_seconds"], record["render_seconds"] = trained.seconds, trained.render_seconds
    record["curve"] = [point._asdict() for point in trained.curve]
    return Learnt(trained.model, example_sheet(trained.first_batch), record)


def _finish(study: StudyFolder, run: Run, learnt: Learnt, memo: Memo | None) -> None:
    folder = study.run(run.name)
    network = learnt.model.network if learnt.model else None
    tables = _test(study, run, network, memo)
    errors = pd.concat(tables, names=["test_set", "row"]).droplevel("row").reset_index()
    write_whole(folder.errors, to_csv(errors))
    written = [folder.errors, folder.viewing] if run.viewing else [folder.errors]
    if learnt.model and run.trains:
        learnt.model.save(folder.model)
        write_whole(folder.curve, to_csv(pd.DataFrame(learnt.record["curve"])))
        written += [folder.model, folder.curve]
    if learnt.examples:
        write_whole(folder.examples, learnt.examples)
        written.append(folder.examples)
    tested = run.test_data[MAIN_TEST_SET]
    scene = tested.scene_table() if isinstance(tested, Recorded) else {}
    folder.finish(run, learnt.record | {"scene": scene}, written)


def _test(
    study: StudyFolder, run: Run, network: GazeNetwork | None, memo: Memo | None
) -> dict[str, pd.DataFrame]:
    method = open_method(run.tracker, network, run.calibration.method)
    if run.viewing:
        ready_maps(run.viewing, run.train)
        method = ByViewing(method, run.viewing)
    device = network.mean_calibration.device if network else torch.device("cpu")

    @cache
    def source(data: Data) -> Source:
        return open_source(
            data, run.network.crop_sizes, run.train.jitter, device, study.unfinished, memo
        )

    sets = {
        name: source(data).sittings(
            run.test, run.targets_shown, source(run.calibrated_in(name)), method.together
        )
        for name, data in run.test_data.items()
    }
    tables = evaluate(method, sets)
    if isinstance(method, ByViewing):
        with writing_whole(study.run(run.name).viewing) as file:
            np.savez_compressed(file, allow_pickle=False, **method.example)
    return tables
