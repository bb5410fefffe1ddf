"""The one place that turns a run's data into a source."""

from pathlib import Path

import torch

from gazerig.geometry import CropSizes
from gazerig.synth import Scene
from gazerig.synth.stage.memo import Memo
from gazerig.train3d.sources.crops import CropStore
from gazerig.train3d.sources.dataset_training import DatasetSource
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.scene_frames import SceneSource
from gazerig.train3d.sources.source import Source


def open_source(
    data: Scene | Recorded,
    sizes: CropSizes,
    jitter: float,
    device: torch.device,
    cache: Path,
    memo: Memo | None = None,
) -> Source:
    """A dataset's crops are cut into `cache`, with room for `jitter`."""
    if isinstance(data, Scene):
        return SceneSource(data, sizes, device, memo=memo)
    return DatasetSource(data, CropStore.of(data.open(), sizes, jitter, cache, device))
