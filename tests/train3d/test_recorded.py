"""Training and testing on dataset folders."""

import shutil

import numpy as np
import pandas as pd
import pytest
import torch

from commands import gazerig
from gazerig import run_study
from gazerig.studies.plan.study import Study
from gazerig.synth import InputError, Scene, render_crops
from gazerig.synth.recordings import Recordings
from gazerig.synth.recordings.writing import render_dataset
from gazerig.train3d.config import Network, Training
from gazerig.train3d.sources.crops import CropStore
from gazerig.train3d.sources.scene_frames import SceneSource

SCENE = Scene.load(
    "nir",
    {
        "people.frames_each": 6,
        "rig": {
            "image_px": [640, 200],
            "distortion": [-0.5, 0.3, 0, 0, 0],
            "read_noise_grey": 0,
            "shot_noise_grey": 0,
        },
    },
)
CPU = torch.device("cpu")
STUDY = """
origins = false
network.calibration_parameters = 1
test.dataset = "data"
[presets.quick]
seeds = 1
train = { samples = 96, validations = 1, validation_samples = 4 }
[arms]
synthetic.scene = "nir"
real.dataset = "data"
"""


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    render_dataset(SCENE, 30, folder := tmp_path_factory.mktemp("own") / "data")
    folder.with_name("study.toml").write_text(STUDY)
    return folder


@pytest.mark.parametrize("reach", [0, 0.04])
def test_stored_crops_match_the_renderers_through_a_lens_and_with_jitter(dataset, tmp_path, reach):
    sizes, offsets = (
        Network(eye_interocular_px=160).crop_sizes,
        np.random.default_rng(0).uniform(-0.7, 0.7, (30, 2, 2)) * reach,
    )
    store = CropStore.of(Recordings.open(dataset), sizes, 0.04, tmp_path, CPU)
    inputs, views = store.inputs(np.arange(30), offsets if reach else None)
    direct = render_crops(SCENE, range(30), sizes=sizes, offsets=offsets)
    assert np.abs(inputs.eyes.numpy().astype(int) - direct.eyes).mean() < 3
    np.testing.assert_allclose(
        views.view_from_cam, direct.normalisation.eyes.view_from_cam, atol=1e-3
    )


def test_train_on_synthetic_and_on_real_and_test_both_on_the_same_real_frames(dataset, tmp_path):
    results = run_study(dataset.with_name("study.toml"), tmp_path, jobs=1)
    synthetic, real = (results.pooled(arm) for arm in results.arms)
    assert synthetic["sample"].tolist() == real["sample"].tolist()
    assert len(real) == 2 * 3 * 3  # three people of five, less the half that calibrates
    assert "calibrated on fewer than 9 targets" in (tmp_path / "report.html").read_text("utf-8")
    data = results.arms["real"][0].run.data
    assert set(data.splits()[real["sample"]]) == {"test"}
    assert (pd.Series(data.splits()).groupby(data.open().people.to_numpy()).nunique() == 1).all()


def test_nobody_trains_who_is_tested_in_another_folder_or_another_split(dataset, tmp_path):
    copy = shutil.copytree(dataset, tmp_path / "copy")
    changes = {"arms.real.dataset": copy}
    with pytest.raises(InputError, match="besides those also in"):
        Study.load(dataset.with_name("study.toml"), changes=changes)
    table = pd.read_csv(copy / "labels.csv").copy().assign(split=["train"] * 20 + ["test"] * 10)
    table.to_csv(copy / "labels.csv", index=False)
    with pytest.raises(InputError, match="line 22: 3 is in two splits"):
        Study.load(dataset.with_name("study.toml"), changes=changes)


def test_a_network_never_trains_on_the_people_that_render_writes():
    source = SceneSource(SCENE).training(Training(), 0, False).source
    trained, written = source.render(np.arange(6))[1].poses, render_crops(SCENE, range(6)).poses
    assert (trained.anatomy.interocular_mm != written.anatomy.interocular_mm).all()


def test_an_arm_that_a_dataset_cannot_honour_and_targets_in_pixels_are_refused(dataset, tmp_path):
    with pytest.raises(InputError, match=r"arms\.real\.rig\.glints: this dataset cannot change"):
        Study.load(dataset.with_name("study.toml"), changes={"arms.real.rig.glints": False})
    copy = shutil.copytree(dataset, tmp_path / "copy")
    table = pd.read_csv(copy / "labels.csv").filter(regex="^image|person|^..?_px|detection|^target")
    table.assign(target_x_mm=960 - 4 * table["target_x_mm"], target_y_mm=540).to_csv(
        copy / "labels.csv"
    )
    assert "screen pixels" in gazerig("train", copy, "--out", tmp_path / "model").output
