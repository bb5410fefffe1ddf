"""What earlier releases wrote must still open, whole. The archives are never rewritten."""

import zipfile
from pathlib import Path

import pandas as pd
import pytest

from commands import gazerig
from gazerig import read_study
from gazerig.implicit.maps.model import FixationModel
from gazerig.synth import Scene
from gazerig.synth.head_file import load_head


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("stored/*.zip")))
def stored(request, tmp_path_factory):
    zipfile.ZipFile(request.param).extractall(folder := tmp_path_factory.mktemp("stored"))
    return folder


def test_a_model_a_calibration_and_a_dataset_give_the_rays_that_they_gave(stored, monkeypatch):
    monkeypatch.chdir(stored)
    result = gazerig("predict", "model", "dataset", "--calibration=me.json", "--out=again.csv")
    assert result.exit_code == 0, result.output
    pd.testing.assert_frame_equal(pd.read_csv("again.csv"), pd.read_csv("rays.csv"), atol=5e-3)
    assert Scene.load("dataset/scene.toml").rig.image_px == (288, 76)


def test_a_study_gives_the_summary_that_it_gave(stored):
    results, then = read_study(stored / "study"), pd.read_csv(stored / "study/summary.csv")
    assert not results.failures
    now = then[["arm", "seed", "metric"]].merge(results.summary, how="left")
    pd.testing.assert_frame_equal(now, then, rtol=1e-4)


def test_a_baked_head_and_fixation_models_open(stored):
    assert load_head(str(stored / "head.safetensors")).relief_mm[310, 256] == 12
    for kind in ("resnet", "patch"):
        model = FixationModel.load(stored / f"{kind}.safetensors")
        assert model.trained_on == {"0123456789ab"}
        assert all((weight == 2**-9).all() for weight in model.network.parameters())
