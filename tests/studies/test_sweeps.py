"""Factors, names and a network of one's own, through the Python interface."""

import csv
import re
import tomllib

import pytest
import tomli_w

from commands import gazerig
from gazerig import read_study, run_study
from gazerig.common.settings import parse_assignment
from gazerig.studies.plan.study import BUILTIN_STUDIES, Study
from gazerig.synth import InputError, Scene
from gazerig.train3d.model_file import Model

HOSTILE = ["=1+1 <b>&", r"../50% $x_1$ \input{a} | [b]"]
OWN = """
import os
from torch import nn
from gazerig.train3d.network import GazeNetwork

def trunk(size_px):
    print("a network may print")
    return nn.Conv2d(1, 4, 8, 8)

class Dies(GazeNetwork):
    def distance(self, eyes, face):
        os.kill(os.getpid(), 9)

class Raises(GazeNetwork):
    def distance(self, eyes, face):
        raise ValueError("two\\nlines")
"""
STUDY = {
    "network": {"trunk": "nets:trunk"},
    "presets": {
        "quick": {
            "train": {"samples": 96, "validations": 1, "validation_samples": 8},
            "test": {"samples": 40},
        }
    },
    "test": {"people": {"frames_each": 4}},
    "arms": {name: {} for name in HOSTILE},
}
VARY = {"train.learning_rate": [0.001, 0.01], "targets.depths_mm": [[0], [-300, 300]]}


@pytest.fixture(scope="module")
def study(tmp_path_factory):
    path = tmp_path_factory.mktemp("sweep") / "study.toml"
    path.write_text(tomli_w.dumps(STUDY))
    path.with_name("nets.py").write_text(OWN)
    return path


@pytest.fixture(scope="module")
def grid(study):
    return run_study(study, study.with_name("out"), seeds=2, vary=VARY, jobs=1)


def test_a_grid_comes_back_as_data_frames(grid):
    angles = grid.estimates.query("metric == 'angle_error_deg'")
    assert len(angles) == 8
    assert set(angles["targets.depths_mm"]) == {(0,), (-300, 300)}
    assert (angles["low"] < angles["value"]).all()
    means = grid.errors.groupby("arm")["angle_error_deg"].mean()
    assert means[angles["arm"]].tolist() == pytest.approx(angles["value"].tolist(), 1e-5)
    assert read_study(grid.folder.path).summary.equals(grid.summary)
    seeds = grid.floors.groupby("floor")["seeds"].max().to_dict()
    assert seeds == {"rough-distance": 2, "true-origins": 1}
    assert {"grid", "sweep", "cumulative", "conditions"} <= {
        p.stem for p in grid.folder.figures.iterdir()
    }

    twins = grid.comparisons[
        [a[0] != b[0] for a, b in grid.comparisons[["arm", "against"]].to_numpy()]
    ]
    assert set(twins["verdict"]) == {"no difference shown"}
    assert (twins["difference"] == 0).all()


def test_names_stay_text_everywhere(grid):
    out = grid.folder.path
    assert {path.name for path in out.parent.iterdir()} <= {
        "out",
        "study.toml",
        "nets.py",
        "__pycache__",
    }
    assert all(re.fullmatch(r"\w[\w.+-]*", path.name) for path in (out / "runs").iterdir())
    assert "<b>" not in (out / "report.html").read_text("utf-8")
    for path in out.rglob("*.csv"):
        with path.open(encoding="utf-8") as file:
            assert not [cell for row in csv.reader(file) for cell in row if cell.startswith("=")]
    latex, markdown = ((out / f"tables/arms.{kind}").read_text("utf-8") for kind in ("tex", "md"))
    assert r"../50\% \$x\_1\$ \textbackslash{}input\{a\} \textbar{} {[}b]" in latex
    assert r"=1+1 \<b\>\&" in markdown
    assert {len(re.findall(r"(?<!\\)\|", line)) for line in markdown.splitlines()[2:]} == {7}


def test_a_model_imports_its_own_code_only_if_trusted(grid):
    with pytest.raises(InputError, match="--trust-code"):
        Model.load(grid.runs[0].folder.model)
    assert Model.load(grid.runs[0].folder.model, trust_code=True).network.eye_trunk[
        0
    ].kernel_size == (8, 8)


