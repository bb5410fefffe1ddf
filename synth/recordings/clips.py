"""A video, or a folder of its frames: footage with a camera but no table."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, field
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gazerig.common.errors import InputError
from gazerig.common.folders import MARKER
from gazerig.common.images import image_size_px
from gazerig.common.video import Video
from gazerig.common.words import counted
from gazerig.geometry import Camera, Screen
from gazerig.synth.recordings import LABELS, Capture
from gazerig.synth.recordings.frame_checks import is_off_centre
from gazerig.synth.scene.camera_file import find_camera_file, read_whole_camera
from gazerig.synth.scene.stored import SCREEN
from gazerig.synth.screen_file import read_screen

IMAGE_SUFFIXES = {".png", ".jpg", ".jpeg", ".bmp", ".tif", ".tiff", ".pgm", ".ppm", ".webp"}


def is_dataset(path: Path) -> bool:
    """Rather than a clip."""
    return (path / LABELS).exists() or (path / MARKER).exists()


@dataclass
class Clip:
    path: Path
    camera: Camera
    video: Video | None
    images: list[Path]
    """In the order of their numbers, if it is a folder."""
    times_s: list[float] = field(default_factory=list)
    """Of each frame, once they have all been read."""

    @classmethod
    def open(cls, path: str | Path, camera_file: str | Path | None) -> Self:
        path = Path(path)
        if not path.exists():
            raise InputError(f"{path}: no such file or folder")
        images = _images_in(path) if path.is_dir() else []
        camera_file = camera_file or (find_camera_file(path, ()) if images else None)
        if camera_file is None:
            raise InputError(
                f"--camera: is needed, as {path} is not a dataset with a {LABELS}; "
                "name the camera's calibration file"
            )
        video = None if images else Video(path)
        return cls(path, _camera(camera_file, _size_px(video, images)), video, images)

    @property
    def stated_frames(self) -> int:
        return self.video.stated_frames if self.video else len(self.images)

    @property
    def screen_path(self) -> Path:
        return (self.path.parent if self.video else self.path) / SCREEN

    @cached_property
    def screen(self) -> Screen | None:
        return read_screen(self.screen_path) if self.screen_path.exists() else None

    def stills(self) -> Iterator[tuple[np.ndarray | Path, float]]:
        """Each frame, and its time."""
        times_s = []
        for frame, time_s in self.video or ((image, np.nan) for image in self.images):
            times_s.append(time_s)
            yield frame, time_s
        self.times_s = times_s

    def captures(self) -> Iterator[Capture]:
        return (Capture(frame, None, self.camera) for frame, _ in self.stills())

    def frame_names(self) -> pd.DataFrame:
        """The columns that say which frame a row is, once they have been read."""
        names = {} if self.video else {"image": [image.name for image in self.images]}
        return pd.DataFrame(names | {"frame": range(len(self.times_s)), "time_s": self.times_s})

    @property
    def caution(self) -> str:
        """Once it has been read."""
        if not (self.video and self.video.is_cut_off):
            return ""
        count = counted(len(self.times_s), "frame")
        return f"{self.path} is cut off or damaged; the {count} before that can be read"


def _images_in(folder: Path) -> list[Path]:
    def numbered(path: Path) -> list[str | int]:
        """So that frame2 comes before frame10."""
        parts = re.split(r"([0-9]+)", path.name.casefold())
        return [int(part) if place % 2 else part for place, part in enumerate(parts)]

    shown = (path for path in sorted(folder.iterdir()) if not path.name.startswith("."))
    if images := sorted((p for p in shown if p.suffix.lower() in IMAGE_SUFFIXES), key=numbered):
        return images
    raise InputError(f"{folder}: has neither a {LABELS} nor images; name a dataset, or a video")


def _size_px(video: Video | None, images: list[Path]) -> tuple[int, int]:
    """Of the first frame that can be read."""
    for image, _ in video or ():
        return image.shape[1], image.shape[0]
    failure = InputError(f"{video and video.path}: has no frame that can be read")
    for path in images:
        try:
            return image_size_px(path)
        except InputError as error:
            failure = error
    raise failure


def _camera(file: str | Path, size_px: tuple[int, int]) -> Camera:
    intrinsics_px, distortion, stated_px = read_whole_camera(file)
    frames = "{}×{} px".format(*size_px)
    if stated_px not in (None, size_px):
        raise InputError(
            "--camera: {} is for frames of {}×{} px, but these are {}; calibrate the camera at "
            "that size, or scale its matrix".format(file, *stated_px or (), frames)
        )
    if not stated_px and is_off_centre(intrinsics_px[2:], size_px):
        raise InputError(
            f"--camera: the principal point in {file} is far from the middle of these {frames} "
            "frames; if they were resized, scale its matrix, and if not, add image_width and "
            "image_height"
        )
    return Camera(intrinsics_px[:2], intrinsics_px[2:], distortion, size_px)
