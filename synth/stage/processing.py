"""What a webcam does to a picture that the kernel cannot do pixel by pixel."""

import cv2
import numpy as np
from array_api_compat import array_namespace, device, to_device

from gazerig.common.threads import share_out
from gazerig.geometry.vectors import Array, FloatArray
from gazerig.synth.stage import Stage

STREAK_STEPS_PER_PX = 4
SHORTEST_STREAK_PX = 0.5


def processed(
    stage: Stage, images: Array, shrink: FloatArray, size_px: tuple[int, int], threads: int | None
) -> Array:
    """(frames, views, ...) Smeared by motion, compressed, and then stretched to `size_px`.

    `shrink` is the (frames, views) number of the sensor's pixels across each of the images'.
    """
    rig, draw = stage.scene.rig, stage.poses.frame.uniform
    # People mostly keep still, so the short streaks are the common ones.
    length_px = rig.motion_blur_px * draw("motion", shape=(1,)) ** 3 / shrink
    angle = draw("motion angle", (0, np.pi))
    # A coarser view averages the sensor's blocks, and their errors with them.
    loss = (100 - draw("compression", rig.jpeg_quality, (1,))) / np.maximum(shrink, 1) ** 2
    given = np.asarray(to_device(images, "cpu"))
    done = np.empty((*given.shape[:2], *size_px[::-1], *given.shape[4:]), np.uint8)

    def process(share: slice) -> None:
        for n in range(len(given))[share]:
            for view, image in enumerate(given[n]):
                if length_px[n, view] > SHORTEST_STREAK_PX:
                    image = cv2.filter2D(image, -1, _streak(length_px[n, view], angle[n]))
                if quality_lost := round(loss[n, view]):
                    image = _compressed(image, 100 - quality_lost)
                cv2.resize(image, size_px, done[n, view])

    share_out(process, len(given), threads)
    return array_namespace(images).asarray(done, device=device(images))


def _streak(length_px: float, angle: float) -> FloatArray:
    """A line through the middle pixel, so that nothing moves away from its label."""
    steps = int(STREAK_STEPS_PER_PX * length_px) + 1
    along_px = (np.arange(steps) - (steps - 1) / 2) * (length_px / steps)
    places_px = np.arange(-np.ceil(length_px / 2), np.ceil(length_px / 2) + 1)[:, None]
    down, across = (
        np.maximum(1 - np.abs(places_px - way * along_px), 0)
        for way in (np.sin(angle), np.cos(angle))
    )
    return down @ across.T / steps


def _compressed(image: np.ndarray, quality: int) -> np.ndarray:
    stored = cv2.cvtColor(image, cv2.COLOR_RGB2BGR) if image.ndim == 3 else image
    _, jpeg = cv2.imencode(".jpg", stored, [cv2.IMWRITE_JPEG_QUALITY, quality])
    flags = cv2.IMREAD_COLOR_RGB if image.ndim == 3 else cv2.IMREAD_GRAYSCALE
    return np.asarray(cv2.imdecode(jpeg, flags))
