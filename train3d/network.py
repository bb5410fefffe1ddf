"""The network: section 3.3 of Lindén et al."""

from collections.abc import Callable
from dataclasses import dataclass
from typing import Any, NamedTuple, Self

import numpy as np
import torch
from torch import Tensor, nn

from gazerig.common.errors import InputError
from gazerig.common.own_code import call_own
from gazerig.geometry import CropSize, Ray, View, gaze_ray
from gazerig.geometry.vectors import Array
from gazerig.train3d import trunks
from gazerig.train3d.config import Layer, Network
from gazerig.train3d.window import Windowed

ACTIVATIONS: dict[str, type[nn.Module]] = {"silu": nn.SiLU, "relu": nn.ReLU}

# What one unit of each output means. They bring the useful range of each to about ±1.
ORIGIN_UNIT_INTEROCULAR = 0.05
DIRECTION_UNIT = 0.5
CORRECTION_UNIT = 0.1
SMALLEST_CORRECTION = 0.1  # far outside the hinge; it only keeps the division finite


@dataclass(frozen=True)
class Inputs:
    """What a tracker has for a frame. Only the images reach the layers."""

    eyes: Tensor
    """uint8 (batch, eyes, height, width)"""
    face: Tensor
    """uint8 (batch, height, width)"""
    eye_views: View
    rough_distance_mm: Tensor

    @classmethod
    def of(
        cls,
        eyes: Array,
        face: Array,
        views: View,
        rough_mm: Array,
        device: torch.device | None = None,
    ) -> Self:
        geometry = (
            np.array(a, np.float32) for a in (views.view_from_cam, views.focal_px, rough_mm)
        )
        eyes, face, view_from_cam, focal_px, rough_mm = (
            torch.as_tensor(array, device=device) for array in (eyes, face, *geometry)
        )
        return cls(eyes, face, View(view_from_cam, focal_px), rough_mm)

    def __getitem__(self, rows: slice) -> "Inputs":
        views = self.eye_views[rows,]
        return Inputs(self.eyes[rows], self.face[rows], views, self.rough_distance_mm[rows])


class Features(NamedTuple):
    """All that does not depend on the personal parameters."""

    eyes: Tensor
    correction: Tensor
    """(batch, eyes) The distance correction c."""
    view_from_cam: Tensor
    focal_px: Tensor
    rough_distance_mm: Tensor


class Prediction(NamedTuple):
    rays: Ray
    """(batch, eyes), in the real camera's coordinates."""
    origin_px: Tensor
    correction: Tensor


