from dataclasses import replace

import numpy as np
import pytest

from gazerig import run_study
from gazerig.implicit import objectives
from gazerig.implicit.adapters import regression_adapter
from gazerig.implicit.config import Viewing
from gazerig.implicit.fitting import Prior, UndeterminedError, fit_implicitly
from gazerig.implicit.replay import Replay
from gazerig.studies.plan.study import Study
from gazerig.synth.people.poses import draw_poses

VIEWING = Viewing(maps="observers")


@pytest.fixture(scope="module")
def test_scene():
    return Study.load("implicit").runs[0].test_data["main"]


@pytest.fixture(scope="module")
def replay(test_scene):
    return Replay.of(VIEWING, test_scene, 0, 3)


def shifted(gaze_deg):
    return lambda offset: (gaze_deg + np.array([2, -1.5]) + offset)[:, None]


def test_a_replay_looks_where_the_observer_did_at_the_pictures_true_size(
    replay, generated, test_scene
):
    assert set(replay.pictures) <= set(generated.test)
    poses = draw_poses(replay.scene, replay.indices, 0, "test")
    np.testing.assert_allclose(
        replay.angles.of_rays(poses.true_ray)[:, 0], replay.gaze_deg, atol=0.01
    )
    assert np.degrees(2 * np.arctan(np.radians(replay.sizes_deg[0]) / 2)) == pytest.approx(
        [33.33, 25], abs=0.01
    )
    tested = draw_poses(test_scene, range(3 * 45, 4 * 45), 0, "test")
    assert (tested.anatomy.kappa_up_deg[0] == poses.anatomy.kappa_up_deg[0]).all()
    reach_deg = np.degrees(
        np.arctan(np.radians(replay.angles.of_points(tested.target_mm).max(axis=(0, 1))))
    )
    assert reach_deg == pytest.approx([13, 10], abs=0.5)


@pytest.mark.parametrize("objective", objectives.OBJECTIVES)
def test_each_objective_finds_an_offset(replay, objective):
    prior = Prior.of(np.zeros(2), 4 * np.eye(2))
    found = fit_implicitly(shifted(replay.gaze_deg), prior, replay.viewed(VIEWING), objective)
    assert found == pytest.approx([-2, 1.5], abs=0.4)


@pytest.mark.parametrize("objective", ["likelihood", "kl"])
def test_all_six_parameters_are_found_from_the_persons_own_data(replay, objective):
    vector_px = replay.gaze_deg @ np.array([[-0.5, 0.02], [0.01, 0.4]]) + (3, -9)
    viewed = replay.viewed(VIEWING)
    adapter = regression_adapter(vector_px, viewed, None)
    found_deg = adapter.gaze_deg(fit_implicitly(*adapter, viewed, objective))[:, 0]
    assert np.linalg.norm(found_deg - replay.gaze_deg, axis=1).mean() < 0.6


def test_the_jacobian_keeps_a_smooth_map_from_shrinking_the_gaze(replay):
    viewed = replay.viewed(Viewing(maps="centre"))
    points_deg = np.random.default_rng(0).normal(size=(300, 2)) * viewed.moments_deg[1]
    (gain,) = fit_implicitly(
        lambda g: (g * points_deg)[:, None], Prior.of(np.ones(1), np.eye(1) / 25), viewed
    )
    assert gain == pytest.approx(1, abs=0.12)


def test_data_that_cannot_determine_the_parameters_are_refused(replay):
    viewed, gaze_deg = replay.viewed(VIEWING), replay.gaze_deg
    noise_deg = np.random.default_rng(0).normal(0, 0.6, gaze_deg.shape)
    blank = type(viewed).of([np.zeros((9, 12))] * 10, viewed.sizes_deg, viewed.picture)
    cases = {
        "frames are too few": (gaze_deg[:20], replace(viewed, picture=viewed.picture[:20])),
        "usable frames are too few": (gaze_deg * np.nan, viewed),
        "one spot": (noise_deg, viewed),
        "one line": (gaze_deg * (1, 0) + noise_deg, viewed),
        "blank": (gaze_deg, blank),
        "off the pictures": (3 * gaze_deg, viewed),
    }
    for message, (points_deg, shown) in cases.items():
        with pytest.raises(UndeterminedError, match=message):
            fit_implicitly(shifted(points_deg), Prior.of(np.zeros(2), np.eye(2)), shown)


def test_in_a_study_viewing_beats_the_average_eye(tmp_path):
    (tmp_path / "study.toml").write_text(
        """
        scene = "two-lights"
        origins = false
        viewing = { maps = "observers", frames_each = 10 }
        test.people.frames_each = 12
        test.head = { distance_mm = 650, x_mm = 0, y_mm = 0, yaw_deg = 0, pitch_deg = -4 }
        presets.quick.test.samples = 204
        seeds = 1
        vary.tracker.kind = ["regression", "eye-model"]
        [arms]
        average.calibration.points = 0
        implicit.calibration.method = "implicit"
        brief = { calibration.method = "implicit", viewing.frames = 20 }
        """
    )
    results = run_study(tmp_path / "study.toml", tmp_path / "out")
    assert not results.failures
    for kind in ("regression", "eye-model"):
        found = results.compare(*(f"{arm}, tracker.kind={kind}" for arm in ("implicit", "average")))
        assert found.verdict == "lower"
        assert found.ours < 0.5 * found.theirs
        # Too few frames leave everyone with the average eye, and in the comparison.
        brief = results.compare(*(f"{arm}, tracker.kind={kind}" for arm in ("brief", "average")))
        assert brief.ours == pytest.approx(brief.theirs)
    assert "usable frames are too few" in (tmp_path / "out/report.html").read_text("utf-8")
    assert results.errors["observer"].nunique() == 15
    assert "the viewers simulated" in (tmp_path / "out/report.html").read_text("utf-8")
    assert {"viewing", "fitted"} <= {path.stem for path in tmp_path.glob("out/figures/*")}
