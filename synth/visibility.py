"""How much of the eyes a rig gets to see."""

from dataclasses import dataclass
from typing import Self

import numpy as np

from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.kernel.tile import Part
from gazerig.synth.labels import label
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.scene import Scene
from gazerig.synth.stage import Stage
from gazerig.synth.stage.glints import Glints

FRAMES = 500


@dataclass(frozen=True)
class Visibility:
    """Shares are of the eyes."""

    glint_shares: FloatArray
    """With no glint, one, and so on."""
    cut_share: float
    """With a lid over some of the pupil's rim."""
    iris_px: FloatArray
    """The 5th, 50th and 95th percentile of the iris's greatest width."""

    @classmethod
    def of(cls, scene: Scene, seed: int = 0) -> Self:
        everyone = scene.changed({"people.frames_each": 1})
        glints = Glints(stage := Stage(everyone, draw_poses(everyone, range(FRAMES), seed)))
        labels, sides = label(glints), scene.headset.sides
        counts = np.bincount(
            glints.seen[:, sides].sum(axis=2).ravel(), minlength=len(stage.lights_mm) + 1
        )
        rim = stage.camera.unproject(labels.pupil_outline_px[:, sides].reshape(FRAMES, -1, 2))
        is_cut = (glints.parts_at(rim) == Part.SKIN).reshape(FRAMES, len(sides), -1).any(axis=2)
        widths_px = norm(np.subtract(*np.split(labels.iris_outline_px[:, sides], 2, axis=2))).max(
            axis=2
        )
        return cls(
            counts / counts.sum(), float(is_cut.mean()), np.percentile(widths_px, [5, 50, 95])
        )

    def describe(self) -> list[str]:
        shares = ", ".join(
            f"{n} in {share:.0%}" for n, share in enumerate(self.glint_shares) if share
        )
        least, usual, most = self.iris_px
        return [
            f"Glints seen: {shares} of the eyes.",
            f"A lid cuts the pupil in {self.cut_share:.0%} of the eyes.",
            f"An iris is {usual:.0f} px across; nine in ten are {least:.0f} to {most:.0f} px.",
        ]
