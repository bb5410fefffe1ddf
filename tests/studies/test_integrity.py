"""Nothing stale is mixed into a study, and nothing cut short is read."""

import json
import os
import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

import pytest

from commands import contents, gazerig, numbers
from gazerig import read_study
from gazerig.common.source_files import code_digests
from gazerig.implicit.config import Viewing
from gazerig.implicit.library import viewings_of
from gazerig.studies import running
from gazerig.studies.analysis.results import Results
from gazerig.studies.execute import job
from gazerig.studies.execute.model_folder import TrainingJob
from gazerig.studies.plan.provenance import JOB, what_changed
from gazerig.studies.plan.study import Study
from gazerig.studies.store.folder import StudyFolder
from gazerig.synth import InputError

ROOT = Path(__file__).parent.parent.parent
STUDY = """
seeds = 1
origins = false
train = { samples = 96, validations = 1, validation_samples = 8 }
test.samples = 12
"""
NET = """
import importlib
from torch import nn
import helper

def trunk(size_px):
    from parts import sizes
    width = int(open(__file__.replace("net.py", "width.txt")).read())
    return nn.Conv2d(1, width, sizes.KERNEL, importlib.import_module("by_name").STRIDE)

def while_training():
    import later
"""
FILES = {
    "net.py": NET,
    "helper.py": "",
    "later.py": "",
    "by_name.py": "STRIDE = 8",
    "parts/__init__.py": "",
    "parts/sizes.py": "from .deep import KERNEL",
    "parts/deep.py": "KERNEL = 8",
    "width.txt": "4",
    "unused.py": "",
    "study.toml": STUDY + 'network.trunk = "net:trunk"',
}


def write(folder, files):
    for name, text in files.items():
        (folder / name).parent.mkdir(parents=True, exist_ok=True)
        (folder / name).write_text(text)
    return folder / "study.toml"


