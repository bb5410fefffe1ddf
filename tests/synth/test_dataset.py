import json
import shutil
import signal
import subprocess
import sys
import time

import cv2
import numpy as np
import pandas as pd
import pytest
import tomli_w
from numpy.testing import assert_allclose, assert_array_equal
from torch.utils.data import DataLoader

from commands import contents, gazerig
from gazerig.common.images import read_image
from gazerig.synth import Scene, render_frames
from gazerig.synth.recordings.writing import render_dataset
from gazerig.synth.screen_file import read_screen
from gazerig.train3d.dataset import SceneDataset
from strategies import LENS

SMALL = {"rig.focal_px": 900, "rig.image_px": [160, 64]}
RENDER = ["render", "nir", "--seed=3", *(f"--set={key}={value}" for key, value in SMALL.items())]


@pytest.fixture(scope="module")
def folder(tmp_path_factory):
    out = tmp_path_factory.mktemp("dataset") / "données"
    assert gazerig(*RENDER, "--count=300", "--out", out).exit_code == 0
    return out


def test_the_table_has_the_documented_columns_and_the_files_match_the_renderer(folder):
    table = pd.read_csv(folder / "labels.csv")
    points = {
        "detection": "xy",
        "iris": "xy",
        "pupil": "xy",
        "glint0": "xy",
        "lid_outline15": "xy",
        "iris_outline0": "xy",
    }
    names = [f"{stem}_{axis}_px" for stem, axes in points.items() for axis in axes]
    names += [f"{stem}_{axis}_mm" for stem in ("cornea_centre", "pupil", "iris") for axis in "xyz"]
    names += [f"{stem}_axis_{axis}" for stem in ("optical", "visual") for axis in "xyz"]
    expected = {
        f"{side}_{name}" for side in ("left", "right") for name in [*names, "cornea_radius_mm"]
    }
    assert expected | {"image", "mask", "fx_px", "cy_px", "target_z_mm"} <= set(table)
    assert table["person"].value_counts().to_dict() == {0: 100, 1: 100, 2: 100}
    assert table.groupby("person")["left_cornea_radius_mm"].nunique().max() == 1

    frames = render_frames(Scene.load(folder / "scene.toml"), [270], seed=3, masks=True)
    assert_array_equal(read_image(folder / table["image"][270]), frames.images[0])
    assert_array_equal(read_image(folder / table["mask"][270]), frames.masks[0])
    assert_allclose(
        table.loc[270, ["right_iris_x_px", "right_iris_y_px"]].astype(float),
        frames.labels.iris_px[0, 1],
        atol=1e-4,
    )


def test_a_killed_render_resumes_to_the_same_files(folder, tmp_path):
    command = [sys.executable, "-m", "gazerig", *RENDER, "--count=1000000", "--out", tmp_path]
    with subprocess.Popen(command) as render:
        while render.poll() is None and not any(tmp_path.glob("masks/*/*.png")):
            time.sleep(0.002)
        render.kill()
    assert render.returncode == -signal.SIGKILL
    assert not (tmp_path / "labels.csv").exists()
    kept = {path: path.stat().st_mtime_ns for path in tmp_path.glob("masks/*/*.png")}

    assert gazerig(*RENDER, "--count=300", "--out", tmp_path).exit_code == 0
    assert contents(folder).items() <= contents(tmp_path).items()
    assert kept == {path: path.stat().st_mtime_ns for path in kept}


@pytest.mark.parametrize(
    ("arguments", "message"),
    [
        (["--count=300", "--seed=4"], "holds frames for seed = 3, not 4"),
        (
            ["--count=300", "--set=rig.glints=false"],
            "holds frames for rig.glints = true, not false",
        ),
        (["--count=299"], "holds more than 299 frames"),
        (["--count=0"], "--count: 0 is out of range"),
    ],
)
def test_a_dataset_is_never_mixed_or_cut(folder, arguments, message):
    before = contents(folder)
    result = gazerig(*RENDER, *arguments, "--out", folder)
    assert (result.exit_code, contents(folder)) == (2, before)
    assert message in result.output


