import json

import numpy as np
import pytest
import torch
from hypothesis import given
from hypothesis import strategies as st
from numpy.testing import assert_allclose
from scipy.optimize import least_squares

from gazerig.geometry import (
    LEFT,
    RIGHT,
    Camera,
    CropSize,
    CropSizes,
    Plane,
    Ray,
    gaze_outputs,
    gaze_ray,
    normalise,
    unit,
    warp_crop,
)
from strategies import LENS, cameras, detection_errors, eye_pairs, rotations, targets

PINHOLE = Camera(3679, (574.5, 149.5))
MIRROR = np.array([-1, 1, 1])


def true_outputs(camera, eyes, detected, target):
    views = normalise(camera, camera.project(detected))
    outputs = gaze_outputs(views.eyes, Ray.through(eyes, target))
    return np.column_stack([*outputs, np.full(2, views.rough_distance_mm)])


@given(cameras, eye_pairs)
def test_each_crop_is_centred_level_and_scaled(camera, eyes):
    views = normalise(camera, camera.project(eyes))
    assert_allclose(views.eyes.project(eyes), 0, atol=1e-5)
    # The other eye, and so the nose, lies to the right in both.
    assert_allclose(views.eyes.project(eyes[::-1]), [[320, 0], [320, 0]], atol=1e-5)
    assert_allclose(views.face.project(eyes), [[42, 0], [-42, 0]], atol=1e-5)
    assert_allclose(np.linalg.det(views.eyes.view_from_cam), [-1, 1])


@given(cameras, eye_pairs)
def test_the_detections_are_63_mm_apart_at_the_rough_distance(camera, eyes):
    left, right = unit(eyes) * normalise(camera, camera.project(eyes)).rough_distance_mm
    assert np.linalg.norm(left - right) == pytest.approx(63)


@given(cameras, eye_pairs, detection_errors, targets)
def test_true_outputs_give_zero_miss(camera, eyes, errors, target):
    views = normalise(camera, camera.project(eyes + errors)).eyes
    ray = gaze_ray(views, *gaze_outputs(views, Ray.through(eyes, target)))
    assert_allclose(ray.miss_mm(target), 0, atol=1e-8)
    assert_allclose(ray.origin_mm, eyes, atol=1e-8)
    assert_allclose(ray.direction, unit(target - eyes), atol=1e-10)


@given(eye_pairs, detection_errors)
def test_the_gaze_basis_is_the_papers(eyes, errors):
    """z points at the camera, and x is at right angles to the normalised camera's y axis."""
    views = normalise(PINHOLE, PINHOLE.project(eyes + errors)).eyes
    origin_px, distance = views.project(eyes), np.linalg.norm(eyes, axis=1)
    z, zx, zy = (
        gaze_ray(views, origin_px, np.tile(d, (2, 1)), distance).direction
        for d in ([0.0, 0], [1.0, 0], [0.0, 1])
    )
    x, y = np.sqrt(2) * zx - z, np.sqrt(2) * zy - z
    assert_allclose(z, -unit(eyes), atol=1e-12)
    assert_allclose((x * views.view_from_cam[:, 1]).sum(-1), 0, atol=1e-12)
    assert_allclose(x, views.view_from_cam[:, 0], atol=0.02)
    assert_allclose(y, views.view_from_cam[:, 1], atol=0.02)


@given(cameras, cameras, rotations(10, 180), eye_pairs, detection_errors, targets)
def test_outputs_ignore_the_cameras_rotation_roll_and_lens(one, other, turn, eyes, errors, target):
    turned = (eyes @ turn.T, (eyes + errors) @ turn.T, target @ turn.T)
    expected = true_outputs(one, eyes, eyes + errors, target)
    assert_allclose(true_outputs(other, *turned), expected, atol=1e-5)


@given(eye_pairs, detection_errors, targets)
def test_a_mirrored_scene_swaps_the_eyes_outputs(eyes, errors, target):
    mirrored = (eyes[::-1] * MIRROR, (eyes + errors)[::-1] * MIRROR, target * MIRROR)
    expected = true_outputs(PINHOLE, eyes, eyes + errors, target)[::-1]
    assert_allclose(true_outputs(PINHOLE, *mirrored), expected, atol=1e-7)


