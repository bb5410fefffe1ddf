"""A small network that says, cell by cell, whether two eyes lie about it, and where."""

from typing import NamedTuple

import cv2
import numpy as np
import torch
from torch import Tensor, nn

from gazerig.geometry import CropSize

WINDOW = CropSize(64, 56, 24)
"""The network knows faces within `ZOOM` of this scale, and `TURN_DEG` of upright."""
ZOOM, TURN_DEG = 1.3, 25
CELL_PX = 8
LAYERS = ((24, 6, 4), (32, 3, 1), (48, 4, 2), (48, 3, 1), (48, 3, 1))
"""Channels, kernel size and stride."""
CONTRAST_PX, LEAST_CONTRAST_GREY = (17, 17), 3.0
USUAL_EYES_PX = np.array([[0.5, 0], [-0.5, 0]], np.float32) * WINDOW.interocular_px
"""From midway between them, the left eye first."""


class Sighting(NamedTuple):
    odds: float
    """The log-odds of a pair of eyes."""
    points_px: np.ndarray
    """(eyes, 2)"""


class Finder(nn.Module):
    roll_deg: Tensor
    """The usual slant of the eyes in its rig's frames, which is 90° with a camera on its side."""
    farthest_mm: Tensor
    """Of the faces that it was trained on."""

    def __init__(self) -> None:
        super().__init__()
        self.layers, inputs = nn.Sequential(), 1
        for outputs, kernel, stride in LAYERS:
            self.layers.append(nn.Conv2d(inputs, outputs, kernel, stride, 1, bias=False))
            self.layers.extend([nn.BatchNorm2d(outputs), nn.ReLU()])
            inputs = outputs
        self.layers.append(nn.Conv2d(inputs, 5, 1))
        self.register_buffer("roll_deg", torch.zeros(1))
        self.register_buffer("farthest_mm", torch.zeros(1))
        self.to(memory_format=torch.channels_last)

    def forward(self, images: np.ndarray) -> tuple[Tensor, Tensor]:
        """From (n, height, width) grey images: (n, cells) log-odds, and (n, cells, eyes, 2) px."""
        cells = self.layers(torch.as_tensor(np.stack(list(map(_evened, images))))[:, None])
        usual_px = cell_centres_px(images.shape[1:])[:, None] + USUAL_EYES_PX
        outputs = cells.flatten(2).mT
        moved_px = CELL_PX * outputs[..., 1:].unflatten(-1, (2, 2))
        return outputs[..., 0], torch.as_tensor(usual_px) + moved_px

    @torch.inference_mode()
    def best(self, image: np.ndarray) -> Sighting:
        """The likeliest pair of eyes. Every cell that sees them has a say in where they are."""
        odds, points_px = (each[0].numpy() for each in self(image[None]))
        top = odds.argmax()
        agrees = np.abs(points_px - points_px[top]).max(axis=(1, 2)) < CELL_PX / 2
        weights = agrees * np.exp(-np.logaddexp(0, -odds) + np.logaddexp(0, -odds[top]))
        return Sighting(float(odds[top]), np.tensordot(weights / weights.sum(), points_px, 1))


def cell_centres_px(shape: tuple[int, ...]) -> np.ndarray:
    """(cells, 2) For an image of this height and width."""
    rows, columns = np.mgrid[: shape[0] // CELL_PX, : shape[1] // CELL_PX].reshape(2, -1)
    return (CELL_PX * np.stack([columns, rows], axis=-1) + (CELL_PX - 1) / 2).astype(np.float32)


def _evened(image: np.ndarray) -> np.ndarray:
    """At one contrast everywhere, so that a face in shadow looks like one in the light."""
    detail = image - cv2.boxFilter(image, cv2.CV_32F, CONTRAST_PX)
    return detail / (cv2.blur(np.abs(detail), CONTRAST_PX) + np.float32(LEAST_CONTRAST_GREY))
