"""The optimisers, and the learning-rate schedule."""

from collections import defaultdict
from collections.abc import Iterable
from typing import Any

import torch
from torch import Tensor, nn

from gazerig.train3d.config import Training

WARM_UP_SHARE = 0.05
MUON_MOMENTUM = 0.95
NEWTON_SCHULZ = (3.4445, -4.7750, 2.0315)  # as in torch.optim.Muon
NEWTON_SCHULZ_STEPS = 5
CONVOLUTION_GAIN = 4
"""Times the learning rate. Batch normalisation follows each, so it bears longer steps."""
WIDEST_FOR_MUON, WIDE_GAIN = 1024, 0.2
"""Muon's time grows with the cube of a layer's shorter side. A wider one takes short Adam steps."""
ADAM_UPDATE_RMS = 0.2
"""Muon's steps are scaled to this, so that it shares Adam's learning rate."""


class Muon(torch.optim.Optimizer):
    """Nesterov momentum with each update's singular values set near 1 (Jordan et al., 2024).

    torch's own takes no convolutions, and works in bfloat16, which most CPUs only emulate.
    """

    def __init__(self, weights: Iterable[Any], lr: float, weight_decay: float) -> None:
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

    def step_for(gram: Tensor) -> Tensor:
        step = torch.addmm(gram, gram, gram, beta=b, alpha=c)
        step.diagonal().add_(a)
        return step

    gram = matrix @ matrix.T
    transform = step = step_for(gram)
    for _ in range(NEWTON_SCHULZ_STEPS - 1):
        gram = step @ gram @ step
        step = step_for(gram)
        transform = step @ transform
    return transform @ matrix


def make_optimisers(
    network: nn.Module, calibrations: nn.Parameter, config: Training
) -> list[torch.optim.Optimizer]:
    """The first and last layers, with one input channel or a few outputs, stay with Adam."""
    rate, decay = config.learning_rate, config.weight_decay
    kinds: dict[str, list[Tensor]] = defaultdict(list)
    for weight in network.parameters():
        kinds[_kind(weight, config.optimiser == "muon")].append(weight)
    groups: list[dict[str, Any]] = [
        {"params": kinds["outer"], "weight_decay": decay},
        {"params": kinds["wide"], "weight_decay": decay, "lr": WIDE_GAIN * rate},
        {"params": kinds["vector"]},
        {"params": [calibrations], "lr": config.calibration_learning_rate},
    ]
    adam = torch.optim.AdamW(groups, lr=rate, weight_decay=0, fused=True)
    hidden = [
        {"params": kinds["dense"]},
        {"params": kinds["convolution"], "lr": CONVOLUTION_GAIN * rate},
    ]
    return [adam, Muon(hidden, rate, decay)] if config.optimiser == "muon" else [adam]


def _kind(weight: Tensor, with_muon: bool) -> str:
    if weight.ndim == 1:
        return "vector"
    if not with_muon:
        return "outer"
    is_outer = min(weight.shape[:2]) <= 4
    if weight.ndim > 2:
        return "outer" if is_outer else "convolution"
    outputs, inputs = weight.shape
    if is_outer:
        return "wide" if inputs > WIDEST_FOR_MUON else "outer"
    return "wide" if outputs > WIDEST_FOR_MUON else "dense"


def set_learning_rates(optimisers: list[torch.optim.Optimizer], share: float) -> None:
    for group in (group for optimiser in optimisers for group in optimiser.param_groups):
        group["lr"] = share * group.setdefault("peak_lr", group["lr"])


def pace(step: int, steps: int, config: Training) -> float:
    """The share of the peak learning rate at a step."""
    if config.schedule == "constant":
        return 1
    return min((step + 1) / (WARM_UP_SHARE * steps), (1 - step / steps) / (1 - WARM_UP_SHARE), 1)
