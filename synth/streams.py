"""Random numbers that are a function of the seed, the split, a purpose and an index.

A sample is therefore the same in any batch, order or thread, and a setting changes only the
draws that depend on it.
"""

import math
import zlib
from dataclasses import dataclass
from functools import lru_cache
from typing import Literal

import numpy as np
from numpy.typing import NDArray
from scipy.special import ndtri

from gazerig.geometry.vectors import FloatArray

type Split = Literal["train", "validation", "test"]
"""Each split has its own people and frames."""
type IndexArray = NDArray[np.int64]

TAIL_SD = 3.5
"""Normal draws stop here, so that every eye can be built. It costs 0.04% of the SD."""
WAVES = 8
GOLDEN_GAMMA = np.uint64(0x9E3779B97F4A7C15)


@dataclass(frozen=True)
class Streams:
    """Each draw has one row for each index, and then the given shape."""

    seed: int
    split: Split
    indices: IndexArray
    recording: int = 0

    def uniform(
        self, purpose: str, span: tuple[float, float] = (0, 1), shape: tuple[int, ...] = ()
    ) -> FloatArray:
        keys = _keys(self.seed, self.split, self.recording, purpose, math.prod(shape))
        bits = _splitmix(keys + self.indices.astype(np.uint64)[:, None] * GOLDEN_GAMMA)
        share = ((bits >> np.uint64(12)) + 0.5) * 2.0**-52
        return (span[0] + (span[1] - span[0]) * share).reshape(len(self.indices), *shape)

    def normal(self, purpose: str, shape: tuple[int, ...] = ()) -> FloatArray:
        return np.clip(ndtri(self.uniform(purpose, shape=shape)), -TAIL_SD, TAIL_SD)

    def wander(
        self, purpose: str, time_s: FloatArray, hertz: tuple[float, float], count: int
    ) -> FloatArray:
        """(..., count) Smooth curves through time, each about normal with an SD of 1."""
        shape = (count, WAVES)
        turns = self.uniform(f"{purpose} rate", hertz, shape) * time_s[:, None, None]
        waves = np.sin(2 * np.pi * (turns + self.uniform(f"{purpose} phase", shape=shape)))
        return np.clip(waves.sum(axis=-1) * math.sqrt(2 / WAVES), -TAIL_SD, TAIL_SD)

    def in_disc(self, purpose: str, shape: tuple[int, ...] = ()) -> FloatArray:
        """(..., 2) Points spread evenly over the unit disc."""
        radius = np.sqrt(self.uniform(f"{purpose} radius", shape=shape))
        angle = self.uniform(f"{purpose} angle", (0, 2 * np.pi), shape)
        return np.stack([radius * np.cos(angle), radius * np.sin(angle)], axis=-1)


@lru_cache(maxsize=1024)
def _keys(seed: int, split: Split, recording: int, purpose: str, count: int) -> NDArray[np.uint64]:
    spawn_key = (zlib.crc32(split.encode()) + recording, zlib.crc32(purpose.encode()))
    words = np.random.SeedSequence(seed, spawn_key=spawn_key).generate_state(count, np.uint64)
    return words.astype(np.uint64)


def _splitmix(state: NDArray[np.uint64]) -> NDArray[np.uint64]:
    """SplitMix64's output function. NumPy's generators cannot jump to many indices at once."""
    state = (state ^ (state >> np.uint64(30))) * np.uint64(0xBF58476D1CE4E5B9)
    state = (state ^ (state >> np.uint64(27))) * np.uint64(0x94D049BB133111EB)
    return state ^ (state >> np.uint64(31))
