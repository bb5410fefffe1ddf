"""The network of Lindén et al., as a study tests it."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial

from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.adapters import Adapter, network_adapter
from gazerig.trackers.protocol import Method, Watcher
from gazerig.train3d.calibration import calibrate_network, encode, track_with
from gazerig.train3d.config import CalibrationMethod
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.sources.source import Shown, Track


@dataclass(frozen=True)
class NetworkMethod(Method):
    network: GazeNetwork
    correction: CalibrationMethod = "parameters"
    together = True

    def calibrate(self, shown: Shown) -> Track:
        return calibrate_network(self.network.eval(), self.correction, shown)

    def adapt(self, watcher: Watcher) -> tuple[Adapter, Callable[[FloatArray], Track]]:
        adapter = network_adapter(encode(self.network.eval(), watcher.footage), watcher.angles)
        return adapter, lambda flat: partial(track_with, self.network, flat.reshape(1, 2, -1))
