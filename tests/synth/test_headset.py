"""A camera that is fixed to the head, close to one eye."""

import cv2
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal
from scipy import ndimage

from commands import gazerig
from gazerig.geometry import LEFT, RIGHT, Camera, Ray, unit
from gazerig.geometry.vectors import dot, norm
from gazerig.studies.evaluating import evaluate
from gazerig.synth import InputError, Part, Scene, label_frames, render_crops, render_frames
from gazerig.synth.recordings import Recordings

FISHEYE = [0.06, -0.02, 0.01, -0.002]
TWO_LIGHTS = {"rig.lights_mm": [[-9, 0, 0], [9, 0, 0]], "rig.exposure": 0.6}
RIGS = {
    "built in": {},
    "right eye, wide lens": {
        "headset.eye": "right",
        "rig": {"fisheye": False, "distortion": [-0.2, 0.04, 0, 0, 0], "camera_yaw_deg": 10},
        **TWO_LIGHTS,
    },
    "20 mm": {
        "headset.distance_mm": 20,
        "rig": {"focal_px": 300, "focus_mm": 21, "distortion": FISHEYE},
        **TWO_LIGHTS,
    },
    "100 mm": {
        "headset.distance_mm": 100,
        "rig": {"focal_px": 1500, "focus_mm": 100, "lights_mm": [[-30, 0, 0], [30, 0, 0]]},
    },
    "60° aside": {"rig": {"camera_yaw_deg": -60, "camera_pitch_deg": 0}, **TWO_LIGHTS},
}


@pytest.fixture
def headset(scene):
    return lambda changes=None: scene(changes, noise=False, name="headset")


def test_the_fisheye_is_opencvs():
    camera = Camera((400, 410), (320, 200), FISHEYE, fisheye=True)
    points = np.random.default_rng(0).normal((0, 0, 30), (25, 25, 3), (200, 3))
    theirs, _ = cv2.fisheye.projectPoints(
        points[None], np.zeros(3), np.zeros(3), camera.matrix, np.array(FISHEYE)
    )
    assert_allclose(camera.project(points), theirs[0], atol=1e-6)
    assert_allclose(camera.unproject(theirs[0]), unit(points), atol=1e-8)
    assert_allclose(camera.unproject([320, 200]), [0, 0, 1])
    assert np.isnan(camera.unproject([2000, 200])).all()


@pytest.mark.parametrize("rig", RIGS)
def test_labels_agree_with_pixels(headset, rig):
    scene = headset(RIGS[rig])
    frames, (side,) = render_frames(scene, range(16), masks=True), scene.headset.sides
    glint_gaps_px, rim_gaps_px = [], []
    for n, mask in enumerate(frames.masks):
        blobs, _ = ndimage.label(mask == Part.GLINT)
        glints_px = frames.labels.glint_px[n, side]
        for at_px in glints_px[np.isfinite(glints_px[:, 0])]:
            blob = blobs[round(at_px[1]), round(at_px[0])]
            assert blob
            glint_gaps_px.append(norm(np.argwhere(blobs == blob).mean(axis=0)[::-1] - at_px))
        to_pupil, to_iris = (
            ndimage.distance_transform_edt(mask != p) for p in (Part.PUPIL, Part.IRIS)
        )
        rim = np.nan_to_num(frames.labels.pupil_outline_px[n, side]).T[::-1]
        outside, inside = (ndimage.map_coordinates(d, rim, order=1) for d in (to_pupil, to_iris))
        rim_gaps_px += list((outside - inside)[np.maximum(outside, inside) < 4])
    assert len(glint_gaps_px) > 5
    assert np.median(glint_gaps_px) < 0.25
    assert len(rim_gaps_px) > 80
    assert np.median(np.abs(rim_gaps_px)) < 0.6
    assert np.isnan(frames.labels.detection_px[:, 1 - side]).all()


def test_each_of_32_glints_is_labelled_with_its_own_light(headset):
    angle = np.arange(32) * np.pi / 16
    lights_mm = np.stack([16 * np.cos(angle), 12 * np.sin(angle) - 8, 0 * angle + 8], axis=-1)
    scene = headset({"rig.lights_mm": lights_mm.tolist(), "people.eyes": "ideal"})
    labels = label_frames(scene, range(10))
    rays = scene.rig.camera.unproject(labels.glint_px[:, LEFT])
    centre_mm, radius_mm = labels.cornea_centre_mm[:, :1], labels.cornea_radius_mm[:, :1]
    reach_mm = dot(rays, centre_mm)
    reach_mm -= np.sqrt(radius_mm**2 - dot(centre_mm, centre_mm) + reach_mm**2)
    normal = unit((point_mm := rays * reach_mm[..., None]) - centre_mm)
    misses_mm = Ray(point_mm, rays - 2 * dot(rays, normal)[..., None] * normal).miss_mm(lights_mm)
    assert np.isfinite(misses_mm).mean() > 0.8
    assert np.nanmax(misses_mm) < 1e-3


def test_light_falls_off_from_a_near_lamp(headset):
    def tones(light_mm):
        rig = {"lights_mm": [light_mm], "tone_curve": 0, "exposure": 0.3, "glints": False}
        frames = render_frames(headset({"rig": rig}), [0], masks=True, distance=True)
        return frames.images[0].astype(float), frames

    (near, frames), (far, _) = tones([0, 0, 0]), tones([0, 0, -3000])
    skin = (frames.masks[0] == Part.SKIN) & (far > 30)
    slope, _ = np.polyfit(np.log(frames.distance_mm[0][skin]), np.log(near / far.clip(1))[skin], 1)
    assert -3 < slope < -1.7  # the inverse square, and skin that turns away


