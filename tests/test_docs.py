"""The examples in the docs run, and the generated page is current."""

import re
import runpy
import shlex
import tomllib
from pathlib import Path

import pytest

from commands import gazerig
from gazerig.studies.execute.slurm import Cluster
from gazerig.studies.plan.study import Study
from gazerig.synth import Scene
from gazerig.synth.recordings.writing import render_dataset
from gazerig.synth.screen_file import read_screen

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    """A TOML block opens with its file's name. A study file is only planned."""
    monkeypatch.chdir(tmp_path)
    if folder := {"recordings.md": "my-recordings", "screen.md": "calibration"}.get(page.name):
        render_dataset(Scene.load("nir", {"people.frames_each": 2}), 10, folder)
    for block in blocks(page, "toml"):
        path = Path(block.splitlines()[0].removeprefix("# "))
        path.write_text(block, "utf-8")
        if path.name == "cluster.toml":
            assert Cluster.parse(tomllib.loads(block))
        elif path.name == "screen.toml":
            assert read_screen(tmp_path)
        else:
            assert (
                Study.load(path).runs
                if re.search(r"\[(arms\.|vary|test\.)", block)
                else Scene.load(path)
            )
    for block in blocks(page, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if words[:2] in [["gazerig", name] for name in ("render", "preview", "check", "init")]:
                result = gazerig(*words[1:])
                assert result.exit_code == 0, result.output
    names = {}
    for block in blocks(page, "python"):
        exec(block, names)
    for link in re.findall(r"\]\((?!https:)([^)#]+)", page.read_text("utf-8")):
        assert (page.parent / link).exists(), link


def test_the_settings_reference_is_current():
    page = runpy.run_path(str(ROOT / "docs/generate.py"))["settings_page"]()
    assert (ROOT / "docs/settings.md").read_text("utf-8") == page, "run: make docs"
