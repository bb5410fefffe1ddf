"""A scene as a torch dataset, for training any network with no files."""

from collections.abc import Sequence
from dataclasses import fields

import torch
from torch import Tensor
from torch.utils.data import Dataset, get_worker_info

from gazerig.synth import Scene, render_frames
from gazerig.synth.streams import Split


class SceneDataset(Dataset[dict[str, Tensor]]):
    """The frames that `gazerig render` would write, drawn when they are asked for.

    An item holds `index`, `image`, `mask` and each number in `Labels`. Items are looked up by
    index, so a `DataLoader` shuffles them and shares them between workers as usual.
    """

    def __init__(
        self, scene: Scene | str, count: int, seed: int = 0, split: Split = "train"
    ) -> None:
        self.scene = scene if isinstance(scene, Scene) else Scene.load(scene)
        self.count, self.seed, self.split = count, seed, split

    def __len__(self) -> int:
        return self.count

    def __getitem__(self, index: int) -> dict[str, Tensor]:
        return self.__getitems__([index])[0]

    def __getitems__(self, indices: Sequence[int]) -> list[dict[str, Tensor]]:
        indices = [range(self.count)[index] for index in indices]
        threads = 1 if get_worker_info() else None
        frames = render_frames(
            self.scene, indices, self.seed, split=self.split, masks=True, threads=threads
        )
        batch = {"index": indices, "image": frames.images, "mask": frames.masks}
        batch |= {field.name: getattr(frames.labels, field.name) for field in fields(frames.labels)}
        numbers = {name: v for name, v in batch.items() if v is not None and name != "event"}
        tensors = {name: torch.as_tensor(values) for name, values in numbers.items()}
        tensors |= {name: t.float() for name, t in tensors.items() if t.is_floating_point()}
        return [{name: t[row] for name, t in tensors.items()} for row in range(len(indices))]
