"""Frames that come with no eye points: videos, folders and tables."""

import shutil
import tracemalloc
from dataclasses import replace
from fractions import Fraction

import av
import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose, assert_array_equal

from commands import gazerig
from gazerig import Tracker
from gazerig.common.images import encode_png
from gazerig.common.video import Video
from gazerig.geometry import Camera
from gazerig.geometry.vectors import norm
from gazerig.synth import InputError, render_frames
from gazerig.synth.recordings import DETECTIONS
from gazerig.synth.recordings.clips import Clip
from gazerig.synth.scene.camera_file import camera_text
from gazerig.train3d.finder.following import Follower
from gazerig.train3d.model_file import Model
from tracking import CALIBRATING, SCENE, error_deg, recording, write_recording

pytestmark = pytest.mark.filterwarnings("ignore::gazerig.train3d.tracker.UncalibratedWarning")
FIXED = {"rig.follow_eyes": False, "rig.image_px": [1440, 800], "detector.jitter": 0}
FIXED |= {"head.x_mm": [-20, 20], "head.y_mm": [-20, 20], "sequence.frame_rate_hz": 4}
FRAMES, GONE = 24, [9, 10]
SCREEN_TOML = "size_px = [1440, 900]\nsize_mm = [409, 256]\ncentre_mm = [0, -128, 0]\n"
SCREEN_TOML += "camera_pitch_deg = 20\n"


def write_video(path, images, stamps=None, codec="libx264", rotation=0, **options):
    with av.open(path, "w", options=options) as file:
        quality = {"crf": "12", "preset": "ultrafast"} if codec == "libx264" else {}
        stream = file.add_stream(codec, 25, quality)
        stream.cctx.height, stream.cctx.width = images[0].shape
        if rotation:
            stream.set_display_rotation(rotation)
        for stamp, image in zip(stamps or range(len(images)), images, strict=True):
            frame = av.VideoFrame.from_ndarray(image, "gray")
            frame.pts, frame.time_base = stamp, Fraction(1, 25)
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    return path


def static(count):
    return list(np.random.default_rng(0).integers(256, size=(count, 48, 64), dtype=np.uint8))


@pytest.fixture(scope="module")
def filmed(tmp_path_factory):
    """One person, who is gone for two frames. The camera skips some frames' time after the 20th."""
    folder, scene = tmp_path_factory.mktemp("filmed"), SCENE.changed(FIXED)
    frames = render_frames(scene, range(FRAMES), seed=5)
    frames.images[GONE] = 20
    write_video(folder / "a.mkv", frames.images, [*range(20), *range(30, 34)])
    (folder / "cam.yml").write_text(camera_text(scene.rig.camera, np.zeros(5)))
    return folder, frames


def test_the_finder_follows_the_eyes_and_finds_them_again(model, filmed, monkeypatch):
    _, frames = filmed
    follower, searches, guesses = Follower(Model.load(model).finder), [], Follower._guesses
    monkeypatch.setattr(
        Follower, "_guesses", lambda *given: (searches.append(1), guesses(*given))[1]
    )
    for n, (image, true_px) in enumerate(
        zip(frames.images, frames.labels.detection_px, strict=True)
    ):
        if n in GONE:
            with pytest.raises(InputError, match="no eyes were found"):
                follower.find(image, frames.cameras[0])
        else:
            gaps_px = norm(follower.find(image, frames.cameras[0]) - true_px)
            assert gaps_px.max() < 0.07 * norm(true_px[0] - true_px[1])
    assert 3 <= len(searches) < FRAMES / 2


def test_it_looks_for_eyes_at_the_slant_of_its_rig(model, filmed):
    _, frames = filmed
    finder, (x_px, y_px) = Model.load(model).finder, frames.labels.detection_px[0].T
    assert abs(finder.roll_deg.item()) < 1
    finder.roll_deg[0] = 90
    found_px = Follower(finder).find(
        np.rot90(frames.images[0], -1).copy(), Camera(3679, (400, 720))
    )
    assert_allclose(found_px, np.stack([799 - y_px, x_px], axis=-1), atol=25)


