"""What every tracker does in a study."""

from collections.abc import Callable
from typing import NamedTuple

import numpy as np

from gazerig.geometry.normalisation import normalise_rays, rough_origins_mm
from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.adapters import Adapter
from gazerig.implicit.config import Viewing
from gazerig.implicit.fitting import Angles
from gazerig.implicit.viewed import Viewed
from gazerig.synth import Scene
from gazerig.train3d.sources.source import Columns, Footage, Shown, Track


class Watcher(NamedTuple):
    """One person who looks at pictures."""

    footage: Footage
    scene: Scene
    """Where they sit."""
    viewed: Viewed
    """The frames that may be used."""
    viewing: Viewing
    angles: Angles


class Method:
    """It is given footage, which may be a scene's or a dataset's, and never the truth."""

    together = False
    """Whether one footage may hold several people."""

    def calibrate(self, shown: Shown) -> Track:
        raise NotImplementedError

    def adapt(self, watcher: Watcher) -> tuple[Adapter, Callable[[FloatArray], Track]]:
        """For calibration by viewing: what to fit, and the tracker that a fit gives."""
        raise NotImplementedError

    def true_parameters(self, test: Footage, target_mm: FloatArray) -> Columns:
        """For the scorer, where the anatomy does not say what calibration should have found."""
        return {}


def rough_origin_mm(footage: Footage) -> FloatArray:
    if (scene := footage.scene) and scene.headset.eye:
        eyes_mm = scene.headset.nominal_eyes_mm(scene.rig)
        return np.broadcast_to(eyes_mm, (len(footage.detections_px()), 2, 3))
    views = normalise_rays(footage.unproject(footage.detections_px()))
    return rough_origins_mm(views.eyes.view_from_cam, views.rough_distance_mm)
