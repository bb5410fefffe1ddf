"""How well a scene's look transfers to real eyes: train on its crops alone, and test on real ones.

The folder holds one `.npz` for each person, in MPIIGaze's normalised form: `images` is (n, 36, 60)
uint8, equalised, with right eyes mirrored so that the nose is always on the left; `pitch_yaw` is
(n, 2) in radians, positive upward and toward the nose. No real crop is ever trained on.
"""

import argparse
from collections.abc import Iterator
from itertools import batched
from pathlib import Path

import cv2
import numpy as np
import torch
from torch import nn

from gazerig.cli.common import parse_changes
from gazerig.common.errors import InputError
from gazerig.common.images import to_grey
from gazerig.common.settings import merge, nest
from gazerig.geometry import CropSize, CropSizes, angle_between_deg
from gazerig.geometry.rotations import direction_from_angles
from gazerig.geometry.vectors import rotate
from gazerig.synth import Scene, render_crops
from gazerig.train3d.config import Training
from gazerig.train3d.training.optimisers import make_optimisers, pace, set_learning_rates
from gazerig.train3d.trunks import plain

FRAMES, EPOCHS = 20_000, 3
RECIPE = Training(batch_size=64, learning_rate=3e-3, weight_decay=0.05)
EYE = CropSize(60, 36, 101)  # 63 mm at 600 mm, with a focal length of 960 px
LAYERS = ((24, 4, 2), (32, 3, 2), (48, 3, 2), (48, 3, 1), (64, 3, 2))
FEATURES = 64 * 4 * 3
POSES = {
    "people.frames_each": 1,
    "detector.jitter": 0.06,
    "targets.layout": "screen",
    "targets.scatter": True,
    "screen.size_mm": [450, 300],
}
"""Every scene gets a wide screen and a rough detector, as the real crops may have had."""
SHEET_ROWS, SHEET_COLUMNS = 8, 6

type Eyes = tuple[np.ndarray, np.ndarray]
"""Crops, and the gaze direction in each one's own view."""


def real_people(folder: Path) -> Iterator[tuple[str, Eyes]]:
    if not (paths := sorted(folder.glob("*.npz"))):
        raise InputError(f"{folder}: holds no .npz files; see --help for their layout")
    for path in paths:
        with np.load(path) as stored:
            images, angles = (stored.get(name, np.empty(0)) for name in ("images", "pitch_yaw"))
        if images.shape[1:] != EYE[1::-1] or angles.shape != (len(images), 2):
            raise InputError(f"{path}: needs images (n, 36, 60) and pitch_yaw (n, 2)")
        if not np.abs(angles).max() < np.pi / 2:
            raise InputError(f"{path}: pitch_yaw must be in radians")
        pitch_deg, yaw_deg = np.degrees(angles).T
        yield path.stem, (images, direction_from_angles(-yaw_deg, pitch_deg))


def rendered(scene: Scene, seed: int) -> Eyes:
    images, directions = [], []
    for indices in batched(range(FRAMES), 1000):
        crops = render_crops(scene, indices, seed, sizes=CropSizes(EYE, CropSize(8, 8, 4)))
        # gazerig's crops have the nose on the right.
        images += [cv2.equalizeHist(to_grey(eye))[:, ::-1] for eye in np.concatenate(crops.eyes)]
        seen = rotate(crops.normalisation.eyes.view_from_cam, crops.poses.true_ray.direction)
        directions.append(np.concatenate(seen) * (-1, 1, 1))
    return np.array(images), np.concatenate(directions)


def slopes(network: nn.Module, images: np.ndarray) -> torch.Tensor:
    """The x and y of the gaze direction, over its distance toward the camera."""
    return network(torch.as_tensor(images)[:, None] / 64 - 2) / 4


def train(images: np.ndarray, directions: np.ndarray, seed: int) -> nn.Module:
    torch.manual_seed(seed)
    head = nn.Linear(FEATURES, 64), nn.SiLU(), nn.Linear(64, 2)
    network = nn.Sequential(plain(LAYERS, nn.ReLU, EYE[:2]), *head)
    network.to(memory_format=torch.channels_last)
    optimisers = make_optimisers(network, nn.Parameter(torch.zeros(0)), RECIPE)
    wanted = torch.tensor(directions[:, :2] / -directions[:, 2:]).float()
    batches = torch.cat([torch.randperm(len(images)) for _ in range(EPOCHS)]).split(64)
    for step, rows in enumerate(batches):
        set_learning_rates(optimisers, pace(step, len(batches), RECIPE))
        (slopes(network, images[rows.numpy()]) - wanted[rows]).norm(dim=1).mean().backward()
        for optimiser in optimisers:
            optimiser.step()
            optimiser.zero_grad()
    return network.eval()


@torch.no_grad()
def error_deg(network: nn.Module, eyes: Eyes) -> float:
    images, directions = eyes
    found = np.concatenate([slopes(network, part) for part in np.array_split(images, 16)])
    return float(angle_between_deg(np.insert(found, 2, -1, axis=1), directions).mean())


def sheet(*sides: Eyes) -> np.ndarray:
    """Side by side, each from the highest gaze to the lowest."""
    blocks = []
    for images, directions in sides:
        shares = np.linspace(0.05, 0.95, SHEET_ROWS * SHEET_COLUMNS)
        chosen = images[np.argsort(directions[:, 1])[(shares * len(images)).astype(int)]]
        rows = [np.hstack(row) for row in np.split(chosen, SHEET_ROWS)]
        blocks.append(np.pad(np.vstack(rows), ((0, 0), (4, 4)), constant_values=255))
    return cv2.resize(np.hstack(blocks), None, fx=2, fy=2, interpolation=cv2.INTER_CUBIC)


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("scene")
    parser.add_argument("folder", type=Path)
    parser.add_argument("--set", action="append", metavar="KEY=VALUE")
    parser.add_argument("--seeds", type=int, default=3)
    parser.add_argument("--sheet", help="a PNG to write, of real crops beside rendered ones")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    people = dict(real_people(arguments.folder))
    scene = Scene.load(arguments.scene, merge(nest(POSES), parse_changes(arguments.set)))
    errors_deg = []
    for seed in range(arguments.seeds):
        ours = rendered(scene, seed)
        if arguments.sheet and not seed:
            cv2.imwrite(arguments.sheet, sheet(next(iter(people.values())), ours))
        network = train(*ours, seed)
        errors_deg.append([error_deg(network, eyes) for eyes in people.values()])
    for (name, (_, directions)), each in zip(people.items(), np.transpose(errors_deg), strict=True):
        guess_deg = angle_between_deg(directions.mean(axis=0), directions).mean()
        seeds = ", ".join(f"{value:.1f}" for value in each)
        print(f"{name}: {each.mean():.1f}° ({seeds}); guessing their mean gives {guess_deg:.1f}°")
    if len(people) > 1:
        print(f"Mean of {len(people)} people: {np.mean(errors_deg):.1f}°")


if __name__ == "__main__":
    try:
        main()
    except InputError as error:
        raise SystemExit(f"error: {error}") from None
