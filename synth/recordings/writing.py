"""The dataset folder: images, masks and `labels.csv`."""

import json
import math
from collections.abc import Callable
from contextlib import suppress
from functools import partial
from io import BytesIO
from itertools import batched
from pathlib import Path
from typing import BinaryIO

import numpy as np
import pandas as pd
import tomli_w

from gazerig.common.errors import InputError
from gazerig.common.folders import (
    claim,
    read_json,
    write_marker,
    write_whole,
    writing_whole,
)
from gazerig.common.images import encode_png, is_whole_png, read_image
from gazerig.common.settings import Table, differences, show
from gazerig.common.threads import share_out
from gazerig.geometry import Camera
from gazerig.synth.labels import Labels
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.people.trace import Trace, TraceLike
from gazerig.synth.recordings import LABELS
from gazerig.synth.recordings.columns import label_table
from gazerig.synth.render import Frames, label_frames, render_frames
from gazerig.synth.scene import Scene
from gazerig.synth.scene.camera_file import camera_text, read_camera
from gazerig.synth.scene.stored import (
    FORMAT,
    IMPORT_RECORD,
    KIND,
    RECIPE,
    SCENE,
    SCREEN,
    current_scene,
)

CAMERA = "camera.yml"
ROWS = "rows"
"""The recipe's key for the length of the last table that was finished."""
MAX_FRAMES = 10_000_000
LABEL_CHUNK, POSES_CHECKED_AT_A_TIME = 256, 8192
IMAGE_CHUNK_PIXELS = 8_000_000
FRAMES_REDRAWN = 12
"""From first to last: a new look may show only in some people, such as those in spectacles."""
# About ten times what another CPU's rounding changes: a few pixels on edges, and 0.01 on average.
MOST_MEAN_GREY, EDGE_GREY, MOST_EDGE_SHARE = 0.1, 16, 1e-3

type Draw = Callable[..., Frames]


def render_dataset(
    scene: Scene,
    count: int,
    folder: str | Path,
    seed: int = 0,
    on_progress: Callable[[int], None] = lambda frames: None,
    poses: TraceLike | None = None,
) -> None:
    """Write samples, or `poses`, 0 to `count` - 1. Frames that the folder has are kept."""
    if not 1 <= count <= MAX_FRAMES:
        raise InputError(f"--count: {count:,} is out of range; use 1 to {MAX_FRAMES:,}")
    folder = Path(folder)
    recipe = {ROWS: 0, "seed": seed, "files": scene.file_digests(), **scene.table()}
    if trace := None if poses is None else Trace.of(poses):
        if count > len(trace):
            raise InputError(f"--count: there are only {len(trace):,} poses; leave it out")
        recipe["files"] |= {"poses": trace.digest}
    for some in batched(range(count if trace else 1), POSES_CHECKED_AT_A_TIME):
        draw_poses(scene, some, seed, given=trace)  # checks the seed, and each pose
    with claim(folder, KIND, FORMAT):
        if any((folder / name).exists() for name in ("images", LABELS, IMPORT_RECORD)):
            scene, recipe = _stored(folder, scene, recipe)
            recipe[ROWS] = _check_rows(folder, recipe.get(ROWS), count)
        else:
            write_marker(folder, KIND, FORMAT)
        _check_descriptions(folder, scene)
        draw = partial(render_frames, scene, seed=seed, poses=trace)
        is_drawn = [_has(folder, index) for index in range(count)]
        if any(is_drawn) and not all(is_drawn):
            _check_same_renderer(folder, draw, np.flatnonzero(is_drawn))
        write_whole(folder / RECIPE, json.dumps(recipe, indent=2))
        width = _earlier_width(folder)
        # The table is renamed into place last: a folder that has one has all its images.
        with writing_whole(folder / LABELS) as file, _earlier_table(folder) as earlier:
            for first in range(0, count, LABEL_CHUNK):
                indices = range(first, min(first + LABEL_CHUNK, count))
                _write_images(scene, draw, [i for i in indices if not is_drawn[i]], folder)
                _describe(folder, scene, recipe)
                rows = _rows(scene, indices, label_frames(scene, indices, seed, poses=trace), width)
                if not rows.startswith(earlier.read(len(rows))):
                    raise _edited(folder / LABELS)
                file.write(rows)
                on_progress(indices.stop)
            if earlier.read(1):
                raise _edited(folder / LABELS)
        write_whole(folder / RECIPE, json.dumps(recipe | {ROWS: count}, indent=2))


def _path(kind: str, index: int) -> str:
    return f"{kind}s/{index // 1000:04d}/{index:07d}.png"


def _has(folder: Path, index: int) -> bool:
    return all(is_whole_png(folder / _path(kind, index)) for kind in ("image", "mask"))


