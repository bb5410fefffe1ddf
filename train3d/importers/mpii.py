"""MPIIGaze and MPIIFaceGaze, as they unpack."""

import hashlib
from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gazerig.common.errors import InputError
from gazerig.common.images import read_image_bytes
from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.scene.camera_file import camera_text, read_camera
from gazerig.train3d.importers.recorded_frame import (
    cells,
    checked_image,
    first_columns,
    left_first,
    per_eye,
    read_labels,
)
from gazerig.train3d.importers.writer import Dropped, Frame, Portion, dropped_for

ROWS_A_PART = 500
NO_LABELS = "its label file is missing"
UNKNOWN_PX = np.full((2, 2), np.nan)


class Annotation(NamedTuple):
    eyes_px: FloatArray
    target_mm: FloatArray
    head_rotation: FloatArray
    """A rotation vector, in radians."""
    eyes_mm: FloatArray


class Person(NamedTuple):
    folder: Path
    camera: Camera
    camera_text: str

    @classmethod
    def of(cls, folder: Path) -> "Person":
        path = folder / "Calibration" / "Camera.mat"
        intrinsics_px, distortion, _ = read_camera(path)
        if intrinsics_px is None:
            raise InputError(f"{path}: has no cameraMatrix")
        camera = Camera(intrinsics_px[:2], intrinsics_px[2:], distortion)
        return cls(folder, camera, camera_text(camera, distortion))


def mpiigaze_parts(source: Path) -> list[Portion]:
    """`Data/Normalized` has an older gaze convention that differs by degrees, and is never read."""
    roots = [
        source / within for within in ("MPIIGaze/Data/Original", "Data/Original", "Original", "")
    ]
    if not (root := next((r for r in roots if any(r.glob("p*/day*/annotation.txt"))), None)):
        raise InputError(
            f"{source}: not MPIIGaze, as it has no Data/Original/pXX/dayYY/annotation.txt"
        )
    parts, pupils_of = [], cache(_pupils_px)
    for day in sorted(root.glob("p*/day*/")):
        table, images = day / "annotation.txt", sorted(day.glob("[0-9]*.jpg"))
        # Only its place ties a line to an image, so after a lost line every label would be wrong.
        if not table.exists():
            parts.append(_all_dropped(root, images, NO_LABELS))
        elif images and images[-1].name > f"{len(_day_rows(table)):04d}.jpg":
            parts.append(_all_dropped(root, images, "its day has more images than lines"))
        else:
            parts += _parts(day.parent, table, _day_rows, _mpiigaze_labels, pupils_of(day.parent))
    return parts


def mpiifacegaze_parts(source: Path) -> list[Portion]:
    root = source / "MPIIFaceGaze" if (source / "MPIIFaceGaze").is_dir() else source
    tables = [person / f"{person.name}.txt" for person in sorted(root.glob("p[0-9]*/"))]
    if not any(map(Path.exists, tables)):
        raise InputError(f"{source}: not MPIIFaceGaze, as it has no pXX/pXX.txt")
    parts: list[Portion] = []
    for table in tables:
        if table.exists():
            parts += _parts(table.parent, table, _face_rows, _face_labels, {})
        else:
            parts.append(_all_dropped(root, sorted(table.parent.glob("day*/*.jpg")), NO_LABELS))
    return parts


def _day_rows(table: Path) -> list[tuple[str, str]]:
    lines = filter(str.strip, read_labels(table).splitlines())
    return [(f"{table.parent.name}/{n:04d}.jpg", line) for n, line in enumerate(lines, 1)]


def _face_rows(table: Path) -> list[tuple[str, str]]:
    lines = filter(str.strip, read_labels(table).splitlines())
    return [(line.split(maxsplit=1)[0].replace("\\", "/"), line) for line in lines]


def _all_dropped(root: Path, images: list[Path], reason: str) -> Portion:
    dropped = [Dropped(image.relative_to(root).as_posix(), reason) for image in images]
    return Portion(str(dropped), lambda: iter(dropped))


def _parts(
    folder: Path,
    table: Path,
    rows: Callable[[Path], list[tuple[str, str]]],
    labels: Callable[[list[str], Camera], Annotation],
    pupils_px: dict[str, FloatArray],
) -> Iterator[Portion]:
    person, every = Person.of(folder), rows(table)

    def frames(first: int) -> Iterator[Frame | Dropped]:
        for name, line in rows(table)[first : first + ROWS_A_PART]:
            source = f"{folder.name}/{name}"
            try:
                frame = _frame(person, name, labels(line.split(), person.camera))
                yield (
                    frame | per_eye("iris_px", pupils_px.get(name, UNKNOWN_PX)) | {"source": source}
                )
            except InputError as error:
                yield dropped_for(source, error)

    for first in range(0, len(every), ROWS_A_PART):
        content = f"{folder.name} {person.camera_text} {every[first : first + ROWS_A_PART]}"
        yield Portion(
            hashlib.sha256(content.encode()).hexdigest(), partial(frames, first), person.camera_text
        )


def _frame(person: Person, name: str, labels: Annotation) -> Frame:
    if ".." in Path(name).parts or Path(name).is_absolute():
        raise InputError("its path leaves the source")
    image, size_px = checked_image(read_image_bytes(person.folder / name), name)
    return {
        **first_columns(image, size_px, person.camera, labels.eyes_px, labels.target_mm),
        "person": person.folder.name,
        **per_eye("eye_mm", left_first(labels.eyes_mm)),
        **cells("head_rotation_deg", np.degrees(labels.head_rotation)),
    }


def _numbers(fields: list[str]) -> FloatArray:
    try:
        numbers = np.array(fields, float)
    except ValueError:
        numbers = np.array([np.nan])
    if not np.isfinite(numbers).all():
        raise InputError("a label is not a number")
    return numbers


def _mpiigaze_labels(fields: list[str], camera: Camera) -> Annotation:
    if len(fields) != 41:
        raise InputError("its line does not have 41 fields")
    numbers = _numbers(fields)
    eyes_px = numbers[:24].reshape(2, 6, 2).mean(axis=1)
    return Annotation(eyes_px, numbers[26:29], numbers[29:32], numbers[35:41].reshape(2, 3))


def _face_labels(fields: list[str], camera: Camera) -> Annotation:
    """It has only the face's centre, so each eye is put at that distance."""
    if len(fields) != 28:
        raise InputError("its line does not have 28 fields")
    numbers = _numbers(fields[1:27])
    eyes_px = numbers[2:10].reshape(2, 2, 2).mean(axis=1)
    eyes_mm = camera.unproject(eyes_px) * norm(numbers[20:23])
    return Annotation(eyes_px, numbers[23:26], numbers[14:17], eyes_mm)


def _pupils_px(person: Path) -> dict[str, FloatArray]:
    """By image, for the few whose pupil centres the dataset's authors marked."""
    path = person.resolve().parent.parent.parent / "Annotation Subset" / f"{person.name}.txt"
    lines = map(str.split, read_labels(path).splitlines() if path.is_file() else [])
    try:
        return {f[0]: left_first(np.array(f[13:17], float).reshape(2, 2)) for f in lines if f}
    except ValueError:
        raise InputError(f"{path}: each line should be a path and 16 numbers") from None
