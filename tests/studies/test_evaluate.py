"""Scoring files of predictions, whose errors are planted and so are known."""

import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest

from commands import contents, gazerig
from gazerig import evaluate, read_study
from gazerig.geometry import Ray
from gazerig.geometry.normalisation import look_along
from gazerig.geometry.rotations import direction_from_angles
from gazerig.geometry.vectors import rotate, unit
from gazerig.studies.report.cautions import cautions
from gazerig.synth import InputError, Scene
from gazerig.synth.recordings import SIDES, Recordings
from gazerig.synth.recordings.writing import render_dataset

SCENE = {
    "rig.focal_px": 900,
    "rig.image_px": [160, 64],
    "people": {"frames_each": 16, "spectacles": 0.5},
    "targets": {"lattice": [2, 2], "scatter": False},
    "screen": {"size_px": [1440, 900], "pitch_deg": 8},
}
FRAMES = 96


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("scored") / "faces"
    render_dataset(Scene.load("nir", SCENE), FRAMES, folder)
    return folder


@pytest.fixture(scope="module")
def labels(dataset):
    return pd.read_csv(dataset / "labels.csv")


@pytest.fixture
def score(dataset, tmp_path, monkeypatch):
    monkeypatch.setattr("gazerig.studies.report.page.plates", lambda *_: [])

    def run(folder=dataset, **tables):
        for name, table in tables.items():
            table.sample(frac=1, random_state=0).to_csv(tmp_path / f"{name}.csv", index=False)
        return evaluate(folder, [tmp_path / f"{name}.csv" for name in tables], tmp_path / "out")

    return run


def angles(labels, up_deg=0):
    pitch_deg = labels["face_pitch_deg"] + up_deg
    return labels[["image"]].assign(pitch_deg=pitch_deg, yaw_deg=labels["face_yaw_deg"])


def directions(labels, up_deg=0):
    table = labels[["image"]].copy()
    for side in SIDES:
        turned = direction_from_angles(
            labels[f"{side}_yaw_deg"], labels[f"{side}_pitch_deg"] + up_deg
        )
        table[[f"{side}_direction_{axis}" for axis in "xyz"]] = 3 * turned
    return table


