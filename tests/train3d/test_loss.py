"""Each term of the loss, worked by hand, as a step of training computes it.

There are two frames of two eyes, so a fault in one eye counts for a quarter. The crop is 64×48,
and 63 mm between the eyes are 126 px: half a millimetre a pixel.
"""

from types import SimpleNamespace

import pytest
import torch
from torch import nn
from torch.testing import assert_close

from gazerig.geometry import Ray
from gazerig.train3d.config import Network, Training
from gazerig.train3d.network import Prediction
from gazerig.train3d.sources.source import Examples
from gazerig.train3d.training import loop
from gazerig.train3d.training.checkpoint import TrainingState

WEIGHTS = {"hinge_weight": 2, "iris_weight": 3, "origin_weight": 5}
EYE_MM = torch.tensor([0.0, 0, 600])


class Answers(nn.Module):
    """A network whose weights are its outputs. They start perfect."""

    config = Network(eye_px=(64, 48), eye_interocular_px=126)

    def __init__(self):
        super().__init__()
        self.origin_mm = nn.Parameter(EYE_MM.repeat(2, 2, 1))
        self.origin_px = nn.Parameter(torch.zeros(2, 2, 2))
        self.correction = nn.Parameter(torch.ones(2, 2))

    def forward(self, _inputs, _calibration):
        rays = Ray(self.origin_mm, torch.tensor([0.0, 0, -1]))
        return Prediction(rays, self.origin_px, self.correction)


@pytest.fixture
def learn(monkeypatch):
    """One step of plain descent, with the named values of the last eye changed."""
    losses, backward = [], torch.Tensor.backward
    monkeypatch.setattr(
        torch.Tensor, "backward", lambda loss: (losses.append(loss.item()), backward(loss))
    )

    def step(weights=WEIGHTS, **changes):
        network = Answers()
        labels = {"target_mm": torch.zeros(2, 2, 3), "iris_px": torch.full((2, 2, 2), torch.nan)}
        labels["true_origin_mm"] = EYE_MM.repeat(2, 2, 1)
        for name, value in changes.items():
            (labels | network.state_dict())[name][1, 1] = torch.tensor(value)
        before = {name: value.clone() for name, value in network.state_dict().items()}
        batch = Examples(
            SimpleNamespace(rough_distance_mm=torch.tensor([500.0, 800])),
            labels["target_mm"],
            labels["iris_px"],
            torch.zeros(2, dtype=torch.long),
            labels["true_origin_mm"],
        )
        descent = torch.optim.SGD(network.parameters(), lr=1)
        state = TrainingState(network, torch.zeros(1, 2, 0), [descent], torch.zeros(()))
        loop._learn(state, batch, Training(**weights))
        moved = {name: value - before[name] for name, value in network.state_dict().items()}
        return SimpleNamespace(loss_mm=losses.pop(), moved=moved, state=state)

    return step


CASES = {
    "perfect": ({}, 0),
    "miss": ({"target_mm": [12, -16, 50]}, 20 / 4),
    "inside the crop": ({"origin_px": [31.9, -23.9]}, 0),
    "past its side": ({"origin_px": [-38, 0]}, 2 * 6 * 0.5 / 4),
    "past its corner": ({"origin_px": [38, -32]}, 2 * (6 + 8) * 0.5 / 4),
    "near, within 40%": ({"correction": 0.61}, 0),
    "far, within 40%": ({"correction": 1.39}, 0),
    "too near": ({"correction": 0.5}, 2 * 0.1 * 800 / 4),
    "too far": ({"correction": 1.6}, 2 * 0.2 * 800 / 4),
    "the one labelled iris": ({"origin_px": [1, 2], "iris_px": [7, -6]}, 3 * 10 * 0.5),
    "origin, along the ray": ({"origin_mm": [0, 0, 588]}, 5 * 12 / 4),
    "origin, aside": ({"true_origin_mm": [3, 4, 612]}, 5 * 13 / 4),
}
ALL_WRONG = {
    "target_mm": [12, -16, 0],
    "origin_px": [38, -32],
    "correction": 1.6,
    "iris_px": [32, -24],
    "true_origin_mm": [0, 0, 612],
}


@pytest.mark.parametrize(("changes", "expected_mm"), CASES.values(), ids=list(CASES))
def test_each_term(learn, changes, expected_mm):
    assert learn(**changes).loss_mm == pytest.approx(expected_mm, abs=1e-3)


def test_the_terms_add_and_each_weight_scales_its_own(learn):
    miss, hinges, iris, origin = 5, 1.75 + 40, 5, 3
    off = dict.fromkeys(WEIGHTS, 0)
    for weights, expected_mm in [
        (off, miss),
        (off | {"hinge_weight": 1}, miss + hinges),
        (off | {"iris_weight": 1}, miss + iris),
        (off | {"origin_weight": 1}, miss + origin),
        ({}, miss + hinges + iris),
        (WEIGHTS, miss + 2 * hinges + 3 * iris + 5 * origin),
    ]:
        assert learn(weights, **ALL_WRONG).loss_mm == pytest.approx(expected_mm, abs=1e-3)


def test_a_step_descends_the_sum_and_logs_the_miss_alone(learn):
    step = learn(**ALL_WRONG)
    expected = {
        "origin_mm": [0.6 / 4, -0.8 / 4, 5 / 4],  # toward the target, and back to the eye
        "origin_px": [-(2 / 4 + 3 * 0.6) * 0.5, (2 / 4 + 3 * 0.8) * 0.5],
        "correction": -2 * 800 / 4,
    }
    for name, moved in step.moved.items():
        assert_close(moved[1, 1], torch.tensor(expected[name]), atol=1e-4, rtol=1e-5)
        assert not moved.flatten(0, 1)[:3].any()
    assert step.state.recent_miss_mm / step.state.samples == 5
    assert all(weight.grad is None for weight in step.state.network.parameters())
