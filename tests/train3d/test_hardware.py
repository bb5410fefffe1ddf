"""Choosing a GPU, rendering for it and compiling. The GPUs are stand-ins."""

import pickle
import subprocess
import sys
from functools import partial
from pathlib import Path
from types import SimpleNamespace

import pytest
import torch
from torch.testing import assert_close

from commands import gazerig
from gazerig.studies.execute import pool
from gazerig.studies.store.folder import StudyFolder
from gazerig.synth import InputError
from gazerig.synth.stage import casting
from gazerig.train3d.config import Network, Training
from gazerig.train3d.sources import scene_frames
from gazerig.train3d.training.hardware import pick_device
from gazerig.train3d.training.loop import train
from tracking import BRIEF

CUDA_13 = ["sm_75", "sm_80", "sm_86", "sm_90", "sm_100", "sm_120", "compute_120"]
TINY = {"eye_px": (32, 16), "eye_interocular_px": 30, "face_px": (24, 8), "head_width": 16}


def run(device="auto", trains=True):
    return SimpleNamespace(
        trains=trains,
        train=Training(device=device),
        table=dict,
        work=1,
        job=object(),
        pictures=object(),
    )


@pytest.fixture
def install(monkeypatch):
    def gpus(*capabilities, built=CUDA_13, driver=True):
        monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
        monkeypatch.setattr(torch.backends.cuda, "is_built", lambda: True)
        monkeypatch.setattr(torch.cuda, "is_available", lambda: driver)
        monkeypatch.setattr(torch.cuda, "device_count", lambda: len(capabilities))
        monkeypatch.setattr(torch.cuda, "get_device_capability", capabilities.__getitem__)
        monkeypatch.setattr(torch.cuda, "get_arch_list", lambda: built)

    return gpus


@pytest.mark.parametrize(
    ("capability", "built", "picked"),
    [
        ((6, 1), CUDA_13, "cpu"),
        ((7, 0), CUDA_13, "cpu"),
        ((7, 5), CUDA_13, "cuda"),
        ((8, 9), CUDA_13, "cuda"),
        ((11, 0), CUDA_13, "cpu"),
        ((13, 0), CUDA_13, "cuda"),
        ((9, 0), ["sm_90a"], "cuda"),
        ((10, 3), ["sm_100a"], "cpu"),
        ((9, 0), ["gfx90a"], "cuda"),
    ],
)
def test_auto_picks_only_a_gpu_that_torch_has_code_for(install, capability, built, picked):
    install(capability, built=built)
    assert pick_device(Training()) == torch.device(picked)
    assert pool.usable_gpus([run()]) == ["0"] * (picked == "cuda")
    assert pick_device(Training(device="cpu")) == torch.device("cpu")


def test_a_gpu_that_cannot_be_used_is_passed_over_or_explained(install, monkeypatch):
    install((6, 1), (8, 6))
    monkeypatch.setenv("CUDA_VISIBLE_DEVICES", "3,5")
    assert pick_device(Training()) == torch.device("cuda:1")
    assert pool.usable_gpus([run()]) == ["5"]

    install((6, 1))
    with pytest.raises(InputError, match=r"^train\.device: .* sm_61, but only for sm_75"):
        pool.usable_gpus([run("cuda")])

    install((8, 6), driver=False)
    assert pool.usable_gpus([run()]) == []
    with pytest.raises(InputError, match=r"^train\.device: torch finds no CUDA GPU"):
        pick_device(Training(device="cuda"))


def test_jobs_with_no_use_for_a_gpu_get_a_core_each(tmp_path, monkeypatch):
    monkeypatch.delenv("CUDA_VISIBLE_DEVICES", raising=False)
    monkeypatch.setattr(pool, "usable_cores", lambda: 8)
    popen, stand_in = (
        subprocess.Popen,
        "while read job; do echo [$CUDA_VISIBLE_DEVICES]; echo {}; done",
    )
    monkeypatch.setattr(
        subprocess, "Popen", lambda _, **options: popen(["sh", "-c", stand_in], **options)
    )
    jobs, given = {"gpu": [run()], "cpu": [run("cpu")], "untrained": [run(trains=False)]}, {}
    workers = pool.Pool(StudyFolder(tmp_path), jobs, None, ["3"])
    assert workers.run(given.__setitem__) == {}
    assert given == {"gpu": [3], "cpu": [], "untrained": []}
    assert (workers.at_once, workers.following.at_once) == (1, 8)


