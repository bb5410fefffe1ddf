"""A trained fixation model: its training, its file and its maps."""

from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np
import torch

from gazerig.common.errors import InputError
from gazerig.common.images import read_image
from gazerig.common.tensor_file import read_tensors, write_tensors
from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.maps.grids import as_rgb, fixation_density, resized
from gazerig.implicit.maps.networks import (
    NETWORKS,
    PX_PER_DEG,
    SIZE_MULTIPLE,
    FixationNetwork,
    ResNetMaps,
)
from gazerig.implicit.viewings import OSIE_WIDTH_DEG, Viewings
from gazerig.train3d.config import Training
from gazerig.train3d.training.hardware import has_bfloat16, keep_freed_memory, pick_device
from gazerig.train3d.training.optimisers import pace, set_learning_rates

FORMAT = "gazerig-fixations-1"
PICTURES_A_STEP = 4
TARGET_SD_DEG = 0.6
LARGEST_DEG = 120


@dataclass(frozen=True)
class FixationModel:
    network: FixationNetwork
    trained_on: frozenset[str]
    """Digests of the training pictures, so that they are never taken for unseen ones."""

    @classmethod
    def train(
        cls,
        viewings: Viewings,
        kind: str = "resnet",
        weights_file: str | Path | None = None,
        epochs: int | None = None,
        seed: int = 0,
        on_progress: Callable[[float], None] = lambda share: None,
        training: Training | None = None,
    ) -> Self:
        if kind not in NETWORKS:
            raise InputError(f"--kind: {kind!r} is unknown; use {' or '.join(NETWORKS)}")
        if not (names := [name for name in viewings.training if len(viewings.of(name))]):
            raise InputError("training needs two pictures or more, as one is kept for the test")
        torch.manual_seed(seed)
        keep_freed_memory()
        rng, device, network = (
            np.random.default_rng(seed),
            pick_device(training or Training()),
            NETWORKS[kind](),
        )
        if isinstance(network, ResNetMaps):
            network.load_trunk(weights_file)
        network.to(device, memory_format=torch.channels_last)  # type: ignore[call-overload]
        optimiser = torch.optim.AdamW(network.parameter_groups(), network.learning_rate, fused=True)
        order = np.concatenate([rng.permutation(names) for _ in range(epochs or network.epochs)])
        steps = np.array_split(order, -(-len(order) // PICTURES_A_STEP))
        for step, chosen in enumerate(steps):
            set_learning_rates([optimiser], pace(step, len(steps), Training()))
            for batch in _batches(viewings, list(map(str, chosen)), rng):
                images = torch.as_tensor(np.stack([image for image, _ in batch]), device=device)
                with torch.autocast(device.type, torch.bfloat16, has_bfloat16(device)):
                    output = network(images)
                sides_px, cells = (
                    (images.shape[2], images.shape[1]),
                    (output.shape[2], output.shape[1]),
                )
                wanted = [
                    fixation_density(p, sides_px, TARGET_SD_DEG * PX_PER_DEG, cells)
                    for _, p in batch
                ]
                (network.loss(output, output.new_tensor(np.stack(wanted))) * len(batch)).backward()
            optimiser.step()
            optimiser.zero_grad()
            on_progress((step + 1) / len(steps))
        return cls(network.eval().cpu(), frozenset(map(viewings.picture_digest, names)))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        arrays, metadata = read_tensors(Path(path), "fixation model", [FORMAT])
        network = NETWORKS[metadata["kind"]]()
        network.load_state_dict({name: torch.tensor(each) for name, each in arrays.items()})
        return cls(network.eval(), frozenset(metadata["trained_on"].split()))

    def save(self, path: str | Path) -> None:
        weights = {name: each.numpy() for name, each in self.network.state_dict().items()}
        trained_on = " ".join(sorted(self.trained_on))
        metadata = {"format": FORMAT, "kind": self.network.kind, "trained_on": trained_on}
        write_tensors(Path(path), weights, metadata)

    @torch.no_grad()
    def weights(self, image: np.ndarray, longer_side_deg: float = OSIE_WIDTH_DEG) -> FloatArray:
        """A small grid, from an RGB picture."""
        scale = min(longer_side_deg, LARGEST_DEG) * PX_PER_DEG / max(image.shape[:2])
        output = self.network(torch.as_tensor(resized(image, scale, SIZE_MULTIPLE)[None]))
        return self.network.weights(output)[0].numpy()


def _batches(
    viewings: Viewings, names: list[str], rng: np.random.Generator
) -> list[list[tuple[np.ndarray, FloatArray]]]:
    """Pictures and their fixations at the networks' scale, half of them mirrored, by shape."""
    by_shape: dict[tuple[int, ...], list[tuple[np.ndarray, FloatArray]]] = {}
    for name in names:
        whole = as_rgb(read_image(viewings.images[name]))
        scale = min(PX_PER_DEG / viewings.px_per_deg, LARGEST_DEG * PX_PER_DEG / max(whole.shape))
        image = resized(whole, scale, SIZE_MULTIPLE)
        points_px = (viewings.points_px(name) + 0.5) * np.divide(
            image.shape[1::-1], whole.shape[1::-1]
        ) - 0.5
        if rng.random() < 0.5:
            image, points_px[:, 0] = image[:, ::-1], image.shape[1] - 1 - points_px[:, 0]
        by_shape.setdefault(image.shape, []).append((image, points_px))
    return list(by_shape.values())
