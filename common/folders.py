"""Outputs that are never another's, and files that are whole or absent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager, suppress
from pathlib import Path
from typing import Any, BinaryIO

from filelock import FileLock, Timeout

from gazerig.common.errors import InputError

MARKER = "gazerig.json"
LOCK = ".lock"
FILE_BROWSER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}
SIGNED_WITHIN_BYTES = 4096


@contextmanager
def writing_whole(path: Path, sync: bool = True) -> Iterator[BinaryIO]:
    """The file takes its name only when the block ends. `sync` guards against power cuts too."""
    partial = _partial(path)
    path.parent.mkdir(parents=True, exist_ok=True)
    try:
        with partial.open("wb") as file:
            yield file
            if sync:
                file.flush()
                os.fsync(file.fileno())
        partial.replace(path)
    except OSError as error:  # a full disk's error names no file
        raise OSError(error.errno, error.strerror, error.filename or str(path)) from None
    finally:
        partial.unlink(missing_ok=True)


def write_whole(path: Path, content: str | bytes, sync: bool = True) -> None:
    with writing_whole(path, sync) as file:
        file.write(content.encode() if isinstance(content, str) else content)


def _partial(path: Path) -> Path:
    return path.with_name(f".{path.name}.partial")


def check_replaceable(path: Path, suffix: str, *signatures: str) -> None:
    """A command replaces only its own earlier output, which has a signature near its start."""
    if path.suffix.lower() != suffix or path.is_dir():
        raise InputError(f"--out: {path} is not the name of a {suffix} file; give one")
    if path.exists() and path.stat().st_size:
        with path.open("rb") as file:
            start = file.read(SIGNED_WITHIN_BYTES)
        if not any(signature.encode() in start for signature in signatures):
            raise InputError(
                f"--out: {path} is not this command's own output, so it is left as it is; "
                "name another file, or delete it"
            )


def read_json(path: Path) -> dict[str, Any]:
    """A table that gazerig stored."""
    with suppress(ValueError):
        if isinstance(table := json.loads(path.read_bytes()), dict):
            return table
    raise InputError(f"{path}: is cut off or damaged; restore it, or make its folder anew")


def read_marker(folder: Path) -> tuple[str | None, int]:
    """The kind and format of a folder. A user's own has None and 0."""
    marker = read_json(folder / MARKER) if (folder / MARKER).is_file() else {}
    version = marker.get("format")
    return (marker.get("kind"), version) if isinstance(version, int) else (None, 0)


def write_marker(folder: Path, kind: str, version: int) -> None:
    write_whole(folder / MARKER, json.dumps({"kind": kind, "format": version}) + "\n")


def check_format(folder: Path, kind: str, version: int) -> None:
    if not folder.exists():
        raise InputError(f"{folder}: no such folder")
    found_kind, found_version = read_marker(folder)
    if found_kind != kind:
        raise InputError(f"{folder}: not a gazerig {kind} folder")
    if found_version > version:
        raise InputError(f"{folder}: a newer gazerig wrote this {kind}; upgrade to open it")


@contextmanager
def claim(folder: Path, kind: str, version: int) -> Iterator[None]:
    """Hold a folder that is new, empty, or already of this kind, against other commands."""
    if folder.exists() and not folder.is_dir():
        raise InputError(f"--out: {folder} is a file; name a new or empty folder")
    _check_ours(folder, kind, version)  # before the lock's file is put in it
    folder.mkdir(parents=True, exist_ok=True)
    try:
        held = FileLock(folder / LOCK).acquire(blocking=False)
    except Timeout:
        raise InputError(f"--out: another command is writing to {folder}; wait for it") from None
    with held:
        if not _check_ours(folder, kind, version):
            write_marker(folder, kind, version)
        yield


def _check_ours(folder: Path, kind: str, version: int) -> bool:
    """False if it is new or empty."""
    ignored = {*FILE_BROWSER_LITTER, LOCK, _partial(folder / MARKER).name}
    if not folder.exists() or all(path.name in ignored for path in folder.iterdir()):
        return False
    read_marker(folder)  # a damaged one has a fix of its own
    try:
        check_format(folder, kind, version)
    except InputError as error:
        raise InputError(f"--out: {error}, and it is not empty; name another folder") from None
    return True
