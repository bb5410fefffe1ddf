"""`rays.csv`: both eyes' rays, one row a frame."""

from pathlib import Path

import numpy as np
import pandas as pd

from gazerig.common.csv_file import to_csv
from gazerig.common.folders import write_whole
from gazerig.geometry import Screen
from gazerig.synth.recordings import SIDES
from gazerig.train3d.tracker import Gaze

COLUMNS = [
    f"{side}_{name.format(axis)}"
    for side in SIDES
    for name in ("origin_{}_mm", "direction_{}")
    for axis in "xyz"
]
POINT, STATUS = ["screen_x_px", "screen_y_px"], [f"{side}_status" for side in SIDES]
HEADERS = [
    ",".join([*names, *COLUMNS, *point, *status]) + "\n"
    for names in (["image"], ["image", "frame"], ["time_s"])
    for point in ([], POINT)
    for status in ([], STATUS)
]
"""A table with any other has a user's own columns."""


def write_rays(path: Path, frame_names: pd.DataFrame, gaze: Gaze, screen: Screen | None) -> None:
    numbers = np.concatenate([gaze.rays.origin_mm, gaze.rays.direction], axis=-1)
    table = pd.DataFrame(numbers.reshape(len(frame_names), -1), columns=COLUMNS)
    if screen:
        table[POINT] = gaze.on_screen(screen)
    table[STATUS] = gaze.status
    write_whole(path, to_csv(frame_names.reset_index(drop=True).join(table)))
