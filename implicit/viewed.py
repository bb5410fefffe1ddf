"""What one person was shown, laid out in degrees from the middle of each picture."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import cached_property
from typing import Self

import cv2
import numpy as np
from scipy.ndimage import map_coordinates

from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.maps.grids import as_density
from gazerig.synth.streams import IndexArray

CELL_DEG = 0.5
MARGIN_DEG = 6
BLUR_DEG = 0.5
"""The tracker's noise, and the map's doubt about where within an object people look."""
STRAY_SHARE = 0.05
"""Of fixations, which the map does not explain. They may be anywhere on or near the picture."""


@dataclass(frozen=True)
class Viewed:
    maps: FloatArray
    """(pictures, rows, columns) Each sums to 1, on a canvas of half-degree cells with a margin."""
    sizes_deg: FloatArray
    """(pictures, 2)"""
    picture: IndexArray
    """(frames,) Which was on the screen."""

    @classmethod
    def of(
        cls, densities: Sequence[np.ndarray], sizes_deg: FloatArray, picture: IndexArray
    ) -> Self:
        cells = 2 * np.maximum(np.round(sizes_deg / CELL_DEG / 2), 1).astype(int)
        spare = (cells.max(axis=0) - cells) // 2 + round(MARGIN_DEG / CELL_DEG)
        maps = [
            np.pad(
                as_density(density, (int(size[0]), int(size[1]))), [(down, down), (across, across)]
            )
            for density, size, (across, down) in zip(densities, cells, spare, strict=True)
        ]
        return cls(np.array(maps), sizes_deg, picture)

    @property
    def axes_deg(self) -> list[FloatArray]:
        """The cells' centres, across and then down."""
        return [(np.arange(count) - (count - 1) / 2) * CELL_DEG for count in self.maps.shape[:0:-1]]

    @property
    def information(self) -> float:
        """The mean KL divergence of a map from a blank one of its size, in nats."""
        cells = np.prod(2 * np.maximum(np.round(self.sizes_deg / CELL_DEG / 2), 1), axis=1)
        return float(
            ((self.maps * np.log(self.maps + 1e-12)).sum(axis=(1, 2)) + np.log(cells)).mean()
        )

    @property
    def moments_deg(self) -> tuple[FloatArray, FloatArray]:
        """The mean and SD, across and down, of the maps of the pictures shown."""
        pooled = self.maps[np.unique(self.picture)].mean(axis=0)
        margins = list(zip(self.axes_deg, (pooled.sum(axis=0), pooled.sum(axis=1)), strict=True))
        mean = np.array([axis @ shares for axis, shares in margins])
        return mean, np.sqrt([axis**2 @ shares for axis, shares in margins] - mean**2)

    def log_density(self, points_deg: FloatArray, picture: IndexArray) -> FloatArray:
        """Per square degree, at (..., points, 2) places in each point's own picture."""
        count, rows, columns = self.maps.shape
        last = np.array([columns, rows]) - 1
        cell = points_deg / CELL_DEG + last / 2
        kept = np.clip(cell, 0, last)
        stacked = self._log_maps.reshape(count * rows, columns)
        found = map_coordinates(stacked, [kept[..., 1] + picture * rows, kept[..., 0]], order=1)
        return found - CELL_DEG * np.abs(cell - kept).sum(axis=-1)  # still downhill off the canvas

    @cached_property
    def _log_maps(self) -> FloatArray:
        logs = []
        for cells, size_deg in zip(self.maps, self.sizes_deg, strict=True):
            across, down = (
                np.exp(-0.5 * (axis / (0.35 * side)) ** 2)
                for axis, side in zip(self.axes_deg, size_deg, strict=True)
            )
            mixed = (1 - STRAY_SHARE) * cv2.GaussianBlur(cells, (0, 0), BLUR_DEG / CELL_DEG)
            logs.append(
                np.log(
                    (mixed + STRAY_SHARE * as_density(np.outer(down, across))) / CELL_DEG**2 + 1e-20
                )
            )
        return np.array(logs)
