"""A synthetic person replays a real observer's scanpaths, at the pictures' true size."""

from dataclasses import dataclass
from functools import lru_cache
from typing import Self

import numpy as np

from gazerig.common.errors import InputError
from gazerig.common.images import image_size_px
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.implicit.config import Viewing
from gazerig.implicit.fitting import Angles
from gazerig.implicit.library import density, viewings_of
from gazerig.implicit.viewed import Viewed
from gazerig.synth.scene import Scene
from gazerig.synth.scene.placement import HEAD_RANGES, place_head

VIEWING_RECORDING = 2
"""After the test's own, and that of the calibration targets."""


@dataclass(frozen=True)
class Replay:
    observer: str
    pictures: list[str]
    sizes_deg: FloatArray
    gaze_deg: FloatArray
    """(frames, 2) The truth, which calibration never sees."""
    scene: Scene
    indices: range
    angles: Angles

    @classmethod
    def of(cls, viewing: Viewing, scene: Scene, seed: int, person: int) -> Self:
        viewings, angles = viewings_of(viewing), screen_angles(scene)
        shown = viewings.scanpath_pictures
        observer = list(shown)[person % len(shown)]
        if len(shown[observer]) < viewing.images:
            raise InputError(
                f"viewing.images: observer {observer} saw only {len(shown[observer])} test pictures"
            )
        pictures = (
            np.random.default_rng([seed, person, 1])
            .permutation(shown[observer])[: viewing.images]
            .tolist()
        )
        sizes_px = np.array([image_size_px(viewings.images[name]) for name in pictures])
        sizes_deg = np.degrees(2 * np.tan(np.radians(sizes_px / viewings.px_per_deg / 2)))
        shares = []
        for name, size_px in zip(pictures, sizes_px, strict=True):
            # The first fixation is where the last screen left the eye. The paper drops it too.
            path = viewings.of(name).query("observer == @observer").iloc[1:]
            ends = np.cumsum(
                np.maximum(path["duration_ms"], 1) if "duration_ms" in path else np.ones(len(path))
            )
            times = (np.arange(viewing.frames_each) + 0.5) / viewing.frames_each * np.max(ends)
            shares.append(
                (path[["x", "y"]].to_numpy()[np.searchsorted(ends, times)] + 0.5) / size_px
            )
        gaze_deg = ((np.array(shares) - 0.5) * sizes_deg[:, None]).reshape(-1, 2)

        widest_deg, frames = sizes_deg.max(axis=0), len(gaze_deg)
        targets = {"layout": "screen", "depths_mm": [0], "shared": True}
        looking = scene.changed(
            {
                "screen.size_mm": (widest_deg * angles.mm_per_deg).tolist(),
                "targets": targets | {"points": (gaze_deg / widest_deg + 0.5).clip(0, 1).tolist()},
                "people": {
                    "frames_each": frames,
                    "recording": scene.people.recording + VIEWING_RECORDING,
                },
            }
        )
        indices = range(person * frames, (person + 1) * frames)
        return cls(observer, pictures, sizes_deg, gaze_deg, looking, indices, angles)

    def viewed(self, viewing: Viewing) -> Viewed:
        densities = [density(viewing, name, self.observer) for name in self.pictures]
        picture = np.repeat(np.arange(len(self.pictures)), viewing.frames_each)
        return Viewed.of(densities, self.sizes_deg, picture)


@lru_cache(maxsize=8)
def screen_angles(scene: Scene) -> Angles:
    """As seen from the middle of the head's ranges."""
    middle = np.array([[np.mean(getattr(scene.head, name))] for name in HEAD_RANGES])
    screen = scene.screen.in_camera(scene.rig)
    return Angles(
        screen,
        float(norm(screen.point_mm(np.zeros(2)) - place_head(scene.rig, middle).position_mm[0])),
    )
