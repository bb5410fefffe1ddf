"""Verdicts on an effect's size, and figures at a journal's width."""

import shlex
from dataclasses import replace

import numpy as np
import pandas as pd
import pytest
from matplotlib.figure import Figure
from matplotlib.text import Text
from PIL import Image

from commands import gazerig
from gazerig import plots, read_study, run_study
from gazerig.studies.analysis.comparisons import compare
from gazerig.studies.analysis.decisions import Settling, decide, settling
from gazerig.studies.plan.study import Study
from gazerig.studies.report import figures
from gazerig.studies.report.answers import answers
from gazerig.studies.report.cautions import cautions
from gazerig.studies.statistics import measure
from gazerig.studies.store.folder import StudyFolder
from gazerig.synth import InputError

DESK = """
rig = { focal_px = 2400, image_px = [1280, 1024], camera_pitch_deg = 20 }
screen = { size_mm = [598, 336], centre_mm = [0, -190, 0] }  # too wide to come much nearer
head = { distance_mm = [480, 800], x_mm = [-70, 70] }
people.frames_each = 500
"""
STUDY = """
origins = true
people.frames_each = 1
test = { samples = 96, people.frames_each = 8, scene = "nir", targets.scatter = false }
train = { samples = 256, validations = 2, validation_samples = 16 }
seeds = 1
[arms]
plain = {}
"twin, of it" = {}
dark.rig.glints = false
[[questions]]
ask = "Are glints worth it?"
arm = "plain"
against = "dark"
metrics = ["angle_error_deg"]
smallest_effect = 0.1
"""


def simulated(rng, effect, seeds, people, seed_sd, person_sd):
    own = rng.normal(0, person_sd, people)
    ours, theirs = (
        {
            seed: measure(5 + gap + rng.normal(0, seed_sd), np.arange(people), people)
            for seed in range(seeds)
        }
        for gap in (own - effect, 0 * own)
    )
    return compare("a", "b", "angle_error_deg", ours, theirs, trains=True)


@pytest.mark.parametrize(
    ("effect", "verdict"),
    [
        (0.3, "worth it"),
        (0.03, "too small to matter"),
        (-0.3, "too small to matter"),
        (0.1, "undecided"),
    ],
)
def test_the_verdict_weighs_the_interval_against_the_price(effect, verdict):
    found = simulated(np.random.default_rng(0), effect, 5, 40, 0.01, 0.05)
    assert decide(found, 0.1) == verdict
    assert decide(found._replace(lost_percent=(20, 0)), 0.1) != "worth it"


@pytest.mark.parametrize(("seed_sd", "person_sd", "more"), [(0.06, 0.02, 0), (0.003, 0.5, 1)])
def test_the_study_that_is_advised_usually_settles_the_question(seed_sd, person_sd, more):
    rng, settled = np.random.default_rng(1), []
    for _ in range(150):
        found = simulated(rng, 0.2, 3, 30, seed_sd, person_sd)
        if decide(found, 0.1) == "undecided" and (plan := settling(found, 0.1, trains=True)):
            effect, people = -found.difference.value, 30 * plan.people_factor
            again = simulated(rng, effect, plan.seeds, people, seed_sd, person_sd)
            settled.append((decide(again, 0.1) != "undecided", plan.people_factor > 1))
    assert len(settled) > 40
    assert np.mean(settled, axis=0) == pytest.approx([0.8, more], abs=0.17)


@pytest.fixture(scope="module")
def results(tmp_path_factory):
    (path := tmp_path_factory.mktemp("decided") / "my study.toml").write_text(STUDY)
    return run_study(path, path.parent / "my results", jobs=1, say=print)


def test_an_undecided_answer_gives_a_command_that_plans_the_larger_study(results, monkeypatch):
    def planned():
        (answer,) = answers(results)
        assert answer.verdict == "Undecided."
        monkeypatch.setattr(StudyFolder, "adopt", stop)
        with pytest.raises(Planned) as caught:
            gazerig(*shlex.split(answer.command)[1:])
        return answer.next_step, *caught.value.args

    class Planned(BaseException):
        pass

    def stop(folder, study, queued):
        raise Planned(folder.path, study.runs)

    assert "Neither arm has learnt" in next(answers(results)).next_step
    monkeypatch.setattr("gazerig.studies.analysis.results.UNLEARNT_SHARE", 10)
    step, folder, runs = planned()
    assert (step[:7], folder, {run.seed for run in runs}) == (
        "3 seeds",
        results.folder.path,
        {0, 1, 2},
    )
    monkeypatch.setattr("gazerig.studies.report.answers.settling", lambda *_: Settling(4, 2))
    step, folder, runs = planned()
    assert step.startswith("4 seeds")
    assert folder != results.folder.path
    assert {run.test_data["main"].test_size(run.test.samples) for run in runs} == {(192, 24)}


