"""The kernel's entry points on the CPU. They release the GIL, so that threads can share a batch."""

from collections.abc import Callable

import numpy as np

from gazerig.synth.kernel.compiler import (
    SOURCE_DIGEST,
    Bytes,
    Floats,
    entry_point,
    unpack,
)
from gazerig.synth.kernel.face import Baked, base_height, relief
from gazerig.synth.kernel.records import FRAME, VIEWPORT, is_near
from gazerig.synth.kernel.sensor import read_out
from gazerig.synth.kernel.stages import shade_tile
from gazerig.synth.kernel.surface import (
    GUIDE_ROWS,
    follow_guides,
    guide_count,
    guide_row,
    keep_guide,
    trace_face,
)
from gazerig.synth.kernel.tile import tile_layout

TILE_PIXELS = 256
CACHE_LINE_BYTES = 64


def cast(
    frames: Floats,
    baked: Baked,
    lights: Floats,
    views: Floats,
    pixels: Floats,
    width: int,
    image: Bytes,
    parts: Bytes,
    distance_mm: Floats,
) -> None:
    """Draw each view of each frame. The outputs are (frames, views, pixels).

    `pixels` is (1 or frames, 2, pixels), in rows of `width`. A colour takes three of `image`.
    """
    layout = tile_layout(TILE_PIXELS, image.shape[2] // pixels.shape[2], is_near(frames))
    # Stale columns are computed on too, so each starts as a plain number.
    floats = np.ones((layout.itemsize + CACHE_LINE_BYTES) // 4, np.float32)
    tile = np.frombuffer(floats, layout, 1, -floats.ctypes.data % CACHE_LINE_BYTES)
    cast_tiles(tile, frames, baked, lights, views, pixels, width, image, parts, distance_mm)


def _entry_points(digest: str) -> tuple[Callable[..., None], ...]:
    @entry_point
    def cast_tiles(
        scratch: np.ndarray,
        frames: Floats,
        baked: Baked,
        lights: Floats,
        views: Floats,
        pixels: Floats,
        width: int,
        image: Bytes,
        parts: Bytes,
        distance_mm: Floats,
    ) -> None:
        _ = digest
        tile = scratch[0]
        channels = len(tile.tone)
        height, rows_each = pixels.shape[2] // width, max(TILE_PIXELS // width, 1)
        room = np.empty((height // 2 + 2, GUIDE_ROWS, TILE_PIXELS), np.float32)
        for n, v in np.ndindex(views.shape[:2]):
            frame, view = unpack(frames[n], FRAME), unpack(views[n, v], VIEWPORT)
            us, vs = pixels[n % len(pixels), 0], pixels[n % len(pixels), 1]
            guides = room[: guide_count(frame, view, height)]
            # Down one strip after another, so that each search starts from the one above.
            for left in range(0, width, TILE_PIXELS):
                across = min(TILE_PIXELS, width - left)
                tile.search[0] = 0
                for guide in range(len(guides)):
                    first = guide_row(guide, len(guides), height) * width + left
                    run = slice(first, first + across)
                    trace_face(frame, baked, view, lights[n, 0], us[run], vs[run], tile, False)
                    keep_guide(tile, across, guides[guide])
                for top in range(0, height, rows_each):
                    rows, known = min(rows_each, height - top), len(guides) > 0
                    for row in range(rows if known else 0):
                        at = row * across
                        known &= follow_guides(guides, top + row, height, tile, at, across)
                    first, count = top * width + left, rows * across
                    run = slice(first, first + count)
                    trace_face(frame, baked, view, lights[n, 0], us[run], vs[run], tile, known)
                    shade_tile(frame, baked, view, lights[n], count, tile)
                    values = slice(channels * first, channels * (first + count))
                    outputs = image[n, v][values], parts[n, v][run], distance_mm[n, v][run]
                    read_out(frame, view, tile, first, *outputs)

    @entry_point
    def lift_onto_skin(frames: Floats, baked: Baked, points: Floats) -> None:
        """Fill in the z of (frames, points, 3) from their x and y."""
        _ = digest
        for n in range(len(frames)):
            frame = unpack(frames[n], FRAME)
            for point in points[n]:
                x, y = point[0], point[1]
                point[2] = -base_height(frame.shape, x, y) - relief(frame, baked, x, y)

    return cast_tiles, lift_onto_skin


cast_tiles, lift_onto_skin = _entry_points(SOURCE_DIGEST)