def halve(path):
    """At the end of a line, after which a table or a TOML file still parses."""
    lines = path.read_bytes().splitlines(keepends=True)
    path.write_bytes(b"".join(lines[: len(lines) // 2]))


@pytest.fixture(scope="module", autouse=True)
def in_this_process():
    """A worker takes seconds to start, and the figures as long to draw."""

    def run(pool, on_progress):
        return {k: v for _, runs in pool.waiting for k, v in job.execute(pool.folder, runs).items()}

    with pytest.MonkeyPatch.context() as patch:
        patch.setattr(running.Pool, "run", run)
        patch.setattr("gazerig.studies.report.page.plates", lambda *_: [])
        yield


@pytest.fixture(scope="module")
def finished(tmp_path_factory, in_this_process):
    study = write(tmp_path_factory.mktemp("whole"), {"study.toml": STUDY})
    assert gazerig("study", study, "--out", study.with_name("out")).exit_code == 0
    return study, study.with_name("out")


@pytest.fixture
def out(finished, tmp_path):
    return shutil.copytree(finished[1], tmp_path / "out")


@pytest.fixture
def released(tmp_path):
    with zipfile.ZipFile(ROOT / "tests/stored/format-1.zip") as archive:
        archive.extractall(tmp_path, [n for n in archive.namelist() if n.startswith("study/")])
    return tmp_path / "study"


@pytest.mark.parametrize(
    ("name", "changed"),
    [
        ("helper.py", "the module helper that"),
        ("later.py", "the module later that"),
        ("by_name.py", "the module by_name that"),
        ("parts/deep.py", "the module parts.deep that"),
        ("width.txt", "the shape of the network"),
        ("unused.py", "None"),
    ],
)
def test_a_run_knows_all_that_its_network_is_made_of(tmp_path, name, changed):
    (before,) = Study.load(study := write(tmp_path, FILES)).runs
    write(tmp_path, {name: "6" if name == "width.txt" else FILES[name] + "\nUNUSED = 1"})
    assert str(what_changed(before, Study.load(study).runs[0])).startswith(changed)


def test_two_networks_each_get_the_module_beside_them(tmp_path):
    first, other = (write(tmp_path / name, FILES) for name in "ab")
    write(tmp_path / "b", {"parts/deep.py": "KERNEL = 4"})
    a, b, again = (Study.load(study).runs[0].files for study in (first, other, first))
    assert a == again
    assert a["shape of the network"] != b["shape of the network"]


def test_a_worker_refuses_a_run_whose_code_changed_while_it_waited(tmp_path):
    runs = list(Study.load(write(tmp_path, FILES)).runs)
    write(tmp_path, {"helper.py": "WIDE = True"})
    (reason,) = job.execute(StudyFolder(tmp_path), runs).values()
    assert "helper that your code imports was changed after this run was planned" in reason


def test_only_the_parts_of_gazerig_that_decide_the_numbers_count(tmp_path):
    copy = shutil.copytree(
        ROOT / "gazerig", tmp_path / "gazerig", ignore=shutil.ignore_patterns("__pycache__")
    )
    for name in (
        "studies/report/page.py",
        "cli/studying.py",
        "synth/meshes/bake.py",
        "train3d/losses.py",
    ):
        (copy / name).write_text((copy / name).read_text("utf-8") + "CHANGED = 1\n", "utf-8")
    rays = copy / "geometry/rays.py"
    rays.write_bytes(rays.read_bytes().replace(b"\n", b"\r\n"))
    program = f"from gazerig.common.source_files import *; print(*code_digests({JOB!r}).values())"
    printed = subprocess.check_output(
        [sys.executable, "-c", program],
        cwd=tmp_path,
        env=os.environ | {"PYTHONPATH": ""},
        text=True,
    )
    pairs = zip(code_digests(JOB).items(), printed.split(), strict=True)
    assert [part for (part, ours), theirs in pairs if ours != theirs] == ["train3d"]


def test_results_of_another_gazerig_are_never_added_to(finished, out, released):
    path = out / "runs/base-seed0/run.json"
    stored = json.loads(path.read_bytes())
    stored["code"]["synth"] = "0"
    path.write_text(json.dumps(stored))
    for folder, what in ((out, "own code in synth/ was"), (released, "own code was")):
        before = contents(folder)
        result = gazerig("study", finished[0], "--seeds=2", "--out", folder)
        assert result.exit_code == 2
        assert f"{what} changed" in result.output
        assert before.items() <= contents(folder).items()


@pytest.mark.parametrize("damage", [halve, lambda path: path.write_bytes(b"")])
@pytest.mark.parametrize(
    "name", ["runs.json", "study.toml", "run.json", "record.json", "errors.csv", "curve.csv"]
)
def test_a_file_cut_short_is_refused_and_made_again(finished, out, name, damage, monkeypatch):
    damage(path := next(out.rglob(name)))
    result = gazerig("report", out)
    assert (result.exit_code, result.output.count("\n")) == (2, 1)
    assert result.output.startswith(f"error: {path}: ")
    assert f"--out {out}" in result.output
    if name != "record.json":
        monkeypatch.delattr(job, "train_in_turns")
    assert gazerig("study", finished[0], "--out", out).exit_code == 0
    assert numbers(out) == numbers(finished[1])


@pytest.mark.parametrize("name", ["errors.csv", "curve.csv", "study.toml"])
def test_so_is_a_file_from_before_there_were_digests_refused(released, name):
    halve(next(released.rglob(name)))
    with pytest.raises(InputError, match=f"{name}: .*cut short.*--out NEW_FOLDER"):
        read_study(released)


def test_a_resolved_file_that_is_cut_short_is_not_run(out):
    halve(out / "study.toml")
    with pytest.raises(InputError, match="is cut short"):
        Study.load(out / "study.toml")


def test_deleted_examples_and_models_stop_nothing(finished, out):
    for name in ("examples.png", "model.safetensors"):
        next(out.rglob(name)).unlink()
    assert gazerig("report", out).exit_code == 0
    result = gazerig("study", finished[0], "--out", out)
    assert (result.exit_code, result.output.partition("\n")[0]) == (0, "0 of 1 runs to do")
    assert "Network and recipe" in (out / "report.html").read_text("utf-8")


def test_edits_to_the_resolved_file_are_not_undone(finished, out):
    path = out / "study.toml"
    path.write_text(edited := path.read_text().replace("Gaze study", "Mine"))
    assert "has edits that this would undo" in gazerig("study", finished[0], "--out", out).output
    assert path.read_text() == edited
    assert gazerig("study", path, "--out", out).exit_code == 0
    assert Results.read(StudyFolder(out)).outline.title == "Mine"


def test_shut_eyes_are_lost_for_a_network_too(tmp_path):
    study = write(tmp_path, {"study.toml": STUDY})
    changes = {"test.people.blinks": 1, "test.samples": 150}
    results = running.run_study(study, tmp_path / "out", changes=changes)
    assert results.estimate("base", "lost_percent").value == pytest.approx(100 / 3, abs=10)


def test_viewing_is_made_again_when_cut_short_and_knows_its_pictures(tmp_path):
    pictures = shutil.copytree(
        next(iter(viewings_of(Viewing()).images.values())).parents[1], tmp_path / "v"
    )
    changes = {"scene": "two-lights", "tracker.kind": "eye-model", "calibration.method": "implicit"}
    changes |= {"viewing": {"folder": pictures, "maps": "centre", "images": 2}, "test.samples": 1}
    arguments = write(tmp_path, {"study.toml": STUDY}), tmp_path / "out"
    path = running.run_study(*arguments, changes=changes).runs[0].folder.viewing
    path.write_bytes(path.read_bytes()[:100])
    with pytest.raises(InputError, match=r"viewing\.npz: is missing, cut short"):
        read_study(tmp_path / "out")
    assert not running.run_study(*arguments, changes=changes).failures
    assert zipfile.is_zipfile(path)

    content = (picture := next(pictures.glob("stimuli/*"))).read_bytes()
    picture.write_bytes(content[:-50] + bytes([content[-50] ^ 1]) + content[-49:])
    with pytest.raises(InputError, match=r"before the viewing\.folder was changed"):
        running.run_study(*arguments, changes=changes)


def test_a_training_does_not_resume_from_other_code(tmp_path):
    def stop(samples):
        if samples == 192:
            raise KeyboardInterrupt

    write(tmp_path, FILES)
    sizes = {"samples": 192, "validations": 2, "validation_samples": 1, "threads": 1}
    changes = {"network.trunk": f"{tmp_path / 'net.py'}:trunk", "train": sizes}
    with pytest.raises(KeyboardInterrupt):
        TrainingJob.plan("nir", changes=changes).run(tmp_path / "model", 0, stop)
    write(tmp_path, {"helper.py": "CHANGED = True"})
    TrainingJob.plan("nir", changes=changes).run(tmp_path / "model", 0, (seen := []).append)
    assert seen[:3] == [64, 128, 192]
