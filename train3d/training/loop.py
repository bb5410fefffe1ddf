"""Training: section 3.4 of Lindén et al."""

import math
import time
from collections.abc import Callable, Generator
from dataclasses import dataclass, replace
from functools import partial
from pathlib import Path

import numpy as np
import torch
from torch import nn

from gazerig.common.errors import InputError
from gazerig.common.threads import usable_cores
from gazerig.geometry.vectors import norm
from gazerig.synth import Scene
from gazerig.synth.stage.memo import Memo
from gazerig.train3d.calibration import calibrate_network, encode, rays_by_frame
from gazerig.train3d.config import Network, Training
from gazerig.train3d.losses import miss_mm, penalties_mm
from gazerig.train3d.model_file import Model
from gazerig.train3d.network import GazeNetwork, Inputs, build_network
from gazerig.train3d.personal.checks import Usual
from gazerig.train3d.sight.familiar import Familiar
from gazerig.train3d.sight.judging import Sight
from gazerig.train3d.sight.viewer import shipped_viewer
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.opening import open_source
from gazerig.train3d.sources.order import prefetched, step_count
from gazerig.train3d.sources.source import Examples, TrainingData, track
from gazerig.train3d.training.checkpoint import CurvePoint, TrainingState
from gazerig.train3d.training.frame_edges import cut_by_frame
from gazerig.train3d.training.hardware import pick_device, speed_up
from gazerig.train3d.training.optimisers import make_optimisers, pace, set_learning_rates

SAVE_SECONDS = 20
MOST_SAVING_SHARE = 0.02
SAMPLE_FRAMES = 1000


class DivergedError(InputError):
    pass


@dataclass(frozen=True)
class Trained:
    model: Model
    """With the weights that missed least on the validation people."""
    curve: list[CurvePoint]
    seconds: float
    render_seconds: float
    first_batch: Inputs
    data: TrainingData


def train(
    data: Scene | Recorded,
    architecture: Network,
    config: Training,
    seed: int = 0,
    on_progress: Callable[[int], None] = lambda samples: None,
    checkpoint: Path | None = None,
    for_frames: bool = False,
) -> Trained:
    """With a checkpoint, it carries on from there, and ends as if it had never stopped.

    A dataset needs one, as its crops are cut into the same folder. A core that torch leaves free
    makes the next batches. `for_frames` prepares it for faces that a frame's edge cuts.
    """
    has_free_core = usable_cores() > torch.get_num_threads()
    steps = train_in_turns(
        data, architecture, config, seed, checkpoint, None, has_free_core, for_frames
    )
    while True:
        try:
            on_progress(next(steps))
        except StopIteration as stop:
            return stop.value


def train_in_turns(
    data: Scene | Recorded,
    architecture: Network,
    config: Training,
    seed: int,
    checkpoint: Path | None,
    memo: Memo | None,
    prefetch: bool = False,
    for_frames: bool = False,
) -> Generator[int, None, Trained]:
    """Yields the samples seen after each step. Others may train meanwhile, and change nothing."""
    device, folder = pick_device(config), checkpoint.parent if checkpoint else Path()
    source = open_source(data, architecture.crop_sizes, config.jitter, device, folder, memo)
    feed = source.training(config, seed, architecture.calibration_parameters > 0)
    first = next(feed.batches(0)).inputs
    torch.manual_seed(seed)
    network = build_network(architecture).to(device)
    speed_up(network, config, device)
    calibrations = nn.Parameter(network.mean_calibration.repeat(feed.people, 1, 1))
    optimisers = make_optimisers(network, calibrations, config)
    state = TrainingState(network, calibrations, optimisers, torch.zeros((), device=device))
    if checkpoint:
        state.restore(checkpoint)
    started, feed.clock.seconds = time.perf_counter() - state.seconds, state.render_seconds
    gpus = [] if device.type == "cpu" else [device]

    steps, save_at = step_count(config), state.seconds + SAVE_SECONDS
    shares = range(1, config.validations + 1)
    validation_steps = {math.ceil(steps * share / config.validations) for share in shares}
    batches = feed.batches(state.step)
    if for_frames:
        batches = (
            replace(
                batch, inputs=cut_by_frame(batch.inputs, architecture.crop_sizes.face, seed, step)
            )
            for step, batch in enumerate(batches, state.step)
        )
    for batch in prefetched(batches) if prefetch or gpus else batches:
        set_learning_rates(optimisers, pace(state.step, steps, config))
        _learn(state, batch, config)
        if validates := state.step in validation_steps:
            state.record(_validate(state, feed))
        state.seconds, state.render_seconds = time.perf_counter() - started, feed.clock.seconds
        if checkpoint and (validates or state.seconds > save_at):
            state.save(checkpoint)
            saving_seconds = time.perf_counter() - started - state.seconds
            save_at = state.seconds + max(SAVE_SECONDS, saving_seconds / MOST_SAVING_SHARE)
        paused = time.perf_counter()
        with torch.random.fork_rng(gpus):
            yield state.samples
        started += time.perf_counter() - paused

    network.load_state_dict(state.best_weights)
    best_mm = min(point.validation_miss_mm for point in state.curve)
    model = _with_limits(network.eval(), feed, min(SAMPLE_FRAMES, config.samples), best_mm)
    return Trained(model, state.curve, state.seconds, state.render_seconds, first, feed)


def _with_limits(network: GazeNetwork, data: TrainingData, frames: int, best_mm: float) -> Model:
    """Record what the network has seen and how well it did, so that it can refuse the rest."""
    footage, target_mm = data.sample(frames)
    assert target_mm is not None
    encoded = encode(network, footage)
    misses_deg = norm(rays_by_frame(encoded.rays()).miss_deg(target_mm))
    features = encoded.features.eyes.cpu().numpy()
    familiar = Familiar.of(shipped_viewer().view(footage.windows()), features, misses_deg)
    reach_mm = norm(target_mm - encoded.rough_origin_mm).mean()
    usual = Usual(miss_deg=math.degrees(best_mm / reach_mm), people=data.people)
    return Model(network, Sight(familiar=familiar), usual, data.known)


def _learn(state: TrainingState, batch: Examples, config: Training) -> None:
    prediction = state.network(batch.inputs, state.calibrations[batch.person])
    miss, crop = miss_mm(prediction, batch), state.network.config.crop_sizes.eye
    (miss + penalties_mm(prediction, batch, crop, config)).backward()
    for optimiser in state.optimisers:
        optimiser.step()
        optimiser.zero_grad()
    state.step += 1
    state.samples += len(batch.person)
    state.recent_miss_mm += miss.detach() * len(batch.person)


def _validate(state: TrainingState, data: TrainingData) -> float:
    network = state.network
    network.keep_population(state.calibrations)
    finite = all(weight.isfinite().all() for weight in (state.calibrations, *network.parameters()))
    validation_mm = validation_miss_mm(network.eval(), data) if finite else math.nan
    network.train()
    if not math.isfinite(validation_mm):
        raise DivergedError(f"diverged by sample {state.samples:,}; lower train.learning_rate")
    return float(validation_mm)


def validation_miss_mm(network: GazeNetwork, data: TrainingData) -> float:
    """The miss at the targets: as in a real collection, nothing else is there to select on."""
    found = track(partial(calibrate_network, network, "parameters"), {"": data.validation()})
    misses_mm = [t.rays.miss_mm(sitting.truth.target_mm) for _, sitting, t in found if t.rays]
    weights = None if data.by_person else list(map(len, misses_mm))
    return float(np.average([each.mean() for each in misses_mm], weights=weights))
