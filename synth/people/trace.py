"""A trace: what one person does from frame to frame, as a user gives it or a scene makes it."""

import re
from collections.abc import Mapping, Sequence
from dataclasses import dataclass, replace
from os import PathLike
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazerig.common.csv_file import column_name, read_table
from gazerig.common.digests import digest_of
from gazerig.common.errors import InputError
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.scene.population import ANATOMY_LIMITS
from gazerig.synth.streams import IndexArray

TIME, PUPIL, CLOSURE, EVENT = "time_s", "pupil_diameter_mm", "lid_closure", "event"
TARGET, HEAD = ([f"{name}_{axis}_mm" for axis in "xyz"] for name in ("target", "head"))
TURN = [f"head_{name}_deg" for name in ("yaw", "pitch", "roll")]
COLUMNS = [TIME, *TARGET, *HEAD, *TURN, PUPIL, CLOSURE]
LIMITS = {PUPIL: ANATOMY_LIMITS[PUPIL], CLOSURE: (0, 1)} | dict.fromkeys(TURN, (-80, 80))
LIMITS |= dict.fromkeys([*TARGET, *HEAD], (-100_000, 100_000))
POSE_WORDS = "time|target|head|pupil|lid|blink|gaze|yaw|pitch|roll"
SAID_OF_A_POSE = re.compile(rf"(.*_)?({POSE_WORDS}).*(?<!_id)")
"""An unknown column that is named so was meant to move something, which would silently be held."""

type TraceLike = Trace | str | PathLike[str] | pd.DataFrame | Mapping[str, Any]


@dataclass(frozen=True)
class Trace:
    table: pd.DataFrame
    """Any of `COLUMNS`. It is indexed by the number that a message gives each row."""
    rows_are: str = "poses, row"

    @classmethod
    def of(cls, poses: TraceLike) -> "Trace":
        """From a CSV file, a table, or a dict of columns."""
        if isinstance(poses, Trace):
            return poses
        if isinstance(poses, str | PathLike):
            if not Path(poses).is_file():
                raise InputError(f"{poses}: no such file of poses")
            return cls(read_table(Path(poses), COLUMNS, [], _is_meant), f"{poses}, line")._checked()
        try:
            table = pd.DataFrame(poses).rename(columns=lambda name: column_name(str(name)))
            table = table.drop(columns=[n for n in table.columns if not _is_meant(n)]).astype(float)
        except (TypeError, ValueError):
            raise InputError("poses: give each column as a list of numbers, one a frame") from None
        return cls(table.reset_index(drop=True))._checked()

    def __len__(self) -> int:
        return len(self.table)

    @property
    def digest(self) -> str:
        table = self.table.sort_index(axis=1)
        return digest_of(str(list(table)), (table.to_numpy() + 0.0).tobytes())[:16]

    def rows(self, indices: IndexArray) -> Self:
        if indices.max() >= len(self):
            raise InputError(f"indices: the poses have rows 0 to {len(self) - 1} only")
        return replace(self, table=self.table.iloc[indices])

    def timed(self, time_s: FloatArray) -> Self:
        """Unless it has times of its own."""
        return replace(self, table=self.table.assign(time_s=self.table.get(TIME, time_s)))

    def over(self, names: Sequence[str], drawn: FloatArray) -> FloatArray:
        """(frames, ..., names) What was drawn, but for the columns that the trace has."""
        given = self.table.reindex(columns=list(names)).to_numpy(float)
        given = given.reshape(len(self), *(1,) * (drawn.ndim - 2), len(names))
        return np.where(np.isnan(given), drawn, given)

    def refuse(self, is_bad: ArrayLike, problem: str) -> None:
        """The first of these rows, if there is one."""
        for row in np.flatnonzero(is_bad)[:1]:
            raise InputError(f"{self.rows_are} {self.table.index[row]}: {problem}")

    def _checked(self) -> Self:
        source, known = self.rows_are.rpartition(",")[0], ", ".join(COLUMNS)
        for name in (name for name in self.table if name not in COLUMNS):
            raise InputError(f"{source}: the column {name} is unknown; delete it, or use {known}")
        if self.table.empty or not self.table.columns.is_unique:
            raise InputError(f"{source}: give one row or more, and any of {known}, each once")
        for name, values in self.table.items():
            self.refuse(~np.isfinite(values), f"{name} is empty; fill it in, or delete the row")
            low, high = LIMITS.get(str(name), (-np.inf, np.inf))
            self.refuse(~values.between(low, high), f"{name} must be from {low} to {high}")
        if TIME in self.table:
            self.refuse(self.table[TIME].diff() <= 0, f"{TIME} is no later than in the row above")
        return self


def _is_meant(name: str) -> bool:
    return bool(SAID_OF_A_POSE.fullmatch(name))
