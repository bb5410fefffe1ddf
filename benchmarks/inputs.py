"""Inputs for the benchmark of the whole product, on a rig and seeds that nothing was tuned on."""

import shutil
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
import tomli_w
from scipy.io import savemat

from gazerig import run_study
from gazerig.implicit.config import Viewing
from gazerig.implicit.library import density, viewings_of
from gazerig.implicit.maps.model import FixationModel
from gazerig.implicit.maps.networks import ResNetMaps
from gazerig.implicit.replay import Replay
from gazerig.studies.execute.model_folder import TrainingJob
from gazerig.studies.plan.study import Study
from gazerig.studies.store.folder import StudyFolder
from gazerig.synth import Scene
from gazerig.synth.recordings import Recordings
from gazerig.synth.recordings.writing import render_dataset

SEED = 4711
RIG = """
rig = { focal_px = 2410, image_px = [960, 400], camera_pitch_deg = 14, lights_mm = [[-90, 8, 0], [90, 8, 0]], distortion = [-0.12, 0.2, 0, 0, 0] }
screen = { size_mm = [480, 300], centre_mm = [0, -175, -10] }
head = { distance_mm = [600, 720], x_mm = [-30, 30], y_mm = [-15, 15], yaw_deg = [-12, 12], pitch_deg = [-8, 4] }
people.frames_each = 300
"""  # noqa: E501
VIEWING = Viewing(maps="observers")


def prepare(sizes: dict[str, tuple[int, int]]) -> None:
    """In the working directory. Large inputs repeat the files of small ones."""
    Path("rig.toml").write_text(RIG)
    scene = Scene.load("rig.toml")
    job = TrainingJob.plan("rig.toml", changes={"train.samples": 15_000, "train.validations": 1})
    job.run(Path("model"), SEED, lambda done: None)
    replay = Replay.of(VIEWING, scene, SEED, 0)
    render_dataset(replay.scene, 300, "frames", SEED)
    Path("maps").mkdir()
    table = pd.read_csv("frames/labels.csv").copy()
    table["image"] = "../frames/" + table["image"]
    for count in {*sizes["preview"], *sizes["calibrate"], *sizes["predict"]}:
        Path(f"frames{count}").mkdir()
        table.iloc[np.arange(count) % 300].to_csv(f"frames{count}/labels.csv", index=False)
        shutil.copy("frames/camera.yml", f"frames{count}")
    for pictures in sizes["implicit calibration"]:
        _viewing(Path(f"viewing{pictures}"), table, replay, pictures)
    for count in sizes["import"]:
        write_mpiifacegaze(Path(f"mpii{count}"), Recordings.open("frames"), count)
    Path("pictures").mkdir()
    for number in range(max(sizes["fixation maps"])):
        picture = cv2.imread(str(viewings_of(VIEWING).images[f"{number % 100:04d}.jpg"]))
        cv2.imwrite(f"pictures/{number}.jpg", cv2.resize(picture, (1024, 768)))
    FixationModel(ResNetMaps().eval(), frozenset()).save("fixations")  # untrained, but as slow
    _studies(sizes["report"])


def write_mpiifacegaze(folder: Path, recordings: Recordings, count: int) -> None:
    """15 people, who share one set of JPEG files."""
    detections_px, targets_mm = recordings.points("detection", "_px"), recordings.targets_mm()
    (folder / "jpeg").mkdir(parents=True)
    for row, name in enumerate(recordings.table["image"]):
        cv2.imwrite(str(folder / f"jpeg/{row}.jpg"), cv2.imread(str(recordings.path(name))))
    for number, rows in enumerate(np.array_split(np.arange(count) % len(recordings), 15)):
        person = folder / f"p{number:02d}"
        (person / "Calibration").mkdir(parents=True)
        savemat(person / "Calibration/Camera.mat", {"cameraMatrix": recordings.cameras[0].matrix})
        (person / "day01").symlink_to("../jpeg")
        fields = (
            [
                f"day01/{row}.jpg",
                0,
                0,
                *detections_px[row].repeat(2, axis=0).ravel(),
                *[0] * 12,
                650,
                *targets_mm[row, 0],
                "left",
            ]
            for row in rows
        )
        (person / f"{person.name}.txt").write_text(
            "".join(" ".join(map(str, f)) + "\n" for f in fields)
        )


def _viewing(folder: Path, table: pd.DataFrame, replay: Replay, pictures: int) -> None:
    folder.mkdir()
    for number in range(pictures):
        name = replay.pictures[number % 10]
        shutil.copy(viewings_of(VIEWING).images[name], folder / f"{number}.jpg")
        np.save(f"maps/{number}.npy", density(VIEWING, name, replay.observer))
    rows = table.iloc[np.arange(30 * pictures) % 300].filter(regex="^image|^..?_px|detection")
    rows.assign(stimulus=[f"{n // 30}.jpg" for n in range(len(rows))]).to_csv(folder / "labels.csv")
    shutil.copy("frames/camera.yml", folder)
    screen = replay.scene.screen.in_camera(replay.scene.rig)
    edges = {name: getattr(screen, name).tolist() for name in ("corner_mm", "across_mm", "down_mm")}
    (folder / "screen.toml").write_text(tomli_w.dumps(edges | {"size_px": [1920, 1200]}))


def _studies(counts: tuple[int, int]) -> None:
    """Folders of so many runs, each with a copy of one run's full-size tables."""
    Path("one.toml").write_text(
        "test.people.frames_each = 1\ntest.sets.far.head.distance_mm = [550, 750]"
    )
    brief = {"train.samples": 192, "train.validation_samples": 8, "test.seed": SEED}
    done = run_study("one.toml", "one", changes=brief, say=lambda line: None).runs[0].folder
    for count in counts:
        vary = {"train.learning_rate": [1e-3 * (n + 1) for n in range(count // 5)]}
        study = Study.load("one.toml", changes=brief | {"seeds": 5, "vary": vary})
        with (folder := StudyFolder(Path(f"study{count}"))).holding():
            folder.adopt(study, set())
        for run in study.runs:
            shutil.copytree(done.path, folder.run(run.name).path)
            folder.run(run.name).write_run(run)
