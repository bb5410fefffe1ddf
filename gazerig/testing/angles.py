"""The laws of pitch and yaw, whichever order, signs and unit a project gives them."""

from collections.abc import Callable
from typing import Any, NamedTuple

import numpy as np

from gazerig.geometry.rotations import FORWARD, direction_from_angles
from gazerig.geometry.vectors import FloatArray, angle_between_deg, norm, unit
from gazerig.testing.blame import Case, answer, broken, likely_cause, shown

TOLERANCE = 1e-4
PROBE = 0.25
"""A small turn, in degrees and in radians."""
TURNS_DEG = np.array([(0, 0), (20, 0), (0, 20), (20, 20), (-45, 30), (70, -50), (120, 10)], float)


class Convention(NamedTuple):
    """How a project writes a direction as two angles."""

    first: str
    """`pitch` or `yaw`."""
    unit: str
    """`degrees` or `radians`."""
    positive_pitch: str
    """`up` or `down`."""
    positive_yaw: str
    """To the subject's `left` or `right`."""

    def angles(self, yaw_pitch_deg: FloatArray) -> FloatArray:
        signs = np.where([self.positive_yaw == "left", self.positive_pitch == "up"], 1, -1)
        angles = signs * (np.radians(yaw_pitch_deg) if self.unit == "radians" else yaw_pitch_deg)
        return angles[::-1] if self.first == "pitch" else angles


def check_angles(to_direction: Callable[..., Any], to_angles: Callable[..., Any]) -> Convention:
    """Check a pair of conversions against each other, and return the convention that they follow.

    `to_direction` takes two angles, or one array of two, and gives a direction out of the eye in
    camera coordinates. `to_angles` undoes it.
    """
    __tracebackhide__ = True
    takes_pair = not _takes_two(to_direction)

    def direction(angles: FloatArray) -> FloatArray:
        case = {"angles": angles} if takes_pair else {"first": angles[0], "second": angles[1]}
        return answer(to_direction, case, (3,))

    convention = _convention(direction)
    turns = [convention.angles(turn_deg) for turn_deg in TURNS_DEG]
    directions = [direction(angles) for angles in turns]
    for turn_deg, angles, ours in zip(TURNS_DEG, turns, directions, strict=True):
        case, wanted = {"angles": angles}, direction_from_angles(*turn_deg)
        found = f"to_direction gave {shown(ours)}, not {shown(wanted)}"
        if abs(norm(ours) - 1) > TOLERANCE:
            cause = "x or z lacks the factor cos(pitch)"
            raise broken("a direction has unit length", case, found, cause)
        if not np.allclose(ours, wanted, rtol=0, atol=TOLERANCE):
            cause = "it turns about the two axes in the other order, or takes two tangents"
            if angle_between_deg(ours, wanted) < 0.1:
                cause = "a constant, such as pi, is rounded"
            law = "pitch is the angle above the horizontal, whatever the yaw"
            raise broken(law, case, found, cause)
    _check_inverse(to_angles, turns, directions, convention)
    return convention


def _takes_two(to_direction: Callable[..., Any]) -> bool:
    try:
        return np.size(to_direction(0.0, 0.0)) == 3
    except Exception:  # a function of one array fails on a number in many ways
        return False


def _convention(direction: Callable[[FloatArray], FloatArray]) -> Convention:
    ahead = direction(np.zeros(2))
    if not np.allclose(ahead, FORWARD, rtol=0, atol=TOLERANCE):
        is_reversed = np.allclose(ahead, -FORWARD, rtol=0, atol=TOLERANCE)
        raise broken(
            "with both angles 0, the eye looks back at the camera",
            {"angles": np.zeros(2)},
            f"to_direction gave {shown(ahead)}, not {shown(FORWARD)}",
            "the direction runs from the target to the eye, or z is OpenGL's"
            if is_reversed
            else "its axes are not a camera's: x right, y down and z forward",
        )
    turned = np.array([unit(direction(PROBE * axis)) for axis in np.eye(2)])
    sizes_deg, axes = angle_between_deg(turned, FORWARD), np.abs(turned[:, :2]).argmax(axis=1)
    units = [
        name
        for name, size_deg in {"degrees": PROBE, "radians": np.degrees(PROBE)}.items()
        if np.allclose(sizes_deg, size_deg, rtol=0.1)
    ]
    if not units or axes[0] == axes[1]:
        raise broken(
            "one angle turns gaze across and the other up, both in degrees or both in radians",
            {"angles": PROBE * np.eye(2)},
            f"to_direction gave {shown(turned)}",
            "an angle is converted twice, not at all, or used in the other's place",
        )
    (x, _, _), (_, y, _) = turned[np.argsort(axes)]
    first = "pitch" if axes[0] else "yaw"
    return Convention(first, units[0], "up" if y < 0 else "down", "left" if x > 0 else "right")


def _check_inverse(
    to_angles: Callable[..., Any],
    turns: list[FloatArray],
    directions: list[FloatArray],
    convention: Convention,
) -> None:
    def mistaken(change: Callable[[float, float, FloatArray], Any]) -> Callable[..., FloatArray]:
        """`change` gets the true yaw and pitch in degrees, and the direction."""

        def angles(direction: FloatArray) -> FloatArray:
            yaw_deg, pitch_deg = TURNS_DEG[norm(np.array(directions) - direction).argmin()]
            return convention.angles(np.array(change(yaw_deg, pitch_deg, direction)))

        return angles

    sign = np.prod(np.sign(convention.angles(np.ones(2))))
    scale = np.radians(1) if convention.unit == "degrees" else np.degrees(1)
    changes: dict[str, Callable[[float, float, FloatArray], Any]] = {
        "to_angles gives pitch and yaw in the other order": lambda y, p, d: (sign * p, sign * y),
        "to_angles flips the sign of yaw": lambda y, p, d: (-y, p),
        "to_angles flips the sign of pitch": lambda y, p, d: (y, -p),
        "to_angles flips both signs": lambda y, p, d: (-y, -p),
        "one takes degrees, and the other radians": lambda y, p, d: (scale * y, scale * p),
        "yaw is an arcsine, which ignores pitch": lambda y, p, d: (np.degrees(np.arcsin(d[0])), p),
        "yaw needs arctan2, not arctan": lambda y, p, d: (np.degrees(np.arctan(d[0] / -d[2])), p),
        "pitch is taken against z alone, which ignores yaw": lambda y, p, d: (
            y,
            np.degrees(np.arctan2(-d[1], -d[2])),
        ),
    }

    cases: list[Case] = [{"direction": direction} for direction in directions]
    answers = [answer(to_angles, case, (2,)) for case in cases]
    tolerance = float(np.abs(convention.angles(np.full(2, 0.01))).max())
    for case, ours, wanted in zip(cases, answers, turns, strict=True):
        if not np.allclose(ours, wanted, rtol=0, atol=tolerance):
            mistakes = {cause: mistaken(change) for cause, change in changes.items()}
            found = f"to_angles gave {shown(ours)}, not {shown(wanted)}"
            cause = likely_cause(mistakes, cases, answers, tolerance)
            raise broken("to_angles undoes to_direction", case, found, cause)