def test_results_of_an_earlier_version_of_the_network_are_not_reused(grid, study):
    study.with_name("nets.py").write_text(OWN + "# changed")
    with pytest.raises(InputError, match=r"from before the network\.trunk was changed"):
        run_study(study, grid.folder.path, seeds=2, vary=VARY)
    study.with_name("nets.py").write_text(OWN)


def test_runs_that_crash_are_named_and_the_others_finish(study, tmp_path):
    models = [
        f"--set=arms.{name}.network.model={study.with_name('nets.py')}:{name}"
        for name in ("Dies", "Raises")
    ]
    result = gazerig(
        "study",
        study,
        *models,
        "--set=origins=false",
        "--seeds=1",
        "--set=arms.last.rig.glints=false",
        "--jobs=1",
        "--out",
        tmp_path,
    )
    assert result.exit_code == 1
    for text in (
        result.output.replace(" did not finish", ""),
        (tmp_path / "report.html").read_text("utf-8"),
    ):
        assert "Dies-seed0: its process was stopped by signal 9" in text
        assert "Raises-seed0: ValueError: two lines" in text
    assert set(read_study(tmp_path).arms) == {*HOSTILE, "last"}


def test_a_factor_crosses_each_arm_that_does_not_set_it():
    study = Study.load("supplement", changes=parse_assignment("vary.rig.glints=[true,false]"))
    glints = {
        run.arm: (run.data.rig.glints, run.test_data["main"].rig.glints) for run in study.runs
    }
    assert len(glints) == 4 * 2 + 1 + 1
    assert glints["3d, rig.glints=false"] == glints["no-glints"] == (False, False)
    assert "the arm no-glints keeps its own" in study.notes[0]


@pytest.mark.parametrize(
    "assignment",
    [
        "vary.scene=[nir,two-lights]",
        "vary.test.head.distance_mm=[600,700]",
        "vary.network.activation=[silu, relu]",
    ],
)
def test_any_setting_can_be_a_factor_and_the_resolved_file_keeps_it(assignment, tmp_path):
    (tmp_path / "a.toml").write_text("origins = false\nseeds = 1")
    study = Study.load(tmp_path / "a.toml", changes=parse_assignment(assignment))
    first, second = (run.table() | {"arm": ""} for run in study.runs)
    assert first != second
    (tmp_path / "b.toml").write_text(tomli_w.dumps(study.resolved))
    assert Study.load(tmp_path / "b.toml").runs == study.runs


@pytest.mark.parametrize(
    ("changes", "message"),
    [
        (
            {"vary.train.sample": [4, 5]},
            "vary.train.sample: unknown key; did you mean train.samples?",
        ),
        ({"vary.targets.depths_mm": [[0], [700]]}, "vary.targets.depths_mm: 700 is behind"),
        ({"vary.train.samples": 5}, "vary.train.samples: give a list"),
        ({"vary.train.samples": [5, 5.0]}, "has a value twice"),
        ({"vary.seeds": [1, 2]}, "is the same for every arm"),
        ({f"vary.{key}": list(range(1000)) for key in "abc"}, "at most 10,000 runs"),
        ({"network.trunk": "no_such_module:f"}, "there is no module no_such_module"),
    ],
)
def test_a_bad_sweep_is_refused_before_any_work(changes, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Study.load("supplement", changes=changes)


@pytest.mark.parametrize("name", [path.stem for path in BUILTIN_STUDIES.glob("*.toml")])
def test_init_copies_a_study_and_every_commented_key_works(name, tmp_path):
    path = tmp_path / "mine.toml"
    assert gazerig("init", name, path).exit_code == 0
    text = path.read_text("utf-8")
    assert tomllib.loads(text) == tomllib.loads(
        (BUILTIN_STUDIES / f"{name}.toml").read_text("utf-8")
    )
    assert "already exists" in gazerig("init", name, path).output
    if name == "supplement":
        path.write_text(re.sub(r"(?m)^# (\w+\.\w+ = (?!\.\.\.))", r"\1", text), "utf-8")
        assert Study.load(path).runs == Study.load(name).runs


def test_init_copies_a_scene(tmp_path):
    assert gazerig("init", "supplement", tmp_path / "scene.toml", "--scene").exit_code == 0
    assert Scene.load(tmp_path / "scene.toml") == Scene.load("supplement")
