"""`screen.toml`: where a dataset's screen stood, in camera coordinates."""

from pathlib import Path
from typing import Self

import numpy as np
from pydantic import model_validator

from gazerig.geometry import Screen, angle_between_deg
from gazerig.geometry.vectors import norm
from gazerig.synth.settings import InputError, KeyedError, Number, Settings, read_toml

SCREEN = "screen.toml"
Vector = tuple[Number, Number, Number]


class ScreenFile(Settings):
    corner_mm: Vector
    across_mm: Vector
    down_mm: Vector

    @model_validator(mode="after")
    def _check_edges(self) -> Self:
        across_mm, down_mm = np.array([self.across_mm, self.down_mm])
        if min(norm(across_mm), norm(down_mm)) < 20:
            raise KeyedError("across_mm, down_mm", "an edge is under 20 mm; give millimetres")
        if abs(angle_between_deg(across_mm, down_mm) - 90) > 3:
            raise KeyedError("across_mm, down_mm", "give the two edges, which are at right angles")
        if np.cross(across_mm, down_mm)[2] > 0:
            raise KeyedError(
                "across_mm", "the screen faces away; the viewer's right is the camera's -x"
            )
        return self


def read_screen(folder: Path) -> Screen:
    path = folder / SCREEN
    if not path.is_file():
        raise InputError(f"{path}: is missing; add it, with corner_mm, across_mm and down_mm")
    keys = ScreenFile.parse(read_toml(path.resolve(), path, "screen"), f"{path}: ")
    return Screen(
        np.array(keys.corner_mm), np.array(keys.across_mm), np.array(keys.down_mm), (1, 1)
    )
