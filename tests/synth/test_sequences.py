"""Poses that are given, and the ones that a scene makes for itself."""

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from PIL import Image, ImageSequence
from scipy import ndimage
from scipy.spatial.transform import Rotation

from commands import contents, gazerig
from gazerig.geometry import Ray, angle_between_deg
from gazerig.geometry.rotations import head_rotation
from gazerig.synth import InputError, Part, Scene, label_frames, render_frames
from gazerig.synth.people.poses import draw_poses

POSES = pd.DataFrame(
    {
        "time_s": [0, 0.01, 0.025],
        "target_x_mm": [-100, 0, 120.5],
        "target_y_mm": [-50, -100, -200],
        "target_z_mm": [0, 30, -200],
        "head_x_mm": [0, 10, -20],
        "head_y_mm": [5, 0, -5],
        "head_z_mm": [600, 650, 700],
        "head_yaw_deg": [0, 8, -12],
        "head_pitch_deg": [-5, 0, 3],
        "head_roll_deg": [0, 2, -3],
        "pupil_diameter_mm": [2.5, 4, 7],
        "lid_closure": [0, 0.5, 1],
    }
)
SMALL = ["--set=rig.image_px=[300,100]", "--set=rig.focal_px=1000"]
RATE_HZ = 500


@pytest.fixture(scope="module")
def minutes():
    """Two minutes of one person, with a still head."""
    changes = {"sequence.frame_rate_hz": RATE_HZ, "collection.head_movement": 0}
    poses = draw_poses(Scene.load("nir", changes | {"people.frames_each": 10**6}), range(60_000))
    axis = poses.visual_axis[:, 0]
    return poses.trace.table.assign(
        speed=[*angle_between_deg(axis[1:], axis[:-1]) * RATE_HZ, 0]
    ), axis


def spells(table, event):
    return [part for (part,) in ndimage.find_objects(ndimage.label(table["event"] == event)[0])]


def test_exactly_the_given_poses_are_drawn():
    scene = Scene.load("nir", {"people.frames_each": 1})
    frames = render_frames(scene, range(3), poses=POSES, masks=True)
    labels, targets_mm = frames.labels, POSES.filter(like="target").to_numpy()[:, None]
    assert Ray(labels.cornea_centre_mm, labels.visual_axis).miss_mm(targets_mm).max() < 1e-3
    assert_allclose(labels.head_mm, POSES.filter(regex="head.*mm"))
    turn = scene.rig.cam_from_room @ head_rotation(*POSES.filter(like="deg").to_numpy().T)
    assert_allclose(
        Rotation.from_rotvec(labels.head_rotation_deg, True).as_matrix(), turn, atol=1e-9
    )
    assert_allclose(labels.pupil_diameter_mm[:, 0], POSES["pupil_diameter_mm"])
    assert_array_equal(labels.time_s, POSES["time_s"])
    assert_array_equal(labels.person, 0)
    shown = (frames.masks > Part.SKIN).sum(axis=(1, 2))
    assert shown[0] > 1.5 * shown[1] > shown[2] == 0


def test_what_is_left_out_is_held_but_the_noise(scene):
    poses = {"lid_closure": [0, 0], "head_yaw_deg": [3, 3]}
    quiet, noisy = (
        render_frames(
            scene({"people.blinks": 1, "rig.room_light": 0.3}, noise), range(2), poses=poses
        )
        for noise in (False, True)
    )
    assert_array_equal(*quiet.images)
    assert (noisy.images[0] != noisy.images[1]).mean() > 0.5
    assert quiet.labels.lid_opening_mm.min() > 4
    held, drawn = (draw_poses(scene(), [0], given=each) for each in ({"time_s": [0]}, None))
    assert_allclose(held.head.cam_from_head, drawn.head.cam_from_head, atol=1e-9)


@pytest.mark.parametrize(
    ("column", "value", "problem"),
    [
        ("head_z_mm", 0.65, "200 to 3000 mm"),
        ("head_yaw_deg", 70, "aside"),
        ("head_roll_deg", 60, "outside the frame"),
        ("target_z_mm", 900, "behind the eyes"),
        ("target_x_mm", 9000, "behind the eyes|socket"),
        ("pupil_diameter_mm", 12, "pupil_diameter_mm must be"),
        ("lid_closure", 50, "lid_closure must be from 0 to 1"),
        ("target_y_mm", np.nan, "target_y_mm is empty"),
        ("time_s", 0, "no later"),
    ],
)
def test_a_pose_that_cannot_be_drawn_is_refused_with_its_line(tmp_path, column, value, problem):
    poses = POSES.astype(float)
    poses.loc[1, column] = value
    poses.to_csv(tmp_path / "trace.csv", index=False)
    with pytest.raises(InputError, match=f"trace.csv, line 3: .*({problem})"):
        label_frames(Scene.load("nir"), range(3), poses=tmp_path / "trace.csv")
    result = gazerig("render", "nir", "--poses", tmp_path / "trace.csv", "--out", tmp_path / "out")
    assert result.exit_code == 2
    assert not (tmp_path / "out").exists()


