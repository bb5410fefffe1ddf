"""A user's own tracker: any function or class that takes frames as `Tracker` does."""

import inspect
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gazerig.common.errors import InputError
from gazerig.common.own_code import blaming, load_own
from gazerig.geometry import Ray, unit
from gazerig.geometry.vectors import FloatArray, dot, norm
from gazerig.synth.recordings import Capture
from gazerig.trackers.protocol import Method, rough_origin_mm
from gazerig.train3d.sight.looking import in_batches
from gazerig.train3d.sources.source import Footage, Shown, Track, Tracked

KEY = "tracker.kind"
FRAMES_AT_A_TIME = 64


@dataclass(frozen=True)
class OwnMethod(Method):
    path: str

    def calibrate(self, shown: Shown) -> Track:
        """Each person gets a tracker of their own."""
        own = load_own(KEY, self.path)
        with blaming(KEY, self.path):
            tracker: Any = own() if inspect.isclass(own) else deepcopy(own)
            if shown.target_mm is not None:
                tracker.calibrate(list(shown.footage.captures()), shown.target_mm.copy())
        return partial(self._tracked, tracker)

    def _tracked(self, tracker: Any, test: Footage) -> Tracked:
        found = [
            self._some(tracker, some) for some in in_batches(test.captures(), FRAMES_AT_A_TIME)
        ]
        origin_mm, direction = np.concatenate(found).transpose(1, 0, 2, 3)
        direction = unit(np.where(norm(direction)[..., None] > 0, direction, np.nan))
        rough_mm = rough_origin_mm(test)
        if (dot(direction, rough_mm) > 0).sum() > (dot(direction, rough_mm) < 0).sum():
            raise InputError(
                f"most directions of {self.path} point away from the camera",
                key=KEY,
                fix="give them from the eye to the target, with z along the camera's view",
            )
        if np.isnan(origin_mm).all():
            return Tracked(rough_mm, direction=direction)
        return Tracked(rough_mm, Ray(origin_mm, direction))

    def _some(self, tracker: Any, captures: list[Capture]) -> FloatArray:
        """(frames, origin and direction, eyes, 3)"""
        with blaming(KEY, self.path):
            if hasattr(tracker, "predict_batch"):
                return self._read(tracker.predict_batch(captures), len(captures)).swapaxes(0, 1)
            predict = getattr(tracker, "predict", tracker)
            return np.array([self._read(predict(*capture)) for capture in captures])

    def _read(self, answer: Any, *frames: int) -> FloatArray:
        shape, answer = (*frames, 2, 3), getattr(answer, "rays", answer)
        unknown = np.full(shape, np.nan)
        if answer is None:
            return np.array([unknown, unknown])
        parts = (
            (answer.origin_mm, answer.direction) if isinstance(answer, Ray) else (unknown, answer)
        )
        for part in (part for part in parts if np.shape(part) != shape):
            raise InputError(
                f"{self.path} gives a {type(answer).__name__} of shape {np.shape(part)}",
                key=KEY,
                fix=f"return directions of shape {shape}, or a Ray of that shape",
            )
        numbers = np.array(parts, float)
        return np.where(np.isfinite(numbers), numbers, np.nan)
