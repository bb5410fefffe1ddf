from dataclasses import replace

import numpy as np
import pytest
import torch
from torch.testing import assert_close

from gazerig.geometry import PAPER_CROPS, CropSize, Plane, Ray, View
from gazerig.studies.plan.study import Study
from gazerig.synth import InputError
from gazerig.trackers.scoring import ray_errors
from gazerig.train3d import losses
from gazerig.train3d.config import Network, Training
from gazerig.train3d.model_file import Model
from gazerig.train3d.network import GazeNetwork, Inputs
from gazerig.train3d.personal.checks import Usual
from gazerig.train3d.sight.judging import Sight
from gazerig.train3d.sources.scene_frames import SceneSource


def examples(scene, config, count=4):
    source, settings = (
        SceneSource(scene(), config.crop_sizes),
        Training(samples=count, origin_weight=1),
    )
    return next(source.training(settings, 0, False).batches(0))


def test_the_paper_preset_is_the_papers_network_and_every_weight_learns(scene):
    run = Study.load("supplement", "paper", {"network.calibration_parameters": 3}).runs[0]
    assert run.network.crop_sizes == PAPER_CROPS
    assert (run.train.samples, run.train.validation_samples, run.test.samples) == (
        800_000,
        100_000,
        100_000,
    )
    assert (run.train.learning_rate, run.train.weight_decay, run.train.jitter) == (1e-3, 0, 0.04)

    network = GazeNetwork(run.network)
    layers = [type(layer).__name__ for layer in network.gaze_head]
    assert layers == ["Linear", "BatchNorm1d", "ReLU", "Dropout"] * 2 + ["Linear"]
    assert network.gaze_head[0].weight.shape == (3072, 512 + 3 + 1)
    assert network.distance_head[0].weight.shape == (3072, 3 * 512)
    # ResNet-18 has 11,176,512 weights before its classifier, with three input channels.
    assert sum(p.numel() for p in network.eye_trunk.parameters()) == 11_176_512 - 2 * 64 * 7 * 7
    assert "layer2.0.downsample.1.running_var" in network.face_trunk.state_dict()

    batch = examples(scene, run.network)
    losses.miss_mm(network(batch.inputs), batch).backward()
    assert all(p.grad.any() for p in network.parameters() if p.ndim > 1)


def test_an_eyes_parameters_move_its_own_ray_and_not_the_distance(scene):
    network = GazeNetwork(Network(calibration_parameters=3)).eval()
    inputs = examples(scene, network.config).inputs
    before, after = network(inputs), network(inputs, torch.tensor([[1.0, -2, 3], [0, 0, 0]]))
    assert (before.rays.direction != after.rays.direction).any(dim=2).all(dim=0).tolist() == [
        True,
        False,
    ]
    assert_close(before.correction, after.correction)


@pytest.mark.parametrize("direction_over_c", [True, False])
def test_dividing_by_c_pivots_the_ray_at_the_cameras_plane(scene, direction_over_c):
    network = GazeNetwork(Network(direction_over_c=direction_over_c)).eval().requires_grad_(False)
    network.gaze_head[-1].weight.zero_()
    network.gaze_head[-1].bias.copy_(torch.tensor([0, 0, 0.4, -0.8]))
    inputs = examples(scene, network.config).inputs
    features = network.features(inputs)
    plane = Plane(torch.zeros(3), inputs.eye_views.view_from_cam[..., 2, :])
    near, far = (
        plane.intersect(network.project(features._replace(correction=torch.full((4, 2), c))).rays)
        for c in (0.8, 1.2)
    )
    assert torch.allclose(near, far, atol=0.01) == direction_over_c


