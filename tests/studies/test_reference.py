"""The supplement's main result, at a size that takes seconds."""

import pytest

from gazerig import run_study

STUDY = """
people.frames_each = 1
origins = false
test = { people.frames_each = 1, targets.depths_mm = [-300, 0, 300] }
[presets.quick]
seeds = 1
train = { samples = 14_400, validations = 2, validation_samples = 100 }
test.samples = 300
[arms]
one-plane.targets.depths_mm = [0]
three-planes.targets.depths_mm = [-300, 0, 300]
"""


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    path = tmp_path_factory.mktemp("reference") / "study.toml"
    path.write_text(STUDY)
    return run_study(path, path.with_name("out"))


def test_training_learns_gaze_on_unseen_people(results):
    angle_deg = results.errors.groupby("arm")["angle_error_deg"].mean()
    assert angle_deg["three-planes"] < 3.5  # always guessing the mean gaze gives 16°
    first, last = results.curves.query("arm == 'three-planes'")["validation_miss_mm"]
    assert last < first


def test_three_planes_beat_one(results):
    means = results.errors.groupby("arm")[["angle_error_deg", "ray_to_eye_mm"]].mean()
    ratio = means.loc["one-plane"] / means.loc["three-planes"]
    assert ratio["ray_to_eye_mm"] > 5
    assert ratio["angle_error_deg"] > 1.5
