"""A study's network on directly drawn crops, and on the same samples through sensor frames."""

import argparse
from itertools import batched

import numpy as np
import torch

from gazerig.geometry import Ray
from gazerig.synth import Scene, render_crops, render_frames
from gazerig.synth.render import Crops
from gazerig.trackers.scoring import ray_errors
from gazerig.train3d.frames import crop_each
from gazerig.train3d.model_file import Model
from gazerig.train3d.network import GazeNetwork, Inputs

SAMPLES, AT_A_TIME, SEED = 3000, 100, 0


@torch.no_grad()
def angle_errors_deg(network: GazeNetwork, crops: Crops) -> np.ndarray:
    views, poses = crops.normalisation, crops.poses
    rays = network(Inputs.of(crops.eyes, crops.face, views.eyes, views.rough_distance_mm)).rays
    rays = Ray(rays.origin_mm.double().numpy(), rays.direction.double().numpy())
    return ray_errors(rays, poses.true_ray, poses.target_mm)["angle_error_deg"]


def compare(network: GazeNetwork, scene: Scene, samples: int, seed: int) -> tuple[float, float]:
    """The mean angle error on direct crops, and then on warped ones."""
    sizes, errors = network.config.crop_sizes, []
    for indices in batched(range(samples), AT_A_TIME):
        direct = render_crops(scene, indices, seed, split="test", sizes=sizes)
        frames = render_frames(scene, indices, seed, split="test")
        captures = zip(frames.images, frames.labels.detection_px, frames.cameras, strict=True)
        cut = crop_each(list(captures), sizes)
        eyes, face = np.array([c.eyes for c in cut]), np.array([c.face for c in cut])
        warped = Crops(eyes, face, direct.normalisation, direct.poses)
        errors.append([angle_errors_deg(network, crops) for crops in (direct, warped)])
    return tuple(np.concatenate(errors, axis=1).mean(axis=(1, 2)))


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("runs", nargs="+", help="such as results/supplement/runs/3d-seed0")
    torch.set_num_threads(1)
    scene = Scene.load("supplement", {"people.frames_each": 1})
    for run in parser.parse_args().runs:
        direct, warped = compare(Model.load(run).network, scene, SAMPLES, SEED)
        print(f"{run}: {direct:.3f}° direct, {warped:.3f}° warped: {warped / direct - 1:+.1%}")
