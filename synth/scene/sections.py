"""The sections of a scene: the rig, how people sit, what they look at, and what goes wrong."""

import math
from typing import Annotated, Any, Literal, Self, TypeVar

import numpy as np
from pydantic import BeforeValidator, Field, field_validator, model_validator

from gazerig.common.errors import InputError
from gazerig.common.settings import Fraction, Number, Settings, Span, Whole, as_pair
from gazerig.geometry import Camera, Screen
from gazerig.geometry.camera import DISTORTION_LENGTHS
from gazerig.geometry.rotations import head_rotation
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.scene.camera_file import read_cameras
from gazerig.synth.streams import TAIL_SD

MAX_LIGHTS = 32
DISTANCES_MM = (200, 3000)
T = TypeVar("T")

Focal = Annotated[Number, Field(ge=100, le=100_000)]
Length = Annotated[Number, Field(ge=10, le=10_000)]
Count = Annotated[Whole, Field(ge=1, le=1000)]
Coordinate = Annotated[Number, Field(ge=-100_000, le=100_000)]
Offset = Annotated[Number, Field(ge=-200, le=200)]
Angle = Annotated[Number, Field(ge=-80, le=80)]
Roll = Annotated[Number, Field(ge=-180, le=180)]
Pixels = Annotated[Whole, Field(ge=8, le=4096)]
ScreenPixels = Annotated[Whole, Field(ge=16, le=100_000)]


def _not_metres[T](lengths_mm: T) -> T:
    if 0 < np.abs(np.asarray(lengths_mm)).max() < 1:
        raise ValueError("these look like metres; give millimetres")
    return lengths_mm


