"""Rendering: sensor frames, or the normalised crops directly."""

from collections.abc import Sequence
from dataclasses import dataclass, field
from functools import cached_property
from typing import Any

import numpy as np
from array_api_compat import array_namespace

from gazerig.geometry import (
    PAPER_CROPS,
    Camera,
    CropSize,
    CropSizes,
    Normalisation,
    View,
    normalise,
)
from gazerig.geometry.vectors import Array, FloatArray
from gazerig.geometry.warp import filter_variance_px2
from gazerig.synth.kernel.compiler import Floats
from gazerig.synth.labels import Labels, detect_eyes, jitter, label
from gazerig.synth.people.poses import Poses, draw_poses
from gazerig.synth.people.trace import TraceLike
from gazerig.synth.scene import Scene
from gazerig.synth.scene.lens import pixel_grid, undistorted_grid
from gazerig.synth.stage import Stage
from gazerig.synth.stage.casting import cast, viewports
from gazerig.synth.stage.glints import Glints
from gazerig.synth.stage.memo import Memo
from gazerig.synth.stage.processing import processed
from gazerig.synth.streams import IndexArray, Split

COARSEST_MM_PER_PX = 2.0
"""The kernel blurs edges but not shading, so a coarser crop is drawn at twice its size."""
HALVING_VARIANCE_PX2 = 3 / 16


@dataclass(frozen=True)
class Crops:
    """Images are uint8. In visible light they have a last axis of red, green and blue."""

    eyes: Array
    """(frames, eyes, height, width), with the left eye first and mirrored."""
    face: Array
    """(frames, height, width)"""
    normalisation: Normalisation
    poses: Poses


@dataclass(frozen=True)
class Frames:
    images: Array
    """uint8 (frames, height, width). In visible light a last axis holds red, green and blue."""
    masks: Array
    """The `Part` at each pixel, or None if not asked for."""
    distance_mm: Array
    """From the camera to the skin or eyeball at each pixel, or None if not asked for."""
    _glints: Glints = field(repr=False)

    @cached_property
    def labels(self) -> Labels:
        return label(self._glints)

    @property
    def cameras(self) -> list[Camera]:
        camera = self._glints.stage.camera
        return [camera.moved(at) for at in camera.centre_px[:, 0]]


def render_crops(
    scene: Scene,
    indices: Sequence[int] | IndexArray,
    seed: int = 0,
    *,
    split: Split = "train",
    poses: TraceLike | None = None,
    sizes: CropSizes = PAPER_CROPS,
    offsets: FloatArray | None = None,
    threads: int | None = None,
    device: str = "cpu",
    memo: Memo | None = None,
) -> Crops:
    """The normalised crops of these samples, drawn directly: no frame, and no warp.

    `offsets` (frames, eyes, 2) moves the detections further, in units of their interocular
    distance, as training does for augmentation. On a CUDA device the images are torch tensors.
    Calls that share a `memo` draw equal pictures once, and must not write to them.
    """
    scene.need_face("a normalised crop")
    stage = Stage(scene, draw_poses(scene, indices, seed, split, poses))
    glints, detections_px = Glints(stage), detect_eyes(stage)
    if offsets is not None:
        detections_px = jitter(detections_px, offsets)
    views = normalise(stage.camera, detections_px, sizes)

    def draw(name: str, view: View, size: CropSize) -> Array:
        cam_from_px = view.view_from_cam.mT @ _from_pixels(view.focal_px[..., None], size.centre_px)
        shrink = stage.camera.focal_px.mean() / view.focal_px
        filter_px2 = filter_variance_px2(shrink)
        pixels = pixel_grid(size.width_px, size.height_px)
        if is_coarse := size.mm_per_px > COARSEST_MM_PER_PX:
            fine = pixel_grid(2 * size.width_px + 2, 2 * size.height_px + 2)
            pixels = (fine / 2 - 0.75).astype(np.float32)
            filter_px2 = np.maximum(filter_px2 - HALVING_VARIANCE_PX2 * shrink**2, 0)
        elif scene.rig.is_processed and (stretch := scene.usual_mm_per_px / size.mm_per_px) > 1:
            # Compression works on the sensor's pixels, so these are drawn, and stretched after.
            pixels, filter_px2, shrink = (
                _stretched_grid(size, stretch),
                0 * shrink,
                shrink * stretch,
            )
        ports = viewports(stage, cam_from_px, filter_px2, f"{name} noise")
        options: dict[str, Any] = {"threads": threads, "device": device, "memo": memo}
        image = cast(stage, glints.reflections, ports, pixels[None], **options).image
        image = _halved(image) if is_coarse else image
        if scene.rig.is_processed:
            return processed(stage, image, shrink, (size.width_px, size.height_px), threads)
        return image

    face = draw("face", views.face[:, None], sizes.face)[:, 0]
    return Crops(draw("eyes", views.eyes, sizes.eye), face, views, stage.poses)