@given(eye_pairs, targets, st.sampled_from([0.7, 0.9, 1.1, 1.3]))
def test_one_plane_leaves_a_family_of_rays_and_three_leave_one(eyes, target, scale):
    view = normalise(PINHOLE, PINHOLE.project(eyes)).eyes[LEFT]
    # Above the camera: a ray into the lens passes through every point of the line of sight.
    true = Ray.through(eyes[LEFT], np.array([target[0], target[1] - 200, 0]))
    z = np.array([0.0, 0.0, 1.0])

    def best_miss(depths_mm, scale):
        points = Plane(np.outer(depths_mm, z), z).intersect(true)
        origin_px, start, distance = gaze_outputs(view, true)

        def misses(direction_2d):
            ray = gaze_ray(view, origin_px, direction_2d, np.array(scale * distance))
            return (ray.nearest_point_mm(points) - points).ravel()

        return np.abs(least_squares(misses, start).fun).max()

    assert best_miss([0], scale) < 1e-5
    assert best_miss([-300, 0, 300], scale) > 1
    assert best_miss([-300, 0, 300], 1) < 1e-5


@given(eye_pairs, targets)
def test_torch_matches_numpy_and_its_gradients_match_differences(eyes, target):
    views = normalise(PINHOLE, PINHOLE.project(eyes)).eyes
    outputs = [output + 0.1 for output in gaze_outputs(views, Ray.through(eyes, target))]
    tensors = [torch.tensor(output, requires_grad=True) for output in outputs]

    def miss(*outputs):
        return gaze_ray(views, *outputs).miss_mm(torch.tensor(target))

    assert_allclose(miss(*tensors).detach(), gaze_ray(views, *outputs).miss_mm(target))
    assert torch.autograd.gradcheck(miss, tensors)


@pytest.mark.parametrize("interocular_px", [24, 200])
def test_a_warp_puts_a_glint_where_the_view_projects_it(interocular_px):
    camera = Camera((1400, 1380), (630, 370), LENS)
    eyes = np.array([[190.0, 70, 560], [130, 55, 570]])
    glint = eyes[LEFT] + (6, -3, 0)
    grid = np.stack(np.meshgrid(range(1280), range(720)), axis=-1)
    frame = (255 * np.exp(-((grid - camera.project(glint)) ** 2).sum(-1) / 8)).astype(np.uint8)
    size = CropSize(96, 48, interocular_px)
    view = normalise(camera, camera.project(eyes), CropSizes(size, size)).eyes[LEFT]

    crop = warp_crop(frame, camera, view, size)
    centroid = (grid[:48, :96] * crop[..., None]).sum((0, 1)) / crop.sum()
    assert_allclose(centroid - size.centre_px, view.project(glint), atol=0.1)
    assert crop.sum() * (1400 / view.focal_px) ** 2 == pytest.approx(frame.sum(), rel=0.2)


@pytest.mark.parametrize("detections", [[[5, 5], [5, 5]], [[np.nan, 5], [9, 5]]])
def test_unusable_detections_are_refused(detections):
    with pytest.raises(ValueError, match="two distinct, finite"):
        normalise(PINHOLE, detections)


def test_rotation_matches_the_mpiigaze_reference(outside_data):
    case = json.loads((outside_data / "optics/normalisation-case.json").read_text())
    matrix = np.array(case["camera_matrix"])
    camera = Camera(matrix.diagonal()[:2], matrix[:2, 2])
    views = normalise(camera, [case["left"]["eye_px"], case["right"]["eye_px"]]).eyes
    for side, name, mirror in ((LEFT, "left", MIRROR), (RIGHT, "right", np.ones(3))):
        rotation = mirror[:, None] * views.view_from_cam[side]
        direction = unit(np.subtract(case["target_mm"], case[name]["eye_mm"]))
        assert_allclose(rotation, case[name]["R"], atol=1e-6, rtol=0)
        assert_allclose(rotation @ direction, case[name]["gaze_norm"], atol=1e-6, rtol=0)
