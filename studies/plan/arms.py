"""A study's arms: those that its file names, crossed with the factors that it varies."""

import hashlib
import math
import re
from collections.abc import Iterable, Iterator
from itertools import product
from pathlib import PurePath
from typing import Any, NamedTuple

from gazerig.common.errors import InputError
from gazerig.common.settings import Table, flatten, merge, nest, show
from gazerig.common.words import listed
from gazerig.studies.plan.schema import MAX_RUNS, Outline

FLOOR = "true-origins"
"""The network that is given the true origins as labels. It is no arm, but runs like one."""
ROUGH = "rough-distance"
"""The baseline: a tracker that puts each origin at the detection and the rough distance."""
REFERENCE_NAMES = {ROUGH: "Baseline: rough distance alone", FLOOR: "Floor: given true origins"}
MOST_NAME_CHARACTERS = 200


class Arm(NamedTuple):
    name: str
    base: str
    """The named arm that it comes from, or "" if the file names none."""
    levels: dict[str, int]
    """For each factor, the place of its value in `vary`. One that the arm sets itself is absent."""
    own: Table


def expand(outline: Outline) -> dict[str, Arm]:
    for key, values in outline.vary.items():
        if not isinstance(values, list | tuple) or not values:
            raise InputError(
                f"vary.{key}: give a list of values, such as [{show(values or 1)}, ...]"
            )
        if outline.arms and all(key in flatten(own) for own in outline.arms.values()):
            raise InputError(f"vary.{key}: every arm sets this itself, so it would not vary")
    bases = outline.arms or {"" if outline.vary else "base": {}}
    factors = {
        base: [k for k in outline.vary if k not in flatten(own)] for base, own in bases.items()
    }
    check_count(
        outline.seeds
        * sum(math.prod(len(outline.vary[k]) for k in keys) for keys in factors.values())
    )
    check_names("arms", [FLOOR, *outline.arms])
    labels = {key: level_labels(values) for key, values in outline.vary.items()}
    for key, texts in labels.items():
        if len({text.casefold() for text in texts}) < len(texts):
            raise InputError(f"vary.{key}: has a value twice; give each once")

    arms = []
    for base, own in bases.items():
        for places in product(*(range(len(outline.vary[key])) for key in factors[base])):
            levels = dict(zip(factors[base], places, strict=True))
            name = ", ".join(
                filter(None, [base, *sorted(f"{k}={labels[k][n]}" for k, n in levels.items())])
            )
            values = nest({key: outline.vary[key][n] for key, n in levels.items()})
            arms.append(Arm(name, base, levels, merge(own, values)))
    return {arm.name: arm for arm in arms}


def pairs(arms: dict[str, Arm], ours: str, theirs: str) -> list[tuple[str, str]]:
    """The arms that two names stand for, matched at each level of the factors."""
    sides = [
        [arm for arm in arms.values() if name in (arm.name, arm.base)] for name in (ours, theirs)
    ]
    for name, side in zip((ours, theirs), sides, strict=True):
        if not side:
            raise InputError(f"questions: {name!r} is no arm; use one of: {listed(arms, 12, '; ')}")
    if ours == theirs:
        raise InputError(f"questions: {ours!r} is compared with itself; name two arms")
    return [
        (a.name, b.name)
        for a, b in product(*sides)
        if (a.name, b.name) == (ours, theirs)
        or all(b.levels.get(k, n) == n for k, n in a.levels.items())
    ]


def choose(arms: dict[str, Arm], names: str | Iterable[str]) -> set[str]:
    """Text is a list with commas, which the names may hold too."""
    known: dict[tuple[str, ...], set[str]] = {}
    for arm in arms.values():
        for name in filter(None, (arm.name, arm.base)):
            known.setdefault(_pieces(name), set()).add(arm.name)
    left, chosen = _pieces(names if isinstance(names, str) else ",".join(names)), set[str]()
    while left:
        if not (size := next((n for n in range(len(left), 0, -1) if left[:n] in known), 0)):
            raise InputError(
                f"{left[0]!r} is no finished arm; use any of: {listed(arms, 12, '; ')}"
            )
        left, chosen = left[size:], chosen | known[left[:size]]
    return chosen


def _pieces(text: str) -> tuple[str, ...]:
    return tuple(piece.strip() for piece in text.split(","))


def level_labels(values: Iterable[Any]) -> list[str]:
    """As typed, but a path by its last part, if that tells it from the others."""
    texts = [value if isinstance(value, str) else show(value) for value in values]
    short = [PurePath(text).name if PurePath(text).is_absolute() else text for text in texts]
    return short if len(set(short)) == len(set(texts)) else texts


def folder_name(name: str) -> str:
    """Safe on any system. A name that had to change gets a digest, which keeps it distinct."""
    safe = re.sub(r"[^\w.+-]+", "_", name, flags=re.ASCII).strip("._-")[:60]
    return (
        name
        if safe == name
        else f"{safe}-{hashlib.sha256(name.encode()).hexdigest()[:8]}".lstrip("-")
    )


def check_count(runs: int) -> None:
    if runs > MAX_RUNS:
        raise InputError(
            f"seeds: a study has at most {MAX_RUNS:,} runs, and this has {runs:,}; "
            "use fewer seeds, arms or values"
        )


def check_unreserved(names: Iterable[str]) -> None:
    for name in names:
        if name.strip().casefold() in map(
            str.casefold, [*REFERENCE_NAMES, *REFERENCE_NAMES.values()]
        ):
            raise InputError(f"arms: the name {name!r} is taken by the report; use another")


def check_names(key: str, names: Iterable[str]) -> None:
    taken = set()
    for name in names:
        if not (name.strip() and name.isprintable() and len(name) <= MOST_NAME_CHARACTERS):
            raise InputError(
                f"{key}: {name[:60]!r} cannot be a name; use one line of 1 to 200 characters"
            )
        if name.casefold() in taken:
            raise InputError(f"{key}: the name {name!r} is taken, whatever its case; use another")
        taken.add(name.casefold())


def wanted(
    outline: Outline, arms: dict[str, Arm], metrics: list[str]
) -> Iterator[tuple[str, str, str]]:
    """Those of the questions; each level of a factor against its first; the other arms likewise."""
    asked = set[str]()
    for question in outline.questions:
        for pair in pairs(arms, question.arm, question.against):
            asked.update(pair)
            yield from ((*pair, metric) for metric in question.metrics)
    names = {(arm.base, *arm.levels.items()): name for name, arm in arms.items()}
    first = next(iter(arms.values())).base
    for name, arm in arms.items():
        others = [
            names[arm.base, *(arm.levels | {key: 0}).items()] for key, n in arm.levels.items() if n
        ]
        if arm.base != first and name not in asked and not outline.questions:
            others += [b for a, b in pairs(arms, name, first)]
        yield from ((name, other, metric) for other in others for metric in metrics)
