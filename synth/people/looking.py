"""Where each frame's target is said to be, and where the person truly looks."""

from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gazerig.geometry import Plane, Ray
from gazerig.geometry.rotations import direction_from_angles, listing_rotation
from gazerig.geometry.vectors import FloatArray, norm, rotate, unit
from gazerig.synth.scene import Scene
from gazerig.synth.scene.placement import CAMERA_AXIS, HeadPose, target_in_space, target_on_screen
from gazerig.synth.scene.sections import Targets
from gazerig.synth.streams import Streams

VOLUME_SLABS = 3
LATTICE_SPAN = 0.8
STRAY_RECORDING = 2**32
"""Added to a recording's number, past any that a scene can have."""


class Looking(NamedTuple):
    """Arrays are (frames, eyes, ...)."""

    target_mm: FloatArray
    fixation_mm: FloatArray
    depth_mm: FloatArray
    """The target's plane, or the middle of its third of a volume."""


def draw_looking(
    scene: Scene, frame: Streams, recording: Streams, head: HeadPose, eyeball_centre_mm: FloatArray
) -> Looking:
    targets, flaws = scene.targets, scene.collection
    shape = (1,) if targets.shared else (2,)
    start_mm = head.position_mm[:, None] if targets.shared else eyeball_centre_mm
    share = frame.uniform("target depth", shape=shape)
    is_volume = targets.layout == "volume"
    stops = VOLUME_SLABS if is_volume else len(targets.depths_mm)
    stop = (share * stops).astype(int)
    if is_volume:
        near_mm, far_mm = max(targets.depths_mm), min(targets.depths_mm)
        depth_mm = far_mm + share * (near_mm - far_mm)
        slab_mm = far_mm + (stop + 0.5) / stops * (near_mm - far_mm)
    else:
        depth_mm = slab_mm = np.array(targets.depths_mm, float)[stop]
    target_mm = fixation_mm = _place(scene, targets, frame, head, start_mm, depth_mm)

    if flaws.missed_targets:
        anywhere = targets.model_copy(update={"lattice": (1, 1), "points": (), "scatter": True})
        stray = replace(frame, recording=frame.recording + STRAY_RECORDING)
        stray_mm = _place(scene, anywhere, stray, head, start_mm, depth_mm)
        is_missed = frame.uniform("missed target", shape=(1, 1)) < flaws.missed_targets
        fixation_mm = np.where(is_missed, stray_mm, fixation_mm)
    if flaws.most_error_mm:
        rail = (
            -scene.screen.in_camera(scene.rig).plane.normal if targets.use_screen else CAMERA_AXIS
        )
        off_mm = flaws.rail_error_mm * np.take_along_axis(
            recording.normal("rail", (stops,)), stop, 1
        )
        fixation_mm = fixation_mm + flaws.screen_error_mm + off_mm[..., None] * rail
    if flaws.fixation_error_deg:
        astray_deg = flaws.fixation_error_deg * frame.normal("fixation", (*shape, 2))
        fixation_mm = start_mm + turned_aside(fixation_mm - start_mm, astray_deg)
    both = np.zeros((2, 3))
    return Looking(target_mm + both, fixation_mm + both, slab_mm + np.zeros(2))


def turned_aside(reach_mm: FloatArray, angles_deg: FloatArray) -> FloatArray:
    """A line of sight, turned by (..., 2) yaw and pitch of its own."""
    astray = direction_from_angles(angles_deg[..., 0], angles_deg[..., 1])
    return rotate(listing_rotation(unit(reach_mm)), astray) * norm(reach_mm)[..., None]


def _place(
    scene: Scene,
    targets: Targets,
    frame: Streams,
    head: HeadPose,
    start_mm: FloatArray,
    depth_mm: FloatArray,
) -> FloatArray:
    shape = (depth_mm.shape[1],)
    if not targets.use_screen:
        yaw_deg = frame.uniform("target yaw", targets.yaw_deg, shape)
        pitch_deg = frame.uniform("target pitch", targets.pitch_deg, shape)
        return target_in_space(head, start_mm, np.stack([yaw_deg, pitch_deg], axis=-1), depth_mm)
    screen, place = scene.screen.in_camera(scene.rig), _place_on_screen(targets, frame, shape)
    target_mm = target_on_screen(screen, place, depth_mm)
    if targets.layout == "sightlines":
        sightline = Ray.through(start_mm, screen.point_mm(place))
        return Plane(target_mm, screen.plane.normal).intersect(sightline)
    return target_mm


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