class Rig(Settings):
    camera_file: str | None = None
    """A calibration file, which stands for the next five keys."""
    focal_px: Annotated[tuple[Focal, Focal], BeforeValidator(as_pair)] = (3679, 3679)
    """Focal length: one number, or [fx, fy]; at least 100."""
    image_px: tuple[Pixels, Pixels] = (1150, 300)
    """Width and height of a frame, each at most 4096."""
    centre_px: tuple[Coordinate, Coordinate] | None = None
    """Principal point [cx, cy]. Unset, it is the middle of the frame."""
    distortion: tuple[Number, ...] = ()
    """OpenCV's 4, 5, 8 or 12 coefficients."""
    fisheye: bool = False
    """Whether the lens is OpenCV's fisheye. `distortion`, or the camera file, then has k1 to k4."""
    follow_eyes: bool = False
    """Whether the frame is a window on a larger sensor, moved to keep the eyes in its middle."""
    camera_yaw_deg: Angle = 0
    """Turn of the camera in the room, toward the image's right."""
    camera_pitch_deg: Angle = 0
    """Upward tilt of the camera in the room."""
    camera_roll_deg: Roll = 0
    """Clockwise roll of the camera, seen from behind it."""
    spectrum: Literal["infrared", "visible"] = "infrared"
    """`visible` gives RGB images, with a dark pupil."""
    lights_mm: tuple[tuple[Coordinate, Coordinate, Coordinate], ...] = Field(
        ((0, 0, 0),), min_length=1, max_length=MAX_LIGHTS
    )
    """Positions of 1 to 32 lights in camera coordinates. `[[0, 0, 0]]` is coaxial."""
    room_light: Span[Fraction] | None = None
    """Range of the room's share of the light. Unset: 0, or 1 if visible light has no other lamp."""
    glints: bool = True
    """Whether the lights, and the room, reflect in the eyes. They light the face either way."""
    glint_gain: Number = Field(1, ge=0.1, le=100)
    """Brightness of the glints over that of a real tear film. Raise it for low resolutions."""
    bright_pupil: bool = True
    """Whether a light beside the lens makes the pupil glow. If not, it is always dark."""
    blur_px: Span[Annotated[Number, Field(ge=0.4, le=10)]] = (0.6, 1.1)
    """Range of the optical blur's SD, from 0.4 sensor pixels."""
    aperture_mm: Number = Field(0, ge=0, le=25)
    """Diameter of the lens's opening. Above 0, a face out of focus is blurred further."""
    focus_mm: Number = Field(650, ge=10, le=100_000)
    """Distance at which the lens is focused."""
    exposure: Span[Annotated[Number, Field(ge=0.05, le=10)]] = (0.8, 1.15)
    """Range of the gain on the whole image."""
    read_noise_grey: Number = Field(1.5, ge=0, le=100)
    """SD of the noise in black, in grey levels."""
    shot_noise_grey: Number = Field(4.0, ge=0, le=100)
    """SD of the photon noise in white, in grey levels."""
    tone_curve: Span[Fraction] = (0, 0)
    """Range of the camera's tone curve: 0 is linear, and 1 a square root, close to sRGB."""
    motion_blur_px: Number = Field(0, ge=0, le=30)
    """Length of the longest streak of motion blur. Half of the streaks are under an eighth."""
    jpeg_quality: Span[Annotated[Number, Field(ge=5, le=100)]] = (100, 100)
    """Range of the compression's quality. At 100 there is none."""

    @model_validator(mode="before")
    @classmethod
    def _read_camera(cls, keys: Any) -> Any:
        return read_cameras({"rig": keys})["rig"]

    @field_validator("distortion")
    @classmethod
    def _check_distortion(cls, coefficients: tuple[float, ...]) -> tuple[float, ...]:
        if len(coefficients) not in DISTORTION_LENGTHS:
            raise ValueError("give 4, 5, 8 or 12 coefficients: k1, k2, p1, p2, k3 and so on")
        return coefficients

    @model_validator(mode="after")
    def _check_fisheye(self) -> Self:
        if self.fisheye and len(self.distortion) > 4:
            raise InputError("a fisheye has four coefficients, k1 to k4, or none", key="distortion")
        return self

    @field_validator("lights_mm")
    @classmethod
    def _check_units(cls, lights: tuple[tuple[float, ...], ...]) -> tuple[tuple[float, ...], ...]:
        return _not_metres(lights)

    @property
    def room_shares(self) -> tuple[float, float]:
        """No webcam has a lamp in its lens, and a network would read gaze from that one glint."""
        is_unlit = self.spectrum == "visible" and not np.any(self.lights_mm)
        return self.room_light or (float(is_unlit), float(is_unlit))

    @property
    def has_glints(self) -> bool:
        """Of the rig's own lights."""
        return self.glints and self.room_shares[0] < 1

    @property
    def channels(self) -> int:
        return 3 if self.spectrum == "visible" else 1

    @property
    def is_processed(self) -> bool:
        return self.motion_blur_px > 0 or self.jpeg_quality[0] < 100

    @property
    def middle_px(self) -> FloatArray:
        return (np.array(self.image_px) - 1) / 2

    @property
    def camera(self) -> Camera:
        centre_px = self.centre_px or self.middle_px
        return Camera(self.focal_px, centre_px, self.distortion, self.image_px, self.fisheye)

    @property
    def cam_from_room(self) -> FloatArray:
        """The room has its origin at the camera, and the axes of a camera that is level."""
        roll = head_rotation(0, 0, -self.camera_roll_deg)
        return roll @ head_rotation(self.camera_yaw_deg, self.camera_pitch_deg, 0)


class Head(Settings):
    distance_mm: Span[Annotated[Number, Field(ge=DISTANCES_MM[0], le=DISTANCES_MM[1])]] = (650, 650)
    """Range of the distance from the camera to midway between the eyeballs, 200 to 3000."""
    x_mm: Span[Coordinate] = (0, 0)
    """Range of that midpoint's position to the right in the image."""
    y_mm: Span[Coordinate] = (0, 0)
    """Range of that midpoint's position down the image."""
    yaw_deg: Span[Angle] = (-20, 20)
    """Range of the turn to the subject's left, in the room."""
    pitch_deg: Span[Angle] = (-10, 10)
    """Range of the upward tilt, in the room."""
    roll_deg: Span[Angle] = (0, 0)
    """Range of the lean toward the subject's left shoulder."""


