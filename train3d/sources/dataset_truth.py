"""What a dataset's table says about its frames, for the scorer. It reads no image."""

import numpy as np
from scipy.spatial.transform import Rotation

from gazerig.geometry import Plane, Ray, angle_between_deg
from gazerig.geometry.rotations import FORWARD
from gazerig.geometry.vectors import FloatArray, dot
from gazerig.synth.recordings import SCREEN_BOUNDS, SIDES, Recordings
from gazerig.synth.recordings.columns import read_points
from gazerig.synth.scene.placement import CAMERA_AXIS
from gazerig.synth.streams import IndexArray
from gazerig.train3d.sources.source import SHUT_MM, Columns, Truth, target_columns

HEAD_ROTATION = [f"head_rotation_{axis}_deg" for axis in "xyz"]
MOST_PLANES = 7
WORN = {"1": 1, "true": 1, "yes": 1, "0": 0, "false": 0, "no": 0}


def planes_mm(recordings: Recordings, targets_mm: FloatArray, rows: IndexArray) -> FloatArray:
    """The depth of every target, or NaN unless those of `rows` lie on a few planes.

    It is from the screen or from the camera, whichever gives fewer.
    """
    planes = [
        Plane(np.zeros(3), -CAMERA_AXIS),
        *([recordings.screen.plane] if recordings.screen else []),
    ]
    options = (dot(plane.point_mm - targets_mm, plane.normal).round(1) + 0 for plane in planes)
    depths_mm = min(options, key=lambda each: len(np.unique(each[rows])))
    is_planar = recordings.true_rays and len(np.unique(depths_mm[rows])) <= MOST_PLANES
    return depths_mm if is_planar else np.nan * depths_mm


def dataset_truth(
    whole: Recordings,
    rows: IndexArray,
    targets_mm: FloatArray,
    rough_mm: FloatArray,
    columns: Columns,
    are_moved: bool = False,
) -> Truth:
    """The arrays are for `rows`. Targets that `are_moved` along the true rays are the truth."""
    recordings, unknown = whole.rows(rows), np.full((len(rows), 2, 3), np.nan)
    table, rays = recordings.table, recordings.true_rays or Ray(unknown, unknown)
    eye_mm = recordings.points("eye", "_mm") if "left_eye_z_mm" in table else rays.origin_mm
    columns = {"sample": rows[:, None], **columns, **target_columns(targets_mm, whole.screen)}
    if "group" in table:
        columns["group"] = table["group"].str.split().str.join(" ").to_numpy(object)[:, None]
    if set(HEAD_ROTATION) <= set(table):
        turn = Rotation.from_rotvec(np.nan_to_num(recordings.numbers(HEAD_ROTATION)), True)
        head_mm = np.where(np.isnan(eye_mm), rough_mm, eye_mm).mean(1)
        columns["head_angle_deg"] = angle_between_deg(turn.apply(FORWARD), -head_mm)[:, None]
    if "spectacles" in table:
        worn = table["spectacles"].str.casefold().str.removesuffix(".0").map(WORN)
        columns["spectacles"] = worn.to_numpy(float)[:, None]
    if "left_glint0_x_px" in table:
        glints_px = np.stack([read_points(table, f"{side}_glint", "_px") for side in SIDES], 1)
        columns["glints_seen"] = np.isfinite(glints_px[..., 0]).sum(axis=2)
    for name in ("lid_opening_mm", "pupil_diameter_mm"):
        if set(both := [f"{side}_{name}" for side in SIDES]) & set(table):
            columns[name] = table.reindex(columns=both).to_numpy(float)
    is_shut = np.broadcast_to(columns.get("lid_opening_mm", np.inf), (len(rows), 2)) < SHUT_MM
    bounds_mm = recordings.numbers(SCREEN_BOUNDS) if set(SCREEN_BOUNDS) <= set(table) else None
    if "left_fixation_z_mm" in table and not are_moved:
        targets_mm = recordings.points("fixation", "_mm")
    return Truth(targets_mm, rays, eye_mm, is_shut, columns, bounds_mm, whole.sides)
