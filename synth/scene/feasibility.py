"""Refusing a layout that cannot be drawn, by trying the ends and middle of every range."""

import math
from collections.abc import Callable
from functools import lru_cache
from itertools import product

import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import angle_between_deg
from gazerig.geometry.rotations import FORWARD
from gazerig.geometry.vectors import FloatArray, dot, norm
from gazerig.synth.scene.headset import Headset, check_headset
from gazerig.synth.scene.lens import window_centres_px
from gazerig.synth.scene.placement import (
    HEAD_RANGES,
    HeadPose,
    place_head,
    target_in_space,
    target_on_screen,
)
from gazerig.synth.scene.sections import DISTANCES_MM, Display, Head, Rig, Targets

MAX_VIEW_DEG = 50
"""Between where the head faces and the camera. The face is a relief, with no ears or undercuts."""
MAX_EYE_TURN_DEG = 75  # past what an eye can do, but only the rare ends of the ranges get there
MAX_OFF_AXIS_DEG = 60
MIN_CLEARANCE_MM = 50
UNFOLDED_SHARE = 2 / 3
"""Of the way to the frame's corners. Calibrations see few points further out, and often fold."""
EYES_HEAD_MM = np.array([[38.0, 0, -12], [-38, 0, -12]])  # of a person with widely set eyes
CORNERS = np.array(list(product((0, 1), repeat=2)))

type Refuse = Callable[[np.ndarray, str], None]
"""Takes the poses that break a limit, and what is wrong with them."""


@lru_cache(maxsize=256)
def check_layout(
    rig: Rig,
    screen: Display,
    mount: Head | Headset,
    targets: Targets,
    error_mm: float,
    has_spectacles: bool,
) -> None:
    """`error_mm` is the furthest that a target may be from where it is said to be."""
    if isinstance(mount, Headset):
        _check_unfolded(rig, np.zeros((1, 1, 2)), np.array([0, 0, 1.0]))
        poses = check_headset(rig, mount, has_spectacles)
    else:
        poses = _check_head(rig, mount)
    _check_targets(rig, screen, targets, poses, error_mm)


def _check_head(rig: Rig, head: Head) -> HeadPose:
    """Returns the poses that it tried."""
    aside_mm = math.hypot(*(max(map(abs, span)) for span in (head.x_mm, head.y_mm)))
    if aside_mm > head.distance_mm[0] * math.sin(math.radians(MAX_OFF_AXIS_DEG)):
        raise InputError(
            f"the head would be over {MAX_OFF_AXIS_DEG}° off the camera's axis; narrow them",
            key="head.x_mm, head.y_mm",
        )
    spans = [np.unique(np.quantile(getattr(head, name), [0, 0.5, 1])) for name in HEAD_RANGES]
    poses = place_head(rig, np.array(list(product(*spans))).T)

    view_deg = _view_deg(poses).max()
    if view_deg > MAX_VIEW_DEG:
        raise InputError(
            f"with the camera's turn and the head's position, the face would be seen from "
            f"{view_deg:.0f}° aside; narrow or shift them to stay within {MAX_VIEW_DEG}°",
            key="head.yaw_deg, head.pitch_deg",
        )
    _check_framing(rig, poses)
    _check_clearance("rig.lights_mm", max(z for *_, z in rig.lights_mm), poses.position_mm[:, 2])
    return poses


def check_given_heads(rig: Rig, poses: HeadPose, refuse: Refuse) -> None:
    """The same limits, for poses that are given one by one."""
    distance_mm, (nearest, farthest) = norm(poses.position_mm), DISTANCES_MM
    refuse(
        (distance_mm < nearest) | (distance_mm > farthest) | (poses.position_mm[:, 2] <= 0),
        f"the head must be {nearest} to {farthest} mm before the camera, along +z",
    )
    refuse(_view_deg(poses) > MAX_VIEW_DEG, f"the face is seen from over {MAX_VIEW_DEG}° aside")
    eyes_mm = _eyes_mm(poses)
    is_seen = _is_unfolded(rig, eyes_mm) & (_past_frame_px(rig, poses) <= 0).all(axis=-1)
    refuse(~is_seen.all(axis=1), "an eye is outside the frame")
    last_light_mm = max(z for *_, z in rig.lights_mm)
    refuse(
        last_light_mm > poses.position_mm[:, 2] - MIN_CLEARANCE_MM,
        f"a light is behind the eyes, or within {MIN_CLEARANCE_MM} mm of their depth",
    )


def check_given_targets(poses: HeadPose, target_mm: FloatArray, refuse: Refuse) -> None:
    reach_mm = poses.to_head(target_mm) - EYES_HEAD_MM
    refuse(
        (reach_mm[..., 2] > -MIN_CLEARANCE_MM).any(axis=1),
        f"the target is behind the eyes, or within {MIN_CLEARANCE_MM} mm of them",
    )
    refuse(
        angle_between_deg(reach_mm, FORWARD).max(axis=1) > MAX_EYE_TURN_DEG,
        f"an eye would have to turn over {MAX_EYE_TURN_DEG}° in its socket",
    )


def _view_deg(poses: HeadPose) -> FloatArray:
    return angle_between_deg(poses.cam_from_head @ FORWARD, -poses.position_mm)


def _eyes_mm(poses: HeadPose) -> FloatArray:
    return poses.to_camera(EYES_HEAD_MM + 0 * poses.position_mm[:, None])


