"""The work of one GPU thread. It imports no CUDA, so that the CPU can check it."""

from gazerig.synth.kernel.compiler import Bytes, Floats, inline, unpack
from gazerig.synth.kernel.face import Baked
from gazerig.synth.kernel.records import FRAME, VIEWPORT
from gazerig.synth.kernel.sensor import read_out
from gazerig.synth.kernel.stages import shade_tile
from gazerig.synth.kernel.surface import trace_face
from gazerig.synth.kernel.tile import Tile


@inline
def cast_pixel(
    frames: Floats,
    baked: Baked,
    lights: Floats,
    views: Floats,
    pixels: Floats,
    index: int,
    tile: Tile,
    image: Bytes,
    parts: Bytes,
    distance_mm: Floats,
) -> None:
    """Draw the pixel at a flat index into the frames, views and pixels."""
    picture, i = index // pixels.shape[2], index % pixels.shape[2]
    n, v = picture // views.shape[1], picture % views.shape[1]
    frame, view = unpack(frames[n], FRAME), unpack(views[n, v], VIEWPORT)
    us, vs = pixels[n % len(pixels), 0], pixels[n % len(pixels), 1]
    tile.search[0, 0] = 0.0
    trace_face(frame, baked, view, lights[n, 0], us[i : i + 1], vs[i : i + 1], tile, False)
    shade_tile(frame, baked, view, lights[n], 1, tile)
    values = image[n, v][len(tile.tone) * i : len(tile.tone) * (i + 1)]
    outputs = values, parts[n, v][i : i + 1], distance_mm[n, v][i : i + 1]
    read_out(frame, view, tile, i, *outputs)
