"""Baking a user's head mesh into the relief map that the ray caster reads."""

from collections.abc import Sequence
from pathlib import Path
from typing import Any

import numpy as np
from scipy import ndimage
from scipy.optimize import least_squares

from gazerig.common.errors import InputError
from gazerig.geometry import Camera, unit
from gazerig.geometry.vectors import FloatArray, norm, reject
from gazerig.synth.kernel.face import HIGHEST_RELIEF
from gazerig.synth.meshes.opengl import depth_image, import_trimesh
from gazerig.synth.scene.head_file import MAP_CELL_MM, MAP_CELLS, BakedHead
from gazerig.synth.scene.population import ANATOMY_LIMITS

MAX_MESH_BYTES = 1_000_000_000
MM_PER_UNIT = (1, 10, 25.4, 1000)
UP_AXES = {"x": (1, 0, 0), "y": (0, 1, 0), "z": (0, 0, 1)}
SOCKET_HEIGHT_MM = 5.0
SMOOTHING_MM = 1.0

_CELLS_MM = (np.arange(MAP_CELLS) - (MAP_CELLS - 1) / 2) * MAP_CELL_MM
X_MM, Y_MM = np.meshgrid(_CELLS_MM, _CELLS_MM)


def bake_head(
    mesh_path: str | Path,
    left_eye: Sequence[float],
    right_eye: Sequence[float],
    up: str = "y",
    interocular_mm: float | None = None,
) -> BakedHead:
    """The eyes are the centres of the subject's eyeballs, in the mesh's own units and axes."""
    head_from_mesh, interocular_mm = _head_from_mesh(left_eye, right_eye, up, interocular_mm)
    height_mm = _front_heights(_load(Path(mesh_path)).apply_transform(head_from_mesh))

    # 1 on an ellipse just outside the lid opening.
    from_eye = np.hypot((np.abs(X_MM) - interocular_mm / 2) / 15, Y_MM / 8)
    _check_is_a_face(height_mm, from_eye)
    semi_axes_mm, centre_mm = _fit_ellipsoid(height_mm)
    off_centre = np.hypot(
        (X_MM - centre_mm[0]) / semi_axes_mm[0], (Y_MM - centre_mm[1]) / semi_axes_mm[1]
    )
    base_mm = semi_axes_mm[2] * np.sqrt(np.maximum(1 - off_centre**2, 0)) - centre_mm[2]

    # The mesh's own eyes and lids are sunk, to make way for ones that move.
    nearest = ndimage.distance_transform_edt(
        np.isnan(height_mm), return_distances=False, return_indices=True
    )
    height_mm = height_mm[tuple(nearest)]
    sunk = _smooth_step((1.9 - from_eye) / 0.9)
    kept_mm = np.where(from_eye < 1.2, np.maximum(height_mm, -SOCKET_HEIGHT_MM), height_mm)
    height_mm = kept_mm - sunk * np.maximum(kept_mm - SOCKET_HEIGHT_MM, 0)

    relief_mm = np.clip(height_mm - base_mm, -10, 0.9 * HIGHEST_RELIEF)
    relief_mm = ndimage.gaussian_filter(
        relief_mm * _smooth_step((1 - off_centre) / 0.2), SMOOTHING_MM / MAP_CELL_MM
    )
    return BakedHead(relief_mm.astype(np.float32), semi_axes_mm, centre_mm, interocular_mm)


