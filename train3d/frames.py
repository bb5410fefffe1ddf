"""From a camera's frames to the network's inputs, refusing what would give a made-up ray."""

from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple, TypeAlias

import numpy as np
import torch
from numpy.typing import ArrayLike

from gazerig.geometry import LEFT, RIGHT, Camera, CropSizes, View, normalise, warp_crop
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth import InputError
from gazerig.synth.dataset import read_image
from gazerig.train3d.network import Inputs

LEAST_INTEROCULAR_PX = 16
LEAST_FORWARD = 0.25  # about 75° off the axis
FACE_DISTANCES_MM = (100, 5000)
LEAST_TARGET_MM = 5


class Capture(NamedTuple):
    frame: np.ndarray | Path
    """uint8 or uint16, grey or colour; or an image file."""
    eye_points_px: ArrayLike
    """(2, 2) The centres of the lid openings: the subject's left eye, then the right."""
    camera: Camera


CaptureLike: TypeAlias = tuple[np.ndarray | Path, ArrayLike, Camera]


class Cropped(NamedTuple):
    eyes: np.ndarray
    face: np.ndarray
    view_from_cam: FloatArray
    focal_px: FloatArray
    rough_distance_mm: FloatArray


def crop(capture: CaptureLike, sizes: CropSizes) -> Cropped:
    frame, eye_points_px, camera = capture
    image = _grey(read_image(frame) if isinstance(frame, Path) else np.asarray(frame))
    size_px = image.shape[::-1]
    if camera.size_px not in (None, size_px):
        expected = "×".join(map(str, camera.size_px or ()))
        raise InputError(
            f"the frame is {size_px[0]}×{size_px[1]} px, but the camera's are {expected}"
        )
    points_px = _check_eye_points(eye_points_px, size_px)
    if not np.all(camera.unproject(points_px)[:, 2] > LEAST_FORWARD):
        raise InputError("an eye point is outside the lens's view; is the focal length in px?")
    views = normalise(camera, points_px, sizes)
    if not FACE_DISTANCES_MM[0] < views.rough_distance_mm < FACE_DISTANCES_MM[1]:
        raise InputError(
            "the eye points put the face under 10 cm or over 5 m away; is the focal length in px?"
        )
    eyes = np.stack(
        [warp_crop(image, camera, views.eyes[side], sizes.eye) for side in (LEFT, RIGHT)]
    )
    face = warp_crop(image, camera, views.face, sizes.face)
    return Cropped(
        eyes, face, views.eyes.view_from_cam, views.eyes.focal_px, views.rough_distance_mm
    )


def batches(
    captures: Iterable[CaptureLike], sizes: CropSizes, dropped: dict[int, str], most: int
) -> Iterator[list[Cropped]]:
    """The usable frames. Each of the others is entered in `dropped` with its reason."""
    batch = []
    for number, capture in enumerate(captures):
        try:
            batch.append(crop(capture, sizes))
        except InputError as error:
            dropped[number] = str(error)
        if len(batch) == most:
            yield batch
            batch = []
    if batch:
        yield batch


def to_inputs(crops: list[Cropped], device: torch.device | None = None) -> Inputs:
    eyes, face, *geometry = (
        torch.as_tensor(np.stack(field), device=device) for field in zip(*crops, strict=True)
    )
    view_from_cam, focal_px, rough_distance_mm = (tensor.float() for tensor in geometry)
    return Inputs(eyes, face, View(view_from_cam, focal_px), rough_distance_mm)


def check_targets(targets_mm: ArrayLike) -> FloatArray:
    """(frames, eyes, 3), from one target a frame or one an eye."""
    targets = np.asarray(targets_mm, dtype=float)
    if targets.shape[1:] not in ((3,), (2, 3)) or not len(targets):
        raise InputError(
            f"targets: give (frames, 3) or (frames, 2, 3) numbers, not {targets.shape}"
        )
    targets = targets.reshape(len(targets), -1, 3) + np.zeros((2, 3))
    if len(missing := np.flatnonzero(~np.isfinite(targets).all(axis=(1, 2)))):
        raise InputError(
            f"targets: frame {missing[0]} (from 0) lacks x, y or z; fill it in, or leave it out"
        )
    if 0 < norm(targets).max() < LEAST_TARGET_MM:
        raise InputError("targets: all are within 5 mm of the camera; give millimetres, not metres")
    return targets


def _grey(image: np.ndarray) -> np.ndarray:
    if (
        image.dtype not in (np.uint8, np.uint16)
        or image.ndim < 2
        or image.shape[2:] not in ((), (1,), (3,), (4,))
    ):
        raise InputError(
            f"a frame is a grey or colour uint8 or uint16 image, not {image.dtype} {image.shape}"
        )
    if image.ndim == 2 and image.dtype == np.uint8:
        return image
    # The mean of the channels, as in training, which also suits RGB and BGR alike.
    grey = np.atleast_3d(image)[..., :3].mean(axis=2, dtype=np.float32)
    # 16-bit files often hold 10 or 12 bits. The network ignores exposure, so any scale will do.
    scale = 255 / max(grey.max(), 1) if image.dtype == np.uint16 else 1
    return (grey * scale).round().astype(np.uint8)


def _check_eye_points(eye_points_px: ArrayLike, size_px: tuple[int, ...]) -> FloatArray:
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
    if np.any(points_px < -0.5) or np.any(points_px > np.array(size_px) - 0.5):
        raise InputError("an eye point is off the image")
    if norm(points_px[LEFT] - points_px[RIGHT]) < LEAST_INTEROCULAR_PX:
        raise InputError(f"the eye points coincide, or are under {LEAST_INTEROCULAR_PX} px apart")
    if points_px[LEFT, 0] <= points_px[RIGHT, 0]:
        raise InputError(
            "the eye points are swapped: the subject's left eye is on the image's right"
        )
    return points_px
