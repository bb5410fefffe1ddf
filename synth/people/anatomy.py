"""The measures of each person's eyes and lids."""

import math
from dataclasses import dataclass

import numpy as np

from gazerig.geometry.pccr import EyeModel
from gazerig.geometry.rotations import direction_from_angles
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.kernel.records import CorneaShape, PupilShape
from gazerig.synth.scene.head_file import load_head
from gazerig.synth.scene.population import Normal, People
from gazerig.synth.streams import TAIL_SD, Streams

OUTWARD = np.array([1.0, -1.0])
"""The sign of x, in the head's frame, that leads away from the nose for each eye."""
USUAL_PUPIL_MM = 4.0
HARMONIC_SHARES = np.array([0.5, 0.3, 0.2])
"""Of the rim's variance, in harmonics 2 to 4. The ellipse has about half (Wyatt 1995)."""
STEEP_MERIDIAN_SD_DEG = 20.0
KERATOMETRY_D_MM = 337.5
"""A cornea's power, as clinics state it, times its radius."""


@dataclass(frozen=True)
class Anatomy:
    """Fields are (frames, eyes) unless they say otherwise."""

    interocular_mm: FloatArray
    """(frames,)"""
    eyeball_radius_mm: FloatArray
    cornea_radius_mm: FloatArray
    cornea_asphericity: FloatArray
    cornea_toricity: FloatArray
    """(frames, eyes, 2) As in `CorneaShape`."""
    pupil_depth_mm: FloatArray
    pupil_offset_mm: FloatArray
    """(frames, eyes, 2) Across and down, at the usual size."""
    pupil_shift: FloatArray
    """(frames, eyes, 2) For each mm of diameter."""
    pupil_harmonics: FloatArray
    """(frames, eyes, 6) As in `PupilShape`."""
    iris_radius_mm: FloatArray
    """Half of its width."""
    iris_aspect: FloatArray
    kappa_nasal_deg: FloatArray
    kappa_up_deg: FloatArray
    lid_height_mm: FloatArray
    lid_width_mm: FloatArray
    lid_outward_mm: FloatArray
    lid_downward_mm: FloatArray

    @property
    def iris_depth_mm(self) -> FloatArray:
        """From the cornea centre forward to the plane where cornea and sclera meet."""
        return cornea_height_mm(self.cornea, self.iris_radius_mm**2)

    @property
    def cornea(self) -> CorneaShape:
        toricity = np.moveaxis(self.cornea_toricity, -1, 0)
        return CorneaShape(self.cornea_radius_mm, self.cornea_asphericity, *toricity)

    def pupil(self, radius_mm: FloatArray) -> PupilShape:
        widening_mm = 2 * radius_mm[..., None] - USUAL_PUPIL_MM
        centre_mm = self.pupil_offset_mm + self.pupil_shift * widening_mm
        fields = np.concatenate([centre_mm, self.pupil_harmonics], axis=-1)
        return PupilShape(radius_mm + np.zeros(2), *np.moveaxis(fields, -1, 0))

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


def cornea_height_mm(cornea: CorneaShape, reach_mm2: FloatArray) -> FloatArray:
    """Before its centre, at this squared distance from the axis, toricity included."""
    root_mm = np.sqrt(cornea.radius**2 - (1 + cornea.asphericity) * reach_mm2)
    return cornea.radius - reach_mm2 / (cornea.radius + root_mm)


