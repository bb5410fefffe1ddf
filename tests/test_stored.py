"""What earlier releases wrote must still open, whole. The archives are never rewritten."""

import shutil
import zipfile
from pathlib import Path

import pandas as pd
import pytest

from commands import gazerig
from gazerig import Tracker, read_study
from gazerig.implicit.maps.model import FixationModel
from gazerig.studies.plan.study import Study
from gazerig.synth import InputError, Scene
from gazerig.synth.scene.head_file import load_head


@pytest.fixture(scope="module", params=sorted(Path(__file__).parent.glob("stored/*.zip")))
def stored(request, tmp_path_factory):
    zipfile.ZipFile(request.param).extractall(folder := tmp_path_factory.mktemp("stored"))
    return folder


def test_a_model_a_calibration_and_a_dataset_give_the_rays_that_they_gave(stored, monkeypatch):
    monkeypatch.chdir(stored)
    result = gazerig("predict", "model", "dataset", "--calibration=me.json", "--out=again.csv")
    assert result.exit_code == 0, result.output
    then = pd.read_csv("rays.csv")
    pd.testing.assert_frame_equal(pd.read_csv("again.csv")[then.columns], then, atol=5e-3)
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


def test_a_model_with_no_digest_is_refused_once_its_end_is_zeroed(stored, tmp_path):
    content = (stored / "model/model.safetensors").read_bytes()
    kept = 3 * len(content) // 4
    (tmp_path / "model.safetensors").write_bytes(content[:kept].ljust(len(content), b"\0"))
    with pytest.raises(InputError, match="is damaged"):
        Tracker.load(tmp_path)


def test_what_was_stored_before_real_eyes_has_ideal_ones(stored, tmp_path):
    assert Scene.load(stored / "dataset/scene.toml").people.has_ideal_eyes
    for runs in (
        [result.run for result in read_study(stored / "study").runs],
        Study.load(stored / "study/study.toml").runs,
    ):
        assert {d.people.eyes for r in runs for d in (r.data, r.test_data["main"])} == {"ideal"}

    assert {run.train.validations for run in runs} == {1}  # the preset has changed since

    shutil.copytree(stored / "dataset", folder := tmp_path / "dataset")
    render = ("render", folder / "scene.toml", "--count=3", "--out", folder)
    assert 'eyes = "ideal", not "real"' in gazerig(*render, "--set=people.eyes=real").output
    assert (result := gazerig(*render)).exit_code == 0, result.output
    assert (folder / "labels.csv").read_bytes() == (stored / "dataset/labels.csv").read_bytes()
