"""Any tracker is an arm, on a scene or a dataset, and each person calibrates once."""

import re
import shutil
from pathlib import Path

import numpy as np
import pandas as pd
import pytest
from numpy.testing import assert_allclose

from commands import gazerig
from gazerig.common.settings import merge, parse_assignment
from gazerig.studies.analysis.results import Results
from gazerig.studies.execute.job import execute
from gazerig.studies.plan.study import Study
from gazerig.studies.report import viewing
from gazerig.studies.report.tables import overall
from gazerig.studies.store.folder import StudyFolder
from gazerig.synth import InputError, Scene
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.recordings.writing import render_dataset
from gazerig.train3d.config import Calibration
from tracking import BRIEF

DOCS = (Path(__file__).parents[2] / "docs/studies.md").read_text("utf-8")
OTHERS = """
from gazerig.geometry import Ray

def from_the_lens(captures):
    return Ray(-600 * at_the_camera(captures), at_the_camera(captures))

def backward(captures):
    return -at_the_camera(captures)

def one_eye(captures):
    return at_the_camera(captures)[:, 0]

def blind(captures):
    return np.full((len(captures), 2, 3), np.nan)

def broken(captures):
    return 1 / 0

class Batched:
    def predict_batch(self, captures):
        return [5 * each for each in at_the_camera(captures)]

class Empty:
    pass
"""
STILL = "{distance_mm=650,x_mm=0,y_mm=0,yaw_deg=0,pitch_deg=0,roll_deg=0}"
IDEAL = {"people.eyes": "ideal"}
MOVED = "{distance_mm=550,x_mm=50}"
REGRESSION = f"tracker.kind=regression test.head={STILL} test.sets.moved.head={MOVED}"


@pytest.fixture
def plan(tmp_path):
    example = re.search(r"```python\n(# mine\.py.*?)```", DOCS, re.S)[1]
    (tmp_path / "mine.py").write_text(example + OTHERS)

    def load(assignments, text=""):
        top = (
            'scene = "two-lights"\norigins = false\ntest = { samples = 24, people.frames_each = 8 }'
        )
        (tmp_path / "study.toml").write_text(f'{top}\npeople.eyes = "ideal"\n{text}')
        changes = merge(*map(parse_assignment, assignments.split()))
        with pytest.MonkeyPatch.context() as patch:
            patch.chdir(tmp_path)
            return Study.load(tmp_path / "study.toml", None, changes)

    return load


@pytest.fixture
def run(plan, tmp_path):
    def finish(assignments, text=""):
        shutil.rmtree(tmp_path / "out", ignore_errors=True)
        study, folder = plan(assignments, text), StudyFolder(tmp_path / "out")
        with folder.holding():
            folder.adopt(study, set())
            for each in study.runs:
                for failure in execute(folder, [each]).values():
                    raise InputError(failure)
        return Results.read(folder)

    return finish


@pytest.fixture(scope="module")
def dataset(tmp_path_factory):
    folder = tmp_path_factory.mktemp("rendered") / "data"
    render_dataset(Scene.load("two-lights", {"people.frames_each": 20} | IDEAL), 60, folder)
    return folder


def angle_deg(results, test_set="main"):
    return results.errors.query("test_set == @test_set")["angle_error_deg"].mean()


@pytest.mark.parametrize("is_dataset", [False, True])
def test_a_function_or_a_class_is_an_arm(run, dataset, is_dataset):
    names = ("at_the_camera", "Batched", "from_the_lens", "AtTheMiddle", "blind")
    arms = "\n".join(f'arms.{name}.tracker.kind = "mine:{name}"' for name in names)
    results = run(f"dataset={dataset}" if is_dataset else "", arms)
    found = {name: results.pooled(name) for name in names}
    function = found["at_the_camera"]
    # Whoever seems to look at the camera is wrong by the angle of their gaze from it.
    assert_allclose(function["direction_error_deg"], function["gaze_angle_deg"], atol=0.4)
    for name in ("Batched", "from_the_lens"):
        assert_allclose(found[name]["direction_error_deg"], function["direction_error_deg"], 1e-5)
    assert function["origin_error_mm"].isna().all()
    assert found["from_the_lens"]["origin_error_mm"].notna().all()
    assert results.estimate("AtTheMiddle").value < 0.8 * results.estimate("Batched").value
    assert results.estimate("blind", "lost_percent").value == pytest.approx(100)


