"""Output folders that are never another's, and files that are whole or absent."""

import json
import os
from collections.abc import Iterator
from contextlib import contextmanager
from pathlib import Path
from typing import BinaryIO

from filelock import FileLock, Timeout

from gazerig.synth.settings import InputError

MARKER = "gazerig.json"
LOCK = ".lock"
FILE_BROWSER_LITTER = {".DS_Store", "Thumbs.db", "desktop.ini"}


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


def check_format(folder: Path, kind: str, version: int) -> None:
    if not folder.exists():
        raise InputError(f"{folder}: no such folder")
    try:
        marker = json.loads((folder / MARKER).read_bytes())
        found_kind, found_version = marker["kind"], int(marker["format"])
    except (OSError, ValueError, LookupError, TypeError):
        found_kind, found_version = None, 0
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
            write_whole(folder / MARKER, json.dumps({"kind": kind, "format": version}) + "\n")
        yield


def _check_ours(folder: Path, kind: str, version: int) -> bool:
    """False if it is new or empty."""
    ignored = {*FILE_BROWSER_LITTER, LOCK, _partial(folder / MARKER).name}
    if not folder.exists() or all(path.name in ignored for path in folder.iterdir()):
        return False
    try:
        check_format(folder, kind, version)
    except InputError as error:
        raise InputError(f"--out: {error}, and it is not empty; name another folder") from None
    return True
