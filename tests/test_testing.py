"""`gazerig.testing` passes right code, and names mistakes of the kinds that gaze projects make."""

import cv2
import numpy as np
import pytest
from numpy import arcsin, arctan, arctan2, cos, cross, sin

from gazerig.geometry import Camera, Ray, normalise, warp_crop
from gazerig.geometry.normalisation import PAPER_CROPS, rough_origins_mm
from gazerig.geometry.vectors import unrotate
from gazerig.synth import Scene, label_frames
from gazerig.testing import check_angles, check_normalisation, check_ray_to_screen, check_tracker


def hat(vector):
    vector /= np.linalg.norm(vector)  # in place, as users write it
    return vector


def rotation(eye, x_axis, down=lambda z, x: hat(cross(z, x)), right=lambda y, z: hat(cross(y, z))):
    z = hat(eye)
    y = down(z, x_axis)
    return np.array([right(y, z), y, z])


def pixel(origin, direction, screen, reach=None, half=0.5, less=0):
    normal = cross(screen.across_mm, screen.down_mm)
    reach = reach or (screen.corner_mm - origin) @ normal / (direction @ normal)
    offset = origin + reach * direction - screen.corner_mm
    shares = [offset @ edge / (edge @ edge) for edge in (screen.across_mm, screen.down_mm)]
    return np.multiply(shares, np.subtract(screen.size_px, less)) - half


def to_direction(angles):
    pitch, yaw = angles
    return -np.array([cos(pitch) * sin(yaw), sin(pitch), cos(pitch) * cos(yaw)])


def to_angles(d):
    return arcsin(-d[1]), arctan2(-d[0], -d[2])


def tracker(captures, camera_of=lambda frame, camera: camera, turned_back=True, distance_mm=None):
    """It reads gaze from where the bright pupil lies in the normalised crop."""
    origins, directions = [], []
    for frame, points_px, given in captures:
        camera = camera_of(frame, given)
        views = normalise(camera, points_px)
        crops = [warp_crop(frame, camera, views.eyes[e], PAPER_CROPS.eye) for e in range(2)]
        looks = []
        for crop in crops:
            moments = cv2.moments(np.float32(255 - crop[30:82, 60:164]) ** 4)
            x, y = (np.array([moments["m10"], moments["m01"]]) / moments["m00"] - (40, 10)) / 60
            looks.append(hat(np.array([x, y, -1])))
        turn = views.eyes.view_from_cam
        directions.append(unrotate(turn, np.array(looks)) if turned_back else looks)
        reach_mm = np.array([distance_mm(points_px) if distance_mm else views.rough_distance_mm])
        origins.append(rough_origins_mm(turn[None], reach_mm)[0])
    return Ray(np.array(origins), np.array(directions))


def test_right_code_passes():
    check_normalisation(rotation)
    check_normalisation(lambda *given: np.float32(rotation(*map(np.float32, given))).tolist())
    check_ray_to_screen(pixel)
    check_tracker(tracker)

    class AtTheCamera:
        def predict_batch(self, captures):
            return np.array([-camera.unproject(points_px) for _, points_px, camera in captures])

    check_tracker(AtTheCamera)


def test_any_consistent_convention_passes_and_is_named():
    assert check_angles(to_direction, to_angles) == ("pitch", "radians", "up", "right")
    in_degrees = check_angles(
        lambda yaw=0, pitch=0: to_direction(np.radians([-pitch, -yaw])),
        lambda d: -np.degrees(to_angles(d))[::-1],
    )
    assert in_degrees == ("yaw", "degrees", "down", "left")


def true_gaze(captures):
    scene = Scene.load("nir", {"people.frames_each": 1})
    return label_frames(scene, range(len(captures)), split="test").visual_axis


def centred(frame, camera):
    return Camera(camera.focal_px, (np.array(frame.shape[::-1]) - 1) / 2)


def scaled(eye, x_axis):
    return np.diag([1, 1, 600 / np.linalg.norm(eye)]) @ rotation(eye, x_axis)