@pytest.mark.parametrize(
    ("name", "message"),
    [
        ("mine:backward", "point away from the camera"),
        ("mine:one_eye", r"of shape \(8, 3\); return directions of shape .* \(8, 2, 3\)"),
        ("mine:broken", "mine.py:broken raised ZeroDivisionError"),
        ("mine:Empty", "has no method predict"),
        ("mine:absent", "has no absent"),
        ("nowhere:track", "there is no module nowhere"),
    ],
)
def test_a_faulty_tracker_is_named(run, name, message):
    with pytest.raises(InputError, match=f"tracker.kind: .*{message}"):
        run(f"tracker.kind={name}")


def test_a_live_tracker_scores_on_whole_frames_as_its_network_does_on_crops(run, tmp_path):
    sizes = [*BRIEF, "--set=train.samples=96", "--set=network.calibration_parameters=0"]
    assert gazerig("train", "two-lights", *sizes, "--out", tmp_path / "model").exit_code == 0
    load = f"gazerig.Tracker.load({str(tmp_path / 'model')!r})"
    (tmp_path / "live.py").write_text(f"import gazerig\ntrack = {load}.predict_batch")
    results = run("", 'arms.live.tracker.kind = "live:track"\narms.crops.tracker.model = "model"')
    assert abs(results.compare("live", "crops").difference.value) < 0.5


def test_an_edit_to_a_tracker_shows_in_its_runs(plan, tmp_path):
    before = plan("tracker.kind=mine:blind").runs[0].files
    (tmp_path / "mine.py").write_text(f"{OTHERS}\nnp = None")
    assert plan("tracker.kind=mine:blind").runs[0].files != before


def test_a_stored_model_gives_the_numbers_of_the_study_that_trained_it(run, tmp_path):
    sizes = " ".join(each.removeprefix("--set=") for each in BRIEF)
    trained = run(f"seeds=1 {sizes} network.calibration_parameters=2 network.head_width=24")
    shutil.copy(trained.runs[0].folder.model, tmp_path / "my.safetensors")
    again = run("tracker.model=my.safetensors")
    pd.testing.assert_frame_equal(again.errors, trained.errors)
    assert not again.trainings


def test_a_stored_model_is_not_tested_on_those_it_was_trained_on(plan, dataset, tmp_path):
    assert gazerig("train", dataset, *BRIEF, "--out", tmp_path / "model").exit_code == 0
    plan("tracker.model=model")
    with pytest.raises(InputError, match=r"tracker\.model: was trained on test people"):
        plan(f"tracker.model=model dataset={dataset}")


@pytest.mark.parametrize("features", ["exact", "measured"])
def test_the_pupil_glint_trackers_work_on_a_dataset(run, dataset, features):
    arms = 'vary.tracker.kind = ["eye-model", "regression"]'
    results = run(f"dataset={dataset} tracker.features={features}", arms)
    model_deg, regression_deg = (results.estimate(arm).value for arm in results.arms)
    assert model_deg < 0.6 < regression_deg < 6


def test_recorded_frames_need_their_lights_and_measured_features(plan, run, dataset, tmp_path):
    own = shutil.copytree(
        dataset, tmp_path / "own", ignore=shutil.ignore_patterns("*.toml", "*.json")
    )
    kept = pd.read_csv(own / "labels.csv").filter(regex="^image|person|^.._px|detection|^target")
    kept.to_csv(own / "labels.csv", index=False)
    keys = f"dataset={own} tracker.kind=eye-model"
    with pytest.raises(InputError, match=r"rig\.lights_mm: .* must know the lights"):
        plan(keys)
    keys += f" rig.lights_mm={Scene.load('two-lights').table()['rig']['lights_mm']}".replace(
        ", ", ","
    )
    with pytest.raises(InputError, match=r'tracker\.features: .*use "measured"'):
        plan(keys)
    assert angle_deg(run(f"{keys} tracker.features=measured")) < 1