def test_found_points_track_about_as_well_as_given_ones_which_win(model):
    tracker, errors_deg = Tracker.load(model), np.zeros(2)
    for person in range(3):
        sets = recording(CALIBRATING, person), recording(SCENE, person, 20)
        bare = [([c._replace(eye_points_px=None) for c in each], at) for each, at in sets]
        for way, (shown, tested) in enumerate((sets, bare)):
            tracker.calibrate(*shown)
            errors_deg[way] += error_deg(tracker, *tested)
    assert errors_deg[1] < 1.15 * errors_deg[0]
    frame, points_px, camera = sets[1][0][0]
    assert list(tracker.predict(frame, None, camera).status) == ["ok", "ok"]
    assert "ok" not in tracker.predict(frame, points_px + np.array([0, 100]), camera).status
    assert list(tracker.predict(0 * frame, None, camera).status) == ["absent", "absent"]


def test_a_video_gives_a_row_for_each_frame_with_its_number_and_time(model, filmed, tmp_path):
    folder, frames = filmed
    shutil.copytree(folder, tmp_path, dirs_exist_ok=True)
    (tmp_path / "screen.toml").write_text(SCREEN_TOML)
    camera = ("--camera", folder / "cam.yml")
    for _ in range(2):  # it may replace its own
        result = gazerig("predict", model, tmp_path / "a.mkv", *camera, "--out", tmp_path / "a.csv")
        assert result.exit_code == 0, result.output
    assert "cut off" not in result.output
    rays = pd.read_csv(tmp_path / "a.csv")
    assert_array_equal(rays["frame"], range(FRAMES))
    assert_allclose(rays["time_s"][[0, 19, 20]], [0, 0.76, 1.2])
    assert set(rays["left_status"][GONE]) == {"absent"}
    is_open = (frames.labels.lid_closure == 0) & ~rays["frame"].isin(GONE)
    assert rays["screen_x_px"][is_open].notna().mean() > 0.9

    data = tmp_path / "data"
    result = gazerig(
        "import", "video", tmp_path / "a.mkv", *camera, "--model", model, "--out", data
    )
    assert "no eyes were found in 2" in result.output
    assert gazerig("predict", model, data, "--out", tmp_path / "b.csv").exit_code == 0
    again = pd.read_csv(tmp_path / "b.csv").drop(columns="image")
    pd.testing.assert_frame_equal(again.drop(GONE), rays.drop(GONE), atol=0.05, rtol=5e-3)


def test_a_folder_is_taken_in_the_order_of_its_numbers(model, filmed, tmp_path):
    folder, frames = filmed
    for name, image in zip(("f10.png", "F9.PNG", "._f1.png"), frames.images, strict=False):
        (tmp_path / name).write_bytes(encode_png(image))
    (tmp_path / "f11.png").write_text("broken")
    gazerig("predict", model, tmp_path, "--camera", folder / "cam.yml", "--out", tmp_path / "a.csv")
    rays = pd.read_csv(tmp_path / "a.csv")
    assert list(rays["image"]) == ["F9.PNG", "f10.png", "f11.png"]
    assert list(rays["left_status"]) == ["ok", "ok", "the image is corrupt"]


def test_a_table_needs_no_eye_points_unless_the_model_has_no_finder(model, tmp_path):
    write_recording(tmp_path, *recording(CALIBRATING, count=18))
    table = pd.read_csv(tmp_path / "labels.csv")
    replace(Model.load(model), finder=None).save(old := tmp_path / "old.safetensors")
    table.drop(columns=DETECTIONS).to_csv(tmp_path / "labels.csv", index=False)
    assert gazerig("calibrate", model, tmp_path, "--out", tmp_path / "me.json").exit_code == 0
    assert "no eye finder" in gazerig("predict", old, tmp_path, "--out", tmp_path / "a.csv").output