class Targets(Settings):
    layout: Literal["planes", "volume", "screen", "sightlines"] = "screen"
    """On `planes`, in a `volume`, on the `screen`, or along `sightlines` through the screen."""
    depths_mm: tuple[Coordinate, ...] = Field((0,), min_length=1, max_length=100)
    """Camera z of each plane, or shifts of the screen. + is toward the person."""
    yaw_deg: Span[Angle] = (-20, 20)
    """For planes and volumes: range of the direction to the left of where the head faces."""
    pitch_deg: Span[Angle] = (-10, 10)
    """The same, upward."""
    lattice: tuple[Count, Count] = (4, 3)
    """For the screen: columns and rows of targets, which the frames visit in turn."""
    points: tuple[tuple[Fraction, Fraction], ...] = Field((), max_length=10_000)
    """In place of the lattice: [across, down] as shares of the screen, from its top left."""
    scatter: bool = True
    """Whether a target falls anywhere in its cell. If not, the lattice spans 80% of the screen."""
    shared: bool = True
    """Whether both eyes fixate one target. Their vergence then gives its depth away."""

    @field_validator("depths_mm")
    @classmethod
    def _check_units(cls, depths: tuple[float, ...]) -> tuple[float, ...]:
        return _not_metres(depths)

    @property
    def use_screen(self) -> bool:
        return self.layout in ("screen", "sightlines")


class Display(Settings):
    size_mm: tuple[Length, Length] = (409, 256)
    """Width and height of the screen."""
    size_px: tuple[ScreenPixels, ScreenPixels] | None = None
    """Its resolution, for a dataset's `screen.toml`. Unset, it has 96 pixels an inch."""
    centre_mm: tuple[Coordinate, Coordinate, Coordinate] = (0, -128, 0)
    """Position of its centre in the room."""
    yaw_deg: Angle = 0
    """Turn about the vertical, as on a stand: the side that it shows goes toward the room's +x."""
    pitch_deg: Angle = 0
    """Backward lean."""
    roll_deg: Roll = 0
    """Clockwise roll, as the viewer sees it."""

    @property
    def resolution_px(self) -> tuple[int, ...]:
        return self.size_px or tuple(round(side_mm * 96 / 25.4) for side_mm in self.size_mm)

    def in_camera(self, rig: Rig) -> Screen:
        """With a size of one pixel, from -0.5 to 0.5 each way."""
        room_from_stand = head_rotation(-self.yaw_deg, 0, 0)
        stand_from_screen = head_rotation(0, -self.pitch_deg, -self.roll_deg)
        turn = rig.cam_from_room @ room_from_stand @ stand_from_screen
        across_mm, down_mm = -self.size_mm[0] * turn[:, 0], self.size_mm[1] * turn[:, 1]
        centre_mm = rig.cam_from_room @ self.centre_mm
        return Screen(centre_mm - (across_mm + down_mm) / 2, across_mm, down_mm, (1, 1))


class Collection(Settings):
    fixation_error_deg: Number = Field(0, ge=0, le=5)
    """SD of gaze about the target, across and down. People show about 0.35."""
    missed_targets: Fraction = 0
    """Share of frames in which the person looks anywhere else that a target could be."""
    screen_error_mm: tuple[Offset, Offset, Offset] = (0, 0, 0)
    """True minus measured position of the screen, or of any target, in camera coordinates."""
    rail_error_mm: Number = Field(0, ge=0, le=50)
    """SD of the error in each of `targets.depths_mm`, drawn anew for each recording."""
    iris_label_error_px: Number = Field(0, ge=0, le=50)
    """SD of the error in a marked iris centre, across and down, in sensor pixels."""
    head_movement: Fraction = 1
    """Spread of the head's pose within a recording, as a share of that over all of them."""

    @property
    def most_error_mm(self) -> float:
        """In where a target truly is."""
        return math.hypot(*self.screen_error_mm) + TAIL_SD * self.rail_error_mm


class Sequence(Settings):
    frame_rate_hz: Number = Field(0, ge=0, le=10_000)
    """Above 0, each person's frames follow each other in time, and their eyes move."""


class Detector(Settings):
    jitter: Number = Field(0.03, ge=0, le=0.2)
    """Radius of the error in each eye detection, as a share of the interocular distance."""