NORMALISATIONS = {
    "transposed": lambda e, x: rotation(e, x).T,
    "upside down": lambda e, x: rotation(e, x, down=lambda z, x: hat(cross(x, z))),
    "mirrors": lambda e, x: rotation(e, x, right=lambda y, z: cross(z, y)),
    "not normalised": lambda e, x: rotation(e, x, down=cross, right=cross),
    "used as it is": lambda e, x: rotation(e, x, right=lambda y, z: x),
    "roll stays": lambda e, x: rotation(e, np.array([1.0, 0, 0])),
    "scaling": scaled,
    "other arguments": lambda e, turn: rotation(e, turn[:, 0]),
}
PIXELS = {
    "subtract 0.5": lambda *given: pixel(*given, half=0),
    "less one": lambda *given: pixel(*given, half=0, less=1),
    "z = 0": lambda o, d, s: pixel(o, d, s, reach=-o[2] / d[2]),
    "screen's tilt": lambda o, d, s: pixel(o, d, s, reach=(s.corner_mm[2] - o[2]) / d[2]),
    "mirrored": lambda o, d, s: pixel(o, d, s) * (-1, 1) + (s.size_px[0], 0),
    "row and then": lambda *given: pixel(*given)[::-1],
    "origin's x and y": lambda o, d, s: pixel(o * (0, 0, 1), d, s),
    "clamps": lambda o, d, s: np.clip(pixel(o, d, s), 0, np.subtract(s.size_px, 1)),
    "none of the usual": lambda *given: 1.01 * pixel(*given),
}
ANGLES = {
    "other order": (to_direction, lambda d: to_angles(d)[::-1]),
    "sign of yaw": (to_direction, lambda d: (arcsin(-d[1]), arctan2(d[0], -d[2]))),
    "other radians": (to_direction, lambda d: np.degrees(to_angles(d))),
    "arctan2": (to_direction, lambda d: (arcsin(-d[1]), arctan(d[0] / d[2]))),
    "arcsine": (to_direction, lambda d: (arcsin(-d[1]), arcsin(-d[0]))),
    "target to the eye": (lambda angles: -to_direction(angles), lambda d: to_angles(-d)),
    "factor cos": (lambda p, y: [-sin(y), -sin(p), -cos(p) * cos(y)], to_angles),
    "two tangents": (lambda p, y: hat(-np.array([np.tan(y), np.tan(p), 1])), to_angles),
    "converted twice": (lambda p, y: to_direction([np.radians(p), y]), to_angles),
}
TRACKERS = {
    "frame's middle": lambda c: tracker(c, centred),
    "focal length": lambda c: tracker(c, lambda _, camera: Camera(3679, camera.centre_px)),
    "size in pixels": lambda c: tracker(c, distance_mm=lambda p: 231_800 / np.ptp(p[:, 0])),
    "turn its answer back": lambda c: tracker(c, turned_back=False).direction,
    "does not read": lambda c: np.tile([0, 0, -1], (len(c), 2, 1)),
    "sign of x": lambda c: true_gaze(c) * (-1, 1, 1),
    "OpenGL": lambda c: tracker(c).direction * (1, -1, -1),
    "another rig": lambda c: np.zeros((len(c), 2, 3)),
}
PLANTED = [
    *((check_normalisation, cause, [f]) for cause, f in NORMALISATIONS.items()),
    *((check_ray_to_screen, cause, [f]) for cause, f in PIXELS.items()),
    *((check_angles, cause, pair) for cause, pair in ANGLES.items()),
    *((check_tracker, cause, [f]) for cause, f in TRACKERS.items()),
]


@pytest.mark.parametrize(("check", "cause", "functions"), PLANTED, ids=[row[1] for row in PLANTED])
def test_a_planted_mistake_is_caught_and_named(check, cause, functions):
    with pytest.raises(
        AssertionError, match=f"(?s)^Broken law: .*input: .*Likely cause: .*{cause}"
    ):
        check(*functions)


def test_the_simplest_input_that_shows_a_mistake_is_the_one_given():
    with pytest.raises(
        AssertionError, match=r"eye_mm = \[100.0, 0.0, 500.0\], x_axis = \[1.0, 0.0"
    ):
        check_normalisation(NORMALISATIONS["transposed"])
