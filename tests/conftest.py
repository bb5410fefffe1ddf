import os
from pathlib import Path

import pytest
import torch
import torch._dynamo  # it loads triton, which crashes if software OpenGL has loaded its LLVM first
from hypothesis import settings

from gazerig.synth import Scene

settings.register_profile("seeded", derandomize=True, deadline=None, max_examples=40, database=None)
settings.load_profile("seeded")

# OpenMP threads spin while they wait, which on a busy machine is far slower than using one.
torch.set_num_threads(1)

QUIET = {"rig.read_noise_grey": 0, "rig.shot_noise_grey": 0}


@pytest.fixture(scope="session")
def outside_data():
    if not os.environ.get("GAZERIG_TEST_DATA"):
        pytest.skip("GAZERIG_TEST_DATA does not name a folder of outside reference data")
    return Path(os.environ["GAZERIG_TEST_DATA"])


@pytest.fixture(scope="session")
def scene():
    """The supplement, with a new person in each sample and any further changes."""

    def load(changes=None, noise=True, name="supplement"):
        return Scene.load(
            name, {"people.frames_each": 1, **({} if noise else QUIET), **(changes or {})}
        )

    return load


@pytest.fixture(scope="session", autouse=True)
def own_cache(tmp_path_factory):
    with pytest.MonkeyPatch.context() as patch:
        patch.setenv("GAZERIG_CACHE", str(tmp_path_factory.mktemp("cache")))
        yield
