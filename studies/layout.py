"""Whether a target layout pins down the gaze origin, found with no training.

Each origin is put at k times the eye's true distance. The best direction from there is fitted as a
smooth function of the true direction, seen with noise. If that misses the targets no more than it
does at k = 1, no loss on these targets can tell the two apart.
"""

from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.polynomial.legendre import legvander2d

from gazerig.common.errors import InputError
from gazerig.geometry import Ray, gaze_outputs, gaze_ray
from gazerig.geometry.normalisation import normalise_rays
from gazerig.geometry.vectors import FloatArray, dot, norm, unit
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.scene import Scene
from gazerig.synth.scene.sections import Targets

SAMPLES, DEGREE, REWEIGHTINGS = 2500, 5, 4
NOISE_DEG = 0.5
SCALES = 1 + 0.4 * np.linspace(-1, 1, 41) * np.abs(np.linspace(-1, 1, 41))
"""Out to the distance hinge, and closest together near the truth."""
TOLERANCE = 0.05
PINNED_WITHIN = 0.1


@dataclass(frozen=True)
class LayoutCheck:
    miss_mm: FloatArray
    """The least mean miss at each of `SCALES`."""
    distance_mm: float
    """The mean true distance to the eye."""
    targets: Targets

    @classmethod
    def of(cls, scene: Scene, noise_deg: float = NOISE_DEG, seed: int = 0) -> Self:
        if not 0.01 <= noise_deg <= 10:
            raise InputError(f"--noise-deg: {noise_deg:g} is out of range; use 0.01 to 10")
        scene.need_face("the check of the network's gaze origin")
        poses = draw_poses(scene.changed({"people.frames_each": 1}), range(SAMPLES), seed)
        true, target_mm = poses.true_ray, poses.target_mm
        views = normalise_rays(unit(true.origin_mm)).eyes
        origin_px, direction_2d, distance_mm = gaze_outputs(views, true)
        noise = np.radians(noise_deg) * poses.frame.normal("direction noise", (2, 2))
        seen = (np.arctan(direction_2d) + noise).reshape(-1, 2)
        across, down = (2 * (seen - seen.min(axis=0)) / np.ptp(seen, axis=0) - 1).T
        terms = legvander2d(across, down, [DEGREE] * 2)
        terms = terms[:, np.add.outer(range(DEGREE + 1), range(DEGREE + 1)).ravel() <= DEGREE]

        def least_miss_mm(scale: float) -> float:
            origin_mm = scale * true.origin_mm
            wanted = gaze_outputs(views, Ray.through(origin_mm, target_mm)).direction_2d.reshape(
                -1, 2
            )
            lever_mm2 = dot(target_mm - origin_mm, unit(origin_mm)).ravel() ** 2
            miss_mm = np.ones(len(terms))
            for _ in range(REWEIGHTINGS):  # from least squares toward the least mean miss
                weighted = terms.T * lever_mm2 / np.maximum(miss_mm, 0.1 * miss_mm.mean())
                fitted = terms @ np.linalg.lstsq(weighted @ terms, weighted @ wanted)[0]
                ray = gaze_ray(views, origin_px, fitted.reshape(-1, 2, 2), scale * distance_mm)
                miss_mm = ray.miss_mm(target_mm).ravel()
            return miss_mm.mean()

        misses_mm = np.array(list(map(least_miss_mm, SCALES)))
        return cls(misses_mm, float(norm(true.origin_mm).mean()), scene.targets)

    @property
    def limit_mm(self) -> float:
        return (1 + TOLERANCE) * float(np.interp(1, SCALES, self.miss_mm))

    @property
    def scale_range(self) -> tuple[float, float]:
        """The least and greatest k whose miss is within the tolerance of the true distance's."""
        fine = np.linspace(SCALES[0], SCALES[-1], 801)
        within = fine[np.interp(fine, SCALES, self.miss_mm) <= self.limit_mm]
        return float(within[0]), float(within[-1])

    @property
    def pins_origin(self) -> bool:
        return all(abs(scale - 1) <= PINNED_WITHIN for scale in self.scale_range)

    @property
    def verdict(self) -> str:
        return f"This layout {'pins' if self.pins_origin else 'does not pin'} down the gaze origin"

    def describe(self) -> list[str]:
        low, high = self.scale_range
        beyond = ", and perhaps beyond" if {low, high} & {SCALES[0], SCALES[-1]} else ""
        lines = [
            f"{self.verdict}."
            if self.pins_origin
            else f"{self.verdict}: spread the targets in depth.",
            f"With the eyes at {self.distance_mm:.0f} mm, the data cannot tell apart distances "
            f"from {low * self.distance_mm:.0f} to {high * self.distance_mm:.0f} mm "
            f"({low - 1:+.1%} to {high - 1:+.1%}){beyond}.",
        ]
        if self.pins_origin and len(set(self.targets.depths_mm)) == 1:
            lines.append(
                "With one plane, that rests on the head's movement, and holds only as far as the "
                "images do not show where the head is. Several depths are safer."
            )
        if self.targets.shared:
            lines.append(
                "Both eyes share a target here. This check takes one eye at a time, so it does not "
                "see that their vergence gives the target's depth away; see the study vergence."
            )
        return lines
