import re

import pytest
import tomli_w

from gazerig.common.settings import differences, parse_assignment
from gazerig.studies.plan.study import Study
from gazerig.synth import InputError


def runs(*arguments, **options):
    return {run.arm: run for run in Study.load(*arguments, **options).runs if not run.seed}


def test_the_supplements_arms_differ_in_one_factor():
    arms = runs("supplement")
    changed = {
        arm: set(differences(arms["3d"].table(), run.table())) - {"arm"}
        for arm, run in arms.items()
    }
    assert changed == {
        "2d": {"data.targets.depths_mm"},
        "2d-fixed": {"data.targets.depths_mm", "network.fixed_origin"},
        "3d": set(),
        "no-glints": {
            "data.rig.glints",
            "test_data.main.rig.glints",
            "test_data.55-75cm.rig.glints",
        },
        "iris": {"train.iris_fraction"},
        "true-origins": {"train.origin_weight"},
    }
    tests = arms["2d"].test_data
    assert [test.targets.depths_mm for test in tests.values()] == [(-300, 0, 300)] * 2
    assert [test.head.distance_mm for test in tests.values()] == [(650, 650), (550, 750)]


def test_later_layers_win_and_overruled_settings_are_noted(tmp_path):
    path = tmp_path / "mine.toml"
    path.write_text("train.samples = 11\ntest.samples = 12\n[arms.a]\n[arms.b]\ntrain.samples = 13")
    assert runs(path, "cpu")["a"].test.samples == 10_000
    study = Study.load(path, "cpu", {"train.samples": 14})
    assert [run.train.samples for run in study.runs] == [14, 13, 14] + [14, 13] * 2
    assert [note.split(":")[0] for note in study.notes] == ["test.samples", "train.samples"]


def test_scene_keys_shape_training_and_only_the_rig_reaches_the_test():
    changes = {"targets.depths_mm": [50], "rig.focal_px": 2000, "test.rig.read_noise_grey": 9}
    run = runs("supplement", changes=changes)["3d"]
    test = run.test_data["main"]
    assert (run.data.targets.depths_mm, test.targets.depths_mm) == ((50,), (-300, 0, 300))
    assert (test.rig.focal_px[0], test.rig.read_noise_grey, run.data.rig.read_noise_grey) == (
        2000,
        9,
        1.5,
    )


@pytest.mark.parametrize("preset", ["quick", "cpu", "full", "paper"])
def test_the_resolved_file_gives_the_same_runs(tmp_path, preset):
    study = Study.load("supplement", preset, {"train.samples": 999, "seeds": 2})
    (tmp_path / "study.toml").write_text(tomli_w.dumps(study.resolved), "utf-8")
    assert Study.load(tmp_path / "study.toml").runs == study.runs


def test_a_scene_file_is_found_beside_the_study_as_windows_saves_it(tmp_path):
    (tmp_path / "rig.toml").write_bytes(b"\xef\xbb\xbf[people]\r\ncornea_radius_mm.sd = 0.1\r\n")
    (tmp_path / "study.toml").write_text('scene = "rig.toml"\n[arms.a]')
    radius = runs(tmp_path / "study.toml")["a"].test_data["main"].people.cornea_radius_mm
    assert (radius.mean, radius.sd) == (7.84, 0.1)


@pytest.mark.parametrize(
    ("assignment", "message"),
    [
        ("targets.depth_mm=[0]", "targets.depth_mm: unknown key; did you mean targets.depths_mm?"),
        ("trian.samples=5", "trian.samples: unknown key; did you mean train.samples?"),
        ("glints=false", "glints: unknown key; did you mean rig.glints?"),
        ("targets.depths_mm=[0,700]", "targets.depths_mm: 700 is behind the eyes (650 mm); use"),
        ("targets.depths_mm=0", "targets.depths_mm: should be a list; got 0"),
        ("targets.depths_mm=[]", "targets.depths_mm: "),
        ("targets.depths_mm=[nan]", "targets.depths_mm: should be a finite number"),
        ("test.targets.depths_mm=[700]", "test.targets.depths_mm: 700 is behind"),
        ("test.targets.depths_mm=[550]", "test.sets.55-75cm.targets.depths_mm: 550 is behind"),
        ("arms.2d.rig.glint=true", "arms.2d.rig.glint: unknown key; did you mean rig.glints?"),
        ("head.yaw_deg=[5,-5]", "head.yaw_deg: the low end comes first; use [-5, 5]"),
        (
            "head.distance_mm=[0.55,0.75]",
            "head.distance_mm: should be greater than or equal to 200",
        ),
        ("rig.lights_mm=[[0,0]]", "rig.lights_mm: [0, 0] is too short"),
        ("people.cornea_radius_mm.sd=2", "people.cornea_radius_mm: draws reach"),
        ("train.samples=true", "train.samples: should be a valid integer"),
        ("train.samples=-1", "train.samples: should be greater than or equal to 4"),
        ("train.samples=many", 'train.samples: should be a valid integer; got "many"'),
        ("head.yaw_deg=[1,", "head.yaw_deg: [1, is not a TOML value"),
        ("rig.lights_mm=[10,0,0]", "rig.lights_mm: each item should be a list"),
        ("rig.lights_mm=[[0.15,0,0]]", "rig.lights_mm: these look like metres"),
        ("people.pupil_diameter_mm=5", "such as people.pupil_diameter_mm.mean"),
        ("train.samples", "write KEY=VALUE"),
        ("preset=fast", "preset: 'fast' is unknown; use one of: quick, cpu, paper"),
        ("seeds=3000", "seeds: a study has at most 10,000 runs"),
        ('arms."a\\nb"={}', "cannot be a name"),
        ("arms.IRIS={}", "arms: the name 'IRIS' is taken"),
        ("network.eye_layers=[[8,2,4]]", "network.eye_layers: a kernel smaller than its stride"),
    ],
)
def test_a_bad_setting_names_its_key(assignment, message):
    with pytest.raises(InputError, match=re.escape(message)):
        Study.load("supplement", changes=parse_assignment(assignment))


def test_an_empty_file_is_not_taken_for_the_defaults(tmp_path):
    (tmp_path / "study.toml").write_text("\n")
    with pytest.raises(InputError, match="is empty"):
        Study.load(tmp_path / "study.toml")
