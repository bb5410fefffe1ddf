"""Training speed, side by side."""

import argparse
import multiprocessing
import os
import statistics
import tempfile
import time
from collections.abc import Callable
from concurrent.futures import ProcessPoolExecutor
from pathlib import Path
from typing import Any

import torch

from gazerig.common.settings import Table
from gazerig.studies.plan.study import PRESETS
from gazerig.synth import Scene
from gazerig.synth.recordings.writing import render_dataset
from gazerig.trackers.network import NetworkMethod
from gazerig.trackers.scoring import evaluate
from gazerig.train3d.config import EXTRA_JITTER, Calibration, Network, Testing, Training
from gazerig.train3d.losses import miss_mm
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.opening import open_source
from gazerig.train3d.sources.scene_frames import SceneSource
from gazerig.train3d.training.loop import train

SEED, CPU = 4711, torch.device("cpu")
SCENE = Scene.load("supplement", {"people.frames_each": 1})
ONE_VALIDATION = {"validations": 1, "validation_samples": 4}
PAPER_STEPS = 4
COMPILED_STEPS = {"quick": 200, "paper": 10}
SHAPE_KEYS = (
    "trunk",
    "eye_px",
    "eye_interocular_px",
    "window_mm",
    "face_px",
    "face_interocular_px",
    "head_width",
)


def alone(work: Callable[..., Any], calls: list[tuple[Any, ...]], at_once: int = 1) -> list[Any]:
    """Each in a new process, so that none inherits another's allocator or caches."""
    with ProcessPoolExecutor(
        at_once, multiprocessing.get_context("spawn"), max_tasks_per_child=1
    ) as pool:
        return list(pool.map(work, *zip(*calls, strict=True)))


def steady_rate(times: list[float], batch_size: int) -> float:
    return batch_size * (len(times) - 1) / (times[-1] - times[0])


def paper_rate(way: str) -> float:
    """The plain loop is given its batch ready made. gazerig's renders as it goes."""
    network = Network.parse(PRESETS["paper"]["network"])
    precision = {"precision": "float32"} if "float32" in way else {}
    config = Training.parse(
        PRESETS["paper"]["train"] | ONE_VALIDATION | precision | {"samples": 64 * (PAPER_STEPS + 1)}
    )
    times: list[float] = []
    if way != "a plain eager loop":
        train(SCENE, network, config, SEED, lambda samples: times.append(time.perf_counter()))
        return steady_rate(times[:-1], config.batch_size)
    model = GazeNetwork(network).to(memory_format=torch.contiguous_format)
    optimiser, batch = (
        torch.optim.Adam(model.parameters()),
        next(SceneSource(SCENE, network.crop_sizes).training(config, SEED, False).batches(0)),
    )
    for _ in range(PAPER_STEPS):
        optimiser.zero_grad()
        miss_mm(model(batch.inputs), batch).backward()
        optimiser.step()
        times.append(time.perf_counter())
    return steady_rate(times, config.batch_size)


def paper_network() -> None:
    ways = ["a plain eager loop", "gazerig", "gazerig, in float32"]
    rates = alone(paper_rate, [(way,) for way in ways])
    for way, rate in zip(ways, rates, strict=True):
        print(f"The paper's network, {way:22}{rate:6.1f} samples/s{rate / rates[0]:6.2f}×")


def first_step_and_rate(preset: str, compiled: bool) -> tuple[float, float]:
    """On one thread, as in a study, but on all of them for the paper's network."""
    table = PRESETS[preset]
    config = Training.parse(table.get("train", {}) | ONE_VALIDATION | {"compile": compiled})
    config = config.model_copy(update={"samples": config.batch_size * COMPILED_STEPS[preset]})
    if preset != "paper":
        torch.set_num_threads(1)
    times = [time.perf_counter()]
    with tempfile.TemporaryDirectory() as cache:
        os.environ["TORCHINDUCTOR_CACHE_DIR"] = cache
        network = Network.parse(table.get("network", {}))
        train(SCENE, network, config, SEED, lambda samples: times.append(time.perf_counter()))
    return times[1] - times[0], steady_rate(times[2:-1], config.batch_size)


def compiling() -> None:
    for preset in COMPILED_STEPS:
        (eager_s, eager), (compiled_s, compiled) = alone(
            first_step_and_rate, [(preset, False), (preset, True)]
        )
        print(
            f"train.compile, {preset:6}{eager:7.1f} to{compiled:7.1f} samples/s"
            f"{compiled / eager:6.2f}×, after {compiled_s - eager_s:.0f} s for each batch size"
        )


def files() -> None:
    torch.set_num_threads(1)
    network, scene = Network(), SCENE.changed({"people.frames_each": 50})
    config = Training.parse(EXTRA_JITTER["train"] | ONE_VALIDATION | {"samples": 4800})
    with tempfile.TemporaryDirectory() as folder:
        render_dataset(scene, 1000, Path(folder, "data"), SEED)
        started, recorded = time.perf_counter(), Recorded(folder=f"{folder}/data")
        open_source(recorded, network.crop_sizes, config.jitter, CPU, Path(folder))
        print(f"Cropping a dataset, once: {1000 / (time.perf_counter() - started):.0f} frames/s")
        seconds = [
            [
                train(
                    data, network, config, checkpoint=Path(folder, f"{n}-{data is scene}")
                ).seconds
                for data in (scene, recorded)
            ]
            for n in range(3)
        ]
    ratio = statistics.median(rendered / read for rendered, read in seconds)
    print(f"Training from its crops: {ratio:.2f}× the speed of training from the renderer")


def recipe_errors(network: Table, config: Table) -> tuple[float, float, float]:
    torch.set_num_threads(1)
    started = time.process_time()
    trained = train(SCENE, Network.parse(network), Training.parse(config), SEED)
    seconds = time.process_time() - started
    source = SceneSource(SCENE, trained.model.network.config.crop_sizes)
    sittings = source.sittings(Testing(seed=SEED), Calibration(points=0), source, True)
    errors = evaluate(NetworkMethod(trained.model.network), {"": sittings})[""]
    return seconds, errors["angle_error_deg"].mean(), errors["origin_error_mm"].mean()


def recipes() -> None:
    """All on the default network's trunks, crops and widths."""
    papers = {k: v for k, v in PRESETS["paper"]["network"].items() if k not in SHAPE_KEYS}
    theirs = PRESETS["paper"]["train"] | {"samples": Training().samples, "validation_samples": 1000}
    runs = {
        "the paper's recipe": (papers, theirs),
        "the same, with no dropout or extra jitter": (
            papers | {"dropout": 0},
            theirs | {"jitter": 0},
        ),
        "the default, on a quarter of the samples": ({}, {"samples": Training().samples // 4}),
        "the default, on half": ({}, {"samples": Training().samples // 2}),
    }
    for name, (seconds, angle_deg, origin_mm) in zip(
        runs, alone(recipe_errors, list(runs.values()), 2), strict=True
    ):
        print(f"{name:42}{seconds:5.0f} s{angle_deg:6.2f}°{origin_mm:6.1f} mm")


if __name__ == "__main__":
    PARTS = {"paper-network": paper_network, "files": files, "recipes": recipes}
    USUAL = list(PARTS)
    PARTS["compiling"] = compiling  # it needs a C++ compiler, and minutes for that alone
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("--only", action="append", choices=PARTS, help="may repeat")
    for part in parser.parse_args().only or USUAL:
        PARTS[part]()
