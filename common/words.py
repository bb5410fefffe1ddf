"""Counts and lists in messages."""

from collections.abc import Iterable
from itertools import islice


def counted(count: int, noun: str) -> str:
    return f"{count:,} {noun}" if count == 1 else f"{count:,} {noun}s"


def listed(names: Iterable[str], most: int, between: str = ", ") -> str:
    first = list(islice(names, most + 1))
    return between.join(first if len(first) <= most else [*first[:most], "..."])


def signed(value: float) -> str:
    return f"{value:+g}".replace("-", "−") if value else "0"
