"""Digests of files' contents, by which a result knows what made it."""

import hashlib
import time
from collections.abc import Callable, Sequence
from functools import lru_cache
from pathlib import Path
from typing import Any, cast

import numpy as np

SETTLED_NS = 2 * 10**9
"""File times are this coarse on some disks, so a newer file could change and keep its time."""
ABSENT = 0

_memories: list[Callable[[], None]] = []


def remembered[F: Callable[..., Any]](most: int | None = None) -> Callable[[F], F]:
    """A cache of something that is read from files. It lasts until `look_again`."""

    def decorate(function: F) -> F:
        cached = lru_cache(most)(function)
        _memories.append(cached.cache_clear)
        return cast(F, cached)

    return decorate


def look_again() -> None:
    """Each plan and each job starts with this, as any file may have changed since the last."""
    for forget in _memories:
        forget()


def digest_of(*parts: bytes | str) -> str:
    whole = hashlib.sha256()
    for part in parts:
        content = part.encode(errors="backslashreplace") if isinstance(part, str) else part
        whole.update(hashlib.sha256(content).digest())
    return whole.hexdigest()[:16]


def text_digest(content: bytes) -> str:
    """The same with Windows's line ends, which git may give a file."""
    return digest_of(content.replace(b"\r\n", b"\n"))


def content_numbers(paths: Sequence[Path]) -> np.ndarray:
    """A 64-bit digest of each file, or `ABSENT`. A process reads unchanged files only once."""
    stamp, newest_ns = hashlib.sha256(), 0
    for path in paths:
        found = path.stat() if path.is_file() else None
        state = found and (found.st_ino, found.st_size, found.st_mtime_ns, found.st_ctime_ns)
        stamp.update(repr((str(path), state)).encode())
        newest_ns = max(newest_ns, *state[2:]) if state else newest_ns
    known = _known(stamp.digest()) if time.time_ns() - newest_ns > SETTLED_NS else []
    if not known:
        known.append(np.fromiter(map(_content_number, paths), np.uint64, len(paths)))
    return known[0]


def files_digest(paths: Sequence[Path]) -> str:
    return digest_of(content_numbers(paths).astype("<u8").tobytes())


@lru_cache(maxsize=32)
def _known(stamp: bytes) -> list[np.ndarray]:
    """Where the numbers of files in this state are kept."""
    return []


def _content_number(path: Path) -> int:
    try:
        if path.is_file():
            with path.open("rb") as file:
                return int.from_bytes(hashlib.file_digest(file, "sha256").digest()[:8])
    except PermissionError:
        pass
    return ABSENT
