"""What a scene or a dataset gives: batches to train on, and sittings to test on."""

from __future__ import annotations

from collections.abc import Callable, Iterable, Iterator, Mapping, Sequence
from dataclasses import dataclass
from itertools import zip_longest
from types import MappingProxyType
from typing import TYPE_CHECKING, Any, NamedTuple, Protocol, Self

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from gazerig.geometry import LEFT, RIGHT, CropSizes, Ray, Screen
from gazerig.geometry.vectors import FloatArray, dot
from gazerig.synth import Scene
from gazerig.synth.recordings import Capture
from gazerig.train3d.config import Calibration, Testing, Training
from gazerig.train3d.sources.identity import Known
from gazerig.train3d.sources.scenes import Lights

if TYPE_CHECKING:  # scoring a table of predictions needs no torch
    from torch import Tensor

    from gazerig.train3d.network import Inputs

SHUT_MM = 1e-3
"""A lid opening of 0, but for rounding."""
ANATOMY = ("kappa_nasal_deg", "kappa_up_deg", "pupil_depth_mm", "iris_radius_mm")
type Columns = Mapping[str, Any]
"""For a table with a row for each eye: values that broadcast to (frames, eyes)."""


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


class Marks(NamedTuple):
    """The true features of (frames, eyes), for a tracker that is given them."""

    pupil_px: FloatArray
    glint_px: FloatArray
    """(frames, eyes, lights, 2)"""


class Footage(Protocol):
    """Frames as a tracker gets them: person by person, and as many of each."""

    def __hash__(self) -> int: ...

    @property
    def persons(self) -> range: ...

    @property
    def scene(self) -> Scene | None:
        """The rig and the population, if they are known."""

    @property
    def lights(self) -> Lights: ...

    def inputs(self) -> Iterator[Inputs]: ...

    def windows(self) -> np.ndarray:
        """(frames, eyes, height, width) For the viewer."""

    def captures(self) -> Iterator[Capture]: ...

    def marks(self) -> Marks: ...

    def unproject(self, points_px: FloatArray) -> FloatArray:
        """The rays through (frames, n, 2) points."""

    def detections_px(self) -> FloatArray: ...

    def cornea_distance_mm(self) -> FloatArray:
        """(frames, eyes) For a tracker with one light, which cannot tell. NaN if not known."""


class Shown(NamedTuple):
    """What people looked at to calibrate."""

    footage: Footage
    target_mm: FloatArray | None
    """(frames, eyes, 3) With None there are no frames, and the footage only says where and who."""


class Truth(NamedTuple):
    """Arrays are (frames, eyes, ...), and NaN where a dataset does not say."""

    target_mm: FloatArray
    """Where the eye looked. Validation is part of training, and has the recorded targets."""
    rays: Ray
    eye_mm: FloatArray
    """Where angles are seen from."""
    is_shut: NDArray[np.bool_]
    columns: Columns
    screen_bounds_mm: FloatArray | None = None
    sides: Sequence[int] = (LEFT, RIGHT)
    """The eyes that the camera sees, which alone are scored."""


def target_columns(target_mm: FloatArray, screen: Screen | None) -> Columns:
    """A number that only equal targets share, and their places as shares of the screen."""
    places = pd.DataFrame(target_mm.reshape(-1, 3).round(2) + 0)
    keys = pd.util.hash_pandas_object(places, index=False).to_numpy()
    columns = {"target_key": keys.reshape(target_mm.shape[:-1])}
    if screen:
        for name, edge_mm in {"across": screen.across_mm, "down": screen.down_mm}.items():
            reach_mm2 = dot(target_mm - screen.corner_mm, edge_mm)
            columns[f"screen_{name}"] = reach_mm2 / dot(edge_mm, edge_mm)
    return columns


class Sitting(NamedTuple):
    shown: Shown
    test: Footage | None
    """None for frames that cannot be read."""
    truth: Truth
    """For the scorer alone."""


class Tracked(NamedTuple):
    """Arrays are (frames, eyes, 3), and NaN for an eye that was lost. One of three is given."""

    rough_origin_mm: FloatArray
    rays: Ray | None = None
    direction: FloatArray | None = None
    point_mm: FloatArray | None = None
    fitted: Columns = MappingProxyType({})
    """The personal parameters."""
    notes: Columns = MappingProxyType({})


type Track = Callable[[Footage], Tracked]


class TrainingData(Protocol):
    people: int
    clock: Clock
    known: Known
    dropped: dict[int, str]
    """Why each unusable frame of a dataset is."""
    by_person: bool
    """Whether each validation sitting counts equally, rather than each frame."""

    def batches(self, first_step: int) -> Iterator[Examples]: ...

    def validation(self) -> Iterator[Sitting]: ...

    def sample(self, count: int) -> Shown:
        """Up to `count` frames like the training's, person by person, of as many as there are."""

    def faces(self, count: int, sizes: CropSizes) -> Iterator[Inputs]:
        """Up to `count` of the training's, cut about the best eye points that there are."""


class Source(Protocol):
    def training(self, config: Training, seed: int, is_personal: bool) -> TrainingData: ...

    def sittings(
        self, test: Testing, calibration: Calibration, shown_in: Self, together: bool
    ) -> Iterator[Sitting]:
        """People calibrate in `shown_in`, if it has them. `together` lets several sit at once."""


def track(
    calibrate: Callable[[Shown], Track], sets: Mapping[str, Iterable[Sitting]]
) -> Iterator[tuple[str, Sitting, Tracked]]:
    """Calibrate each person once, and then track them in each set: section 4.1 of Lindén et al."""
    for sittings in zip_longest(*sets.values()):
        calibrated_on = None
        for name, sitting in zip(sets, sittings, strict=True):
            if sitting and not sitting.test:
                lost = np.full(sitting.truth.target_mm.shape, np.nan)
                yield name, sitting, Tracked(lost, Ray(lost, lost))
            elif sitting:
                if sitting.shown.footage != calibrated_on:
                    tracker, calibrated_on = calibrate(sitting.shown), sitting.shown.footage
                yield name, sitting, tracker(sitting.test)
