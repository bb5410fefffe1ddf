"""The measures of each person's eyes and lids."""

from dataclasses import dataclass

import numpy as np

from gazerig.geometry.pccr import EyeModel
from gazerig.geometry.rotations import direction_from_angles
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.scene.head_file import load_head
from gazerig.synth.scene.sections import Normal, People
from gazerig.synth.streams import TAIL_SD, Streams

OUTWARD = np.array([1.0, -1.0])
"""The sign of x, in the head's frame, that leads away from the nose for each eye."""


@dataclass(frozen=True)
class Anatomy:
    """Fields are (frames, eyes) unless they say otherwise."""

    interocular_mm: FloatArray
    """(frames,)"""
    eyeball_radius_mm: FloatArray
    cornea_radius_mm: FloatArray
    pupil_depth_mm: FloatArray
    iris_radius_mm: FloatArray
    kappa_nasal_deg: FloatArray
    kappa_up_deg: FloatArray
    lid_height_mm: FloatArray
    lid_width_mm: FloatArray
    lid_outward_mm: FloatArray
    lid_downward_mm: FloatArray

    @property
    def iris_depth_mm(self) -> FloatArray:
        """From the cornea centre forward to the plane where cornea and sclera meet."""
        return np.sqrt(self.cornea_radius_mm**2 - self.iris_radius_mm**2)

    @property
    def cornea_offset_mm(self) -> FloatArray:
        """From the eyeball centre forward to the cornea centre."""
        return np.sqrt(self.eyeball_radius_mm**2 - self.iris_radius_mm**2) - self.iris_depth_mm

    @property
    def eyeball_centre_head_mm(self) -> FloatArray:
        """(frames, eyes, 3)"""
        return (self.interocular_mm[:, None] / 2 * OUTWARD)[..., None] * np.array([1, 0, 0])

    @property
    def visual_axis_eye(self) -> FloatArray:
        """(frames, eyes, 3) In the eye's own frame."""
        return direction_from_angles(-OUTWARD * self.kappa_nasal_deg, self.kappa_up_deg)


def draw_anatomy(people: People, person: Streams) -> Anatomy:
    def each_eye(purpose: str, spread: Normal) -> FloatArray:
        common = np.sqrt(people.eye_correlation) * person.normal(purpose, (1,))
        own = np.sqrt(1 - people.eye_correlation) * person.normal(f"{purpose} by eye", (2,))
        return spread.mean + spread.sd * np.clip(common + own, -TAIL_SD, TAIL_SD)

    interocular = people.interocular_mm
    if people.head_file:
        interocular = Normal(mean=load_head(people.head_file).interocular_mm, sd=0)
    return Anatomy(
        interocular_mm=interocular.mean + interocular.sd * person.normal("interocular"),
        eyeball_radius_mm=each_eye("eyeball", people.eyeball_radius_mm),
        cornea_radius_mm=each_eye("cornea", people.cornea_radius_mm),
        pupil_depth_mm=each_eye("pupil depth", people.pupil_depth_mm),
        iris_radius_mm=each_eye("iris", people.iris_diameter_mm) / 2,
        kappa_nasal_deg=each_eye("kappa nasal", people.kappa_nasal_deg),
        kappa_up_deg=each_eye("kappa up", people.kappa_up_deg),
        lid_height_mm=each_eye("lid height", people.lid_height_mm),
        lid_width_mm=each_eye("lid width", people.lid_width_mm),
        lid_outward_mm=each_eye("lid outward", people.lid_offset_mm),
        lid_downward_mm=each_eye("lid downward", people.lid_offset_mm),
    )


def average_eye(people: People, lights_mm: FloatArray) -> tuple[EyeModel, FloatArray]:
    """The model of the population's mean left and right eye, and the SDs of its parameters."""
    spreads = (
        people.kappa_nasal_deg,
        people.kappa_up_deg,
        people.pupil_depth_mm,
        people.cornea_radius_mm,
    )
    means = np.tile([spread.mean for spread in spreads], (2, 1))
    means[:, 0] *= -OUTWARD
    sds = np.array([spread.sd for spread in spreads])
    sds[3] *= len(lights_mm) > 1  # with one light, only three parameters show: section 6's three
    return EyeModel(lights_mm, means), sds
