"""Faces that the side of a frame cuts off, which directly drawn crops never show."""

from dataclasses import replace

import numpy as np
import torch

from gazerig.geometry import CropSize
from gazerig.synth.streams import Streams
from gazerig.train3d.network import Inputs

CHANCE = 0.15
"""For each side of each face."""
NEAREST_EDGE = 0.7
"""From the middle of the face, in interocular distances: just past an eye's outer corner."""


def cut_by_frame(inputs: Inputs, size: CropSize, seed: int, step: int) -> Inputs:
    """Past a frame's edge, a warp repeats its last pixels."""
    draw, shape = Streams(seed, "train", np.array([step])).uniform, (len(inputs.face), 2)
    middle_px = size.centre_px[0]
    reach_px = draw("edge", (min(NEAREST_EDGE * size.interocular_px, middle_px), middle_px), shape)
    left_px, right_px = np.where(draw("cut", shape=shape) < CHANCE, reach_px, middle_px)[0].T
    columns = np.arange(size.width_px).clip(
        middle_px - left_px[:, None], middle_px + right_px[:, None]
    )
    index = torch.as_tensor(columns.round().astype(np.int64), device=inputs.face.device)
    return replace(inputs, face=inputs.face.gather(2, index[:, None].expand_as(inputs.face)))