def draw_anatomy(people: People, person: Streams) -> Anatomy:
    def alike(purpose: str, *shape: int) -> FloatArray:
        """(frames, eyes, ...) Standard normal draws, which a person's two eyes partly share."""
        common = np.sqrt(people.eye_correlation) * person.normal(purpose, (1, *shape))
        own = np.sqrt(1 - people.eye_correlation) * person.normal(f"{purpose} by eye", (2, *shape))
        return np.clip(common + own, -TAIL_SD, TAIL_SD)

    def each_eye(purpose: str, spread: Normal) -> FloatArray:
        return spread.mean + spread.sd * (alike(purpose) if spread.sd else zeros)

    def imperfection(name: str) -> FloatArray:
        return each_eye(name, people.spread(name))

    def across_and_down(nasal: str, up: str) -> FloatArray:
        return np.stack([-OUTWARD * imperfection(nasal), -imperfection(up)], axis=-1)

    zeros = np.zeros((len(person.indices), 2))
    radius_mm = each_eye("cornea", people.cornea_radius_mm)
    iris_mm = each_eye("iris", people.iris_diameter_mm) / 2
    # A cornea that steepened any more would close before it reached the sclera.
    steepest = np.maximum(0.8 * (radius_mm / iris_mm) ** 2 - 1, 0)
    toricity = imperfection("cornea_astigmatism_d") * radius_mm / (2 * KERATOMETRY_D_MM)
    twice_tilt = 2 * OUTWARD * np.radians(STEEP_MERIDIAN_SD_DEG) * alike("steep meridian")
    meridian = np.stack([np.cos(twice_tilt), np.sin(twice_tilt)], axis=-1)
    # Each pupil tends to mirror the other, which flips its odd cosines and its even sines.
    mirror = np.array([[1, 1, 1, 1, 1, 1], [1, -1, -1, 1, 1, -1]])
    harmonics = mirror * np.sqrt(HARMONIC_SHARES).repeat(2) * alike("pupil rim", 6)
    interocular = people.interocular_mm
    if people.head_file:
        interocular = Normal(mean=load_head(people.head_file).interocular_mm, sd=0)
    return Anatomy(
        interocular_mm=interocular.mean + interocular.sd * person.normal("interocular"),
        eyeball_radius_mm=each_eye("eyeball", people.eyeball_radius_mm),
        cornea_radius_mm=radius_mm,
        cornea_asphericity=np.minimum(imperfection("cornea_asphericity"), steepest),
        cornea_toricity=-toricity[..., None] * meridian,
        pupil_depth_mm=each_eye("pupil depth", people.pupil_depth_mm),
        pupil_offset_mm=across_and_down("pupil_nasal_mm", "pupil_up_mm"),
        pupil_shift=across_and_down("pupil_shift_nasal", "pupil_shift_up"),
        pupil_harmonics=imperfection("pupil_noncircularity")[..., None] * harmonics,
        iris_radius_mm=iris_mm,
        iris_aspect=1 / (1 - imperfection("limbus_flattening")),
        kappa_nasal_deg=each_eye("kappa nasal", people.kappa_nasal_deg),
        kappa_up_deg=each_eye("kappa up", people.kappa_up_deg),
        lid_height_mm=each_eye("lid height", people.lid_height_mm),
        lid_width_mm=each_eye("lid width", people.lid_width_mm),
        lid_outward_mm=each_eye("lid outward", people.lid_offset_mm),
        lid_downward_mm=each_eye("lid downward", people.lid_offset_mm),
    )


def average_eye(people: People, lights_mm: FloatArray) -> tuple[EyeModel, FloatArray]:
    """The model of the population's mean left and right eye, and the SDs of its parameters.

    The model's axis runs through the pupil, so its kappa takes up the pupil's offset.
    """
    widening_mm = people.pupil_diameter_mm.mean - USUAL_PUPIL_MM
    deg_per_mm = math.degrees(1 / people.pupil_depth_mm.mean)

    def kappa_deg(way: str) -> Normal:
        kappa, offset, shift = map(
            people.spread, (f"kappa_{way}_deg", f"pupil_{way}_mm", f"pupil_shift_{way}")
        )
        return Normal(
            mean=kappa.mean - deg_per_mm * (offset.mean + widening_mm * shift.mean),
            sd=math.hypot(kappa.sd, deg_per_mm * offset.sd, deg_per_mm * widening_mm * shift.sd),
        )

    spreads = kappa_deg("nasal"), kappa_deg("up"), people.pupil_depth_mm, people.cornea_radius_mm
    means = np.tile([spread.mean for spread in spreads], (2, 1))
    means[:, 0] *= -OUTWARD
    sds = np.array([spread.sd for spread in spreads])
    sds[3] *= len(lights_mm) > 1  # with one light, only three parameters show: section 6's three
    return EyeModel(lights_mm, means), sds
