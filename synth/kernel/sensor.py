"""From shaded tones to the images that a caller gets."""

import math

import numpy as np

from gazerig.synth.kernel.compiler import Bytes, Floats, Real, inline
from gazerig.synth.kernel.maths import byte, clamp, dot, minus, mix, random_bytes, root
from gazerig.synth.kernel.records import Colour, Frame, Viewport
from gazerig.synth.kernel.tile import Tile, get, get_colour, put_colour


@inline
def curved(view: Viewport, tone: Real) -> Real:
    """A camera's tone curve, for which the gain is put on and taken off again."""
    return mix(tone, root(tone * (1.0 / view.gain)), view.tone_curve)


@inline
def expose(view: Viewport, tone: Real, pixel: int, noise_key: Real) -> np.uint8:
    """The sensor: gain, shot and read noise, and 8 bits."""
    signal = tone * view.gain
    bits = random_bytes(pixel, np.int32(noise_key))
    # The sum of four uniform draws is close to normal, with a variance of 1/3.
    normal = (byte(bits, 0) + byte(bits, 1) + byte(bits, 2) + byte(bits, 3) - 2.0) * math.sqrt(3.0)
    sd = math.sqrt(view.read_variance + view.shot_variance * max(signal, 0.0))
    return np.uint8(np.int32(clamp(255.0 * signal + sd * normal + 0.5, 0.0, 255.0)))


@inline
def read_out(
    frame: Frame,
    view: Viewport,
    tile: Tile,
    first_pixel: int,
    image: Bytes,
    parts: Bytes,
    distance_mm: Floats,
) -> None:
    """Copy a shaded tile to the outputs, of which the last two may be empty."""
    count, keys = len(image) // len(tile.tone), view.noise_key
    for i in range(count if view.tone_curve > 0.0 else 0):
        red, green, blue = get_colour(tile.tone, i)
        tone = Colour(curved(view, red), curved(view, green), curved(view, blue))
        put_colour(tile.tone, i, tone)
    for i in range(count):
        tone, at = get_colour(tile.tone, i), np.uint64(len(tile.tone) * i)
        image[at] = expose(view, tone.x, first_pixel + i, keys.x)
        if len(tile.tone) > 1:
            image[at + np.uint64(1)] = expose(view, tone.y, first_pixel + i, keys.y)
            image[at + np.uint64(2)] = expose(view, tone.z, first_pixel + i, keys.z)
    for i in range(len(parts)):
        parts[i] = np.int32(tile.part[i])
    for i in range(len(distance_mm)):
        offset = minus(get(tile.point, i), frame.camera)
        distance_mm[i] = math.sqrt(dot(offset, offset))
