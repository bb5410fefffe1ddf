"""Running the kernel over a stage, on the CPU's cores or on a GPU."""

from types import ModuleType
from typing import NamedTuple

import numpy as np
from numpy.typing import NDArray

from gazerig.common.errors import InputError
from gazerig.common.threads import share_out
from gazerig.geometry.vectors import Array, FloatArray
from gazerig.geometry.warp import BILINEAR_VARIANCE_PX2
from gazerig.synth.kernel import cpu
from gazerig.synth.kernel.compiler import Floats, pack
from gazerig.synth.kernel.records import Colour, Viewport, vec
from gazerig.synth.stage import DISC_SD, Stage
from gazerig.synth.stage.memo import Memo

NOISE_KEYS = (0, 2**24)


class Picture(NamedTuple):
    """Each is (frames, views, height, width), or empty if it was not asked for."""

    image: Array
    """In colour it has a last axis of red, green and blue."""
    parts: Array
    distance_mm: Array


def viewports(
    stage: Stage, cam_from_px: FloatArray, filter_px2: FloatArray | float, noise: str
) -> Floats:
    """Packed `Viewport` records, for (frames, views, 3, 3) matrices from pixels to rays.

    `filter_px2` is the variance of the resampling that a warp from the sensor would do.
    """
    rig = stage.scene.rig
    head_from_px = stage.poses.head.cam_from_head.mT[:, None] @ cam_from_px
    filter_mm2 = filter_px2 * stage.mm_per_px[:, None] ** 2
    # One over the sensor pixels in each of ours. A warp leaves less in one pixel, but as much in a
    # patch, and a patch is what places an edge.
    noise_left = 1 / np.maximum(4 * (filter_px2 - BILINEAR_VARIANCE_PX2) + 1, 1)
    keys = [
        np.floor(stage.poses.frame.uniform(f"{noise} {k}", NOISE_KEYS, head_from_px.shape[1:2]))
        for k in range(rig.channels)
    ]
    viewport = Viewport(
        across=vec(head_from_px[..., 0]),
        down=vec(head_from_px[..., 1]),
        forward=vec(head_from_px[..., 2]),
        blur=np.sqrt(stage.blur_mm[:, None] ** 2 + filter_mm2),
        optical_blur=stage.blur_mm[:, None],
        blur_rad=stage.blur_rad[:, None],
        aperture_sd=DISC_SD * rig.aperture_mm,
        focus_power=1 / rig.focus_mm,
        filter_variance=filter_mm2,
        gain=stage.gain[:, None],
        tone_curve=stage.poses.take.uniform("tone curve", rig.tone_curve, (1,)),
        read_variance=rig.read_noise_grey**2 * noise_left,
        shot_variance=rig.shot_noise_grey**2 * noise_left,
        noise_key=Colour(*(keys * 3)[:3]),
    )
    return pack(viewport)


def cast(
    stage: Stage,
    lights: Floats,
    views: Floats,
    pixels: Floats,
    *,
    parts: bool = False,
    distance: bool = False,
    threads: int | None = None,
    device: str = "cpu",
    memo: Memo | None = None,
) -> Picture:
    """`pixels` is (1 or frames, 2, height, width). On a GPU the results are torch tensors."""
    frames, (*_, height, width) = stage.frames, pixels.shape
    pixels = pixels.reshape(len(pixels), 2, -1)
    channels = stage.scene.rig.channels
    shapes = [(*views.shape[:2], height * width * each) for each in (channels, parts, distance)]
    layout = list(zip(shapes, ("uint8", "uint8", "float32"), strict=True))

    def draw() -> list[Array]:
        if device != "cpu":
            return gpu_backend().cast(frames, stage.baked, lights, views, pixels, layout, device)
        outputs = [np.empty(shape, dtype) for shape, dtype in layout]

        def cast_share(share: slice) -> None:
            table = pixels[share] if len(pixels) > 1 else pixels
            inputs = frames[share], stage.baked, lights[share], views[share], table, width
            cpu.cast(*inputs, *(output[share] for output in outputs))

        share_out(cast_share, len(frames), threads)
        return outputs

    if memo is None:
        outputs = draw()
    else:
        request = np.array(f"{layout} {device} {stage.scene.people.head_file}")
        outputs = memo.get([frames, lights, views, pixels, request], draw)
    image, *others = outputs
    image = image.reshape(*image.shape[:2], height, width, *([channels] if channels > 1 else []))
    return Picture(image, *(o.reshape(*o.shape[:2], o.shape[2] // width, width) for o in others))


def parts_at(stage: Stage, lights: Floats, points_mm: FloatArray) -> NDArray[np.uint8]:
    """The `Part` that the camera sees toward each of (frames, ..., 3) points."""
    flat = points_mm.reshape(len(stage), 1, -1, 3)
    tangents = np.nan_to_num(np.moveaxis(flat[..., :2] / flat[..., 2:], -1, 1))
    views = viewports(stage, np.eye(3), 0.0, "probe")
    picture = cast(
        stage, lights, views, np.ascontiguousarray(tangents, np.float32), parts=True, threads=1
    )
    return picture.parts.reshape(points_mm.shape[:-1])


def gpu_backend() -> ModuleType:
    try:
        import numba_cuda  # noqa: F401

        from gazerig.synth.kernel import gpu
    except ImportError as error:
        raise InputError(
            f'device: rendering on a GPU needs the extra ({error}): pip install ".[cuda]"'
        ) from None
    return gpu
