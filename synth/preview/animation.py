"""A short animation of a sequence, in real time."""

import io
from pathlib import Path
from typing import Any

import numpy as np
from PIL import Image, ImageDraw, ImageOps

from gazerig.common.folders import write_whole
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.people.trace import TIME, Trace
from gazerig.synth.preview.sheet import STAMP
from gazerig.synth.render import render_frames
from gazerig.synth.scene import Scene

SECONDS, STEP_MS = 3, 20
"""A GIF's steps are no shorter."""
USUAL_RATE_HZ = 50
MOST_PX = (480, 300)
AT_A_TIME = 25
GREY_BITS = 5
"""Noise does not compress, so the lowest bits would be most of the file."""


def write_animation(scene: Scene, path: Path, seed: int = 0, poses: Trace | None = None) -> int:
    """The first seconds of the poses, or else of the first person. Returns how many it shows."""
    time_s: FloatArray
    if poses is None:
        count = SECONDS * 1000 // STEP_MS
        changes = {"sequence.frame_rate_hz": 1000 / STEP_MS, "people.frames_each": count}
        scene, time_s = scene.changed(changes), np.arange(count) * STEP_MS / 1000
    else:
        steady_s = np.arange(len(poses)) / (scene.sequence.frame_rate_hz or USUAL_RATE_HZ)
        time_s = poses.over([TIME], steady_s[:, None])[:, 0]
    time_ms = np.round(1000 * (time_s - time_s[0]), 3)
    steps_ms = np.arange(0, min(time_ms[-1] + STEP_MS, 1000 * SECONDS), STEP_MS)
    rows, steps = np.unique(np.searchsorted(time_ms, steps_ms, "right") - 1, return_counts=True)
    pictures = []
    for chunk in np.array_split(rows, -(-len(rows) // AT_A_TIME)):
        frames = render_frames(scene, chunk, seed, poses=poses)
        events = frames.labels.event
        for place, (row, image) in enumerate(zip(chunk, frames.images, strict=True)):
            event = "" if events is None else events[place]
            pictures.append(_captioned(image, f"{time_s[row]:.2f} s   {event}"))
    first, *rest = pictures
    options = {"duration": (STEP_MS * steps).tolist(), "loop": 0, "comment": STAMP}
    first.save(file := io.BytesIO(), "GIF", append_images=rest, save_all=True, **options)
    write_whole(path, file.getvalue())
    return len(rows)


def _captioned(image: np.ndarray, caption: str) -> Image.Image:
    picture = Image.fromarray(image)
    picture.thumbnail(MOST_PX)
    style: dict[str, Any] = {
        "fill": "white",
        "stroke_fill": "black",
        "stroke_width": 2,
        "font_size": 16,
    }
    ImageDraw.Draw(picture).text((8, 6), caption, **style)
    if image.ndim == 2:
        return ImageOps.posterize(picture, GREY_BITS)
    return picture.quantize(method=Image.Quantize.FASTOCTREE)
