"""Vector algebra on the last axis, written once for NumPy arrays and torch tensors."""

import math
from typing import Any

import numpy as np
from array_api_compat import array_namespace
from numpy.typing import NDArray

type FloatArray = NDArray[np.floating[Any]]
type Array = Any
"""A NumPy array or a torch tensor. A function returns the kind that it was given."""


def dot(a: Array, b: Array) -> Array:
    return (a * b).sum(-1)


def norm(a: Array) -> Array:
    # Unlike sqrt(dot(a, a)), this has a finite gradient at zero, where a perfect ray sits.
    return array_namespace(a).linalg.vector_norm(a, axis=-1)


def unit(a: Array) -> Array:
    return a / norm(a)[..., None]


def cross(a: Array, b: Array) -> Array:
    xp = array_namespace(a, b)
    return xp.linalg.cross(*xp.broadcast_arrays(a, b))


def reject(a: Array, axis: Array) -> Array:
    """The part of `a` at right angles to the unit vector `axis`."""
    return a - dot(a, axis)[..., None] * axis


def angle_between_deg(a: Array, b: Array) -> Array:
    # In float32, arccos of the dot product would turn 0.01° into 0.
    return array_namespace(a, b).atan2(norm(cross(a, b)), dot(a, b)) * (180 / math.pi)


def rotate(b_from_a: Array, vector_a: Array) -> Array:
    return dot(b_from_a, vector_a[..., None, :])


def unrotate(b_from_a: Array, vector_b: Array) -> Array:
    """The inverse of `rotate`, for any orthogonal matrix: mirrors included."""
    return rotate(b_from_a.mT, vector_b)


def at_unit_depth(xy: Array) -> Array:
    """(x, y) -> (x, y, 1)."""
    xp = array_namespace(xy)
    return xp.concat([xy, xp.ones_like(xy[..., :1])], axis=-1)
