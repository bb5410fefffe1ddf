"""What the importers of real recordings share: a frame's checks, and its first columns."""

from pathlib import Path, PurePath

import numpy as np

from gazerig.common.errors import InputError
from gazerig.common.images import decode_image
from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.recordings import INTRINSICS, SIDES
from gazerig.synth.recordings.columns import columns_of
from gazerig.synth.recordings.frame_checks import check_eye_points, check_framing
from gazerig.train3d.importers.writer import Frame, ImageFile

MAX_LABEL_BYTES = 200_000_000
SUFFIXES = (".jpg", ".jpeg", ".png")


def checked_image(content: bytes, name: str) -> tuple[ImageFile, tuple[int, int]]:
    """The file as it is, and its width and height."""
    height, width = decode_image(content, name).shape[:2]
    suffix = PurePath(name).suffix.lower()
    return ImageFile(suffix if suffix in SUFFIXES else ".jpg", content), (width, height)


def first_columns(
    image: ImageFile,
    size_px: tuple[int, int],
    camera: Camera,
    eyes_px: FloatArray,
    target_mm: FloatArray,
) -> Frame:
    """`eyes_px` may come in either order: the subject's left eye is on the image's right."""
    if not np.isfinite(target_mm).all():
        raise InputError("its target is not a number")
    eyes_px = check_eye_points(left_first(eyes_px))
    check_framing(size_px, eyes_px, camera)
    intrinsics = dict(zip(INTRINSICS, [*camera.focal_px, *camera.centre_px], strict=True))
    return {
        "image": image,
        **intrinsics,
        **per_eye("detection_px", eyes_px),
        **cells("target_mm", target_mm),
    }


def left_first(points: FloatArray) -> FloatArray:
    return points[::-1] if points[0, 0] < points[1, 0] else points


def cells(name: str, values: FloatArray) -> Frame:
    return {column: each[0] for column, each in columns_of(name, np.asarray(values)[None])}


def per_eye(name: str, values: FloatArray) -> Frame:
    return cells(f"{SIDES[0]}_{name}", values[0]) | cells(f"{SIDES[1]}_{name}", values[1])


def read_labels(path: Path) -> str:
    if path.stat().st_size > MAX_LABEL_BYTES:
        raise InputError(f"{path}: a label file is at most 200 MB")
    return path.read_text("utf-8-sig", "replace")