@pytest.mark.parametrize(("last_mm", "is_said"), [(7, True), (9.5, False)])
def test_the_report_says_when_an_arm_was_still_learning(results, last_mm, is_said):
    curve = pd.DataFrame(
        {"samples": [25, 50, 75, 100], "validation_miss_mm": [40, 20, 10, last_mm]}
    )
    changed = replace(results, runs=[replace(result, curve=curve) for result in results.runs])
    assert ("dark (30%)" in " ".join(cautions(changed))) == is_said


def test_the_report_states_the_rig(results):
    rig = pd.read_csv(results.folder.tables / "rig.csv", index_col=0)
    assert list(rig.index) == ["Sensor", "Screen", "Lights", "Distances", "People"]
    assert rig.loc["Screen", "Main test set"].startswith("409×256 mm")
    assert "no glints" in rig.loc["Lights", "Training"]


def test_a_narrow_report_of_some_arms_has_legible_figures_and_keeps_its_summary(
    results, monkeypatch
):
    def checked(figure, *kinds, **options):
        encoded = list(encode(figure, *kinds, **options))
        figure.draw_without_rendering()
        assert min(text.get_fontsize() for text in figure.findobj(Text) if text.get_text()) >= 7
        assert figure.get_tightbbox().x0 > -0.02
        assert figure.get_tightbbox().x1 < 85 / 25.4 + 0.02
        return encoded

    encode, folder = figures.encode_figure, results.folder
    monkeypatch.setattr(figures, "encode_figure", checked)
    summary = folder.summary.read_bytes()
    result = gazerig("report", folder.path, "--arms=dark,twin, of it", "--width-mm=85")
    assert result.exit_code == 0, result.exception
    assert Image.open(folder.figures / "errors.png").width == pytest.approx(85 / 25.4 * 300, abs=1)
    assert "plain" not in (folder.tables / "errors-main.csv").read_text()
    assert "worth" not in result.output
    assert folder.summary.read_bytes() == summary
    with pytest.raises(InputError, match="'dim' is no finished arm"):
        results.only(["plain", "dim"])


@pytest.mark.parametrize("name", ["cumulative", "conditions"])
def test_lines_that_coincide_both_show_and_the_legend_has_them(results, name):
    getattr(plots, name)(results, axes := Figure().subplots())
    (ours, twin, _), names = axes.get_legend_handles_labels()
    assert names == list(results.arms)
    assert np.array_equal(ours.get_ydata(), twin.get_ydata())
    assert (ours.get_linestyle(), twin.get_linestyle()) == ("-", "--")


def test_the_conditions_have_intervals_and_the_map_has_each_targets_error(results):
    bins = results.binned("plain", "main", "gaze_angle_deg", 4)
    assert (bins["low"] < bins["value"]).all()
    assert bins["value"].mean() == pytest.approx(results.estimate("plain").value, rel=0.02)

    plots.screen(results, axes := Figure().subplots(), "plain")
    errors = results.pooled("plain")
    top_right_deg = errors["angle_error_deg"][errors["sample"] % 12 == 3].mean()
    assert axes.images[0].get_array()[0, 3] == pytest.approx(top_right_deg, rel=1e-4)


@pytest.mark.parametrize(
    ("name", "keywords", "problem"),
    [
        ("sweep", {}, "needs a factor"),
        ("rays", {"arm": "dim"}, "'dim' is not one of: plain"),
        ("conditions", {"column": "eye"}, "^column"),
        ("cumulative", {"metric": "p95_angle_error_deg"}, "^metric"),
        ("fitted", {}, "no such arm has fitted"),
    ],
)
def test_a_plot_says_what_it_lacks(results, name, keywords, problem):
    with pytest.raises(InputError, match=problem):
        getattr(plots, name)(results, Figure().subplots(), **keywords)


def test_a_notebook_shows_tables(results):
    assert read_study(results.folder.path)._repr_html_().count("<table") == 2


def test_the_collection_study_plans_for_a_rig_of_ones_own(tmp_path):
    (tmp_path / "desk.toml").write_text(DESK)
    study = Study.load("collection", None, {"scene": str(tmp_path / "desk.toml")})
    runs = {run.arm: run for run in study.runs}
    assert not study.notes
    assert {run.test_data["main"].screen.size_mm for run in study.runs} == {(598, 336)}
    sizes = [
        (r.train.set_people(r.data), r.train.set_size(r.data))
        for r in map(runs.get, ("plan", "fewer-people"))
    ]
    assert sizes == [(200, 20_000), (40, 20_000)]
