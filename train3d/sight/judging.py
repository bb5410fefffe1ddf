"""Judging each eye: whether it can be seen at all, and whether one model has seen its like."""

from dataclasses import dataclass, field
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazerig.common.errors import InputError
from gazerig.train3d.sight.familiar import ODDITIES, Familiar
from gazerig.train3d.sight.viewer import MOST_DOUBT, Viewer, shipped_viewer

OK, UNLIKE = "ok", "unlike"
STATUSES = np.array([OK, "shut", "covered", "absent", "upside-down"], object)
"""Of each `Look`."""


class UnseenError(InputError):
    """A sound frame, in which no eye can be tracked."""


class NotFoundError(UnseenError):
    """The eye finder saw none."""


class Judged(NamedTuple):
    status: NDArray[np.object_]
    """(frames, eyes)"""
    oddity: str = ""
    """What sets the eyes that are unlike the training's apart."""

    def why_lost(self, frame: int) -> UnseenError:
        if UNLIKE not in self.status[frame]:
            return UnseenError(f"the eyes are {' and '.join(dict.fromkeys(self.status[frame]))}")
        return UnseenError(
            f"the frames are unlike those that the model was trained on, mostly in {self.oddity}",
            fix="if many are, check the eye points, or train a model for this rig",
        )


@dataclass(frozen=True)
class Sight:
    viewer: Viewer = field(default_factory=shipped_viewer)
    familiar: Familiar | None = None
    """A model of format 1 has no record of its training, so no eye is unlike it."""

    def judge(self, windows: np.ndarray, features: np.ndarray) -> Judged:
        """From (frames, eyes) windows, and the gaze network's features of the same eyes."""
        viewed, familiar = self.viewer.view(windows), self.familiar
        is_unseen = viewed.doubt > (familiar.most_doubt if familiar else MOST_DOUBT)
        status = STATUSES[viewed.rival * is_unseen]
        if not familiar:
            return Judged(status)
        if (drift := familiar.drift(viewed.traits[~is_unseen])).max() > 1:
            status[~is_unseen] = UNLIKE
            return Judged(status, ODDITIES[drift.argmax()])
        oddness = familiar.oddness(viewed, features) / familiar.most_oddness
        is_unlike = (oddness > 1).any(axis=-1) & ~is_unseen
        if not is_unlike.any():
            return Judged(status)
        # Where most eyes are unlike the training's, the rest only hide it better.
        status[~is_unseen if is_unlike.sum() > (~is_unseen).sum() / 2 else is_unlike] = UNLIKE
        return Judged(status, ODDITIES[np.median(oddness[is_unlike], axis=0).argmax()])
