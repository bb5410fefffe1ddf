import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose
from torch import nn

from gazerig.train3d.config import Training
from gazerig.train3d.training.optimisers import Muon, make_optimisers, pace, set_learning_rates


def flattened(matrix):
    """Jordan's quintic, five times over, on the singular values themselves."""
    left, values, right = np.linalg.svd(matrix, full_matrices=False)
    values /= np.linalg.norm(values)
    for _ in range(5):
        values = 3.4445 * values - 4.775 * values**3 + 2.0315 * values**5
    assert (np.abs(values - 1) < 0.35).all()
    return left * values @ right


@pytest.mark.parametrize("shape", [(6, 36), (36, 6), (6, 4, 3, 3)], ids=str)
def test_two_steps_of_muon_agree_with_an_svd(shape):
    start, first, second = np.random.default_rng(0).normal(size=(3, shape[0], 216 // shape[0]))
    weight = nn.Parameter(torch.tensor(start, dtype=torch.float32).reshape(shape))
    if len(shape) == 4:
        weight.data = weight.data.to(memory_format=torch.channels_last)
    muon, expected = Muon([weight], lr=0.1, weight_decay=0.5), start
    # The momentum is 0.05 g₁, then 0.0475 g₁ + 0.05 g₂. Nesterov takes 0.95 of it, and 0.05 g.
    for gradient, update in [(first, first), (second, 0.045125 * first + 0.0975 * second)]:
        weight.grad = torch.tensor(gradient, dtype=torch.float32).reshape(shape)
        muon.step()
        expected = 0.95 * expected - 0.1 * 0.2 * 6 * flattened(update)  # 6 is √36
        assert_allclose(weight.detach().flatten(1), expected, atol=1e-4)


@pytest.mark.parametrize(("optimiser", "hidden"), [("muon", "Muon"), ("adam", "AdamW")])
def test_each_weight_has_one_optimiser_with_its_own_rate_and_decay(optimiser, hidden):
    layers = [nn.Conv2d(1, 8, 3), nn.Conv2d(8, 8, 3), nn.Linear(8, 5), nn.Linear(5, 4)]
    layers += [nn.Linear(8, 2000), nn.Linear(2000, 4)]
    network, personal = nn.Sequential(*layers), nn.Parameter(torch.zeros(9, 2, 6))
    config = Training(
        optimiser=optimiser, learning_rate=0.5, weight_decay=0.1, calibration_learning_rate=0.25
    )
    optimisers = make_optimisers(network, personal, config)
    set_learning_rates(optimisers, 0.1)
    set_learning_rates(optimisers, 0.5)  # of the peak, not of the last rate

    def treatment(weight):
        (found,) = (
            (type(each).__name__, group["lr"], group["weight_decay"])
            for each in optimisers
            for group in each.param_groups
            if any(weight is held for held in group["params"])
        )
        return found

    assert [treatment(layer.weight) for layer in layers] == [
        (name, 0.25 * (gain if optimiser == "muon" else 1), 0.1)
        for name, gain in [
            ("AdamW", 1),
            (hidden, 4),
            (hidden, 1),
            ("AdamW", 1),
            *[("AdamW", 0.2)] * 2,
        ]
    ]
    assert {treatment(layer.bias) for layer in layers} == {("AdamW", 0.25, 0)}
    assert treatment(personal) == ("AdamW", 0.125, 0)


def test_the_rate_rises_for_a_twentieth_of_the_steps_then_falls_to_zero():
    shares = [pace(step, 200, Training()) for step in (0, 4, 9, 10, 105, 199)]
    assert shares == pytest.approx([0.1, 0.5, 1, 1, 0.5, 1 / 190])
    assert {pace(step, 200, Training(schedule="constant")) for step in (0, 199)} == {1}
