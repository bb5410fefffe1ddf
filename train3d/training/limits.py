"""Sizes that would run out of memory, worked out from the settings alone. No torch."""

import math
from typing import NamedTuple

from gazerig.common.errors import InputError
from gazerig.synth.scene import Scene
from gazerig.train3d.config import Layer, Network, Training, layer_sizes

MOST_WEIGHTS = 300_000_000
MOST_PERSONAL_PARAMETERS = 100_000_000
MOST_VALUES = 2_000_000_000
"""That the layers put out for one batch, or that are kept of one test person's frames."""
MOST_VALIDATION_SAMPLES = 10_000_000
RESNET18_WEIGHTS, RESNET18_FEATURES = 11_170_240, 512
RESNET18_VALUES_PER_PX = 50


class Size(NamedTuple):
    weights: int
    values: int
    """That its layers put out for one sample."""
    features: int
    """Of one eye."""


def size_of(network: Network) -> Size:
    """Without the biases, normalisations and window, and without a trunk of the user's own."""
    eye = _trunk(network.trunk, network.eye_layers, network.eye_px, network.window_px)
    face = _trunk(network.trunk, network.face_layers, network.face_px, None)
    eyes_seen, width = 1 if network.distance_from == "own" else 2, network.head_width
    heads = ((eyes_seen + 1) * eye.features + face.features + 2 * width) * width
    return Size(
        eye.weights + face.weights + heads, 2 * eye.values + face.values + 6 * width, eye.features
    )


def check_training(network: Network, config: Training, scene: Scene | None) -> None:
    """A dataset has no scene, and too few people and frames to pass the limits on them."""
    size = size_of(network)
    _at_most(
        size.weights,
        MOST_WEIGHTS,
        "network.head_width",
        "the network has {} weights",
        "lower it or network.eye_px",
    )
    _at_most(
        size.values * min(config.batch_size, config.samples),
        MOST_VALUES,
        "train.batch_size",
        "the layers put out {} values for a batch",
        "lower it or network.eye_px",
    )
    if scene:
        _at_most(
            config.set_people(scene) * 2 * network.calibration_parameters,
            MOST_PERSONAL_PARAMETERS,
            "train.samples",
            "its people have {} personal parameters",
            "lower it or train.people, or raise people.frames_each",
        )
        _at_most(
            config.validation_samples,
            MOST_VALIDATION_SAMPLES,
            "train.validation_samples",
            "is {}",
            "lower it",
        )


def check_test(network: Network, samples: int, scene: Scene) -> None:
    """A person who calibrates is tested all at once, in several copies of their features."""
    _at_most(
        8 * size_of(network).features * min(samples, scene.people.frames_each),
        MOST_VALUES,
        "test.people.frames_each",
        "one person's frames need {} values",
        "lower it",
    )


def _at_most(count: int, most: int, key: str, what: str, fix: str) -> None:
    if count > most:
        problem = f"{what.format(f'{count:,}')}, and the limit is {most:,}"
        raise InputError(problem, key=key, fix=fix)


def _trunk(
    kind: str,
    layers: tuple[Layer, ...],
    size_px: tuple[int, int],
    window_px: tuple[int, int] | None,
) -> Size:
    pixels = math.prod(size_px)
    if kind == "resnet18":
        return Size(RESNET18_WEIGHTS, RESNET18_VALUES_PER_PX * pixels, RESNET18_FEATURES)
    if kind != "plain":
        return Size(0, pixels, 0)
    weights, values, inputs, cells = 0, pixels, 1, 0
    sizes = layer_sizes(layers, window_px or size_px, bool(window_px))
    for (outputs, kernel, _), (_, sides) in zip(layers, sizes, strict=True):
        weights, cells = weights + inputs * outputs * kernel**2, math.prod(sides)
        values += outputs * cells
        inputs = outputs
    return Size(weights, values, inputs * cells)
