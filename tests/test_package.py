import os
import re
import shutil
import subprocess
import sys
import tomllib
import zipfile
from collections import Counter
from itertools import chain
from pathlib import Path

import pytest
from packaging.requirements import Requirement
from packaging.utils import canonicalize_name

from commands import gazerig

ROOT = Path(__file__).parent.parent
ROOMS = ["common", "geometry", "synth", "train3d", "implicit", "trackers", "studies"]


def test_the_wheel_holds_the_whole_tree_even_from_a_clone_without_links(tmp_path):
    tree = tmp_path / "tree"
    for folder in ROOMS:
        shutil.copytree(ROOT / folder, tree / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(
        ROOT / "gazerig", tree / "gazerig", ignore=shutil.ignore_patterns("__pycache__", *ROOMS)
    )
    expected = {
        f"gazerig/{p.relative_to(tree).as_posix().removeprefix('gazerig/')}"
        for p in tree.rglob("*")
        if p.is_file()
    }
    for name in ("pyproject.toml", "README.md", "LICENSE"):
        shutil.copy(ROOT / name, tree)

    subprocess.run(
        [sys.executable, "-m", "build", "--wheel", "--no-isolation"],
        cwd=tree,
        check=True,
        capture_output=True,
    )
    with zipfile.ZipFile(next(tree.glob("dist/*.whl"))) as wheel:
        assert {name for name in wheel.namelist() if ".dist-info" not in name} == expected


@pytest.mark.parametrize("pinned", [True, False], ids=["constraints", "newest"])
def test_the_cuda_extra_resolves_beside_the_default_linux_torch(pinned):
    """That torch fixes the version of CUDA; a CPU build hides a clash. No wheel is fetched."""

    def resolve(*arguments, lines=""):
        command = [sys.executable, "-m", "uv", "pip", "compile", "--no-header", "--no-annotate"]
        command += ["--python", sys.executable, "--python-platform", "x86_64-manylinux_2_28"]
        return subprocess.run(
            [*command, *arguments], input=lines, cwd=ROOT, capture_output=True, text=True
        )

    pins = ["--constraints", "constraints.txt"] * pinned
    alone = resolve("-", *pins, lines="torch")
    if alone.returncode and os.environ.get("GAZERIG_TEST_CUDA") != "required":
        pytest.skip(f"uv cannot look up torch, as when offline: {alone.stderr}")
    assert "cuda-toolkit==" in alone.stdout, alone.stderr
    # Left free, the resolver would mend a clash by going back to an older torch.
    torch = next(line for line in alone.stdout.splitlines() if line.startswith("torch=="))
    both = resolve("pyproject.toml", "-", "--extra", "cuda", *pins, lines=torch)
    assert "numba-cuda==" in both.stdout, both.stderr


@pytest.mark.parametrize("has_gpu", [True, False])
def test_make_installs_the_cuda_extra_where_there_is_a_gpu(tmp_path, has_gpu):
    for name in ("Makefile", "pyproject.toml", "constraints.txt", ".python-version"):
        shutil.copy(ROOT / name, tmp_path)
    if has_gpu:
        (tmp_path / "nvidia-smi").touch(0o755)
    command = [shutil.which("make"), "--dry-run", "study"]
    plan = subprocess.check_output(command, cwd=tmp_path, env={"PATH": str(tmp_path)}, text=True)
    before, _ = plan.split("gazerig study")
    assert ('".[cuda]"' in before) == has_gpu


def test_the_command_line_describes_an_argument_and_asks_for_a_missing_one():
    """Older versions of typer do neither beside a newer click."""
    assert "A scene, or a dataset's folder." in gazerig("train", "--help").output
    assert "Missing argument" in gazerig("train").output


def test_each_lower_bound_is_the_version_that_is_tested():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
    pins = map(Requirement, (ROOT / "constraints.txt").read_text("utf-8").splitlines()[1:])
    tested = {canonicalize_name(pin.name): str(pin.specifier).removeprefix("==") for pin in pins}
    for wanted in map(Requirement, chain(project["dependencies"], *extras)):
        (lowest,) = (bound.version for bound in wanted.specifier if bound.operator == ">=")
        assert lowest == tested[wanted.name], wanted


def test_no_two_classes_share_a_name():
    files = [path for room in ROOMS for path in (ROOT / room).rglob("*.py")]
    names = [n for p in files for n in re.findall(r"^class (\w+)", p.read_text("utf-8"), re.M)]
    assert [name for name, count in Counter(names).items() if count > 1] == []


def test_lint_names_a_missing_link_before_it_installs_anything(tmp_path):
    shutil.copy(ROOT / "Makefile", tmp_path)
    found = subprocess.run(["make", "lint"], cwd=tmp_path, capture_output=True, text=True)
    assert found.returncode
    assert "gazerig/common is not a link" in found.stdout


def test_settings_are_checked_without_torch():
    program = "import sys, gazerig.cli, gazerig.studies.running; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
