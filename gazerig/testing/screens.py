"""The law of where a gaze ray meets a screen."""

from collections.abc import Callable
from dataclasses import replace
from typing import Any

import numpy as np

from gazerig.geometry import Plane, Ray, Screen
from gazerig.geometry.rotations import head_rotation
from gazerig.geometry.vectors import FloatArray, dot, norm, unit
from gazerig.synth.scene.placement import CAMERA_AXIS
from gazerig.testing.blame import Case, answer, broken, likely_cause, shown

TOLERANCE_PX = 0.05
UPRIGHT = Screen([200, -250, 0], [-400, 0, 0], [0, 250, 0], (1600, 1000))


def _turned(*angles_deg: float) -> Screen:
    edges_mm = np.array([UPRIGHT.corner_mm, UPRIGHT.across_mm, UPRIGHT.down_mm])
    corner_mm, across_mm, down_mm = edges_mm @ head_rotation(*angles_deg).T
    return Screen(corner_mm, across_mm, down_mm, UPRIGHT.size_px)


SCREENS = [
    UPRIGHT,
    replace(UPRIGHT, size_px=(1280, 1024)),
    replace(UPRIGHT, corner_mm=[200, -250, -40]),
    _turned(0, 20, 0),
    _turned(-15, 10, 90),
]
EYES_MM = np.array([[0.0, 0, 600], [-70, 40, 500]])
PLACES = np.array([[0.5, 0.5], [0.125, 0.25], [0.9003, 0.8007], [-0.2, 1.3]])
CASES: list[Case] = [
    {"origin_mm": eye_mm, "direction": unit(point_mm - eye_mm), "screen": screen}
    for screen in SCREENS
    for eye_mm in EYES_MM
    for point_mm in screen.point_mm(PLACES * screen.size_px)
]


def _right(origin_mm: FloatArray, direction: FloatArray, screen: Screen) -> FloatArray:
    return screen.point_px(Ray(origin_mm, direction))


def _via(plane: Callable[[Screen], Plane]) -> Callable[..., FloatArray]:
    def point_px(origin_mm: FloatArray, direction: FloatArray, screen: Screen) -> FloatArray:
        hit_mm, normal = plane(screen).intersect(Ray(origin_mm, direction)), screen.plane.normal
        return _right(hit_mm - 1e4 * normal, normal, screen)

    return point_px


def _then(change: Callable[[FloatArray, Any, Screen], Any]) -> Callable[..., FloatArray]:
    """`change` gets the place from the outer corner in pixels, and the size."""
    return lambda o, d, s: change(_right(o, d, s) + 0.5, np.array(s.size_px), s)


def _size_mm(screen: Screen) -> FloatArray:
    return norm(np.array([screen.across_mm, screen.down_mm]))


SLIPS: dict[str, Callable[[FloatArray, Any, Screen], Any]] = {
    "pixel centres lie at whole numbers, so subtract 0.5": lambda p, n, s: p,
    "it scales by the size less one, as if the edges ran through pixel centres": lambda p, n, s: (
        p * (n - 1) / n
    ),
    "it rounds to whole pixels": lambda p, n, s: np.round(p - 0.5 + 1e-6),
    "it cuts to whole pixels": lambda p, n, s: np.floor(p),
}
BLUNDERS: dict[str, Callable[[FloatArray, Any, Screen], Any]] = {
    "x is mirrored: the viewer's right is the camera's -x": lambda p, n, s: (n[0] - p[0], p[1]),
    "y is counted from the bottom": lambda p, n, s: (p[0], n[1] - p[1]),
    "it gives the row and then the column": lambda p, n, s: p[::-1],
    "the width and height are swapped": lambda p, n, s: p / n * n[::-1],
    "it counts from the screen's middle": lambda p, n, s: p - n / 2,
    "it clamps the point to the screen": lambda p, n, s: np.clip(p, 0, n),
    "it gives millimetres": lambda p, n, s: p / n * _size_mm(s),
    "it gives shares of the screen": lambda p, n, s: p / n,
    "it takes pixels to be square": lambda p, n, s: p / n * _size_mm(s) * (n / _size_mm(s))[0],
}
MISTAKES = {cause: _then(change) for cause, change in BLUNDERS.items()} | {
    "it takes the screen to lie in the camera's plane, z = 0": _via(
        lambda s: Plane(np.zeros(3), CAMERA_AXIS)
    ),
    "it ignores the screen's tilt": _via(lambda s: Plane(s.corner_mm, CAMERA_AXIS)),
    "it ignores the origin's x and y": lambda o, d, s: _right(o * CAMERA_AXIS, d, s),
    "it goes the screen's distance along the ray, without dividing by the cosine": lambda o, d, s: (
        _right(o + d * dot(s.corner_mm - o, n := s.plane.normal) - 1e4 * n, n, s)
    ),
}


def check_ray_to_screen(f: Callable[[FloatArray, FloatArray, Screen], Any]) -> None:
    """Check `f(origin_mm, direction, screen)`, which gives the pixel (x, y) that a ray meets."""
    __tracebackhide__ = True
    answers = [answer(f, case, (2,)) for case in CASES]
    wanted = [_right(*case.values()) for case in CASES]
    for case, ours, theirs in zip(CASES, answers, wanted, strict=True):
        if not np.allclose(ours, theirs, rtol=0, atol=TOLERANCE_PX):
            if np.allclose(answers, wanted, rtol=0, atol=1.01):
                slips = {cause: _then(change) for cause, change in SLIPS.items()}
                cause = likely_cause(slips, CASES, answers, TOLERANCE_PX)
            else:  # a slip of half a pixel may come with it
                cause = likely_cause(MISTAKES, CASES, answers, 1.01)
            law = "a ray aimed at a pixel comes back as that pixel"
            raise broken(law, case, f"It gave {shown(ours)}, not {shown(theirs)}", cause)
