"""The imperfections of real eyes, against published figures and against measurements on people."""

import cv2
import numpy as np
import pytest
from numpy.testing import assert_allclose

from gazerig.geometry import LEFT, RIGHT, angle_between_deg, unit
from gazerig.geometry.rotations import direction_from_angles
from gazerig.geometry.vectors import norm, rotate, unrotate
from gazerig.synth import InputError, Scene, label_frames, render_crops
from gazerig.synth.labels import limbus_mm, pupil_outline_mm
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.scene.population import REAL_EYES

FACING = {
    "rig.image_px": [1150, 600],
    "people.frames_each": 1,
    "head": {"yaw_deg": 0, "pitch_deg": 0},
    "targets": {"layout": "planes", "yaw_deg": 0, "pitch_deg": 0, "shared": False},
}
NASAL = np.array([-1, 1])


def facing(changes=None):
    return Scene().changed(FACING).changed(changes or {})


def pupil_of(diameter_mm):
    return {"people.pupil_diameter_mm": {"mean": diameter_mm, "sd": 0}}


def in_eye(poses, points_mm):
    offsets_mm = points_mm.reshape(len(points_mm), 2, -1, 3) - poses.iris_mm[:, :, None]
    return unrotate(poses.cam_from_eye[:, :, None], offsets_mm)


def assert_spread(values, mean, sd):
    assert_allclose([np.mean(values), np.std(values)], [mean, sd], atol=0.06 * sd)


def test_the_pupil_sits_and_shifts_as_wildenmann_and_schaeffel_found():
    usual, wide = (draw_poses(facing(pupil_of(size)), range(4000)) for size in (4, 6))
    at_4, at_6 = (in_eye(poses, poses.pupil_mm)[:, :, 0] for poses in (usual, wide))
    assert_spread(NASAL * at_4[..., 0], 0.16, 0.2)
    assert_spread(-at_4[..., 1], 0.28, 0.3)
    assert_spread(-NASAL * (at_6 - at_4)[..., 0] / 2, 0.03, 0.06)
    assert_spread((at_6 - at_4)[..., 1] / 2, 0.045, 0.09)


def test_the_pupil_and_the_limbus_have_the_published_shapes():
    poses = draw_poses(facing(), range(4000))
    radii_mm = norm(pupil_outline_mm(poses) - poses.pupil_mm[:, :, None])
    departure = radii_mm / radii_mm.mean(axis=-1, keepdims=True) - 1
    assert departure.std() == pytest.approx(0.017, rel=0.04)
    power = (np.abs(np.fft.rfft(departure)) ** 2).mean(axis=(0, 1))
    assert power[2] / power.sum() == pytest.approx(0.5, abs=0.03)
    mirrored = np.roll(departure[:, RIGHT, ::-1], 9, axis=-1)
    assert np.corrcoef(departure[:, LEFT].ravel(), mirrored.ravel())[0, 1] > 0.7

    width_mm, height_mm, _ = np.ptp(in_eye(poses, limbus_mm(poses)), axis=2).T
    assert_spread(width_mm, 11.8, 0.5)
    assert_spread(height_mm / width_mm, 10.6 / 11.7, 0.03)


def test_a_keratometer_reads_the_published_astigmatism_mostly_with_the_rule():
    poses, angle = draw_poses(facing(), range(2000)), np.radians(np.arange(0, 180, 5))
    apex_mm = (
        poses.cornea_centre_mm + poses.anatomy.cornea_radius_mm[..., None] * poses.optical_axis
    )
    step = np.stack([np.cos(angle), np.sin(angle), 0 * angle], axis=-1) @ poses.cam_from_eye.mT
    normal = unit(poses.cornea.outward_mm(apex_mm[:, :, None] + 0.01 * step))
    power_d = 337.5 * (normal * step).sum(axis=-1) / 0.01
    assert np.ptp(power_d, axis=-1).mean() == pytest.approx(1.09, abs=0.1)
    assert np.mean(np.abs(angle[power_d.argmax(axis=-1)] - np.pi / 2) <= np.pi / 6) > 0.75
    assert_spread(poses.anatomy.cornea_asphericity, -0.28, 0.18)


@pytest.mark.parametrize("field_deg", [-60, -40, -20, 0, 20, 40, 60])
def test_the_pupil_narrows_from_aside_as_mathur_gehrmann_and_atchison_measured(field_deg):
    """On dilated right eyes. Positive angles are in the nasal field, from the line of sight."""
    poses = draw_poses(facing(pupil_of(6)), range(60))
    view = direction_from_angles(field_deg + poses.anatomy.kappa_nasal_deg, 0)
    toward = rotate(poses.cam_from_eye, view)
    cameras_mm = (poses.pupil_mm + 1e4 * toward)[:, :, None]
    seen_mm = poses.cornea.refraction_point(cameras_mm, pupil_outline_mm(poses))[:, RIGHT]
    across = unit(np.cross(toward[:, RIGHT], (0, 1, 0)))
    flat_mm = seen_mm @ np.stack([across, np.cross(toward[:, RIGHT], across)], axis=-1)
    axes = np.array([cv2.fitEllipse(np.float32(100 * rim))[1] for rim in flat_mm])
    measured = 0.99 * np.cos(np.radians((field_deg + 5.3) / 1.121))
    assert np.mean(axes.min(axis=1) / axes.max(axis=1)) == pytest.approx(measured, abs=0.04)


def pupil_from_glint_mm(changes):
    labels = label_frames(facing({"people.lid_height_mm.mean": 13} | changes), range(300))
    mm_per_px = labels.pupil_mm[..., 2:] / labels.focal_px[:, None]
    return (labels.pupil_px - labels.glint_px[:, :, 0]) * mm_per_px


