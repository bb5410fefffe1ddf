"""A folder's `study.toml`, whose first and last lines show whether it was cut short or edited."""

import tomllib
from contextlib import suppress
from pathlib import Path

import tomli_w

from gazerig.common.digests import text_digest
from gazerig.common.settings import Table

KIND, FORMAT, NAME = "study", 4, "study.toml"
FIRST_LINE = b"# Every setting of this study, as gazerig ran it.\n"
LAST_LINE = b"# The end. Digest of the above: "


def resolved_text(table: Table) -> bytes:
    return _sealed(FIRST_LINE + tomli_w.dumps(table).encode())


def is_cut_short(path: Path) -> bool:
    """Or missing. A file without the first line is the user's, or from version 0.1.0."""
    content = _content(path)
    if content.startswith(FIRST_LINE):
        return LAST_LINE not in content
    return FIRST_LINE.startswith(content.rstrip(b"\0"))


def has_edits(path: Path, table: Table) -> bool:
    """Whether writing this table would undo what a user wrote."""
    above, last_line, _ = (content := _content(path)).partition(LAST_LINE)
    if is_cut_short(path) or (last_line and _sealed(above).startswith(content)):
        return False
    with suppress(ValueError):
        return tomllib.loads(content.decode()) != tomllib.loads(tomli_w.dumps(table))
    return True


def _sealed(content: bytes) -> bytes:
    return content + LAST_LINE + text_digest(content).encode() + b"\n"


def _content(path: Path) -> bytes:
    content = path.read_bytes() if path.is_file() else b""
    return content.removeprefix(b"\xef\xbb\xbf").replace(b"\r\n", b"\n")
