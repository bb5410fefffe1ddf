"""A calibration that would give wrong rays is neither written nor used."""

import json

import cv2
import numpy as np
import pytest

from commands import gazerig
from gazerig import Tracker
from gazerig.geometry import Camera
from gazerig.synth import InputError
from gazerig.synth.recordings import Capture
from gazerig.synth.recordings.writing import render_dataset
from gazerig.train3d.config import Network
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.personal import fitting
from gazerig.train3d.personal.checks import Usual, implausibility, misfit
from tracking import CALIBRATING, SCENE, recording, write_recording

BOTH = np.array([45, 45])


@pytest.fixture(scope="module")
def shown():
    return recording(CALIBRATING, count=18)


def test_the_limits_worked_by_hand():
    network = GazeNetwork(Network(calibration_parameters=3))  # its people have 0 ± 1 of each
    # Chi-squared with 6 degrees of freedom passes 33.1, or 5.75², once in 100,000.
    assert implausibility(network, Usual(), np.array([[5.7, 0, 0], [0, 0, 0]]), BOTH) is None
    assert "6 SDs" in implausibility(network, Usual(), np.array([[5.8, 0, 0], [0, 0, 0]]), BOTH)
    assert implausibility(
        network, Usual(), np.array([[5.0, 0, 0], [0, 0, 0]]), BOTH, left_over_deg=3
    )
    assert not implausibility(network, Usual(people=4), np.array([[8.0, 0, 0], [0, 0, 0]]), BOTH)
    odd_left = np.array([[8.0, 0, 0], [0, 0, 0]])
    assert implausibility(network, Usual(), odd_left, np.array([45, 20]))
    assert not implausibility(network, Usual(), odd_left, np.array([20, 45]))  # often hidden
    poor = [
        bool(misfit([deg], Usual(miss_deg=usual)))
        for deg, usual in ((2.9, 1), (3.1, 1), (5, 3), (9, 9))
    ]
    assert poor == [False, True, False, True]
    assert not misfit([1] * 7 + [20] * 2, Usual())
    assert "3 of 9" in misfit([1] * 6 + [6.1] * 3, Usual())


def test_wrong_targets_are_refused_and_the_earlier_calibration_stays(model, shown):
    tracker, (captures, targets_mm) = Tracker.load(model), shown
    good, corner_mm = tracker.calibrate(*shown), SCENE.screen.in_camera(SCENE.rig).corner_mm
    wrong_mm = {
        "fit is poor": np.roll(targets_mm, 3, axis=0),
        "no real eyes|fit is poor": corner_mm + (targets_mm - corner_mm) / 2,  # display scaling
    }
    for message, wrong in wrong_mm.items():
        with pytest.raises(InputError, match=message):
            tracker.calibrate(captures, wrong)
    with pytest.raises(InputError, match=r"no real eyes|fit is poor"):
        tracker.calibrate(captures[4::9] * 3, np.tile(targets_mm[4] + (260, 0, 0), (6, 1, 1)))
    assert tracker.calibration is good


def test_a_calibration_is_one_persons(model, tmp_path):
    two, me = CALIBRATING.changed({"people.frames_each": 9}), tmp_path / "me.json"
    render_dataset(two, 18, tmp_path / "two", seed=5)
    render_dataset(two, 9, tmp_path / "stranger", seed=6)

    def run(command, folder, *options):
        out = (
            ["--out", me]
            if command == "calibrate"
            else ["--calibration", me, "--out", tmp_path / "r.csv"]
        )
        return gazerig(command, model, tmp_path / folder, *options, *out)

    assert run("calibrate", "two", "--person=0").exit_code == 0
    before = me.read_bytes()
    assert json.loads(before)["person"] == "0"
    for others in (["two", "--person=1"], ["two"], ["stranger"]):
        assert "is person 0's" in run("predict", *others).output
    assert "holds person 0's" in run("calibrate", "two", "--person=1").output
    assert me.read_bytes() == before
    assert run("predict", "two", "--person=000").exit_code == 0
    assert run("calibrate", "two", "--person=0").exit_code == 0

    me.write_text(json.dumps(json.loads(before) | {"parameters": [[0.1], [0.2]]}))
    assert "wrong number of parameters" in run("predict", "two", "--person=0").output


def test_frames_that_were_resized_since_the_calibration_are_refused(model, shown):
    (tracker := Tracker.load(model)).calibrate(*shown)
    frame, points_px, camera = shown[0][0]
    larger, larger_px = cv2.resize(frame, None, fx=1.1, fy=1.1), 1.1 * (points_px + 0.5) - 0.5
    with pytest.raises(InputError, match="were 1150×300 in calibration"):
        tracker.predict(larger, larger_px, Camera(camera.focal_px, camera.centre_px))
    scaled = Camera(1.1 * camera.focal_px, 1.1 * (camera.centre_px + 0.5) - 0.5)
    np.testing.assert_allclose(
        tracker.predict(larger, larger_px, scaled).rays.direction,
        tracker.predict(frame, points_px, camera).rays.direction,
        atol=0.02,
    )


def test_one_eye_can_calibrate_alone_and_the_other_then_gets_no_ray(model, shown, tmp_path):
    patched = [
        Capture(cv2.circle(frame.copy(), np.int32(points[0]), 70, 20, -1), points, camera)
        for frame, points, camera in shown[0]
    ]
    folder = write_recording(tmp_path / "own", patched, shown[1])
    assert "unseen" in gazerig("calibrate", model, folder, "--out", tmp_path / "me.json").output
    gaze = Tracker.load(model, tmp_path / "me.json").predict(*shown[0][0])
    assert gaze.status.tolist() == ["not calibrated", "ok"]


def test_more_frames_do_not_make_a_person_less_real(model, shown, monkeypatch):
    tracker, apart = Tracker.load(model), []
    mean = tracker.network.mean_calibration.numpy()
    monkeypatch.setattr(fitting, "implausibility", lambda _, __, p, *___: apart.append(p - mean))
    for repeats in (2, 30):
        tracker.calibrate(shown[0] * repeats, np.tile(shown[1], (repeats, 1, 1)))
    assert np.linalg.norm(apart[1] - apart[0]) < 0.5 * np.linalg.norm(apart[0])
