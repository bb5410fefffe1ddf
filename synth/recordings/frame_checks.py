"""Refusing eye points and targets that would give a made-up ray."""

import numpy as np
from numpy.typing import ArrayLike

from gazerig.common.errors import InputError
from gazerig.geometry import LEFT, RIGHT, Camera
from gazerig.geometry.vectors import FloatArray, norm

LEAST_INTEROCULAR_PX = 16
SWAPPED = "the eye points are swapped, or the frames mirrored"
SWAPPED_FIX = "the subject's left eye belongs on an upright image's right"
LEAST_TARGET_MM, LEAST_REACH_MM = 5, 50
MOST_OFF_CENTRE = 0.07  # of the frame; real webcams' principal points are within about 6%
MOST_SCREEN_MM = 600
"""No screen with the camera at its top left corner is wider."""


def is_off_centre(
    centre_px: FloatArray, size_px: tuple[int, int], most: float = MOST_OFF_CENTRE
) -> bool:
    """As a principal point is, if the frames were resized after the camera was calibrated."""
    return bool(np.abs(centre_px / size_px - 0.5).max() > most)


def check_size(size_px: tuple[int, ...], camera: Camera) -> None:
    if camera.size_px not in (None, size_px):
        expected = "×".join(map(str, camera.size_px or ()))
        raise InputError(
            f"the frame is {size_px[0]}×{size_px[1]} px, but the camera's are {expected}"
        )


def check_framing(size_px: tuple[int, ...], points_px: FloatArray, camera: Camera) -> None:
    check_size(size_px, camera)
    if np.any(points_px < -0.5) or np.any(points_px > np.array(size_px) - 0.5):
        raise InputError("an eye point is off the image")


def check_eye_points(eye_points_px: ArrayLike | None) -> FloatArray:
    try:
        points_px = np.asarray(eye_points_px, dtype=float)
    except (TypeError, ValueError):
        raise InputError("an eye point is missing") from None
    if points_px.shape != (2, 2):
        raise InputError(
            f"eye points are [[left x, left y], [right x, right y]], not {points_px.shape}"
        )
    # Many detectors give (0, 0) for an eye that they did not find.
    if not (np.isfinite(points_px).all() and points_px.any(axis=1).all()):
        raise InputError("an eye point is missing")
    if norm(points_px[LEFT] - points_px[RIGHT]) < LEAST_INTEROCULAR_PX:
        raise InputError(f"the eye points coincide, or are under {LEAST_INTEROCULAR_PX} px apart")
    return points_px


def is_turned(points_px: FloatArray) -> bool:
    """Whether the camera is on its side or upside down, unless the eye points are swapped."""
    between_px = points_px[LEFT] - points_px[RIGHT]
    return bool(between_px[0] < 0.5 * norm(between_px))


def check_targets(targets_mm: ArrayLike, source: str = "targets") -> FloatArray:
    """(frames, eyes, 3), from one target a frame or one an eye."""
    targets = np.asarray(targets_mm, dtype=float)
    if targets.shape[1:] not in ((3,), (2, 3)) or not len(targets):
        raise InputError(
            f"{source}: give (frames, 3) or (frames, 2, 3) numbers, not {targets.shape}"
        )
    targets = targets.reshape(len(targets), -1, 3) + np.zeros((2, 3))
    if len(missing := np.flatnonzero(~np.isfinite(targets).all(axis=(1, 2)))):
        raise InputError(
            f"{source}: frame {missing[0]} (from 0) lacks x, y or z; fill it in, or leave it out"
        )
    if 0 < norm(targets).max() < LEAST_TARGET_MM:
        raise InputError(
            f"{source}: every target is within 5 mm of the camera; give millimetres, not metres"
        )
    if len(np.unique(targets[:, 0], axis=0)) >= 4:
        if norm(targets).max() < LEAST_REACH_MM:
            raise InputError(
                f"{source}: every target is within {LEAST_REACH_MM} mm of the camera; "
                "give millimetres, not centimetres"
            )
        if targets.min() >= 0 and targets.max() > MOST_SCREEN_MM and not targets[..., 2].any():
            raise InputError(
                f"{source}: the targets look like screen pixels; "
                "give millimetres, in camera coordinates"
            )
    return targets
