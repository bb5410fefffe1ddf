"""MPIIGaze and MPIIFaceGaze, as they unpack."""

from collections.abc import Callable, Iterator
from functools import cache, partial
from pathlib import Path
from typing import NamedTuple

import numpy as np

from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.camera_file import camera_text, read_camera
from gazerig.synth.images import read_image_bytes
from gazerig.synth.settings import InputError
from gazerig.train3d.importers.recorded_frame import (
    cells,
    checked_image,
    first_columns,
    left_first,
    per_eye,
    read_labels,
)
from gazerig.train3d.importers.writer import Dropped, Frame, Part, dropped_for

ROWS_A_PART = 500
UNKNOWN_PX = np.full((2, 2), np.nan)


class Labels(NamedTuple):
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


def mpiigaze_parts(source: Path) -> list[Part]:
    """`Data/Normalized` has an older gaze convention that differs by degrees, and is never read."""
    roots = [
        source / within for within in ("MPIIGaze/Data/Original", "Data/Original", "Original", "")
    ]
    days = next(filter(None, (sorted(root.glob("p*/day*/annotation.txt")) for root in roots)), None)
    if not days:
        raise InputError(
            f"{source}: not MPIIGaze, as it has no Data/Original/pXX/dayYY/annotation.txt"
        )
    person_of, pupils_of = cache(Person.of), cache(_pupils_px)

    def rows(day: Path) -> list[tuple[str, list[str]]]:
        lines = read_labels(day).rstrip().splitlines()
        return [(f"{day.parent.name}/{n:04d}.jpg", line.split()) for n, line in enumerate(lines, 1)]

    return [
        part
        for day in days
        for part in _parts(
            person_of(day.parents[1]), day, rows, _mpiigaze_labels, pupils_of(day.parents[1])
        )
    ]


def mpiifacegaze_parts(source: Path) -> list[Part]:
    roots = [source / "MPIIFaceGaze", source]
    found = (sorted(p for p in root.glob("p*/p*.txt") if p.stem == p.parent.name) for root in roots)
    if not (tables := next(filter(None, found), None)):
        raise InputError(f"{source}: not MPIIFaceGaze, as it has no pXX/pXX.txt")

    def rows(table: Path) -> list[tuple[str, list[str]]]:
        lines = map(str.split, read_labels(table).splitlines())
        return [(fields[0].replace("\\", "/"), fields[1:27]) for fields in lines if fields]

    return [
        part
        for table in tables
        for part in _parts(Person.of(table.parent), table, rows, _face_labels, {})
    ]


def _parts(
    person: Person,
    table: Path,
    rows: Callable[[Path], list[tuple[str, list[str]]]],
    labels: Callable[[FloatArray, Camera], Labels],
    pupils_px: dict[str, FloatArray],
) -> Iterator[Part]:
    def frames(first: int) -> Iterator[Frame | Dropped]:
        for name, fields in rows(table)[first : first + ROWS_A_PART]:
            source = f"{person.folder.name}/{name}"
            try:
                frame = _frame(person, name, labels(_numbers(fields), person.camera))
                yield (
                    frame | per_eye("iris_px", pupils_px.get(name, UNKNOWN_PX)) | {"source": source}
                )
            except InputError as error:
                yield dropped_for(source, error)

    identity = f"{person.folder.name} {table.parent.name} {table.stat().st_size}"
    for first in range(0, len(rows(table)), ROWS_A_PART):
        yield Part(f"{identity} {first}", partial(frames, first), person.camera_text)


def _frame(person: Person, name: str, labels: Labels) -> Frame:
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


def _mpiigaze_labels(numbers: FloatArray, camera: Camera) -> Labels:
    if len(numbers) != 41:
        raise InputError("its line does not have 41 fields")
    eyes_px = numbers[:24].reshape(2, 6, 2).mean(axis=1)
    return Labels(eyes_px, numbers[26:29], numbers[29:32], numbers[35:41].reshape(2, 3))


def _face_labels(numbers: FloatArray, camera: Camera) -> Labels:
    """It has only the face's centre, so each eye is put at that distance."""
    if len(numbers) != 26:
        raise InputError("its line does not have 28 fields")
    eyes_px = numbers[2:10].reshape(2, 2, 2).mean(axis=1)
    eyes_mm = camera.unproject(eyes_px) * norm(numbers[20:23])
    return Labels(eyes_px, numbers[23:26], numbers[14:17], eyes_mm)


def _pupils_px(person: Path) -> dict[str, FloatArray]:
    """By image, for the few whose pupil centres the dataset's authors marked."""
    path = person.resolve().parent.parent.parent / "Annotation Subset" / f"{person.name}.txt"
    lines = map(str.split, read_labels(path).splitlines() if path.is_file() else [])
    try:
        return {f[0]: left_first(np.array(f[13:17], float).reshape(2, 2)) for f in lines if f}
    except ValueError:
        raise InputError(f"{path}: each line should be a path and 16 numbers") from None
