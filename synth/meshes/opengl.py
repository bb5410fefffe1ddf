"""Depth images of meshes, drawn by pyrender."""

import os
import sys
from collections.abc import Iterable
from typing import Any

import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray

GL_FROM_CV = np.diag([1.0, -1.0, -1.0, 1.0])
"""OpenGL and glTF have y up, and their cameras look along -z."""
NEEDS_EXTRA = 'meshes need the gl extra: in the checkout, run pip install ".[gl]"'
NEEDS_OPENGL = (
    "baking a head needs OpenGL; on Debian or Ubuntu, run apt-get install libegl1 libgl1 "
    "libgl1-mesa-dri libglu1-mesa, and set PYOPENGL_PLATFORM=egl"
)


def import_trimesh() -> Any:
    try:
        import trimesh
    except ImportError:
        raise InputError(NEEDS_EXTRA) from None
    return trimesh


def open_renderer(width: int, height: int) -> tuple[Any, Any]:
    """The pyrender module, and an offscreen renderer."""
    if sys.platform == "linux":
        os.environ.setdefault("PYOPENGL_PLATFORM", "egl")
    try:
        import pyrender

        return pyrender, pyrender.OffscreenRenderer(width, height)
    except ModuleNotFoundError:
        raise InputError(NEEDS_EXTRA) from None
    except Exception as error:  # a missing driver surfaces as almost any type
        raise InputError(f"{NEEDS_OPENGL} ({type(error).__name__})") from error


def depth_image(
    meshes: Iterable[Any], camera: Camera, size_px: tuple[int, int], range_mm: tuple[float, float]
) -> FloatArray:
    """Camera z of the nearest surface, for trimesh meshes in camera coordinates; NaN for none."""
    pyrender, renderer = open_renderer(*size_px)
    world = pyrender.Scene()
    for mesh in meshes:
        # The depth pass always culls back faces, and a scan may be wound either way.
        both_sides = np.concatenate([mesh.faces, mesh.faces[:, ::-1]])
        world.add(pyrender.Mesh([pyrender.Primitive(mesh.vertices, indices=both_sides)]))
    # OpenGL's pixel centres lie at halves.
    lens = pyrender.IntrinsicsCamera(*camera.focal_px, *(camera.centre_px + 0.5), *range_mm)
    world.add(lens, pose=GL_FROM_CV)
    try:
        depth_mm = renderer.render(world, pyrender.RenderFlags.DEPTH_ONLY)
    finally:
        renderer.delete()
    return np.where(depth_mm > 0, depth_mm, np.nan)
