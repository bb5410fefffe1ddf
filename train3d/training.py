"""Training: section 3.4 of Lindén et al."""

import copy
import math
import time
from collections.abc import Callable
from dataclasses import dataclass
from typing import NamedTuple

import torch
from torch import nn
from torch.optim.lr_scheduler import LambdaLR

from gazerig.synth import InputError, Scene
from gazerig.train3d.config import Network, Training
from gazerig.train3d.data import SceneData, TrainingData
from gazerig.train3d.examples import prefetched, step_count
from gazerig.train3d.losses import miss_mm, penalties_mm
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.optimisers import make_optimisers, pace


class DivergedError(InputError):
    pass


class CurvePoint(NamedTuple):
    samples: int
    train_miss_mm: float
    """The mean since the last point."""
    validation_miss_mm: float


@dataclass(frozen=True)
class Trained:
    network: GazeNetwork
    """With the weights that missed least on the validation people."""
    curve: list[CurvePoint]
    seconds: float
    render_seconds: float


def pick_device(config: Training) -> torch.device:
    has_gpu = torch.cuda.is_available()
    if config.device == "cuda" and not has_gpu:
        raise InputError('train.device: torch finds no CUDA GPU here; use "auto" or "cpu"')
    return torch.device("cuda" if has_gpu and config.device != "cpu" else "cpu")


def train(
    source: Scene | TrainingData,
    architecture: Network,
    config: Training,
    seed: int = 0,
    on_progress: Callable[[int], None] = lambda samples: None,
) -> Trained:
    started, device = time.perf_counter(), pick_device(config)
    torch.manual_seed(seed)
    network = GazeNetwork(architecture).to(device)
    data = (
        SceneData(source, architecture, config, seed, device)
        if isinstance(source, Scene)
        else source
    )
    calibrations = nn.Parameter(network.mean_calibration.repeat(data.people, 1, 1))
    optimisers = make_optimisers(network, calibrations, config)
    steps = step_count(config)
    schedules = [LambdaLR(each, lambda step: pace(step, steps, config)) for each in optimisers]
    validation_steps = {
        math.ceil(steps * (n + 1) / config.validations) for n in range(config.validations)
    }

    batches = data.batches()
    curve: list[CurvePoint] = []
    best_weights, seen, recent_miss_mm = network.state_dict(), 0, torch.zeros((), device=device)
    for step, batch in enumerate(batches if device.type == "cpu" else prefetched(batches), 1):
        prediction = network(batch.inputs, calibrations[batch.person])
        miss = miss_mm(prediction, batch)
        (miss + penalties_mm(prediction, batch, architecture.crop_sizes.eye, config)).backward()
        for optimiser, schedule in zip(optimisers, schedules, strict=True):
            optimiser.step()
            optimiser.zero_grad()
            schedule.step()
        seen += len(batch.person)
        recent_miss_mm += miss.detach() * len(batch.person)
        on_progress(seen)

        if step in validation_steps:
            network.keep_population(calibrations)
            finite = all(
                weight.isfinite().all() for weight in (calibrations, *network.parameters())
            )
            validation_mm = data.validation_miss_mm(network.eval()) if finite else math.nan
            network.train()
            if not math.isfinite(validation_mm):
                raise DivergedError(f"diverged by sample {seen:,}; lower train.learning_rate")
            if all(validation_mm < point.validation_miss_mm for point in curve):
                best_weights = copy.deepcopy(network.state_dict())
            since = seen - (curve[-1].samples if curve else 0)
            curve.append(CurvePoint(seen, recent_miss_mm.item() / since, validation_mm))
            recent_miss_mm.zero_()

    network.load_state_dict(best_weights)
    return Trained(network.eval(), curve, time.perf_counter() - started, data.clock.seconds)