def _is_unfolded(rig: Rig, points_mm: FloatArray) -> np.ndarray:
    returned = rig.camera.unproject(rig.camera.project(points_mm))
    return angle_between_deg(returned, points_mm) < 0.01


def _past_frame_px(rig: Rig, poses: HeadPose) -> FloatArray:
    """(poses, eyes, 2) How far each eye is outside the frame, across and down."""
    shift_px = window_centres_px(rig, poses.position_mm)[:, None] - rig.camera.centre_px
    eyes_px = rig.camera.project(_eyes_mm(poses)) + shift_px
    return np.abs(eyes_px - rig.middle_px) - np.array(rig.image_px) / 2


def _check_unfolded(rig: Rig, shift_px: FloatArray, eyes_mm: FloatArray) -> None:
    camera = rig.camera
    corners_px = CORNERS * np.array(rig.image_px) - 0.5 - np.unique(shift_px, axis=0)
    inner_px = camera.centre_px + UNFOLDED_SHARE * (corners_px - camera.centre_px)
    if rig.fisheye and np.isnan(camera.unproject(inner_px)).any():
        raise InputError(
            "most of the frame must be within 88° of a fisheye's axis, and short of where its "
            "model folds back; raise it, or check rig.image_px and rig.distortion",
            key="rig.focal_px",
        )
    if np.isnan(camera.unproject(inner_px)).any() or not _is_unfolded(rig, eyes_mm).all():
        raise InputError(
            "the lens model folds back on itself where an eye would be, or well inside the frame; "
            "check the coefficients' order, rig.focal_px and rig.image_px, or narrow head.x_mm "
            "and y_mm",
            key="rig.distortion",
        )


def _check_framing(rig: Rig, poses: HeadPose) -> None:
    shift_px = window_centres_px(rig, poses.position_mm)[:, None] - rig.camera.centre_px
    _check_unfolded(rig, shift_px, _eyes_mm(poses))
    past_px = _past_frame_px(rig, poses)
    if past_px.max() > 0:
        edge = ("side", "top or bottom")[past_px.max(axis=(0, 1)).argmax()]
        follow = "" if rig.follow_eyes else ", set rig.follow_eyes = true"
        raise InputError(
            f"an eye would fall outside the frame, {past_px.max():.0f} px past its {edge}; check "
            f"rig.focal_px and rig.centre_px{follow}, or narrow head.x_mm, y_mm or distance_mm",
            key="rig.image_px",
        )


def _check_targets(
    rig: Rig, screen: Display, targets: Targets, poses: HeadPose, error_mm: float
) -> None:
    depths_mm = np.repeat([min(targets.depths_mm), max(targets.depths_mm)], len(CORNERS))
    corners = np.tile(CORNERS, (2, 1))
    if targets.layout == "volume" and depths_mm[0] == depths_mm[-1]:
        raise InputError("a volume needs two depths, such as [-300, 300]", key="targets.depths_mm")
    if targets.use_screen:
        keys, placed = "screen.centre_mm, screen.size_mm", screen.in_camera(rig)
        eye_depths_mm = dot(placed.corner_mm - poses.position_mm, placed.plane.normal)
        if eye_depths_mm.max() < 0:
            raise InputError("the screen is behind the eyes; lower its z", key="screen.centre_mm")
        _check_clearance(
            "targets.depths_mm" if depths_mm[-1] > 0 else keys, depths_mm[-1], eye_depths_mm
        )
        points_mm = target_on_screen(
            placed, corners - 0.5, depths_mm * (targets.layout == "screen")
        )
    else:
        keys = "targets.yaw_deg, targets.pitch_deg"
        eye_depths_mm = poses.position_mm[:, 2]
        _check_clearance("targets.depths_mm", depths_mm[-1], eye_depths_mm)
        angles_deg = np.where(corners, *np.array([targets.yaw_deg, targets.pitch_deg]).T)
        points_mm = target_in_space(poses, poses.position_mm[:, None], angles_deg, depths_mm)
        if not np.all(angle_between_deg(points_mm - poses.position_mm[:, None], FORWARD) < 85):
            raise InputError("gaze would run along the target planes; narrow them", key=keys)

    if depths_mm[-1] + error_mm > eye_depths_mm.min() - MIN_CLEARANCE_MM:
        raise InputError(
            f"could bring a target within {MIN_CLEARANCE_MM} mm of the eyes; lower them",
            key="collection.screen_error_mm, collection.rail_error_mm",
        )
    reach_mm = poses.to_head(points_mm + 0 * poses.position_mm[:, None])
    if targets.shared:
        reach_mm = reach_mm[:, :, None] - EYES_HEAD_MM
    turn_deg = angle_between_deg(reach_mm, FORWARD).max()
    if turn_deg > MAX_EYE_TURN_DEG:
        raise InputError(
            f"an eye would have to turn {turn_deg:.0f}° in its socket; aim head.pitch_deg and "
            "head.yaw_deg at the targets, or narrow the head's ranges, "
            f"to stay within {MAX_EYE_TURN_DEG}°",
            key=keys,
        )


def _check_clearance(key: str, depth_mm: float, eye_depths_mm: FloatArray) -> None:
    nearest_mm = eye_depths_mm.min()
    if depth_mm > nearest_mm - MIN_CLEARANCE_MM:
        where = "behind" if depth_mm >= nearest_mm else "too close to"
        raise InputError(
            f"{depth_mm:g} is {where} the eyes ({nearest_mm:.0f} mm); "
            f"use a depth of at most {math.floor(nearest_mm - MIN_CLEARANCE_MM)}",
            key=key,
        )