def degrees_per_mm(changes):
    left, right = (pupil_from_glint_mm(changes | {"targets.yaw_deg": yaw}) for yaw in (-10, 10))
    return 20 / np.abs(left - right)[..., 0]


def test_pupil_and_glint_move_a_millimetre_apart_in_about_twelve_degrees():
    assert np.nanmean(degrees_per_mm({})) == pytest.approx(12, abs=1)


@pytest.mark.parametrize(
    ("eyes", "least_deg", "most_deg"), [("real", 0.8, 2.6), ("ideal", 0, 1e-6)]
)
def test_a_change_of_pupil_size_moves_a_trackers_gaze_as_in_people(eyes, least_deg, most_deg):
    """Wyatt found the lower figure, and Drewes et al. the higher. This is ±1 SD of the size."""
    kind = {"people.eyes": eyes}
    small, large = (pupil_from_glint_mm(kind | pupil_of(size)) for size in (3.3, 4.7))
    assert least_deg <= np.nanmean(norm(large - small) * degrees_per_mm(kind)) <= most_deg


def lenses_of(power_d):
    return {"people.spectacles": 1, "people.prescription_d": {"mean": power_d, "sd": 0}}


@pytest.mark.parametrize("power_d", [-8, 5])
def test_spectacles_scale_the_eye_and_its_turn_by_the_opticians_formulas(power_d):
    far = {
        "people.kappa_nasal_deg": {"mean": 0, "sd": 0},
        "people.kappa_up_deg": {"mean": 0, "sd": 0},
        "head.distance_mm": 3000,
        "targets.depths_mm": [-50_000],
    }
    plain, strong = (label_frames(facing(far | lenses_of(d)), range(40)) for d in (0, power_d))
    poses = draw_poses(facing(far | lenses_of(power_d) | {"targets.yaw_deg": 15}), range(40))
    to_centre_m = poses.lenses.pair.height[:, None] / 1000
    to_iris_m = to_centre_m - norm(poses.iris_mm - poses.eyeball_centre_mm) / 1000
    sizes_px = [np.ptp(labels.iris_outline_px[..., 0], axis=-1) for labels in (plain, strong)]
    assert_allclose(sizes_px[1] / sizes_px[0], 1 / (1 - power_d * to_iris_m), rtol=2e-3)

    turn = poses.visual_axis[..., 0] / -poses.visual_axis[..., 2]
    assert_allclose(turn, np.tan(np.radians(15)) / (1 - power_d * to_centre_m) + [0, 0], rtol=2e-3)
    assert poses.true_ray.miss_deg(poses.target_mm).max() < 1e-3


def test_behind_spectacles_the_true_ray_starts_where_the_iris_is_seen_and_meets_the_target():
    rig = Scene.load("nir", {"people.frames_each": 1, "people.spectacles": 0.7})
    labels, rays = label_frames(rig, range(500)), draw_poses(rig, range(500)).true_ray
    assert rays.miss_mm(labels.target_mm).max() < 1e-3
    assert angle_between_deg(rays.direction, labels.visual_axis).max() > 3
    seen_px = labels.ray_origin_mm[..., :2] / labels.ray_origin_mm[..., 2:] * 3679
    assert np.median(norm(seen_px + labels.centre_px[:, None] - labels.iris_px)) < 4


@pytest.mark.parametrize("key", REAL_EYES)
def test_each_imperfection_shows_in_the_pixels_and_its_own_key_overrules_the_kind(key):
    def eyes(changes):
        rig = Scene.load("nir", {"people.frames_each": 1, "people.spectacles": 1} | changes)
        return render_crops(rig, range(4)).eyes.astype(int)

    ideal = eyes({"people.eyes": "ideal"})
    only = eyes({"people.eyes": "ideal", f"people.{key}": "real"})
    assert np.abs(only - ideal).max() > 5
    assert np.array_equal(only, eyes({f"people.{k}": "ideal" for k in REAL_EYES if k != key}))


def test_eyes_are_real_but_in_the_supplement_and_half_a_spread_can_be_set():
    assert [Scene.load(name).people.eyes for name in ("nir", "supplement")] == ["real", "ideal"]
    people = Scene.load("supplement", {"people.cornea_asphericity.mean": -0.3}).people
    assert dict(people.spread("cornea_asphericity")) == {"mean": -0.3, "sd": 0.18}


@pytest.mark.parametrize(
    ("value", "problem"),
    [(-0.3, "For a number, set"), ({"sd": 1}, "draws reach"), ({"men": 1}, "unknown")],
)
def test_a_bad_imperfection_is_explained(value, problem):
    with pytest.raises(InputError, match=f"^people.cornea_asphericity.*{problem}"):
        Scene.load("nir", {"people.cornea_asphericity": value})


def test_the_most_extreme_eyes_can_be_built():
    steep = {
        "cornea_asphericity": {"mean": 0.4, "sd": 0},
        "iris_diameter_mm": {"mean": 14, "sd": 0},
    }
    labels = label_frames(facing({"people": steep}), range(200))
    assert np.isfinite(labels.iris_outline_px).all()
    assert np.isfinite(labels.pupil_px).mean() > 0.9


def test_a_samples_labels_are_the_same_in_any_batch():
    rig = Scene.load("two-lights", {"people.frames_each": 1, "people.spectacles": 0.5})
    together = vars(label_frames(rig, range(12)))
    for index in range(12):
        for name, alone in vars(label_frames(rig, [index])).items():
            if alone is not None:  # only a sequence has times and events
                assert_allclose(alone[0], together[name][index], atol=1e-10, rtol=0, err_msg=name)
