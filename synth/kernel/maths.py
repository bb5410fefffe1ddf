"""Vectors, colours, soft edges and noise."""

import math

import numpy as np

from gazerig.synth.kernel.compiler import Real, Whole, inline
from gazerig.synth.kernel.records import Colour, Vec


@inline
def dot(a: Vec, b: Vec) -> Real:
    return a.x * b.x + a.y * b.y + a.z * b.z


@inline
def plus(a: Vec, b: Vec) -> Vec:
    return Vec(a.x + b.x, a.y + b.y, a.z + b.z)


@inline
def minus(a: Vec, b: Vec) -> Vec:
    return Vec(a.x - b.x, a.y - b.y, a.z - b.z)


@inline
def scaled(a: Vec, factor: Real) -> Vec:
    return Vec(a.x * factor, a.y * factor, a.z * factor)


@inline
def along(start: Vec, direction: Vec, distance: Real) -> Vec:
    return plus(start, scaled(direction, distance))


@inline
def unit(a: Vec) -> Vec:
    return scaled(a, 1.0 / math.sqrt(dot(a, a)))


@inline
def square(value: Real) -> Real:
    return value * value


@inline
def root(value: Real) -> Real:
    return math.sqrt(max(value, 0.0))


@inline
def clamp(value: Real, low: Real, high: Real) -> Real:
    return min(max(value, low), high)


@inline
def mix(a: Real, b: Real, share_of_b: Real) -> Real:
    return a + (b - a) * share_of_b


@inline
def grey(tone: Real) -> Colour:
    return Colour(tone, tone, tone)


@inline
def tinted(a: Colour, b: Colour) -> Colour:
    return Colour(a.x * b.x, a.y * b.y, a.z * b.z)


@inline
def blend(a: Colour, b: Colour, share_of_b: Real) -> Colour:
    return along(a, minus(b, a), share_of_b)


@inline
def either(flag: np.int32, condition: bool) -> np.int32:
    """`flag or condition`, in a form that a vectorised loop can gather."""
    return np.int32(flag | np.int32(condition))


@inline
def smooth(t: Real) -> Real:
    t = clamp(t, 0.0, 1.0)
    return t * t * (3.0 - 2.0 * t)


@inline
def smooth_max(a: Real, b: Real, fillet: Real) -> Real:
    return max(a, b) + square(max(fillet - abs(a - b), 0.0)) * (0.25 / fillet)


@inline
def edge(inside: Real, blur: Real) -> Real:
    """The share of a blurred pixel that is covered, this far inside a straight edge."""
    return smooth(0.5 + inside * (1.0 / (math.sqrt(20.0) * blur)))  # a smoothstep's SD is 1/√20


@inline
def gaussian_edge(inside: Real, blur: Real) -> Real:
    """As `edge`, within 0.2% of the normal distribution, so that two blurs make exactly one."""
    u = clamp(inside * (1.0 / (3.0 * blur)), -1.0, 1.0)
    rest = 1.0 - u * u
    return 0.5 + 0.5 * u * (1.0 + 0.5 * rest + rest * rest * (0.8527 - 0.8050 * u * u))


@inline
def bump(squared_radius: Real) -> Real:
    """A hill of height 1 that is 0.3 at radius 1, and ends at radius 2."""
    return square(square(max(1.0 - 0.25 * squared_radius, 0.0)))


@inline
def gaussian(squared_sds: Real) -> Real:
    """exp(-x²/2) as a 32nd power, which vectorises. Its integral over a plane is exact."""
    return square(square(square(square(square(max(1.0 - squared_sds * (1.0 / 66.0), 0.0))))))


@inline
def line(distance: Real, sd: Real, blur: Real) -> Real:
    """A thin line, which blur makes wider and fainter."""
    variance = sd * sd + blur * blur
    return gaussian(distance * distance * (1.0 / variance)) * (sd / math.sqrt(variance))


@inline
def contrast(grain: Real, blur: Real) -> Real:
    """What blur leaves of a texture with this grain."""
    return grain * grain / (grain * grain + 4.0 * blur * blur)


@inline
def times(a: Whole, b: Whole) -> np.uint32:
    # numba widens every integer result to 64 bits. Narrowing each one keeps the vectors full.
    return np.uint32(np.uint32(a) * np.uint32(b))


@inline
def fold(bits: np.uint32) -> np.uint32:
    return np.uint32(bits ^ np.uint32(bits >> np.uint32(15)))


@inline
def scramble(a: Whole, b: Whole) -> np.uint32:
    """Random bits from two whole numbers. The high bits are the best mixed."""
    return times(fold(np.uint32(times(a, 0x9E3779B1) + times(b, 0x85EBCA77))), 0x2C1B3C6D)


@inline
def random_bytes(a: Whole, b: Whole) -> np.uint32:
    """Like `scramble`, with all four bytes well mixed."""
    return fold(times(fold(scramble(a, b)), 0x297A2D39))


@inline
def signed(bits: np.uint32) -> Real:
    """Uniform in -1 to 1."""
    return np.float32(np.int32(bits)) * (1.0 / 2147483648.0)


@inline
def byte(bits: np.uint32, place: int) -> Real:
    """One of the four bytes, as a share of 1."""
    return np.float32(np.int32(np.uint8(bits >> np.uint32(8 * place)))) * (1.0 / 255.0)


@inline
def cell(coordinate: Real) -> tuple[Whole, Real]:
    """The unit cell that holds a coordinate above -1024, and the place within it."""
    shifted = coordinate + 1024.0
    index = np.int32(shifted)
    return index, shifted - np.float32(index)


@inline
def noise(x: Real, y: Real, pattern: Real) -> Real:
    """Smooth noise in -1 to 1, with a grain of 1."""
    column, across = cell(x)
    row, down = cell(y)
    column = np.int32(column + np.int32(pattern))
    right, below = np.int32(column + 1), np.int32(row + 1)
    across = smooth(across)
    top = mix(signed(scramble(column, row)), signed(scramble(right, row)), across)
    bottom = mix(signed(scramble(column, below)), signed(scramble(right, below)), across)
    return mix(top, bottom, smooth(down))
