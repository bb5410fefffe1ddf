import cv2
import numpy as np
import pytest
from hypothesis import given
from numpy.testing import assert_allclose

from gazerig.geometry import Camera, unit
from strategies import LENS, cameras, positions

FULL_LENS = (*LENS, 0.02, -0.01, 0.005, 0.001, -0.002, 0.0015, 0.0005)


@given(cameras, positions)
def test_unproject_inverts_project(camera, point):
    assert_allclose(camera.unproject(camera.project(point)), unit(point), atol=1e-9)


@pytest.mark.parametrize("count", [4, 5, 8, 12])
def test_distortion_is_opencvs(count):
    lens = np.array(FULL_LENS[:count])
    camera = Camera((1012.5, 1009.75), (633.25, 371.5), lens)
    points = np.random.default_rng(0).uniform((-300, -200, 500), (300, 200, 800), (50, 3))
    expected, _ = cv2.projectPoints(points, np.zeros(3), np.zeros(3), camera.matrix, lens)
    assert_allclose(camera.project(points), expected[:, 0], atol=1e-8)
    assert_allclose(camera.unproject(expected[:, 0]), unit(points), atol=1e-9)


def test_a_point_behind_the_camera_has_no_pixel():
    assert np.isnan(Camera(1000, (0, 0)).project([[1, 2, -500], [1, 2, 0]])).all()


def test_a_pixel_past_the_fold_of_the_lens_has_no_ray():
    # r(1 - 0.5r²) peaks at 0.544.
    rays = Camera(1000, (0, 0), (-0.5, 0, 0, 0)).unproject([[500, 0], [600, 0], [2000, 0]])
    assert np.isnan(rays).any(axis=1).tolist() == [False, True, True]


@pytest.mark.parametrize("arguments", [(0, (0, 0)), (1000, (0, 0), (0.1, 0.2))])
def test_impossible_cameras_are_refused(arguments):
    with pytest.raises(ValueError, match=r"focal_px|distortion"):
        Camera(*arguments)
