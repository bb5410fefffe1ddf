"""Labels against pixels: each is measured in the images, with the noise off."""

import numpy as np
import pytest
from numpy.testing import assert_allclose
from scipy import ndimage
from scipy.optimize import approx_fprime, brentq

from gazerig.geometry import Camera, angle_between_deg, unit
from gazerig.synth import Part, label_frames, render_frames
from gazerig.synth.people.poses import draw_poses
from strategies import LENS

SAMPLES = range(30)
TWO_LIGHTS = {"rig.lights_mm": [[-200, 0, 0], [200, 0, 0]]}
WIDE_LENS = {
    "rig.focal_px": [2200, 2150],
    "rig.image_px": [1280, 720],
    "rig.centre_px": [610, 380],
    "rig.distortion": LENS,
    "rig.follow_eyes": False,
    "rig.camera_roll_deg": 10,
    "rig.bright_pupil": False,
    "head.distance_mm": [450, 500],
    "head.y_mm": [-20, 20],
}
CARICATURE = {
    "people.eyes": "real",
    "people.frames_each": 1,
    "people.pupil_nasal_mm.mean": 0.6,
    "people.pupil_noncircularity.mean": 0.04,
    "people.limbus_flattening.mean": 0.18,
    "people.cornea_asphericity": {"mean": -0.7, "sd": 0.08},
    "people.cornea_astigmatism_d.mean": 5,
}
STRONG_LENSES = {
    "people.frames_each": 1,
    "people.spectacles": 1,
    "people.prescription_d": {"mean": -2, "sd": 4},
}
RIGS = pytest.mark.parametrize(
    ("name", "changes"),
    [
        ("supplement", {}),
        ("nir", {}),
        ("nir", TWO_LIGHTS | {"rig.distortion": LENS}),
        ("nir", WIDE_LENS),
        ("two-lights", CARICATURE),
        ("two-lights", STRONG_LENSES),
    ],
    ids=["supplement", "nir", "two-lights-distorted-window", "wide-lens", "caricature", "lenses"],
)


def sample(image, points_px, order=1):
    return ndimage.map_coordinates(image, np.moveaxis(points_px, -1, 0)[::-1], float, order=order)


@RIGS
def test_glint_centroids(scene, name, changes):
    lit = render_frames(scene(changes, False, name), SAMPLES, masks=True)
    unlit = render_frames(scene(changes | {"rig.glints": False}, False, name), SAMPLES)
    window = np.stack(np.meshgrid(range(-4, 5), range(-4, 5)), axis=-1)
    errors_px = []
    for n, eye, light in np.argwhere(np.isfinite(lit.labels.glint_px[..., 0])):
        label_px = lit.labels.glint_px[n, eye, light]
        pixels = window + label_px.round().astype(int)
        if (sample(lit.masks[n], pixels, 0) == Part.SPECTACLES).any():
            continue
        on, off = (sample(frames.images[n], pixels, 0) for frames in (lit, unlit))
        added = (on - off) / np.maximum(255 - off, 1)
        errors_px.append(
            np.linalg.norm((pixels * added[..., None]).sum((0, 1)) / added.sum() - label_px)
        )
        assert sample(lit.masks[n], label_px[None], 0) == Part.GLINT
    assert len(errors_px) > 40
    # The sclera's own reflection can overlap a glint at the limbus.
    assert np.quantile(errors_px, 0.95) < 0.1
    assert np.isnan(unlit.labels.glint_px).all()


@RIGS
def test_pupil_outlines(scene, name, changes):
    frames = render_frames(scene(changes | {"rig.glints": False}, False, name), SAMPLES, masks=True)
    steps_px, errors_px = np.linspace(-3, 3, 121), []
    for n, eye in np.ndindex(len(SAMPLES), 2):
        outline_px = frames.labels.pupil_outline_px[n, eye]
        tangent = np.roll(outline_px, -1, axis=0) - np.roll(outline_px, 1, axis=0)
        outward = tangent[:, ::-1] * (1, -1) / np.linalg.norm(tangent, axis=1, keepdims=True)
        for across_px in outline_px[:, None] + steps_px[:, None] * outward[:, None]:
            profile = sample(frames.images[n].astype(float), across_px)
            clear = np.isin(sample(frames.masks[n], across_px, 0), (Part.PUPIL, Part.IRIS)).all()
            if clear and abs(profile[-1] - profile[0]) > 20:
                halfway = np.abs(profile - (profile[0] + profile[-1]) / 2).argmin()
                errors_px.append(steps_px[halfway])
    assert len(errors_px) > 400
    assert abs(np.mean(errors_px)) < 0.15
    assert np.quantile(np.abs(errors_px), 0.95) < 0.3  # a lash can cross the rest


@pytest.mark.parametrize("changes", [{}, CARICATURE, STRONG_LENSES])
def test_lid_and_iris_outlines_bound_the_masks(scene, changes):
    frames = render_frames(scene(changes, noise=False), SAMPLES, masks=True)
    lids, irises = [], []
    for n, eye in np.ndindex(len(SAMPLES), 2):
        mask = frames.masks[n]
        for found, outline_px, part in (
            (lids, frames.labels.lid_outline_px[n, eye, [3, 4, 5, 11, 12, 13]], Part.SKIN),
            (irises, frames.labels.iris_outline_px[n, eye], Part.SCLERA),
        ):
            outward = outline_px - outline_px.mean(axis=0)
            outward *= 1.5 / np.linalg.norm(outward, axis=1, keepdims=True)
            inside, outside = (sample(mask, outline_px + way * outward, 0) for way in (-1, 1))
            in_view = (part == Part.SKIN) | ((inside != Part.SKIN) & (outside != Part.SKIN))
            in_view &= (inside < Part.GLINT) & (outside < Part.GLINT)
            found.extend(((outside == part) & (inside != part))[in_view])
    assert np.mean(lids) > 0.95
    assert np.mean(irises) > 0.97


