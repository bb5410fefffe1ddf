"""A user's own tracker: a function of captures, or a class with the methods of `Tracker`."""

import inspect
from collections.abc import Callable
from copy import deepcopy
from dataclasses import dataclass
from functools import partial
from typing import Any

import numpy as np

from gazerig.common.errors import InputError
from gazerig.common.own_code import blaming, load_own
from gazerig.geometry import Ray
from gazerig.geometry.vectors import dot
from gazerig.synth.recordings import Capture
from gazerig.trackers.answers import read_answer
from gazerig.trackers.protocol import Method, rough_origin_mm
from gazerig.train3d.frames import in_batches
from gazerig.train3d.sources.source import Footage, Shown, Track, Tracked

KEY = "tracker.kind"


@dataclass(frozen=True)
class OwnMethod(Method):
    path: str

    def calibrate(self, shown: Shown) -> Track:
        """Each person gets a tracker of their own."""
        own = load_own(KEY, self.path)
        with blaming(KEY, self.path):
            tracker: Any = own() if inspect.isclass(own) else own
            if shown.target_mm is not None:
                tracker = deepcopy(own) if tracker is own else tracker
                tracker.calibrate(list(shown.footage.captures()), shown.target_mm.copy())
        return partial(self._tracked, getattr(tracker, "predict_batch", tracker))

    def _tracked(self, predict: Callable[[list[Capture]], Any], test: Footage) -> Tracked:
        with blaming(KEY, self.path):
            found = [
                read_answer(predict(some), len(some), self.path, KEY)
                for some in in_batches(test.captures())
            ]
        origin_mm, direction = np.concatenate(found, axis=1)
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
