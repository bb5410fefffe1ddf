import json

import numpy as np
import pandas as pd
import pytest

from commands import gazerig
from gazerig.studies.analysis.parameters import explained
from gazerig.studies.plan.study import BUILTIN_STUDIES, Study
from gazerig.synth import InputError

STUDY = """
scene = "nir"
sweep = "calibration.points"
network.calibration_parameters = 2
test.people.frames_each = 4
[presets.quick]
seeds = 1
train = { samples = 192, validations = 1, validation_samples = 24 }
test.samples = 42
[arms]
none.calibration.points = 0
four.calibration.points = 4
regression.tracker.kind = "regression"
"""


@pytest.mark.parametrize("preset", ["quick", "cpu", "paper"])
@pytest.mark.parametrize("name", [path.stem for path in BUILTIN_STUDIES.glob("*.toml")])
def test_every_built_in_study_plans(name, preset):
    if name in ("mpiigaze", "gazecapture"):
        with pytest.raises(InputError, match="--set dataset=FOLDER"):
            Study.load(name, preset)
    else:
        assert len(Study.load(name, preset).runs) >= 4


def test_arms_that_differ_only_after_training_share_one_network(tmp_path):
    (tmp_path / "study.toml").write_text(STUDY)
    command = ["study", tmp_path / "study.toml", "--out", tmp_path / "out"]
    assert gazerig(*command).exit_code == 0
    assert gazerig(*command, "--set=arms.later.calibration.method=svr").exit_code == 0
    records = [
        json.loads(path.read_text()) for path in tmp_path.glob("out/runs/[nfl]*/record.json")
    ]
    assert len({record["train_seconds"] for record in records}) == 1

    values = pd.read_csv(tmp_path / "out/summary.csv").pivot(
        index="arm", columns="metric", values="value"
    )
    assert values["angle_error_deg"]["later"] < values["angle_error_deg"]["none"]
    assert values["origin_error_mm"].isna().to_dict() == {
        arm: arm == "regression" for arm in values.index
    }
    assert values["kappa_up_explained"].dropna().index.tolist() == ["four"]
    assert {"sweep", "parameters"} <= {path.stem for path in tmp_path.glob("out/figures/*")}


def test_the_share_explained_is_high_only_for_what_the_parameters_hold():
    rng = np.random.default_rng(0)
    nasal, up, depth = rng.normal(size=(3, 400))
    eyes = pd.DataFrame({"person": np.arange(400) // 2, "eye": ["left", "right"] * 200})
    eyes = eyes.assign(
        kappa_nasal_deg=nasal, kappa_up_deg=up, pupil_depth_mm=depth, iris_radius_mm=5.9
    )
    shares = explained(
        eyes.assign(parameter0=3 * nasal + 1, parameter1=up + rng.normal(size=400) - nasal)
    )
    assert list(shares.values()) == pytest.approx([1, 0.5, 0], abs=0.08)
