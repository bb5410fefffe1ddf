"""From captures to the features of the eyes that can be tracked, and a reason for each other."""

from collections.abc import Sequence
from dataclasses import dataclass
from typing import Self

import numpy as np
from numpy.typing import NDArray

from gazerig.common.errors import InputError
from gazerig.train3d.calibration import Encoded
from gazerig.train3d.frames import CaptureLike, Cropped, crop_each, to_inputs
from gazerig.train3d.model_file import Model
from gazerig.train3d.personal.file import Framing, resizing_error
from gazerig.train3d.sight.judging import OK, STATUSES, NotFoundError
from gazerig.train3d.sight.mirroring import SKIN_CROPS
from gazerig.train3d.sight.viewer import Look

SKIN_FRAMES = 3


@dataclass(frozen=True)
class Sighted:
    captures: Sequence[CaptureLike]
    status: NDArray[np.object_]
    """(frames, eyes)"""
    dropped: dict[int, InputError]
    """Why each frame with no eye to track has none."""
    sizes_px: dict[int, tuple[int, int]]
    """Of each other frame, by its row."""
    frames: Encoded | None
    """Those frames, if there are any."""

    @classmethod
    def of(
        cls, model: Model, captures: Sequence[CaptureLike], framings: Sequence[Framing] = ()
    ) -> Self:
        """`framings` are those of a calibration that the frames must suit."""
        status, dropped = np.empty((len(captures), 2), object), dict[int, InputError]()
        crops: dict[int, Cropped] = {}
        for row, cut in enumerate(crop_each(captures, model.network.config.crop_sizes, True)):
            if isinstance(cut, Cropped):
                cut = resizing_error(framings, cut.frame_px, captures[row][2]) or cut
            if isinstance(cut, Cropped):
                crops[row] = cut
            else:
                dropped[row] = cut
                status[row] = (
                    STATUSES[Look.ABSENT] if isinstance(cut, NotFoundError) else cut.problem
                )
        if not crops:
            return cls(captures, status, dropped, {}, None)

        frames = Encoded.of(model.network, [to_inputs(list(crops.values()))])
        windows = np.stack([each.windows for each in crops.values()])
        judged = model.sight.judge(windows, frames.features.eyes.numpy())
        status[list(crops)], kept = judged.status, (judged.status == OK).any(axis=1)
        dropped |= {row: judged.why_lost(n) for n, row in enumerate(crops) if not kept[n]}
        sizes_px = {row: each.frame_px for row, each in crops.items() if row not in dropped}
        tracked = frames if kept.all() else frames.rows(kept) if kept.any() else None
        return cls(captures, status, dict(sorted(dropped.items())), sizes_px, tracked)

    @property
    def rows(self) -> list[int]:
        """Of the frames with an eye to track."""
        return list(self.sizes_px)

    def skin_crops(self) -> np.ndarray:
        """Of a few of those, from first to last."""
        chosen = np.unique(np.linspace(0, len(self.rows) - 1, SKIN_FRAMES).astype(int))
        crops = crop_each([self.captures[self.rows[place]] for place in chosen], SKIN_CROPS)
        return np.array([each.eyes for each in crops if isinstance(each, Cropped)])
