import shutil
import subprocess
import sys
import zipfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
LAYERS = ["geometry", "synth", "train3d", "implicit", "studies"]


def test_the_wheel_holds_the_whole_tree_even_from_a_clone_without_links(tmp_path):
    tree = tmp_path / "tree"
    for folder in LAYERS:
        shutil.copytree(ROOT / folder, tree / folder, ignore=shutil.ignore_patterns("__pycache__"))
    shutil.copytree(
        ROOT / "gazerig", tree / "gazerig", ignore=shutil.ignore_patterns("__pycache__", *LAYERS)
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


def test_imports_point_one_way():
    for height, layer in enumerate(LAYERS):
        for path in (ROOT / layer).rglob("*.py"):
            text = path.read_text("utf-8")
            assert not [up for up in [*LAYERS[height + 1 :], "cli"] if f"gazerig.{up}" in text], (
                path
            )


def test_settings_are_checked_without_torch():
    program = "import sys, gazerig.cli, gazerig.studies.running; assert 'torch' not in sys.modules"
    subprocess.run([sys.executable, "-c", program], check=True)
