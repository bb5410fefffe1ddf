"""Safetensors files that name their format, and are read only if they are whole."""

import hashlib
import json
from collections.abc import Mapping, Sequence
from pathlib import Path

import numpy as np
from safetensors import SafetensorError, safe_open
from safetensors.numpy import save

from gazerig.common.errors import InputError
from gazerig.common.folders import write_whole

Arrays = dict[str, np.ndarray]


def write_tensors(path: Path, arrays: Mapping[str, np.ndarray], metadata: dict[str, str]) -> None:
    plain = {name: np.array(array, order="C") for name, array in arrays.items()}
    write_whole(path, save(plain, metadata | {"digest": _digest(plain, metadata)}))


def read_tensors(path: Path, kind: str, formats: Sequence[str]) -> tuple[Arrays, dict[str, str]]:
    try:
        with safe_open(path, "numpy") as file:
            metadata = file.metadata() or {}
            if metadata.get("format") not in formats:
                raise InputError(
                    f"{path}: not a {kind} in the format {formats[-1]}; "
                    "if a newer gazerig wrote it, upgrade"
                )
            arrays = {name: file.get_tensor(name) for name in file.keys()}  # noqa: SIM118
    except (OSError, SafetensorError) as error:
        raise InputError(f"{path}: not a readable {kind} ({error})") from None
    digest = metadata.pop("digest", None)
    if not (digest == _digest(arrays, metadata) if digest else _seem_whole(arrays)):
        raise InputError(
            f"{path}: this {kind} is damaged; restore it from a copy, or make it again"
        )
    return arrays, metadata


def _digest(arrays: Arrays, metadata: dict[str, str]) -> str:
    digest = hashlib.sha256(json.dumps(metadata, sort_keys=True).encode())
    for name in sorted(arrays):
        digest.update(name.encode() + arrays[name].tobytes())
    return digest.hexdigest()


def _seem_whole(arrays: Arrays) -> bool:
    """For a file with no digest. No training leaves a unit's weights at 0, as a bad copy does."""
    layers = [a for name, a in arrays.items() if name.endswith("weight") and a.ndim > 1]
    return all(layer.any(axis=tuple(range(1, layer.ndim))).all() for layer in layers)
