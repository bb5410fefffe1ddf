import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
import torch
from numpy.testing import assert_allclose
from safetensors.torch import save_file

from commands import gazerig
from gazerig.implicit.maps.grids import fixation_density
from gazerig.implicit.maps.model import FixationModel
from gazerig.implicit.maps.networks import PatchMaps, ResNetMaps
from gazerig.implicit.maps.scores import score_sources, scores
from gazerig.implicit.maps.sources import MapSource
from gazerig.implicit.viewings import Viewings
from gazerig.synth import InputError


@pytest.fixture(scope="module")
def small(generated, tmp_path_factory):
    """48 of the generated pictures, as a folder of one's own."""
    folder = tmp_path_factory.mktemp("viewings")
    shutil.copytree(generated.images["0000.jpg"].parent, folder / "stimuli")
    generated.fixations.query("image < '0048'").to_csv(
        folder / "fixations.csv", sep=";", decimal=","
    )
    return folder


def test_osie_as_downloaded_agrees_with_its_table(outside_data):
    native, table = (Viewings.open(outside_data / name) for name in ("osie-native", "osie"))
    assert (native.px_per_deg, table.px_per_deg) == pytest.approx((24, 12))
    assert (table.training[-1], table.test[0], len(table.test)) == ("1500.jpg", "1501.jpg", 100)
    ours, theirs = (v.of("1003.jpg").query("observer == '12'") for v in (native, table))
    assert_allclose((ours[["x", "y"]] + 0.5) / 2 - 0.5, theirs[["x", "y"]], atol=0.006)
    assert_allclose(ours["duration_ms"], theirs["duration_ms"])


def test_mit1003_as_downloaded(tmp_path):
    marked = np.zeros((90, 120), np.uint8)
    marked[[10, 60], [100, 30]] = 255
    for folder in ("ALLSTIMULI", "ALLFIXATIONMAPS"):
        (tmp_path / folder).mkdir()
    for stem, joint in (("a", "_"), ("b", "")):
        cv2.imwrite(str(tmp_path / f"ALLSTIMULI/{stem}.jpeg"), 0 * marked)
        cv2.imwrite(
            str(tmp_path / f"ALLFIXATIONMAPS/{stem}{joint}fixPts.jpg"),
            marked,
            [cv2.IMWRITE_JPEG_QUALITY, 75],
        )
    viewings = Viewings.open(tmp_path)
    assert (viewings.px_per_deg, viewings.has_scanpaths) == (35, False)
    assert viewings.points_px("b.jpeg").tolist() == [[100, 10], [30, 60]]


def test_scores_meet_their_closed_forms():
    points_px = np.array([[30.0, 20], [70, 40]])
    half = np.zeros((60, 200))
    half[:, :100] = 1 / 6000
    assert [scores(half, points_px, 3)[name] for name in ("AUC", "NSS")] == pytest.approx([0.75, 1])
    true = fixation_density(points_px, (200, 60), 3)
    assert [scores(true, points_px, 3)[name] for name in ("CC", "KL")] == pytest.approx(
        [1, 0], abs=1e-6
    )
    entropy = np.log(2 * 2 * np.pi * np.e * 3**2)  # of two Gaussians far apart
    assert scores(half, points_px, 3)["KL"] == pytest.approx(np.log(6000) - entropy, abs=1e-3)


def test_one_pass_equals_the_patch_network_on_each_patch():
    network, image = PatchMaps().eval(), torch.randn(1, 3, 132, 164)
    whole = network.patches(image)
    assert whole.shape[2:] == (3, 5)
    torch.testing.assert_close(whole[..., 1:2, 3:4], network.patches(image[..., 16:116, 48:148]))


def test_the_baselines_find_the_objects(generated):
    sources = {name: MapSource.open(name) for name in ("centre", "spectral", "gbvs")}
    nss = score_sources(generated, sources, generated.test[:10])["NSS"]
    assert nss["centre"] + 0.3 < min(nss["gbvs"], nss["spectral"]) < nss["other observers"]


def test_a_trained_models_maps_come_back_as_files(small, tmp_path):
    model, maps = tmp_path / "model", tmp_path / "maps"
    result = gazerig("fixations", "train", small, "--kind=patch", "--epochs=4", "--out", model)
    assert "Training on 40 pictures" in result.output, result.output
    assert "already exists" in gazerig("fixations", "train", small, "--out", model).output
    viewings = Viewings.open(small)
    assert (
        gazerig(
            "fixations",
            "predict",
            model,
            *(viewings.images[n] for n in viewings.test),
            "--out",
            maps,
        ).exit_code
        == 0
    )
    density = np.load(maps / "0047.npy")
    assert (density.shape, density.sum()) == ((300, 400), pytest.approx(1, abs=1e-4))
    sources = {str(name): MapSource.open(name) for name in ("centre", model, maps)}
    centre, direct, stored = score_sources(viewings, sources, viewings.test)["NSS"][:3]
    assert centre + 0.3 < direct == pytest.approx(stored, abs=0.01)

    np.save(maps / "0047.npy", np.log(density + 1e-9))
    assert "take exp" in gazerig("fixations", "score", maps, small).output
    seen = Viewings(viewings.images, pd.DataFrame(), 12, 30)
    assert seen.unseen(FixationModel.load(model).trained_on) == viewings.test


def test_the_resnet_starts_from_the_weights_that_the_user_names(small, tmp_path):
    start = ResNetMaps().trunk.state_dict()
    save_file(start | {"fc.bias": torch.zeros(1000)}, tmp_path / "weights")
    whole = Viewings.open(small)
    few = Viewings(whole.images, whole.fixations, 4, 4)
    trained = FixationModel.train(
        few, weights_file=tmp_path / "weights", epochs=1
    ).network.trunk.state_dict()
    kept = {
        name.partition(".")[0]
        for name in start
        if "conv" in name and start[name].equal(trained[name])
    }
    assert kept == {"conv1", "layer1", "layer2"}
    with pytest.raises(InputError, match="ResNet-18"):
        FixationModel.train(few, weights_file=small / "fixations.csv")


def test_two_pictures_of_one_name_do_not_share_a_map(generated, tmp_path):
    np.save(tmp_path / "picture.npy", np.ones((8, 8)))
    for folder, name in zip("ab", generated.test, strict=False):
        (tmp_path / folder).mkdir()
        (tmp_path / folder / "picture.jpg").write_bytes(generated.images[name].read_bytes())
    source = MapSource.open(tmp_path)
    assert source.density(tmp_path / "a/picture.jpg").sum() == pytest.approx(1)
    with pytest.raises(InputError, match="would share one map"):
        source.density(tmp_path / "b/picture.jpg")
