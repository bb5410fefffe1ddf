import numpy as np
import pytest
import torch
from hypothesis import given
from numpy.testing import assert_allclose

from gazerig.geometry import Plane, Ray, Screen, angle_between_deg, unit
from gazerig.geometry.rotations import (
    FORWARD,
    direction_from_angles,
    head_rotation,
    listing_rotation,
)
from strategies import positions, rotations, vectors

Z = np.array([0.0, 0.0, 1.0])


def test_miss_distance_is_to_the_whole_line():
    ray = Ray(np.array([0.0, 0, 600]), -Z)
    assert_allclose(ray.miss_mm(np.array([[3.0, 4, 0], [3, 4, 700]])), 5)
    assert_allclose(ray.nearest_point_mm(np.array([3.0, 4, 20])), [0, 0, 20])


def test_a_perfect_ray_has_a_finite_gradient():
    origin = torch.tensor([0.0, 0, 600], requires_grad=True)
    Ray(origin, torch.tensor([0.0, 0, -1])).miss_mm(torch.zeros(3)).backward()
    assert torch.isfinite(origin.grad).all()


def test_a_ray_that_never_reaches_a_plane_gives_nan():
    rays = Ray(600 * Z, np.array([[0.6, 0, -0.8], [1, 0, 0], [0, 0, 1]]))
    points = Plane(0 * Z, Z).intersect(rays)
    assert_allclose(points[0], [450, 0, 0])
    assert np.isnan(points[1:]).all()


@given(rotations(25, 180), positions, vectors((0, 1919), (0, 1079)))
def test_screen_round_trip(pose, eye, pixel):
    screen = Screen(np.array([200.0, -250, -30]), -400 * pose[:, 0], 225 * pose[:, 1], (1920, 1080))
    assert_allclose(screen.point_px(Ray.through(eye, screen.point_mm(pixel))), pixel, atol=1e-7)


def test_screen_pixel_centres_lie_at_integers():
    screen = Screen([0, 0, 0], [-40, 0, 0], (0, 10, 0), (4, 2))
    assert_allclose(screen.point_mm(np.array([[0, 0], [3, 1]])), [[-5, 2.5, 0], [-35, 7.5, 0]])


def test_small_angles_survive_float32():
    a, b = (direction_from_angles(yaw, 0).astype(np.float32) for yaw in (0, 0.01))
    assert angle_between_deg(a, b) == pytest.approx(0.01, rel=1e-3)


def test_positive_yaw_is_to_the_subjects_left_and_positive_pitch_is_up():
    expected = [[0.5, 0, -(0.75**0.5)], [0, -0.5, -(0.75**0.5)]]
    yaw, pitch = np.array([30, 0]), np.array([0, 30])
    assert_allclose(direction_from_angles(yaw, pitch), expected, atol=1e-12)
    assert_allclose(head_rotation(yaw, pitch, np.zeros(2)) @ FORWARD, expected, atol=1e-12)


@given(vectors((-1, 1), (-1, 1), (-1, -0.3)).map(unit))
def test_listings_law_turns_about_an_axis_in_listings_plane(direction):
    rotation, axis = listing_rotation(direction), np.cross(FORWARD, direction)
    assert_allclose(rotation @ FORWARD, direction, atol=1e-12)
    assert_allclose(rotation @ axis, axis, atol=1e-12)
    assert_allclose(rotation @ rotation.T, np.eye(3), atol=1e-12)
