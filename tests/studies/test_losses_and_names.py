"""Comparisons and tables, from errors that are made up."""

import numpy as np
import pandas as pd
import pytest

from gazerig.cli.terminal import print_results
from gazerig.common.csv_file import to_csv
from gazerig.studies.analysis.comparisons import LOSES_MORE, UNSHOWN
from gazerig.studies.analysis.results import Results
from gazerig.studies.plan.study import Study
from gazerig.studies.report import tables
from gazerig.studies.report.answers import answers
from gazerig.studies.report.sheets import Sheet
from gazerig.studies.store.folder import StudyFolder

STUDY = """
scene = "two-lights"
origins = false
test.samples = 20
test.sets.far.head.distance_mm = 700
arms = { a.tracker.kind = "regression", b.tracker.kind = "eye-model" }
questions = [{ ask = "Is a better?", arm = "a", against = "b", metrics = ["angle_error_deg"] }]
"""
HARD = np.arange(40) % 4 == 0
ERRORS = np.where(HARD, 9.0, 1.0)


@pytest.fixture
def results(tmp_path):
    def store(**errors_deg):
        (tmp_path / "study.toml").write_text(STUDY)
        study, folder = Study.load(tmp_path / "study.toml"), StudyFolder(tmp_path / "out")
        with folder.holding():
            folder.adopt(study, set())
        rows = np.arange(40)
        eyes = {"person": rows // 4, "sample": rows // 2, "eye": ["left", "right"] * 20}
        eyes |= {"target_depth_mm": np.nan, "group": np.where(HARD, "far", "-2 D")}
        for run in study.runs:
            main = pd.DataFrame(
                {"test_set": "main", **eyes, "angle_error_deg": errors_deg[run.arm]}
            )
            (place := folder.run(run.name)).path.mkdir(parents=True)
            place.errors.write_text(
                to_csv(pd.concat([main, main.assign(test_set="far", angle_error_deg=5.0)]))
            )
            place.finish(run, {"versions": {}}, [place.errors])
        return Results.read(folder)

    return store


def test_an_arm_gains_nothing_by_losing_its_hard_eyes(results):
    found = results(a=np.where(HARD, np.nan, ERRORS), b=ERRORS)
    assert (found.estimate("a").value, found.estimate("b").value) == pytest.approx((1, 3))
    compared = found.compare("a", "b")
    assert (compared.ours, compared.theirs) == pytest.approx((1, 1))
    assert compared.verdict == UNSHOWN
    assert found.compare("a", "b", "lost_percent").difference.value == pytest.approx(25)


def test_an_arm_that_loses_more_eyes_never_wins(results):
    found = results(a=np.where(HARD, np.nan, ERRORS / 2), b=ERRORS)
    assert found.compare("a", "b").verdict == found.compare("b", "a").verdict == LOSES_MORE
    assert "they lost 25.0% and 0.0%" in next(answers(found)).sentence


def test_a_group_keeps_its_name_and_overwrites_no_test_set(results):
    found = results(a=ERRORS, b=ERRORS)
    endings = ("@far", "@group=far", "@-2 D")
    values = [found.estimate("a", f"angle_error_deg{ending}").value for ending in endings]
    assert values == pytest.approx([5, 9, 1])
    sheet = next(tables.by_part(found))
    assert "| -2 D |" in sheet.markdown()
    assert ",'-2 D," in sheet.csv()


def test_a_line_break_splits_no_row():
    broken, plain = (Sheet("t", n, ["Arm", n], [[n, "1"]]) for n in ("a\r\nb\n|c", "a b |c"))
    assert (broken.markdown(), broken.latex()) == (plain.markdown(), plain.latex())


def test_the_terminal_gets_a_minus_that_windows_can_write(results, capsys):
    print_results(results(a=ERRORS / 2, b=ERRORS))
    assert b"difference -1.50" in b" ".join(
        capsys.readouterr().out.replace("─", "").encode("cp1252").split()
    )
