"""Room light, real faces and a webcam's processing."""

import json

import cv2
import numpy as np
import pytest
import tomli_w
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from commands import gazerig
from gazerig.common.folders import write_marker
from gazerig.geometry import PAPER_CROPS, RIGHT, normalise, warp_crop
from gazerig.geometry.rotations import direction_from_angles
from gazerig.synth import Part, Scene, label_frames, render_crops, render_frames
from gazerig.synth.kernel.records import Colour, Lamp, Vec
from gazerig.synth.people.faces import REAL, FaceDraws
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.stage import Stage, room

RAW = {"rig.tone_curve": 0, "rig.motion_blur_px": 0, "rig.jpeg_quality": 100}
CLOSE = {"rig.follow_eyes": True, "rig.image_px": [400, 240], "rig.focal_px": 1800}
FACING = {f"head.{name}": 0 for name in ("x_mm", "y_mm", "yaw_deg", "pitch_deg", "roll_deg")}
AHEAD = {"targets": {"layout": "planes", "yaw_deg": 0, "pitch_deg": 0}}


@pytest.fixture
def webcam(scene):
    return lambda changes=None: scene(CLOSE | (changes or {}), noise=False, name="webcam")


@pytest.fixture
def under_one_lamp(webcam, monkeypatch):
    """Six people who face the camera, in a room that is dark but for one white lamp."""

    def draw(yaw_deg, pitch_deg, colour=(1, 1, 1), **changes):
        lamp = Lamp(Vec(*direction_from_angles(yaw_deg, pitch_deg)), Colour(*colour), 0.08)
        lit = room.DARK._replace(share=1.0, eye_gloss=0.02, lamp=lamp)
        monkeypatch.setattr("gazerig.synth.stage.draw_room", lambda *_: lit)
        fixed = {"people.spectacles": 0, "rig.exposure": 1, "head.distance_mm": 500}
        return render_frames(webcam(RAW | FACING | AHEAD | fixed | changes), range(6), masks=True)

    return draw


def near(frames, points_px, reach=3):
    """The mean tone about one point in each frame."""
    pairs = zip(frames.images, points_px.tolist(), strict=True)
    return np.array([cv2.getRectSubPix(i, (reach, reach), at).mean() for i, at in pairs])


def test_visible_light_has_no_glint_at_the_lens_unless_it_is_asked_for(scene):
    def share_with_glints(changes):
        labels = label_frames(scene({"rig.spectrum": "visible"} | changes), range(20))
        return np.isfinite(labels.glint_px).mean()

    assert share_with_glints({}) == 0
    assert share_with_glints({"rig.room_light": 0}) > 0.5
    assert share_with_glints({"rig.lights_mm": [[60, 0, 0]]}) > 0.5


def test_the_room_changes_with_each_frame_and_changes_no_geometry(webcam):
    still = webcam(FACING | AHEAD | {"people.frames_each": 30, "rig.exposure": 1})
    lit = render_frames(still, range(30))
    left, right = (near(lit, lit.labels.detection_px[:, side] + (0, 60)) for side in (0, 1))
    assert np.log(left / right).min() < -0.2 < 0.2 < np.log(left / right).max()
    unlit = label_frames(still.changed({"rig.room_light": 0}), range(30))
    assert_array_equal(lit.labels.iris_outline_px, unlit.iris_outline_px)


def test_daylight_takes_its_share_from_an_infrared_rig(scene):
    dark, mixed = (
        render_frames(scene({"rig.room_light": share}, False, "nir"), range(4), masks=True)
        for share in (0, 0.7)
    )
    pupil = dark.masks == Part.PUPIL
    assert mixed.images[pupil].mean() < 0.5 * dark.images[pupil].mean()
    assert mixed.images.ndim == 3


def test_the_nose_and_the_brow_cast_shadows(under_one_lamp):
    """Each place faces the lamp in both pictures, so only a shadow can darken it."""
    front, aside, above = under_one_lamp(0, 0), under_one_lamp(65, 0), under_one_lamp(0, 72)
    eyes_px = front.labels.detection_px
    beside_nose = 0.3 * eyes_px[:, 0] + 0.7 * eyes_px[:, 1] + (-20, 105)
    assert np.median(near(aside, beside_nose) / near(front, beside_nose)) < 0.05
    assert np.median(near(aside, eyes_px[:, 0] + (0, 70))) > 40
    upper_lid = eyes_px[:, 0] - (0, 36)
    assert (near(above, upper_lid) / near(front, upper_lid)).min() < 0.35


