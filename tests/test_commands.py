"""What every command owes its user: their files are kept, and odd machines get no traceback."""

import errno
import os
import subprocess
import sys

import pytest
from numba.core.caching import CacheImpl

from commands import contents, gazerig
from gazerig.common.folders import check_replaceable
from gazerig.synth import InputError
from gazerig.synth.kernel.compiler import entry_point
from gazerig.train3d.config import Network
from gazerig.train3d.network import build_network
from gazerig.train3d.onnx_export import STAMP, export_onnx

EYES = ["--left-eye", 3, 0, 0, "--right-eye", -3, 0, 0]


@pytest.mark.parametrize(
    ("command", "name"),
    [
        (["preview", "nir"], "frame.png"),
        (["mesh", "nir"], "head.glb"),
        (["bake", "head.obj", *EYES], "model.safetensors"),
    ],
)
def test_a_file_of_the_users_is_never_replaced(command, name, tmp_path):
    (tmp_path / name).write_text("mine")
    result = gazerig(*command, "--out", tmp_path / name)
    assert (result.exit_code, contents(tmp_path)) == (2, {name: b"mine"})
    assert "left as it is" in result.output


@pytest.mark.parametrize(("command", "name"), [("preview", "sheet.png"), ("mesh", "scene.glb")])
def test_a_command_replaces_its_own_output(command, name, tmp_path):
    if command == "mesh":
        pytest.importorskip("trimesh")
    for seed in (0, 1):
        assert gazerig(command, "nir", "--seed", seed, "--out", tmp_path / name).exit_code == 0


def test_export_replaces_only_an_export(tmp_path):
    pytest.importorskip("onnxscript")
    network, path = build_network(Network()).eval(), tmp_path / "model.onnx"
    path.write_text("mine")
    with pytest.raises(InputError, match="left as it is"):
        export_onnx(network, path)
    path.unlink()
    export_onnx(network, path)
    check_replaceable(path, ".onnx", STAMP)


def test_init_on_a_full_disk_leaves_nothing_in_the_way(tmp_path, monkeypatch):
    def full(descriptor):
        raise OSError(errno.ENOSPC, "No space left on device")

    with monkeypatch.context() as patch:
        patch.setattr(os, "fsync", full)
        assert "No space" in gazerig("init", "nir", tmp_path / "mine.toml").output
    assert not contents(tmp_path)
    assert gazerig("init", "nir", tmp_path / "mine.toml").exit_code == 0


def test_the_kernel_compiles_where_numba_can_keep_no_cache(monkeypatch):
    monkeypatch.setattr(CacheImpl, "_locator_classes", [])
    assert entry_point(lambda x: x + 1)(1) == 2


def test_a_seed_past_63_bits_is_refused(tmp_path):
    result = gazerig("render", "nir", "--count=1", "--seed", 2**70, "--out", tmp_path)
    assert (result.exit_code, "--seed" in result.output) == (2, True)


@pytest.mark.parametrize("encoding", ["cp1252", "ascii"])
def test_redirected_output_takes_any_character(encoding, tmp_path):
    command = [sys.executable, "-m", "gazerig", "init", "nir", tmp_path / "視線.toml"]
    environment = os.environ | {"PYTHONIOENCODING": encoding}
    subprocess.run(command, env=environment, check=True, capture_output=True)
