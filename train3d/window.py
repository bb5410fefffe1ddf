"""A window that finds the pupil in a wide crop, so that a small trunk sees it always in one place.

No label tells it where the pupil is. It keeps to where edges run in circles, and within that its
place is differentiable, so the miss alone trains it.
"""

import torch
from torch import Tensor, nn
from torch.nn.functional import avg_pool2d, conv2d, grid_sample, interpolate, pad

from gazerig.geometry import CropSize

SEARCH_MM_PER_PX = 0.8
SEARCH_CHANNELS, SEARCH_KERNEL, SEARCH_STRIDE = 8, 8, 2
SHARPNESS = 10
"""Times the scores, so that one place stands out within the first steps."""
USUAL_SD_MM = (5.0, 3.0)
"""Of the pupil from the crop's centre. Without this prior, lashes and corners draw the window."""
PLACE_UNIT_MM = 3.0
RING_RADII_MM, RING_CELLS = (1.0, 6.5), 9
"""From the smallest pupil to the largest iris, and the cells that span them."""
FAINT_EDGE = 0.5
ROUND_ENOUGH, ROUNDNESS_GAIN = 1.5, 2.5
"""In SDs over a crop. Above the first, all places are alike, and the learnt score chooses."""


class Windowed(nn.Module):
    """A trunk's features of the window, and then the window's x and y."""

    cells_mm: Tensor
    log_prior: Tensor
    ring: Tensor
    window_grid: Tensor
    half_crop_mm: Tensor

    def __init__(
        self,
        trunk: nn.Module,
        window_px: tuple[int, int],
        crop: CropSize,
        activation: type[nn.Module],
    ) -> None:
        super().__init__()
        self.trunk = trunk
        half_crop_mm = torch.tensor([crop.width_px, crop.height_px]) * crop.mm_per_px / 2
        cells = (2 * half_crop_mm / (SEARCH_MM_PER_PX * SEARCH_STRIDE)).round().clamp(min=1)
        columns, rows = cells.int().tolist()
        self.search_px = (rows * SEARCH_STRIDE, columns * SEARCH_STRIDE)
        self.pooled_px = max(int(SEARCH_MM_PER_PX / crop.mm_per_px), 1)
        padding = (SEARCH_KERNEL - SEARCH_STRIDE) // 2
        self.search = nn.Sequential(
            nn.Conv2d(1, SEARCH_CHANNELS, SEARCH_KERNEL, SEARCH_STRIDE, padding), activation()
        )
        self.score = nn.Linear(SEARCH_CHANNELS, 1, bias=False)
        cells_mm = _centres(columns, rows).flatten(1).T * 2 * half_crop_mm / cells
        fixed = {
            "cells_mm": cells_mm,
            "log_prior": -0.5 * (cells_mm / torch.tensor(USUAL_SD_MM)).square().sum(dim=1),
            "ring": _ring(),
            "window_grid": _centres(*window_px) * (crop.mm_per_px / half_crop_mm)[:, None, None],
            "half_crop_mm": half_crop_mm,
        }
        for name, tensor in fixed.items():
            self.register_buffer(name, tensor.contiguous(), persistent=False)

    def forward(self, crops: Tensor) -> Tensor:
        # bfloat16 would round the place to a tenth of a pixel.
        with torch.autocast(crops.device.type, enabled=False):
            crops = _lift_shadows(crops)
            place_mm = self.locate(crops)
            # A training that diverges must say so, and a NaN crashes grid_sample's gradient.
            shift = (place_mm / self.half_crop_mm).nan_to_num()
            grid = self.window_grid + shift[:, :, None, None]
            window = grid_sample(crops, grid.permute(0, 2, 3, 1), "bilinear", "border", False)
        return torch.cat([self.trunk(window).float(), place_mm / PLACE_UNIT_MM], dim=1)

    def locate(self, crops: Tensor) -> Tensor:
        """(batch, 2) Millimetres from the crop's centre: a soft argmax over coarse cells."""
        small = interpolate(avg_pool2d(crops, self.pooled_px), self.search_px, mode="bilinear")
        learnt = self.score(self.search(small).permute(0, 2, 3, 1)).flatten(1)
        gate = self.roundness(small).clamp(max=ROUND_ENOUGH)
        scores = SHARPNESS * learnt + ROUNDNESS_GAIN * gate + self.log_prior
        return scores.softmax(dim=1) @ self.cells_mm

    def roundness(self, small: Tensor) -> Tensor:
        """(batch, cells) How well the edges about each cell run round it, in SDs over the crop.

        An edge counts by its doubled angle, so a bright pupil is as round as a dark one. Learning
        alone finds a dark pupil at once, but may never find a bright one.
        """
        falling = small[..., 1:, 1:] - small[..., :-1, :-1]
        rising = small[..., 1:, :-1] - small[..., :-1, 1:]
        x, y = falling - rising, falling + rising
        doubled = torch.cat([x * x - y * y, 2 * x * y], dim=1) / (x * x + y * y + FAINT_EDGE**2)
        cells = avg_pool2d(pad(doubled, (0, 1, 0, 1)), SEARCH_STRIDE)
        votes = conv2d(cells, self.ring, padding=RING_CELLS // 2).flatten(1)
        return votes / (votes.std(dim=1, correction=0, keepdim=True) + 1e-6)


def _ring() -> Tensor:
    """(1, 2, cells, cells) The doubled angle of each radius, weighted away from the lids."""
    x, y = _centres(RING_CELLS, RING_CELLS) * SEARCH_MM_PER_PX * SEARCH_STRIDE
    radius, (inner, outer) = x.hypot(y).clamp(min=1e-3), RING_RADII_MM
    within = (3 * (radius - inner)).sigmoid() * (3 * (outer - radius)).sigmoid()
    weight = within * (1 - 0.7 * (y / radius) ** 2) / radius**3
    return torch.stack([x * x - y * y, 2 * x * y])[None] * weight


def _lift_shadows(contrast: Tensor) -> Tensor:
    """The square root of the grey, so that a dark pupil's edge weighs more and a glint less."""
    return (contrast + 4).sqrt_().sub_(2).mul_(3)


def _centres(columns: int, rows: int) -> Tensor:
    """(2, rows, columns) The x and y of each cell, from the middle."""
    across, down = (torch.arange(count) - (count - 1) / 2 for count in (columns, rows))
    return torch.stack(torch.meshgrid(across, down, indexing="xy"))
