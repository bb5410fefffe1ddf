"""One job: a training, and the tests of every run that shares it."""

import platform
import traceback
from collections.abc import Callable
from contextlib import suppress
from importlib.metadata import version
from typing import Any, NamedTuple

import numpy as np
import pandas as pd
import torch
from filelock import FileLock

from gazerig import __version__
from gazerig.implicit.library import ready_maps
from gazerig.implicit.protocol import evaluate_implicit
from gazerig.studies.examples import example_sheet
from gazerig.studies.folder import StudyFolder
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.provenance import changed_since
from gazerig.studies.run import Run
from gazerig.synth import InputError, Scene
from gazerig.synth.csv_file import to_csv
from gazerig.synth.digests import look_again
from gazerig.synth.folders import write_whole, writing_whole
from gazerig.synth.threads import usable_cores
from gazerig.train3d.data import SceneData, TrainingData
from gazerig.train3d.evaluation import error_table, evaluate, without_shut_eyes
from gazerig.train3d.feature_trackers import track_features
from gazerig.train3d.hardware import device_name, keep_freed_memory, pick_device
from gazerig.train3d.model_file import Model
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.recorded.crops import CropStore
from gazerig.train3d.recorded.data import RecordedData
from gazerig.train3d.recorded.evaluation import evaluate_recorded
from gazerig.train3d.recorded.selection import Recorded
from gazerig.train3d.training import train

LIBRARIES = ("torch", "numba", "numpy", "scipy")


class Learnt(NamedTuple):
    model: Model | None
    examples: bytes
    record: dict[str, Any]


def execute(
    study: StudyFolder, runs: list[Run], on_progress: Callable[[int], None] = lambda samples: None
) -> dict[str, str]:
    """Returns why each run that failed did, as a full disk may have no room for that."""
    torch.set_num_threads(runs[0].train.threads or 1)
    keep_freed_memory()
    failures: dict[str, str] = {}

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
                learnt = _learn(study, runs, on_progress)
            for count, run in enumerate(waiting):
                if not run.trains:
                    on_progress(runs[0].work * count // len(waiting))
                try:
                    _finish(study, run, learnt)
                except Exception as error:
                    fail([run.name], error)
    except Exception as error:
        fail([run.name for run in runs if not study.run(run.name).finished], error)
    on_progress(runs[0].work)
    return failures


def _check_unchanged(runs: list[Run]) -> None:
    """A job may have waited for days since it was planned."""
    look_again()
    for changed in filter(None, map(changed_since, runs)):
        raise InputError(f"{changed} was changed after this run was planned; run the study again")


def _learn(study: StudyFolder, runs: list[Run], on_progress: Callable[[int], None]) -> Learnt:
    run = runs[0]
    device = pick_device(run.train) if run.trains else torch.device("cpu")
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
        return Learnt(None, b"", record)
    for donor in (study.run(each.name) for each in runs):
        if (lent := donor.read_record()).get("job") == run.job and donor.is_whole(donor.model):
            model = Model.load(donor.model, trust_code=True)
            model.network.to(device)
            examples = donor.examples.read_bytes() if donor.is_whole(donor.examples) else b""
            return Learnt(model, examples, lent)

    data: TrainingData
    if isinstance(run.data, Scene):
        data = SceneData(run.data, run.network, run.train, run.seed, device)
    else:
        sizes = run.network.crop_sizes
        data = RecordedData(run.data, sizes, run.train, run.seed, device, study.unfinished)
        record["frames_dropped"] = len(data.crops.dropped)
    examples = example_sheet(next(data.batches(0)).inputs)
    checkpoint = study.unfinished / f"{run.job}.checkpoint"
    trained = train(data, run.network, run.train, run.seed, on_progress, checkpoint)
    record["weights"] = sum(parameter.numel() for parameter in trained.model.network.parameters())
    record["precision"] = "bfloat16" if trained.model.network.trains_in_bfloat16 else "float32"
    record["train_seconds"], record["render_seconds"] = trained.seconds, trained.render_seconds
    record["curve"] = [point._asdict() for point in trained.curve]
    return Learnt(trained.model, examples, record)


def _finish(study: StudyFolder, run: Run, learnt: Learnt) -> None:
    folder = study.run(run.name)
    network = learnt.model.network if learnt.model else None
    tables = {name: _test(study, run, network, data) for name, data in run.test_data.items()}
    errors = pd.concat(tables, names=["test_set", "row"]).droplevel("row").reset_index()
    write_whole(folder.errors, to_csv(errors))
    written = [folder.errors, folder.viewing] if run.viewing else [folder.errors]
    if learnt.model:
        learnt.model.save(folder.model)
        write_whole(folder.curve, to_csv(pd.DataFrame(learnt.record["curve"])))
        written += [folder.model, folder.curve]
    if learnt.examples:
        write_whole(folder.examples, learnt.examples)
        written.append(folder.examples)
    folder.finish(run, learnt.record, written)


def _test(
    study: StudyFolder, run: Run, network: GazeNetwork | None, data: Scene | Recorded
) -> pd.DataFrame:
    count, seed = run.test.samples, run.test.seed
    if isinstance(data, Recorded):
        assert network
        sizes, device = run.network.crop_sizes, network.mean_calibration.device
        crops = CropStore.of(data.open(), sizes, run.train.jitter, study.unfinished, device)
        return evaluate_recorded(network, data, crops, run.test, run.calibration)
    if run.viewing:
        ready_maps(run.viewing, run.train)
        table, example = evaluate_implicit(run.tracker, network, run.viewing, data, count, seed)
        if data is run.test_data[MAIN_TEST_SET]:
            with writing_whole(study.run(run.name).viewing) as file:
                np.savez_compressed(file, allow_pickle=False, **example)
        table = without_shut_eyes(table, data, seed)
    elif network:
        table = evaluate(network, data, count, seed, run.calibration)
    else:
        tracked = track_features(run.tracker, data, count, seed, run.calibration)
        table = without_shut_eyes(error_table(tracked), data, seed)
    if run.tracker.kind == "regression":  # it gives a point, and its ray was made up to score that
        table[table.filter(regex="^(origin|direction|distance|ray)_").columns] = np.nan
    return table
