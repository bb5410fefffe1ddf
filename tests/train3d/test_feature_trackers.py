import numpy as np
import pytest
from numpy.testing import assert_allclose

from gazerig.geometry.features import measure_features
from gazerig.geometry.vectors import unit, unrotate
from gazerig.synth import Scene, render_frames
from gazerig.synth.people.anatomy import average_eye
from gazerig.synth.people.poses import draw_poses
from gazerig.trackers.config import TrackerKind
from gazerig.trackers.opening import open_method
from gazerig.train3d.config import Calibration
from tracking import scene_errors

STILL = {
    "head": {"distance_mm": 650, "x_mm": 0, "y_mm": 0, "yaw_deg": 0, "pitch_deg": 0, "roll_deg": 0}
}


@pytest.mark.parametrize("name", ["two-lights", "nir"])
def test_features_are_measured_in_dark_and_bright_pupil_frames(scene, name):
    rig = scene(name=name)
    frames = render_frames(rig, range(30))
    found = [
        measure_features(image, detections, np.array(rig.rig.lights_mm), name == "nir")
        for image, detections in zip(frames.images, frames.labels.detection_px, strict=True)
    ]
    for measured, true in zip(
        zip(*found, strict=True), (frames.labels.pupil_px, frames.labels.glint_px), strict=True
    ):
        errors_px = np.linalg.norm(measured - true, axis=-1)
        assert np.isfinite(errors_px).mean() > 0.8
        assert np.nanmedian(errors_px) < 0.3


def test_shut_eyes_give_no_glints(scene):
    frames = render_frames(scene({"people.blinks": 1}, name="two-lights"), range(12))
    shut = np.flatnonzero(frames.labels.lid_opening_mm.max(axis=1) < 1e-9)
    assert len(shut)
    for n in shut:
        lights = np.array([[-200.0, 0, 0], [200, 0, 0]])
        assert np.isnan(
            measure_features(frames.images[n], frames.labels.detection_px[n], lights, False)[1]
        ).all()


@pytest.mark.parametrize(
    ("name", "kind", "changes", "points", "low_deg", "high_deg"),
    [
        ("two-lights", "eye-model", {}, 9, 0, 0.4),
        ("two-lights", "eye-model", {}, 0, 1.2, 4),
        ("nir", "eye-model", {}, 9, 0, 0.4),
        ("two-lights", "regression", STILL, 9, 0, 0.5),
        ("two-lights", "regression", {}, 9, 1.5, 5),
    ],
)
def test_exact_features_track_as_theory_says(name, kind, changes, points, low_deg, high_deg):
    scene = Scene.load(name, {"people.frames_each": 12, "people.eyes": "ideal", **changes})
    method = open_method(TrackerKind(kind=kind), None, "parameters")
    table = scene_errors(method, scene, 100, 0, Calibration(points=points))
    assert table["sample"].tolist() == np.repeat(range(100), 2).tolist()
    assert low_deg < table["angle_error_deg"].mean() < high_deg


def test_the_eye_model_expects_the_offset_of_real_pupils():
    """Calibration then finds each person where the prior said that they would be."""
    scene = Scene.load(
        "two-lights", {"people.frames_each": 1, "people.pupil_diameter_mm": {"mean": 5.5, "sd": 0}}
    )
    poses, lights_mm = draw_poses(scene, range(3000)), np.array(scene.rig.lights_mm)
    model, sds = average_eye(scene.people, lights_mm)
    kappa = unrotate(
        poses.cam_from_eye, poses.visual_axis - unit(poses.pupil_mm - poses.cornea_centre_mm)
    )
    kappa_deg = np.degrees(kappa[..., :2]) * (1, -1)
    assert_allclose(model.parameters[:, :2], kappa_deg.mean(axis=0), atol=0.25)
    assert_allclose(sds[:2], kappa_deg[:, 0].std(axis=0), rtol=0.06)


def test_sheen_on_bright_skin_is_never_taken_for_a_glint(scene):
    rig = scene({"rig.exposure": [1.25, 1.45]}, name="two-lights")
    frames = render_frames(rig, range(100))
    found_px = [
        measure_features(image, detections, np.array(rig.rig.lights_mm), False)[1]
        for image, detections in zip(frames.images, frames.labels.detection_px, strict=True)
    ]
    errors_px = np.linalg.norm(found_px - np.nan_to_num(frames.labels.glint_px), axis=-1)
    assert np.isfinite(errors_px).mean() > 0.8
    assert np.nanmax(errors_px) < 2  # within the glint itself


def test_fitted_kappa_is_set_beside_the_kappa_of_the_axis_through_the_pupil():
    scene = Scene.load("two-lights", {"people.frames_each": 20})
    method = open_method(TrackerKind(kind="eye-model"), None, "parameters")
    errors = scene_errors(method, scene, 200, 0, Calibration())
    for name in ("kappa_nasal_deg", "kappa_up_deg"):
        assert (errors[f"fitted_{name}"] - errors[name]).abs().median() < 0.6
