"""From shaded tones to the images that a caller gets."""

import math

import numpy as np

from gazerig.synth.kernel.compiler import Bytes, Floats, Real, inline
from gazerig.synth.kernel.maths import byte, clamp, dot, minus, random_bytes
from gazerig.synth.kernel.records import Frame, Viewport
from gazerig.synth.kernel.tile import PART, POINT, TONE, get


@inline
def expose(view: Viewport, tone: Real, pixel: int) -> np.uint8:
    """The sensor: gain, shot and read noise, and 8 bits."""
    signal = tone * view.gain
    bits = random_bytes(pixel, np.int32(view.noise_key))
    # The sum of four uniform draws is close to normal, with a variance of 1/3.
    normal = (byte(bits, 0) + byte(bits, 1) + byte(bits, 2) + byte(bits, 3) - 2.0) * math.sqrt(3.0)
    sd = math.sqrt(view.read_variance + view.shot_variance * max(signal, 0.0))
    return np.uint8(np.int32(clamp(255.0 * signal + sd * normal + 0.5, 0.0, 255.0)))


@inline
def read_out(
    frame: Frame,
    view: Viewport,
    tile: Floats,
    first_pixel: int,
    grey: Bytes,
    parts: Bytes,
    distance_mm: Floats,
) -> None:
    """Copy a shaded tile to the outputs, of which the last two may be empty."""
    for i in range(len(grey)):
        grey[i] = expose(view, tile[TONE, i], first_pixel + i)
    for i in range(len(parts)):
        parts[i] = np.int32(tile[PART, i])
    for i in range(len(distance_mm)):
        offset = minus(get(tile, POINT, i), frame.camera)
        distance_mm[i] = math.sqrt(dot(offset, offset))
