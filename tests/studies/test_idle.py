"""Studies that cannot answer their question are refused before any work."""

import re

import numpy as np
import pytest
import tomli_w

from commands import gazerig
from gazerig.common.settings import flatten, merge, parse_assignment
from gazerig.studies.plan.idle import IN_SCENES
from gazerig.studies.plan.study import Study
from gazerig.synth import InputError, render_crops
from gazerig.train3d.config import Network
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.training.limits import size_of

EYE_MODEL = "scene=two-lights tracker.kind=eye-model"


@pytest.fixture
def plan(tmp_path):
    def load(assignments="", text="", preset=None):
        (tmp_path / "study.toml").write_text(f"origins = false\n{text}")
        changes = merge(*map(parse_assignment, assignments.split()))
        return Study.load(tmp_path / "study.toml", preset, changes)

    return load


@pytest.mark.parametrize(
    ("factor", "idle", "why", "effective"),
    [
        ("calibration.points=[0,9]", "", "nobody calibrates", "network.calibration_parameters=3"),
        ("calibration.method=[offset,svr]", "calibration.points=0", "nobody", ""),
        ("screen.size_mm=[[300,200],[400,250]]", "", "not on the screen", "scene=nir"),
        ("test.screen.yaw_deg=[0,9]", "", "not on the screen", "calibration.method=offset"),
        ("targets.scatter=[true,false]", "", "not on the screen", "scene=nir"),
        ("targets.yaw_deg=[0,5]", "scene=nir", "are on the screen", ""),
        (
            "targets.layout=[screen,sightlines]",
            "scene=nir",
            "depth of 0",
            "scene=nir targets.depths_mm=[50]",
        ),
        ("train.samples=[100,200]", EYE_MODEL, "not trained", ""),
        ("head.yaw_deg=[0,5]", EYE_MODEL, "not trained", ""),
        ("tracker.features=[exact,measured]", "", "takes images", EYE_MODEL),
        ("tracker.degree=[1,2]", EYE_MODEL, "only a regression", "tracker.kind=regression"),
        ("rig.read_noise_grey=[1,9]", EYE_MODEL, "exact", f"{EYE_MODEL} tracker.features=measured"),
        (
            "rig.image_px=[[800,300],[900,300]]",
            "",
            "whole frames",
            f"{EYE_MODEL} tracker.features=measured",
        ),
        ("viewing.images=[5,10]", "", "not implicit", None),
        ("rig.focus_mm=[500,700]", "", "aperture_mm is 0", "rig.aperture_mm=4"),
        ("rig.glint_gain=[1,5]", "rig.glints=false", "glints is false", ""),
        ("rig.bright_pupil=[true,false]", "scene=two-lights", "beside the lens", ""),
        ("train.iris_weight=[1,2]", "", "iris labels", "train.iris_fraction=0.1"),
        ("train.people=[1900,5000,10]", "", "no more people", "people.frames_each=10"),
        ("network.eye_layers=[[[8,4,4]],[[9,4,4]]]", "network.trunk=resnet18", "plain", ""),
        (
            "train.calibration_learning_rate=[0.1,0.2]",
            "",
            "is 0",
            "network.calibration_parameters=1",
        ),
        ("test.held_images=[0,5]", "", "no dataset", None),
        ("people.prescription_d.mean=[0,-3]", "", "spectacles is 0", "people.spectacles=1"),
        ("collection.iris_label_error_px=[0,2]", "", "iris labels", "train.iris_fraction=0.1"),
        ("collection.missed_targets=[0,0.1]", EYE_MODEL, "not trained", ""),
        ("test.collection.missed_targets=[0,0.1]", "", "nobody calibrates", EYE_MODEL),
        ("collection.head_movement=[0.2,1]", "people.frames_each=1", "one frame", ""),
    ],
)
def test_a_factor_with_no_effect_is_refused_with_the_reason(plan, factor, idle, why, effective):
    key = re.escape(factor.partition("=")[0])
    with pytest.raises(InputError, match=rf"^vary\.{key}: has no effect.*{why}"):
        plan(f"vary.{factor} {idle}")
    assert effective is None or plan(f"vary.{factor} {effective}").runs


@pytest.mark.parametrize(
    "change",
    [
        "rig.image_px=[900,400]",
        "rig.centre_px=[300,100]",
        "rig.focus_mm=300",
        "rig.bright_pupil=false",
        "targets.yaw_deg=3",
        "targets.layout=sightlines",
    ],
)
def test_what_is_called_idle_leaves_the_crops_as_they_were(plan, change):
    before, after = (plan(f"scene=two-lights {each}").runs[0] for each in ("", change))
    (key,) = flatten(parse_assignment(change))
    assert any(rule.covers(key) and rule.when(after.data, after, False) for rule in IN_SCENES)
    ours, theirs = (
        render_crops(r.data, range(3), sizes=r.network.crop_sizes) for r in (before, after)
    )
    assert np.abs(ours.eyes.astype(int) - theirs.eyes).mean() < 0.01


