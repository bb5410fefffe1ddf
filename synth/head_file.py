"""A baked head, and its file."""

import json
from dataclasses import asdict, dataclass
from functools import lru_cache
from pathlib import Path

import numpy as np
from numpy.typing import NDArray
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gazerig.synth.folders import write_whole
from gazerig.synth.settings import InputError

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
        write_whole(Path(path), save(arrays, {"format": FORMAT, "measures": json.dumps(measures)}))


def load_head(path: str, key: str = "people.head_file") -> BakedHead:
    try:
        return _read(path, Path(path).stat().st_mtime_ns)
    except FileNotFoundError:
        raise InputError(f"{key}: {path} does not exist") from None
    except (OSError, SafetensorError, LookupError, TypeError, ValueError):
        raise InputError(
            f"{key}: {path} is not a {FORMAT} file; make one with `gazerig bake`"
        ) from None


@lru_cache(maxsize=8)
def _read(path: str, _modified_ns: int) -> BakedHead:
    with safe_open(path, "numpy") as file:
        if file.metadata()["format"] != FORMAT:
            raise ValueError(FORMAT)
        relief_mm = file.get_tensor("relief_mm").reshape(MAP_CELLS, MAP_CELLS).astype(np.float32)
        return BakedHead(relief_mm, **json.loads(file.metadata()["measures"]))