def _write_images(scene: Scene, draw: Draw, indices: list[int], folder: Path) -> None:
    at_a_time = max(IMAGE_CHUNK_PIXELS // math.prod(scene.rig.image_px), 1)

    def write(share: slice) -> None:
        for chunk in np.array_split(indices[share], -(-len(indices[share]) // at_a_time)):
            frames = draw(chunk, masks=True, threads=1)
            for kind, images in (("image", frames.images), ("mask", frames.masks)):
                for index, image in zip(chunk, images, strict=True):
                    write_whole(folder / _path(kind, index), encode_png(image), sync=False)

    if indices:
        share_out(write, len(indices))


def _rows(scene: Scene, indices: range, labels: Labels, width: int | None) -> bytes:
    table = label_table(labels, scene.targets.shared)
    decimals = {name: {"px": 4, "mm": 6}.get(name[-2:], 9) for name in table.columns}
    paths = pd.DataFrame({kind: [_path(kind, i) for i in indices] for kind in ("image", "mask")})
    rows = pd.concat([paths, table.round(decimals)], axis=1).iloc[:, :width]
    return rows.to_csv(header=indices.start == 0, index=False, lineterminator="\n").encode()


def _describe(folder: Path, scene: Scene, recipe: Table) -> None:
    """From the recipe, whose angles are in the folder's own format."""
    if not (folder / SCENE).exists():
        write_whole(folder / SCENE, tomli_w.dumps(Scene.own_keys(recipe)))
    if scene.targets.use_screen and not (folder / SCREEN).exists():
        tilts = {key: value for key, value in recipe["rig"].items() if key.endswith("_deg")}
        screen = recipe["screen"] | {"size_px": scene.screen.resolution_px}
        write_whole(folder / SCREEN, tomli_w.dumps(screen | tilts))
    if not (folder / CAMERA).exists():
        distortion = np.array(scene.rig.distortion, float)
        write_whole(folder / CAMERA, camera_text(scene.rig.camera, distortion))


def _stored(folder: Path, scene: Scene, recipe: Table) -> tuple[Scene, Table]:
    """The folder's scene and recipe, if they are the ones asked for."""
    if not (folder / RECIPE).exists():
        raise InputError(f"--out: {folder} holds frames but no {RECIPE}; name another folder")
    stored = read_json(folder / RECIPE)
    current = current_scene(stored, folder / RECIPE)
    earlier = Scene.from_tables(Scene.own_keys(current), prefix=f"{folder / RECIPE}: ")
    current |= earlier.table()
    if earlier.rig.room_light and earlier.rig.room_shares == scene.rig.room_shares:
        scene = scene.changed({"rig.room_light": earlier.rig.room_light})
        recipe = recipe | {"rig": scene.rig.table()}
    changes = differences(current | {ROWS: 0}, recipe)
    # The command that made a folder still extends it, whatever its angles have come to mean.
    if changes and differences(current | {ROWS: 0, "screen": stored.get("screen")}, recipe):
        key, (old, new) = next(iter(changes.items()))
        raise InputError(
            f"--out: {folder} holds frames for {key} = {show(old)}, not {show(new)}; "
            "name another folder"
        )
    return scene.changed({"screen": current["screen"]}), stored


def _check_rows(folder: Path, written: int | None, count: int) -> int:
    """The table's length, which is 0 if there is none."""
    if not (folder / LABELS).exists():
        return 0
    with _earlier_table(folder) as table:
        rows = sum(line.endswith(b"\n") for line in table) - 1
    # Format 1 kept no count, but the frames show where its table ended.
    is_cut = _has(folder, rows) if written is None else rows < written
    if is_cut or rows < 1:
        raise _edited(folder / LABELS)
    if _has(folder, count) or (written or 0) > count:
        raise InputError(
            f"--count: {folder} holds more than {count:,} frames; raise it, or name another folder"
        )
    return min(rows, count)


def _check_descriptions(folder: Path, scene: Scene) -> None:
    """Comments may be added to these two files, but they must describe the frames."""
    camera = scene.rig.camera

    def is_the_camera(path: Path) -> bool:
        intrinsics_px, distortion, size_px = read_camera(path, camera.fisheye)
        return (
            size_px == camera.size_px
            and np.array_equal(np.asarray(intrinsics_px), [*camera.focal_px, *camera.centre_px])
            and np.array_equal(Camera(1, (0, 0), distortion).distortion, camera.distortion)
        )

    for name, agrees in ((SCENE, lambda path: Scene.load(path) == scene), (CAMERA, is_the_camera)):
        with suppress(InputError):
            if not (folder / name).exists() or agrees(folder / name):
                continue
        raise _edited(folder / name)


def _check_same_renderer(folder: Path, draw: Draw, drawn: np.ndarray) -> None:
    for index in np.unique(drawn[np.linspace(0, len(drawn) - 1, FRAMES_REDRAWN).astype(int)]):
        path = folder / _path("image", index)
        stored, (redrawn,) = read_image(path), draw([index]).images
        if stored.shape == redrawn.shape:
            gaps = np.abs(stored.astype(int) - redrawn)
            if gaps.mean() <= MOST_MEAN_GREY and (gaps > EDGE_GREY).mean() <= MOST_EDGE_SHARE:
                continue
        raise InputError(
            f"--out: {path} was edited, or drawn by another renderer, so no frames are added "
            "beside it; name another folder"
        )


def _earlier_width(folder: Path) -> int | None:
    """New labels come last, and a table that is older than they are keeps its width."""
    with _earlier_table(folder) as table:
        return len(header.split(b",")) if (header := table.readline()) else None


def _earlier_table(folder: Path) -> BinaryIO:
    return (folder / LABELS).open("rb") if (folder / LABELS).exists() else BytesIO()


def _edited(path: Path) -> InputError:
    return InputError(
        f"{path} differs from what this render writes, so it is left as it is; "
        "move it aside to have it written again, or name another folder"
    )
