"""One briefly trained model, through the command line and `Tracker`."""

import json
import shutil
from contextlib import suppress
from dataclasses import replace
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
import tomli_w
from numpy.testing import assert_allclose

from commands import gazerig
from gazerig import Tracker
from gazerig.geometry import Camera
from gazerig.implicit.config import Viewing
from gazerig.implicit.library import density, viewings_of
from gazerig.implicit.replay import Replay
from gazerig.synth import InputError
from gazerig.synth.recordings import Capture, Recordings
from gazerig.synth.recordings.writing import render_dataset
from gazerig.trackers.network import NetworkMethod
from gazerig.train3d.config import Calibration
from gazerig.train3d.model_file import Model
from gazerig.train3d.tracker import UncalibratedWarning
from tracking import BRIEF, SCENE, SETS, error_deg, recording, scene_errors

SCREEN_TOML = """
size_px = [1440, 900]
size_mm = [409, 256]
centre_mm = [0, -128, 0]
camera_pitch_deg = 20
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    out = tmp_path_factory.mktemp("dataset")
    lattice = [
        "--set=targets.lattice=[3,3]",
        "--set=targets.scatter=false",
        "--set=people.frames_each=18",
    ]
    assert (
        gazerig("render", "nir", *SETS, *lattice, "--seed=9", "--count=54", "--out", out).exit_code
        == 0
    )
    return out


@pytest.mark.parametrize("method", ["parameters", "offset", "affine", "svr"])
def test_each_way_of_calibrating_helps_unseen_people(model, method):
    before, after = (
        scene_errors(
            NetworkMethod(Model.load(model).network, method),
            SCENE,
            45 * 8,
            5,
            Calibration(points=points),
        )["angle_error_deg"].mean()
        for points in (0, 9)
    )
    assert after < 0.6 * before


def test_frames_track_as_direct_crops_do_even_with_wrong_targets(model):
    tracker, rng = Tracker.load(model), np.random.default_rng(0)
    clean, spoilt = [], []
    for person in range(5):
        (captures, targets_mm), test = (
            recording(Calibration().scene(SCENE), person),
            recording(SCENE, person),
        )
        tracker.calibrate(captures, targets_mm)
        clean.append(error_deg(tracker, *test))
        wrong = rng.choice(45, 5, replace=False)
        targets_mm[wrong] = targets_mm[(wrong + rng.integers(1, 9, 5)) % 45]
        with suppress(InputError):  # so brief a model leaves its worst user near the limit
            tracker.calibrate(captures, targets_mm)
            spoilt.append(error_deg(tracker, *test) / clean[-1])
    direct = scene_errors(NetworkMethod(tracker.network), SCENE, 45 * 5, 5, Calibration())[
        "angle_error_deg"
    ].mean()
    assert np.mean(clean) < 1.15 * direct
    assert len(spoilt) >= 4
    assert np.mean(spoilt) < 1.2


def test_a_point_on_the_screen_and_the_residual_of_a_target_that_was_not_looked_at(model):
    tracker, (captures, targets_mm) = Tracker.load(model), recording(Calibration().scene(SCENE), 0)
    with pytest.warns(UncalibratedWarning):
        tracker.predict(*captures[0])
    targets_mm[4::9] += (150, 0, 0)
    residuals = tracker.calibrate(captures, targets_mm[:, 0]).residuals
    assert [residual.frames for residual in residuals] == [5] * 9
    assert np.argmax([residual.left_deg for residual in residuals]) == 4

    screen = replace(SCENE.screen.in_camera(SCENE.rig), size_px=(1000, 600))
    points_px = [tracker.predict(*capture).on_screen(screen) for capture in captures[2::9]]
    assert_allclose(np.mean(points_px, axis=0), (900, 60), atol=70)


@pytest.mark.filterwarnings("ignore::gazerig.train3d.tracker.UncalibratedWarning")
def test_unusable_frames_are_refused_alone_and_counted_in_a_batch(model):
    tracker, good = Tracker.load(model), recording(SCENE, 0)[0][0]
    frame, points, camera = good
    bad = {
        "swapped": Capture(frame, points[::-1], camera),
        "coincide": Capture(frame, points[[0, 0]], camera),
        "off the image": Capture(frame, points + np.array([0, 400]), camera),
        "missing": Capture(frame, points * np.nan, camera),
        "the camera's are 1150×300": Capture(frame[:, :1000], points, camera),
        "focal length in px": Capture(frame, points, Camera(8, camera.centre_px)),
        "uint8 or uint16": Capture(frame / 255, points, camera),
    }
    for message, capture in bad.items():
        with pytest.raises(InputError, match=message):
            tracker.predict(*capture)
    colour, deep = (
        good._replace(frame=np.dstack([frame] * 3)),
        good._replace(frame=frame * np.uint16(4)),
    )
    gaze = tracker.predict_batch([good, *bad.values(), colour, deep])
    assert list(gaze.dropped) == list(range(1, 8))
    assert np.isnan(gaze.rays.direction[1:8]).all()
    assert_allclose(
        gaze.rays.direction[[0, 8, 9]], [tracker.predict(*good).rays.direction] * 3, atol=2e-3
    )


def test_calibrate_and_predict_from_the_command_line(model, dataset, tmp_path):
    me, rays, folder = (
        tmp_path / "me.json",
        tmp_path / "rays.csv",
        shutil.copytree(dataset, tmp_path / "d"),
    )
    assert "--person" in gazerig("calibrate", model, folder, "--out", me).output
    assert "9 targets" in gazerig("calibrate", model, folder, "--person=1", "--out", me).output
    labels = pd.read_csv(folder / "labels.csv").copy().query("person == 1").reset_index()
    (folder / labels["image"][3]).unlink()
    result = gazerig(
        "predict",
        model / "model.safetensors",
        folder,
        "--person=1",
        "--calibration",
        me,
        "--out",
        rays,
    )
    assert "Rays for 17 of 18 frames" in result.output

    table = pd.read_csv(rays)
    assert table["image"].tolist() == labels["image"].tolist()
    assert table.filter(regex="origin|direction").isna().all(axis=1).tolist() == [
        n == 3 for n in range(18)
    ]
    cosines = (
        table.filter(like="right_direction").to_numpy()
        * labels.filter(like="right_visual").to_numpy()
    ).sum(axis=1)
    assert np.degrees(np.arccos(np.nanmean(cosines))) < 4

    me.write_text(json.dumps(json.loads(me.read_text()) | {"model": "0" * 16}))
    assert (
        "another model"
        in gazerig("predict", model, folder, "--calibration", me, "--out", rays).output
    )
    assert (
        "not this command's own output"
        in gazerig("predict", model, folder, "--out", folder / "labels.csv").output
    )
    assert "already holds a model" in gazerig("train", "nir", "--out", model).output


def test_a_model_trained_on_one_plane_keeps_the_rough_origin_and_says_so(dataset, tmp_path):
    result = gazerig(
        "train", dataset, *BRIEF, "--set=train.iris_fraction=0.5", "--out", tmp_path / "model"
    )
    assert result.exit_code == 0, result.output
    assert "rough distance" in result.output
    assert (
        "rough distance"
        in gazerig("predict", tmp_path / "model", dataset, "--out", tmp_path / "rays.csv").output
    )
    table = pd.read_csv(tmp_path / "rays.csv").query("left_status == right_status == 'ok'")
    assert len(table) > 20
    between_mm = (
        table.filter(like="left_origin").to_numpy() - table.filter(like="right_origin").to_numpy()
    )
    assert_allclose(np.linalg.norm(between_mm, axis=1), 63, atol=0.01)


def test_own_recordings_are_checked_and_earlier_results_are_kept(model, dataset, tmp_path):
    folder, me, rays = tmp_path / "own", tmp_path / "me.json", tmp_path / "rays.csv"
    shutil.copytree(dataset / "images", folder / "images")
    labels = (
        pd.read_csv(dataset / "labels.csv")
        .head(18)
        .filter(regex="^image|^..?_px|detection|^target")
    )

    def run(table, *command):
        (folder / "labels.csv").write_text(table.to_csv(index=False) + ",,,\n")
        return gazerig(command[0], model, folder, "--out", command[1]).output

    run(labels, "calibrate", me)
    windows = labels.assign(image=labels["image"].str.replace("/", "\\"))
    assert "18 of 18" in run(windows, "predict", rays)
    before = me.read_bytes(), rays.read_bytes()
    assert "fit is poor" in run(
        labels.assign(target_x_mm=3 * labels["target_x_mm"]), "calibrate", me
    )
    assert "left as it is" in run(
        labels.assign(right_detection_x_px=0, right_detection_y_px=0), "predict", rays
    )
    assert "were resized" in run(labels.assign(cx_px=287, cy_px=75), "predict", rays)
    (folder / "camera.yml").write_text("%YAML:1.0\nimage_width: 1280\nimage_height: 720\n")
    assert "the camera's are 1280×720" in run(labels, "predict", rays)
    assert (me.read_bytes(), rays.read_bytes()) == before
    (folder / "camera.yml").write_text("%YAML:1.0\ndistortion_coefficients: [-0.2, 0.3, 0, 0, 0]\n")
    assert next(Recordings.open(folder).captures()).camera.distortion[:2].tolist() == [-0.2, 0.3]


def test_the_examples_in_the_docs_run_and_onnx_agrees(model, tmp_path, monkeypatch):
    page = (Path(__file__).parents[2] / "docs/tracker.md").read_text("utf-8")
    with_tracker, with_onnx = (block.partition("```")[0] for block in page.split("```py\n")[1:])
    shutil.copytree(model, tmp_path / "model")
    monkeypatch.chdir(tmp_path)
    names = {}
    exec(with_tracker, names)
    screen, target_mm = names["screen"], names["frames"].labels.target_mm[45, 0]
    assert_allclose(screen.point_mm(names["gaze"].on_screen(screen)), target_mm, atol=70)

    pytest.importorskip("onnxruntime", reason="the onnx extra is not installed")
    result = gazerig("export", "model", "--out", "model.onnx")
    assert result.exit_code == 0, result.output
    exec(with_onnx, names)
    assert_allclose(names["direction"][0], names["gaze"].rays.direction, atol=1e-4)


def test_calibrating_from_free_viewing_beats_none_and_refuses_too_little(model, tmp_path):
    viewing, me = Viewing(maps="observers", frames_each=12), tmp_path / "me.json"
    replay = Replay.of(viewing, SCENE, 5, 0)
    render_dataset(replay.scene, 120, folder := tmp_path / "viewing", seed=5)
    (tmp_path / "maps").mkdir()
    for name in replay.pictures:
        shutil.copy(viewings_of(viewing).images[name], folder)
        np.save(tmp_path / f"maps/{Path(name).stem}.npy", density(viewing, name, replay.observer))
    screen = replay.scene.screen.in_camera(SCENE.rig)
    edges = {name: getattr(screen, name).tolist() for name in ("corner_mm", "across_mm", "down_mm")}
    (folder / "screen.toml").write_text(tomli_w.dumps(edges | {"size_px": [1440, 900]}))
    targets_mm, captures = (
        Recordings.open(folder).targets_mm(),
        list(Recordings.open(folder).captures()),
    )
    labels = pd.read_csv(folder / "labels.csv").filter(regex="^image|^..?_px|detection")
    command = ["calibrate", model, folder, "--maps", tmp_path / "maps", "--out", me]

    labels.assign(stimulus=np.repeat(replay.pictures, 12)).head(20).to_csv(folder / "labels.csv")
    assert "too few" in gazerig(*command).output
    assert not me.exists()
    labels.assign(stimulus=np.repeat(replay.pictures, 12)).to_csv(folder / "labels.csv")
    right = (folder / "screen.toml").read_text()
    (folder / "screen.toml").write_text(SCREEN_TOML.replace("-128", "128"))  # below the camera
    assert "check the screen's place" in gazerig(*command).output
    assert not me.exists()
    (folder / "screen.toml").write_text(right)
    assert gazerig(*command).exit_code == 0
    with pytest.warns(UncalibratedWarning):
        before = error_deg(Tracker.load(model), captures, targets_mm)
    (explicit := Tracker.load(model)).calibrate(captures, targets_mm)
    best, after = (error_deg(t, captures, targets_mm) for t in (explicit, Tracker.load(model, me)))
    assert after < (before + best) / 2 < before

    # A square map is stretched over its picture, from a dict as from a folder.
    stimuli = [str(folder / name) for name in np.repeat(replay.pictures, 12)]
    maps = {folder / n: density(viewing, n, replay.observer) for n in replay.pictures}
    fitted = explicit.calibrate_implicitly(captures, stimuli, screen, maps)
    assert_allclose(fitted.parameters, Tracker.load(model, me).calibration.parameters, atol=0.05)
    mirrored = replace(screen, across_mm=-screen.across_mm)
    with pytest.raises(InputError, match="faces away"):
        explicit.calibrate_implicitly(captures, stimuli, mirrored, maps)


def test_screen_pixels_go_in_and_come_out(model, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    shutil.copytree(model, "model")
    render_dataset(
        SCENE.changed({"targets.lattice": [3, 3], "targets.scatter": False}), 18, "later"
    )
    true_mm, labels = Recordings.open("later").targets_mm(), pd.read_csv("later/labels.csv")
    targets_px = [(1440 * x - 0.5, 900 * y - 0.5) for y in (0.1, 0.5, 0.9) for x in (0.1, 0.5, 0.9)]
    labels = labels.filter(regex="^image|^..?_px|detection")
    labels.to_csv("later/labels.csv")
    Path("later/screen.toml").unlink()
    shutil.copytree("later", "calibration")
    labels.join(pd.DataFrame(2 * targets_px, columns=["target_x_px", "target_y_px"])).to_csv(
        "calibration/labels.csv"
    )
    calibrate = ["calibrate", "model", "calibration", "--out=me.json"]
    for text, message in {
        None: "screen.toml: is missing",
        SCREEN_TOML.replace("camera_pitch_deg = 20", ""): "camera_pitch_deg",
        SCREEN_TOML.replace("1440, 900", "800, 600"): "do not fit the screen's 800×600 px",
        SCREEN_TOML: "Calibration: me.json",
    }.items():
        for folder in ("calibration", "later") if text else ():
            Path(folder, "screen.toml").write_text(text)
        assert message in gazerig(*calibrate).output
    assert_allclose(Recordings.open("calibration").targets_mm(), true_mm, atol=1e-4)

    for _ in range(2):
        predict = gazerig("predict", "model", "later", "--calibration=me.json", "--out=rays.csv")
        assert predict.exit_code == 0, predict.output
    points_px = pd.read_csv("rays.csv")[["screen_x_px", "screen_y_px"]].to_numpy()
    assert np.linalg.norm(points_px - 2 * targets_px, axis=1).mean() < 120
    page = (Path(__file__).parents[2] / "docs/screen.md").read_text("utf-8")
    exec(page.split("```py\n")[1].partition("```")[0], names := {})
    assert_allclose(names["points_px"], points_px, atol=0.1)