def test_a_second_render_mends_a_cut_image_but_keeps_an_edited_table(folder, tmp_path):
    copy = shutil.copytree(folder, tmp_path / "copy")
    image = copy / "images/0000/0000007.png"
    image.write_bytes(image.read_bytes()[:900])
    edited = (copy / "labels.csv").read_bytes().replace(b"person", b"subject")
    (copy / "labels.csv").write_bytes(edited)
    assert "left as it is" in gazerig(*RENDER, "--count=300", "--out", copy).output
    assert contents(copy) == contents(folder) | {"labels.csv": edited}


@pytest.fixture
def few(tmp_path):
    assert gazerig(*RENDER, "--count=6", "--out", tmp_path / "few").exit_code == 0
    return tmp_path / "few"


def as_format_1(folder, **screen):
    """With these angles as that format meant them."""
    recipe = json.loads((folder / "render.json").read_text())
    del recipe["rows"], recipe["collection"]
    recipe["screen"] |= screen
    (folder / "render.json").write_text(json.dumps(recipe))
    (folder / "scene.toml").write_text(tomli_w.dumps(Scene.own_keys(recipe)))
    (folder / "gazerig.json").write_text('{"kind": "dataset", "format": 1}')


@pytest.mark.parametrize("is_format_1", [False, True])
@pytest.mark.parametrize(
    ("name", "edit"),
    [
        ("labels.csv", lambda lines: lines[:-1]),
        ("labels.csv", lambda lines: lines[:1]),
        ("labels.csv", lambda lines: lines[:2] + lines[3:]),
        ("scene.toml", lambda lines: [n.replace("glints = true", "glints = false") for n in lines]),
        ("camera.yml", lambda lines: [line.replace("900", "950") for line in lines]),
    ],
)
def test_a_second_render_undoes_no_edit(few, name, edit, is_format_1):
    if is_format_1:
        as_format_1(few)
    (few / name).write_text("".join(edit((few / name).read_text().splitlines(keepends=True))))
    before = contents(few)
    for count in (6, 9):
        result = gazerig(*RENDER, f"--count={count}", "--out", few)
        assert (result.exit_code, contents(few)) == (2, before)
        assert f"{name} differs" in result.output


def test_an_interrupted_extension_resumes_and_comments_stay(few, folder):
    def interrupt(frames):
        raise KeyboardInterrupt

    as_format_1(few)
    (few / "scene.toml").write_text(text := "# pilot\n" + (few / "scene.toml").read_text())
    with pytest.raises(KeyboardInterrupt):
        render_dataset(Scene.load("nir", SMALL), 300, few, 3, interrupt)
    assert gazerig(*RENDER, "--count=300", "--out", few).exit_code == 0
    assert (few / "labels.csv").read_bytes() == (folder / "labels.csv").read_bytes()
    assert (few / "scene.toml").read_text() == text


def test_a_renderer_that_draws_differently_extends_nothing(few):
    first = str(few / "images/0000/0000000.png")
    image = cv2.imread(first, cv2.IMREAD_UNCHANGED)
    cv2.imwrite(first, np.uint8(image * 0.97))
    before = contents(few)
    assert "another renderer" in gazerig(*RENDER, "--count=9", "--out", few).output
    assert contents(few) == before
    image[::9, ::9] ^= 1  # as another CPU rounds
    cv2.imwrite(first, image)
    assert gazerig(*RENDER, "--count=9", "--out", few).exit_code == 0