@pytest.mark.parametrize("changes", [{}, CARICATURE, STRONG_LENSES])
def test_glints_found_in_the_pixels_obey_the_law_of_reflection(scene, changes):
    """Each spot's own ray is traced in, and out again. It must come back to a light."""
    rig = scene(changes | {"people.frames_each": 1}, False, "two-lights")
    frames, poses = render_frames(rig, SAMPLES, masks=True), draw_poses(rig, SAMPLES)
    unlit = render_frames(rig.changed({"rig.glints": False}), SAMPLES).images.astype(float)
    added, misses_deg = (frames.images - unlit) / np.maximum(255 - unlit, 1), []
    for n, camera in enumerate(frames.cameras):
        spots, count = ndimage.label(
            ndimage.binary_dilation(frames.masks[n] == Part.GLINT, iterations=2)
        )
        for row, column in ndimage.center_of_mass(added[n], spots, range(1, count + 1)):
            ray = camera.unproject(np.array([column, row]))
            start_mm, leaving = mirrored(poses, n, ray)
            to_lights = unit(np.array(rig.rig.lights_mm) - start_mm)
            misses_deg.append(angle_between_deg(leaving, to_lights).min())
    assert len(misses_deg) > 70
    assert np.median(misses_deg) < 0.15  # a twentieth of a pixel


def mirrored(poses, n, direction):
    """From the textbook forms of the lens and the cornea, with none of the product's optics."""
    turn, pair = poses.head.cam_from_head[n], poses.lenses.pair
    start_mm, direction = -poses.head.position_mm[n] @ turn, direction @ turn

    def through_lens(start_mm, direction):
        point_mm = start_mm + direction * (-pair.height[n] - start_mm[2]) / direction[2]
        decentred_mm = (point_mm - (np.sign(point_mm[0]) * pair.eye_x[n], 0, 0)) * (1, 1, 0)
        return point_mm, unit(direction / abs(direction[2]) - pair.power[n] * decentred_mm)

    start_mm, direction = through_lens(start_mm, direction)
    eye = int(start_mm[0] < 0)
    radius_mm, q, across, oblique = (field[n, eye] for field in poses.anatomy.cornea)
    centre_mm = poses.head.to_head(poses.cornea_centre_mm)[n, eye]

    def level(point_mm):
        x, y, z = (point_mm - centre_mm) @ poses.head_from_eye[n, eye]
        sag = z + radius_mm
        toric = across * (x * x - y * y) + 2 * oblique * x * y
        return x * x + y * y + toric + (1 + q) * sag**2 - 2 * radius_mm * sag

    nearest_mm = (centre_mm - start_mm) @ direction
    hit_mm = start_mm + direction * brentq(lambda t: level(start_mm + t * direction), 0, nearest_mm)
    normal = unit(approx_fprime(hit_mm, level, 1e-6))
    start_mm, leaving = through_lens(hit_mm, direction - 2 * (direction @ normal) * normal)
    return turn @ start_mm + poses.head.position_mm[n], turn @ leaving


def test_the_kernel_draws_the_cornea_that_the_labels_solve(scene):
    rig = scene(CARICATURE, noise=False)
    frames, cornea = (
        render_frames(rig, range(8), masks=True, distance=True),
        draw_poses(rig, range(8)).cornea,
    )
    for n, camera in enumerate(frames.cameras):
        rows, columns = np.nonzero(ndimage.binary_erosion(frames.masks[n] == Part.IRIS))
        points_mm = (
            camera.unproject(np.c_[columns, rows]) * frames.distance_mm[n, rows, columns, None]
        )
        off_mm = np.abs(cornea.level_mm2(points_mm)[n]).min(axis=0) / (2 * 7.8)
        assert np.quantile(off_mm, 0.95) < 0.002


def test_a_glint_shows_exactly_where_it_has_a_label(scene):
    frames = render_frames(scene({"people.blinks": 0.4}), range(60), masks=True)
    labelled = np.isfinite(frames.labels.glint_px[..., 0]).sum(axis=(1, 2))
    assert [ndimage.label(mask == Part.GLINT)[1] for mask in frames.masks] == labelled.tolist()
    assert set(labelled) == {0, 1, 2}

    shut = (frames.labels.lid_opening_mm < 1e-9).all(axis=1)
    assert shut.any()
    assert frames.masks[shut].max() == Part.SKIN
    assert np.isnan(frames.labels.pupil_px[shut]).all()


def test_the_lower_lid_leaves_the_pupil_in_view_on_a_downward_gaze(scene):
    level = {"rig.camera_pitch_deg": 0, "head.pitch_deg": 0, "targets.pitch_deg": -35}
    assert np.isnan(label_frames(scene(level), range(500)).pupil_px).mean() < 0.1


def test_a_coaxial_glint_marks_the_cornea_centre_in_each_windows_own_camera(scene):
    labels = label_frames(scene({"people.eyes": "ideal"}, name="nir"), range(100))
    camera = Camera(labels.focal_px[:, None], labels.centre_px[:, None])
    seen = np.isfinite(labels.glint_px[:, :, 0, 0])
    assert seen.mean() > 0.7
    assert_allclose(labels.glint_px[:, :, 0][seen], camera.project(labels.cornea_centre_mm)[seen])
    assert np.abs(labels.detection_px.mean(axis=1) - (574.5, 149.5)).max() < 50
