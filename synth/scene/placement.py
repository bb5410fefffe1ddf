"""Where heads and targets go, given numbers from the scene's ranges."""

from dataclasses import dataclass

import numpy as np

from gazerig.geometry import Plane, Ray, Screen
from gazerig.geometry.rotations import direction_from_angles, head_rotation
from gazerig.geometry.vectors import FloatArray, rotate
from gazerig.synth.scene.sections import Rig

CAMERA_AXIS = np.array([0.0, 0.0, 1.0])
HEAD_RANGES = ("distance_mm", "x_mm", "y_mm", "yaw_deg", "pitch_deg", "roll_deg")


@dataclass(frozen=True)
class HeadPose:
    """The head's frame has its origin midway between the eyeball centres."""

    cam_from_head: FloatArray
    """(frames, 3, 3)"""
    position_mm: FloatArray
    """(frames, 3)"""

    def to_camera(self, point_head_mm: FloatArray) -> FloatArray:
        """For points of shape (frames, ..., 3)."""
        flat = point_head_mm.reshape(len(point_head_mm), -1, 3)
        moved = flat @ self.cam_from_head.mT + self.position_mm[:, None]
        return moved.reshape(point_head_mm.shape)

    def to_head(self, point_cam_mm: FloatArray) -> FloatArray:
        flat = point_cam_mm.reshape(len(point_cam_mm), -1, 3)
        moved = (flat - self.position_mm[:, None]) @ self.cam_from_head
        return moved.reshape(point_cam_mm.shape)


def place_head(rig: Rig, values: FloatArray) -> HeadPose:
    """`values` is (6, frames), in the order of `HEAD_RANGES`."""
    distance_mm, x_mm, y_mm, yaw_deg, pitch_deg, roll_deg = values
    z_mm = np.sqrt(distance_mm**2 - x_mm**2 - y_mm**2)
    cam_from_head = rig.cam_from_room @ head_rotation(yaw_deg, pitch_deg, roll_deg)
    return HeadPose(cam_from_head, np.stack([x_mm, y_mm, z_mm], axis=-1))


def target_in_space(
    head: HeadPose, start_mm: FloatArray, angles_deg: FloatArray, depth_mm: FloatArray
) -> FloatArray:
    """Direction first, then depth: the same image can then have its target on any plane.

    `angles_deg` is (frames, n, 2), yaw and pitch from where the head faces.
    """
    direction_head = direction_from_angles(angles_deg[..., 0], angles_deg[..., 1])
    ray = Ray(start_mm, rotate(head.cam_from_head[:, None], direction_head))
    return Plane(depth_mm[..., None] * CAMERA_AXIS, CAMERA_AXIS).intersect(ray)


def target_on_screen(screen: Screen, place: FloatArray, depth_mm: FloatArray) -> FloatArray:
    """`place` is (..., 2), from -0.5 to 0.5 across and down."""
    toward_viewer = -screen.plane.normal
    return screen.point_mm(place) + depth_mm[..., None] * toward_viewer


def screen_corners_mm(screen: Screen, depth_mm: float) -> FloatArray:
    """(4, 3) Clockwise from the viewer's top left."""
    corners = np.array([[-0.5, -0.5], [0.5, -0.5], [0.5, 0.5], [-0.5, 0.5]])
    return target_on_screen(screen, corners, np.array(depth_mm))