class GazeNetwork(nn.Module):
    mean_calibration: Tensor
    """(eyes, N) The mean over the training people, for a person who is not calibrated."""
    calibration_covariance: Tensor
    """(eyes × N, eyes × N)"""
    trains_in_bfloat16 = False
    _compiled_trunks: Callable[..., tuple[Tensor, Tensor]] | None = None

    def __init__(self, config: Network) -> None:
        super().__init__()
        self.config, (eye, face) = config, config.crop_sizes
        self.eye_trunk, eye_features = self._trunk(config.eye_layers, eye, config.window_px)
        self.face_trunk, face_features = self._trunk(config.face_layers, face, None)
        eyes_seen = 1 if config.distance_from == "own" else 2
        self.distance_head = self._head(eyes_seen * eye_features + face_features, 1)
        self.gaze_head = self._head(eye_features + config.calibration_parameters + 1, 4)
        self.register_buffer("mean_calibration", torch.zeros(2, config.calibration_parameters))
        self.register_buffer("calibration_covariance", torch.eye(2 * config.calibration_parameters))

    def __getstate__(self) -> dict[str, Any]:
        return super().__getstate__() | {"_compiled_trunks": None}  # it cannot be pickled

    def compile_trunks(self) -> None:
        """For training alone, whose batches come in at most two sizes, where tests' come in any."""
        # The graphs of earlier networks would count toward torch's limit on recompiling.
        torch.compiler.reset()
        self._compiled_trunks = torch.compile(_run_trunks, dynamic=False)

    def forward(self, inputs: Inputs, calibration: Tensor | None = None) -> Prediction:
        return self.project(self.features(inputs), calibration)

    def features(self, inputs: Inputs) -> Features:
        eyes, face = _standardise(inputs.eyes.flatten(0, 1)), _standardise(inputs.face)
        run_trunks = (self._compiled_trunks if self.training else None) or _run_trunks
        # Only the trunks: the heads regress to finer than bfloat16 can hold.
        with torch.autocast(
            eyes.device.type, torch.bfloat16, self.training and self.trains_in_bfloat16
        ):
            eyes, face = run_trunks(self, eyes, face)
        eyes, views = eyes.float().unflatten(0, (-1, 2)), inputs.eye_views
        correction = 1 + CORRECTION_UNIT * self.distance(eyes, face.float())
        return Features(
            eyes, correction, views.view_from_cam, views.focal_px, inputs.rough_distance_mm
        )

    def distance(self, eyes: Tensor, face: Tensor) -> Tensor:
        """(batch, eyes) From the trunks' features: how far c is from 1, in tenths."""
        if self.config.distance_from == "both":
            return self.distance_head(torch.cat([eyes.flatten(1), face], dim=1)).expand(-1, 2)
        seen = [eyes, face[:, None].expand(-1, 2, -1)]
        if self.config.distance_from == "mixed":
            seen.append(eyes.flip(1).roll(int(self.training), dims=0))
        return self.distance_head(torch.cat(seen, dim=2).flatten(0, 1)).reshape(-1, 2)

    def last_layer(self, features: Features, calibration: Tensor | None = None) -> Tensor:
        """(batch, eyes, width) `calibration` is (eyes, N) or (batch, eyes, N)."""
        calibration = self.mean_calibration if calibration is None else calibration
        c = features.correction[..., None]
        joined = [features.eyes, calibration.expand(c.shape[0], 2, -1), (c - 1) / CORRECTION_UNIT]
        hidden = torch.cat(joined, dim=2).flatten(0, 1)
        for layer in list(self.gaze_head)[:-1]:
            hidden = layer(hidden)
        return hidden.unflatten(0, (-1, 2))

    def project(self, features: Features, calibration: Tensor | None = None) -> Prediction:
        output = self.gaze_head[-1](self.last_layer(features, calibration))
        origin_px = output[..., :2] * (ORIGIN_UNIT_INTEROCULAR * self.config.eye_interocular_px)
        direction_2d = output[..., 2:] * DIRECTION_UNIT
        c = features.correction
        if self.config.direction_over_c:
            direction_2d = direction_2d / c[..., None].clamp(min=SMALLEST_CORRECTION)
        if self.config.fixed_origin:
            origin_px, c = torch.zeros_like(origin_px), torch.ones_like(c)
        views = View(features.view_from_cam, features.focal_px)
        rays = gaze_ray(views, origin_px, direction_2d, c * features.rough_distance_mm[:, None])
        return Prediction(rays, origin_px, features.correction)

    @torch.no_grad()
    def keep_population(self, calibrations: Tensor) -> None:
        """Of the (people, eyes, N) table, keep only the mean and covariance."""
        self.mean_calibration.copy_(calibrations.mean(dim=0))
        apart = calibrations - self.mean_calibration
        # Both eyes go through one head, so a person with the eyes swapped is as likely.
        apart = torch.cat([apart, apart.flip(1)]).flatten(1)
        self.calibration_covariance.copy_(apart.T @ apart / len(apart))

    def _trunk(
        self, layers: tuple[Layer, ...], crop: CropSize, window_px: tuple[int, int] | None
    ) -> tuple[nn.Module, int]:
        activation, size_px = ACTIVATIONS[self.config.activation], (crop.width_px, crop.height_px)
        trunk: nn.Module
        if window_px:
            inner = trunks.plain(layers, activation, window_px, in_window=True)
            trunk = Windowed(inner, window_px, crop, activation)
        elif self.config.trunk == "plain":
            trunk = trunks.plain(layers, activation, size_px)
        elif self.config.trunk == "resnet18":
            trunk = trunks.resnet18(activation).extend([nn.AdaptiveAvgPool2d(1), nn.Flatten()])
        else:
            own = call_own("network.trunk", self.config.trunk, size_px, nn.Module)
            trunk = nn.Sequential(own, nn.Flatten())
        try:
            with torch.no_grad():
                features = trunk.eval()(torch.zeros(2, 1, size_px[1], size_px[0])).shape[1]
        except Exception as error:
            shape = f"(batch, 1, {size_px[1]}, {size_px[0]})"
            raise InputError(f"network.trunk: fails on {shape} images: {error}") from error
        return trunk.train().to(memory_format=torch.channels_last), features

    def _head(self, inputs: int, outputs: int) -> nn.Sequential:
        config, head = self.config, nn.Sequential()
        for width in (inputs, config.head_width):
            head.append(nn.Linear(width, config.head_width))
            if config.head_batch_norm:
                head.append(nn.BatchNorm1d(config.head_width))
            head.extend([ACTIVATIONS[config.activation](), nn.Dropout(config.dropout)])
        last = nn.Linear(config.head_width, outputs)
        if config.small_start:
            last.weight.data *= 0.1
            last.bias.data *= 0
        return head.append(last)


def build_network(config: Network) -> GazeNetwork:
    if config.model:
        return call_own("network.model", config.model, config, GazeNetwork)
    return GazeNetwork(config)


def _run_trunks(network: GazeNetwork, eyes: Tensor, face: Tensor) -> tuple[Tensor, Tensor]:
    """A function of our own, because the compiler starts no graph inside torch's modules."""
    return network.eye_trunk(eyes), network.face_trunk(face)


def _standardise(grey: Tensor) -> Tensor:
    """Contrast about each crop's own mean, so that exposure hardly matters."""
    image = grey[:, None].to(torch.float32, copy=True)
    return image.mul_(4 / (image.mean(dim=(2, 3), keepdim=True) + 1)).sub_(4)
