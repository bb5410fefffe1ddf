"""A trained network's errors against the truth, one row an eye."""

import numpy as np
import pandas as pd
import torch

from gazerig.geometry import Ray, angle_between_deg
from gazerig.geometry.vectors import FloatArray, norm, reject, unit
from gazerig.synth import Crops, Scene
from gazerig.train3d.examples import Source
from gazerig.train3d.network import GazeNetwork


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


@torch.no_grad()
def evaluate(network: GazeNetwork, scene: Scene, count: int, seed: int) -> pd.DataFrame:
    """Test on the scene's `test` split, whose people neither train nor validate."""
    device = network.mean_calibration.device
    source = Source(scene, seed, "test", network.config.crop_sizes, device)
    network.eval()
    tables = []
    for crops in source.in_order(count):
        rays = network(source.examples(crops).inputs).rays
        origin_mm, direction = (t.double().cpu().numpy() for t in (rays.origin_mm, rays.direction))
        tables.append(_rows(crops, Ray(origin_mm, direction)))
    return pd.concat(tables, ignore_index=True)


def _rows(crops: Crops, predicted: Ray) -> pd.DataFrame:
    poses, true = crops.poses, crops.poses.true_ray
    columns: dict[str, np.ndarray] = {
        "sample": poses.frame.indices[:, None],
        "person": poses.person.indices[:, None],
        "eye": np.array(["left", "right"]),
        **ray_errors(predicted, true, poses.target_mm),
        "rough_distance_mm": crops.normalisation.rough_distance_mm[:, None],
        "target_depth_mm": poses.target_depth_mm,
    }
    vectors = {
        "target_{}_mm": poses.target_mm,
        "true_origin_{}_mm": true.origin_mm,
        "origin_{}_mm": predicted.origin_mm,
        "direction_{}": predicted.direction,
    }
    for name, vector in vectors.items():
        columns |= {name.format(axis): vector[..., i] for i, axis in enumerate("xyz")}
    shape = poses.target_depth_mm.shape
    return pd.DataFrame({name: np.broadcast_to(c, shape).ravel() for name, c in columns.items()})
