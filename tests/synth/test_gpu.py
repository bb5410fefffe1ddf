"""The CUDA path. Without a GPU, all runs but the driver, and a thread's code runs on the CPU."""

import ctypes
import os
from collections import defaultdict
from contextlib import nullcontext
from importlib.util import find_spec
from types import SimpleNamespace

import numpy as np
import pytest
import torch
from numba import njit
from numpy.testing import assert_array_equal
from torch.overrides import TorchFunctionMode

from gazerig.synth import InputError, render_crops, render_frames
from gazerig.synth.kernel import cpu
from gazerig.synth.kernel.pixel import cast_pixel
from gazerig.synth.kernel.tile import tile_layout
from gazerig.synth.scene.head_file import MAP_CELLS, BakedHead

needs_gpu = pytest.mark.skipif(not torch.cuda.is_available(), reason="no CUDA GPU")
needs_no_gpu = pytest.mark.skipif(torch.cuda.is_available(), reason="there is a CUDA GPU")
needs_extra = pytest.mark.skipif(
    not find_spec("numba_cuda") and os.environ.get("GAZERIG_TEST_CUDA") != "required",
    reason="the cuda extra is not installed",
)


def assert_same_pictures(one, other):
    # A thread starts its search for the skin afresh, so it stops a hair from where a tile does.
    difference = np.abs(one.astype(int) - other)
    assert difference.mean() < 0.3
    assert np.quantile(difference, 0.999) <= 6


def test_a_threads_code_draws_what_the_cpu_draws(scene, monkeypatch):
    @njit
    def each_pixel(tiles, frames, baked, lights, views, pixels, image, parts, distance_mm):
        for index, tile in enumerate(tiles):
            cast_pixel(frames, baked, lights, views, pixels, index, tile, image, parts, distance_mm)

    def pixel_by_pixel(frames, baked, lights, views, pixels, _width, image, *others):
        layout = tile_layout(1, 3, True)
        unset = np.full(image.size // 3 * layout.itemsize // 4, np.nan, np.float32)
        each_pixel(unset.view(layout), frames, baked, lights, views, pixels, image, *others)

    lights = {"lights_mm": [[0, 0, 0], [90, 0, 0]], "spectrum": "visible", "room_light": [0, 0.7]}
    rig = scene({"people.spectacles": 0.5, "rig": lights})
    tiled = render_crops(rig, range(6))
    monkeypatch.setattr(cpu, "cast", pixel_by_pixel)
    threaded = render_crops(rig, range(6))
    assert_same_pictures(tiled.eyes, threaded.eyes)
    assert_same_pictures(tiled.face, threaded.face)


class HostMemory(TorchFunctionMode):
    def __torch_function__(self, function, _types, args=(), kwargs=None):
        if function == torch.Tensor.__cuda_array_interface__.__get__:
            return args[0].numpy().__array_interface__ | {"version": 2}
        kwargs = kwargs or {}
        return function(*args, **(kwargs | {"device": "cpu"} if "device" in kwargs else kwargs))


class StandInDriver:
    """It takes the linked kernel and the flat arguments, and has the CPU draw at their pointers."""

    device = SimpleNamespace(id=0, compute_capability=(8, 6))

    def __init__(self):
        self.launches = 0

    def create_external_stream(self, pointer):
        return pointer

    def create_module_image(self, cubin, *_callbacks):
        assert bytes(cubin.code).startswith(b"\x7fELF")
        module = SimpleNamespace(initialized=True)
        module.get_function = lambda name: SimpleNamespace(kernel=name, module=module)
        return module

    def launch(self, _stream, config, _name, *flat):
        axes = {"frames": 2, "baked": 1, "lights": 4, "views": 3, "pixels": 3}
        axes |= {"grey": 3, "parts": 3, "distance_mm": 3}
        arrays, flat = {}, list(flat)
        for key, count in axes.items():
            _, _, size, item_bytes, pointer, *flat = flat
            shape, strides, flat = flat[:count], flat[count : 2 * count], flat[2 * count :]
            kind = {1: np.uint8, 4: np.float32}[item_bytes]
            memory = (ctypes.c_char * (size * item_bytes)).from_address(pointer) if size else None
            arrays[key] = np.ndarray(shape, kind, memory, strides=strides)
        assert not flat
        assert 0 <= np.prod(config.grid) * np.prod(config.block) - arrays["grey"].size < 128
        baked = relief if (relief := arrays.pop("baked")).size > 1 else None
        frames, lights, views, pixels, *outputs = arrays.values()
        width = np.count_nonzero(pixels[0, 1] == pixels[0, 1, 0])
        cpu.cast(frames, baked, lights, views, pixels, width, *outputs)
        self.launches += 1


@pytest.fixture
def driver(monkeypatch):
    from numba import cuda
    from numba.cuda.cudadrv.devices import _runtime

    driver = StandInDriver()
    monkeypatch.setattr(cuda, "gpus", defaultdict(nullcontext))
    monkeypatch.setattr(_runtime, "ensure_context", nullcontext)
    monkeypatch.setattr(_runtime, "get_or_create_context", lambda _number: driver)
    monkeypatch.setattr("numba.cuda.dispatcher.launch", driver.launch)
    monkeypatch.setattr(torch.cuda, "is_available", lambda: True)
    monkeypatch.setattr(torch.cuda, "current_stream", lambda _: SimpleNamespace(cuda_stream=0))
    with HostMemory():
        yield driver


@needs_extra
@needs_no_gpu
@pytest.mark.filterwarnings("ignore:.*Grid size")
@pytest.mark.parametrize("head", ["modelled", "baked"])
def test_crops_and_frames_compile_link_and_launch_in_float32(scene, driver, tmp_path, head):
    from gazerig.synth.kernel import gpu

    changes = {"rig.follow_eyes": True, "rig.image_px": [160, 80], "rig.focal_px": 600}
    if head == "baked":
        relief_mm = np.zeros((MAP_CELLS, MAP_CELLS), np.float32)
        BakedHead(relief_mm, [75, 110, 90], [0, 10, 85], 63).save(tmp_path / "head")
        changes["people.head_file"] = str(tmp_path / "head")
    rig = scene(changes)

    crops, expected = (render_crops(rig, range(3), device=device) for device in ("cuda", "cpu"))
    assert_array_equal(crops.eyes.numpy(), expected.eyes)
    assert_array_equal(crops.face.numpy(), expected.face)
    frames, expected = (
        render_frames(rig, range(2), masks=True, distance=True, device=device)
        for device in ("cuda", "cpu")
    )
    for name in ("images", "masks", "distance_mm"):
        assert_array_equal(getattr(frames, name).numpy(), getattr(expected, name))
    assert driver.launches == 3

    (ptx,) = gpu.kernel(head == "baked", 1).inspect_asm().values()
    assert ".entry" in ptx
    assert ".f64" not in ptx


@needs_extra
@needs_gpu
def test_the_gpu_draws_what_the_cpu_draws(scene):
    on_gpu = render_crops(scene(), range(32), device="cuda").eyes
    assert on_gpu.is_cuda
    assert_same_pictures(on_gpu.cpu().numpy(), render_crops(scene(), range(32)).eyes)


@needs_no_gpu
def test_asking_for_a_missing_gpu_is_explained(scene):
    with pytest.raises(InputError, match=r"^device: "):
        render_crops(scene(), [0], device="cuda")