def test_a_factor_needs_an_effect_in_only_some_arms_and_so_does_a_named_arm(plan):
    assert plan("vary.calibration.points=[0,9] vary.network.calibration_parameters=[0,3]").runs
    arms = "[arms]\na = {}\nb.calibration.points = 4"
    with pytest.raises(InputError, match=r"arms\.b: would give the same results as a.*nobody"):
        plan(text=arms)
    assert plan("vary.network.calibration_parameters=[0,3]", arms).runs


def test_the_test_has_enough_people_whatever_the_scene_says(plan, tmp_path):
    (tmp_path / "desk.toml").write_text("people.frames_each = 500")
    text = 'scene = "desk.toml"\n[test.sets.far]\nhead.distance_mm = 700'
    tests = plan(text=text).runs[0].test_data.values()
    assert [test.people.frames_each for test in tests] == [100, 100]
    assert (
        plan("test.people.frames_each=500", text).runs[0].test_data["far"].people.frames_each == 500
    )

    study = plan("vary.test.samples=[400,8000]", text)
    assert {run.test_data["main"].people.frames_each for run in study.runs} == {10}
    (tmp_path / "resolved.toml").write_text(tomli_w.dumps(study.resolved))
    assert Study.load(tmp_path / "resolved.toml").runs == study.runs


def test_arms_are_not_compared_on_two_people(plan):
    assert plan("test.people.frames_each=2000").runs
    with pytest.raises(InputError, match=r"this has 2; raise test\.samples, or lower test\.people"):
        plan("test.people.frames_each=2000 vary.rig.glints=[true,false]")


def test_windows_that_both_exceed_the_crop_are_refused_and_a_bad_one_is_explained(plan):
    with pytest.raises(InputError, match="the eye crop is smaller"):
        plan("vary.network.window_mm=[[40,40],[50,50]]")
    assert plan("vary.network.window_mm=[[14,12],[50,50]]").runs
    assert plan("vary.network.window_mm=[false,[50,50]]").runs
    for bad in ("true", "0"):
        with pytest.raises(InputError, match=r"^network.window_mm: should be \[width, height\]"):
            plan(f"network.window_mm={bad}")


def test_a_study_that_trains_nothing_has_one_seed():
    assert {run.seed for run in Study.load("feature-trackers", "cpu").runs} == {0}
    assert "nothing is trained" in Study.load("feature-trackers", None, {"seeds": 2}).notes[0]
    (note,) = Study.load(
        "feature-trackers", None, {"people.spectacles": 1, "people.eyes": "ideal"}
    ).notes
    assert note.endswith("set test.people.spectacles")


def test_the_file_wins_over_a_preset_that_nobody_named(plan, tmp_path):
    text = "seeds = 2\ntest.samples = 120\n"
    study = plan(text=text)
    assert ([run.test.samples for run in study.runs], study.notes) == ([120, 120], ())
    (tmp_path / "resolved.toml").write_text(tomli_w.dumps(study.resolved))
    assert Study.load(tmp_path / "resolved.toml").runs == study.runs
    for named in (plan(text=text, preset="quick"), plan(text=text + 'preset = "quick"')):
        assert ([run.test.samples for run in named.runs], len(named.notes)) == ([4000] * 3, 2)


@pytest.mark.parametrize("name", ["rough-distance", "Floor: given true origins"])
def test_an_arm_cannot_take_a_floors_name(plan, name):
    with pytest.raises(InputError, match="taken by the report"):
        plan(text=f'[arms."{name}"]')


@pytest.mark.parametrize(
    ("changes", "key"),
    [
        (
            "train.samples=1e9 people.frames_each=1 network.calibration_parameters=3",
            "train.samples",
        ),
        (
            "network.eye_px=[512,512] network.window_mm=false network.head_width=8192",
            "network.head_width",
        ),
        ("network.eye_px=[512,512] train.batch_size=8192", "train.batch_size"),
        ("train.validation_samples=1e9", "train.validation_samples"),
        (
            "test.samples=1e6 test.people.frames_each=1e6 network.window_mm=false",
            "test.people.frames_each",
        ),
        ("test.samples=1e6 seeds=101", "test.samples"),
    ],
)
def test_what_would_not_fit_in_memory_is_refused_at_once(plan, tmp_path, changes, key):
    with pytest.raises(InputError, match=f"^{re.escape(key)}: "):
        plan(changes)
    if not key.startswith("test"):
        options = [f"--set={change}" for change in changes.split()]
        result = gazerig("train", "nir", *options, "--out", tmp_path / "model")
        assert result.output.startswith(f"error: {key}: ")


@pytest.mark.parametrize(
    "keys",
    [{}, {"trunk": "resnet18"}, {"eye_px": (50, 30), "distance_from": "both", "window_mm": False}],
)
def test_the_closed_form_counts_the_weights_that_torch_does(keys):
    built = sum(weights.numel() for weights in GazeNetwork(Network(**keys)).parameters())
    assert size_of(Network(**keys)).weights == pytest.approx(built, rel=0.02)
