"""Run tests with each direct dependency at the lowest version that pyproject.toml allows.

They go into a second environment, which takes all else from the one that runs this.
"""

import os
import subprocess
import sys
import sysconfig
import tomllib
import venv
from pathlib import Path

from packaging.requirements import Requirement

ROOT = Path(__file__).resolve().parent.parent
FOLDER = ROOT / "build/floors"
TOO_LARGE = {"torch"}
TESTS = [
    "tests/geometry",
    "tests/test_package.py::test_the_command_line_describes_an_argument_and_asks_for_a_missing_one",
    "tests/test_stored.py",
    "tests/synth/test_camera_file.py",
    "tests/synth/test_recordings.py",
    "tests/synth/test_meshes.py",
    "tests/synth/test_gpu.py::test_crops_and_frames_compile_link_and_launch_in_float32",
    "tests/train3d/test_calibration.py",
    "tests/train3d/test_tracker.py::test_the_examples_in_the_docs_run_and_onnx_agrees",
    "tests/studies/test_command.py",
]


def floors():
    project = tomllib.loads((ROOT / "pyproject.toml").read_text("utf-8"))["project"]
    extras = [lines for name, lines in project["optional-dependencies"].items() if name != "dev"]
    for line in (line for lines in (project["dependencies"], *extras) for line in lines):
        wanted = Requirement(line)
        (lowest,) = (bound.version for bound in wanted.specifier if bound.operator == ">=")
        if wanted.name not in TOO_LARGE:
            yield f"{wanted.name}[{','.join(wanted.extras)}]=={lowest}"


def make_environment():
    venv.create(FOLDER, symlinks=True)
    packages = Path(sysconfig.get_path("purelib", "venv", {"base": FOLDER}))
    # NVIDIA's libraries are looked for under the prefixes, not on the import path.
    behind = f"import site; site.addsitedir({sysconfig.get_path('purelib')!r}); "
    behind += f"site.PREFIXES.append({sys.prefix!r})\n"
    (packages / "behind.pth").write_text(behind, "utf-8")
    python = FOLDER / "bin/python"
    options = ["--quiet", "--no-compile", "--no-warn-conflicts"]
    subprocess.run([python, "-m", "pip", "install", *options, *floors()], check=True)
    return python


if __name__ == "__main__":
    os.chdir(ROOT)
    os.environ["NUMBA_CACHE_DIR"] = str(FOLDER / "numba")  # two versions would evict each other
    os.environ["PYTEST_DISABLE_PLUGIN_AUTOLOAD"] = "1"  # the newer packages' plugins still show
    sys.exit(subprocess.call([make_environment(), "-m", "pytest", *(sys.argv[1:] or TESTS)]))
