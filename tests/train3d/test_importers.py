import io
import re
import shutil
import tarfile

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose
from scipy.spatial.transform import Rotation

import layouts
from commands import contents, gazerig
from gazerig import run_study
from gazerig.common.images import read_image
from gazerig.geometry import angle_between_deg
from gazerig.synth import InputError
from gazerig.synth.recordings import SCREEN_BOUNDS, Recordings
from gazerig.train3d.importers import import_dataset, mpii

TINY = {"seeds": 1, "train.samples": 96, "train.validations": 1, "train.validation_samples": 10}


@pytest.fixture(scope="module")
def distorted():
    return layouts.people(3, 8, {"rig.distortion": layouts.DISTORTION})


@pytest.fixture(scope="module")
def gazecapture(tmp_path_factory):
    folder, persons = tmp_path_factory.mktemp("gazecapture"), layouts.people(5, 28)
    layouts.write_gazecapture(folder, persons, ["train", "val", "test", "test", "test"])
    return folder, persons


@pytest.mark.parametrize("kind", ["mpiigaze", "mpiifacegaze"])
def test_mpii_keeps_the_true_geometry_and_counts_what_it_drops(kind, distorted, tmp_path):
    source, face = tmp_path / "source", kind == "mpiifacegaze"
    layouts.write_mpii(source, distorted, face)
    day = next(source.glob("**/p02/day01"))
    (day / "0001.jpg").unlink()
    (day / "0002.jpg").write_bytes((day / "0002.jpg").read_bytes()[:3000])
    table = day.parent / "p02.txt" if face else day / "annotation.txt"
    lines = table.read_text().splitlines()
    lines[2] = re.sub(r" \d+\.\d+ ", " NaN ", lines[2], count=1)
    lines[3] = "../" + lines[3] if face else lines[3] + " 1"
    table.write_text("\r\n".join(lines))
    before = contents(source)

    result = gazerig("import", kind, source, "--out", tmp_path / "out")
    assert result.output.count("dropped 1: ") == 4, result.output
    assert "20 frames" in result.output
    assert contents(source) == before
    first, true = Recordings.open(tmp_path / "out").of_person("p00"), distorted[0].labels
    assert_allclose(first.points("detection", "_px"), true.detection_px, atol=1e-4)
    assert_allclose(first.targets_mm(), true.target_mm, atol=1e-4)
    assert_allclose(first.points("eye", "_mm"), true.iris_mm, atol=20 if face else 1e-4)
    assert_allclose(first.cameras[0].project(true.iris_mm), true.iris_px, atol=1e-4)
    if not face:
        assert_allclose(first.points("iris", "_px")[1], true.iris_px[1], atol=1e-4)


def test_an_import_resumes_and_keeps_to_its_own_source(distorted, tmp_path, monkeypatch):
    layouts.write_mpii(tmp_path / "source", distorted, face=True)
    import_dataset("mpiifacegaze", tmp_path / "source", tmp_path / "whole")
    frame, read = mpii._frame, []

    def failing(person, *rest):
        read.append(person.folder.name)
        if person.folder.name == "p02" and read.count("p02") == 4:
            raise OSError(28, "No space left on device")
        return frame(person, *rest)

    monkeypatch.setattr(mpii, "_frame", failing)
    command = ["import", "mpiifacegaze", tmp_path / "source", "--out", tmp_path / "out"]
    assert gazerig(*command).exit_code == 2
    assert "cut short" in gazerig("preview", tmp_path / "out", "--out", tmp_path / "a.png").output
    assert gazerig(*command).exit_code == 0
    assert read.count("p00") == 8
    assert contents(tmp_path / "out") == contents(tmp_path / "whole")
    shutil.rmtree(tmp_path / "source/p01")
    assert "another source" in gazerig(*command).output
    assert "inside the source" in gazerig(*command[:-1], tmp_path / "source/out").output


def test_the_study_mpiigaze_leaves_each_person_out_in_turn(distorted, tmp_path):
    layouts.write_mpii(tmp_path / "source", distorted, face=False)
    next(tmp_path.glob("**/p00/day01/0001.jpg")).unlink()
    next(tmp_path.glob("**/p00/day01/0003.jpg")).unlink()
    import_dataset("mpiigaze", tmp_path / "source", tmp_path / "data")
    results = run_study(
        "mpiigaze", tmp_path / "out", changes=TINY | {"dataset": tmp_path / "data"}, jobs=1
    )
    assert not results.failures
    for result in results.runs:
        people = result.run.data.open().people.to_numpy()
        assert (
            set(people[result.run.data.splits() == "test"])
            == set(result.errors["person"])
            == {result.run.left_out}
        )
    means = results.errors.query("arm == 'calibrated'").groupby("person")["angle_error_deg"]
    assert means.size().tolist() == [6, 8, 8]
    assert results.estimate("calibrated").value == pytest.approx(means.mean().mean(), 1e-5)
    assert (
        "Calibrated CNN*,2.6,calibrated," in (tmp_path / "out/tables/published-1.csv").read_text()
    )


