"""What a tracker that the user brings settles: its network, its calibration, who may test it."""

import inspect
from collections.abc import Iterable

from gazerig.common.digests import remembered
from gazerig.common.errors import InputError
from gazerig.common.own_code import load_traced
from gazerig.common.words import listed
from gazerig.studies.plan.run import Data
from gazerig.studies.plan.schema import StudyFile
from gazerig.trackers.config import TrackerKind
from gazerig.train3d.config import Calibration, Network
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.identity import Known


def with_own_parts(settings: StudyFile) -> StudyFile:
    tracker = settings.tracker
    if tracker.model:
        network, _ = _read_model(tracker.model)
        for key, path in network.own_code.items():
            if settings.network.own_code.get(key) != path:
                problem = f"needs the code in {path}; if you trust that, name it as {key}"
                raise InputError(problem, key="tracker.model")
        tracker.check(network, settings.calibration, settings.viewing)
        return settings.model_copy(update={"network": network})
    for key, path in tracker.own_code.items():
        own, _ = load_traced(key, path)
        if not hasattr(own, "predict_batch") and (inspect.isclass(own) or not callable(own)):
            raise InputError(f"{path} is no function, and has no method predict_batch", key=key)
        if not hasattr(own, "calibrate"):
            return settings.model_copy(update={"calibration": Calibration(points=0)})
    return settings


def model_notes(tracker: TrackerKind, tests: Iterable[Data]) -> list[str]:
    if tracker.model and not _read_model(tracker.model)[1] and any(data.folder for data in tests):
        return [f"tracker.model: {tracker.model} does not say who trained it; test it on others"]
    return []


def check_testable(data: Recorded, tracker: TrackerKind) -> None:
    rows, recordings = data.test_rows(), data.open()
    has_points = all(f"left_{name}_x_px" in recordings.table for name in ("pupil", "glint0"))
    if tracker.is_given_points and not has_points:
        problem = f"{data.folder} does not say where the pupils and glints are"
        raise InputError(problem, key="tracker.features", fix='use "measured"')
    known = _read_model(tracker.model)[1] if tracker.model else None
    if known and (names := known.among(recordings, rows)):
        raise InputError(
            f"was trained on test people of {data.folder} ({listed(names, 3)})",
            key="tracker.model",
            fix="test on others, or mark them test in the column split and train again",
        )


@remembered()
def _read_model(path: str) -> tuple[Network, Known | None]:
    from gazerig.train3d.model_file import read_settings  # it needs torch, unlike most plans

    try:
        return read_settings(path)
    except InputError as error:
        raise error.under("tracker.model: ") from None
