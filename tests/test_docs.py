"""The examples in the docs run, and the generated page is current."""

import re
import runpy
import shlex
from pathlib import Path

import pytest

from commands import gazerig
from gazerig.studies.study import Study
from gazerig.synth import Scene

ROOT = Path(__file__).parent.parent
PAGES = [ROOT / "README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    return re.findall(rf"```{language}\n(.*?)```", page.read_text("utf-8"), re.DOTALL)


@pytest.mark.parametrize("page", PAGES, ids=lambda page: page.name)
def test_examples_run(page, tmp_path, monkeypatch):
    """A TOML block opens with its file's name. Studies are planned, but not trained."""
    monkeypatch.chdir(tmp_path)
    for block in blocks(page, "toml"):
        path = Path(block.splitlines()[0].removeprefix("# "))
        path.write_text(block, "utf-8")
        assert Study.load(path).runs if "[arms." in block else Scene.load(path)
    for block in blocks(page, "sh"):
        for line in block.replace("\\\n", " ").splitlines():
            words = shlex.split(line, comments=True)
            if words[:2] in (["gazerig", "render"], ["gazerig", "preview"]):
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