def test_the_upper_lid_shades_the_top_of_the_eye(under_one_lamp):
    def top_over_bottom(frames):
        rows = np.arange(frames.masks.shape[1])[:, None] - frames.labels.iris_px[:, :1, 1:]
        top, bottom = ((frames.masks == Part.SCLERA) & side for side in (rows < 0, rows > 6))
        return frames.images[top].mean() / frames.images[bottom].mean()

    assert top_over_bottom(under_one_lamp(0, 35)) < 0.7 * top_over_bottom(under_one_lamp(0, 0))


def test_a_lamp_shows_in_the_cornea_in_its_colour_where_a_mirror_puts_it(under_one_lamp):
    frames = under_one_lamp(24, -10, (1, 0.3, 0.3), **{"people.eyes": "ideal"})
    labels, toward = frames.labels, direction_from_angles(24, -10)
    for n, camera in enumerate(frames.cameras):
        centre_mm = labels.cornea_centre_mm[n, 0]
        normal = toward - centre_mm / np.linalg.norm(centre_mm)
        point_mm = centre_mm + labels.cornea_radius_mm[n, 0] * normal / np.linalg.norm(normal)
        red = np.where(
            np.isin(frames.masks[n], (Part.IRIS, Part.PUPIL)), frames.images[n, ..., 0], 0
        )
        red[:, :200] = 0
        spot = np.argwhere(red > 0.8 * red.max()).mean(axis=0)
        assert_allclose(spot[::-1], camera.project(point_mm), atol=1)
        row, column = spot.round().astype(int)
        assert frames.images[n, row, column, 0] > 2 * int(frames.images[n, row, column, 1])


def test_spectacles_mirror_the_room_and_their_rims_may_cross_the_eye(under_one_lamp, webcam):
    behind = under_one_lamp(0, -25, **{"people.spectacles": 1})
    bare = under_one_lamp(0, -25)
    brighter = behind.images[..., 0].astype(int) - bare.images[..., 0] > 40
    assert (brighter & (behind.masks == Part.SKIN)).sum() > 500
    assert (brighter & (behind.masks == Part.SPECTACLES)).sum() > 20

    def crossed(faces):
        worn = webcam({"people.spectacles": 1, "people.faces": faces, "head.pitch_deg": -8})
        frames = render_frames(worn, range(40), masks=True)
        columns, rows = frames.labels.iris_outline_px[:, 0].round().astype(int).transpose(2, 0, 1)
        return (
            (frames.masks[np.arange(40)[:, None], rows, columns] == Part.SPECTACLES).any(1).mean()
        )

    assert crossed("plain") < 0.05 < 0.15 < crossed("real")


def test_hoods_and_folds_narrow_the_opening_and_lids_follow_gaze_as_measured(webcam):
    def lids(pitch_deg):
        looking = webcam(FACING | AHEAD | {"targets.pitch_deg": pitch_deg})
        poses = draw_poses(looking, range(2000))
        return Stage(looking, poses).lids, FaceDraws(looking.people, poses.person)

    ahead, features = lids(0)
    opening_mm = (ahead.upper + ahead.lower).mean(axis=1)
    hood, fold = features.degree_of("hood"), features.degree_of("epicanthic fold")
    assert opening_mm[hood > 0.7].mean() < opening_mm[(hood == 0) & (fold == 0)].mean() - 0.5
    assert ahead.half_width[fold == 1].mean() < ahead.half_width[fold == 0].mean() - 0.7
    down, _ = lids(-40)
    narrowing_mm = opening_mm.mean() - (down.upper + down.lower).mean()
    assert narrowing_mm == pytest.approx(9.7 - 6.4, abs=0.3)  # Read et al., 2006


