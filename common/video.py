"""Reading a video file, frame by frame."""

from collections.abc import Iterator
from contextlib import contextmanager
from dataclasses import dataclass
from pathlib import Path
from typing import NamedTuple

import av
import numpy as np
from av.container import InputContainer
from av.video.reformatter import VideoReformatter

from gazerig.common.errors import InputError
from gazerig.common.images import MAX_IMAGE_PIXELS, TOO_LARGE

SLACK_FRAMES = 1.5
"""By which a whole video may fall short of the length that it states."""


class Still(NamedTuple):
    image: np.ndarray
    """RGB, and upright as a player shows it."""
    time_s: float
    """From the first frame; NaN if the file does not say."""


@dataclass
class Video:
    path: Path
    is_cut_off: bool = False
    """Known once it has been read to its end."""

    @property
    def stated_frames(self) -> int:
        """0 if it states none."""
        with self._opened() as container:
            rate = container.streams.video[0].guessed_rate or 0
            return round(_stated_s(container) * rate)

    def __iter__(self) -> Iterator[Still]:
        first_s, converter = None, VideoReformatter()
        with self._opened() as container:
            for frame in self._frames(container):
                time_s = np.nan if frame.time is None else frame.time
                first_s = time_s if first_s is None else first_s
                rgb = converter.reformat(frame, format="rgb24").to_ndarray()
                image = np.rot90(rgb, round(frame.rotation / 90))
                yield Still(np.ascontiguousarray(image), time_s - first_s)

    def _frames(self, container: InputContainer) -> Iterator[av.VideoFrame]:
        """Up to any damage: the frames after it would be built on pixels that are missing."""
        stream, start_s, end_s, step_s = container.streams.video[0], np.inf, 0.0, 0.0
        try:
            # The sound counts too, as the stated length is that of the longest stream.
            for packet in (each for each in container.demux() if each.size):
                if packet.is_corrupt:
                    self.is_cut_off = True
                    break
                if (stamp := packet.dts if packet.pts is None else packet.pts) is not None:
                    unit_s, length = float(packet.time_base or 0), packet.duration or 0
                    start_s = min(start_s, stamp * unit_s)
                    end_s = max(end_s, (stamp + length) * unit_s)
                if packet.stream is stream:
                    step_s = 1 / float(stream.guessed_rate or 1)
                    yield from stream.decode(packet)
        except av.FFmpegError:
            self.is_cut_off = True
        yield from stream.decode()
        reached_s = end_s - min(start_s, 0) + SLACK_FRAMES * step_s
        self.is_cut_off |= reached_s < _stated_s(container)

    @contextmanager
    def _opened(self) -> Iterator[InputContainer]:
        # With no protocol allowed, a playlist cannot have other files or addresses opened.
        options = {"protocol_whitelist": "none"}
        try:
            with self.path.open("rb") as file, av.open(file, "r", options=options) as container:
                if not container.streams.video:
                    raise InputError(f"{self.path}: holds no video")
                stream = container.streams.video[0]
                if stream.cctx.width * stream.cctx.height > MAX_IMAGE_PIXELS:
                    raise InputError(TOO_LARGE, file=self.path)
                yield container
        except av.FFmpegError:
            raise InputError(
                f"{self.path}: not a video that can be read",
                fix="if it is an MP4 or MOV whose recording was cut off, its index is missing, "
                "and a repair tool must rebuild that",
            ) from None


def _stated_s(container: InputContainer) -> float:
    """An AVI's length is worked out from its size, but its count of frames is as written."""
    stream = container.streams.video[0]
    counted_s = stream.frames / stream.average_rate if stream.average_rate else 0
    return max((container.duration or 0) / av.time_base, float(counted_s))
