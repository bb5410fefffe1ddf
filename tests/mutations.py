"""Plant one mistake at a time in a copy of `geometry`, and check that its tests notice."""

import os
import shutil
import subprocess
import sys
import tempfile
from pathlib import Path

ROOT = Path(__file__).parent.parent
MISTAKES = [
    ("normalisation.py", "eye_rotations[..., LEFT, 0, :] *= -1", "pass"),
    ("normalisation.py", "cross(z, x), z], axis=-2", "cross(z, x), z], axis=-1"),
    ("normalisation.py", "cross(z, x)", "cross(x, z)"),
    (
        "normalisation.py",
        "unit(left + right)",
        "unit(left / left[..., 2:] + right / right[..., 2:])",
    ),
    ("projection.py", "cross(x, z), z], axis=-2", "cross(x, z), z], axis=-1"),
    ("projection.py", "cross(x, z)", "cross(z, x)"),
    ("projection.py", "unit(unrotate(view.view_from_cam", "unit(rotate(view.view_from_cam"),
    ("optics.py", "- index * _sine", "- 1 / index * _sine"),
    ("optics.py", "+ np.sin(angle) * sideways", "- np.sin(angle) * sideways"),
    ("camera.py", "k1, k2, p1, p2,", "k1, k2, p2, p1,"),
    ("rays.py", "pixels - 0.5", "pixels + 0.5"),
    ("warp.py", "view.view_from_cam,", "view.view_from_cam.T,"),
]


def first_failure(name, right, wrong):
    with tempfile.TemporaryDirectory() as folder:
        shutil.copytree(ROOT / "gazerig", Path(folder, "gazerig"))
        path = Path(folder, "gazerig/geometry", name)
        source = path.read_text("utf-8")
        if right not in source:
            sys.exit(f"{name} no longer has: {right}")
        path.write_text(source.replace(right, wrong), "utf-8")
        command = [sys.executable, "-m", "pytest", "-xq", "--tb=no", ROOT / "tests/geometry"]
        environment = os.environ | {"GAZERIG_TEST_DATA": ""}
        run = subprocess.run(command, cwd=folder, env=environment, capture_output=True, text=True)
    failed = [line for line in run.stdout.splitlines() if line.startswith("FAILED")]
    return failed[0].split("::")[1].split()[0] if failed else None


if __name__ == "__main__":
    assert first_failure("rays.py", "", "") is None, "the tests fail with no mistake planted"
    failures = []
    for mistake in MISTAKES:
        failures.append(first_failure(*mistake))
        print(f"{mistake[0]}: {mistake[2]}\n    {failures[-1] or 'NOT NOTICED'}", flush=True)
    sys.exit(None in failures)
