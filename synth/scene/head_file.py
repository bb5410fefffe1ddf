"""A baked head, and its file."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray

from gazerig.common.errors import InputError
from gazerig.common.tensor_file import read_tensors, write_tensors

FORMAT = "gazerig-head-1"
MAP_CELLS = 512
MAP_CELL_MM = 0.6


@dataclass(frozen=True)
class BakedHead:
    """An ellipsoid in the head's frame, and the face's height above it."""

    relief_mm: NDArray[np.float32]
    """(MAP_CELLS, MAP_CELLS), centred between the eyes."""
    semi_axes_mm: list[float]
    centre_mm: list[float]
    interocular_mm: float

    def save(self, path: str | Path) -> None:
        measures = asdict(self)
        arrays = {"relief_mm": measures.pop("relief_mm")}
        write_tensors(Path(path), arrays, {"format": FORMAT, "measures": json.dumps(measures)})


def load_head(path: str, key: str = "people.head_file") -> BakedHead:
    try:
        return _read(path, Path(path).stat().st_mtime_ns)
    except FileNotFoundError:
        raise InputError(f"{key}: {path} does not exist") from None
    except InputError as error:
        raise InputError(f"{key}: {error}; gazerig bake makes one") from None


@lru_cache(maxsize=8)
def _read(path: str, _modified_ns: int) -> BakedHead:
    arrays, metadata = read_tensors(Path(path), "baked head", [FORMAT])
    relief_mm = arrays["relief_mm"].reshape(MAP_CELLS, MAP_CELLS).astype(np.float32)
    return BakedHead(relief_mm, **json.loads(metadata["measures"]))
