import os

import pytest
from filelock import FileLock

from commands import gazerig
from tracking import BRIEF, SETS


@pytest.fixture(scope="session")
def model(tmp_path_factory):
    """Briefly trained, once for all of pytest's workers."""
    own = tmp_path_factory.getbasetemp()
    out = (own.parent if "PYTEST_XDIST_WORKER" in os.environ else own) / "model"
    with FileLock(f"{out}.lock"):
        if not (out / "model.safetensors").exists():
            sizes = ["--set=train.samples=56000", "--set=train.people=130"]
            sizes.append("--set=people.spectacles=0")  # it is too brief to learn them
            result = gazerig("train", "nir", *SETS, *BRIEF, *sizes, "--out", out)
            assert result.exit_code == 0, result.output
            assert "targets.shared = false" in result.output
    return out
