"""Training a model's eye finder, on the faces of its own scene or dataset."""

from collections.abc import Callable, Iterator

import numpy as np
import torch
from torch import Tensor, nn

from gazerig.geometry import CropSize, CropSizes
from gazerig.train3d.config import Training
from gazerig.train3d.finder.clutter import FACE, NOWHERE, clutter, decoy, example
from gazerig.train3d.finder.network import CELL_PX, Finder, cell_centres_px
from gazerig.train3d.sources.order import prefetched
from gazerig.train3d.sources.source import TrainingData
from gazerig.train3d.training.optimisers import make_optimisers, pace, set_learning_rates

RECIPE = Training(batch_size=48, learning_rate=6e-3, weight_decay=0.02)
SHARE_OF_SAMPLES, MOST_SAMPLES, USES_OF_A_FACE = 1 / 3, 200_000, 10
ROUND_STEPS, CLUTTERS, MISTAKES_EACH, DECOYS = 40, 2, 40, 10
"""Each round has new clutter, and each batch has this many of its worst places."""
SURE_WITHIN, UNSURE_BEYOND = 0.7 * CELL_PX, 1.2 * CELL_PX
"""A cell is to report eyes whose middle is this near to its own."""


def finder_samples(config: Training) -> int:
    """In whole batches."""
    wanted = min(SHARE_OF_SAMPLES * config.samples, MOST_SAMPLES)
    return RECIPE.batch_size * max(round(wanted / RECIPE.batch_size), 1)


def teach_finder(
    data: TrainingData, samples: int, seed: int, on_progress: Callable[[int], None]
) -> Finder:
    seen = list(data.faces(-(-samples // USES_OF_A_FACE), CropSizes(CropSize(8, 8, 32), FACE)))
    faces = np.concatenate([each.face.cpu().numpy() for each in seen])
    # The right eye's view is not mirrored, and its first axis runs from eye to eye.
    across = torch.cat([each.eye_views.view_from_cam[:, 1, 0] for each in seen]).mean(dim=0)
    torch.manual_seed(seed)
    finder, steps = Finder(), samples // RECIPE.batch_size
    finder.roll_deg[0] = torch.atan2(across[1], across[0]).rad2deg().item()
    finder.farthest_mm[0] = max(each.rough_distance_mm.max().item() for each in seen)
    optimisers = make_optimisers(finder, nn.Parameter(torch.zeros(0)), RECIPE)
    rng = np.random.default_rng(seed)
    for first in range(0, steps, ROUND_STEPS):
        things = [clutter(rng) for _ in range(CLUTTERS)]
        batches = _batches(
            faces, things, _mistakes(finder, things), min(ROUND_STEPS, steps - first), rng
        )
        for step, (images, eyes_px) in enumerate(prefetched(batches), first):
            set_learning_rates(optimisers, pace(step, steps, RECIPE))
            _loss(finder.train(), images, torch.as_tensor(eyes_px).float()).backward()
            for optimiser in optimisers:
                optimiser.step()
                optimiser.zero_grad()
            on_progress((step + 1) * RECIPE.batch_size)
    return finder.eval()


@torch.no_grad()
def _mistakes(finder: Finder, things: list[np.ndarray]) -> list[tuple[np.ndarray, np.ndarray]]:
    """The places in the clutter that it takes most for faces. A search meets thousands."""
    odds, points_px = finder.eval()(np.stack(things))
    worst = odds.topk(MISTAKES_EACH).indices
    return [
        (image, middle_px)
        for image, cells_px, cells in zip(things, points_px, worst, strict=True)
        for middle_px in cells_px[cells].mean(dim=1).numpy()
    ]


def _batches(
    faces: np.ndarray,
    things: list[np.ndarray],
    mistakes: list[tuple[np.ndarray, np.ndarray]],
    steps: int,
    rng: np.random.Generator,
) -> Iterator[list[np.ndarray]]:
    for step in range(steps):
        chosen = faces[rng.integers(len(faces), size=RECIPE.batch_size - DECOYS)]
        examples = [example(face, things[step % len(things)], rng) for face in chosen]
        for image, near_px in (mistakes[n] for n in rng.integers(len(mistakes), size=DECOYS)):
            examples.append((decoy(image, near_px, rng), NOWHERE))
        yield list(map(np.stack, zip(*examples, strict=True)))


def _loss(finder: Finder, images: np.ndarray, eyes_px: Tensor) -> Tensor:
    odds, found_px = finder(images)
    centres_px = torch.as_tensor(cell_centres_px(images.shape[1:]))
    away_px = (eyes_px.mean(dim=1, keepdim=True) - centres_px).norm(dim=-1)
    is_near = ((UNSURE_BEYOND - away_px) / (UNSURE_BEYOND - SURE_WITHIN)).clamp(0, 1)
    doubt = nn.functional.binary_cross_entropy_with_logits(odds, is_near, reduction="sum")
    misses_px = (found_px - eyes_px[:, None]).norm(dim=-1).mean(dim=-1)
    return (doubt + (misses_px * is_near.sqrt()).sum()) / len(images)
