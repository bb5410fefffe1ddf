"""The loss: section 3.4 of Lindén et al., and the supplement's iris term. All in millimetres."""

import torch
from torch import Tensor

from gazerig.geometry import CropSize
from gazerig.geometry.vectors import norm
from gazerig.train3d.config import Training
from gazerig.train3d.network import Prediction
from gazerig.train3d.sources.source import Examples

CORRECTION_LIMIT = 0.4


def miss_mm(prediction: Prediction, examples: Examples) -> Tensor:
    return prediction.rays.miss_mm(examples.target_mm).mean()


def origin_hinge_px(origin_px: Tensor, crop: CropSize) -> Tensor:
    half_size_px = origin_px.new_tensor([crop.width_px / 2, crop.height_px / 2])
    return (origin_px.abs() - half_size_px).relu().sum(dim=-1).mean()


def distance_hinge_mm(correction: Tensor, rough_distance_mm: Tensor) -> Tensor:
    return (((correction - 1).abs() - CORRECTION_LIMIT).relu() * rough_distance_mm[:, None]).mean()


def iris_distance_px(origin_px: Tensor, iris_px: Tensor) -> Tensor:
    """The mean L2 distance between two image points, over the eyes that have a label."""
    labelled = torch.isfinite(iris_px[..., 0])
    distance_px = norm(origin_px - iris_px.nan_to_num()) * labelled
    return distance_px.sum() / labelled.sum().clamp(min=1)


def penalties_mm(
    prediction: Prediction, examples: Examples, crop: CropSize, config: Training
) -> Tensor:
    """Everything in the loss but the miss distance."""
    hinges_mm = crop.mm_per_px * origin_hinge_px(prediction.origin_px, crop)
    hinges_mm += distance_hinge_mm(prediction.correction, examples.inputs.rough_distance_mm)
    iris_mm = crop.mm_per_px * iris_distance_px(prediction.origin_px, examples.iris_px)
    total_mm = config.hinge_weight * hinges_mm + config.iris_weight * iris_mm
    if examples.origin_mm is None:
        return total_mm
    origin_mm = norm(prediction.rays.origin_mm - examples.origin_mm).mean()
    return total_mm + config.origin_weight * origin_mm
