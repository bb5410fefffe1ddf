"""The test of section 4.1: each person calibrates on one recording, and is tested on another."""

from collections.abc import Iterator
from dataclasses import replace
from typing import NamedTuple

import numpy as np

from gazerig.geometry import Ray
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.poses import Poses, draw_poses
from gazerig.synth.streams import IndexArray
from gazerig.train3d.calibration import Encoded, by_frame, correct_afterwards, fit_parameters
from gazerig.train3d.config import Calibration
from gazerig.train3d.examples import Source
from gazerig.train3d.network import GazeNetwork

GROUP_FRAMES = 2000


class Tracked(NamedTuple):
    poses: Poses
    rays: Ray
    """(frames, eyes); NaN where the tracker lost the eye."""
    rough_origin_mm: FloatArray
    fitted: dict[str, FloatArray]
    """(frames, eyes) What calibration fitted, by its column's name."""


def groups(count: int, frames_each: int) -> Iterator[tuple[IndexArray, IndexArray]]:
    """The first `count` samples, as a few people at a time and their samples, equally many each."""
    whole, rest = divmod(count, frames_each)
    at_a_time = max(GROUP_FRAMES // max(frames_each, 45), 1)
    for first in range(0, whole, at_a_time):
        people = np.arange(first, min(first + at_a_time, whole))
        yield people, frames_of(people, frames_each)
    if rest:
        yield np.array([whole]), np.arange(count - rest, count)


def frames_of(people: IndexArray, frames_each: int) -> IndexArray:
    return (people[:, None] * frames_each + np.arange(frames_each)).ravel()


def encode(network: GazeNetwork, source: Source, indices: IndexArray, people: int) -> Encoded:
    chunks = np.array_split(indices, -(-len(indices) // source.chunk_samples))
    return Encoded.of(network, (source.examples(source.render(c)).inputs for c in chunks), people)


def track(
    network: GazeNetwork, source: Source, count: int, calibration: Calibration
) -> Iterator[Tracked]:
    calibrates = calibration.applies_to(network.config)
    # With nothing to calibrate, it does not matter whose frames are whose.
    frames_each = source.scene.people.frames_each if calibrates else GROUP_FRAMES
    for people, indices in groups(count, frames_each):
        test = encode(network, source, indices, len(people))
        parameters: FloatArray = np.zeros((len(people), 2, 0))
        if calibrates:
            scene, shown = calibration.scene(source.scene), frames_of(people, calibration.frames)
            frames = encode(network, replace(source, scene=scene), shown, len(people))
            target_mm = draw_poses(scene, shown, source.seed, source.split).target_mm
        if not calibrates:
            rays = test.rays()
        elif calibration.method == "parameters":
            parameters = fit_parameters(frames, target_mm)
            rays = test.rays(parameters)
        else:
            rays = correct_afterwards(calibration.method, frames, target_mm, test)
        poses = draw_poses(source.scene, indices, source.seed, source.split)
        yield tracked_network(poses, test, rays, parameters)


def tracked_network(poses: Poses, test: Encoded, rays: Ray, parameters: FloatArray) -> Tracked:
    """From rays and parameters that come person by person."""
    each = np.repeat(parameters, len(poses.target_mm) // len(parameters), axis=0)
    fitted = {f"parameter{n}": each[..., n] for n in range(each.shape[-1])}
    return Tracked(
        poses, Ray(by_frame(rays.origin_mm), by_frame(rays.direction)), test.rough_origin_mm, fitted
    )
