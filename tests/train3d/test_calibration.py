"""Each way of calibrating, on a network whose errors are known."""

import numpy as np
import pytest
import torch
from numpy.testing import assert_allclose

from gazerig.geometry import View, gaze_outputs, gaze_ray
from gazerig.train3d.calibration import Encoded, correct_afterwards, fit_parameters
from gazerig.train3d.config import Network
from gazerig.train3d.network import Features, GazeNetwork, Prediction

AROUND = np.array([[0.2, 0], [-0.2, 0], [0, 0.1], [0, -0.1]])
MIDDLE = np.array([0.1, -0.3])
OFFSETS = np.array([[[0.02, -0.01], [0.03, 0]], [[-0.04, 0.01], [0, 0.05]]])
"""(people, eyes, 2)"""


class Passing(GazeNetwork):
    """An eye's features are its 2D direction, and its parameters add to that."""

    def last_layer(self, features, calibration=None):
        return features.eyes + (self.mean_calibration if calibration is None else calibration)

    def project(self, features, calibration=None):
        direction_2d = self.last_layer(features, calibration)
        origin_px, view = 0 * direction_2d, View(features.view_from_cam, features.focal_px)
        rays = gaze_ray(view, origin_px, direction_2d, features.rough_distance_mm[:, None])
        return Prediction(rays, origin_px, features.correction)


def encoded(direction_2d):
    """From directions that broadcast to (people, frames, eyes, 2)."""
    eyes = torch.tensor(direction_2d + np.zeros((2, 1, 2, 2))).flatten(0, 1)
    ones = torch.ones_like(eyes[..., 0])
    features = Features(eyes, ones, ones[..., None, None] * torch.eye(3), ones, 600 * ones[:, 0])
    return Encoded(Passing(Network(calibration_parameters=2)), features, people=2)


def targets_mm(direction_2d):
    frames = encoded(direction_2d)
    return frames.network.project(frames.features).rays.at(torch.tensor(500.0)).numpy()


@pytest.mark.parametrize(
    ("method", "gains"),
    [
        ("offset", [[0, 0], [0, 0]]),
        # The targets' squares sum to 0.08 across and 0.02 down, against a ridge of 0.05.
        ("affine", [[0.5 * 8 / 13, 0.1 * 8 / 13], [0, -0.2 * 2 / 7]]),
    ],
)
def test_a_correction_moves_each_eye_by_its_own_error(method, gains):
    given = (MIDDLE + AROUND)[:, None]
    true = given + OFFSETS[:, None] + (AROUND @ [[0.5, 0.1], [0, -0.2]])[:, None]
    step = np.array([0.3, 0.4])
    test = encoded(MIDDLE + step)
    rays = correct_afterwards(method, encoded(given), targets_mm(true), test)
    found = gaze_outputs(test.views, rays).direction_2d[:, :, 0]
    assert_allclose(found, MIDDLE + step + OFFSETS + step @ gains, atol=1e-9)


def test_the_svr_falls_back_on_an_offset():
    given, test = AROUND[:, None], encoded(MIDDLE)
    rays = correct_afterwards("svr", encoded(given), targets_mm(given + OFFSETS[:, None]), test)
    assert_allclose(
        gaze_outputs(test.views, rays).direction_2d[:, :, 0], MIDDLE + OFFSETS, atol=1e-6
    )


def test_parameters_are_found_for_each_eye_within_the_populations_spread():
    frames, target_mm = encoded(AROUND[:, None]), targets_mm(AROUND[:, None] + OFFSETS[:, None])
    assert_allclose(fit_parameters(frames, target_mm), OFFSETS, atol=1e-4)

    frames.network.mean_calibration[:, 1] = 0.01
    frames.network.calibration_covariance[:] = torch.diag(torch.tensor([1.0, 0, 1, 0]))
    held = fit_parameters(frames, target_mm)
    assert_allclose(held[..., 0], OFFSETS[..., 0], atol=1e-3)
    assert_allclose(held[..., 1], 0.01)
