"""The order in which training sees its samples."""

import math
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.synth.streams import IndexArray, Streams
from gazerig.train3d.config import Training


def step_count(config: Training) -> int:
    return math.ceil(config.samples / config.batch_size)


def batch_positions(config: Training, batches_at_a_time: int, start: int) -> Iterator[IndexArray]:
    """The edges of batches of nearly equal size, that hold exactly `config.samples` in all."""
    steps = step_count(config)
    for first in range(start, steps, batches_at_a_time):
        yield np.arange(first, min(first + batches_at_a_time, steps) + 1) * config.samples // steps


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


def prefetched[T](items: Iterator[T]) -> Iterator[T]:
    """Make each item on a second thread while the last one is in use."""
    with ThreadPoolExecutor(1) as pool:
        pending = pool.submit(next, items, None)
        while (item := pending.result()) is not None:
            pending = pool.submit(next, items, None)
            yield item


def jitter_offsets(config: Training, seed: int, positions: IndexArray) -> FloatArray:
    """By position, so that a repeated sample is jittered anew."""
    return config.jitter * Streams(seed, "train", positions).in_disc("jitter", (2,))