@pytest.mark.parametrize(
    ("name", "options"),
    [("a.mkv", {}), ("a.avi", {"codec": "mpeg4"}), ("a.mp4", {"movflags": "faststart"})],
)
def test_a_cut_off_video_gives_the_frames_that_it_has(tmp_path, name, options):
    whole = Video(write_video(tmp_path / name, static(100), **options))
    images = [still.image for still in whole]
    assert (len(images), whole.stated_frames, whole.is_cut_off) == (100, 100, False)
    whole.path.write_bytes(whole.path.read_bytes()[: whole.path.stat().st_size // 2])
    cut = Video(whole.path)
    kept = [still.image for still in cut]
    assert 30 < len(kept) < 60
    assert cut.is_cut_off
    assert_array_equal(kept, images[: len(kept)])


def test_predict_says_that_a_video_is_cut_off(model, filmed, tmp_path):
    folder, _ = filmed
    content = (folder / "a.mkv").read_bytes()
    (cut := tmp_path / "cut.mkv").write_bytes(content[: len(content) // 3])
    result = gazerig(
        "predict", model, cut, "--camera", folder / "cam.yml", "--out", tmp_path / "a.csv"
    )
    assert result.exit_code == 0
    assert f"cut off or damaged; the {len(pd.read_csv(tmp_path / 'a.csv'))} frames" in result.output


def test_a_clip_keeps_its_times_when_it_is_read_again(filmed):
    clip = Clip.open(filmed[0] / "a.mkv", filmed[0] / "cam.yml")
    assert sum(1 for _ in clip.captures()) == FRAMES
    next(clip.captures())
    assert len(clip.times_s) == FRAMES


def test_a_phones_video_is_turned_as_a_player_turns_it(tmp_path):
    image = np.zeros((48, 64), np.uint8)
    image[:8, -8:] = 255
    (still,) = Video(write_video(tmp_path / "a.mp4", [image], rotation=90))
    assert still.image.shape == (64, 48, 3)
    assert still.image[:8, :8].min() > 200


def test_what_is_no_video_of_this_camera_is_refused(model, filmed, tmp_path):
    folder, _ = filmed
    small = write_video(tmp_path / "small.mp4", static(50))
    (tmp_path / "cut.mp4").write_bytes(small.read_bytes()[:20_000])
    (tmp_path / "list.mp4").write_text("ffconcat version 1.0\nfile small.mp4\n")
    (tmp_path / "sizeless.yml").write_text("fx: 900\nfy: 900\ncx: 640\ncy: 360\n")
    camera = ["--camera", folder / "cam.yml"]
    for name, options, problem in [
        ("small.mp4", [], "--camera: is needed"),
        ("small.mp4", camera, "1440×800 px, but these are 64×48"),
        ("small.mp4", ["--camera", tmp_path / "sizeless.yml"], "far from the middle"),
        ("cut.mp4", camera, "index is missing"),
        ("list.mp4", camera, "not a video"),
        ("none.mp4", camera, "no such file"),
    ]:
        result = gazerig("predict", model, tmp_path / name, *options, "--out", tmp_path / "a.csv")
        assert (result.exit_code, problem in result.output) == (2, True), result.output


def test_memory_does_not_grow_with_a_videos_length(model, filmed, monkeypatch):
    _, frames = filmed
    monkeypatch.setattr("gazerig.train3d.frames.BATCH_BYTES", 4_000_000)
    tracker, peaks = Tracker.load(model), []
    for count in (12, 48):
        tracemalloc.start()
        each = (frames.images[n % 2 * GONE[0]].copy() for n in range(count))
        tracker.predict_batch((image, None, frames.cameras[0]) for image in each)
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[1] < peaks[0] + 5_000_000