def _head_from_mesh(
    left_eye: Sequence[float], right_eye: Sequence[float], up: str, interocular_mm: float | None
) -> tuple[FloatArray, float]:
    if up.lstrip("-") not in UP_AXES:
        raise InputError(f"--up: {up!r} is no axis; use x, y or z, with a minus sign if need be")
    upward = np.array(UP_AXES[up.lstrip("-")]) * (-1 if up.startswith("-") else 1)
    between = np.subtract(left_eye, right_eye, dtype=float)
    if not (np.isfinite(between).all() and norm(reject(between, upward)) > 0.7 * norm(between)):
        raise InputError(
            "--left-eye, --right-eye: give two points side by side, across the --up axis"
        )

    low, high = ANATOMY_LIMITS["interocular_mm"]
    options_mm = (
        [interocular_mm]
        if interocular_mm is not None
        else [unit_mm * norm(between) for unit_mm in MM_PER_UNIT]
    )
    plausible_mm = [float(option) for option in options_mm if low <= option <= high]
    if not plausible_mm:
        raise InputError(
            f"--interocular-mm: the eyes are {norm(between):g} apart in the mesh; say how many mm "
            f"that is, from {low} to {high}"
        )
    x = unit(between)
    y = unit(reject(-upward, x))
    matrix = np.eye(4)
    matrix[:3, :3] = np.stack([x, y, np.cross(x, y)]) * plausible_mm[0] / norm(between)
    matrix[:3, 3] = -matrix[:3, :3] @ np.add(left_eye, right_eye) / 2
    return matrix, plausible_mm[0]


def _load(path: Path) -> Any:
    trimesh = import_trimesh()
    if path.stat().st_size > MAX_MESH_BYTES:
        raise InputError(f"{path}: a mesh is at most 1 GB; simplify it")
    try:
        mesh = trimesh.load_mesh(path, skip_materials=True)
    except Exception as error:  # each format's loader has its own errors
        raise InputError(f"{path}: not a readable OBJ, PLY, STL or GLB mesh ({error})") from error
    if not len(mesh.faces):
        raise InputError(f"{path}: has no triangles; give an OBJ, PLY, STL or GLB mesh")
    return mesh


def _front_heights(mesh: Any) -> FloatArray:
    """An orthographic view, made with a pinhole by widening each vertex with its depth."""
    standoff_mm = 500.0
    x, y, z = mesh.vertices.T
    widened = (z + standoff_mm) / standoff_mm
    mesh.vertices = np.column_stack([x * widened, y * widened, z + standoff_mm])
    camera = Camera(standoff_mm / MAP_CELL_MM, np.full(2, (MAP_CELLS - 1) / 2))
    return standoff_mm - depth_image([mesh], camera, (MAP_CELLS, MAP_CELLS), (300, 700))


def _check_is_a_face(height_mm: FloatArray, from_eye: FloatArray) -> None:
    around_eyes_mm = np.nan_to_num(height_mm[(from_eye > 1.5) & (from_eye < 2)], nan=-100)
    nose_mm = np.nan_to_num(height_mm[(np.abs(X_MM) < 5) & (np.abs(Y_MM - 35) < 15)], nan=-100)
    if not 0 < np.median(around_eyes_mm) < min(25, nose_mm.max() - 10):
        raise InputError(
            "--left-eye, --right-eye: there is no skin just in front of these points, with a nose "
            "below; give the eyeballs' centres in the mesh's own units and axes, left as the "
            "subject's, and check --up"
        )


def _fit_ellipsoid(height_mm: FloatArray) -> tuple[list[float], list[float]]:
    """Fitted to the forehead and cheeks: ears, neck and shoulders are left out."""
    on_face = (height_mm > -35) & (Y_MM > -70) & (Y_MM < 75) & (np.abs(X_MM) > 20)
    points_mm = np.stack([X_MM, Y_MM, -height_mm], axis=-1)[on_face][::37]

    def gaps_mm(guess: FloatArray) -> FloatArray:
        return (norm((points_mm - (0, *guess[3:])) / guess[:3]) - 1) * guess[0]

    bounds = [50, 100, 55, 0, 35], [105, 122, 90, 15, 70]
    fit = least_squares(gaps_mm, [74, 118, 70, 5, 52], bounds=bounds, loss="soft_l1", f_scale=2).x
    return fit[:3].tolist(), [0.0, *fit[3:].tolist()]


def _smooth_step(t: FloatArray) -> FloatArray:
    t = np.clip(t, 0, 1)
    return t * t * (3 - 2 * t)
