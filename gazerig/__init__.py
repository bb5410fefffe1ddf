"""3D gaze studies on synthetic infrared eye images."""

from importlib import import_module
from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gazerig.studies.evaluating import evaluate
    from gazerig.studies.running import read_study, run_study
    from gazerig.trackers.tracker import Tracker

__all__ = ["Tracker", "evaluate", "read_study", "run_study"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """These take seconds to import, so that is done only when one is asked for."""
    if name not in __all__:
        raise AttributeError(f"module 'gazerig' has no attribute {name!r}")
    module = {"Tracker": "trackers.tracker", "evaluate": "studies.evaluating"}.get(
        name, "studies.running"
    )
    return getattr(import_module(f"gazerig.{module}"), name)
