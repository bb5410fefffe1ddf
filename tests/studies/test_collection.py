"""What goes wrong in a laboratory: training and calibration see it, and scoring does not."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.stats import kstest

from gazerig import run_study
from gazerig.geometry import angle_between_deg
from gazerig.geometry.vectors import norm
from gazerig.studies.plan.resolved_file import resolved_text
from gazerig.studies.plan.study import Study
from gazerig.synth import InputError, Scene, label_frames
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.recordings.writing import render_dataset
from gazerig.train3d import config
from gazerig.train3d.config import Calibration, Network, Training
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.opening import open_source
from gazerig.train3d.sources.scene_frames import CPU, SceneSource

MANY = range(6000)
SHIFT_MM = (10, -20, 5)


def flawed(name="nir", changes=None, **flaws):
    return Scene.load(name, {"collection": flaws} | (changes or {}))


def poses_of(*arguments, **flaws):
    poses = draw_poses(flawed(*arguments, **flaws), MANY)
    assert np.array_equal(poses.target_mm, draw_poses(flawed(*arguments), MANY).target_mm)
    assert poses.true_ray.miss_mm(poses.fixation_mm).max() < 1e-4
    return poses


@pytest.mark.parametrize("name", ["nir", "supplement"])
def test_gaze_scatters_about_the_target_by_the_fixation_error(name):
    poses = poses_of(name, fixation_error_deg=0.5)
    rays = poses.true_ray
    astray_deg = angle_between_deg(rays.direction, poses.target_mm - rays.origin_mm)
    assert np.sqrt(np.mean(astray_deg**2) / 2) == pytest.approx(0.5, rel=0.05)
    assert np.array_equal(*poses.fixation_mm.swapaxes(0, 1)) == (name == "nir")


def test_a_missed_target_is_a_look_anywhere_on_the_screen():
    poses = poses_of("nir", {"targets.points": [[0.5, 0.5]]}, missed_targets=0.2)
    missed = norm(poses.fixation_mm - poses.target_mm)[:, 0] > 0
    assert missed.mean() == pytest.approx(0.2, abs=0.02)
    assert kstest(poses.fixation_mm[missed, 0, 0] / 409 + 0.5, "uniform").pvalue > 0.01


def test_each_stop_of_the_rail_is_off_by_one_amount_in_a_recording():
    def errors_mm(recording):
        people = {"people.frames_each": 30, "people.recording": recording}
        poses = poses_of("supplement", people, rail_error_mm=4, screen_error_mm=SHIFT_MM)
        off_mm = poses.fixation_mm - poses.target_mm - SHIFT_MM
        assert_allclose(off_mm[..., :2], 0, atol=1e-9)
        return off_mm[..., 2].round(6)

    first = errors_mm(0)
    assert first.std() == pytest.approx(4, rel=0.1)
    assert len(np.unique(first[:30])) == 3
    assert not set(first[:30].flat) & set(errors_mm(1)[:30].flat)


def test_a_head_moves_less_within_a_recording_and_still_covers_its_range():
    def distances_mm(recording):
        people = {"people.frames_each": 10, "people.recording": recording}
        poses = draw_poses(flawed("nir", people, head_movement=0.3), MANY)
        return norm(poses.head.position_mm).reshape(-1, 10)

    first, second = distances_mm(0), distances_mm(1)
    assert np.sqrt(first.var(axis=1, ddof=1).mean()) / first.std() == pytest.approx(0.3, abs=0.03)
    assert kstest((first[:, 0] - 550) / 200, "uniform").pvalue > 0.01
    assert abs(np.corrcoef(first[:, 0], second[:, 0])[0, 1]) < 0.15


def test_iris_labels_are_off_by_their_error_in_a_dataset_and_in_training():
    clean, noisy = flawed(), flawed(iris_label_error_px=2)
    ours, theirs = (label_frames(scene, range(500)).iris_px for scene in (clean, noisy))
    assert (ours - theirs).std() == pytest.approx(2, rel=0.05)

    recipe = Training(samples=128, batch_size=128, iris_fraction=1)
    ours, theirs = (
        next(SceneSource(s).training(recipe, 0, False).batches(0)) for s in (clean, noisy)
    )
    shrink = Network().eye_interocular_px / (63 * 3679 / 650)
    assert (ours.iris_px - theirs.iris_px).std() == pytest.approx(2 * shrink, rel=0.15)


@pytest.mark.parametrize("stored", [False, True])
def test_only_the_test_is_scored_against_where_people_looked(stored, tmp_path):
    small = {"rig.focal_px": 920, "rig.image_px": [288, 76], "people.frames_each": 24}
    scene = flawed("nir", small | {"targets.scatter": False}, screen_error_mm=SHIFT_MM)
    source, screen = SceneSource(scene), scene.screen.in_camera(scene.rig).plane
    if stored:
        render_dataset(scene, 24 * 6, tmp_path / "data")
        data = Recorded(folder=str(tmp_path / "data"), shared=True)
        source = open_source(data, Network().crop_sizes, 0, CPU, tmp_path)

    def off_screen_mm(points_mm):
        return np.unique(((np.asarray(points_mm) - screen.point_mm) @ screen.normal).round(2) + 0)

    training = source.training(Training(samples=16, batch_size=16, validation_samples=24), 0, True)
    validated = next(training.validation())
    shown_in = source if stored else SceneSource(Calibration().scene(scene))
    tested = next(
        source.sittings(config.Testing(samples=24), Calibration(points=4), shown_in, False)
    )
    for seen in (next(training.batches(0)), validated.shown, validated.truth, tested.shown):
        assert off_screen_mm(seen.target_mm) == 0
    assert off_screen_mm(tested.truth.target_mm) == pytest.approx(
        SHIFT_MM @ screen.normal, abs=0.01
    )
    assert tested.truth.rays.miss_mm(tested.truth.target_mm).max() < 1e-3


def test_an_error_that_could_bring_a_target_to_the_eyes_is_refused():
    with pytest.raises(InputError, match=r"^collection.screen_error_mm.*within 50 mm"):
        flawed("supplement", {"targets.depths_mm": [550]}, rail_error_mm=30)


def test_the_kind_of_eyes_reaches_the_test_unless_that_names_its_own(tmp_path):
    def tested(changes):
        study = Study.load("depth-spread", None, {"seeds": 1} | changes)
        (tmp_path / "again.toml").write_bytes(resolved_text(study.resolved))
        assert Study.load(tmp_path / "again.toml").runs == study.runs
        return {run.test_data["main"].people.has_ideal_eyes for run in study.runs}

    assert tested({}) == {True}
    assert tested({"people.eyes": "real"}) == {False}
    assert tested({"vary": {"people.eyes": ["ideal", "real"]}}) == {True, False}
    assert tested({"people.pupil_up_mm": "real"}) == {False}
    assert tested({"people.pupil_up_mm": "real", "test.people.eyes": "ideal"}) == {True}


def test_a_report_says_that_its_eyes_are_ideal_and_what_each_test_set_costs(tmp_path):
    (tmp_path / "study.toml").write_text("""
        scene = "two-lights"
        origins = false
        people.eyes = "ideal"
        tracker.kind = "eye-model"
        test.samples = 60
        test.people.frames_each = 10
        [test.sets]
        shifting.people.pupil_shift_up = "real"
        misplaced.calibration.collection.screen_error_mm = [20, 0, 0]
    """)
    results = run_study(tmp_path / "study.toml", tmp_path / "out", jobs=1, say=print)
    assert "eyes are ideal" in results.folder.report.read_text()
    costs_deg = pd.read_csv(results.folder.tables / "sets-paired.csv", index_col=0).iloc[:, 0]
    assert costs_deg["shifting"] > 0.2
    assert costs_deg["misplaced"] == pytest.approx(np.degrees(20 / 650), abs=0.4)
