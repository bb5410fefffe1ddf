"""One run: an arm and a seed, with every setting resolved."""

import hashlib
from collections.abc import Iterable
from functools import cached_property

from pydantic import Field, TypeAdapter

from gazerig.common.digests import digest_of
from gazerig.common.settings import Settings, Table
from gazerig.implicit.config import Viewing
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.plan.arms import folder_name
from gazerig.synth.scene import Scene
from gazerig.trackers.config import TrackerKind
from gazerig.train3d.config import Calibration, Network, Testing, Training
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.scenes import Rendered

FRAME_SAMPLES = 50
"""A test frame, with its share of calibration, takes about as long as so many training samples."""
Data = Recorded | Rendered
PASSING = {"pupil_diameter_mm", "lid_jitter_mm", "blinks", "spectacles"}
"""The keys of `people` that leave them the same people."""


class Run(Settings):
    """Everything that decides the numbers of one training and its tests."""

    arm: str
    seed: int
    data: Data
    network: Network
    train: Training
    calibration: Calibration
    tracker: TrackerKind
    viewing: Viewing | None = None
    """Only for calibration without targets."""
    test: Testing
    test_data: dict[str, Data]
    calibration_keys: dict[str, Table] = Field(default_factory=dict)
    """For each test set, the scene keys under which its people calibrate."""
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
        return self.data.left_out

    @property
    def name(self) -> str:
        return run_name(self.arm, self.seed, self.left_out)

    @property
    def trains(self) -> bool:
        return self.tracker.trains

    @property
    def calibrates(self) -> bool:
        has_parameters = not self.tracker.is_network or self.network.calibration_parameters
        is_fixed = self.calibration.method == "parameters" and not has_parameters
        return bool(self.viewing or (self.calibration.targets and not is_fixed))

    @property
    def targets_shown(self) -> Calibration:
        return self.calibration if self.calibrates and not self.viewing else Calibration(points=0)

    def calibrated_in(self, test_set: str) -> Data:
        """The main set's conditions, for this set's people. Format 1 calibrated in each set."""
        own, main = self.test_data[test_set], self.test_data[MAIN_TEST_SET]
        keys = self.calibration_keys.get(test_set)
        place = main if keys is not None and type(own) is type(main) else own
        if isinstance(place, Recorded) or isinstance(own, Recorded):
            return place
        # Past every test's, so that no pose is seen twice.
        recording = max(d.people.recording for d in self.test_data.values() if isinstance(d, Scene))
        people = own.people.model_dump(exclude={*PASSING, "frames_each"}) | {"recording": recording}
        place = place.changed({"people": people})
        if self.targets_shown.targets:
            return self.calibration.scene(place, keys or {})
        return place.changed(keys or {})

    @property
    def work(self) -> int:
        """In samples, for showing progress."""
        return self.train.samples if self.trains else FRAME_SAMPLES * self.test.samples

    @cached_property
    def job(self) -> str:
        """Runs that are equal in this share a trained network, or else their measured frames."""
        trained = (self.seed, self.data, self.network, self.train, self.files, self.code)
        tested = (self.tracker.features, self.tracker.model, self.tracker.own_code, self.test_data)
        shared = trained if self.trains else tested
        return hashlib.sha256(_JSON.dump_json(shared)).hexdigest()[:16]

    @cached_property
    def pictures(self) -> str:
        """Trainings that are equal in this are likely to see the very same images.

        A wrong guess costs only time. A user's own code is kept apart, as it may crash.
        """
        if not self.trains or self.network.own_code or isinstance(self.data, Recorded):
            return self.job
        scene, train = self.data.table(), self.train
        del scene["collection"]["iris_label_error_px"]
        if self.data.targets.layout != "screen" and not self.data.targets.shared:
            del scene["targets"]["depths_mm"]  # each eye's direction is drawn before its depth
        order = (train.samples, train.people, train.batch_size, train.jitter)
        shared = (self.seed, scene, self.network.crop_sizes, order, train.device, train.threads)
        return digest_of(_JSON.dump_json(shared))


_JSON = TypeAdapter(tuple[object, ...])


def by_job(runs: Iterable[Run]) -> dict[str, list[Run]]:
    jobs: dict[str, list[Run]] = {}
    for run in runs:
        jobs.setdefault(run.job, []).append(run)
    return jobs


def run_name(arm: str, seed: int, left_out: str | None = None) -> str:
    fold = "" if left_out is None else f"-{folder_name(left_out)}"
    return f"{folder_name(arm)}-seed{seed}{fold}"
