"""Naming the convention that a table of predictions may have got wrong."""

from collections.abc import Callable
from dataclasses import replace
from functools import partial
from itertools import combinations

import numpy as np

from gazerig.geometry.normalisation import look_along
from gazerig.geometry.rotations import angles_from_direction, direction_from_angles
from gazerig.geometry.vectors import FloatArray, unit, unrotate
from gazerig.trackers.predictions import Predictions

SEVERALFOLD = 3
CLEARLY_BETTER = 1.25
"""How much a further mistake must explain, to be named as well."""
type Undo = Callable[[FloatArray], FloatArray]


def _flip(*signs: int) -> Undo:
    return lambda values: values * signs


def _from_view(values: FloatArray, rough_mm: FloatArray) -> FloatArray:
    """Directions or angles, turned back from a view that looks at the eye with the eyes level."""
    looked_at_mm = rough_mm if values.shape[1] == 2 else rough_mm.mean(axis=1, keepdims=True)
    view_from_cam = look_along(unit(looked_at_mm), rough_mm[:, :1] - rough_mm[:, 1:])
    if values.shape[2] == 3:
        return unrotate(view_from_cam, values)
    direction = unrotate(view_from_cam, direction_from_angles(values[..., 1], values[..., 0]))
    return np.stack(angles_from_direction(direction)[::-1], axis=-1)


def _mistakes(found: Predictions, size_px: FloatArray, rough_mm: FloatArray) -> dict[str, Undo]:
    """In the order in which they are undone."""
    by_kind: dict[str, dict[str, Undo]] = {
        "angles": {
            "the angles are in radians": np.degrees,
            "pitch and yaw are swapped": lambda values: values[..., ::-1],
            "the sign of pitch is flipped (up should be positive)": _flip(-1, 1),
            "the sign of yaw is flipped (the subject's left should be positive)": _flip(1, -1),
        },
        "directions": {
            "x and y are swapped": lambda values: values[..., [1, 0, 2]],
            "the sign of x is flipped (it should run to the image's right)": _flip(-1, 1, 1),
            "the sign of y is flipped (it should run down)": _flip(1, -1, 1),
            "the sign of z is flipped (it should run away from the camera)": _flip(1, 1, -1),
        },
        "pixels": {
            "x and y are swapped": lambda values: values[..., ::-1],
            "they are shares of the screen": lambda values: values * size_px - 0.5,
            "they count from the screen's middle": lambda values: values + (size_px - 1) / 2,
            "x counts from the right": lambda values: values * (-1, 1) + (size_px - 1) * (1, 0),
            "y counts from the bottom": lambda values: values * (1, -1) + (size_px - 1) * (0, 1),
        },
    }
    eyes: dict[str, Undo] = {
        "left and right are swapped (they should be the subject's)": lambda v: v[:, ::-1]
    }
    view: dict[str, Undo] = {
        "they are in the normalised view, not the camera's": partial(_from_view, rough_mm=rough_mm)
    }
    return (
        by_kind[found.kind]
        | (eyes if found.values.shape[1] == 2 else {})
        | (view if found.kind != "pixels" else {})
    )


def likely_mistake(
    found: Predictions,
    error_deg: Callable[[Predictions], float],
    size_px: FloatArray,
    rough_mm: FloatArray,
) -> str:
    """A sentence, if undoing some mistakes would cut the error severalfold."""
    mistakes, as_given = _mistakes(found, size_px, rough_mm), error_deg(found)

    def undone(names: tuple[str, ...]) -> float:
        values = found.values
        for name in names:
            values = mistakes[name](values)
        return error_deg(replace(found, values=values, origin_mm=None))

    best: tuple[str, ...] = ()
    least = as_given
    for count in range(1, len(mistakes) + 1):
        errors = {names: undone(names) for names in combinations(mistakes, count)}
        if CLEARLY_BETTER * errors[names := min(errors, key=errors.__getitem__)] < least:
            best, least = names, errors[names]
    if not best or SEVERALFOLD * least > as_given:
        return ""
    return (
        f"It looks as if {', and '.join(best)}. Undoing that would take the directions' error from "
        f"{as_given:.2f}° to {least:.2f}°. The figures here are for the file as it is."
    )
