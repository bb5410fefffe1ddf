"""The scene: the rig, the people, how they sit, and what they look at."""

import math
from collections.abc import Mapping
from pathlib import Path
from typing import Annotated, Any, Self

from pydantic import Field, model_validator

from gazerig.synth.settings import Number, Settings, Span, Whole, merge, nest, read_toml

BUILTIN_SCENES = Path(__file__).parent / "scenes"
TAIL_SD = 3.5
"""Normal draws stop here, so that every eye can be built. It costs 0.04% of the SD."""
MAX_LIGHTS = 8
MAX_VIEW_DEG = 50
MAX_GAZE_DEG = 80
MIN_CLEARANCE_MM = 50

Fraction = Annotated[Number, Field(ge=0, le=1)]
Coordinate = Annotated[Number, Field(ge=-100_000, le=100_000)]
Angle = Annotated[Number, Field(ge=-45, le=45)]
Pixels = Annotated[Whole, Field(ge=8, le=4096)]


class Normal(Settings):
    mean: Number
    sd: Number = Field(ge=0)

    @property
    def low(self) -> float:
        return self.mean - TAIL_SD * self.sd

    @property
    def high(self) -> float:
        return self.mean + TAIL_SD * self.sd


class Rig(Settings):
    focal_px: Number = Field(3679.0, ge=100, le=100_000)
    """Focal length of the camera."""
    window_px: tuple[Pixels, Pixels] = (1150, 300)
    """Width and height of the sensor window, which follows the eyes."""
    lights_mm: tuple[tuple[Coordinate, Coordinate, Coordinate], ...] = Field(
        ((0, 0, 0),), min_length=1, max_length=MAX_LIGHTS
    )
    """Positions of 1 to 8 lights in camera coordinates. `[[0, 0, 0]]` is coaxial."""
    glints: bool = True
    """Whether the lights reflect in the eyes. They light the face either way."""
    bright_pupil: bool = True
    """Whether a light beside the lens makes the pupil glow. If not, it is always dark."""
    blur_px: Span[Annotated[Number, Field(ge=0.4, le=10)]] = (0.6, 1.1)
    """Range of the optical blur's SD, in sensor pixels."""
    exposure: Span[Annotated[Number, Field(ge=0.05, le=10)]] = (0.8, 1.15)
    """Range of the gain on the whole image."""
    read_noise_grey: Number = Field(1.5, ge=0, le=100)
    """SD of the noise in black, in grey levels."""
    shot_noise_grey: Number = Field(4.0, ge=0, le=100)
    """SD of the photon noise in white, in grey levels."""


class People(Settings):
    frames_each: Whole = Field(100, ge=1, le=10**9)
    """Consecutive samples that show the same person."""
    eye_correlation: Fraction = 0.8
    """Correlation between a person's two eyes, in each measure of the eye and lids."""
    interocular_mm: Normal = Normal(mean=63, sd=3.5)
    """Distance between the eyeball centres."""
    eyeball_radius_mm: Normal = Normal(mean=12, sd=0.4)
    """Radius of the sclera."""
    cornea_radius_mm: Normal = Normal(mean=7.84, sd=0.19)
    """Radius of the cornea."""
    pupil_depth_mm: Normal = Normal(mean=4.2, sd=0.3)
    """Distance from the cornea centre forward to the pupil."""
    iris_diameter_mm: Normal = Normal(mean=11.8, sd=0.5)
    """Diameter of the visible iris, where the cornea meets the sclera."""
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
    """Offset of the opening from the eyeball, drawn apart for outward and downward."""
    lid_jitter_mm: Number = Field(0.4, ge=0, le=2)
    """SD of the upper lid's height from frame to frame. The lower lid's is half of it."""


class Head(Settings):
    distance_mm: Span[Annotated[Number, Field(ge=200, le=3000)]] = (650, 650)
    """Range of the distance from the camera to the midpoint of the eyeball centres."""
    x_mm: Span[Coordinate] = (0, 0)
    """Range of that midpoint's position to the right in the image."""
    y_mm: Span[Coordinate] = (0, 0)
    """Range of that midpoint's position down the image."""
    yaw_deg: Span[Angle] = (-20, 20)
    """Range of the turn to the subject's left."""
    pitch_deg: Span[Angle] = (10, 30)
    """Range of the angle at which the head faces above the camera."""
    roll_deg: Span[Angle] = (0, 0)
    """Range of the tilt, clockwise in the image."""