def test_a_regression_pays_for_a_head_that_moves_after_calibration(run):
    once = run(REGRESSION)
    assert angle_deg(once) < 0.5
    assert angle_deg(once, "moved") > 4
    assert all("Calibration: as in main, with eyes at 65 cm" in s.title for s in overall(once))
    for key in ("calibration", "test.sets.moved.calibration"):
        there = run(f"{REGRESSION} {key}.head={MOVED}")
        assert angle_deg(there, "moved") < 0.5
        assert (angle_deg(there) > 4) == (key == "calibration")
        assert "head.distance_mm = 550" in list(overall(there))[1].title
        assert Study.load(there.folder.resolved).runs == (there.runs[0].run,)


def test_a_run_of_format_1_is_reported_as_calibrated_in_each_set(plan):
    stored = plan(REGRESSION).runs[0].model_copy(update={"calibration_keys": {}})
    assert stored.calibrated_in("moved").head == stored.test_data["moved"].head


def test_other_people_calibrate_for_themselves(run):
    results = run("tracker.kind=eye-model test.sets.others.people.kappa_up_deg.mean=6")
    assert angle_deg(results, "others") < 0.6


def test_a_person_keeps_their_calibration_in_another_dataset(run, tmp_path):
    still = Scene.load(
        "two-lights", parse_assignment(f"head={STILL}") | {"people.frames_each": 20} | IDEAL
    )
    moved = still.changed(parse_assignment(f"head={MOVED}") | {"people.recording": 1})
    for name, scene, seed in [("still", still, 0), ("moved", moved, 0), ("others", moved, 1)]:
        render_dataset(scene, 20, tmp_path / name, seed)
    sets = "test.sets.moved.dataset=moved test.sets.others.dataset=others"
    results = run(f"tracker.kind=regression dataset=still {sets}")
    assert max(angle_deg(results), angle_deg(results, "others")) < 1
    assert angle_deg(results, "moved") > 4
    places = [sheet.title.partition("Calibration: ")[2] for sheet in overall(results)]
    assert places == [f"1 of the people in the dataset {n}" for n in ("still", "still", "others")]


@pytest.mark.parametrize(
    ("keys", "count"), [("lattice=[5,4]", 20), ("points=[[0,0],[1,0],[0,1],[1,1],[0.5,0.2]]", 5)]
)
def test_targets_given_as_scene_keys_are_all_shown(plan, keys, count):
    (only,) = plan(f"tracker.kind=regression calibration.targets.{keys}").runs
    poses = draw_poses(only.calibrated_in("main"), range(only.calibration.frames), 0, "test")
    assert len(np.unique(poses.target_mm.round(3), axis=0)) == only.calibration.targets == count


def test_people_with_too_few_frames_for_a_regressions_true_parameters_are_reported(run):
    results = run("tracker.kind=regression test.people.frames_each=2")
    assert not any(sheet.rows for sheet in viewing.fitted_parameters(results))
    assert not viewing.fitted_panels(results).draws


@pytest.mark.parametrize(("points", "shape"), [(20, (5, 4)), (6, (3, 2)), ((7, 1), (7, 1))])
def test_any_lattice_calibrates(points, shape):
    scene = Calibration(points=points, frames_each=1).scene(Scene.load("nir"))
    targets_mm = draw_poses(scene, range(np.prod(shape)), 0, "test").target_mm[:, 0].round(3)
    assert tuple(len(np.unique(axis)) for axis in targets_mm.T[:2]) == shape
    assert len(np.unique(targets_mm, axis=0)) == np.prod(shape)


@pytest.mark.parametrize(
    ("keys", "message"),
    [
        ("calibration.points=17", r"calibration\.points: 17 targets make no lattice"),
        ("calibration.people.kappa_up_deg.mean=3", "the same people calibrate"),
        ("calibration.head.distanse_mm=600", r"calibration\.head\.distanse_mm: unknown key"),
        ("calibration.targets.points=[[0,0],[1,1]]", "needs 0, or 4 or more"),
        ("test.sets.far.calibration.points=4", r"far\.calibration\.points: .* only the conditions"),
        ("tracker.model=model", r"tracker\.model: holds a network"),
    ],
)
def test_a_calibration_that_cannot_be_is_refused(plan, keys, message):
    with pytest.raises(InputError, match=message):
        plan(f"tracker.kind=regression {keys}")
