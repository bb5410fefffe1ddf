"""The kernel's entry points on CUDA: the same stages as on the CPU, with a tile of one pixel.

There is one for each kind of head, because a launch takes no None for an argument.
"""

import numpy as np
import torch
from numba import cuda

from gazerig.common.errors import InputError
from gazerig.synth.kernel.compiler import Bytes, Floats
from gazerig.synth.kernel.face import Baked
from gazerig.synth.kernel.pixel import cast_pixel
from gazerig.synth.kernel.tile import ROWS

BLOCK_THREADS = 128

# numba-cuda 0.30 looks this alias up before it compiles anything, and NumPy 2.5 has dropped it.
vars(np).setdefault("row_stack", np.vstack)


@cuda.jit(fastmath=True)
def cast_modelled(
    frames: Floats,
    lights: Floats,
    views: Floats,
    pixels: Floats,
    grey: Bytes,
    parts: Bytes,
    distance_mm: Floats,
) -> None:
    index = cuda.grid(1)
    if index < grey.size:
        tile = cuda.local.array((ROWS, 1), np.float32)
        cast_pixel(frames, None, lights, views, pixels, index, tile, grey, parts, distance_mm)


@cuda.jit(fastmath=True)
def cast_baked(
    frames: Floats,
    baked: Floats,
    lights: Floats,
    views: Floats,
    pixels: Floats,
    grey: Bytes,
    parts: Bytes,
    distance_mm: Floats,
) -> None:
    index = cuda.grid(1)
    if index < grey.size:
        tile = cuda.local.array((ROWS, 1), np.float32)
        cast_pixel(frames, baked, lights, views, pixels, index, tile, grey, parts, distance_mm)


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
    kernel = cast_modelled if baked is None else cast_baked
    given = frames, baked, lights, views, pixels
    inputs = [torch.as_tensor(array, device=device) for array in given if array is not None]
    outputs = [
        torch.empty(shape, dtype=getattr(torch, kind), device=device) for shape, kind in layout
    ]
    place = outputs[0].device
    with cuda.gpus[place.index]:
        stream = cuda.external_stream(torch.cuda.current_stream(place).cuda_stream)
        arrays = [cuda.as_cuda_array(tensor, sync=False) for tensor in inputs + outputs]
        kernel[-(-outputs[0].numel() // BLOCK_THREADS), BLOCK_THREADS, stream](*arrays)
    return outputs
