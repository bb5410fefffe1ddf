"""The laws of the rotation that normalises an eye's image."""

from collections.abc import Callable
from typing import Any

import numpy as np

from gazerig.geometry.normalisation import look_along
from gazerig.geometry.rotations import head_rotation
from gazerig.geometry.vectors import FloatArray, cross, norm, unit
from gazerig.testing.blame import Case, answer, broken, likely_cause, shown

TOLERANCE = 1e-4  # float32 passes, and a hundredth of a degree does not
X, Y, Z = np.eye(3)
EYES_MM = [(0, 0, 600), (100, 0, 500), (0, 80, 500), (-150, 90, 450), (310, -220, 900)]
HEADS_DEG = [(0, 0, 0), (30, 0, 0), (0, 0, 20), (-25, 15, -35), (10, -20, 100)]
CASES: list[Case] = [
    {"eye_mm": np.array(eye, float), "x_axis": head_rotation(*head) @ X}
    for head in HEADS_DEG
    for eye in EYES_MM
]


def _right(eye_mm: FloatArray, x_axis: FloatArray) -> FloatArray:
    return look_along(unit(eye_mm), x_axis)


def _unnormalised(eye_mm: FloatArray, x_axis: FloatArray, rows: tuple[int, ...]) -> FloatArray:
    lengths = np.where(np.isin(range(3), rows), norm(cross(unit(eye_mm), x_axis)), 1)
    return lengths[:, None] * _right(eye_mm, x_axis)


MISTAKES: dict[str, Callable[[FloatArray, FloatArray], FloatArray]] = {
    "it is transposed: stack the axes as rows, not columns": lambda e, x: _right(e, x).T,
    "y is cross(x_axis, z), which turns the image upside down; swap the two": lambda e, x: (
        np.diag([-1, -1, 1]) @ _right(e, x)
    ),
    "x is cross(z, y), which mirrors the image; swap the two": lambda e, x: (
        np.diag([-1, 1, 1]) @ _right(e, x)
    ),
    "y points up, but a camera's points down": lambda e, x: np.diag([1, -1, 1]) @ _right(e, x),
    "z points from the eye to the camera": lambda e, x: _right(-e, x),
    "it has OpenGL's axes, with y up and z backward": lambda e, x: (
        np.diag([1, -1, -1]) @ _right(e, x)
    ),
    "it includes the scaling to a fixed distance, which must not be applied to gaze": lambda e, x: (
        np.diag([1, 1, 600 / norm(e)]) @ _right(e, x)
    ),
    "the cross products are not normalised": lambda e, x: _unnormalised(e, x, (0, 1)),
    "y is not normalised": lambda e, x: _unnormalised(e, x, (1,)),
    "the head's x axis is used as it is, not made perpendicular to z": lambda e, x: np.vstack(
        [x, _right(e, x)[1:]]
    ),
    "x_axis is ignored, so the head's roll stays in the image": lambda e, x: _right(e, X),
}


def check_normalisation(f: Callable[[FloatArray, FloatArray], Any]) -> None:
    """Check `f(eye_mm, x_axis)`, which gives the (3, 3) view-from-camera rotation.

    `x_axis` is the head's, toward the subject's left. Both are in camera coordinates.
    """
    __tracebackhide__ = True
    answers = [answer(f, case, (3, 3)) for case in CASES]
    for case, turn in zip(CASES, answers, strict=True):
        eye, x_axis = unit(case["eye_mm"]), turn @ case["x_axis"]
        laws: dict[str, tuple[Any, Any]] = {
            "the matrix keeps lengths and angles": (turn @ turn.T, np.eye(3)),
            "the matrix is a rotation, not a mirror": (np.linalg.det(turn), 1),
            "the normalised camera looks straight at the eye": (turn @ eye, Z),
            "the head's x axis is level in the normalised image": (x_axis[1], 0),
            "the head's x axis runs to the right in the normalised image": (np.sign(x_axis[0]), 1),
        }
        for law, (ours, wanted) in laws.items():
            if not np.allclose(ours, wanted, rtol=0, atol=TOLERANCE):
                found = f"It gave {shown(turn)}, not {shown(_right(*case.values()))}"
                raise broken(law, case, found, likely_cause(MISTAKES, CASES, answers, TOLERANCE))
