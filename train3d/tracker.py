"""What `gazerig.Tracker` answers and warns with."""

from dataclasses import dataclass

import numpy as np
from numpy.typing import NDArray

from gazerig.geometry import Ray, Screen
from gazerig.geometry.vectors import FloatArray


class UncalibratedWarning(UserWarning):
    pass


class PoorCalibrationWarning(UncalibratedWarning):
    pass


@dataclass(frozen=True)
class Gaze:
    """In camera coordinates. Arrays are (eyes, ...), or (frames, eyes, ...) for a batch."""

    rays: Ray
    """NaN for an eye that cannot be tracked."""
    status: NDArray[np.object_]
    """For each eye, `ok` or why it has no ray."""
    dropped: dict[int, str]
    """Why each frame of a batch has no ray at all."""

    def on_screen(self, screen: Screen) -> FloatArray:
        """The mean of the tracked eyes' points, in the screen's pixels."""
        return np.ma.masked_invalid(screen.point_px(self.rays)).mean(axis=-2).filled(np.nan)
