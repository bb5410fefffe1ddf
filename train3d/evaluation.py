"""A tracker's errors against the truth, one row an eye."""

from collections.abc import Iterable, Mapping

import numpy as np
import pandas as pd

from gazerig.geometry import Ray, angle_between_deg
from gazerig.geometry.rotations import FORWARD
from gazerig.geometry.vectors import FloatArray, norm, reject, unit
from gazerig.synth import Scene
from gazerig.synth.looks import draw_lids
from gazerig.synth.poses import draw_poses
from gazerig.train3d.config import Calibration
from gazerig.train3d.examples import Source
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.protocol import GROUP_FRAMES, Tracked, track

SHUT_MM = 1e-3
"""A lid opening of 0, but for rounding."""
PREDICTED = "^(angle_error|direction|ray|origin|distance)_"
"""The columns that hang on a tracker's ray."""


def ray_errors(predicted: Ray, true: Ray, target_mm: FloatArray) -> dict[str, FloatArray]:
    nearest_mm = predicted.nearest_point_mm(target_mm)
    return {
        "angle_error_deg": angle_between_deg(
            nearest_mm - true.origin_mm, target_mm - true.origin_mm
        ),
        "direction_error_deg": angle_between_deg(predicted.direction, true.direction),
        "ray_to_eye_mm": predicted.miss_mm(true.origin_mm),
        "origin_error_mm": norm(predicted.origin_mm - true.origin_mm),
        "origin_sideways_mm": norm(reject(true.origin_mm, unit(predicted.origin_mm))),
        "distance_error_mm": norm(predicted.origin_mm) - norm(true.origin_mm),
    }


def evaluate(
    network: GazeNetwork,
    scene: Scene,
    count: int,
    seed: int,
    calibration: Calibration | None = None,
) -> pd.DataFrame:
    """Test on the scene's `test` split, whose people neither train nor validate."""
    source = Source(scene, seed, "test", network.config.crop_sizes, network.mean_calibration.device)
    tracked = track(network.eval(), source, count, calibration or Calibration())
    return without_shut_eyes(error_table(tracked), scene, seed)


def without_shut_eyes(table: pd.DataFrame, scene: Scene, seed: int) -> pd.DataFrame:
    """They have no gaze to find, so they count as lost, whatever a tracker made of them."""
    samples = table["sample"].to_numpy()[::2]
    lids = (
        draw_lids(scene.people, draw_poses(scene, part, seed, "test"))
        for part in np.array_split(samples, len(samples) // GROUP_FRAMES + 1)
    )
    shut = np.concatenate([each.upper + each.lower for each in lids]).ravel() < SHUT_MM
    predicted = table.filter(regex=PREDICTED).columns
    return table.assign(**{name: table[name].mask(shut) for name in predicted})


def error_table(tracked: Iterable[Tracked]) -> pd.DataFrame:
    return pd.concat(map(_rows, tracked), ignore_index=True)


def error_rows(
    predicted: Ray,
    true: Ray,
    target_mm: FloatArray,
    eye_mm: FloatArray,
    rough_origin_mm: FloatArray,
    columns: Mapping[str, np.ndarray],
) -> pd.DataFrame:
    """Arrays are (frames, eyes, ...). Where the true ray is NaN, angles are seen from `eye_mm`."""
    errors = ray_errors(predicted, true, target_mm)
    errors["angle_error_deg"] = ray_errors(predicted, Ray(eye_mm, true.direction), target_mm)[
        "angle_error_deg"
    ]
    rough = ray_errors(Ray.through(rough_origin_mm, target_mm), true, target_mm)
    table = {
        **columns,
        "eye": np.array(["left", "right"]),
        **errors,
        **{f"rough_{name}": values for name, values in rough.items() if name.endswith("_mm")},
        "rough_distance_mm": norm(rough_origin_mm),
        "eye_distance_mm": norm(eye_mm),
        "gaze_angle_deg": angle_between_deg(target_mm - eye_mm, -eye_mm),
    }
    vectors = {
        "target_{}_mm": target_mm,
        "true_origin_{}_mm": true.origin_mm,
        "origin_{}_mm": predicted.origin_mm,
        "direction_{}": predicted.direction,
    }
    for name, vector in vectors.items():
        table |= {name.format(axis): vector[..., i] for i, axis in enumerate("xyz")}
    shape = target_mm.shape[:2]
    return pd.DataFrame({name: np.broadcast_to(c, shape).ravel() for name, c in table.items()})


def _rows(tracked: Tracked) -> pd.DataFrame:
    poses, true, head = tracked.poses, tracked.poses.true_ray, tracked.poses.head
    columns: dict[str, np.ndarray] = {
        "sample": poses.frame.indices[:, None],
        "person": poses.person.indices[:, None],
        "target_depth_mm": poses.target_depth_mm,
        "head_angle_deg": angle_between_deg(head.cam_from_head @ FORWARD, -head.position_mm)[
            :, None
        ],
        "kappa_nasal_deg": poses.anatomy.kappa_nasal_deg,
        "kappa_up_deg": poses.anatomy.kappa_up_deg,
        "pupil_depth_mm": poses.anatomy.pupil_depth_mm,
        "iris_radius_mm": poses.anatomy.iris_radius_mm,
    }
    columns |= tracked.fitted
    return error_rows(
        tracked.rays, true, poses.target_mm, true.origin_mm, tracked.rough_origin_mm, columns
    )
