"""The order in which training sees its samples."""

import math
from collections import deque
from collections.abc import Iterator
from concurrent.futures import ThreadPoolExecutor

import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.synth.streams import IndexArray, Streams
from gazerig.train3d.config import Training

ITEMS_AHEAD = 16
"""More batches than are rendered at a time."""


def step_count(config: Training) -> int:
    return math.ceil(config.samples / config.batch_size)


def batch_positions(config: Training, batches_at_a_time: int, start: int) -> Iterator[IndexArray]:
    """The edges of batches of nearly equal size, that hold exactly `config.samples` in all."""
    steps = step_count(config)
    # On the same boundaries wherever it starts, so that resumed trainings still share pictures.
    for first in range(start - start % batches_at_a_time, steps, batches_at_a_time):
        last = min(first + batches_at_a_time, steps)
        if last > start:
            yield np.arange(max(first, start), last + 1) * config.samples // steps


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
    """Make the next items on a second thread while this one is in use."""
    pool = ThreadPoolExecutor(1)
    try:
        pending = deque(pool.submit(next, items, None) for _ in range(ITEMS_AHEAD))
        while (item := pending.popleft().result()) is not None:
            pending.append(pool.submit(next, items, None))
            yield item
    finally:
        pool.shutdown(cancel_futures=True)


def jitter_offsets(config: Training, seed: int, positions: IndexArray) -> FloatArray:
    """By position, so that a repeated sample is jittered anew."""
    return config.jitter * Streams(seed, "train", positions).in_disc("jitter", (2,))