def test_gazecapture_reads_the_same_from_archives_which_cannot_write_elsewhere(
    gazecapture, tmp_path
):
    folder, persons = gazecapture
    archives = shutil.copytree(folder / "archives", tmp_path / "a/archives")
    with tarfile.open(archives / "00000.tar.gz", "w:gz") as archive:
        archive.add(folder / "folders/00000", "../../00000")
        for name in ("../../escaped.jpg", str(tmp_path / "escaped.jpg")):
            archive.addfile(tarfile.TarInfo(name), io.BytesIO())
    for source in (folder / "folders", archives):
        imported = import_dataset("gazecapture", source, tmp_path / "out" / source.name)
        assert imported == (5 * 27, {"no valid eyes were detected": 5})
    assert {path.name for path in tmp_path.iterdir()} == {"a", "out"}
    first, other = (Recordings.open(path) for path in (tmp_path / "out").iterdir())
    pd.testing.assert_frame_equal(first.table, other.table)

    first, true = first.of_person("00000"), persons[0].labels
    assert_allclose(first.targets_mm(), true.target_mm[:-1], atol=1e-5)
    assert_allclose(first.points("detection", "_px"), true.detection_px[:-1], atol=1e-4)
    assert_allclose(first.cameras[0].project(true.iris_mm), true.iris_px, atol=1e-4)
    assert_allclose(first.numbers(SCREEN_BOUNDS)[0], [-50, 10, 70, 190], atol=1e-4)


def test_the_study_gazecapture_tests_every_arm_on_the_same_frames_in_centimetres(
    gazecapture, tmp_path
):
    import_dataset("gazecapture", gazecapture[0] / "folders", tmp_path / "data")
    results = run_study(
        "gazecapture", tmp_path / "out", changes=TINY | {"dataset": tmp_path / "data"}, jobs=1
    )
    assert not results.failures
    for _, errors in results.errors.groupby("arm"):
        assert errors["sample"].unique().tolist() == [
            *range(54 + 13, 81),
            *range(81 + 13, 108),
            *range(108 + 13, 135),
        ]
    origin, direction, target = (
        errors.filter(regex=f"^{name}_[xyz](_mm)?$").to_numpy()
        for name in ("origin", "direction", "target")
    )
    points_mm = (origin - direction * origin[:, 2:] / direction[:, 2:])[:, :2].clip(
        (-50, 10), (70, 190)
    )
    miss_mm = (points_mm - target[:, :2]).reshape(-1, 2, 2).mean(axis=1)
    assert_allclose(errors["screen_error_cm"][::2], np.linalg.norm(miss_mm, axis=1) / 10, atol=1e-3)
    assert results.estimate("4-points", "screen_error_cm@tablet").value > 0


def test_unityeyes_gaze_matches_the_angles_in_real_file_names(outside_data, tmp_path):
    assert import_dataset("unityeyes", outside_data / "unityeyes", tmp_path) == (23, {})
    table = pd.read_csv(tmp_path / "labels.csv")
    head = Rotation.from_rotvec(
        table.filter(like="head_rotation").to_numpy(copy=True), degrees=True
    )
    x, y, z = head.inv().apply(table.filter(like="left_visual_axis").to_numpy(copy=True)).T
    named = np.array([name.split("_")[1:5] for name in table["source"]], float)
    assert_allclose(np.degrees([np.arcsin(y), np.arctan2(-x, -z)]).T, named[:, 2:], atol=0.02)
    facing = angle_between_deg(head.apply([0, 0, -1]), np.array([0, 0, -1.0]))
    assert_allclose(
        np.cos(np.radians(facing)), np.cos(np.radians(named[:, :2])).prod(axis=1), atol=1e-4
    )


@pytest.fixture(scope="module", params=[1, 2])
def unityeyes(request, tmp_path_factory):
    folder, rng, version = (
        tmp_path_factory.mktemp("unityeyes"),
        np.random.default_rng(0),
        request.param,
    )
    looks = []
    for name in range(30):
        camera_deg = (*rng.uniform(-15, 15, 2), rng.uniform(-180, 180) * (version - 1))
        aside_mm = rng.uniform(-20, 20, 2) * (version - 1)
        looks.append(
            layouts.write_unityeyes(
                folder, name, camera_deg, rng.uniform(-15, 15, 2), version, aside_mm
            )
        )
    commas = re.sub(r"(\d)\.(\d)", r"\1,\2", (folder / "0.json").read_text())
    (folder / "0.json").write_text(commas)
    (folder / "30.json").write_text("{")
    shutil.copy(next(folder.glob("0*.jpg")), folder / "30.jpg")
    out = tmp_path_factory.mktemp("composed")
    frames, dropped = import_dataset("unityeyes", folder, out)
    assert (frames, list(dropped.values())) == (30, [1])
    return out, np.array(looks)


