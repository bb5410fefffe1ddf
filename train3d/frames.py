"""From a camera's frames to the network's inputs, refusing what would give a made-up ray."""

from collections.abc import Callable, Iterable, Iterator, Sequence
from os import PathLike
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import ArrayLike

from gazerig.common.errors import InputError
from gazerig.common.images import read_image, to_grey
from gazerig.common.threads import share_out
from gazerig.geometry import LEFT, RIGHT, Camera, CropSize, CropSizes, View, warp_crop
from gazerig.geometry.normalisation import normalise_rays
from gazerig.geometry.vectors import FloatArray, unit
from gazerig.synth.recordings.frame_checks import (
    SWAPPED,
    SWAPPED_FIX,
    check_eye_points,
    check_framing,
    is_turned,
)
from gazerig.train3d.network import Inputs
from gazerig.train3d.sight.viewer import WINDOW, is_upright

LEAST_FORWARD = 0.25  # about 75° off the axis
FACE_DISTANCES_MM = (100, 5000)
STAND_IN_RAYS = unit(np.array([[0.05, 0, 1], [-0.05, 0, 1]]))
NETWORK_FIELDS = 5
BATCH_FRAMES, BATCH_BYTES = 256, 100_000_000


type FrameLike = np.ndarray | str | PathLike[str] | InputError
"""An error stands for a frame that is already known to be of no use."""
type CaptureLike = tuple[FrameLike, ArrayLike | None, Camera]


class Cropped(NamedTuple):
    eyes: np.ndarray
    face: np.ndarray
    view_from_cam: FloatArray
    focal_px: FloatArray
    rough_distance_mm: FloatArray
    frame_px: tuple[int, int]
    windows: np.ndarray
    """(eyes, height, width) For the viewer; empty unless they were asked for."""


def crop_each(
    captures: Sequence[CaptureLike], sizes: CropSizes, windows: bool = False
) -> list[Cropped | InputError]:
    """The crops of each frame, or why it has none. The geometry is worked out for all at once."""
    points = [_attempt(check_eye_points, points_px) for _, points_px, _ in captures]
    rays = np.tile(STAND_IN_RAYS, (len(captures), 1, 1))
    rows_by_lens: dict[tuple[bytes, bool], list[int]] = {}
    for row, (_, _, camera) in enumerate(captures):
        if not isinstance(points[row], InputError):
            rows_by_lens.setdefault((camera.distortion.tobytes(), camera.fisheye), []).append(row)
    for rows in rows_by_lens.values():
        cameras = [captures[row][2] for row in rows]
        focal_px, centre_px = np.array([(c.focal_px, c.centre_px) for c in cameras]).swapaxes(0, 1)[
            :, :, None
        ]
        lens = Camera(focal_px, centre_px, cameras[0].distortion, fisheye=cameras[0].fisheye)
        rays[rows] = lens.unproject(np.array([points[row] for row in rows]))
    in_view = rays[..., 2].min(axis=1) > LEAST_FORWARD
    views = normalise_rays(np.where(in_view[:, None, None], rays, STAND_IN_RAYS), sizes)

    def cut(row: int) -> Cropped:
        (frame, _, camera), points_px = captures[row], points[row]
        image = grey_frame(frame)
        if isinstance(points_px, InputError):
            raise points_px
        check_framing(image.shape[::-1], points_px, camera)
        if not in_view[row]:
            raise InputError("an eye point is outside the lens's view; is the focal length in px?")
        if not FACE_DISTANCES_MM[0] < views.rough_distance_mm[row] < FACE_DISTANCES_MM[1]:
            raise InputError(
                "the face would be under 10 cm or over 5 m away; is the focal length in px?"
            )
        own = views.eyes[row]

        def both_eyes(size: CropSize) -> np.ndarray:
            zoom = size.interocular_px / sizes.eye.interocular_px
            zoomed = View(own.view_from_cam, zoom * own.focal_px)
            return np.stack(
                [warp_crop(image, camera, zoomed[side], size) for side in (LEFT, RIGHT)]
            )

        if is_turned(points_px) and not is_upright(both_eyes(WINDOW)):
            raise InputError(SWAPPED, fix=SWAPPED_FIX)
        return Cropped(
            both_eyes(sizes.eye),
            warp_crop(image, camera, views.face[row], sizes.face),
            own.view_from_cam,
            own.focal_px,
            views.rough_distance_mm[row],
            (image.shape[1], image.shape[0]),
            both_eyes(WINDOW) if windows else np.empty(0),
        )

    results: dict[int, Cropped | InputError] = {}
    rows = list(range(len(captures)))
    share_out(
        lambda share: results.update((row, _attempt(cut, row)) for row in rows[share]), len(rows)
    )
    return [results[row] for row in rows]


def grey_frame(frame: FrameLike) -> np.ndarray:
    if isinstance(frame, InputError):
        raise frame
    return to_grey(
        read_image(Path(frame)) if isinstance(frame, str | PathLike) else np.asarray(frame)
    )


def in_batches[T: CaptureLike](captures: Iterable[T]) -> Iterator[list[T]]:
    some, held_bytes = list[T](), 0
    for capture in captures:
        some.append(capture)
        held_bytes += getattr(capture[0], "nbytes", 0)
        if len(some) == BATCH_FRAMES or held_bytes > BATCH_BYTES:
            yield some
            some, held_bytes = [], 0
    if some:
        yield some


def to_inputs(crops: list[Cropped]) -> Inputs:
    fields = zip(*(each[:NETWORK_FIELDS] for each in crops), strict=True)
    eyes, face, view_from_cam, focal_px, rough_distance_mm = map(np.stack, fields)
    return Inputs.of(eyes, face, View(view_from_cam, focal_px), rough_distance_mm)


def _attempt[T](work: Callable[[Any], T], argument: Any) -> T | InputError:
    try:
        return work(argument)
    except InputError as error:
        return error.with_traceback(None)  # which would keep the whole batch alive
