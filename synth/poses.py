"""The geometry of each frame: who sits where, and looks at what."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from gazerig.geometry import Plane, Ray, unit
from gazerig.geometry.rotations import (
    FORWARD,
    direction_from_angles,
    head_rotation,
    listing_rotation,
)
from gazerig.geometry.vectors import FloatArray, rotate
from gazerig.synth.anatomy import Anatomy, draw_anatomy
from gazerig.synth.scene import Head, Scene, Targets
from gazerig.synth.settings import InputError
from gazerig.synth.streams import IndexArray, Split, Streams

CAMERA_AXIS = np.array([0.0, 0.0, 1.0])
AIM_STEPS = 4  # each shrinks the error by the cornea's offset over the target's distance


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


@dataclass(frozen=True)
class Poses:
    """Points and directions are (frames, eyes, 3), in camera coordinates."""

    frame: Streams
    person: Streams
    anatomy: Anatomy
    head: HeadPose
    head_from_eye: FloatArray
    """(frames, eyes, 3, 3)"""
    pupil_radius_mm: FloatArray
    """(frames, 1)"""
    target_mm: FloatArray
    target_depth_mm: FloatArray
    """(frames, eyes)"""
    eyeball_centre_mm: FloatArray
    optical_axis: FloatArray
    visual_axis: FloatArray

    @property
    def cornea_centre_mm(self) -> FloatArray:
        return Ray(self.eyeball_centre_mm, self.optical_axis).at(self.anatomy.cornea_offset_mm)

    @property
    def pupil_mm(self) -> FloatArray:
        return Ray(self.cornea_centre_mm, self.optical_axis).at(self.anatomy.pupil_depth_mm)

    @property
    def iris_mm(self) -> FloatArray:
        """The centre of the iris's outline."""
        return Ray(self.cornea_centre_mm, self.optical_axis).at(self.anatomy.iris_depth_mm)

    @property
    def true_ray(self) -> Ray:
        """The visual axis, from its point in the iris plane."""
        iris_plane = Plane(self.iris_mm, self.optical_axis)
        origin_mm = iris_plane.intersect(Ray(self.cornea_centre_mm, self.visual_axis))
        return Ray(origin_mm, self.visual_axis)


def draw_poses(
    scene: Scene, indices: Sequence[int] | IndexArray, seed: int = 0, split: Split = "train"
) -> Poses:
    index = np.asarray(indices)
    if index.ndim != 1 or index.size == 0 or index.dtype.kind not in "iu" or index.min() < 0:
        raise InputError("indices: give one or more whole numbers from 0, such as range(256)")
    if seed < 0:
        raise InputError(f"seed: {seed} is negative; use a whole number from 0")
    if split not in get_args(Split):
        raise InputError(f"split: {split!r} is not one of {', '.join(get_args(Split))}")
    frame = Streams(seed, split, index.astype(np.int64))
    person = Streams(seed, split, frame.indices // scene.people.frames_each)

    anatomy = draw_anatomy(scene.people, person)
    head = _draw_head(scene.head, frame)
    eyeball_centre_mm = head.to_camera(anatomy.eyeball_centre_head_mm)
    target_mm, depth_mm = _draw_targets(scene.targets, frame, head, eyeball_centre_mm)
    head_from_eye = _aim(anatomy, head.to_head(target_mm))
    cam_from_eye = head.cam_from_head[:, None] @ head_from_eye
    pupil = scene.people.pupil_diameter_mm
    return Poses(
        frame=frame,
        person=person,
        anatomy=anatomy,
        head=head,
        head_from_eye=head_from_eye,
        pupil_radius_mm=(pupil.mean + pupil.sd * frame.normal("pupil", (1,))) / 2,
        target_mm=target_mm,
        target_depth_mm=depth_mm,
        eyeball_centre_mm=eyeball_centre_mm,
        optical_axis=rotate(cam_from_eye, FORWARD),
        visual_axis=rotate(cam_from_eye, anatomy.visual_axis_eye),
    )


def _draw_head(head: Head, frame: Streams) -> HeadPose:
    x_mm, y_mm = frame.uniform("head x", head.x_mm), frame.uniform("head y", head.y_mm)
    z_mm = np.sqrt(frame.uniform("head distance", head.distance_mm) ** 2 - x_mm**2 - y_mm**2)
    cam_from_head = head_rotation(
        frame.uniform("head yaw", head.yaw_deg),
        frame.uniform("head pitch", head.pitch_deg),
        frame.uniform("head roll", head.roll_deg),
    )
    return HeadPose(cam_from_head, np.stack([x_mm, y_mm, z_mm], axis=-1))


def _draw_targets(
    targets: Targets, frame: Streams, head: HeadPose, eyeball_centre_mm: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Direction first, then depth: the same image can then have its target on any plane."""
    shape = (1,) if targets.shared else (2,)
    direction_head = direction_from_angles(
        frame.uniform("target yaw", targets.yaw_deg, shape),
        frame.uniform("target pitch", targets.pitch_deg, shape),
    )
    start_mm = head.position_mm[:, None] if targets.shared else eyeball_centre_mm
    ray = Ray(start_mm, rotate(head.cam_from_head[:, None], direction_head))
    plane = frame.uniform("target plane", (0, len(targets.depths_mm)), shape).astype(int)
    depth_mm = np.broadcast_to(np.array(targets.depths_mm, float)[plane], (len(plane), 2))
    return Plane(depth_mm[..., None] * CAMERA_AXIS, CAMERA_AXIS).intersect(ray), depth_mm


def _aim(anatomy: Anatomy, target_head_mm: FloatArray) -> FloatArray:
    """Head-from-eye, by Listing's law, such that the visual axis meets the target."""
    to_target_mm = target_head_mm - anatomy.eyeball_centre_head_mm
    if not (anatomy.kappa_nasal_deg.any() or anatomy.kappa_up_deg.any()):
        return listing_rotation(unit(to_target_mm))
    # The visual axis starts at the cornea centre, which moves as the eye turns.
    primary_from_eye = listing_rotation(anatomy.visual_axis_eye).mT
    cornea_eye_mm = anatomy.cornea_offset_mm[..., None] * FORWARD
    cornea_mm = np.zeros(3)
    for _ in range(AIM_STEPS):
        head_from_eye = listing_rotation(unit(to_target_mm - cornea_mm)) @ primary_from_eye
        cornea_mm = rotate(head_from_eye, cornea_eye_mm)
    return head_from_eye
