"""What a camera and lights close to the eye add: blur and light that change across the frame."""

import math

from gazerig.synth.kernel.compiler import Floats, inline, unpack
from gazerig.synth.kernel.maths import dot, minus, square
from gazerig.synth.kernel.records import REFLECTIONS, Frame, Viewport
from gazerig.synth.kernel.skin import waxy
from gazerig.synth.kernel.tile import Tile, get

LIGHT_SIZE_MM = 3.0
"""Nearer than this, a light is no point, and gets no brighter."""


@inline
def measure_blur(frame: Frame, view: Viewport, count: int, tile: Tile) -> None:
    """A pixel covers more of what is further away, and the lens is sharp at one distance only."""
    for i in range(min(count, len(tile.blur))):
        offset = minus(get(tile.point, i), frame.camera)
        distance = math.sqrt(dot(offset, offset))
        defocus = view.aperture_sd * (1.0 - distance * view.focus_power)
        tile.blur[i] = math.sqrt(square(view.blur_rad * distance) + square(defocus))


@inline
def measure_falloff(frame: Frame, lights: Floats, count: int, tile: Tile) -> None:
    """The light at each pixel, over what the same lights would give from far away."""
    for i in range(count):
        tile.falloff[i] = 0.0
    for number in range(len(lights)):
        light = unpack(lights[number], REFLECTIONS).source
        for i in range(count):
            offset = minus(light.position, get(tile.point, i))
            nearness = 1.0 / math.sqrt(dot(offset, offset) + square(LIGHT_SIZE_MM))
            facing = waxy(dot(offset, get(tile.normal, i)) * nearness)
            tile.falloff[i] += light.power * nearness * nearness * facing
    for i in range(count):
        tile.falloff[i] /= waxy(dot(get(tile.normal, i), frame.toward_light))