class Targets(Settings):
    depths_mm: tuple[Coordinate, ...] = Field((-300, 0, 300), min_length=1, max_length=100)
    """Camera z of each target plane. Positive is toward the person."""
    yaw_deg: Span[Angle] = (-20, 20)
    """Range of the direction to the target, to the left of where the head faces."""
    pitch_deg: Span[Angle] = (-10, 10)
    """The same, upward."""
    shared: bool = False
    """Whether both eyes fixate one target. Their vergence then gives its depth away."""


class Detector(Settings):
    jitter: Number = Field(0.03, ge=0, le=0.2)
    """Radius of the error in each eye detection, as a share of the interocular distance."""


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
}


class Scene(Settings):
    """With a seed and an index, a scene fixes a sample."""

    rig: Rig = Rig()
    people: People = People()
    head: Head = Head()
    targets: Targets = Targets()
    detector: Detector = Detector()

    @classmethod
    def load(cls, name_or_path: str | Path, changes: Mapping[str, Any] | None = None) -> Self:
        """A built-in scene or a TOML file, with changes such as `{"rig.glints": False}`."""
        return cls.from_tables(
            read_toml(name_or_path, BUILTIN_SCENES, "scene"), nest(changes or {})
        )

    @classmethod
    def from_tables(cls, *tables: Mapping[str, Any], prefix: str = "") -> Self:
        """The defaults with each table laid over them, so that `sd` can change without `mean`."""
        return cls.parse(merge(Scene().table(), *tables), prefix)

    @model_validator(mode="after")
    def _check_anatomy(self) -> Self:
        for name, (low, high) in ANATOMY_LIMITS.items():
            spread: Normal = getattr(self.people, name)
            if spread.low < low or spread.high > high:
                raise ValueError(
                    f"people.{name}: draws reach {spread.low:g} to {spread.high:g} "
                    f"(±{TAIL_SD} SD); keep them within {low} to {high}"
                )
        if self.people.iris_diameter_mm.high >= 2 * self.people.cornea_radius_mm.low:
            raise ValueError(
                "people.iris_diameter_mm: the largest iris is wider than the smallest cornea; "
                "lower it, or raise people.cornea_radius_mm"
            )
        return self

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        head, targets = self.head, self.targets
        nearest_mm = head.distance_mm[0]
        aside_mm = math.hypot(_reach(head.x_mm), _reach(head.y_mm))
        off_axis_deg = math.degrees(math.asin(min(aside_mm / nearest_mm, 1)))
        view_deg = _tilt_deg(_reach(head.yaw_deg), _reach(head.pitch_deg)) + off_axis_deg
        if view_deg > MAX_VIEW_DEG:
            raise ValueError(
                f"head.yaw_deg, head.pitch_deg, head.x_mm, head.y_mm: the camera would see the "
                f"face from {view_deg:.0f}° aside; narrow them to stay within {MAX_VIEW_DEG}°"
            )
        gaze_deg = view_deg - off_axis_deg
        gaze_deg += _tilt_deg(_reach(targets.yaw_deg), _reach(targets.pitch_deg))
        if gaze_deg > MAX_GAZE_DEG:
            raise ValueError(
                f"targets.yaw_deg, targets.pitch_deg: with the head's turn, gaze could run "
                f"{gaze_deg:.0f}° off the camera's axis, almost along the target planes; "
                f"narrow them to stay within {MAX_GAZE_DEG}°"
            )
        eyes_mm = nearest_mm * math.cos(math.radians(off_axis_deg))
        depths_mm = {
            "targets.depths_mm": max(targets.depths_mm),
            "rig.lights_mm": max(z for _, _, z in self.rig.lights_mm),
        }
        for key, depth_mm in depths_mm.items():
            if depth_mm > eyes_mm - MIN_CLEARANCE_MM:
                where = "behind" if depth_mm >= eyes_mm else "too close to"
                raise ValueError(
                    f"{key}: {depth_mm:g} is {where} the eyes ({eyes_mm:.0f} mm); "
                    f"use a depth of at most {math.floor(eyes_mm - MIN_CLEARANCE_MM)}"
                )
        return self


def _reach(span: tuple[float, float]) -> float:
    return max(map(abs, span))


def _tilt_deg(yaw_deg: float, pitch_deg: float) -> float:
    cosine = math.cos(math.radians(yaw_deg)) * math.cos(math.radians(pitch_deg))
    return math.degrees(math.acos(cosine))