@pytest.fixture
def render_for(scene, monkeypatch):
    """Returns where crops are cast, and on how many threads, on a machine of 24 cores."""
    casts = set()

    def cast(*arguments, **options):
        casts.add((options["device"], options["threads"]))
        return casting.cast(*arguments, **options)

    def render(device):
        source = scene_frames.SceneSource(scene(), device=torch.device(device))
        source.render([0])  # the first one tries the GPU out
        casts.clear()
        source.render([0, 1])
        return casts

    monkeypatch.setattr("gazerig.synth.render.cast", cast)
    monkeypatch.setattr(scene_frames.Inputs, "of", lambda *_: None)  # that would need the GPU
    monkeypatch.setattr(scene_frames, "usable_cores", lambda: 24)
    scene_frames.rendering_device.cache_clear()
    yield render
    scene_frames.rendering_device.cache_clear()


def test_a_gpu_training_renders_on_its_gpu_and_a_cpu_training_on_its_thread(
    render_for, monkeypatch
):
    def cast(*arguments):
        *_, layout, _device = arguments
        return [torch.zeros(shape) for shape, _ in layout]

    monkeypatch.setattr(casting, "gpu_backend", lambda: SimpleNamespace(cast=cast))
    assert [device for device, _ in render_for("cuda:1")] == ["cuda:1"]
    assert render_for("cpu") == {("cpu", 1)}


def test_without_the_extra_it_renders_on_all_the_cores(render_for, monkeypatch):
    monkeypatch.setitem(sys.modules, "numba_cuda", None)
    with pytest.warns(UserWarning, match=r'all the CPU.*pip install "\.\[cuda\]"'):
        assert render_for("cuda") == {("cpu", 24)}


def test_and_so_it_does_if_the_extra_cannot_load(render_for, monkeypatch):
    monkeypatch.setattr(casting, "gpu_backend", Path("libnvvm.so").read_bytes)
    with pytest.warns(UserWarning, match=r"all the CPU.*libnvvm"):
        assert render_for("cuda") == {("cpu", 24)}


@pytest.mark.parametrize(("trunk", "convolutions"), [("plain", 1 + 4 + 3), ("resnet18", 20 + 20)])
def test_compiling_captures_both_trunks_whole_once_for_each_batch_size(
    scene, monkeypatch, trunk, convolutions
):
    graphs = []

    def counting(graph, _inputs):
        found = [node for node in graph.graph.nodes if node.target is torch.conv2d]
        # A NumPy integer for a stride or a padding is traced as data, which Inductor gives up on.
        graphs.append(sum(len(node.all_input_nodes) == 2 for node in found))
        return graph.forward

    monkeypatch.setattr(torch, "compile", partial(torch.compile, backend=counting))
    settings = {"samples": 14, "batch_size": 4, "validations": 2, "validation_samples": 5}
    settings |= {"device": "cpu", "optimiser": "adam"}
    eager, compiled = (
        train(
            scene(), Network(trunk=trunk, **TINY), Training(**settings, compile=wanted)
        ).model.network
        for wanted in (False, True)
    )
    assert graphs == [convolutions] * 2  # batches of 3 and of 4
    assert_close(pickle.loads(pickle.dumps(compiled)).state_dict(), eager.state_dict())


def test_the_small_network_trains_on_one_thread_however_many_torch_would_take(tmp_path):
    torch.set_num_threads(2)
    try:
        assert gazerig("train", "nir", *BRIEF, "--out", tmp_path).exit_code == 0
        assert torch.get_num_threads() == 1
    finally:
        torch.set_num_threads(1)
