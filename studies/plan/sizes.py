"""Refusing a study whose tests are too small to compare arms, or too large to read back."""

from collections.abc import Sequence

from gazerig.common.errors import InputError
from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.plan.run import Data, Run
from gazerig.train3d.sources.datasets import LEAST_TEST_PEOPLE

USUAL_TEST_PEOPLE = 40
MOST_TEST_FRAMES = 100_000_000
"""The report holds every run's errors, at about 300 bytes a frame."""


def check_test_people(runs: Sequence[Run]) -> None:
    counts: dict[tuple[str, str], int] = {}
    first = [run for run in runs if run.seed == 0]
    for run in first:
        for name, data in run.test_data.items():
            counts[run.arm, name] = (
                counts.get((run.arm, name), 0) + data.test_size(run.test.samples)[1]
            )
    for run in first:
        for name, data in run.test_data.items():
            if (count := counts[run.arm, name]) < LEAST_TEST_PEOPLE:
                key = "test" if name == MAIN_TEST_SET else f"test.sets.{name}"
                raise InputError(
                    f"{key}: arms are compared on {LEAST_TEST_PEOPLE} test people or more, and "
                    f"this has {count}; {_more_people(run, data, key)}"
                )


def check_test_frames(runs: Sequence[Run]) -> None:
    frames = sum(
        data.test_size(run.test.samples)[0] for run in runs for data in run.test_data.values()
    )
    if frames > MOST_TEST_FRAMES:
        raise InputError(
            f"test.samples: a study tests at most {MOST_TEST_FRAMES:,} frames in all, and this "
            f"has {frames:,}; lower it, or use fewer seeds, arms or test sets"
        )


def _more_people(run: Run, data: Data, key: str) -> str:
    if not data.folder:
        return f"raise test.samples, or lower {key}.people.frames_each"
    if run.test.samples < LEAST_TEST_PEOPLE:
        return "raise test.samples"
    return "record or mark more people for the test, set test.leave_one_out, or run one arm"
