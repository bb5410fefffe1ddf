"""A table of another tool's predictions, one row a frame."""

import re
from dataclasses import dataclass
from pathlib import Path, PurePosixPath
from typing import Literal, Self

import numpy as np
import pandas as pd

from gazerig.common.csv_file import read_table
from gazerig.common.errors import InputError
from gazerig.geometry import Ray
from gazerig.geometry.rotations import direction_from_angles
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.recordings import SIDES, Recordings
from gazerig.synth.screen_file import read_screen
from gazerig.synth.streams import IndexArray
from gazerig.trackers.answers import unit_or_lost
from gazerig.train3d.sources.source import Tracked

type Kind = Literal["directions", "angles", "pixels"]
ORIGINS = [f"{side}_origin_{axis}_mm" for side in SIDES for axis in "xyz"]
LAYOUTS: tuple[tuple[Kind, list[str]], ...] = (
    ("directions", [f"{side}_direction_{axis}" for side in SIDES for axis in "xyz"]),
    ("directions", [f"direction_{axis}" for axis in "xyz"]),
    ("angles", ["pitch_deg", "yaw_deg"]),
    ("pixels", ["screen_x_px", "screen_y_px"]),
)
"""The first that a table has any column of is the one that is read."""
LOOKS_PREDICTED = re.compile(
    r"((left|right|gaze)_)?(origin|direction|screen)_[xyz].*|(pitch|yaw).*"
)
STAND_INS = (-1, -999, -9999)
"""What some trackers write for a frame that they lost."""


@dataclass(frozen=True)
class Predictions:
    """Arrays have a row for each of the dataset's, which is NaN where there is no answer."""

    kind: Kind
    values: FloatArray
    """(frames, eyes or 1, 2 or 3) As the table gives them."""
    origin_mm: FloatArray | None
    rows: IndexArray
    """The dataset's rows that the table names."""
    unused: list[str]
    """Its columns that look like predictions, but are not scored."""

    @classmethod
    def read(cls, path: Path, recordings: Recordings) -> Self:
        if not path.is_file():
            raise InputError(f"{path}: no such file")
        table = read_table(path, "image", ["image"], LOOKS_PREDICTED.fullmatch)
        if not (found := [each for each in LAYOUTS if set(each[1]) & set(table)]):
            raise InputError(
                f"{path}: has no column of predictions; give {{left,right}}_direction_{{x,y,z}}, "
                "direction_{x,y,z}, pitch_deg and yaw_deg, or screen_{x,y}_px"
            )
        kind, names = found[0]
        has_origins = names == LAYOUTS[0][1] and bool(set(ORIGINS) & set(table))
        for unseen in (side for n, side in enumerate(SIDES) if n not in recordings.sides):
            others = [name for name in names + ORIGINS * has_origins if name.startswith(unseen)]
            table[others] = np.nan
        for name in (name for name in names + ORIGINS * has_origins if name not in table):
            raise InputError(
                f"{path}: lacks the column {name}; add it, with empty cells if need be"
            )
        rows = _rows_of(table["image"], path, recordings)

        def spread(columns: list[str], width: int) -> FloatArray:
            numbers = np.full((len(recordings), len(columns)), np.nan)
            numbers[rows] = table[columns].to_numpy(float)
            return np.where(np.isinf(numbers), np.nan, numbers).reshape(len(recordings), -1, width)

        values = spread(names, 3 if kind == "directions" else 2)
        if np.isnan(values).any(axis=2).all():
            raise InputError(f"{path}: has no prediction in any row")
        first = table[names[0]]
        is_odd = {
            "angles": first.abs() > 90,
            "pixels": first.isin(STAND_INS) & (first == table[names[1]]),
        }
        for line in table.index[is_odd[kind]] if kind in is_odd else ():
            problem = f"{path}, line {line}: {names[0]} is {first[line]:g}"
            raise InputError(problem, fix="leave a lost frame's cells empty")
        # Beside rays, the pixels are only where those meet the screen.
        used = {"image", *names, *(ORIGINS + LAYOUTS[-1][1]) * has_origins}
        origin_mm = spread(ORIGINS, 3) if has_origins else None
        return cls(kind, values, origin_mm, rows, [str(name) for name in table if name not in used])

    @property
    def is_for_face(self) -> bool:
        return self.kind != "pixels" and self.values.shape[1] == 1

    def tracked(self, recordings: Recordings, rows: IndexArray, rough_mm: FloatArray) -> Tracked:
        values: FloatArray = self.values[rows] + np.zeros((2, 1))
        if self.kind == "pixels":
            screen = recordings.screen or read_screen(
                recordings.folder
            )  # to say that it is missing
            return Tracked(rough_mm, point_mm=screen.point_mm(values))
        if self.kind == "angles":
            values = direction_from_angles(values[..., 1], values[..., 0])
        if self.origin_mm is None:
            return Tracked(rough_mm, direction=unit_or_lost(values))
        return Tracked(rough_mm, Ray(self.origin_mm[rows], unit_or_lost(values)))


def _rows_of(images: pd.Series, path: Path, recordings: Recordings) -> IndexArray:
    """Either path may leave out the start of the other, as long as only one frame fits."""
    whole, endings = dict[tuple[str, ...], list[int]](), dict[tuple[str, ...], list[int]]()
    for row, parts in enumerate(map(_parts, recordings.table["image"])):
        whole.setdefault(parts, []).append(row)
        for start in range(len(parts)):
            endings.setdefault(parts[start:], []).append(row)
    lines: dict[int, object] = {}
    for line, name in images.items():
        parts = _parts(name)
        longest = next((whole[parts[n:]] for n in range(len(parts)) if parts[n:] in whole), None)
        found, place = longest or endings.get(parts, []), f"{path}, line {line}: {name[:80]!r}"
        if len(found) != 1:
            problem = f"fits {len(found)} frames" if found else "is no frame"
            example = recordings.table["image"].iloc[found[0] if found else 0]
            raise InputError(
                f"{place} {problem} of {recordings.folder}; write it as in {example!r}"
            )
        if (first := lines.setdefault(found[0], line)) != line:
            raise InputError(f"{place} is also on line {first}; give each frame one row")
    return np.array(list(lines))


def _parts(name: str) -> tuple[str, ...]:
    return PurePosixPath(name.replace("\\", "/")).parts
