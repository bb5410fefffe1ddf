"""Trackers in a headset."""

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gazerig import run_study
from gazerig.geometry import LEFT
from gazerig.geometry.pccr import glint_centre
from gazerig.geometry.vectors import norm
from gazerig.synth import Scene
from gazerig.trackers.features import EyeModelMethod, see
from gazerig.train3d.config import Calibration
from gazerig.train3d.sources.scene_frames import SceneFootage, SceneSource
from tracking import scene_errors

OWN = """
import numpy as np

def straight_ahead(captures):
    assert np.isnan(captures[0].eye_points_px[1]).all() and captures[0].camera.fisheye
    return np.tile([0.0, 0, -1], (len(captures), 2, 1))
"""


def test_slip_costs_the_regression_and_hardly_the_eye_model(tmp_path):
    changes = {
        "test.samples": 45,
        "calibration.frames_each": 1,
        "vary.test.headset.slip_mm": [0, 5],
    }
    results = run_study("slippage", tmp_path, changes=changes)
    assert not results.failures
    errors_deg = {each.run.arm: each.errors["angle_error_deg"].median() for each in results.runs}

    def cost(arm):
        still, slipped = (value for name, value in sorted(errors_deg.items()) if arm in name)
        return slipped / still

    assert cost("eye-model-8") < 1.2 < 3 < cost("regression-8")
    assert all(set(each.errors["eye"]) == {"left"} for each in results.runs)


def test_the_eye_model_is_exact_on_ideal_eyes_though_lids_hide_glints():
    changes = {"people.eyes": "ideal", "people.frames_each": 20, "people.lid_height_mm.mean": 7}
    scene = Scene.load("headset", changes | {"headset.slip_mm": 4})
    errors = scene_errors(EyeModelMethod("exact"), scene, 100, 0, Calibration())
    partly_hidden = errors[errors["glints_seen"].between(2, 7)]["angle_error_deg"]
    assert partly_hidden.count() > 10
    assert partly_hidden.median() < 0.1


def test_a_hidden_glint_is_put_where_the_pattern_has_it():
    usual = np.array([[-2.0, 0], [2, 0], [0, 1], [1, -3]])
    glints = np.tile(7 * usual + (100, 50), (3, 1, 1))
    glints[1, :2] = glints[2, :3] = np.nan
    assert_allclose(glint_centre(glints, usual), [[101.75, 46.5]] * 2 + [[np.nan] * 2])


def test_measured_glints_are_matched_to_their_lights():
    scene = Scene.load("headset", {"people.frames_each": 1, "headset.slip_mm": 3})
    footage = SceneFootage(SceneSource(scene), range(20))
    measured, exact = (
        see(kind, footage).features.glints[0, LEFT] for kind in ("measured", "exact")
    )
    gaps_px = norm(measured - exact) * scene.rig.focal_px[0]
    assert np.isfinite(gaps_px).mean() > 0.6
    assert np.nanquantile(gaps_px, 0.95) < 0.5
    assert np.isfinite(gaps_px).sum(axis=1).clip(7).std() > 0  # some patterns are incomplete


def test_a_users_tracker_is_scored_on_the_one_eye(tmp_path):
    (tmp_path / "own.py").write_text(OWN)
    (tmp_path / "study.toml").write_text(
        'scene = "headset"\ncalibration.points = 0\ntest.samples = 6\n'
        '[arms.mine]\ntracker.kind = "own.py:straight_ahead"\n'
    )
    (run,) = run_study(tmp_path / "study.toml", tmp_path / "out").runs
    assert len(run.errors) == 6
    assert run.errors["angle_error_deg"].mean() == pytest.approx(28, abs=12)
