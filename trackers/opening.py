"""The one place that turns `tracker.kind` into a method."""

from gazerig.trackers.config import TrackerKind
from gazerig.trackers.features import EyeModelMethod, RegressionMethod
from gazerig.trackers.network import NetworkMethod
from gazerig.trackers.own import OwnMethod
from gazerig.trackers.protocol import Method
from gazerig.train3d.config import CalibrationMethod
from gazerig.train3d.network import GazeNetwork


def open_method(
    tracker: TrackerKind, network: GazeNetwork | None, method: CalibrationMethod
) -> Method:
    if network:
        return NetworkMethod(network, method)
    if tracker.kind == "regression":
        return RegressionMethod(tracker.features, tracker.degree)
    if tracker.kind == "eye-model":
        return EyeModelMethod(tracker.features)
    return OwnMethod(tracker.kind)
