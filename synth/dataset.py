"""The dataset folder: images, masks and `labels.csv`."""

import json
import math
from collections.abc import Callable
from pathlib import Path

import numpy as np
import pandas as pd
import tomli_w

from gazerig.synth.camera_file import camera_text
from gazerig.synth.folders import claim, write_whole, writing_whole
from gazerig.synth.images import encode_png
from gazerig.synth.recordings import FORMAT, KIND, LABELS, RECIPE
from gazerig.synth.render import label_frames, render_frames
from gazerig.synth.scene import Scene
from gazerig.synth.settings import InputError, differences, show
from gazerig.synth.table import label_table
from gazerig.synth.threads import share_out

SCENE, CAMERA = "scene.toml", "camera.yml"
MAX_FRAMES = 10_000_000
PNG_END = b"IEND\xaeB`\x82"
LABEL_CHUNK = 256
IMAGE_CHUNK_PIXELS = 8_000_000


def render_dataset(
    scene: Scene,
    count: int,
    folder: str | Path,
    seed: int = 0,
    on_progress: Callable[[int], None] = lambda frames: None,
) -> None:
    """Write samples 0 to `count` - 1. Frames that the folder already has are kept."""
    if not 1 <= count <= MAX_FRAMES:
        raise InputError(f"--count: {count:,} is out of range; use 1 to {MAX_FRAMES:,}")
    folder = Path(folder)
    recipe = {"seed": seed, "files": scene.file_digests(), **scene.table()}
    label_frames(scene, [0], seed)  # checks the seed
    with claim(folder, KIND, FORMAT):
        _check_same_dataset(folder, recipe, count)
        write_whole(folder / RECIPE, json.dumps(recipe, indent=2))
        write_whole(folder / SCENE, tomli_w.dumps(scene.table()))
        write_whole(
            folder / CAMERA, camera_text(scene.rig.camera, np.array(scene.rig.distortion, float))
        )
        # The table is renamed into place last: a folder that has one has all its images.
        with writing_whole(folder / LABELS) as file:
            for first in range(0, count, LABEL_CHUNK):
                indices = range(first, min(first + LABEL_CHUNK, count))
                _write_images(scene, [i for i in indices if not _has(folder, i)], seed, folder)
                table = label_table(label_frames(scene, indices, seed), scene.targets.shared)
                paths = pd.DataFrame(
                    {kind: [_path(kind, i) for i in indices] for kind in ("image", "mask")}
                )
                rows = pd.concat([paths, table.round(_decimals(table))], axis=1)
                rows.to_csv(file, header=first == 0, index=False, lineterminator="\n")
                on_progress(indices.stop)
            file.flush()
            _check_unedited(folder / LABELS, Path(file.name))


def _path(kind: str, index: int) -> str:
    return f"{kind}s/{index // 1000:04d}/{index:07d}.png"


def _has(folder: Path, index: int) -> bool:
    return all(_is_whole(folder / _path(kind, index)) for kind in ("image", "mask"))


def _is_whole(png: Path) -> bool:
    if not png.exists():
        return False
    with png.open("rb") as file:
        file.seek(max(png.stat().st_size - len(PNG_END), 0))
        return file.read() == PNG_END


def _write_images(scene: Scene, indices: list[int], seed: int, folder: Path) -> None:
    at_a_time = max(IMAGE_CHUNK_PIXELS // math.prod(scene.rig.image_px), 1)

    def write(share: slice) -> None:
        for chunk in np.array_split(indices[share], -(-len(indices[share]) // at_a_time)):
            frames = render_frames(scene, chunk, seed, masks=True, threads=1)
            for kind, images in (("image", frames.images), ("mask", frames.masks)):
                for index, image in zip(chunk, images, strict=True):
                    write_whole(folder / _path(kind, index), encode_png(image), sync=False)

    if indices:
        share_out(write, len(indices))


def _decimals(table: pd.DataFrame) -> dict[str, int]:
    return {name: {"px": 4, "mm": 6}.get(name[-2:], 9) for name in table.columns}


def _check_same_dataset(folder: Path, recipe: dict[str, object], count: int) -> None:
    if not (folder / _path("image", 0)).parent.parent.exists():
        return
    if not (folder / RECIPE).exists():
        raise InputError(f"--out: {folder} holds imported frames; name another folder")
    stored = json.loads((folder / RECIPE).read_bytes())
    if changes := differences(stored, recipe):
        key, (old, new) = next(iter(changes.items()))
        raise InputError(
            f"--out: {folder} holds frames for {key} = {show(old)}, not {show(new)}; "
            "name another folder"
        )
    if (folder / LABELS).exists() and _has(folder, count):
        raise InputError(
            f"--count: {folder} holds more than {count:,} frames; raise it, or name another folder"
        )


def _check_unedited(old: Path, new: Path) -> None:
    if old.exists():
        with old.open("rb") as before, new.open("rb") as after:
            if any(line != after.readline() for line in before):
                raise InputError(
                    f"{old} differs from the rendered table, so it is left as it is; "
                    "move it aside to have it written again"
                )
