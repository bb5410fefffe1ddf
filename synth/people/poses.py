"""The geometry of each frame: who sits where, and looks at what."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import get_args

import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import Plane, Ray, unit
from gazerig.geometry.rotations import (
    FORWARD,
    listing_rotation,
)
from gazerig.geometry.vectors import FloatArray, rotate
from gazerig.synth.people.anatomy import Anatomy, draw_anatomy
from gazerig.synth.scene import Scene
from gazerig.synth.scene.placement import (
    HEAD_RANGES,
    HeadPose,
    place_head,
    target_in_space,
    target_on_screen,
)
from gazerig.synth.scene.sections import Targets
from gazerig.synth.streams import IndexArray, Split, Streams

VOLUME_SLABS = 3
LATTICE_SPAN = 0.8
AIM_STEPS = 4  # each shrinks the error by the cornea's offset over the target's distance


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
    """(frames, eyes) The target's plane, or the middle of its third of a volume."""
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
    if split not in get_args(Split.__value__):
        raise InputError(f"split: {split!r} is not one of {', '.join(get_args(Split.__value__))}")
    frame = Streams(seed, split, index.astype(np.int64), scene.people.recording)
    person = Streams(seed, split, frame.indices // scene.people.frames_each)

    anatomy = draw_anatomy(scene.people, person)
    head = place_head(
        scene.rig,
        np.array(
            [frame.uniform(f"head {name}", getattr(scene.head, name)) for name in HEAD_RANGES]
        ),
    )
    eyeball_centre_mm = head.to_camera(anatomy.eyeball_centre_head_mm)
    target_mm, depth_mm = _draw_targets(scene, frame, head, eyeball_centre_mm)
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


def _draw_targets(
    scene: Scene, frame: Streams, head: HeadPose, eyeball_centre_mm: FloatArray
) -> tuple[FloatArray, FloatArray]:
    """Each eye's target, and the depth under which its errors are counted."""
    targets = scene.targets
    shape = (1,) if targets.shared else (2,)
    share = frame.uniform("target depth", shape=shape)
    if targets.layout == "volume":
        near_mm, far_mm = max(targets.depths_mm), min(targets.depths_mm)
        depth_mm = far_mm + share * (near_mm - far_mm)
        slab_mm = far_mm + (np.floor(share * VOLUME_SLABS) + 0.5) / VOLUME_SLABS * (
            near_mm - far_mm
        )
    else:
        depth_mm = slab_mm = np.array(targets.depths_mm, float)[
            (share * len(targets.depths_mm)).astype(int)
        ]

    start_mm = head.position_mm[:, None] if targets.shared else eyeball_centre_mm
    if targets.use_screen:
        screen, place = scene.screen.in_camera(scene.rig), _place_on_screen(targets, frame, shape)
        target_mm = target_on_screen(screen, place, depth_mm)
        if targets.layout == "sightlines":
            sightline = Ray.through(start_mm, screen.point_mm(place))
            target_mm = Plane(target_mm, screen.plane.normal).intersect(sightline)
    else:
        yaw_deg = frame.uniform("target yaw", targets.yaw_deg, shape)
        pitch_deg = frame.uniform("target pitch", targets.pitch_deg, shape)
        target_mm = target_in_space(
            head, start_mm, np.stack([yaw_deg, pitch_deg], axis=-1), depth_mm
        )
    return target_mm + np.zeros((2, 3)), slab_mm + np.zeros(2)


def _place_on_screen(targets: Targets, frame: Streams, shape: tuple[int]) -> FloatArray:
    """Frames visit the lattice in reading order. A second eye with its own target picks any."""
    counts = np.array(targets.lattice)
    skipped = frame.uniform("target cell", (0, len(targets.points) or counts.prod()), shape)
    turn = frame.indices[:, None] + skipped.astype(int) * np.arange(shape[0])
    if targets.points:
        return np.array(targets.points)[turn % len(targets.points)] - 0.5
    cell = np.stack([turn, turn // counts[0]], axis=-1) % counts
    if targets.scatter:
        return (cell + frame.uniform("target scatter", shape=(*shape, 2))) / counts - 0.5
    return LATTICE_SPAN * (cell - (counts - 1) / 2) / np.maximum(counts - 1, 1)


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
