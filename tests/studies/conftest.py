import pytest

from commands import gazerig

STUDY = """
origins = false
network = { calibration_parameters = 2, dropout = 0.1, eye_px = [32, 24], eye_interocular_px = 120 }
people.frames_each = 20
calibration = { points = 4, frames_each = 1 }
test.people.frames_each = 5
[presets.quick]
seeds = 1
train = { samples = 2880, validations = 10, validation_samples = 4 }
test.samples = 20
[arms]
a = {}
b.train.optimiser = "adam"
"""


@pytest.fixture(scope="session")
def unbroken(tmp_path_factory):
    """A small study that checkpoints often, and the numbers that it gives when left alone."""
    path = tmp_path_factory.mktemp("unbroken") / "study.toml"
    path.write_text(STUDY)
    assert gazerig("study", path, "--jobs=1", "--out", path.with_name("out")).exit_code == 0
    return path, path.with_name("out")
