"""A training's state, and the file that lets it carry on after being killed."""

import copy
import hashlib
import io
from dataclasses import dataclass, field
from pathlib import Path
from typing import Any, NamedTuple

import torch
from torch import Tensor, nn

from gazerig.common.folders import write_whole
from gazerig.train3d.network import GazeNetwork

DIGEST_BYTES = 32


class CurvePoint(NamedTuple):
    samples: int
    train_miss_mm: float
    """The mean since the last point."""
    validation_miss_mm: float


@dataclass
class TrainingState:
    network: GazeNetwork
    calibrations: nn.Parameter
    optimisers: list[torch.optim.Optimizer]
    recent_miss_mm: Tensor
    """Summed over the samples since the last validation."""
    step: int = 0
    samples: int = 0
    seconds: float = 0
    render_seconds: float = 0
    curve: list[CurvePoint] = field(default_factory=list)
    best_weights: dict[str, Tensor] = field(default_factory=dict)

    def record(self, validation_mm: float) -> None:
        if all(validation_mm < point.validation_miss_mm for point in self.curve):
            self.best_weights = copy.deepcopy(self.network.state_dict())
        since = self.samples - (self.curve[-1].samples if self.curve else 0)
        self.curve.append(
            CurvePoint(self.samples, self.recent_miss_mm.item() / since, validation_mm)
        )
        self.recent_miss_mm.zero_()

    def save(self, path: Path) -> None:
        stored: dict[str, Any] = vars(self) | {
            "network": self.network.state_dict(),
            "optimisers": [optimiser.state_dict() for optimiser in self.optimisers],
            "curve": [tuple(point) for point in self.curve],
            "dropout_stream": torch.get_rng_state(),
        }
        torch.save(stored, file := io.BytesIO())
        write_whole(path, hashlib.sha256(file.getbuffer()).digest() + file.getvalue())

    def restore(self, path: Path) -> None:
        """A file that is missing or damaged leaves the state at the start, which ends the same."""
        content = path.read_bytes() if path.exists() else b""
        if hashlib.sha256(content[DIGEST_BYTES:]).digest() != content[:DIGEST_BYTES]:
            return
        stored = torch.load(io.BytesIO(content[DIGEST_BYTES:]), "cpu", weights_only=True)
        self.network.load_state_dict(stored.pop("network"))
        for optimiser, state in zip(self.optimisers, stored.pop("optimisers"), strict=True):
            optimiser.load_state_dict(state)
        self.calibrations.data.copy_(stored.pop("calibrations").data)
        self.recent_miss_mm.copy_(stored.pop("recent_miss_mm"))
        self.curve = [CurvePoint(*point) for point in stored.pop("curve")]
        torch.set_rng_state(stored.pop("dropout_stream"))
        vars(self).update(stored)
