"""Training the viewer that gazerig ships: `make viewer`."""

from pathlib import Path

import numpy as np
import torch
from safetensors.torch import save
from torch import Tensor, nn

from gazerig.common.folders import write_whole
from gazerig.common.progress import progress
from gazerig.train3d.config import Training
from gazerig.train3d.sight.hard_cases import hard_cases
from gazerig.train3d.sight.viewer import WEIGHTS, Look, Outputs, Viewer
from gazerig.train3d.training.hardware import has_bfloat16, keep_freed_memory
from gazerig.train3d.training.optimisers import make_optimisers, pace, set_learning_rates

RIGS, FRAMES_EACH, EPOCHS = 1600, 96, 10
RECIPE = Training(batch_size=256, learning_rate=6e-3, weight_decay=0.02)


def teach_viewer(path: Path = WEIGHTS, rigs: int = RIGS, epochs: int = EPOCHS) -> None:
    torch.manual_seed(0)
    keep_freed_memory()
    viewer = Viewer()
    optimisers = make_optimisers(viewer, nn.Parameter(torch.zeros(0)), RECIPE)
    with progress({"render": rigs, "train": rigs * epochs}) as update:
        cases = []
        for seed in range(rigs):
            cases.append(hard_cases(FRAMES_EACH, seed))
            update("render", seed + 1)
        windows, *labels = map(np.concatenate, zip(*cases, strict=True))
        odds, traits = (torch.tensor(each).float() for each in labels)
        order = torch.cat([torch.randperm(len(windows)) for _ in range(epochs)])
        batches = order.split(RECIPE.batch_size)
        for step, rows in enumerate(batches):
            set_learning_rates(optimisers, pace(step, len(batches), RECIPE))
            with torch.autocast("cpu", torch.bfloat16, has_bfloat16(odds.device)):
                viewed = viewer(windows[rows.numpy()])
            _loss(viewed, odds[rows], traits[rows]).backward()
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
            update("train", rigs * epochs * (step + 1) // len(batches))
    write_whole(path, save({name: each.contiguous() for name, each in viewer.state_dict().items()}))


def _loss(viewed: Outputs, odds: Tensor, traits: Tensor) -> Tensor:
    """Only an open eye shows its traits."""
    misses, sds = viewed.traits - traits, viewed.trait_sds
    # The SDs follow the misses. If the misses were divided by them, a hard trait would be given up.
    misfit = 0.5 * nn.functional.huber_loss(viewed.traits, traits, reduction="none")
    misfit = misfit + 0.1 * (misses.detach() ** 2 / (2 * sds**2) + sds.log())
    is_open = odds[:, Look.OPEN, None]
    return nn.functional.cross_entropy(viewed.logits, odds) + (misfit * is_open).sum(dim=1).mean()


if __name__ == "__main__":
    torch.set_num_threads(1)
    teach_viewer()
