"""A camera that is fixed to the head, close to one eye: where it sits, and what can be drawn."""

import math
from itertools import product
from typing import Literal

import numpy as np
from pydantic import Field

from gazerig.common.errors import InputError
from gazerig.common.settings import Number, Settings
from gazerig.geometry import LEFT, RIGHT, angle_between_deg
from gazerig.geometry.normalisation import MEAN_INTEROCULAR_MM
from gazerig.geometry.rotations import FORWARD
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.scene.placement import CAMERA_AXIS, HeadPose
from gazerig.synth.scene.sections import Rig
from gazerig.synth.streams import TAIL_SD

EYE_FRONT_MM = 12.0
"""Before the eyeball's centre: the point at which the camera is aimed."""
MAX_OFF_AXIS_DEG = 60
LEAST_GAP_MM = 2
"""Between the front of the eye and a light's or the camera's depth, at the worst fit and slip."""
LENSES_MM = 20
"""Spectacles stand up to this far before the front of the eye."""


class Headset(Settings):
    eye: Literal["left", "right"] | None = None
    """If it is set, the camera is fixed to the head and aimed at this eye, and `head` is unused."""
    distance_mm: Number = Field(35, ge=20, le=100)
    """From the camera to the front of that eye, 20 to 100. `rig.camera_*_deg` say from where."""
    fit_mm: Number = Field(1, ge=0, le=5)
    """SD of where the headset sits on each person, along each axis."""
    slip_mm: Number = Field(0, ge=0, le=10)
    """How far it has slipped from there, in a direction that is drawn for each frame."""

    @property
    def sides(self) -> list[int]:
        """The eyes that the camera sees."""
        return {"left": [LEFT], "right": [RIGHT], None: [LEFT, RIGHT]}[self.eye]

    def head(self, rig: Rig, moved_mm: FloatArray, interocular_mm: FloatArray | float) -> HeadPose:
        """The room is the headset's own frame, in which the head is level.

        `moved_mm` is (frames, 3), of the head in that frame. The headset is set to each person's
        interocular distance.
        """
        outward_mm = np.multiply(interocular_mm, 0.5 if self.eye == "left" else -0.5)
        from_front_mm = moved_mm - EYE_FRONT_MM * FORWARD - np.multiply.outer(outward_mm, (1, 0, 0))
        position_mm = self.distance_mm * CAMERA_AXIS + from_front_mm @ rig.cam_from_room.T
        return HeadPose(np.tile(rig.cam_from_room, (len(moved_mm), 1, 1)), position_mm)

    def nominal_eyes_mm(self, rig: Rig) -> FloatArray:
        """(eyes, 3) The front of each eye of an average person, on whom the headset sits well."""
        head = self.head(rig, np.zeros((1, 3)), MEAN_INTEROCULAR_MM)
        fronts_mm = np.outer([0.5, -0.5], (MEAN_INTEROCULAR_MM, 0, 0)) + EYE_FRONT_MM * FORWARD
        return head.to_camera(fronts_mm[None])[0]


def check_headset(rig: Rig, headset: Headset, has_spectacles: bool) -> HeadPose:
    """Returns the head at the ends of its fit and slip."""
    if rig.follow_eyes:
        raise InputError("a headset's frame is fixed; set it to false", key="rig.follow_eyes")
    off_axis_deg = angle_between_deg(rig.cam_from_room @ FORWARD, -CAMERA_AXIS)
    if off_axis_deg > MAX_OFF_AXIS_DEG + 1e-6:
        raise InputError(
            f"the camera is {off_axis_deg:.0f}° off the eye's axis; at most {MAX_OFF_AXIS_DEG}°",
            key="rig.camera_yaw_deg, rig.camera_pitch_deg",
        )
    # A fit is rarely far out along two axes at once, so it is held within a ball.
    reach_mm = TAIL_SD * headset.fit_mm + headset.slip_mm
    ways = np.array([way for way in product((-1, 0, 1), repeat=3) if any(way)])
    moved_mm = reach_mm * ways / np.linalg.norm(ways, axis=1, keepdims=True)
    fronts_mm = headset.distance_mm * CAMERA_AXIS + moved_mm @ rig.cam_from_room.T
    if not np.all(np.abs(rig.camera.project(fronts_mm) - rig.middle_px) <= rig.middle_px):
        raise InputError(
            f"fit and slip of up to {reach_mm:g} mm would take the eye out of the frame; lower "
            "them or rig.focal_px, or raise headset.distance_mm",
            key="headset.fit_mm, headset.slip_mm",
        )
    least_mm = reach_mm + LEAST_GAP_MM + LENSES_MM * has_spectacles
    places_mm = np.array([(0, 0, 0), *rig.lights_mm]) - headset.distance_mm * CAMERA_AXIS
    for number, before_mm in enumerate(places_mm @ rig.cam_from_room @ FORWARD):
        if before_mm < least_mm:
            what = f"the light at {list(rig.lights_mm[number - 1])}" if number else "the camera"
            causes = "fit, slip and spectacles" if has_spectacles else "fit and slip"
            raise InputError(
                f"{what} is {before_mm:.0f} mm in front of the face, but {causes} need "
                f"{math.ceil(least_mm)}; move it away from the face, or raise headset.distance_mm",
                key="rig.lights_mm" if number else "headset.distance_mm",
            )
    return headset.head(rig, moved_mm, MEAN_INTEROCULAR_MM)
