"""A small network that says, on any rig, whether an eye can be seen and what its image is like."""

from enum import IntEnum
from functools import cache
from math import prod
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
import torch
from safetensors.torch import load_file
from torch import Tensor, nn

from gazerig.geometry import CropSize, CropSizes

WINDOW = CropSize(80, 64, 160)
"""32 by 25 mm: the whole lid opening, however rough the detection."""
WINDOWS = CropSizes(WINDOW, CropSize(8, 8, 4))
"""For cutting the windows alone."""
LAYERS = ((32, 6, 4), (32, 3, 1), (48, 4, 2), (48, 3, 1), (48, 3, 2))
"""Channels, kernel size and stride."""
HEAD_WIDTH = 96
LEAST_CONTRAST_GREY, LEAST_SD = 1.0, 0.25
RING = np.pad(np.zeros((3, 3), np.uint8), 1, constant_values=1)
SPOT_GAIN = 6
MOST_DOUBT = 0.7
"""For a model with no record of its own eyes."""
WEIGHTS = Path(__file__).with_name("viewer.safetensors")
TRAITS = (
    "the pupil's brightness",
    "the light's colour",
    "the glints' strength",
    "the lights' horizontal layout",
    "the lights' vertical layout",
    "the blur",
    "the noise",
    "the eye point's horizontal place",
    "the eye point's vertical place",
)
"""What a tracker comes to rely on. A change of 1 in any starts to cost accuracy."""


class Look(IntEnum):
    """What a window shows."""

    OPEN = 0
    SHUT = 1
    COVERED = 2
    ABSENT = 3
    UPSIDE_DOWN = 4


class Outputs(NamedTuple):
    logits: Tensor
    """(..., looks)"""
    traits: Tensor
    trait_sds: Tensor


class Impression(NamedTuple):
    doubt: np.ndarray
    """The log-odds against an open eye."""
    rival: np.ndarray
    """The likeliest other `Look`."""
    traits: np.ndarray
    """(..., traits)"""
    trait_sds: np.ndarray
    """How well the window shows each. A lid may hide the glints, for one."""


class Viewer(nn.Module):
    def __init__(self) -> None:
        super().__init__()
        self.trunk, inputs = nn.Sequential(), 2
        for outputs, kernel, stride in LAYERS:
            self.trunk.extend([nn.Conv2d(inputs, outputs, kernel, stride, 1), nn.SiLU()])
            inputs = outputs
        cells = WINDOW.width_px * WINDOW.height_px // prod(stride for *_, stride in LAYERS) ** 2
        self.head = nn.Sequential(
            nn.Linear((cells + 1) * inputs, HEAD_WIDTH),
            nn.SiLU(),
            nn.Linear(HEAD_WIDTH, len(Look) + 2 * len(TRAITS)),
        )
        self.to(memory_format=torch.channels_last)

    def forward(self, windows: np.ndarray) -> Outputs:
        """From uint8 (..., height, width)."""
        cells = self.trunk(_with_spots(windows.reshape(-1, *windows.shape[-2:])))
        features = torch.cat([cells.flatten(1), cells.amax(dim=(2, 3))], dim=1)
        output = self.head(features).float().unflatten(0, windows.shape[:-2])
        logits, traits, doubts = output.split([len(Look), len(TRAITS), len(TRAITS)], dim=-1)
        return Outputs(logits, traits, nn.functional.softplus(doubts) + LEAST_SD)

    @torch.inference_mode()
    def view(self, windows: np.ndarray) -> Impression:
        logits, traits, sds = (each.numpy() for each in self(windows))
        doubt = np.logaddexp.reduce(logits[..., 1:], axis=-1) - logits[..., Look.OPEN]
        return Impression(doubt, 1 + logits[..., 1:].argmax(axis=-1), traits, sds)


@cache
def shipped_viewer() -> Viewer:
    viewer = Viewer()
    viewer.load_state_dict(load_file(WEIGHTS))
    return viewer.eval().requires_grad_(False)


def is_upright(windows: np.ndarray) -> bool:
    """Whether one frame's eyes, if they show at all, are clearly the right way up."""
    odds = shipped_viewer()(windows).logits.softmax(-1).sum(0)
    return bool(odds[Look.UPSIDE_DOWN] < 0.1 * (1 + odds[Look.OPEN]))


def _with_spots(windows: np.ndarray) -> Tensor:
    """At one contrast, beside how far each pixel outshines a ring about it, as a glint does."""
    rows = np.ascontiguousarray(windows).reshape(-1, windows.shape[-1])
    spots = cv2.subtract(rows, cv2.dilate(rows, RING)).reshape(windows.shape)
    spots[:, :2] = spots[:, -2:] = 0  # there the ring reaches into the next window
    images = windows - windows.mean(axis=(1, 2), keepdims=True, dtype=np.float32)
    contrast = np.abs(images).mean(axis=(1, 2), keepdims=True) + np.float32(LEAST_CONTRAST_GREY)
    layers = np.stack(
        [images / contrast, np.minimum(spots * (SPOT_GAIN / contrast), SPOT_GAIN * 2)], axis=-1
    )
    return torch.as_tensor(layers).permute(0, 3, 1, 2)