def test_a_format_1_dataset_keeps_its_screen(tmp_path):
    """There, a screen was leant back and then turned about its own upright."""
    old = {"yaw_deg": 14.0, "pitch_deg": 9.0}
    (sin_yaw, sin_pitch), (cos_yaw, cos_pitch) = (f(np.radians([14, 9])) for f in (np.sin, np.cos))
    top_edge = [-cos_yaw, -sin_yaw * sin_pitch, sin_yaw * cos_pitch]
    (tmp_path / "gazerig.json").write_text('{"kind": "dataset", "format": 1}')
    placed = {"size_px": [1440, 900], "size_mm": [409, 256], "centre_mm": [0, -128, 0]}
    (tmp_path / "screen.toml").write_text(tomli_w.dumps(placed | old | {"camera_pitch_deg": 0}))
    assert_allclose(read_screen(tmp_path).across_mm / 409, top_edge)

    (tmp_path / "scene.toml").write_text(tomli_w.dumps({"screen": old}))
    screen = Scene.load(tmp_path / "scene.toml").screen
    assert_allclose(screen.in_camera(Scene().rig).across_mm / 409, top_edge)

    scene, out = Scene.load("nir", SMALL | {"screen": screen.table()}), tmp_path / "stored"
    render_dataset(scene, 9, tmp_path / "whole", seed=3)
    render_dataset(scene, 3, out, seed=3)
    as_format_1(out, **old, roll_deg=0.0)
    original = [*RENDER, "--set=screen.yaw_deg=14", "--set=screen.pitch_deg=9"]
    assert gazerig(*original, "--count=6", "--out", out).exit_code == 0
    assert (
        gazerig("render", out / "scene.toml", "--seed=3", "--count=9", "--out", out).exit_code == 0
    )
    assert (out / "labels.csv").read_bytes() == (tmp_path / "whole/labels.csv").read_bytes()


@pytest.mark.parametrize("name", ["render.json", "gazerig.json"])
@pytest.mark.parametrize("kept", [0, 20])
def test_a_cut_off_record_is_named(few, name, kept):
    (few / name).write_bytes((few / name).read_bytes()[:kept])
    result = gazerig(*RENDER, "--count=6", "--out", few)
    assert (result.exit_code, f"{name}: is cut off" in result.output) == (2, True)


def test_distortion_is_saved_for_opencv_and_own_targets_by_eye(tmp_path):
    changes = [
        f"--set=rig.distortion={list(LENS)}",
        "--set=targets.shared=false",
        '--set=rig.spectrum="visible"',
    ]
    assert gazerig(*RENDER, *changes, "--count=2", "--out", tmp_path).exit_code == 0
    storage = cv2.FileStorage(str(tmp_path / "camera.yml"), cv2.FILE_STORAGE_READ)
    assert_allclose(storage.getNode("distortion_coefficients").mat()[0], LENS)
    table = pd.read_csv(tmp_path / "labels.csv")
    assert "left_target_x_mm" in table
    assert "target_x_mm" not in table
    blue, _, red = cv2.imread(str(tmp_path / table["image"][0]))[32, 80]
    assert red > blue


def test_the_torch_dataset_streams_the_same_samples_once_each(folder):
    dataset = SceneDataset(Scene.load("nir", SMALL), 50, seed=3)
    batches = list(DataLoader(dataset, batch_size=8, shuffle=True, num_workers=2))
    assert sorted(np.concatenate([batch["index"] for batch in batches])) == list(range(50))
    row = pd.read_csv(folder / "labels.csv").iloc[int(batches[2]["index"][5])]
    assert_array_equal(batches[2]["image"][5], read_image(folder / row["image"]))
    assert batches[2]["target_mm"][5, 0, 0] == pytest.approx(row["target_x_mm"], abs=1e-3)
    with pytest.raises(IndexError):
        dataset[50]


def test_a_preview_shows_the_labels_of_a_scene_or_a_dataset(folder, tmp_path):
    for source in ("supplement", folder):
        assert gazerig("preview", source, "--out", tmp_path / "new/sheet.png").exit_code == 0
        picture = read_image(tmp_path / "new/sheet.png").astype(int)
        for colour in ((0x00, 0xE0, 0xA0), (0xD5, 0x5E, 0x00)):  # lid outlines, and targets
            assert (np.abs(picture - colour).sum(axis=-1) < 90).sum() > 300
    assert "has no labels.csv" in gazerig("preview", tmp_path, "--out", tmp_path / "x.png").output
    assert (
        "not the name of a .png" in gazerig("preview", "nir", "--out", folder / "labels.csv").output
    )
