"""No frame or person is on both sides of a split, whatever they are called."""

import os
import shutil

import cv2
import numpy as np
import pandas as pd
import pytest
import torch

from gazerig.studies.plan.provenance import what_changed
from gazerig.studies.plan.study import Study
from gazerig.synth import InputError, Scene
from gazerig.synth.recordings import Recordings
from gazerig.synth.recordings.person_names import one_spelling
from gazerig.synth.recordings.writing import render_dataset
from gazerig.trackers.network import NetworkMethod
from gazerig.trackers.scoring import evaluate
from gazerig.train3d import config
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.held_back import held_back
from gazerig.train3d.sources.identity import individuals
from gazerig.train3d.sources.opening import open_source

SMALL = {"people.frames_each": 4, "rig.focal_px": 900, "rig.image_px": [288, 76]}


@pytest.fixture(scope="module")
def rendered(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered")
    for seed in (0, 1):
        render_dataset(Scene.load("nir", SMALL), 32, folder / str(seed), seed)
    return folder


@pytest.fixture
def own(rendered, tmp_path):
    """A copy as a user's own folder, with its table changed."""

    def copy(change=lambda table: table, seed=0, name="own"):
        folder = tmp_path / name
        shutil.copytree(rendered / f"{seed}/images", folder / "images")
        table = pd.read_csv(rendered / f"{seed}/labels.csv")
        table = change(table.filter(regex="^image|^person|^..?_px|detection|^target|opening"))
        for image in table["image"][table["image"].str.endswith("jpg")]:
            cv2.imwrite(str(folder / image), cv2.imread(str(folder / image.replace("jpg", "png"))))
        table.to_csv(folder / "labels.csv", index=False)
        return str(folder)

    return copy


@pytest.fixture
def plan(tmp_path):
    (tmp_path / "study.toml").write_text("origins = false\nseeds = 1")
    return lambda changes: Study.load(tmp_path / "study.toml", changes=changes)


def renamed(table):
    return table.assign(person="x" + table["person"].astype(str))


def as_jpeg(table):
    return table.assign(image=table["image"].str.replace("png", "jpg"))


def test_names_are_one_person_however_they_are_typed():
    alike = [["1", "001", "1.0", "\uff11"], ["p01", "P1", "p_1"], ["José", "jose\u0301"]]
    alike += [["10"], ["1-11"], ["11-1"], ["1.5"], ["15"], ["0", "00"], ["A+"], ["A-"]]
    spellings = [set(map(one_spelling, names)) for names in alike]
    assert [len(each) for each in spellings] == [1] * len(alike)
    assert len(set().union(*spellings)) == len(alike)


@pytest.mark.parametrize(
    ("seed", "change"),
    [
        (0, lambda table: table),
        (0, renamed),
        (0, lambda table: renamed(as_jpeg(table))),
        (0, lambda table: renamed(table.round())),
        (1, lambda table: table.assign(person=table["person"].map("{:03d}".format))),
        (1, lambda table: table.astype({"person": float})),
    ],
)
def test_nobody_trains_who_is_tested_in_another_folder(rendered, own, plan, seed, change):
    tested = own(lambda table: change(table[table["person"] < 3]), seed)
    (run,) = plan({"dataset": rendered / "0", "test.dataset": tested}).runs
    assert (run.data.splits() == "").tolist() == [True] * 12 + [False] * 20


def test_another_seed_has_other_people(rendered, plan):
    (run,) = plan({"dataset": rendered / "0", "test.dataset": rendered / "1"}).runs
    assert "" not in run.data.splits()


@pytest.mark.parametrize("saved", [lambda table: table, as_jpeg])
def test_one_person_under_two_names_is_left_out_once(own, plan, saved):
    def twice(table):
        return pd.concat([table, renamed(saved(table[:4]))])

    runs = plan({"dataset": own(twice), "test.leave_one_out": True}).runs
    assert len(runs) == 8
    assert runs[0].data.test_rows().tolist() == [0, 1, 2, 3, 32, 33, 34, 35]
    torn = own(lambda t: twice(t).assign(split=["train"] * 32 + ["test"] * 4), name="torn")
    with pytest.raises(InputError, match="x0 is in two splits, as 0 and x0 have frames in common"):
        plan({"dataset": torn})


def test_blank_and_missing_frames_and_fixed_eye_points_link_nobody(own):
    def spoil(table):
        table.loc[::4, "image"], table.loc[1::4, "image"] = "black.png", "missing.png"
        points = table.filter(regex="detection|^target").columns
        return table.assign(**table[points].iloc[0])

    folder = own(spoil)
    cv2.imwrite(f"{folder}/black.png", np.zeros((76, 288), np.uint8))
    assert individuals(folder).nunique() == 8


@pytest.mark.parametrize("saved", [lambda table: table, as_jpeg])
def test_a_frame_that_calibrates_is_never_tested(own, saved):
    folder = own(lambda table: pd.concat([table[:4], saved(table[:2])]))
    (found,) = held_back(Recorded(folder=folder), config.Testing(), config.Calibration())
    assert (found.calibrating.tolist(), found.tested.tolist()) == ([0, 1, 2], [3])


def test_more_targets_than_anyone_has_make_no_difference(own, plan):
    changes = {"dataset": own(), "network.calibration_parameters": 1}
    assert plan(changes | {"vary.calibration.points": [1, 4]}).runs
    with pytest.raises(InputError, match="no more to give"):
        plan(changes | {"vary.calibration.points": [4, 9]})


def test_an_image_edited_in_place_is_noticed_even_with_its_size_and_time(own, plan):
    (before,) = plan({"dataset": (folder := own())}).runs
    image = before.data.open().path(before.data.open().table["image"].iloc[5])
    was, content = image.stat(), image.read_bytes()
    image.write_bytes(content[:500] + bytes([content[500] ^ 1]) + content[501:])
    os.utime(image, ns=(was.st_atime_ns, was.st_mtime_ns))
    assert what_changed(before, plan({"dataset": folder}).runs[0]) == "the dataset"


def test_an_eye_that_the_table_says_is_shut_is_lost(own, tmp_path):
    recorded, network = (
        Recorded(folder=own(lambda t: t.assign(left_lid_opening_mm=0))),
        GazeNetwork(config.Network()),
    )
    source = open_source(recorded, network.config.crop_sizes, 0, torch.device("cpu"), tmp_path)
    sittings = source.sittings(config.Testing(), config.Calibration(points=0), source, True)
    errors = evaluate(NetworkMethod(network), {"": sittings})[""]
    assert (errors["angle_error_deg"].isna() == (errors["eye"] == "left")).all()


def test_a_damaged_recipe_is_named(rendered, tmp_path):
    (shutil.copytree(rendered / "0", tmp_path / "copy") / "render.json").write_text("{")
    with pytest.raises(InputError, match=r"render\.json: is cut off or damaged"):
        assert Recordings.open(tmp_path / "copy").digest
