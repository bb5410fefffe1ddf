"""Pictures that were drawn a moment ago, for whoever asks for the very same again."""

from collections import OrderedDict
from collections.abc import Callable
from threading import Lock

import numpy as np

from gazerig.common.digests import digest_of
from gazerig.geometry.vectors import Array

MOST_BYTES = 200_000_000


class Memo:
    """Keyed by all that the kernel reads, so a picture from here is the one that it would draw."""

    def __init__(self) -> None:
        self._kept: OrderedDict[str, list[Array]] = OrderedDict()
        self._lock = Lock()

    def get(self, inputs: list[np.ndarray], draw: Callable[[], list[Array]]) -> list[Array]:
        key = digest_of(*(repr(array.shape).encode() + array.tobytes() for array in inputs))
        with self._lock:
            if key not in self._kept:
                self._kept[key] = draw()
            self._kept.move_to_end(key)
            while len(self._kept) > 1 and self._bytes > MOST_BYTES:
                self._kept.popitem(last=False)
            return self._kept[key]

    @property
    def _bytes(self) -> int:
        return sum(array.nbytes for arrays in self._kept.values() for array in arrays)