def test_a_misspelt_column_is_refused_and_a_lone_one_is_read(tmp_path):
    for name in ("head_yaw", "gaze_pitch_deg", "left_lid_closure"):
        with pytest.raises(InputError, match=f"{name} is unknown"):
            label_frames(Scene.load("nir"), [0], poses={"valid": [1], name: [5]})
    (tmp_path / "trace.csv").write_text("Pupil diameter (mm)\n3,5\n4,25\n")
    labels = label_frames(Scene.load("nir"), [0, 1], poses=tmp_path / "trace.csv")
    assert_allclose(labels.pupil_diameter_mm[:, 0], [3.5, 4.25])


def test_a_dataset_of_poses_resumes_with_the_same_ones_alone(tmp_path):
    POSES.to_csv(trace := tmp_path / "trace.csv", index=False)
    render = ("render", "nir", *SMALL, "--out", out := tmp_path / "out")
    assert gazerig(*render, "--poses", trace, "--count=2").exit_code == 0
    assert gazerig(*render, "--poses", trace).exit_code == 0
    names = ["time_s", "target_x_mm", "head_z_mm", "lid_closure"]
    assert_allclose(pd.read_csv(out / "labels.csv")[names], POSES[names])
    before = contents(out)
    POSES.assign(lid_closure=0).to_csv(trace, index=False)
    assert "files.poses" in gazerig(*render, "--poses", trace).output
    assert "files" in gazerig(*render, "--count=3").output
    assert contents(out) == before


def test_saccades_peak_as_peoples_do(minutes):
    table, axis = minutes
    parts = spells(table, "saccade")
    sizes_deg = [angle_between_deg(axis[part.start - 1], axis[part.stop]) for part in parts]
    peaks = np.array([table["speed"][part].max() for part in parts])
    order = np.argsort(sizes_deg)
    # Means and SDs of 100 people, from the normative study in PMC6143243.
    found = np.interp([5, 15, 30], np.sort(sizes_deg), peaks[order])
    assert (np.abs(found - [213, 352, 455]) < np.array([29, 50, 67]) / 2).all()


def test_fixations_drift_pursuit_is_slow_and_blinks_are_brief(minutes):
    table, _ = minutes
    speeds = table.groupby("event")["speed"]
    assert 0.3 < speeds.median()["fixation"] < 1.5
    assert 3 < speeds.median()["pursuit"] < speeds.quantile(0.99)["pursuit"] < 32
    assert speeds.quantile(0.98)["fixation"] < 3
    assert 0.2 < np.median([p.stop - p.start for p in spells(table, "fixation")]) / RATE_HZ < 0.4
    blinks = spells(table, "blink")
    assert 8 < len(blinks) / 2 < 25  # a minute
    assert all(table["lid_closure"][part].max() == 1 for part in blinks[:-1])
    assert table["lid_closure"][table["event"] != "blink"].max() == 0
    assert table["pupil_diameter_mm"].std() > 0.3
    assert table["pupil_diameter_mm"].diff().abs().max() * RATE_HZ < 1.5


def test_any_batch_and_any_rate_sample_the_same_movements():
    def labels(rate_hz, indices):
        changes = {"sequence.frame_rate_hz": rate_hz, "people.frames_each": 20 * rate_hz}
        return label_frames(Scene.load("webcam", changes), indices)

    slow, fast = labels(10, range(400)), labels(40, [1596, 4, 800])
    for name in ("visual_axis", "head_mm", "lid_opening_mm", "time_s"):
        assert_allclose(getattr(fast, name), getattr(slow, name)[[399, 1, 200]], atol=1e-6)
    assert 0 < np.abs(np.diff(slow.head_mm[:200], axis=0)).max() < 15


def test_a_preview_moves_at_the_speed_of_life(tmp_path):
    for _ in range(2):  # it may replace its own
        result = gazerig("preview", "nir", *SMALL, "--out", tmp_path / "a.gif")
        assert result.exit_code == 0, result.output
    with Image.open(tmp_path / "a.gif") as film:
        assert sum(still.info["duration"] for still in ImageSequence.Iterator(film)) == 3000
    POSES.assign(time_s=[7, 7.5, 7.6]).to_csv(tmp_path / "trace.csv", index=False)
    gazerig(
        "preview", "nir", *SMALL, "--poses", tmp_path / "trace.csv", "--out", tmp_path / "a.gif"
    )
    with Image.open(tmp_path / "a.gif") as film:
        assert [still.info["duration"] for still in ImageSequence.Iterator(film)] == [500, 100, 20]
