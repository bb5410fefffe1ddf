import numpy as np
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from gazerig.geometry import LEFT, RIGHT, angle_between_deg
from gazerig.geometry.vectors import norm, unrotate
from gazerig.synth import InputError, Scene
from gazerig.synth.people.looks import draw_lids
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.streams import Streams

MANY = range(20_000)


def test_people_vary_as_in_the_literature():
    poses = draw_poses(Scene.from_tables({"people": {"frames_each": 1}}), MANY)
    anatomy = poses.anatomy
    for values, mean, sd in [
        (anatomy.interocular_mm, 63, 3.5),
        (anatomy.cornea_radius_mm, 7.84, 0.19),
        (anatomy.pupil_depth_mm, 4.2, 0.3),
        (2 * anatomy.iris_radius_mm, 11.8, 0.5),
        (anatomy.eyeball_radius_mm, 12, 0.4),
        (anatomy.kappa_nasal_deg, 5, 1.5),
        (anatomy.kappa_up_deg, 1.5, 1.2),
        (2 * poses.pupil_radius_mm, 4, 0.7),
        (anatomy.lid_height_mm, 9.7, 1.2),
        (anatomy.lid_width_mm, 27, 1.7),
        (anatomy.lid_outward_mm, 0, 0.8),
        (anatomy.lid_downward_mm, 0, 0.8),
    ]:
        assert values.mean() == pytest.approx(mean, abs=0.03 * sd)
        assert values.std() == pytest.approx(sd, rel=0.03)


def test_the_supplement_has_the_papers_layout(scene):
    poses = draw_poses(scene(), MANY)
    x, y, z = np.moveaxis(poses.visual_axis, -1, 0)
    yaw, pitch = np.degrees(np.arcsin(x)), np.degrees(np.arctan2(-y, -z))
    assert_allclose([yaw.min(), yaw.max(), pitch.min(), pitch.max()], [-40, 40, 0, 40], atol=2.5)
    assert_allclose(norm(poses.eyeball_centre_mm.mean(axis=1)), 650)
    assert_allclose(poses.visual_axis, poses.optical_axis, atol=1e-12)
    assert_allclose(poses.true_ray.origin_mm, poses.iris_mm, atol=1e-9)
    depths, counts = np.unique(poses.target_mm[..., 2].round(6), return_counts=True)
    assert depths.tolist() == [-300, 0, 300]
    assert_allclose(counts / counts.sum(), 1 / 3, atol=0.01)


@pytest.mark.parametrize("shared", [False, True])
def test_vergence_gives_the_depth_away_only_when_the_target_is_shared(scene, shared):
    poses = draw_poses(scene({"targets.shared": shared}), MANY)
    vergence = angle_between_deg(poses.visual_axis[:, LEFT], poses.visual_axis[:, RIGHT])
    correlation = np.corrcoef(vergence, poses.target_depth_mm[:, LEFT])[0, 1]
    assert correlation > 0.8 if shared else abs(correlation) < 0.03


def test_with_kappa_the_visual_axis_meets_the_target():
    poses = draw_poses(Scene.from_tables({"targets": {"layout": "planes"}}), range(0, 20_000, 100))
    assert poses.true_ray.miss_mm(poses.target_mm).max() < 1e-4
    assert_allclose(
        ((poses.true_ray.origin_mm - poses.iris_mm) * poses.optical_axis).sum(-1), 0, atol=1e-9
    )
    kappa = unrotate(poses.head.cam_from_head[:, None], poses.visual_axis - poses.optical_axis)
    nasal, up = np.degrees(kappa.mean(axis=0).T[:2])
    assert_allclose(nasal, [-5, 5], atol=0.4)
    assert_allclose(up, -1.5, atol=0.3)


def test_lids_follow_the_gaze_but_not_exactly(scene):
    def opening_mm(pitch_deg):
        posed = scene(
            {
                "targets.pitch_deg": [pitch_deg] * 2,
                "targets.yaw_deg": [0, 0],
                "people.frames_each": 20,
            }
        )
        lids = draw_lids(posed.people, draw_poses(posed, MANY))
        return (lids.upper + lids.lower)[:, LEFT].reshape(-1, 20)

    assert opening_mm(0).mean() == pytest.approx(9.7, abs=0.15)
    assert opening_mm(-40).mean() == pytest.approx(6.4, abs=0.15)
    assert opening_mm(0).std(axis=1).mean() > 0.3


def test_changing_the_target_planes_changes_no_pose(scene):
    one, three = (
        draw_poses(scene({"targets.depths_mm": d}), range(50)) for d in ([0], [-300, 0, 300])
    )
    assert_allclose(one.optical_axis, three.optical_axis, atol=1e-12)
    assert_array_equal(one.eyeball_centre_mm, three.eyeball_centre_mm)


def test_a_person_recurs_and_no_split_or_seed_shares_one():
    sets = [("train", 0), ("validation", 0), ("test", 0), ("train", 1)]
    people = [
        draw_poses(Scene(), range(300), seed, split).anatomy.interocular_mm for split, seed in sets
    ]
    assert all(len(np.unique(one)) == 3 for one in people)
    assert len(np.unique(people)) == 12


def test_streams_are_uniform_and_independent():
    streams = Streams(0, "train", np.arange(50_000))
    draws = np.column_stack([streams.uniform("a", shape=(2,)), streams.uniform("b")])
    draws = np.column_stack([draws, np.roll(draws[:, 0], 1)])
    assert_allclose(np.corrcoef(draws.T), np.eye(4), atol=0.02)
    assert_allclose(np.histogram(draws[:, 0], 10, (0, 1))[0], 5000, rtol=0.06)


@pytest.mark.parametrize("indices", [[], [-1], [0.5], [[1]], 5])
def test_bad_indices_are_refused(indices):
    with pytest.raises(InputError, match="indices"):
        draw_poses(Scene(), indices)