def test_the_tone_curve_is_a_square_root_of_the_light(webcam):
    dim, bright = (
        render_frames(webcam(RAW | {"rig.tone_curve": 1, "rig.exposure": gain}), [0]).images
        for gain in (0.1, 0.4)
    )
    assert bright.mean() / dim.mean() == pytest.approx(2, abs=0.02)


def test_motion_blur_smears_one_way_and_moves_nothing(webcam):
    sharp, smeared = (
        render_frames(webcam(RAW | {"rig.motion_blur_px": px}), range(12)).images[..., 1]
        for px in (0, 20)
    )
    kept = np.array([np.diff(1.0 * smeared, axis=a).var((1, 2)) for a in (1, 2)])
    kept /= [np.diff(1.0 * sharp, axis=a).var((1, 2)) for a in (1, 2)]
    assert kept.min() < 0.5
    assert np.abs(kept[0] - kept[1]).max() > 0.15
    for axis in (1, 2):
        gaps = [(np.roll(1.0 * smeared, px, axis) - sharp).std((1, 2)) for px in (-1, 0, 1)]
        assert (np.argmin(gaps, axis=0) == 1).all()


def test_compression_leaves_blocks_of_eight_pixels(webcam):
    def edge_over_inside(quality):
        images = render_frames(webcam(RAW | {"rig.jpeg_quality": quality}), range(4)).images
        steps = np.abs(np.diff(images.astype(int), axis=2))
        return steps[:, :, 7::8].mean() / steps[:, :, 3::8].mean()

    assert edge_over_inside(100) < 1.15 < 1.5 < edge_over_inside(20)


def test_direct_crops_are_what_the_processed_frames_give(scene):
    webcam = scene(noise=False, name="webcam")
    crops, frames = render_crops(webcam, range(4)), render_frames(webcam, range(4))
    for n, (image, camera) in enumerate(zip(frames.images, frames.cameras, strict=True)):
        view = normalise(camera, frames.labels.detection_px[n]).eyes[RIGHT]
        warped = warp_crop(image, camera, view, PAPER_CROPS.eye)
        assert np.abs(warped.astype(int) - crops.eyes[n, RIGHT]).mean() < 4
    assert_array_equal(render_crops(webcam, [2]).eyes[0], crops.eyes[2])


def test_a_dataset_is_not_extended_with_another_look(tmp_path, monkeypatch):
    sets = [f"--set={key}={json.dumps(value)}" for key, value in CLOSE.items()]
    render = ("render", "webcam", *sets, "--set=people.frames_each=1", "--out", tmp_path)
    assert gazerig(*render, "--count=12").exit_code == 0
    assert (
        'faces = "real", not' in gazerig(*render, "--count=14", "--set=people.faces=plain").output
    )
    with monkeypatch.context() as patch:  # a change that only some people show
        patch.setattr("gazerig.synth.people.faces.REAL", REAL | {"rim tone": 0.9})
        assert "another renderer" in gazerig(*render, "--count=14").output
    assert gazerig(*render, "--count=14").exit_code == 0


def test_a_colour_dataset_from_before_room_light_keeps_its_lamp(tmp_path):
    render = ("render", "nir", "--set=rig.spectrum=visible", "--out", tmp_path)
    assert gazerig(*render, "--count=2", "--set=rig.room_light=0").exit_code == 0
    recipe = json.loads((tmp_path / "render.json").read_text())
    del recipe["rig"]["room_light"]
    (tmp_path / "render.json").write_text(json.dumps(recipe))
    (tmp_path / "scene.toml").write_text(tomli_w.dumps(Scene.own_keys(recipe)))
    write_marker(tmp_path, "dataset", 3)

    assert Scene.load(tmp_path / "scene.toml").rig.has_glints
    assert "rig.room_light" in gazerig(*render, "--count=3").output
    assert gazerig("render", tmp_path / "scene.toml", "--count=3", "--out", tmp_path).exit_code == 0


def test_the_face_has_no_holes(scene):
    close = {"rig.image_px": [720, 240], "head.distance_mm": [650, 750], "people.faces": "real"}
    for mask in render_frames(scene(close, name="nir"), range(24), seed=1, masks=True).masks:
        face = mask != Part.BACKGROUND
        assert_array_equal(ndimage.binary_fill_holes(face), face)
