import numpy as np
import pytest

from commands import gazerig
from gazerig.studies.layout import SCALES, LayoutCheck
from gazerig.studies.plan.study import Study
from gazerig.synth import Scene
from gazerig.synth.visibility import Visibility


def test_the_range_narrows_as_the_planes_of_depth_spread_part():
    runs = Study.load("depth-spread", changes={"origins": False, "seeds": 1}).runs
    checks = [LayoutCheck.of(run.data) for run in runs]
    assert (np.diff([check.miss_mm[0] for check in checks]) > 0).all()
    assert (np.diff([np.ptp(check.scale_range) for check in checks]) <= 0).all()
    assert [check.pins_origin for check in checks] == [False, False, False, True, True]


def test_at_the_true_distance_the_miss_is_the_noises(scene):
    narrow = {"targets.depths_mm": [0], "head.yaw_deg": 0, "rig.camera_pitch_deg": 0}
    check = LayoutCheck.of(scene(narrow | {"targets.yaw_deg": [-10, 10]}), noise_deg=0.3)
    rayleigh_mm = np.sqrt(np.pi / 2) * np.radians(0.3) * check.distance_mm
    assert np.interp(1, SCALES, check.miss_mm) == pytest.approx(rayleigh_mm, rel=0.05)


def test_the_command_plots_and_warns_of_vergence(tmp_path):
    result = gazerig("check", "nir", "--out", tmp_path)
    assert "does not pin down" in result.output
    assert "vergence" in result.output
    assert (tmp_path / "check.png").read_bytes().startswith(b"\x89PNG")
    assert "vergence" not in gazerig("check", "supplement", "--out", tmp_path).output


def test_check_says_what_the_rig_sees(tmp_path):
    output = gazerig("check", "two-lights", "--out", tmp_path).output
    assert all(words in output for words in ("Glints seen: 0 in", "cuts the pupil", "px across"))

    seen = Visibility.of(Scene.load("two-lights", {"head.distance_mm": 650}))
    assert seen.iris_px[1] == pytest.approx(11.8 * 3679 / 640, rel=0.03)
    assert seen.glint_shares[2] > 0.9
    hooded = Visibility.of(Scene.load("two-lights", {"people.lid_height_mm": {"mean": 3, "sd": 0}}))
    assert hooded.cut_share > 0.9 > 3 * seen.cut_share
    assert hooded.glint_shares[0] > 0.2