def test_defocus_differs_across_a_frame(headset):
    def sharpness(focus_mm):
        rig = {"aperture_mm": 3, "focus_mm": focus_mm, "camera_pitch_deg": 40, "exposure": 0.5}
        frames = render_frames(headset(TWO_LIGHTS | {"rig": rig}), [0], masks=True, distance=True)
        detail = cv2.Laplacian(cv2.GaussianBlur(np.float32(frames.images[0]), (0, 0), 1), -1) ** 2
        zones = [np.abs(frames.distance_mm[0] - mm) < 1.5 for mm in (27, 36)]
        return np.array([detail[zone & (frames.masks[0] == Part.SKIN)].mean() for zone in zones])

    near_gain, far_gain = sharpness(27) / sharpness(36)
    assert near_gain > 1.5 > 1 / 1.5 > far_gain


def test_the_fit_is_each_persons_and_the_slip_is_as_far_as_it_says(headset):
    def eyes_mm(**keys):
        changes = {f"headset.{key}": value for key, value in keys.items()}
        scene = headset(changes | {"people.frames_each": 2})
        return label_frames(scene, range(400)).eyeball_centre_mm[:, LEFT]

    fitted, perfect = eyes_mm(fit_mm=1.2), eyes_mm(fit_mm=0)
    assert np.ptp(perfect, axis=0).max() < 1e-9
    assert_array_equal(fitted[::2], fitted[1::2])
    assert (fitted - perfect).std() == pytest.approx(1.2, rel=0.1)
    slipped = eyes_mm(fit_mm=1.2, slip_mm=3) - fitted
    assert_allclose(norm(slipped), 3)
    assert norm(slipped.mean(axis=0)) < 0.4


@pytest.mark.parametrize(
    ("changes", "problem"),
    [
        ({"headset.distance_mm": 15}, "headset.distance_mm"),
        ({"rig.camera_pitch_deg": 65}, "off the eye's axis"),
        ({"headset.fit_mm": 4}, "out of the frame"),
        ({"rig.lights_mm": [[0, 0, 0], [0, 0, 40]]}, "40.0\\] is -7 mm in front"),
        ({"rig.lights_mm": [[1, 1, 1]] * 33}, "rig.lights_mm"),
        ({"rig.focal_px": 150}, "within 88°"),
        ({"people.spectacles": 0.5}, "spectacles"),
        ({"rig.distortion": [0.1, 0, 0, 0, 0]}, "four coefficients"),
    ],
)
def test_a_headset_that_cannot_be_drawn_is_refused(changes, problem):
    with pytest.raises(InputError, match=problem):
        Scene.load("headset", changes)


def test_the_network_refuses_a_headset_by_name(headset, tmp_path):
    (tmp_path / "mine.toml").write_text('scene = "headset"\n[arms.mine]\n')
    for command in (("train", "headset"), ("study", tmp_path / "mine.toml")):
        result = gazerig(*command, "--out", tmp_path / "out")
        assert "network of Lindén et al. needs a face" in result.output
        assert not (tmp_path / "out").exists()
    with pytest.raises(InputError, match="needs a face"):
        render_crops(headset(), [0])


def test_a_fisheye_dataset_resumes_and_its_camera_file_gives_the_rig_back(tmp_path):
    render = ("render", "headset", f"--set=rig.distortion={FISHEYE}", "--out", tmp_path / "a")
    for count in (1, 2):
        assert (result := gazerig(*render, "--count", count)).exit_code == 0, result.output
    recordings = Recordings.open(tmp_path / "a")
    glints_px = recordings.points("iris", "_px")
    assert np.isnan(glints_px[:, RIGHT]).all()
    iris_px = recordings.cameras[0].project(recordings.points("iris", "_mm"))
    assert_allclose(iris_px[:, LEFT], glints_px[:, LEFT], atol=1e-3)
    assert "left_glint7_x_px" in pd.read_csv(tmp_path / "a/labels.csv")
    assert gazerig("preview", tmp_path / "a", "--out", tmp_path / "a.png").exit_code == 0

    assert "needs a face" in gazerig("train", tmp_path / "a", "--out", tmp_path / "m").output

    file = {"rig.camera_file": str(tmp_path / "a/camera.yml")}
    assert list(Scene.load("headset", file | {"rig.fisheye": True}).rig.distortion) == FISHEYE
    with pytest.raises(InputError, match=r"set rig\.fisheye = true"):
        Scene.load("headset", file)


def test_predictions_for_a_headset_are_scored_on_its_one_eye(tmp_path):
    assert gazerig("render", "headset", "--count=3", "--out", tmp_path / "data").exit_code == 0
    labels = pd.read_csv(tmp_path / "data/labels.csv", index_col="image")
    axes = labels.filter(like="left_visual_axis")
    axes.rename(columns=lambda name: name.replace("visual_axis", "direction")).to_csv(
        tmp_path / "a.csv"
    )
    angles = labels[["left_pitch_deg", "left_yaw_deg"]]
    angles.set_axis(["pitch_deg", "yaw_deg"], axis=1).to_csv(tmp_path / "b.csv")
    results = evaluate(
        tmp_path / "data", [tmp_path / "a.csv", tmp_path / "b.csv"], tmp_path / "out"
    )
    for run in results.runs:
        assert_allclose(run.errors["angle_error_deg"], np.zeros(3), atol=1e-3)
