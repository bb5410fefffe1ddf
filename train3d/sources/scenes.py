"""A scene, as one run uses it. `Recorded` answers the same questions of a dataset. No torch."""

from typing import ClassVar, Self

import numpy as np

from gazerig.common.settings import Settings
from gazerig.common.words import signed
from gazerig.geometry.vectors import norm
from gazerig.synth import Scene
from gazerig.synth.scene.sections import Rig

BRIGHT_PUPIL_LIGHT_MM = 15
"""A light within this distance of the lens makes the pupil brighter than the iris."""


class Lights(Settings):
    """What a pupil-glint tracker must know of a rig."""

    lights_mm: tuple[tuple[float, float, float], ...]
    bright_pupil: bool

    @classmethod
    def of(cls, rig: Rig) -> Self:
        is_near = bool(norm(np.array(rig.lights_mm)).max() < BRIGHT_PUPIL_LIGHT_MM)
        return cls(lights_mm=rig.lights_mm, bright_pupil=rig.bright_pupil and is_near)


class Rendered(Scene):
    folder: ClassVar[None] = None
    left_out: ClassVar[None] = None
    knows_origins: ClassVar[bool] = True

    @property
    def eyes(self) -> str:
        near, far = (f"{distance_mm / 10:g}" for distance_mm in self.distances_mm)
        return f"eyes at {near} cm" if near == far else f"eyes at {near}–{far} cm"

    @property
    def place(self) -> str:
        targets, depths = self.targets, ", ".join(map(signed, self.targets.depths_mm))
        how = {"planes": "at", "volume": "between"}.get(targets.layout, "on the screen, shifted by")
        where = "on the screen" if targets.use_screen and depths == "0" else f"{how} {depths} mm"
        return f"{self.eyes}, targets {where}"

    def training_people(self, samples: int) -> int:
        """The most that it can give."""
        return -(-samples // self.people.frames_each)

    def test_size(self, samples: int) -> tuple[int, int]:
        """The numbers of frames and of people."""
        return samples, -(-samples // self.people.frames_each)
