"""A dataset's crops, cut once into a file that every run then maps."""

import json
import math
from collections.abc import Callable
from dataclasses import dataclass
from itertools import islice
from pathlib import Path
from typing import Self

import numpy as np
import torch
from filelock import FileLock
from torch import Tensor
from torch.nn.functional import grid_sample

from gazerig.common.digests import digest_of
from gazerig.common.errors import InputError
from gazerig.common.folders import write_whole, writing_whole
from gazerig.common.source_files import code_digest
from gazerig.geometry import Camera, CropSize, CropSizes, View, normalise
from gazerig.geometry.normalisation import rough_origins_mm
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.labels import jitter
from gazerig.synth.recordings import DETECTIONS, Recordings
from gazerig.synth.streams import IndexArray
from gazerig.train3d.frames import NETWORK_FIELDS, crop_each
from gazerig.train3d.network import Inputs

FRAMES_AT_A_TIME = 256
UNIT_CAMERA = Camera(1, (0, 0))


@dataclass(frozen=True)
class CropStore:
    records: np.ndarray
    """One for each row of the table."""
    dropped: dict[int, str]
    """Why each unusable row is."""
    sizes: CropSizes
    device: torch.device

    @classmethod
    def of(
        cls,
        recordings: Recordings,
        sizes: CropSizes,
        reach: float,
        cache: Path,
        device: torch.device,
    ) -> Self:
        """The crops have a margin for detections that move by up to `reach`."""
        wide = CropSizes(*(_with_margin(size, reach) for size in sizes))
        layout = np.dtype(
            [
                ("eyes", "u1", (2, wide.eye.height_px, wide.eye.width_px)),
                ("face", "u1", (wide.face.height_px, wide.face.width_px)),
                ("view_from_cam", "f8", (2, 3, 3)),
                ("focal_px", "f8", (2,)),
                ("rough_distance_mm", "f8"),
            ]
        )
        name = digest_of(recordings.digest, str(wide), code_digest(__name__))
        crops, reasons = cache / f"{name}.crops", cache / f"{name}.json"
        cache.mkdir(parents=True, exist_ok=True)
        with FileLock(cache / f"{name}.lock"):
            is_whole = crops.exists() and crops.stat().st_size == len(recordings) * layout.itemsize
            if not is_whole or (dropped := _read_reasons(reasons)) is None:
                with writing_whole(crops) as file:
                    dropped = _cut(recordings, wide, layout, file.write)
                    write_whole(reasons, json.dumps(dropped))
        if len(dropped) == len(recordings):
            raise InputError(f"no frame can be used; {recordings.line(0)}: {dropped[0]}")
        return cls(np.memmap(crops, layout, "r"), dropped, sizes, device)

    def usable(self, rows: IndexArray) -> IndexArray:
        return np.setdiff1d(rows, list(self.dropped)).astype(np.int64)

    def inputs(self, rows: IndexArray, offsets: FloatArray | None = None) -> tuple[Inputs, View]:
        """With the eyes' views in NumPy. `offsets` moves the detections, as `render_crops` does."""
        records = np.asarray(self.records[rows])
        eyes, face = (
            torch.as_tensor(records[name].copy(), device=self.device) for name in ("eyes", "face")
        )
        views, rough_mm = (
            View(records["view_from_cam"], records["focal_px"]),
            records["rough_distance_mm"],
        )
        if offsets is None:
            eyes, face = _middle(eyes, self.sizes.eye), _middle(face, self.sizes.face)
        else:
            detections = UNIT_CAMERA.project(views.view_from_cam[..., 2, :])
            old, new = (
                normalise(UNIT_CAMERA, d, self.sizes)
                for d in (detections, jitter(detections, offsets))
            )
            eyes = _resample(eyes, old.eyes, new.eyes, self.sizes.eye)
            face = _resample(face, old.face, new.face, self.sizes.face)
            views, rough_mm = new.eyes, new.rough_distance_mm
        return Inputs.of(eyes, face, views, rough_mm, self.device), views

    def rough_origin_mm(self, rows: IndexArray) -> FloatArray:
        records = self.records[rows]
        return rough_origins_mm(records["view_from_cam"], records["rough_distance_mm"])


def _read_reasons(path: Path) -> dict[int, str] | None:
    try:
        return {int(row): reason for row, reason in json.loads(path.read_bytes()).items()}
    except (FileNotFoundError, ValueError):
        return None


def _cut(
    recordings: Recordings, sizes: CropSizes, layout: np.dtype, write: Callable[[bytes], object]
) -> dict[int, str]:
    recordings.require(DETECTIONS)
    captures, dropped = recordings.captures(), {}
    for first in range(0, len(recordings), FRAMES_AT_A_TIME):
        results = crop_each(list(islice(captures, FRAMES_AT_A_TIME)), sizes)
        records = np.zeros(len(results), layout)
        for row, cropped in enumerate(results):
            if isinstance(cropped, InputError):
                dropped[first + row] = cropped.reason
            else:
                records[row] = cropped[:NETWORK_FIELDS]
        write(records.tobytes())
    return dropped


def _with_margin(size: CropSize, reach: float) -> CropSize:
    """Jitter shifts a crop by `reach`, and turns or zooms it by twice that."""
    half_diagonal_px = math.hypot(size.width_px, size.height_px) / 2
    margin_px = math.ceil(reach * (size.interocular_px + 2.2 * half_diagonal_px))
    return CropSize(
        size.width_px + 2 * margin_px, size.height_px + 2 * margin_px, size.interocular_px
    )


def _middle(images: Tensor, size: CropSize) -> Tensor:
    margin_px = (images.shape[-1] - size.width_px) // 2
    return images[
        ..., margin_px : margin_px + size.height_px, margin_px : margin_px + size.width_px
    ]


def _resample(images: Tensor, old: View, new: View, size: CropSize) -> Tensor:
    """What the new views see of the old ones' images. Over so small a turn, the map is affine."""
    (height, width), half_px = images.shape[-2:], size.centre_px
    places_px = np.array([[0, 0], [half_px[0], 0], [0, half_px[1]]])
    centre, across, down = (
        old.project(new.unproject(place + 0 * new.focal_px[..., None])) for place in places_px
    )
    old_from_new = np.stack([across - centre, down - centre, centre], axis=-1)
    theta = old_from_new.reshape(-1, 2, 3) / [[(width - 1) / 2], [(height - 1) / 2]]
    flat = images.reshape(-1, 1, height, width).float()
    shape = [len(flat), 1, size.height_px, size.width_px]
    grid = torch.nn.functional.affine_grid(flat.new_tensor(theta), shape, align_corners=True)
    moved = grid_sample(flat, grid, padding_mode="border", align_corners=True)
    return moved.round().byte().reshape(*images.shape[:-2], *shape[2:])
