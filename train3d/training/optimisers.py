"""The optimisers, and the learning-rate schedule."""

from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from gazerig.train3d.config import Training

WARM_UP_SHARE = 0.05
MUON_MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # as in torch.optim.Muon
NEWTON_SCHULZ_STEPS = 5
ADAM_UPDATE_RMS = 0.2
"""Muon's steps are scaled to this, so that it shares Adam's learning rate."""


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with each update's singular values set near 1 (Jordan et al., 2024).

    torch's own takes no convolutions, and works in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, weights: Iterable[Tensor], lr: float, weight_decay: float) -> None:
        super().__init__(weights, {"lr": lr, "weight_decay": weight_decay})

    @torch.no_grad()
    def step(self, closure: None = None) -> None:  # type: ignore[override]
        for group in self.param_groups:
            for weight in (weight for weight in group["params"] if weight.grad is not None):
                if not self.state[weight]:
                    self.state[weight]["momentum"] = torch.zeros_like(weight)
                momentum = self.state[weight]["momentum"].lerp_(weight.grad, 1 - MUON_MOMENTUM)
                update = orthogonalise(weight.grad.lerp(momentum, MUON_MOMENTUM).flatten(1))
                size = group["lr"] * ADAM_UPDATE_RMS * max(update.shape) ** 0.5
                weight.mul_(1 - group["lr"] * group["weight_decay"])
                weight.sub_(update.reshape(weight.shape), alpha=size)


def orthogonalise(matrix: Tensor) -> Tensor:
    """Newton-Schulz steps, composed on the small Gram matrix and applied to the wide one once."""
    if matrix.shape[0] > matrix.shape[1]:
        return orthogonalise(matrix.T).T
    a, b, c = NEWTON_SCHULZ
    matrix = matrix / (matrix.norm() + 1e-12)
    gram, transform = matrix @ matrix.T, torch.eye(len(matrix), device=matrix.device)
    for _ in range(NEWTON_SCHULZ_STEPS):
        step = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        step.diagonal().add_(a)
        gram, transform = step @ gram @ step, step @ transform
    return transform @ matrix


def make_optimisers(
    network: nn.Module, calibrations: nn.Parameter, config: Training
) -> list[torch.optim.Optimizer]:
    matrices = [p for p in network.parameters() if p.ndim > 1]
    # The first and last layers, with one input channel or a few outputs, stay with Adam.
    hidden = {p for p in matrices if config.optimiser == "muon" and min(p.shape[:2]) > 4}
    groups: list[dict[str, Any]] = [
        {"params": [p for p in matrices if p not in hidden], "weight_decay": config.weight_decay},
        {"params": [p for p in network.parameters() if p.ndim == 1]},
        {"params": [calibrations], "lr": config.calibration_learning_rate},
    ]
    adam = torch.optim.AdamW(groups, lr=config.learning_rate, weight_decay=0, fused=True)
    if not hidden:
        return [adam]
    return [
        adam,
        Muon([p for p in matrices if p in hidden], config.learning_rate, config.weight_decay),
    ]


def set_learning_rates(optimisers: list[torch.optim.Optimizer], share: float) -> None:
    for group in (group for optimiser in optimisers for group in optimiser.param_groups):
        group["lr"] = share * group.setdefault("peak_lr", group["lr"])


def pace(step: int, steps: int, config: Training) -> float:
    """The share of the peak learning rate at a step."""
    if config.schedule == "constant":
        return 1
    return min((step + 1) / (WARM_UP_SHARE * steps), (1 - step / steps) / (1 - WARM_UP_SHARE), 1)
