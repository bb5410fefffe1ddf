"""One person's calibration, and its file."""

import statistics
from collections.abc import Sequence
from pathlib import Path
from typing import Literal, Self

import numpy as np

from gazerig.common.errors import InputError
from gazerig.common.folders import write_whole
from gazerig.common.settings import Settings
from gazerig.geometry import Camera
from gazerig.synth.recordings import Recordings
from gazerig.synth.recordings.person_names import one_spelling

STAMP = '"gazerig-calibration-'
POOR_FIT_DEG = 3


class TargetResidual(Settings):
    """The median error, after calibration, over the frames of one target."""

    target_mm: tuple[float, ...]
    frames: int
    left_deg: float | None
    """None if the eye was not seen."""
    right_deg: float | None

    @property
    def worse_deg(self) -> float:
        return max(self.left_deg or 0, self.right_deg or 0)


class Framing(Settings):
    """A size of frame that was calibrated on, and its camera."""

    frame_px: tuple[int, int]
    focal_px: float
    centre_px: tuple[float, float]


def resizing_error(
    framings: Sequence[Framing], frame_px: tuple[int, int], camera: Camera
) -> InputError | None:
    """For a frame with the calibration's camera, but not its size."""
    if frame_px in [each.frame_px for each in framings]:
        return None
    for known in framings:
        same_window = camera.size_px is None or np.allclose(camera.centre_px, known.centre_px)
        if same_window and abs(camera.focal_px[0] / known.focal_px - 1) < 0.01:
            return InputError(
                "the frame is {}×{} px, but this camera's were {}×{} in calibration; if it was "
                "resized, scale the camera too".format(*frame_px, *known.frame_px)
            )
    return None


class PersonalCalibration(Settings):
    format: Literal["gazerig-calibration-1", "gazerig-calibration-2"] = "gazerig-calibration-2"
    model: str
    """A digest of the weights that it was fitted to."""
    person: str | None = None
    """As the dataset names them."""
    render_seed: int | None = None
    """Of a rendered dataset, whose people are other people with another seed."""
    parameters: tuple[list[float], list[float]]
    residuals: list[TargetResidual]
    """Empty after calibration without targets."""
    dropped: dict[int, str]
    framings: tuple[Framing, ...] = ()
    skin: str | None = None
    """The grain of the eyebrows and cheeks, by which mirrored frames are known."""

    @property
    def typical_residual_deg(self) -> float:
        return statistics.median(each.worse_deg for each in self.residuals)

    @property
    def is_poor(self) -> bool:
        """Only a file of format 1 can be: later ones were checked before they were written."""
        unchecked = self.format == "gazerig-calibration-1" and bool(self.residuals)
        return unchecked and self.typical_residual_deg > POOR_FIT_DEG

    @property
    def eyes_seen(self) -> np.ndarray:
        seen = [(each.left_deg is not None, each.right_deg is not None) for each in self.residuals]
        return np.any(seen or [(True, True)], axis=0)

    @property
    def whose(self) -> str:
        seed = "" if self.render_seed is None else f" (seed {self.render_seed})"
        return "an unnamed person's" if self.person is None else f"person {self.person}'s{seed}"

    def named_as(self, recordings: Recordings) -> Self:
        """After the one person in them."""
        person = next(iter(recordings.names), None)
        return self.model_copy(update={"person": person, "render_seed": recordings.seed})

    def is_of(self, recordings: Recordings, surely: bool = False) -> bool:
        """Whether they may show its person alone. `surely` takes no one unnamed on trust."""
        names, seeds = recordings.names, {self.render_seed, recordings.seed} - {None}
        if self.person is None or not names:
            return len(names) < 2 and not surely
        return len(seeds) < 2 and set(map(one_spelling, names)) == {one_spelling(self.person)}

    def save(self, path: str | Path) -> None:
        write_whole(Path(path), self.model_dump_json(indent=2))

    @classmethod
    def load(cls, path: str | Path) -> Self:
        try:
            return cls.model_validate_json(Path(path).read_bytes())
        except ValueError:
            raise InputError(f"{path}: not a calibration that this gazerig can read") from None
