"""Each eye is right, or empty with a reason."""

import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from commands import gazerig
from gazerig import Tracker
from gazerig.synth import InputError, render_frames
from gazerig.synth.recordings import Capture
from gazerig.synth.recordings.writing import render_dataset
from gazerig.train3d.sight import teaching
from gazerig.train3d.sight.hard_cases import hard_cases
from gazerig.train3d.sight.viewer import MOST_DOUBT, Look, Viewer, shipped_viewer
from tracking import CALIBRATING, SCENE, error_deg, errors_deg, mirrored, recording, write_recording

pytestmark = pytest.mark.filterwarnings("ignore::gazerig.train3d.tracker.UncalibratedWarning")
SCREEN = SCENE.screen.in_camera(SCENE.rig)


@pytest.fixture(scope="module")
def tracker(model):
    (calibrated := Tracker.load(model)).calibrate(*recording(CALIBRATING))
    return calibrated


@pytest.fixture(scope="module")
def clean():
    return recording(SCENE)


def crowd(changes, count=150):
    frames = render_frames(SCENE.changed({"people.frames_each": 1, **changes}), range(count), 6)
    return list(map(Capture, frames.images, frames.labels.detection_px, frames.cameras)), frames


def blink_errors_deg(tracker):
    """How far a blink moves each ray from that of the same eye when open; NaN if it has none."""
    (blinking, frames), (still, _) = crowd({"people.blinks": 1}), crowd({})
    gaze, before = tracker.predict_batch(blinking), tracker.predict_batch(still)
    assert (before.status == "ok").mean() >= 0.98
    closed = gaze.status[frames.labels.lid_opening_mm < 1]
    assert "ok" not in closed
    assert (closed == "shut").mean() > 0.95
    assert (np.isnan(gaze.rays.direction[..., 0]) == (gaze.status != "ok")).all()
    return errors_deg(gaze, before.rays.at(np.array(600)))


def test_clean_eyes_are_kept_and_blinks_do_not_come_out_wrong(model):
    moved_deg = blink_errors_deg(Tracker.load(model))
    assert (moved_deg > 5).mean() <= 0.05
    assert np.isfinite(moved_deg).mean() > 0.1  # a blink that has barely begun is still tracked


def test_that_holds_for_a_model_trained_on_a_dataset_with_blinks_in_it(tmp_path):
    scene = SCENE.changed(
        {"people.frames_each": 20, "people.blinks": 0.1, "rig.image_px": [640, 200]}
    )
    render_dataset(scene, 600, tmp_path / "data")
    sizes = ["--set=train.samples=30000", "--set=train.validations=1"]  # enough to track to 5°
    assert gazerig("train", tmp_path / "data", *sizes, "--out", tmp_path / "model").exit_code == 0
    tracker = Tracker.load(tmp_path / "model")
    assert (blink_errors_deg(tracker) > 5).mean() <= 0.05
    assert "ok" not in tracker.predict_batch(crowd({"rig.bright_pupil": False}, 20)[0]).status


@pytest.mark.parametrize("fill", ["black", "white", "noise", "cheeks"])
def test_a_frame_with_no_eyes_gets_no_rays(tracker, clean, fill):
    frame, points_px, camera = clean[0][0]
    noise = np.random.default_rng(0).integers(0, 256, frame.shape, np.uint8)
    shown = {"black": 0 * frame, "white": 0 * frame + 255, "noise": noise, "cheeks": frame}[fill]
    gaze = tracker.predict(shown, points_px + np.array([0, 110 if fill == "cheeks" else 0]), camera)
    assert set(gaze.status) <= {"absent", "covered"}
    assert np.isnan(gaze.rays.direction).all()
    assert np.isnan(gaze.on_screen(SCREEN)).all()
    assert list(gaze.dropped) == [0]


@pytest.mark.parametrize("tone", [15, 170])
def test_the_good_eye_alone_gives_the_point_when_the_other_is_behind_a_patch(tracker, clean, tone):
    patched = [
        Capture(cv2.circle(frame.copy(), np.int32(points[0]), 70, tone, -1), points, camera)
        for frame, points, camera in clean[0]
    ]
    gaze, before = tracker.predict_batch(patched), tracker.predict_batch(clean[0])
    assert set(gaze.status[:, 0]) <= {"absent", "covered"}
    assert (gaze.status[:, 1] == before.status[:, 1]).all()
    assert_allclose(gaze.on_screen(SCREEN), SCREEN.point_px(gaze.rays)[:, 1])
    good_deg, was_deg = (np.nanmean(errors_deg(g, clean[1])[:, 1]) for g in (gaze, before))
    assert good_deg < was_deg + 0.5


@pytest.mark.parametrize(
    ("changes", "oddity"),
    [
        ({"rig.lights_mm": [[-200, 0, 0], [200, 0, 0]]}, "pupil's brightness|lights' horizontal"),
        ({"rig.spectrum": "visible"}, "light's colour|pupil's brightness"),
        ({"rig.glints": False}, "glints"),
        ({"rig.blur_px": 5}, "blur"),
        ({"rig.read_noise_grey": 25}, "noise"),
    ],
)
def test_frames_of_another_rig_are_unlike_the_training(model, changes, oddity):
    (captures, frames), tracker = crowd(changes, 20), Tracker.load(model)
    assert "ok" not in tracker.predict_batch(captures).status
    with pytest.raises(InputError, match=f"unlike those that the model was trained on.*({oddity})"):
        tracker.calibrate(captures, frames.labels.target_mm)


