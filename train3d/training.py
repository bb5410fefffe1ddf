"""Training: section 3.4 of Lindén et al."""

import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path

import torch
from torch import nn

from gazerig.geometry.vectors import norm
from gazerig.synth import InputError, Scene
from gazerig.train3d.calibration import by_frame
from gazerig.train3d.calibration_checks import Usual
from gazerig.train3d.checkpoint import CurvePoint, TrainingState
from gazerig.train3d.config import Network, Training
from gazerig.train3d.data import SceneData, TrainingData
from gazerig.train3d.examples import Examples, prefetched, step_count
from gazerig.train3d.hardware import pick_device, speed_up
from gazerig.train3d.losses import miss_mm, penalties_mm
from gazerig.train3d.model_file import Model
from gazerig.train3d.network import GazeNetwork, build_network
from gazerig.train3d.optimisers import make_optimisers, pace, set_learning_rates
from gazerig.train3d.sight.familiar import Familiar
from gazerig.train3d.sight.judging import Sight
from gazerig.train3d.sight.viewer import shipped_viewer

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


def train(
    source: Scene | TrainingData,
    architecture: Network,
    config: Training,
    seed: int = 0,
    on_progress: Callable[[int], None] = lambda samples: None,
    checkpoint: Path | None = None,
) -> Trained:
    """With a checkpoint, it carries on from there, and ends as if it had never stopped."""
    device = pick_device(config)
    torch.manual_seed(seed)
    network = build_network(architecture).to(device)
    speed_up(network, config, device)
    data = (
        SceneData(source, architecture, config, seed, device)
        if isinstance(source, Scene)
        else source
    )
    calibrations = nn.Parameter(network.mean_calibration.repeat(data.people, 1, 1))
    optimisers = make_optimisers(network, calibrations, config)
    state = TrainingState(network, calibrations, optimisers, torch.zeros((), device=device))
    if checkpoint:
        state.restore(checkpoint)
    started, data.clock.seconds = time.perf_counter() - state.seconds, state.render_seconds

    steps, save_at = step_count(config), state.seconds + SAVE_SECONDS
    shares = range(1, config.validations + 1)
    validation_steps = {math.ceil(steps * share / config.validations) for share in shares}
    batches = data.batches(state.step)
    for batch in batches if device.type == "cpu" else prefetched(batches):
        set_learning_rates(optimisers, pace(state.step, steps, config))
        _learn(state, batch, config)
        if validates := state.step in validation_steps:
            state.record(_validate(state, data))
        state.seconds, state.render_seconds = time.perf_counter() - started, data.clock.seconds
        if checkpoint and (validates or state.seconds > save_at):
            state.save(checkpoint)
            saving_seconds = time.perf_counter() - started - state.seconds
            save_at = state.seconds + max(SAVE_SECONDS, saving_seconds / MOST_SAVING_SHARE)
        on_progress(state.samples)

    network.load_state_dict(state.best_weights)
    best_mm = min(point.validation_miss_mm for point in state.curve)
    model = _with_limits(network.eval(), data, min(SAMPLE_FRAMES, config.samples), best_mm)
    return Trained(model, state.curve, state.seconds, state.render_seconds)


def _with_limits(network: GazeNetwork, data: TrainingData, frames: int, best_mm: float) -> Model:
    """Record what the network has seen and how well it did, so that it can refuse the rest."""
    sample = data.sample(network, frames)
    reach_mm = norm(sample.target_mm - sample.frames.rough_origin_mm).mean()
    misses = by_frame(sample.frames.rays().miss_deg(sample.frames.by_eye(sample.target_mm)))
    features = sample.frames.features.eyes.cpu().numpy()
    familiar = Familiar.of(shipped_viewer().view(sample.windows), features, norm(misses))
    usual = Usual(miss_deg=math.degrees(best_mm / reach_mm), people=data.people)
    return Model(network, Sight(familiar=familiar), usual)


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
    validation_mm = data.validation_miss_mm(network.eval()) if finite else math.nan
    network.train()
    if not math.isfinite(validation_mm):
        raise DivergedError(f"diverged by sample {state.samples:,}; lower train.learning_rate")
    return float(validation_mm)
