"""A tiny study, through the command line."""

import re
import shutil
import subprocess
import sys

import pandas as pd
import pytest

from commands import contents, gazerig
from gazerig.studies.store.folder import StudyFolder

TINY = [
    "seeds=1",
    "train.samples=192",
    "train.validation_samples=32",
    "train.validations=2",
    "test.samples=60",
]
STUDY = ["study", "supplement", *(f"--set={change}" for change in TINY)]
METRICS = [
    "angle_error_deg",
    "direction_error_deg",
    "ray_to_eye_mm",
    "origin_error_mm",
    "distance_bias_mm",
    "distance_sd_mm",
]


@pytest.fixture(scope="module")
def finished(tmp_path_factory):
    out = tmp_path_factory.mktemp("study") / "résults 1"
    title = '--set=title="<b>mine</b>"'
    command = [sys.executable, "-m", "gazerig", *STUDY, title, "--out", out]
    return out, subprocess.run(command, capture_output=True, text=True, check=True).stdout


@pytest.fixture
def copied(finished, tmp_path):
    return shutil.copytree(finished[0], tmp_path / "copy")


def test_it_prints_the_table_and_the_reports_path(finished):
    out, printed = finished
    assert "no-glints" in printed
    assert printed.splitlines()[-1] == f"Report: {out / 'report.html'}"


def test_the_summary_is_the_mean_of_the_stored_samples(finished):
    summary = pd.read_csv(finished[0] / "summary.csv")
    assert list(summary) == ["arm", "seed", "metric", "value"]
    values = summary.pivot(index="arm", columns="metric", values="value")
    assert set(values.index) == {"2d", "2d-fixed", "3d", "no-glints", "iris"}
    assert values[METRICS].notna().all(axis=None)

    errors = pd.read_csv(finished[0] / "runs/2d-seed0/errors.csv")
    main, far = (
        errors.query("test_set == 'main'"),
        errors.query("test_set != 'main' and target_depth_mm < 0"),
    )
    assert len(main) == 2 * 60
    assert values.loc["2d", "distance_sd_mm"] == pytest.approx(
        main["distance_error_mm"].std(), 1e-5
    )
    assert values.loc["2d", "ray_to_eye_mm@55-75cm@depth=-300mm"] == pytest.approx(
        far["ray_to_eye_mm"].mean(), 1e-5
    )


def test_the_report_stands_alone_and_quotes_the_summary(finished):
    out = finished[0]
    page = (out / "report.html").read_text("utf-8")
    assert all(
        link.startswith(("data:", "#")) for link in re.findall(r'(?:src|href)="([^"]*)', page)
    )
    assert "<b>mine" not in page
    assert "&lt;b&gt;mine" in page
    values = (
        pd.read_csv(out / "summary.csv").query("metric == 'ray_to_eye_mm'").set_index("arm").value
    )
    assert f"{values['3d']:.1f} mm for 3d against {values['2d']:.1f} mm for 2d" in page
    assert {path.suffix for path in (out / "figures").glob("rays.*")} == {".png", ".pdf"}


def test_the_report_is_redrawn_without_the_models(copied):
    before = (copied / "summary.csv").read_bytes()
    for path in [
        *copied.glob("runs/*/model.safetensors"),
        copied / "report.html",
        copied / "summary.csv",
    ]:
        path.unlink()
    assert gazerig("report", copied).exit_code == 0
    assert (copied / "summary.csv").read_bytes() == before
    assert (copied / "report.html").exists()


def test_only_new_runs_train_and_one_that_diverges_is_named(copied):
    before = contents(copied / "runs")
    result = gazerig(
        *STUDY, "--set=arms.wild.train={iris_fraction=1,iris_weight=1e300}", "--out", copied
    )
    assert result.exit_code == 1
    assert "1 of 7 runs to do" in result.output
    assert "wild-seed0 did not finish: diverged" in result.output
    assert "wild-seed0: diverged" in (copied / "report.html").read_text("utf-8")
    assert before.items() <= contents(copied / "runs").items()


def test_results_of_other_settings_are_never_overwritten(copied):
    before = contents(copied)
    result = gazerig(*STUDY, "--set=train.samples=700", "--out", copied)
    assert result.exit_code == 2
    assert "holds results for train.samples = 192, not 700" in result.output
    assert contents(copied) == before


@pytest.mark.parametrize("name", ["notes.txt", "study.toml", "gazerig.json"])
def test_a_folder_that_holds_something_else_is_left_alone(tmp_path, name):
    (tmp_path / name).write_text("mine")
    for out in (tmp_path, tmp_path / name):
        result = gazerig(*STUDY, "--out", out)
        assert (result.exit_code, result.output.count("\n")) == (2, 1)
    assert contents(tmp_path) == {name: b"mine"}


def test_a_folder_in_use_or_from_a_newer_release_is_refused(copied):
    with StudyFolder(copied).holding():
        assert "another command" in gazerig(*STUDY, "--out", copied).output
    (copied / "gazerig.json").write_text('{"kind": "study", "format": 99}')
    assert "newer gazerig" in gazerig("report", copied).output


def test_a_bad_setting_gets_one_line_and_writes_nothing(tmp_path):
    result = gazerig(
        "study", "supplement", "--set", "targets.depths_mm=[700]", "--out", tmp_path / "out"
    )
    assert result.exit_code == 2
    assert re.fullmatch(r"error: targets\.depths_mm: [^\n]+\n", result.output)
    assert not (tmp_path / "out").exists()
