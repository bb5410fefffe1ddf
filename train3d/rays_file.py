"""`rays.csv`: both eyes' rays, one row a frame."""

from pathlib import Path

import numpy as np
import pandas as pd

from gazerig.geometry import Ray
from gazerig.geometry.vectors import FloatArray
from gazerig.synth import InputError
from gazerig.synth.csv_file import to_csv
from gazerig.synth.folders import write_whole
from gazerig.synth.recordings import SIDES

COLUMNS = [
    f"{side}_{name.format(axis)}"
    for side in SIDES
    for name in ("origin_{}_mm", "direction_{}")
    for axis in "xyz"
]
HEADER = ",".join(["image", *COLUMNS]).encode()


def write_rays(path: Path, images: pd.Series, rays: Ray, points_px: FloatArray | None) -> None:
    numbers = np.concatenate([rays.origin_mm, rays.direction], axis=-1).reshape(len(images), -1)
    table = pd.DataFrame(numbers, columns=COLUMNS)
    table.insert(0, "image", images.str.replace("\\", "/").to_numpy())
    if points_px is not None:
        table[["screen_x_px", "screen_y_px"]] = points_px
    write_whole(path, to_csv(table))


def check_replaceable(path: Path) -> None:
    if path.exists():
        with path.open("rb") as file:
            if file.readline().strip().removesuffix(b",screen_x_px,screen_y_px") != HEADER:
                raise InputError(
                    f"--out: {path} holds something other than rays; name another file"
                )
