"""Rendering: sensor frames, or the normalised crops directly."""

from collections.abc import Sequence
from dataclasses import dataclass
from functools import lru_cache

import numpy as np
from numpy.typing import NDArray

from gazerig.geometry import (
    PAPER_CROPS,
    Camera,
    CropSize,
    CropSizes,
    Normalisation,
    View,
    normalise,
)
from gazerig.geometry.vectors import FloatArray
from gazerig.geometry.warp import BILINEAR_VARIANCE_PX2, prefilter_sd_px
from gazerig.synth.kernel import cpu
from gazerig.synth.kernel.compiler import Floats, pack
from gazerig.synth.kernel.records import Viewport
from gazerig.synth.labels import detect_eyes, jitter, window_camera
from gazerig.synth.poses import Poses, draw_poses
from gazerig.synth.scene import Scene
from gazerig.synth.stage import Stage, vec
from gazerig.synth.streams import IndexArray, Split
from gazerig.synth.threads import share_out

NOISE_KEYS = (0, 2**24)


@dataclass(frozen=True)
class Crops:
    eyes: NDArray[np.uint8]
    """(frames, eyes, height, width), with the left eye first and mirrored."""
    face: NDArray[np.uint8]
    """(frames, height, width)"""
    normalisation: Normalisation
    poses: Poses


@dataclass(frozen=True)
class Frames:
    images: NDArray[np.uint8]
    """(frames, height, width)"""
    cameras: list[Camera]
    detections_px: FloatArray
    poses: Poses


def render_crops(
    scene: Scene,
    indices: Sequence[int] | IndexArray,
    seed: int = 0,
    *,
    split: Split = "train",
    sizes: CropSizes = PAPER_CROPS,
    offsets: FloatArray | None = None,
    threads: int | None = None,
) -> Crops:
    """The normalised crops of these samples, drawn directly: no frame, and no warp.

    `offsets` (frames, eyes, 2) moves the detections further, in units of their interocular
    distance, as training does for augmentation.
    """
    stage = Stage(scene, draw_poses(scene, indices, seed, split))
    camera = window_camera(stage)
    detections_px = detect_eyes(stage, camera)
    if offsets is not None:
        detections_px = jitter(detections_px, offsets)
    views = normalise(camera, detections_px, sizes)
    eyes = _draw_crops(stage, views.eyes, sizes.eye, "eye noise", threads)
    face = _draw_crops(stage, views.face[:, None], sizes.face, "face noise", threads)
    return Crops(eyes, face[:, 0], views, stage.poses)


def render_frames(
    scene: Scene,
    indices: Sequence[int] | IndexArray,
    seed: int = 0,
    *,
    split: Split = "train",
    threads: int | None = None,
) -> Frames:
    stage = Stage(scene, draw_poses(scene, indices, seed, split))
    camera = window_camera(stage)
    width, height = scene.rig.window_px
    cam_from_px = np.stack(
        [np.linalg.inv(Camera(camera.focal_px, c[0]).matrix) for c in camera.centre_px]
    )
    views = _viewports(stage, cam_from_px[:, None], np.zeros((1, 1)), "frame noise")
    images = _cast(stage, views, _pixel_grid(width, height), threads).reshape(-1, height, width)
    return Frames(
        images,
        [Camera(camera.focal_px, c[0]) for c in camera.centre_px],
        detect_eyes(stage, camera),
        stage.poses,
    )


def _draw_crops(
    stage: Stage, view: View, size: CropSize, noise: str, threads: int | None
) -> NDArray[np.uint8]:
    across, down, axis = np.moveaxis(view.view_from_cam, -2, 0)
    across, down = across / view.focal_px[..., None], down / view.focal_px[..., None]
    corner = axis - size.centre_px[0] * across - size.centre_px[1] * down
    shrink = stage.scene.rig.focal_px / view.focal_px
    filter_px2 = prefilter_sd_px(shrink) ** 2 + BILINEAR_VARIANCE_PX2
    views = _viewports(stage, np.stack([across, down, corner], axis=-1), filter_px2, noise)
    grey = _cast(stage, views, _pixel_grid(size.width_px, size.height_px), threads)
    return grey.reshape(*views.shape[:2], size.height_px, size.width_px)


def _viewports(stage: Stage, cam_from_px: FloatArray, filter_px2: FloatArray, noise: str) -> Floats:
    """`filter_px2` is the variance of the resampling that a warp from the sensor would do."""
    rig, mm_per_px = stage.scene.rig, stage.mm_per_px[:, None]
    head_from_px = stage.poses.head.cam_from_head.mT[:, None] @ cam_from_px
    # A Gaussian filter averages 4πσ² pixels' noise.
    noise_left = 1 / np.maximum(4 * np.pi * filter_px2, 1)
    return pack(
        Viewport(
            across=vec(head_from_px[..., 0]),
            down=vec(head_from_px[..., 1]),
            forward=vec(head_from_px[..., 2]),
            blur=np.sqrt(stage.blur_px[:, None] ** 2 + filter_px2) * mm_per_px,
            filter_variance=filter_px2 * mm_per_px**2,
            gain=stage.gain[:, None],
            read_variance=rig.read_noise_grey**2 * noise_left,
            shot_variance=rig.shot_noise_grey**2 * noise_left,
            noise_key=np.floor(
                stage.poses.frame.uniform(noise, NOISE_KEYS, cam_from_px.shape[1:2])
            ),
        )
    )


@lru_cache(maxsize=8)
def _pixel_grid(width: int, height: int) -> Floats:
    return np.array(np.meshgrid(range(width), range(height)), np.float32)[None]


def _cast(stage: Stage, views: Floats, pixels: Floats, threads: int | None) -> NDArray[np.uint8]:
    grey = np.empty((*views.shape[:2], pixels[0, 0].size), np.uint8)
    frames, lights = stage.frames, stage.reflections
    no_parts, no_distance = np.empty((0, 0, 0), np.uint8), np.empty((0, 0, 0), np.float32)

    def cast_share(share: slice) -> None:
        cpu.cast(
            frames[share],
            lights[share],
            views[share],
            pixels.reshape(1, 2, -1),
            pixels.shape[-1],
            grey[share],
            no_parts,
            no_distance,
        )

    share_out(cast_share, len(grey), threads)
    return grey
