"""3D gaze studies on synthetic infrared eye images."""

from typing import TYPE_CHECKING, Any

if TYPE_CHECKING:
    from gazerig.train3d.tracker import Tracker

__all__ = ["Tracker"]
__version__ = "0.1.0"


def __getattr__(name: str) -> Any:
    """`Tracker` needs torch, so it is imported only when it is asked for."""
    if name != "Tracker":
        raise AttributeError(f"module 'gazerig' has no attribute {name!r}")
    from gazerig.train3d.tracker import Tracker

    return Tracker