@pytest.mark.parametrize(
    ("distance_from", "training", "expected"),
    [
        ("both", True, [[127, 127], [348, 348], [569, 569]]),
        ("both", False, [[127, 127], [348, 348], [569, 569]]),
        ("own", True, [[17, 27], [38, 48], [59, 69]]),
        ("own", False, [[17, 27], [38, 48], [59, 69]]),
        ("mixed", True, [[176, 275], [382, 481], [594, 693]]),
        ("mixed", False, [[172, 271], [384, 483], [596, 695]]),
    ],
)
def test_which_eyes_and_frames_reach_each_distance(distance_from, training, expected):
    """Each image's feature is a digit, and the head writes down the digits that it is given."""
    network = GazeNetwork(Network(distance_from=distance_from)).train(training)
    eyes, faces = torch.tensor([[1.0, 2], [3, 4], [5, 6]]), torch.tensor([7.0, 8, 9])
    digits = 2 if distance_from == "own" else 3
    network.distance_head = torch.nn.Linear(digits, 1, bias=False)
    network.distance_head.weight.data = torch.tensor([[100.0, 10.0, 1.0][-digits:]])
    network.eye_trunk.forward = lambda _: eyes.reshape(6, 1)
    network.face_trunk.forward = lambda _: faces[:, None]
    inputs = Inputs(torch.zeros(3, 2, 8, 8), torch.zeros(3, 8, 8), View(None, None), None)
    assert_close(network.features(inputs).correction, 1 + torch.tensor(expected) / 10)


def test_hinges_are_zero_inside_and_linear_outside():
    crop = CropSize(224, 112, 320)
    assert losses.origin_hinge_px(torch.tensor([[111.0, -55]]), crop) == 0
    assert losses.origin_hinge_px(torch.tensor([[-115.0, 60]]), crop) == 3 + 4
    rough_mm = torch.tensor([600.0])
    hinge_mm = [
        losses.distance_hinge_mm(torch.tensor([c]), rough_mm) for c in (0.5, 0.61, 1.39, 1.6)
    ]
    assert hinge_mm == pytest.approx([60, 0, 0, 120], abs=1e-3)


def test_the_iris_loss_averages_over_labelled_eyes_only():
    origin = torch.zeros(3, 2, requires_grad=True)
    labels = torch.tensor([[3.0, 4], [torch.nan, torch.nan], [0, 1]])
    loss = losses.iris_distance_px(origin, labels)
    loss.backward()
    assert loss == 3
    assert origin.grad[1].tolist() == [0, 0]
    assert losses.iris_distance_px(origin, torch.full((3, 2), torch.nan)) == 0


def test_errors_of_a_ray_worked_by_hand():
    target = np.zeros(3)
    true = Ray.through(np.array([0.0, 0, 600]), target)
    parallel = ray_errors(replace(true, origin_mm=np.array([6.0, 0, 592])), true, target)
    assert parallel == pytest.approx(
        {
            "angle_error_deg": np.degrees(np.arctan(0.01)),
            "direction_error_deg": 0,
            "ray_to_eye_mm": 6,
            "origin_error_mm": 10,
            "origin_sideways_mm": 600 * 6 / np.hypot(6, 592),
            "distance_error_mm": np.hypot(6, 592) - 600,
        }
    )
    pivoted = ray_errors(Ray.through(np.array([0.0, 300, 300]), target), true, target)
    assert (pivoted["angle_error_deg"], pivoted["direction_error_deg"]) == pytest.approx(
        (0, 45), abs=1e-9
    )


def test_a_saved_model_predicts_the_same(scene, tmp_path):
    network = GazeNetwork(Network(head_width=32, calibration_parameters=2)).eval()
    network.mean_calibration += 0.5
    Model(network, Sight(), Usual()).save(tmp_path / "model.safetensors")
    inputs = examples(scene, network.config).inputs
    assert_close(
        Model.load(tmp_path).network(inputs).rays.direction,
        network(inputs).rays.direction,
    )

    (tmp_path / "other").write_text("not a model")
    with pytest.raises(InputError, match="not a readable model"):
        Model.load(tmp_path / "other")


@pytest.mark.parametrize(("preset", "leaks"), [("quick", False), ("full", False), ("paper", True)])
def test_only_the_papers_distance_correction_can_read_vergence(preset, leaks):
    config = Study.load("supplement", preset).runs[0].network
    network = GazeNetwork(Network(distance_from=config.distance_from)).eval()
    eyes = torch.randn(3, 2, network.gaze_head[0].in_features - 1, requires_grad=True)
    face = network.face_trunk(torch.zeros(3, 1, *network.config.face_px[::-1]))
    network.distance(eyes, face)[:, 0].sum().backward()
    assert eyes.grad[:, 0].any()
    assert eyes.grad[:, 1].any() == leaks


def test_the_full_preset_has_the_papers_trunks_crops_and_heads():
    full, paper = (Study.load("supplement", name).runs[0].network for name in ("full", "paper"))
    assert (full.trunk, full.head_width, full.window_px) == (paper.trunk, paper.head_width, None)
    assert full.crop_sizes == PAPER_CROPS
