"""Training examples, rendered as they are needed."""

import math
import time
import warnings
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor
from dataclasses import dataclass, field
from functools import cache
from itertools import pairwise
from typing import TypeVar

import numpy as np
import torch
from torch import Tensor

from gazerig.geometry import CropSizes, View
from gazerig.geometry.vectors import Array, FloatArray
from gazerig.synth import Crops, Scene, render_crops
from gazerig.synth.streams import IndexArray, Split, Streams
from gazerig.synth.threads import usable_cores
from gazerig.train3d.config import Training
from gazerig.train3d.network import Inputs

CHUNK_PIXELS = 6_000_000
"""Rendered at a time: enough to hide NumPy's overhead, and a bound on memory."""

T = TypeVar("T")


@dataclass(frozen=True)
class Examples:
    """All that training may know."""

    inputs: Inputs
    target_mm: Tensor
    """(batch, eyes, 3)"""
    iris_px: Tensor
    """(batch, eyes, 2) From the crop's centre; NaN without a label."""
    person: Tensor
    origin_mm: Tensor | None = None
    """(batch, eyes, 3) Only with `train.origin_weight`. Otherwise no eye's position is known."""


@dataclass
class Clock:
    seconds: float = 0


@cache
def rendering_device(device: torch.device) -> str:
    """The training's own GPU, if one sample can be drawn on it."""
    if device.type == "cpu":
        return "cpu"
    try:
        render_crops(Scene.load("nir"), [0], device=str(device))
    except Exception as error:  # a missing library, compiler or driver each raises its own kind
        warnings.warn(f"Rendering on all the CPU's cores, not on the GPU. {error}", stacklevel=1)
        return "cpu"
    return str(device)


@dataclass(frozen=True)
class Source:
    """One split of a scene, as one network sees it."""

    scene: Scene
    seed: int
    split: Split
    sizes: CropSizes
    device: torch.device
    clock: Clock = field(default_factory=Clock)
    """Time spent on rendering."""

    @property
    def chunk_samples(self) -> int:
        eye, face = self.sizes
        pixels = 2 * eye.width_px * eye.height_px + face.width_px * face.height_px
        return max(CHUNK_PIXELS // pixels, 1)

    def render(self, indices: IndexArray, offsets: FloatArray | None = None) -> Crops:
        started = time.perf_counter()
        crops = render_crops(
            self.scene,
            indices,
            self.seed,
            split=self.split,
            sizes=self.sizes,
            offsets=offsets,
            # Jobs on the CPU share its cores. One on a GPU needs them all to be kept fed.
            threads=torch.get_num_threads() if self.device.type == "cpu" else usable_cores(),
            device=rendering_device(self.device),
        )
        self.clock.seconds += time.perf_counter() - started
        return crops

    def examples(
        self,
        crops: Crops,
        rows: slice = slice(None),
        iris_px: FloatArray | None = None,
        origin_mm: FloatArray | None = None,
    ) -> Examples:
        def tensor(array: np.ndarray) -> Tensor:
            dtype = torch.float32 if array.dtype.kind == "f" else None
            return torch.tensor(array[rows], dtype=dtype, device=self.device)

        def grey(images: Array) -> Tensor:
            pixels = torch.as_tensor(images[rows], device=self.device)
            in_colour = self.scene.rig.spectrum == "visible"
            return pixels.float().mean(dim=-1).round().byte() if in_colour else pixels

        views = crops.normalisation.eyes
        inputs = Inputs(
            eyes=grey(crops.eyes),
            face=grey(crops.face),
            eye_views=View(tensor(views.view_from_cam), tensor(views.focal_px)),
            rough_distance_mm=tensor(crops.normalisation.rough_distance_mm),
        )
        if iris_px is None:
            iris_px = np.full((len(crops.eyes), 2, 2), np.nan)
        poses = crops.poses
        return Examples(
            inputs,
            tensor(poses.target_mm),
            tensor(iris_px),
            tensor(poses.person.indices),
            None if origin_mm is None else tensor(origin_mm),
        )


def step_count(config: Training) -> int:
    return math.ceil(config.samples / config.batch_size)


def batch_positions(config: Training, batches_at_a_time: int, start: int) -> Iterator[IndexArray]:
    """The edges of batches of nearly equal size, that hold exactly `config.samples` in all."""
    steps = step_count(config)
    for first in range(start, steps, batches_at_a_time):
        yield np.arange(first, min(first + batches_at_a_time, steps) + 1) * config.samples // steps


def training_batches(source: Source, config: Training, first_step: int = 0) -> Iterator[Examples]:
    at_a_time = max(source.chunk_samples // config.batch_size, 1)
    for edges in batch_positions(config, at_a_time, first_step):
        seen = np.arange(edges[0], edges[-1])
        # Jitter is drawn by position, so a repeated sample is jittered anew. Labels stay put.
        offsets = config.jitter * Streams(source.seed, "train", seen).in_disc("jitter", (2,))
        crops = source.render(shuffled(seen, config.set_size(source.scene), source.seed), offsets)
        labelled = crops.poses.frame.uniform("iris label", shape=(1, 1)) < config.iris_fraction
        iris_px = np.where(labelled, crops.normalisation.eyes.project(crops.poses.iris_mm), np.nan)
        origin_mm = crops.poses.true_ray.origin_mm if config.origin_weight else None
        for start, stop in pairwise(edges - edges[0]):
            yield source.examples(crops, slice(start, stop), iris_px, origin_mm)


def shuffled(positions: IndexArray, size: int, seed: int) -> IndexArray:
    """The sample at each position. Each epoch strides through the set, so no order is stored."""
    epochs, places = np.divmod(positions, size)
    indices = np.empty_like(positions)
    for epoch in np.unique(epochs):
        draw = Streams(seed, "train", epoch[None]).uniform
        stride = int(draw("stride", (0.2, 0.8))[0] * size)
        while math.gcd(stride, size) != 1:
            stride += 1
        start = int(draw("start")[0] * size)
        indices[epochs == epoch] = (start + stride * places[epochs == epoch]) % size
    return indices


def prefetched(items: Iterator[T]) -> Iterator[T]:
    """Make each item on a second thread while the last one is in use."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = pool.submit(next, items, None)
            yield item
