"""Refusing a study whose tests are too small to compare arms, or too large to read back."""

from collections.abc import Sequence

from gazerig.studies.metrics import MAIN_TEST_SET
from gazerig.studies.run import Run
from gazerig.synth.digests import remembered
from gazerig.synth.scene import Scene
from gazerig.synth.settings import InputError
from gazerig.train3d.recorded.identity import individuals
from gazerig.train3d.recorded.selection import LEAST_TEST_PEOPLE, Recorded

USUAL_TEST_PEOPLE = 40
MOST_TEST_FRAMES = 100_000_000
"""The report holds every run's errors, at about 300 bytes a frame."""


def check_test_people(runs: Sequence[Run]) -> None:
    counts: dict[tuple[str, str], int] = {}
    first = [run for run in runs if run.seed == 0]
    for run in first:
        for name, data in run.test_data.items():
            counts[run.arm, name] = counts.get((run.arm, name), 0) + _people(run, data)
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
        run.test.samples if isinstance(data, Scene) else min(run.test.samples, _tested(data)[0])
        for run in runs
        for data in run.test_data.values()
    )
    if frames > MOST_TEST_FRAMES:
        raise InputError(
            f"test.samples: a study tests at most {MOST_TEST_FRAMES:,} frames in all, and this "
            f"has {frames:,}; lower it, or use fewer seeds, arms or test sets"
        )


def _people(run: Run, data: Scene | Recorded) -> int:
    if isinstance(data, Scene):
        return -(-run.test.samples // data.people.frames_each)
    return min(_tested(data)[1], run.test.samples)


def _more_people(run: Run, data: Scene | Recorded, key: str) -> str:
    if isinstance(data, Scene):
        return f"raise test.samples, or lower {key}.people.frames_each"
    if run.test.samples < LEAST_TEST_PEOPLE:
        return "raise test.samples"
    return "record or mark more people for the test, set test.leave_one_out, or run one arm"


@remembered()
def _tested(data: Recorded) -> tuple[int, int]:
    """The numbers of frames and of people."""
    rows = data.test_rows()
    return len(rows), individuals(data.folder).iloc[rows].nunique()
