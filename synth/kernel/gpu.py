"""The kernel's entry point on CUDA: the same stages as on the CPU, with a tile of one pixel."""

from functools import cache
from typing import Any

import numpy as np
import torch
from numba import cuda

from gazerig.common.errors import InputError
from gazerig.synth.kernel.compiler import Bytes, Floats, inline
from gazerig.synth.kernel.face import Baked
from gazerig.synth.kernel.pixel import cast_pixel
from gazerig.synth.kernel.tile import tile_layout

BLOCK_THREADS = 128

# numba-cuda 0.30 looks this alias up before it compiles anything, and NumPy 2.5 has dropped it.
vars(np).setdefault("row_stack", np.vstack)


@cache
def kernel(is_baked: bool, channels: int) -> Any:
    """A launch takes no None for an argument, so a modelled head is given a map that it ignores."""
    relief, layout = _given if is_baked else _ignored, tile_layout(1, channels, True)

    @cuda.jit(fastmath=True)
    def cast_pixels(
        frames: Floats,
        baked: Floats,
        lights: Floats,
        views: Floats,
        pixels: Floats,
        image: Bytes,
        parts: Bytes,
        distance_mm: Floats,
    ) -> None:
        index = cuda.grid(1)
        if index < views.shape[0] * views.shape[1] * pixels.shape[2]:
            tile, head = cuda.local.array(1, layout)[0], relief(baked)
            cast_pixel(frames, head, lights, views, pixels, index, tile, image, parts, distance_mm)

    return cast_pixels


@inline
def _given(baked: Floats) -> Baked:
    return baked


@inline
def _ignored(_baked: Floats) -> Baked:
    return None


def cast(
    frames: Floats,
    baked: Baked,
    lights: Floats,
    views: Floats,
    pixels: Floats,
    layout: list[tuple[tuple[int, ...], str]],
    device: str,
) -> list[torch.Tensor]:
    """torch owns the memory and the stream, so the pixels never leave the GPU."""
    if not (device.startswith("cuda") and torch.cuda.is_available()):
        raise InputError(f'device: torch finds no CUDA GPU named {device!r}; use "cpu"')
    channels = layout[0][0][2] // pixels.shape[2]
    launch = kernel(baked is not None, channels)
    given = frames, np.zeros(1, np.float32) if baked is None else baked, lights, views, pixels
    inputs = [torch.as_tensor(array, device=device) for array in given]
    outputs = [
        torch.empty(shape, dtype=getattr(torch, kind), device=device) for shape, kind in layout
    ]
    place = outputs[0].device
    with cuda.gpus[place.index]:
        stream = cuda.external_stream(torch.cuda.current_stream(place).cuda_stream)
        arrays = [cuda.as_cuda_array(tensor, sync=False) for tensor in inputs + outputs]
        threads = views.shape[0] * views.shape[1] * pixels.shape[2]
        launch[-(-threads // BLOCK_THREADS), BLOCK_THREADS, stream](*arrays)
    return outputs
