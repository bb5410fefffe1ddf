"""Writing an import: part by part, so that it streams and resumes.

Every file's name is made here from numbers. Nothing in a source can choose where one goes.
"""

import hashlib
import json
import shutil
from collections import Counter
from collections.abc import Callable, Iterator, Sequence
from concurrent.futures import ThreadPoolExecutor
from pathlib import Path
from threading import Event
from typing import Any, NamedTuple

import pandas as pd

from gazerig.common.csv_file import to_csv
from gazerig.common.errors import InputError
from gazerig.common.folders import claim, read_json, write_whole, writing_whole
from gazerig.common.threads import usable_cores
from gazerig.synth.recordings import LABELS
from gazerig.synth.scene.stored import FORMAT, IMPORT_RECORD, KIND, RECIPE

DROPPED, PARTS = "dropped.csv", "parts"


class ImageFile(NamedTuple):
    suffix: str
    content: bytes


class Dropped(NamedTuple):
    source: str
    reason: str


Frame = dict[str, Any]
"""A row of `labels.csv`. An `ImageFile` in it is written, and its path takes its place."""


class Portion(NamedTuple):
    identity: str
    """It changes if the source does."""
    frames: Callable[[], Iterator[Frame | Dropped]]
    camera: str = ""
    """The text of a camera file for all its frames."""


class Imported(NamedTuple):
    frames: int
    dropped: dict[str, int]


def dropped_for(source: str, error: InputError) -> Dropped:
    return Dropped(source, error.reason)


def check_outside(source: Path, out: Path) -> None:
    if out.resolve().is_relative_to(source.resolve()):
        raise InputError(
            f"--out: {out} is inside the source, which is never changed; name another folder"
        )


def write_import(
    kind: str,
    parts: Sequence[Portion],
    folder: Path,
    on_progress: Callable[[int], None] = lambda parts: None,
) -> Imported:
    digest = hashlib.sha256("\n".join(part.identity for part in parts).encode(errors="replace"))
    origin: dict[str, Any] = {"kind": kind, "source": digest.hexdigest()[:16]}
    with claim(folder, KIND, FORMAT):
        record = read_json(folder / IMPORT_RECORD) if (folder / IMPORT_RECORD).exists() else {}
        finished = "frames" in record and (folder / LABELS).exists()
        # Until it is finished, the source may be mended. Only the parts that changed are redone.
        key = "source" if finished else "kind"
        is_other = record.get(key) != origin[key] if record else (folder / LABELS).exists()
        if is_other or (folder / RECIPE).exists():
            other = "source, camera or model" if kind == "video" else "source"
            raise InputError(
                f"--out: {folder} holds frames from another {other}; name another folder"
            )
        if not finished:
            write_whole(folder / IMPORT_RECORD, json.dumps(origin))
            stopping = Event()
            with ThreadPoolExecutor(usable_cores()) as pool:
                try:
                    written = pool.map(
                        lambda n: _write_part(parts[n], n, folder, stopping), range(len(parts))
                    )
                    for done, _ in enumerate(written, 1):
                        on_progress(done)
                finally:
                    stopping.set()
            record = origin | _join(folder, len(parts))._asdict()
            write_whole(folder / IMPORT_RECORD, json.dumps(record, indent=2))
        shutil.rmtree(folder / PARTS, ignore_errors=True)
    return Imported(record["frames"], record["dropped"])


def _write_part(part: Portion, number: int, folder: Path, stopping: Event) -> None:
    table = folder / PARTS / f"{number}.json"
    if stopping.is_set() or (table.exists() and read_json(table)["identity"] == part.identity):
        return
    table.unlink(missing_ok=True)
    rows, dropped, common = [], [], {}
    if part.camera:
        common["camera"] = f"cameras/{number:05d}.yml"
        write_whole(folder / common["camera"], part.camera, sync=False)
    for count, frame in enumerate(part.frames()):
        if stopping.is_set():
            return
        if isinstance(frame, Dropped):
            dropped.append(frame)
            continue
        for column, file in frame.items():
            if isinstance(file, ImageFile):
                frame[column] = f"{column}s/{number:05d}/{count:06d}{file.suffix}"
                write_whole(folder / frame[column], file.content, sync=False)
        rows.append(frame | common)
    text = to_csv(pd.DataFrame(rows), "%.9g") if rows else ""
    write_whole(
        table,
        json.dumps(
            {"identity": part.identity, "table": text, "frames": len(rows), "dropped": dropped}
        ),
    )


def _join(folder: Path, parts: int) -> Imported:
    frames, reasons = 0, Counter[str]()
    with writing_whole(folder / LABELS) as labels, writing_whole(folder / DROPPED) as dropped:
        for number in range(parts):
            part = read_json(folder / PARTS / f"{number}.json")
            labels.write((part["table"].partition("\n")[2] if frames else part["table"]).encode())
            listed = pd.DataFrame(part["dropped"], columns=list(Dropped._fields))
            dropped.write(to_csv(listed, header=number == 0).encode(errors="replace"))
            frames += part["frames"]
            reasons.update(reason for _, reason in part["dropped"])
        if not frames:
            shutil.rmtree(folder / PARTS, ignore_errors=True)
            counted = "; ".join(f"{count:,} as {reason}" for reason, count in reasons.items())
            raise InputError(
                f"no frame can be imported: dropped {counted or 'none, as there are none'}"
            )
    return Imported(frames, dict(reasons))
