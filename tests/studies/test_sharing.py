"""Trainings that see the same pictures draw them once, and nothing else changes."""

from commands import numbers
from gazerig.studies.execute import job, pool
from gazerig.studies.plan.run import by_job
from gazerig.studies.plan.study import Study
from gazerig.studies.store.folder import StudyFolder
from gazerig.synth import render_crops
from gazerig.synth.kernel import cpu
from gazerig.synth.stage.memo import Memo

SMALL = {
    "seeds": 1,
    "origins": False,
    "network.dropout": 0.1,
    "train": {"samples": 192, "validations": 2, "validation_samples": 8},
    "test.samples": 12,
}


def test_the_supplement_draws_twice_a_seed_and_trains_one_floor():
    bundles = pool.bundled(by_job(Study.load("supplement").runs), 2).values()
    sharing = ["2d", "2d-fixed", "3d", "iris"]
    assert [[run.arm for run in runs] for runs in bundles] == [
        [*sharing, "true-origins"],
        *[sharing] * 2,
        *[["no-glints"]] * 3,
    ]
    assert all(len({run.seed for run in runs}) == 1 for runs in bundles)


def test_jobs_are_not_joined_while_a_worker_would_be_idle():
    jobs = by_job(Study.load("supplement").runs)
    assert len(pool.bundled(jobs, len(jobs))) == len(jobs) == 16


def test_together_they_draw_less_and_give_the_numbers_that_they_give_alone(tmp_path, monkeypatch):
    runs = [r for r in Study.load("supplement", changes=SMALL).runs if r.arm != "no-glints"]
    drawn, cast = [], cpu.cast
    monkeypatch.setattr(cpu, "cast", lambda *given: (drawn.append(len(given[0])), cast(*given)))

    joint, apart = (StudyFolder(tmp_path / name) for name in ("together", "alone"))
    for folder in (joint, apart):
        folder.unfinished.mkdir(parents=True)
    assert not job.execute(joint, runs)
    together = sum(drawn)
    for run in runs:
        assert not job.execute(apart, [run])
    assert sum(drawn) - together > 2 * together
    assert numbers(tmp_path / "together") == numbers(tmp_path / "alone") != {}


def test_a_memo_never_gives_another_scenes_picture(scene):
    memo = Memo()
    for changes in ({}, {"rig.glints": False}, {"rig.read_noise_grey": 9}, {"people.blinks": 1}):
        kept, fresh = (render_crops(scene(changes), range(2), memo=m) for m in (memo, None))
        assert (kept.eyes == fresh.eyes).all()
