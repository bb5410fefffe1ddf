"""The columns of `labels.csv`."""

import re
from collections.abc import Iterator
from dataclasses import fields

import numpy as np
import pandas as pd

from gazerig.synth.labels import Labels
from gazerig.synth.recordings import SIDES

INTRINSIC = ("person", "focal_px", "centre_px")
PER_FRAME: tuple[str, ...] = (
    "head_mm",
    "head_rotation_deg",
    "spectacles",
    "face_pitch_deg",
    "face_yaw_deg",
)
PER_FRAME += ("time_s", "lid_closure", "event")


def label_table(labels: Labels, shared_target: bool) -> pd.DataFrame:
    """One row a frame. `pupil_px[:, LEFT, 0]` is `left_pupil_x_px`, and so on."""
    columns: dict[str, np.ndarray] = {"person": labels.person}
    columns["fx_px"], columns["fy_px"] = labels.focal_px.T
    columns["cx_px"], columns["cy_px"] = labels.centre_px.T
    for name in (field.name for field in fields(labels) if field.name not in INTRINSIC):
        values = getattr(labels, name)
        if values is None:
            continue
        if name in PER_FRAME:
            columns.update(columns_of(name, values))
        elif name == "target_mm" and shared_target:
            columns.update(columns_of(name, values[:, 0]))
        else:
            for eye, side in enumerate(SIDES):
                columns.update(columns_of(f"{side}_{name}", values[:, eye]))
    return pd.DataFrame(columns)


def columns_of(name: str, values: np.ndarray) -> Iterator[tuple[str, np.ndarray]]:
    stem = re.sub("_(px|mm|deg)$", "", name)
    unit = name.removeprefix(stem)
    if values.ndim == 1:
        yield name, values
    elif values.ndim == 2:
        yield from zip((f"{stem}_{axis}{unit}" for axis in "xyz"), values.T, strict=False)
    else:
        for number in range(values.shape[1]):
            yield from columns_of(f"{stem}{number}{unit}", values[:, number])


def read_points(table: pd.DataFrame, stem: str, unit: str) -> np.ndarray:
    """(rows, n, 2 or 3) The point `stem`, or the points `stem0`, `stem1`... that the table has."""
    axes = "xy" if unit == "_px" else "xyz"
    stems = table.columns.str.extract(rf"^({stem}\d*)_x{unit}$")[0].dropna()
    names = [f"{each}_{axis}{unit}" for each in stems for axis in axes]
    return table[names].to_numpy(float).reshape(len(table), len(stems), len(axes))
