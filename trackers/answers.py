"""What a user's tracker may answer with. No torch."""

from typing import Any

import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import Ray, unit
from gazerig.geometry.vectors import FloatArray, norm


def read_answer(answer: Any, frames: int, name: str, key: str = "") -> FloatArray:
    """(origin and unit direction, frames, eyes, 3), with NaN for whatever is not given."""
    shape, answer = (frames, 2, 3), getattr(answer, "rays", answer)
    parts = [np.full(shape, np.nan), answer]
    if isinstance(answer, Ray):
        parts = [answer.origin_mm, answer.direction]
    for part in (part for part in parts if np.shape(part) != shape):
        raise InputError(
            f"{name} gives {type(answer).__name__} of shape {np.shape(part)}",
            key=key,
            fix=f"return directions of shape (frames, eyes, 3), here {shape}, or such a Ray",
        )
    numbers = np.array(parts, float)
    origin_mm, direction = np.where(np.isfinite(numbers), numbers, np.nan)
    return np.array([origin_mm, unit_or_lost(direction)])


def unit_or_lost(direction: FloatArray) -> FloatArray:
    """Many trackers give zeros for an eye that they lost."""
    return unit(np.where(norm(direction)[..., None] > 0, direction, np.nan))
