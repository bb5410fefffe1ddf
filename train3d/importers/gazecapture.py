"""GazeCapture: a folder or a `.tar.gz` for each person. Archives are read, never unpacked."""

import json
import math
import tarfile
import zlib
from collections.abc import Iterator
from functools import partial
from pathlib import Path, PurePosixPath
from typing import Any

import numpy as np
import pandas as pd

from gazerig.common.errors import InputError
from gazerig.common.images import MAX_IMAGE_BYTES, TOO_LARGE
from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.recordings import SCREEN_BOUNDS
from gazerig.train3d.importers.recorded_frame import (
    MAX_LABEL_BYTES,
    checked_image,
    first_columns,
    read_labels,
)
from gazerig.train3d.importers.writer import Dropped, Frame, Portion, dropped_for

FIELD_OF_VIEW_DEG = 54.4
"""Along the frame's longer side, as Lindén et al. assume."""
TABLES = ("frames", "info", "dotInfo", "screen", "appleFace", "appleLeftEye", "appleRightEye")
DAMAGED = (tarfile.TarError, EOFError, zlib.error, OSError)


def gazecapture_parts(source: Path) -> list[Portion]:
    archives = [source] if source.is_file() else sorted(source.glob("[0-9]*.tar.gz"))
    folders = [path.parent for path in sorted([*source.glob("frames/"), *source.glob("*/frames/")])]
    people = {path.name.partition(".")[0]: path for path in [*archives, *folders]}
    if not people:
        raise InputError(f"{source}: not GazeCapture, as it has no NNNNN/frames or NNNNN.tar.gz")
    return [
        Portion(
            f"{name} {sum(file.stat().st_size for file in [*path.glob('*.json')] or [path])}",
            partial(_frames, name, path),
        )
        for name, path in sorted(people.items())
    ]


def _frames(person: str, path: Path) -> Iterator[Frame | Dropped]:
    try:
        labels = _labels(_read_tables(path))
    except (*DAMAGED, ValueError, LookupError, TypeError) as error:
        raise InputError(
            f"{path}: its labels cannot be read ({type(error).__name__}: {error}); download it "
            "again, or move it aside"
        ) from None
    waiting = {str(row.name): row for row in labels[labels["valid"]].itertuples()}
    for name, content in _images(path, set(waiting)):
        if (row := waiting.pop(name, None)) is None:
            continue
        source = f"{person}/frames/{name}"
        try:
            yield _frame(row, content) | {"person": person, "source": source}
        except InputError as error:
            yield dropped_for(source, error)
    for name in waiting:
        yield Dropped(f"{person}/frames/{name}", "the image is missing")
    for name in labels["name"][~labels["valid"]]:
        yield Dropped(f"{person}/frames/{name}", "no valid eyes were detected")


def _frame(row: Any, content: bytes | None) -> Frame:
    if content is None:
        raise InputError(TOO_LARGE)
    image, size_px = checked_image(content, row.name)
    focal_px = max(size_px) / 2 / math.tan(math.radians(FIELD_OF_VIEW_DEG / 2))
    camera = Camera(focal_px, (np.array(size_px) - 1) / 2)
    eyes_px = np.array([[row.left_x, row.left_y], [row.right_x, row.right_y]])
    frame = first_columns(image, size_px, camera, eyes_px, np.array([row.x_mm, row.y_mm, 0]))
    return frame | {
        name: getattr(row, name)
        for name in ("split", "group", "session", "target_id", *SCREEN_BOUNDS)
    }


def _labels(tables: dict[str, Any]) -> pd.DataFrame:
    face, dots, screen = (pd.DataFrame(tables[name]) for name in ("appleFace", "dotInfo", "screen"))
    labels = pd.DataFrame({"name": list(map(str, tables["frames"]))})
    labels["valid"] = face["IsValid"].to_numpy(bool)
    for side, box in (("left", "appleLeftEye"), ("right", "appleRightEye")):
        eye = pd.DataFrame(tables[box]).astype(float)  # within the face's box
        labels["valid"] &= eye["IsValid"].to_numpy(bool) & (eye["W"].to_numpy() > 0)
        labels[f"{side}_x"] = face["X"] + eye["X"] + eye["W"] / 2 - 0.5
        labels[f"{side}_y"] = face["Y"] + eye["Y"] + eye["H"] / 2 - 0.5
    # The dataset's axes are the viewer's, in cm, with y up.
    labels[["x_mm", "y_mm"]] = -10 * dots[["XCam", "YCam"]].to_numpy(float)
    labels["target_id"], labels["session"] = (
        dots["DotNum"].to_numpy(),
        screen["Orientation"].to_numpy(),
    )
    labels["split"] = str(tables["info"]["Dataset"])
    labels["group"] = "tablet" if "ipad" in tables["info"]["DeviceName"].casefold() else "phone"
    labels[SCREEN_BOUNDS] = np.nan
    for _, rows in labels.groupby("session") if "XPts" in dots else ():
        points, size = dots.loc[rows.index, ["XPts", "YPts"]], screen.loc[rows.index[0], ["W", "H"]]
        labels.loc[rows.index, SCREEN_BOUNDS] = _bounds_mm(
            points.to_numpy(float), rows[["x_mm", "y_mm"]].to_numpy(), size.to_numpy(float)
        )
    return labels


def _bounds_mm(points: FloatArray, targets_mm: FloatArray, size: FloatArray) -> FloatArray:
    """The screen's edges. Each dot is given both in the screen's points and from the camera."""
    kept = np.isfinite(points + targets_mm).all(axis=1)
    points, targets_mm = points[kept] * (-1, 1), targets_mm[kept]
    if len(np.unique(points, axis=0)) < 2:
        return np.full(4, np.nan)
    spread, spread_mm = points - points.mean(axis=0), targets_mm - targets_mm.mean(axis=0)
    mm_per_point = (spread * spread_mm).sum() / (spread**2).sum()
    corners = np.array([(0, 0), size * (-1, 1)]) - points.mean(axis=0)
    return np.sort(targets_mm.mean(axis=0) + mm_per_point * corners, axis=0).ravel()


def _read_tables(path: Path) -> dict[str, Any]:
    if path.is_dir():
        return {name: json.loads(read_labels(path / f"{name}.json")) for name in TABLES}
    wanted = {f"{name}.json" for name in TABLES}
    members = _members(path, wanted, MAX_LABEL_BYTES)
    return {name.removesuffix(".json"): json.loads(content or b"") for name, content in members}


def _images(path: Path, names: set[str]) -> Iterator[tuple[str, bytes | None]]:
    """Those that are there. One that is too large has no content."""
    if path.is_file():
        yield from _members(path, names, MAX_IMAGE_BYTES)
        return
    for file in sorted(
        file for file in path.glob("frames/*") if file.name in names and file.is_file()
    ):
        yield file.name, file.read_bytes() if file.stat().st_size <= MAX_IMAGE_BYTES else None


def _members(archive: Path, names: set[str], most_bytes: int) -> Iterator[tuple[str, bytes | None]]:
    with tarfile.open(archive, "r|*") as stream:
        for member in stream:
            name = PurePosixPath(member.name).name
            if member.isfile() and name in names and (file := stream.extractfile(member)):
                yield name, file.read() if member.size <= most_bytes else None
