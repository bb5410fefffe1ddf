"""The default crop, and the window that learns to follow the pupil in it."""

import numpy as np
import pytest
import torch
from torch import nn
from torch.nn.functional import interpolate

from gazerig.studies.execute.model_folder import TrainingJob
from gazerig.synth import render_crops
from gazerig.train3d.config import Network
from gazerig.train3d.model_file import Model
from gazerig.train3d.window import Windowed
from tracking import SCENE

SIZES = Network().crop_sizes
WIDE_SCREEN = {"screen.size_mm": [598, 336], "head.distance_mm": [550, 700]}


def pupils_mm(crops):
    """From the crop's centre."""
    return crops.normalisation.eyes.project(crops.poses.pupil_mm) * SIZES.eye.mm_per_px


@pytest.mark.parametrize("changes", [{}, WIDE_SCREEN, {"detector.jitter": 0.06}])
def test_the_default_crop_holds_the_pupil(scene, changes):
    crops = render_crops(scene(changes, name="nir"), range(500), sizes=SIZES)
    reach_mm = np.abs(pupils_mm(crops)) + crops.poses.pupil_radius_mm[..., None]
    half_mm = np.array(SIZES.eye[:2]) * SIZES.eye.mm_per_px / 2
    assert (reach_mm < half_mm).all(axis=-1).mean() > 0.995


def test_the_window_is_cut_where_it_is_placed(monkeypatch):
    windowed = Windowed(nn.Flatten(), (4, 2), SIZES.eye, nn.SiLU)
    place_mm = torch.tensor([[10.0, -5.0]]) * SIZES.eye.mm_per_px
    monkeypatch.setattr(windowed, "locate", lambda crops: place_mm)
    crop = torch.zeros(1, 1, 64, 104)
    crop[..., 26, 63] = 5  # the window's top right pixel
    assert windowed(crop)[0, :8].tolist() == pytest.approx([0, 0, 0, 3, 0, 0, 0, 0], abs=1e-3)


@pytest.mark.parametrize("name", ["nir", "supplement"], ids=["bright", "dark"])
def test_the_roundest_place_is_the_pupil(scene, name):
    crops = render_crops(scene(name=name), range(200), sizes=SIZES)
    windowed = Windowed(nn.Flatten(), (4, 2), SIZES.eye, nn.SiLU)
    small = interpolate(
        torch.as_tensor(crops.eyes).flatten(0, 1)[:, None] / 30, windowed.search_px, mode="area"
    )
    found_mm = windowed.cells_mm[windowed.roundness(small).argmax(dim=1)].numpy()
    off_mm = np.linalg.norm(found_mm - pupils_mm(crops).reshape(-1, 2), axis=1)
    assert (off_mm < 2.5).mean() > 0.9


@pytest.mark.parametrize(("changes", "share"), [({}, 0.25), ({"people.spectacles": 0}, 0)])
def test_a_tracker_meets_spectacles_in_training_unless_told_not_to(changes, share):
    assert TrainingJob.plan("nir", changes=changes).source.people.spectacles == share


def test_a_trained_window_follows_a_bright_pupil(model):
    network, crops = Model.load(model).network, render_crops(SCENE, range(0, 9000, 45), sizes=SIZES)
    grey = torch.as_tensor(crops.eyes).flatten(0, 1)[:, None].float()
    with torch.no_grad():
        place = network.eye_trunk(4 * grey / grey.mean(dim=(2, 3), keepdim=True) - 4)[:, -2:]
    for found, true in zip(place.T, pupils_mm(crops).reshape(-1, 2).T, strict=True):
        assert np.corrcoef(found, true)[0, 1] > 0.9
