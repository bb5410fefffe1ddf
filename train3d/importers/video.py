"""A video or a folder of frames, with the eye points that a model finds in it."""

from collections.abc import Callable, Iterator
from pathlib import Path

import numpy as np

from gazerig.common.digests import files_digest
from gazerig.common.errors import InputError
from gazerig.common.folders import write_whole
from gazerig.common.images import encode_png, read_image_bytes
from gazerig.synth.recordings import DETECTIONS
from gazerig.synth.recordings.clips import Clip
from gazerig.synth.scene.camera_file import camera_text
from gazerig.synth.scene.stored import SCREEN
from gazerig.train3d.finder.following import NOWHERE, Follower
from gazerig.train3d.frames import grey_frame
from gazerig.train3d.importers.writer import (
    Dropped,
    Frame,
    ImageFile,
    Imported,
    Portion,
    check_outside,
    dropped_for,
    write_import,
)
from gazerig.train3d.model_file import Model
from gazerig.train3d.sight.judging import UnseenError


def import_clip(
    clip: Clip, model: Model, out: Path, on_progress: Callable[[int], None] = lambda frames: None
) -> Imported:
    """A frame in which no eyes are found keeps its row, with empty eye points."""
    check_outside(clip.path, out)
    follower, camera = (
        Follower(model.needed_finder()),
        camera_text(clip.camera, clip.camera.distortion),
    )

    def frames() -> Iterator[Frame | Dropped]:
        for number, (frame, time_s) in enumerate(clip.stills()):
            on_progress(number)
            try:
                points_px = follower.find(grey_frame(frame), clip.camera)
            except UnseenError:
                points_px = NOWHERE.points_px
            except InputError as error:
                yield dropped_for(frame.name if isinstance(frame, Path) else str(number), error)
                continue
            row = {"image": _file(frame), "frame": number, "time_s": time_s}
            yield row | dict(zip(DETECTIONS, points_px.ravel().round(3), strict=True))

    screen = clip.screen and clip.screen_path.read_bytes()
    identity = f"{files_digest(clip.images or [clip.path])} {model.digest} {camera}"
    imported = write_import("video", [Portion(identity, frames, camera)], out)
    if screen and not (out / SCREEN).exists():
        write_whole(out / SCREEN, screen)
    return imported


def _file(frame: np.ndarray | Path) -> ImageFile:
    if isinstance(frame, Path):
        return ImageFile(frame.suffix.lower(), read_image_bytes(frame))
    return ImageFile(".png", encode_png(frame))