def render_frames(
    scene: Scene,
    indices: Sequence[int] | IndexArray,
    seed: int = 0,
    *,
    split: Split = "train",
    poses: TraceLike | None = None,
    masks: bool = False,
    distance: bool = False,
    threads: int | None = None,
    device: str = "cpu",
) -> Frames:
    """What the camera's sensor records of these samples, with their labels.

    `poses` is one person's trace, as a CSV file, a table or a dict. The indices are then its rows.
    """
    stage = Stage(scene, draw_poses(scene, indices, seed, split, poses))
    glints, camera, rig = Glints(stage), stage.camera, scene.rig
    if not camera.is_pinhole:
        centres_px = camera.centre_px[: None if rig.follow_eyes else 1, 0]
        pixels = np.stack([undistorted_grid(rig, tuple(centre)) for centre in centres_px])
    else:
        pixels = pixel_grid(*rig.image_px)[None]
    views = viewports(stage, _from_pixels(camera.focal_px, camera.centre_px), 0.0, "frame noise")
    options: dict[str, Any] = {"threads": threads, "device": device}
    image, parts, distance_mm = cast(
        stage, glints.reflections, views, pixels, parts=masks, distance=distance, **options
    )
    if rig.is_processed:
        image = processed(stage, image, np.ones((len(stage), 1)), rig.image_px, threads)
    return Frames(
        image[:, 0], parts[:, 0] if masks else None, distance_mm[:, 0] if distance else None, glints
    )


def label_frames(
    scene: Scene,
    indices: Sequence[int] | IndexArray,
    seed: int = 0,
    *,
    split: Split = "train",
    poses: TraceLike | None = None,
) -> Labels:
    """The labels alone, which take far less time than the pixels."""
    return label(Glints(Stage(scene, draw_poses(scene, indices, seed, split, poses))))


def _from_pixels(focal_px: FloatArray, centre_px: FloatArray) -> FloatArray:
    """The inverse camera matrices, (..., 3, 3)."""
    focal_px, centre_px = np.broadcast_arrays(focal_px, centre_px)
    matrix = np.tile(np.eye(3), (*focal_px.shape[:-1], 1, 1))
    matrix[..., [0, 1], [0, 1]], matrix[..., :2, 2] = 1 / focal_px, -centre_px / focal_px
    return matrix


def _halved(grey: Array) -> Array:
    """(frames, views, 2 × height + 2, 2 × width + 2), filtered by 1, 3, 3, 1 each way."""
    xp = array_namespace(grey)
    sums = xp.astype(grey, xp.int16)
    for _ in range(2):
        outer, inner = sums[:, :, :-2:2] + sums[:, :, 3::2], sums[:, :, 1:-1:2] + sums[:, :, 2::2]
        sums = (outer + 3 * inner).swapaxes(2, 3)
    return xp.astype((sums + 32) // 64, xp.uint8)


def _stretched_grid(size: CropSize, stretch: float) -> Floats:
    """Fewer and larger pixels that cover the same crop."""
    size_px = np.array([size.width_px, size.height_px])
    counts = np.ceil(size_px / stretch).astype(int)
    pitch = (size_px / counts)[:, None, None]
    return ((pixel_grid(*counts.tolist()) + 0.5) * pitch - 0.5).astype(np.float32)
