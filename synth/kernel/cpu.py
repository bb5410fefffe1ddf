"""The kernel's entry points on the CPU. They release the GIL, so that threads can share a batch."""

from collections.abc import Callable

import numpy as np
from numba import carray
from numpy.typing import NDArray

from gazerig.synth.kernel.compiler import (
    SOURCE_DIGEST,
    Floats,
    blank,
    entry_point,
    stack_floats,
    unpack,
)
from gazerig.synth.kernel.face import base_height, relief
from gazerig.synth.kernel.records import Frame, Viewport
from gazerig.synth.kernel.tile import (
    PART,
    ROWS,
    SEARCH,
    TONE,
    distance_to_camera,
    expose,
    shade_tile,
)

TILE_PIXELS = 256
TILE_FLOATS = ROWS * TILE_PIXELS
FRAME, VIEWPORT = blank(Frame), blank(Viewport)


def _entry_points(digest: str) -> tuple[Callable[..., None], ...]:
    @entry_point
    def cast(
        frames: Floats,
        lights: Floats,
        views: Floats,
        pixels: Floats,
        width: int,
        grey: NDArray[np.uint8],
        parts: NDArray[np.uint8],
        distance_mm: Floats,
    ) -> None:
        """Draw each view of each frame into `grey`, which is (frames, views, pixels).

        `pixels` is (1 or frames, 2, pixels), in rows of `width`. The last two outputs are skipped
        if they are empty.
        """
        _ = digest
        tile = carray(stack_floats(TILE_FLOATS), (ROWS, TILE_PIXELS))
        tile[:] = 1
        count, stride = pixels.shape[2], width * max(TILE_PIXELS // width, 1)
        for n, v in np.ndindex(views.shape[:2]):
            frame, view = unpack(frames[n], FRAME), unpack(views[n, v], VIEWPORT)
            us, vs = pixels[n % len(pixels), 0], pixels[n % len(pixels), 1]
            # Down one strip after another, so that each tile lies just below the last.
            for left in range(0, stride, TILE_PIXELS):
                tile[SEARCH] = 0
                for first in range(left, count, stride):
                    run = slice(first, first + min(TILE_PIXELS, stride - left))
                    shade_tile(frame, view, lights[n], us[run], vs[run], tile)
                    shown = grey[n, v][run]
                    for i in range(len(shown)):
                        shown[i] = expose(view, tile[TONE, i], first + i)
                    if parts.size:
                        for i in range(len(shown)):
                            parts[n, v, first + i] = tile[PART, i]
                            distance_mm[n, v, first + i] = distance_to_camera(frame, tile, i)

    @entry_point
    def lift_onto_skin(frames: Floats, points: Floats) -> None:
        """Fill in the z of (frames, points, 3) from their x and y."""
        _ = digest
        for n in range(len(frames)):
            frame = unpack(frames[n], FRAME)
            for point in points[n]:
                x, y = point[0], point[1]
                point[2] = -base_height(frame.shape, x, y) - relief(frame, x, y)

    return cast, lift_onto_skin


cast, lift_onto_skin = _entry_points(SOURCE_DIGEST)
