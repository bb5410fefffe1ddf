"""Tables as spreadsheets save them, and as they can safely open them."""

import csv
import io
import re
from collections.abc import Callable, Iterator, Sequence
from contextlib import suppress
from itertools import chain, islice
from pathlib import Path

import numpy as np
import pandas as pd

from gazerig.common.errors import InputError

MAX_TABLE_BYTES = 50_000_000_000
HEADER_WITHIN_LINES = 30
ROWS_AT_A_TIME = 512
MISSING = {"", "-", "na", "n/a", "#n/a", "nan", "null", "none"}
NUMBER = re.compile(
    r"[-+]?(?:\d+|\d{1,3}(?:([.,' ])\d{3})+(?=(?!\1)[.,]))?([.,])?\d*(?:e[-+]?\d+)?"
)
THOUSANDS_OR_DECIMALS = re.compile(r"[-+]?[1-9]\d{0,2}[.,]\d{3}")
FORMULA = re.compile(r"^(?=[=+@\t\r-])")
MARK_NAMES = {".": "points", ",": "commas"}


def read_table(
    path: Path, key: str | Sequence[str], texts: Sequence[str], is_number: Callable[[str], object]
) -> pd.DataFrame:
    """The wanted columns, indexed by line. The header is the first line with the column `key`
    and another, or with any of several keys."""
    if path.stat().st_size > MAX_TABLE_BYTES:
        raise InputError(f"{path}: a table is at most 50 GB")
    try:
        with path.open(encoding="utf-8-sig", newline="") as file:
            names, delimiter, skipped = _header(path, file, key)
            wanted = {n: i for i, n in enumerate(names) if n in texts or is_number(n)}
            if twice := [name for name in wanted if names.count(name) > 1]:
                raise InputError(f"{path}: has the column {twice[0]} twice; keep one")
            rows = _rows(path, file, delimiter, skipped, len(names))
            numbers, parts = _Numbers(path, delimiter), []
            while chunk := list(islice(rows, ROWS_AT_A_TIME)):
                lines, across = zip(*chunk, strict=True)
                cells = list(zip(*across, strict=False))  # a row may end in spare empty cells
                columns = {
                    name: [cell.strip() for cell in cells[i]]
                    if name in texts
                    else numbers.read(name, cells[i], lines)
                    for name, i in wanted.items()
                }
                parts.append(pd.DataFrame(columns, list(lines)))
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as CSV UTF-8") from None
    except csv.Error as error:
        raise InputError(f"{path}: not a CSV file ({error})") from None
    if not parts:
        raise InputError(f"{path}: has no rows")
    numbers.check()
    return pd.concat(parts)


def column_name(heading: str) -> str:
    """`Target X (mm)` is `target_x_mm`."""
    return re.sub(r"[\W_]+", "_", heading.casefold()).strip("_")


def to_csv(table: pd.DataFrame, float_format: str = "%.7g", header: bool = True) -> str:
    """Text that a spreadsheet would run as a formula gets an apostrophe, or a path its `./`."""
    guarded = {
        str(name): table[name].str.replace(
            FORMULA, "./" if str(name).endswith("image") else "'", regex=True
        )
        for name in table.select_dtypes(["object", "string"])
    }
    named = table.assign(**guarded).rename(columns=lambda name: FORMULA.sub("'", str(name)))
    return named.to_csv(index=False, header=header, float_format=float_format, lineterminator="\n")


def _header(
    path: Path, file: io.TextIOWrapper, key: str | Sequence[str]
) -> tuple[list[str], str, int]:
    for count, line in enumerate(islice(file, HEADER_WITHIN_LINES), 1):
        splits = {d: next(csv.reader([line], delimiter=d, skipinitialspace=True)) for d in ",;\t|"}
        # A lone column's commas are decimal ones.
        delimiter = max(splits, key=lambda d: (len(splits[d]), len(splits[d]) == 1 and d == ";"))
        names = list(map(column_name, splits[delimiter]))
        if (key in names and len(names) > 1) if isinstance(key, str) else set(key) & set(names):
            return names, delimiter, count
    wanted = key if isinstance(key, str) else " or ".join(key)
    raise InputError(f"{path}: has no column {wanted}; add a first line that names the columns")


def _rows(
    path: Path, file: io.TextIOWrapper, delimiter: str, skipped: int, width: int
) -> Iterator[tuple[int, list[str]]]:
    for line, row in _records(path, file, delimiter, skipped, width):
        if not any(cell.strip() for cell in row):
            continue
        if len(row) < width or any(cell.strip() for cell in row[width:]):
            hint = "; quote numbers with decimal commas" if len(row) > width else ""
            raise InputError(
                f"{path}, line {line}: has {len(row)} cells, but the header has {width}{hint}"
            )
        yield line, row


def _records(
    path: Path, file: io.TextIOWrapper, delimiter: str, skipped: int, width: int
) -> Iterator[tuple[int, list[str]]]:
    """Each with its first line. A quoted cell may hold line breaks, but not the table's rows."""
    taken: list[str] = []

    def lines() -> Iterator[str]:
        for text in chain(file, [""]):  # only a quote that is still open takes in the ""
            taken.append(text)
            yield text

    line = skipped + 1
    with suppress(csv.Error):  # a cell past the reader's limit of 128 kB
        for row in csv.reader(lines(), delimiter=delimiter, skipinitialspace=True):
            if len(taken) > 1 and (
                not taken[-1] or sum(text.count(delimiter) >= width - 1 for text in taken) > 1
            ):
                break
            yield line, row
            line += len(taken)
            taken.clear()
    if taken:
        raise InputError(
            f'{path}, line {line}: a cell runs on past its row; close its quote ("), or delete it'
        )


class _Numbers:
    """Decimal points or commas, but never a guess at whether 1,234 is a thousand."""

    def __init__(self, path: Path, delimiter: str) -> None:
        self.path = path
        self.sure: set[str] = set()
        self.usual = "." if delimiter == "," else None
        self.doubtful: dict[str, str] = {}

    def read(self, name: str, cells: Sequence[str], lines: Sequence[int]) -> np.ndarray:
        joined = "".join(cells)
        # Plain columns, which are nearly all, need no look at each cell.
        is_plain = not joined.encode().translate(None, b"-+.0123456789eE")
        if is_plain and (
            "." not in joined or ("." in self.sure and "." in self.doubtful | {self.usual: 0})
        ):
            try:
                return np.array([cell or "nan" for cell in cells], float)
            except ValueError:
                pass
        return np.array([self._one(name, *pair) for pair in zip(cells, lines, strict=True)])

    def check(self) -> None:
        for mark, place in self.doubtful.items():
            other = ",."[mark == ","]
            if other in self.sure or (mark not in self.sure and self.usual == other):
                raise InputError(
                    f"{place}, which may be thousands or decimals; write every number with "
                    f"decimal {MARK_NAMES[other]} and no thousands mark"
                )

    def _one(self, name: str, cell: str, line: int) -> float:
        text = " ".join(cell.casefold().replace("−", "-").split())
        if text in MISSING:
            return np.nan
        place = f"{self.path}, line {line}: {name} is {cell.strip()[:40]!r}"
        if not (found := NUMBER.fullmatch(text)) or not re.match(r"[-+]?[.,]?\d", text):
            raise InputError(f"{place}, not a number such as 12.5")
        grouping, mark = found.groups()
        if THOUSANDS_OR_DECIMALS.fullmatch(text):
            self.doubtful.setdefault(mark, place)
        elif mark:
            self.sure.add(mark)
        return float(text.replace(grouping or " ", "").replace(",", "."))
