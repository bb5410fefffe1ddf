"""The CUDA path. Without a GPU, its kernel is compiled, and its per-thread code runs on the CPU."""

from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numba import float32, njit, types, uint8

from gazerig.synth import InputError, render_crops
from gazerig.synth.kernel import cpu
from gazerig.synth.kernel.pixel import cast_pixel
from gazerig.synth.kernel.tile import ROWS

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")


def assert_same_pictures(one, other):
    # A thread starts its search for the skin afresh, so it stops a hair from where a tile does.
    difference = np.abs(one.astype(int) - other)
    assert difference.mean() < 0.3
    assert np.quantile(difference, 0.999) <= 6


def test_a_threads_code_draws_what_the_cpu_draws(scene, monkeypatch):
    @njit
    def pixel_by_pixel(frames, baked, lights, views, pixels, _width, grey, parts, distance_mm):
        for index in range(grey.size):
            tile = np.full((ROWS, 1), np.nan, np.float32)
            cast_pixel(frames, baked, lights, views, pixels, index, tile, grey, parts, distance_mm)

    rig = scene({"people.spectacles": 0.5, "rig.lights_mm": [[0, 0, 0], [90, 0, 0]]})
    tiled = render_crops(rig, range(6))
    monkeypatch.setattr(cpu, "cast", pixel_by_pixel)
    threaded = render_crops(rig, range(6))
    assert_same_pictures(tiled.eyes, threaded.eyes)
    assert_same_pictures(tiled.face, threaded.face)


@pytest.mark.parametrize("baked", [types.none, float32[::1]], ids=["modelled", "baked"])
def test_the_kernel_compiles_for_cuda_in_float32(monkeypatch, baked):
    pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
    from numba import cuda

    from gazerig.synth.kernel import gpu

    h100 = SimpleNamespace(compute_capability=(9, 0))
    monkeypatch.setattr("numba.cuda.dispatcher.get_current_device", lambda: h100)
    floats, grey = float32[:, :, ::1], uint8[:, :, ::1]
    signature = float32[:, ::1], baked, float32[:, :, :, ::1], floats, floats, grey, grey, floats
    ptx, _ = cuda.compile_ptx(gpu.cast_pixels, signature, cc=h100.compute_capability, fastmath=True)
    assert ".entry" in ptx
    assert ".f64" not in ptx


@needs_gpu
def test_the_gpu_draws_what_the_cpu_draws(scene):
    pytest.importorskip("numba_cuda", reason="the cuda extra is not installed")
    on_gpu = render_crops(scene(), range(32), device="cuda").eyes
    assert on_gpu.is_cuda
    assert_same_pictures(on_gpu.cpu().numpy(), render_crops(scene(), range(32)).eyes)


@pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA GPU")
def test_asking_for_a_missing_gpu_is_explained(scene):
    with pytest.raises(InputError, match=r"^device: "):
        render_crops(scene(), [0], device="cuda")
