"""A scene's `people`: the spread of each measure of their eyes."""

from typing import Any, Literal, Self

from pydantic import Field, ValidationInfo, field_validator, model_validator

from gazerig.common.errors import InputError
from gazerig.common.settings import Fraction, Number, Settings, Whole, show
from gazerig.synth.streams import TAIL_SD

# What the eye and face models can be built from, for every draw.
ANATOMY_LIMITS = {
    "interocular_mm": (40, 85),
    "eyeball_radius_mm": (9.5, 15),
    "cornea_radius_mm": (6, 9.5),
    "pupil_depth_mm": (2, 5.9),
    "iris_diameter_mm": (8, 15),
    "pupil_diameter_mm": (0.5, 9.5),
    "kappa_nasal_deg": (-20, 20),
    "kappa_up_deg": (-20, 20),
    "lid_height_mm": (2, 18),
    "lid_width_mm": (16, 38),
    "lid_offset_mm": (-6, 6),
    "pupil_nasal_mm": (-2, 2),
    "pupil_up_mm": (-2, 2),
    "pupil_shift_nasal": (-0.5, 0.5),
    "pupil_shift_up": (-0.5, 0.5),
    "pupil_noncircularity": (0, 0.05),
    "limbus_flattening": (-0.15, 0.3),
    "cornea_asphericity": (-0.99, 0.4),
    "cornea_astigmatism_d": (-8, 8),
    "prescription_d": (-20, 15),
}


class Normal(Settings):
    mean: Number
    sd: Number = Field(ge=0)

    @property
    def low(self) -> float:
        return self.mean - TAIL_SD * self.sd

    @property
    def high(self) -> float:
        return self.mean + TAIL_SD * self.sd


REAL_EYES = {
    "pupil_nasal_mm": Normal(mean=0.16, sd=0.2),
    "pupil_up_mm": Normal(mean=0.28, sd=0.3),
    "pupil_shift_nasal": Normal(mean=-0.03, sd=0.06),
    "pupil_shift_up": Normal(mean=-0.045, sd=0.09),
    "pupil_noncircularity": Normal(mean=0.017, sd=0),
    "limbus_flattening": Normal(mean=0.094, sd=0.03),
    "cornea_asphericity": Normal(mean=-0.28, sd=0.18),
    "cornea_astigmatism_d": Normal(mean=1.09, sd=0.76),
    "prescription_d": Normal(mean=-1.5, sd=2.5),
}
"""The imperfections, each of which is zero in an ideal eye. docs/eyes.md gives the sources."""
IDEAL = Normal(mean=0, sd=0)
EYE_KEYS = ("eyes", *REAL_EYES)