def test_composed_frames_agree_with_their_labels(unityeyes):
    out, looks = unityeyes
    recordings, table = Recordings.open(out), pd.read_csv(out / "labels.csv")
    head = Rotation.from_rotvec(
        table.filter(like="head_rotation").to_numpy(copy=True), degrees=True
    )
    in_head = head.inv().apply(recordings.true_rays.direction[:, 0])
    assert angle_between_deg(in_head, -looks).max() < 0.05
    assert recordings.true_rays.miss_mm(recordings.targets_mm()).max() < 1e-3
    assert set(recordings.targets_mm()[..., 2].round().ravel()) == {-300, 0, 300}
    split_of = table.set_index("source")["split"]
    assert (split_of[table["right_source"]].to_numpy() == table["split"]).all()

    for row, camera, iris_px, axes in zip(
        table.itertuples(),
        recordings.cameras,
        recordings.points("iris", "_px"),
        recordings.true_rays.direction,
        strict=True,
    ):
        plain, lit = read_image(out / row.glintless_image), read_image(out / row.image)
        for side, centre_px, axis in zip(("left", "right"), iris_px, axes, strict=True):
            dark_px = np.argwhere(plain < 100)[:, ::-1]
            dark_px = dark_px[np.linalg.norm(dark_px - centre_px, axis=1) < 60]
            assert_allclose(dark_px.mean(axis=0), centre_px, atol=0.6)
            short, long = np.sqrt(np.linalg.eigvalsh(np.cov(dark_px.T)))
            assert short / long == pytest.approx(-axis @ camera.unproject(centre_px), abs=0.02)
            cornea_px = camera.project(
                [getattr(row, f"{side}_cornea_centre_{a}_mm") for a in "xyz"]
            )
            if np.isfinite(getattr(row, f"{side}_glint0_x_px")):
                assert lit[round(cornea_px[1]), round(cornea_px[0])] == 255 > plain.max()


def test_the_supplement_runs_on_an_import(unityeyes, tmp_path):
    results = run_study("supplement", tmp_path, changes=TINY | {"dataset": unityeyes[0]}, jobs=1)
    assert (results.failures, results.test_sets) == ({}, ["main"])
    data = {result.run.arm: result.run.data for result in results.runs}
    assert np.abs(data["2d"].targets_mm()[..., 2]).max() < 1e-6
    assert data["no-glints"].open().table["image"].str.startswith("glintless").all()
    assert results.estimates.query("metric == 'ray_to_eye_mm'")["value"].nunique() == 5
    assert results.estimate("true-origins", "origin_error_mm").value > 0


def test_mpiigaze_never_shifts_labels_or_loses_a_day_uncounted(distorted, tmp_path):
    layouts.write_mpii(tmp_path / "source", distorted, face=False)
    spaced, shortened, lost = sorted(tmp_path.glob("source/**/annotation.txt"))
    spaced.write_text(spaced.read_text().replace("\n", "\n\n", 1))
    shortened.write_text(shortened.read_text().partition("\n")[2])
    lost.unlink()
    frames, dropped = import_dataset("mpiigaze", tmp_path / "source", tmp_path / "out")
    assert (frames, list(dropped.values())) == (8, [8, 8])
    assert_allclose(
        Recordings.open(tmp_path / "out").targets_mm(), distorted[0].labels.target_mm, atol=1e-4
    )


def test_an_import_carries_on_once_a_damaged_archive_is_moved_aside(gazecapture, tmp_path):
    archives = shutil.copytree(gazecapture[0] / "archives", tmp_path / "archives")
    (archives / "00001.tar.gz").write_bytes((archives / "00001.tar.gz").read_bytes()[:50_000])
    assert (
        "move it aside"
        in gazerig("import", "gazecapture", archives, "--out", tmp_path / "out").output
    )
    (archives / "00001.tar.gz").unlink()
    import_dataset("gazecapture", archives, tmp_path / "out")
    assert Recordings.open(tmp_path / "out").people.unique().tolist() == [
        f"0000{n}" for n in (0, 2, 3, 4)
    ]


def test_an_import_keeps_an_edited_table_and_names_a_cut_off_record(gazecapture, tmp_path):
    def again():
        return import_dataset("gazecapture", gazecapture[0] / "folders", tmp_path)

    again()
    (tmp_path / "labels.csv").write_text("mine")
    again()
    (tmp_path / "import.json").write_text('{"kind": "gaze')
    with pytest.raises(InputError, match=r"import\.json: is cut off"):
        again()
    (tmp_path / "import.json").unlink()
    with pytest.raises(InputError, match="name another folder"):
        again()
    assert (tmp_path / "labels.csv").read_text() == "mine"