def test_rays_csv_gives_each_eye_its_reason(model, clean, tmp_path):
    shut = next(c for c, o in zip(*_with_openings(), strict=True) if o.max() < 1)
    frame, points, camera = good = clean[0][0]
    patched = Capture(cv2.circle(frame.copy(), np.int32(points[1]), 50, 10, -1), points, camera)
    folder = write_recording(tmp_path / "own", [good, shut, patched, good])
    (folder / "3.png").unlink()
    for _ in range(2):  # its own output may be replaced
        result = gazerig("predict", model, folder, "--out", tmp_path / "rays.csv")
        assert "Rays for 2 of 4 frames, 1 with one eye" in result.output
    table = pd.read_csv(tmp_path / "rays.csv")
    assert table["left_status"].tolist() == ["ok", "shut", "ok", "the image is missing"]
    assert table["right_status"].tolist() == ["ok", "shut", "covered", "the image is missing"]
    assert table["right_direction_x"].notna().tolist() == [True, False, False, False]


def _with_openings():
    captures, frames = crowd({"people.blinks": 1}, 12)
    return captures, frames.labels.lid_opening_mm


def test_mirrored_frames_are_known_by_the_calibrated_persons_skin(model, tracker, clean, tmp_path):
    with pytest.raises(InputError, match="mirrored"):
        tracker.predict_batch(mirrored(clean[0]))
    tracker.calibration.save(tmp_path / "me.json")
    live = Tracker.load(model, tmp_path / "me.json")
    for capture in mirrored(clean[0]):
        with pytest.raises(InputError, match="mirrored"):
            live.predict(*capture)
    assert sum("ok" in live.predict(*capture).status for capture in clean[0]) >= 44
    assert live.skin_check.has_told


def test_mirrored_frames_are_known_by_their_targets(model, tmp_path):
    captures, targets_mm = recording(CALIBRATING, count=18)
    folder = write_recording(tmp_path / "own", mirrored(captures), targets_mm)
    for command, out in (("predict", tmp_path / "rays.csv"), ("calibrate", tmp_path / "me.json")):
        assert "look mirrored" in gazerig(command, model, folder, "--out", out).output
        assert not out.exists()


def test_a_face_that_the_frame_cuts_is_tracked_as_well(tracker):
    whole, cut = (
        error_deg(tracker, *recording(SCENE.changed({"rig.image_px": [width, 300]})))
        for width in (1150, 640)
    )
    assert cut < 1.25 * whole


@pytest.mark.parametrize("roll_deg", [90, 180, -90])
def test_a_camera_may_be_on_its_side_or_upside_down_but_points_not_swapped(
    tracker, clean, roll_deg
):
    rolled = {"rig.camera_roll_deg": roll_deg, "rig.image_px": [1150, 1150]}
    captures, targets_mm = recording(SCENE.changed(rolled), count=20)
    gaze = tracker.predict_batch(captures)
    assert not gaze.dropped
    upright_deg = np.nanmean(errors_deg(tracker.predict_batch(clean[0]), clean[1])[:20])
    assert np.nanmean(errors_deg(gaze, targets_mm)) < upright_deg + 0.5
    swapped = [capture._replace(eye_points_px=capture.eye_points_px[::-1]) for capture in captures]
    assert "ok" not in tracker.predict_batch(swapped).status


def test_a_path_may_be_text(tracker, clean, tmp_path):
    write_recording(tmp_path, clean[0][:1])
    by_name = tracker.predict_batch([(str(tmp_path / "0.png"), *clean[0][0][1:])])
    assert_allclose(by_name.rays.direction[0], tracker.predict(*clean[0][0]).rays.direction)
    assert not by_name.dropped


@pytest.mark.parametrize("damage", ["last quarter", "one bit"])
def test_a_damaged_model_is_refused(model, tmp_path, damage):
    path = shutil.copy(model / "model.safetensors", tmp_path)
    content = bytearray((model / "model.safetensors").read_bytes())
    if damage == "one bit":
        content[len(content) // 2] ^= 1
    else:
        content[-len(content) // 4 :] = bytes(-(-len(content) // 4))
    (tmp_path / "model.safetensors").write_bytes(content)
    with pytest.raises(InputError, match="is damaged"):
        Tracker.load(path)


def test_the_shipped_viewer_tells_hard_cases_of_new_rigs_apart():
    cases = [hard_cases(48, teaching.RIGS + seed) for seed in range(12)]
    windows, odds, _ = map(np.concatenate, zip(*cases, strict=True))
    is_kept = shipped_viewer().view(windows).doubt <= MOST_DOUBT
    assert is_kept[odds[:, Look.OPEN] == 1].mean() > 0.95
    assert is_kept[odds[:, Look.OPEN] == 0].mean() < 0.05


def test_the_viewer_can_be_trained_again(tmp_path):
    from safetensors.torch import load_file

    teaching.teach_viewer(tmp_path / "viewer.safetensors", rigs=6, epochs=8)
    (viewer := Viewer()).load_state_dict(load_file(tmp_path / "viewer.safetensors"))
    windows, odds, _ = hard_cases(teaching.FRAMES_EACH, 0)
    doubt = viewer.view(windows).doubt
    assert doubt[odds[:, Look.ABSENT] == 1].mean() > doubt[odds[:, Look.OPEN] == 1].mean() + 0.5
