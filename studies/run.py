"""One run: an arm and a seed, with every setting resolved."""

import hashlib
from functools import cached_property

from pydantic import Field, TypeAdapter

from gazerig.implicit.config import Viewing
from gazerig.studies.arms import folder_name
from gazerig.synth.scene import Scene
from gazerig.synth.settings import Settings, Table
from gazerig.train3d.config import Calibration, Network, Testing, TrackerKind, Training
from gazerig.train3d.recorded.selection import Recorded

FRAME_SAMPLES = 50
"""A test frame, with its share of calibration, takes about as long as so many training samples."""


class Run(Settings):
    """Everything that decides the numbers of one training and its tests."""

    arm: str
    seed: int
    data: Recorded | Scene
    network: Network
    train: Training
    calibration: Calibration
    tracker: TrackerKind
    viewing: Viewing | None = None
    """Only for calibration without targets."""
    test: Testing
    test_data: dict[str, Recorded | Scene]
    files: dict[str, str]
    """Digests of the files that the training reads."""
    test_files: dict[str, str]
    code: dict[str, str] = Field(default_factory=dict)
    """Digests of gazerig's own, by subpackage. Version 0.1.0 kept none."""

    def settings(self) -> Table:
        """Without the arm's name and the digests."""
        return self.model_dump(
            mode="json", exclude_none=True, exclude={"arm", "files", "test_files", "code"}
        )

    @property
    def left_out(self) -> str | None:
        return self.data.left_out if isinstance(self.data, Recorded) else None

    @property
    def name(self) -> str:
        return run_name(self.arm, self.seed, self.left_out)

    @property
    def trains(self) -> bool:
        return self.tracker.kind == "network"

    @property
    def calibrates(self) -> bool:
        if self.viewing:
            return True
        return (
            self.calibration.applies_to(self.network)
            if self.trains
            else self.calibration.points > 0
        )

    @property
    def work(self) -> int:
        """In samples, for showing progress."""
        return self.train.samples if self.trains else FRAME_SAMPLES * self.test.samples

    @cached_property
    def job(self) -> str:
        """Runs that are equal in this share a trained network, or else their measured frames."""
        trained = (self.seed, self.data, self.network, self.train, self.files, self.code)
        shared = trained if self.trains else (self.tracker.features, self.test_data)
        return hashlib.sha256(_JSON.dump_json(shared)).hexdigest()[:16]


_JSON = TypeAdapter(tuple[object, ...])


def run_name(arm: str, seed: int, left_out: str | None = None) -> str:
    fold = "" if left_out is None else f"-{folder_name(left_out)}"
    return f"{folder_name(arm)}-seed{seed}{fold}"
