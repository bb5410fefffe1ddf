"""A tracker's errors against the truth, one row an eye."""

from collections.abc import Iterable

import numpy as np
import pandas as pd

from gazerig.geometry import Ray, angle_between_deg
from gazerig.geometry.vectors import FloatArray, norm, reject, unit
from gazerig.synth import Scene
from gazerig.train3d.config import Calibration
from gazerig.train3d.examples import Source
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.protocol import Tracked, track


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
    return error_table(track(network.eval(), source, count, calibration or Calibration()))


def error_table(tracked: Iterable[Tracked]) -> pd.DataFrame:
    return pd.concat(map(_rows, tracked), ignore_index=True)


def _rows(tracked: Tracked) -> pd.DataFrame:
    poses, true, predicted = tracked.poses, tracked.poses.true_ray, tracked.rays
    columns: dict[str, np.ndarray] = {
        "sample": poses.frame.indices[:, None],
        "person": poses.person.indices[:, None],
        "eye": np.array(["left", "right"]),
        **ray_errors(predicted, true, poses.target_mm),
        "rough_distance_mm": tracked.rough_distance_mm[:, None],
        "target_depth_mm": poses.target_depth_mm,
        "kappa_nasal_deg": poses.anatomy.kappa_nasal_deg,
        "kappa_up_deg": poses.anatomy.kappa_up_deg,
        "pupil_depth_mm": poses.anatomy.pupil_depth_mm,
        "iris_radius_mm": poses.anatomy.iris_radius_mm,
    }
    vectors = {
        "target_{}_mm": poses.target_mm,
        "true_origin_{}_mm": true.origin_mm,
        "origin_{}_mm": predicted.origin_mm,
        "direction_{}": predicted.direction,
    }
    for name, vector in vectors.items():
        columns |= {name.format(axis): vector[..., i] for i, axis in enumerate("xyz")}
    columns |= {
        f"parameter{i}": values for i, values in enumerate(np.moveaxis(tracked.parameters, -1, 0))
    }
    shape = poses.target_depth_mm.shape
    return pd.DataFrame({name: np.broadcast_to(c, shape).ravel() for name, c in columns.items()})
