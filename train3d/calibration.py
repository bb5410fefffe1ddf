"""Calibrating a network for new people: section 3.4 of Lindén et al., and its simple rivals.

The trunks run once. Everything here works on their features, for many people at a time.
"""

from collections.abc import Iterable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
import torch
from torch import Tensor

from gazerig.geometry import Ray, View, gaze_outputs, gaze_ray
from gazerig.geometry.fitting import fit_person
from gazerig.geometry.normalisation import rough_origins_mm
from gazerig.geometry.vectors import FloatArray
from gazerig.train3d.config import CalibrationMethod
from gazerig.train3d.network import Features, GazeNetwork, Inputs
from gazerig.train3d.sources.source import Footage, Shown, Track, Tracked

AFFINE_RIDGE = 0.05
"""Holds the gains near 1 where the targets do not spread. Tangents spread by about 0.2."""
SVR_SETTINGS = {"C": 1.0, "epsilon": 0.1}  # in degrees


def by_eye(array: FloatArray, people: int) -> FloatArray:
    """(people × frames, eyes, ...) to (people, eyes, frames, ...)."""
    return array.reshape(people, -1, *array.shape[1:]).swapaxes(1, 2)


def by_frame(array: FloatArray) -> FloatArray:
    """The inverse of `by_eye`."""
    return array.swapaxes(1, 2).reshape(-1, 2, *array.shape[3:])


def rays_by_frame(rays: Ray) -> Ray:
    return Ray(by_frame(rays.origin_mm), by_frame(rays.direction))


@dataclass(frozen=True)
class Encoded:
    """Frames after the trunks. They come person by person, the same number for each."""

    network: GazeNetwork
    features: Features
    people: int

    @classmethod
    @torch.inference_mode()
    def of(cls, network: GazeNetwork, batches: Iterable[Inputs], people: int = 1) -> Self:
        return cls.joined(network, [network.features(inputs) for inputs in batches], people)

    @classmethod
    def joined(cls, network: GazeNetwork, parts: Iterable[Features], people: int = 1) -> Self:
        return cls(network, Features(*map(torch.cat, zip(*parts, strict=True))), people)

    def rows(self, chosen: np.ndarray) -> "Encoded":
        """Some of one person's frames."""
        return Encoded(self.network, Features(*(each[chosen] for each in self.features)), 1)

    def by_eye(self, values: Tensor | np.ndarray) -> FloatArray:
        array = values.double().cpu().numpy() if isinstance(values, Tensor) else values
        return by_eye(array, self.people)

    @torch.inference_mode()
    def rays(self, parameters: FloatArray | None = None) -> Ray:
        """(people, eyes, frames), for (people, eyes, N) parameters or the population's mean."""
        calibration = None
        if parameters is not None:
            each = np.repeat(parameters, len(self.features.eyes) // self.people, axis=0)
            calibration = self.features.eyes.new_tensor(each)
        rays = self.network.project(self.features, calibration).rays
        return Ray(self.by_eye(rays.origin_mm), self.by_eye(rays.direction))

    def tracked(self, rays: Ray) -> Tracked:
        return Tracked(self.rough_origin_mm, rays_by_frame(rays))

    @property
    def views(self) -> View:
        return View(self.by_eye(self.features.view_from_cam), self.by_eye(self.features.focal_px))

    @property
    def rough_origin_mm(self) -> FloatArray:
        origin_mm = rough_origins_mm(self.features.view_from_cam, self.features.rough_distance_mm)
        return origin_mm.double().cpu().numpy()

    @torch.inference_mode()
    def last_layer(self) -> FloatArray:
        return self.by_eye(self.network.last_layer(self.features))


def population(network: GazeNetwork) -> tuple[FloatArray, FloatArray]:
    """The (eyes, N) mean of the training people's parameters, and their flat covariance."""
    mean, covariance = network.mean_calibration, network.calibration_covariance
    return mean.double().cpu().numpy(), covariance.double().cpu().numpy()


def fit_parameters(frames: Encoded, target_mm: FloatArray) -> FloatArray:
    """(people, eyes, N), with the weights frozen. Targets are (people × frames, eyes, 3)."""
    (mean, covariance), targets_mm = population(frames.network), frames.by_eye(target_mm)
    mean, count = np.tile(mean, (frames.people, 1, 1)), mean.shape[-1]
    if not count:
        return mean
    covariance = covariance[:count, :count]
    return fit_person(lambda guess: frames.rays(guess).miss_deg(targets_mm), mean, covariance)


def calibrate_network(network: GazeNetwork, method: CalibrationMethod, shown: Shown) -> Track:
    if shown.target_mm is None:
        return partial(track_with, network, None)
    frames, target_mm = encode(network, shown.footage), shown.target_mm
    if method == "parameters":
        return partial(track_with, network, fit_parameters(frames, target_mm))

    def corrected(footage: Footage) -> Tracked:
        test = encode(network, footage)
        return test.tracked(correct_afterwards(method, frames, target_mm, test))

    return corrected


def track_with(network: GazeNetwork, parameters: FloatArray | None, footage: Footage) -> Tracked:
    """For (people, eyes, N) parameters, or the population's mean."""
    test = encode(network, footage)
    tracked = test.tracked(test.rays(parameters))
    if parameters is None:
        return tracked
    each = np.repeat(parameters, len(test.features.eyes) // len(parameters), axis=0)
    return tracked._replace(fitted={f"parameter{n}": each[..., n] for n in range(each.shape[-1])})


def encode(network: GazeNetwork, footage: Footage) -> Encoded:
    return Encoded.of(network, footage.inputs(), len(footage.persons))


def correct_afterwards(
    method: CalibrationMethod, frames: Encoded, target_mm: FloatArray, test: Encoded
) -> Ray:
    """The rivals: learn how each eye's 2D direction should have moved, and move it so in `test`."""
    rays = frames.rays()
    given = gaze_outputs(frames.views, rays).direction_2d
    wanted = gaze_outputs(frames.views, Ray.through(rays.origin_mm, frames.by_eye(target_mm)))
    shift = wanted.direction_2d - given
    outputs = gaze_outputs(test.views, test.rays())
    if method == "svr":
        predicted = _svr(frames.last_layer(), shift, test.last_layer())
    else:
        predicted = shift.mean(axis=2, keepdims=True)
    if method == "affine":
        middle = given.mean(axis=2, keepdims=True)
        spread = given - middle
        gains = np.linalg.solve(spread.mT @ spread + AFFINE_RIDGE * np.eye(2), spread.mT @ shift)
        predicted = predicted + (outputs.direction_2d - middle) @ gains
    return gaze_ray(test.views, *outputs._replace(direction_2d=outputs.direction_2d + predicted))


def _svr(features: FloatArray, shift: FloatArray, test_features: FloatArray) -> FloatArray:
    """As Krafka et al. do, but fitted to the shift, so that it falls back on an offset."""
    from sklearn.svm import SVR

    predicted = np.empty((*test_features.shape[:3], 2))
    for person, eye, axis in np.ndindex(len(shift), 2, 2):
        fitted = SVR(**SVR_SETTINGS).fit(
            features[person, eye], np.degrees(shift[person, eye, :, axis])
        )
        predicted[person, eye, :, axis] = np.radians(fitted.predict(test_features[person, eye]))
    return predicted