class People(Settings):
    frames_each: Whole = Field(100, ge=1, le=10**9)
    """Consecutive samples that show the same person."""
    recording: Whole = Field(0, ge=0, le=10**6)
    """Another number gives the same people, in new poses and with new targets."""
    eyes: Literal["real", "ideal"] = "real"
    """`real` eyes have each imperfection below whose own key is unset, and `ideal` ones none."""
    faces: Literal["plain", "real"] = "plain"
    """`real` ones have deep sockets, low brows, hooded or folded lids, and slipped spectacles."""
    eye_correlation: Fraction = 0.8
    """Correlation between a person's two eyes, in each measure of the eye and lids."""
    interocular_mm: Normal = Normal(mean=63, sd=3.5)
    """Distance between the eyeball centres."""
    eyeball_radius_mm: Normal = Normal(mean=12, sd=0.4)
    """Radius of the sclera."""
    cornea_radius_mm: Normal = Normal(mean=7.84, sd=0.19)
    """Radius of the cornea at its apex."""
    pupil_depth_mm: Normal = Normal(mean=4.2, sd=0.3)
    """Distance from the cornea centre forward to the pupil."""
    iris_diameter_mm: Normal = Normal(mean=11.8, sd=0.5)
    """Width of the visible iris, where the cornea meets the sclera."""
    pupil_diameter_mm: Normal = Normal(mean=4, sd=0.7)
    """Drawn for each frame. In the dark it is about 6.1 ± 0.9."""
    kappa_nasal_deg: Normal = Normal(mean=5, sd=1.5)
    """Angle of the visual axis from the optical axis, toward the nose."""
    kappa_up_deg: Normal = Normal(mean=1.5, sd=1.2)
    """The same, upward."""
    lid_height_mm: Normal = Normal(mean=9.7, sd=1.2)
    """Height of the lid opening, looking straight ahead."""
    lid_width_mm: Normal = Normal(mean=27, sd=1.7)
    """Width of the lid opening."""
    lid_offset_mm: Normal = Normal(mean=0, sd=0.8)
    """Offset of the opening from the eyeball: one draw outward, and another downward."""
    lid_jitter_mm: Number = Field(0.4, ge=0, le=2)
    """SD of the upper lid's height from frame to frame. The lower lid's is half of it."""
    blinks: Fraction = 0
    """Share of frames that catch a blink, anywhere from open to shut."""
    spectacles: Fraction = 0
    """Share of people who wear spectacles."""
    head_file: str | None = None
    """A head from `gazerig bake`, whose shape and interocular distance everyone then has."""
    pupil_nasal_mm: Normal | None = None
    """Offset of a 4 mm pupil from the limbus's centre, toward the nose."""
    pupil_up_mm: Normal | None = None
    """The same, upward."""
    pupil_shift_nasal: Normal | None = None
    """Millimetres that the pupil moves toward the nose, for each one that it widens."""
    pupil_shift_up: Normal | None = None
    """The same, upward."""
    pupil_noncircularity: Normal | None = None
    """Expected RMS departure of the pupil's rim from a circle, as a share of its radius."""
    limbus_flattening: Normal | None = None
    """Share by which the visible iris is less high than wide."""
    cornea_asphericity: Normal | None = None
    """The conic constant Q. Below 0, the cornea flattens away from its apex."""
    cornea_astigmatism_d: Normal | None = None
    """Dioptres by which the cornea is steeper along a meridian near the vertical."""
    prescription_d: Normal | None = None
    """Power of both lenses of spectacles, in dioptres. Short sight is negative."""

    def spread(self, name: str) -> Normal:
        """Of any measure, whether its own key or `eyes` sets it."""
        return getattr(self, name) or (REAL_EYES[name] if self.eyes == "real" else IDEAL)

    @property
    def has_ideal_eyes(self) -> bool:
        shown = (name for name in REAL_EYES if self.spectacles or name != "prescription_d")
        return all(self.spread(name) == IDEAL for name in shown)

    @field_validator(*REAL_EYES, mode="before")
    @classmethod
    def _spell_out(cls, given: Any, info: ValidationInfo) -> Any:
        real = REAL_EYES[str(info.field_name)]
        if given is None or isinstance(given, Normal):
            return given
        if isinstance(given, dict):
            return real.table() | given
        if given not in ("real", "ideal"):
            raise ValueError(
                f'should be "real" or "ideal"; got {show(given)}. For a number, set '
                f"{info.field_name}.mean (such as {real.mean:g}), and .sd"
            )
        return real if given == "real" else IDEAL

    @model_validator(mode="after")
    def _check_anatomy(self) -> Self:
        for name, (low, high) in ANATOMY_LIMITS.items():
            spread = self.spread(name)
            if spread.low < low or spread.high > high:
                raise InputError(
                    f"draws reach {spread.low:g} to {spread.high:g} (±{TAIL_SD} SDs of "
                    f"{spread.sd:g}); keep them within {low} to {high}, by its mean or sd",
                    key=name,
                )
        if self.iris_diameter_mm.high >= 2 * self.cornea_radius_mm.low:
            raise InputError(
                "the largest iris is wider than the smallest cornea; "
                "lower it, or raise people.cornea_radius_mm",
                key="iris_diameter_mm",
            )
        return self