def pixels(labels, right_px=0):
    """From the lattice itself, which spans 80% of the screen."""
    cells = np.stack([labels.index % 2, labels.index // 2 % 2], axis=-1)
    x_px, y_px = ((0.1 + 0.8 * cells) * (1440, 900) - 0.5).T
    return labels[["image"]].assign(screen_x_px=x_px + right_px, screen_y_px=y_px)


def test_each_layout_gives_the_planted_error(score, labels):
    origins = labels.filter(like="ray_origin").rename(columns=lambda name: name.replace("ray_", ""))
    face = direction_from_angles(labels["face_yaw_deg"], labels["face_pitch_deg"] + 3)
    results = score(
        rays=directions(labels).join(origins + [5, 0, 0] * 2),
        eyes=directions(labels, 1),
        face=angles(labels, 2),
        vector=labels[["image"]].join(
            pd.DataFrame(face, columns=[f"direction_{a}" for a in "xyz"])
        ),
        among_labels=labels.merge(angles(labels, 4)),
        pixels=pixels(labels),
    )
    planted = {"eyes": 1, "face": 2, "vector": 3, "among_labels": 4, "pixels": 0}
    for arm, error_deg in planted.items():
        assert results.estimate(arm).value == pytest.approx(error_deg, abs=1e-3)
    assert results.estimate("rays", "origin_error_mm").value == pytest.approx(5)
    assert results.compare("eyes", "face").difference == pytest.approx([-1] * 3, abs=1e-3)
    assert not list(cautions(results))
    in_metres = score(mine=directions(labels).join(origins / 1000).assign(pitch=0))
    assert ["pitch." in note or "nowhere near" in note for note in cautions(in_metres)] == [
        True
    ] * 2


def test_errors_are_broken_down_by_condition_and_person(score, labels):
    results = score(mine=directions(labels, 1 + labels["spectacles"]))
    assert results.estimate("mine", "direction_error_deg@spectacles").value == pytest.approx(2)
    assert results.estimate("mine", "angle_error_deg@no-spectacles").value == pytest.approx(1)
    assert set(results.by_person("mine").round(3)) == {1, 2}

    results = score(mine=directions(labels, np.floor(labels["left_pupil_diameter_mm"])))
    assert results.estimate("mine", "angle_error_deg@pupil=3-4mm").value == pytest.approx(3)
    table = pd.read_csv(results.folder.tables / "by-condition-angle.csv")
    assert {"Spectacles", "Lid opening", "Pupil diameter", "Distance to the eye"} <= {
        *table["Condition"]
    }


def test_accuracy_and_precision_are_those_of_a_planted_bias_and_wobble(score, labels):
    wobble_deg = 0.5 * (-1) ** (labels.index // 4)
    results = score(mine=directions(labels, 1 + wobble_deg.to_numpy()))
    found = [
        results.estimate("mine", f"{name}_deg").value
        for name in ("accuracy", "precision_rms", "precision_sd")
    ]
    assert found == pytest.approx([1, 1, 0.5], abs=0.02)


def flipped(table, pattern):
    return table.assign(**-table.filter(regex=pattern))


def normalised(labels):
    eyes_mm = [labels.filter(like=f"{side}_ray_origin").to_numpy() for side in SIDES]
    view = look_along(unit(eyes_mm[0] + eyes_mm[1]), eyes_mm[0] - eyes_mm[1])
    seen = rotate(view, direction_from_angles(labels["face_yaw_deg"], labels["face_pitch_deg"]))
    return labels[["image"]].join(pd.DataFrame(seen, columns=[f"direction_{a}" for a in "xyz"]))


MISTAKES = {
    "normalised view": normalised,
    "radians": lambda true: (t := angles(true, 1)).assign(**np.radians(t.filter(like="_deg"))),
    "pitch and yaw are swapped": lambda true: angles(true, 1).set_axis(
        ["image", "yaw_deg", "pitch_deg"], axis=1
    ),
    "sign of yaw": lambda true: flipped(angles(true, 1), "yaw"),
    "sign of y is.*sign of z": lambda true: flipped(directions(true, 1), "_[yz]$"),
    "left and right": lambda true: (t := directions(true, 0.5)).set_axis(
        t.columns[[0, 4, 5, 6, 1, 2, 3]], axis=1
    ),
    "from the bottom": lambda true: (t := pixels(true, 30)).assign(
        screen_y_px=900 - t["screen_y_px"]
    ),
}
MISTAKES["radians.*sign of yaw"] = lambda true: flipped(MISTAKES["radians"](true), "yaw")


@pytest.mark.parametrize("mistake", MISTAKES)
def test_a_mistake_of_convention_is_named_and_not_mended(score, labels, mistake):
    results = score(mine=MISTAKES[mistake](labels))
    notes = pd.Series(list(cautions(results)))
    assert notes.str.contains(f"^mine: It looks as if .*{mistake}").tolist() == [True]
    assert notes[0].count(", and ") == mistake.count(".*")
    assert results.estimate("mine").value > 3


def test_a_poor_tracker_is_accused_of_no_mistake(score, labels):
    noise_deg = np.random.default_rng(0).normal(0, 15, FRAMES)
    still = angles(labels).assign(pitch_deg=0, yaw_deg=0)
    assert not list(cautions(score(noisy=angles(labels, noise_deg), still=still)))


def test_only_named_frames_are_scored_and_those_that_a_file_lacks_are_lost(score, labels, dataset):
    bare = angles(labels)[:40].assign(image=lambda t: t["image"].str.rpartition("/")[2])
    full = angles(labels)[:80].assign(
        image=lambda t: "C:\\faces\\" + t["image"].str.replace("/", "\\")
    )
    results = score(bare=bare, full=full)
    assert [results.estimate(arm, "lost_percent").value for arm in results.arms] == [50, 0]
    assert "80 of the 96" in results.outline.title
    assert "160×64 px" in (results.folder.tables / "rig.csv").read_text()
    assert set(results.errors["target_depth_mm"]) == {0}  # though the screen leans


def test_a_recording_needs_only_its_table(score, labels, tmp_path):
    (folder := tmp_path / "own").mkdir()
    labels.filter(regex="^image|^.._px|detection|^target").to_csv(
        folder / "labels.csv", index=False
    )
    results = score(folder, mine=directions(labels))
    assert 0 < results.estimate("mine").value < 2  # seen from the rough distance
    with pytest.raises(InputError, match=r"screen\.toml: is missing"):
        score(folder, mine=pixels(labels))


@pytest.mark.parametrize(
    ("spoil", "problem"),
    [
        (lambda t: t.assign(image=t["image"].str.replace("0001", "9001")), "is no frame"),
        (lambda t: pd.concat([t, t[:1]]), "also on line"),
        (lambda t: t.drop(columns="yaw_deg"), "lacks the column yaw_deg"),
        (lambda t: t.set_axis(["image", "pitch", "yaw"], axis=1), "no column of predictions"),
        (lambda t: t.assign(pitch_deg=-999), "cells empty"),
        (lambda t: t.assign(yaw_deg=np.nan), "no prediction in any row"),
    ],
)
def test_a_bad_table_is_refused_before_anything_is_written(score, labels, tmp_path, spoil, problem):
    with pytest.raises(InputError, match=f"mine.csv.*{problem}"):
        score(mine=spoil(angles(labels)))
    assert not (tmp_path / "out").exists()


def test_the_command_replaces_an_evaluation_but_never_a_study(
    dataset, labels, tmp_path, monkeypatch
):
    monkeypatch.chdir(tmp_path)
    for name, up_deg in {"a": 1, "b": 2}.items():
        angles(labels, up_deg).to_csv(f"{name}.csv", index=False)
    assert "higher" in gazerig("evaluate", dataset, "a.csv", "b.csv", "--out=out").output
    assert {"screen.pdf", "people.pdf"} <= {path.name for path in tmp_path.glob("out/figures/*")}
    monkeypatch.setattr("gazerig.studies.report.page.plates", lambda *_: [])
    assert gazerig("evaluate", dataset, "b.csv", "--out=out").exit_code == 0
    assert list(read_study("out").arms) == ["b"]
    assert "gazerig evaluate" in gazerig("study", "out/study.toml", "--out=new").output

    shutil.unpack_archive(Path(__file__).parents[1] / "stored/format-1.zip", "old")
    before = contents(tmp_path / "old/study")
    assert "holds a study" in gazerig("evaluate", dataset, "a.csv", "--out=old/study").output
    assert contents(tmp_path / "old/study") == before


def test_the_new_labels_agree_with_the_rest(dataset, labels):
    recordings = Recordings.open(dataset, outlines=True)
    points, bare = recordings.points, labels["spectacles"].to_numpy() == 0
    kappa_deg = np.hypot(labels["left_kappa_nasal_deg"], labels["left_kappa_up_deg"])
    cosines = (points("optical_axis", "") * points("visual_axis", "")).sum(axis=-1)[:, 0]
    np.testing.assert_allclose(np.degrees(np.arccos(cosines)), kappa_deg, atol=0.01)
    axes = Ray(points("eyeball_centre", "_mm"), points("optical_axis", ""))
    assert axes.miss_mm(points("cornea_centre", "_mm")).max() < 1e-4
    for corner, point in {"inner": 0, "outer": 8}.items():
        seen_px = [
            c.project(p)
            for c, p in zip(recordings.cameras, points(f"{corner}_corner", "_mm"), strict=True)
        ]
        assert np.abs(seen_px - points(f"lid_outline{point}", "_px"))[bare].max() < 1.5
