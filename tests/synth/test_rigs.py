import re

import numpy as np
import pytest
from numpy.testing import assert_allclose

from gazerig.geometry import Ray
from gazerig.geometry.rotations import FORWARD
from gazerig.synth import InputError, Part, Scene, render_frames
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.screen_file import read_screen

STILL = {f"head.{name}": [0, 0] for name in ("yaw_deg", "pitch_deg", "roll_deg", "x_mm", "y_mm")}


def test_the_nir_screen_stands_on_a_camera_that_is_tilted_up():
    poses = draw_poses(Scene.load("nir"), range(3000))
    x, y, z = poses.target_mm[:, 0].T
    up, toward = (
        -y * np.cos(np.radians(20)) + z * np.sin(np.radians(20)),
        y * np.sin(np.radians(20)) + z * np.cos(np.radians(20)),
    )
    assert_allclose(toward, 0, atol=1e-9)
    assert_allclose([x.min(), x.max(), up.min(), up.max()], [-204.5, 204.5, 0, 256], atol=1)
    assert_allclose(poses.target_mm[:, 0], poses.target_mm[:, 1])
    for own in (
        poses.anatomy.kappa_nasal_deg,
        poses.anatomy.cornea_radius_mm,
        poses.anatomy.pupil_depth_mm,
    ):
        assert (own[:, 0] != own[:, 1]).all()


def test_eyes_turn_by_listings_law():
    """Every turn from the primary position is about an axis at right angles to it."""
    poses = draw_poses(Scene.load("nir"), range(100))
    primary = Scene.load(
        "nir",
        STILL
        | {
            "targets.layout": "planes",
            "targets.yaw_deg": [0, 0],
            "targets.pitch_deg": [0, 0],
            "targets.depths_mm": [-90_000],
        },
    )
    turns = poses.head_from_eye @ draw_poses(primary, [0]).head_from_eye.mT
    torsion = turns[..., 1, 0] - turns[..., 0, 1]
    assert np.abs(turns[..., 2, 0]).max() > 0.3
    assert_allclose(torsion, 0, atol=1e-3)


def test_a_lattice_is_visited_in_reading_order_on_a_screen_of_any_pose():
    changes = {
        "targets.lattice": [3, 2],
        "targets.scatter": False,
        "screen.yaw_deg": 15,
        "screen.pitch_deg": 10,
        "screen.roll_deg": 30,
    }
    scene = Scene.load("nir", changes)
    poses = draw_poses(scene, range(7))
    places = scene.screen.in_camera(scene.rig).point_px(
        Ray(poses.cornea_centre_mm, poses.visual_axis)
    )
    expected = [[x, y] for y in (-0.4, 0.4) for x in (-0.4, 0, 0.4)]
    assert_allclose(places[:, 0], [*expected, expected[0]], atol=1e-6)


def test_screen_and_camera_angles_mean_what_they_say():
    def screen(**pose):
        scene = Scene.from_tables({"screen": pose})
        return scene.screen.in_camera(scene.rig)

    assert screen().across_mm[0] < 0  # the viewer's right is the image's left
    assert -screen(yaw_deg=10).plane.normal[0] > 0
    assert screen(pitch_deg=10).down_mm[2] > 0  # the bottom edge comes toward the viewer
    assert screen(roll_deg=10).across_mm[1] > 0  # the viewer's right end drops

    def room_from_cam(**rig):
        return Scene.from_tables({"rig": rig | {"image_px": [1150, 900]}}).rig.cam_from_room.T

    assert (room_from_cam(camera_yaw_deg=10) @ -FORWARD)[0] > 0
    assert (room_from_cam(camera_pitch_deg=10) @ -FORWARD)[1] < 0
    assert room_from_cam(camera_roll_deg=10)[1, 0] > 0


def test_a_turned_and_leaning_screen_has_a_level_top_edge(tmp_path):
    keys = "size_px = [1440, 900]\nsize_mm = [400, 250]\ncentre_mm = [0, -128, 0]\n"
    keys += "yaw_deg = 14\npitch_deg = 9\ncamera_pitch_deg = 0\n"
    (tmp_path / "screen.toml").write_text(keys)
    screen, yaw = read_screen(tmp_path), np.radians(14)
    assert_allclose(screen.across_mm, [-400 * np.cos(yaw), 0, 400 * np.sin(yaw)], atol=1e-9)
    assert screen.down_mm[1] == pytest.approx(250 * np.cos(np.radians(9)))

    (tmp_path / "screen.toml").write_text(keys + "camera_yaw_deg = 14\ncamera_roll_deg = 180")
    assert_allclose(read_screen(tmp_path).across_mm, [400, 0, 0], atol=1e-9)


def test_a_lens_that_folds_in_the_corners_serves_while_no_eye_is_there():
    webcam = {"focal_px": 500, "image_px": [640, 360], "distortion": [0.05, 0.2, 0, 0, -1.4]}
    rig = webcam | {"read_noise_grey": 0, "shot_noise_grey": 0}
    scene = Scene.from_tables({"rig": rig, "head": {"distance_mm": 400, "x_mm": 90}})
    assert np.isnan(scene.rig.camera.unproject([0, 0])).all()
    frames = render_frames(scene, range(4), masks=True)
    for mask, pupils_px in zip(frames.masks, frames.labels.pupil_px, strict=True):
        seen_px = np.argwhere(np.isin(mask, [Part.PUPIL, Part.GLINT]))[:, ::-1]
        assert_allclose(seen_px.mean(axis=0)[1], pupils_px.mean(axis=0)[1], atol=1)
        assert np.linalg.norm(seen_px[:, None] - pupils_px, axis=-1).min(axis=1).max() < 6
        assert not mask[:, :200].any()
    with pytest.raises(InputError, match="folds"):
        scene.changed({"head.x_mm": 210, "head.y_mm": 100, "head.yaw_deg": 0})


def test_a_volume_is_filled_and_counted_in_thirds():
    poses = draw_poses(Scene.load("supplement", {"targets.layout": "volume"}), range(3000))
    assert_allclose(np.histogram(poses.target_mm[..., 2], 6, (-300, 300))[0], 1000, rtol=0.1)
    assert_allclose(np.unique(poses.target_depth_mm), [-200, 0, 200])
    assert np.abs(poses.target_mm[..., 2] - poses.target_depth_mm).max() <= 100


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        ({"head.yaw_deg": [-60, 60]}, "within 50°"),
        ({"rig.camera_pitch_deg": 60}, "within 50°"),
        ({"rig.lights_mm": [[0, 0, 0]] * 33}, "rig.lights_mm: "),
        ({"rig.lights_mm": [[0, 0, 700]]}, "rig.lights_mm: 700 is behind the eyes"),
        ({"rig.follow_eyes": False}, "rig.image_px: an eye would fall outside"),
        ({"rig.image_px": [9000, 300]}, "rig.image_px: should be less than or equal to 4096"),
        ({"rig.distortion": [0.1, 0.2]}, "rig.distortion: give 4, 5, 8 or 12"),
        ({"rig.distortion": [-9, 0, 0, 0]}, "rig.distortion: the lens model folds"),
        ({"screen.centre_mm": [0, 0, 900]}, "screen.centre_mm"),
        ({"screen.size_mm": [3000, 256]}, "an eye would have to turn"),
        ({"targets.layout": "volume"}, "targets.depths_mm: a volume needs two depths"),
        ({"head.x_mm": [0, 600]}, "head.x_mm"),
    ],
)
def test_a_rig_that_cannot_be_drawn_is_refused(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Scene.load("nir", changes)
