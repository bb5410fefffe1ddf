"""The test of section 6 of Wang et al.: each person views pictures, and then fixates targets."""

from dataclasses import dataclass, field, replace

import numpy as np

from gazerig.common.images import read_image
from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.adapters import Adapter
from gazerig.implicit.config import Viewing
from gazerig.implicit.fitting import UndeterminedError, fit_implicitly
from gazerig.implicit.library import viewings_of
from gazerig.implicit.maps.grids import as_rgb, resized
from gazerig.implicit.replay import Replay
from gazerig.implicit.viewed import Viewed
from gazerig.trackers.protocol import Method, Watcher
from gazerig.train3d.sources.scene_frames import SceneFootage
from gazerig.train3d.sources.source import Columns, Footage, Shown, Track

PICTURES_KEPT, THUMBNAIL_PX = 3, 240


@dataclass
class ByViewing(Method):
    """Whoever cannot be fitted is tested uncalibrated, so that every arm tests the same people."""

    method: Method
    viewing: Viewing
    example: dict[str, np.ndarray] = field(default_factory=dict)
    """The first person's pictures and gaze."""

    def calibrate(self, shown: Shown) -> Track:
        viewing, seat = self.viewing, shown.footage
        assert isinstance(seat, SceneFootage)
        replay = Replay.of(viewing, seat.scene, seat.source.seed, seat.persons.start)
        footage = SceneFootage(replace(seat.source, scene=replay.scene), replay.indices)
        viewed = replay.viewed(viewing)
        used = replace(viewed, picture=viewed.picture[: viewing.frames])
        adapter, tracker = self.method.adapt(
            Watcher(footage, seat.scene, used, viewing, replay.angles)
        )

        def gaze_deg(flat: FloatArray) -> FloatArray:
            return adapter.gaze_deg(flat)[: viewing.frames]

        try:
            parameters = fit_implicitly(gaze_deg, adapter.prior, used, viewing.objective)
            tracked, refusal = tracker(parameters), ""
        except UndeterminedError as error:
            parameters = adapter.prior.mean
            tracked, refusal = self.method.calibrate(shown), error.problem
        self.example = self.example or _example(viewing, replay, viewed, adapter, parameters)
        notes = {"observer": replay.observer, "refusal": refusal}
        return lambda test: tracked(test)._replace(notes=notes)

    def true_parameters(self, test: Footage, target_mm: FloatArray) -> Columns:
        return self.method.true_parameters(test, target_mm)


def _example(
    viewing: Viewing, replay: Replay, viewed: Viewed, adapter: Adapter, parameters: FloatArray
) -> dict[str, np.ndarray]:
    images = [
        as_rgb(read_image(viewings_of(viewing).images[name]))
        for name in replay.pictures[:PICTURES_KEPT]
    ]
    frames = viewed.picture < PICTURES_KEPT
    return {
        **{
            f"image{n}": resized(image, THUMBNAIL_PX / max(image.shape))
            for n, image in enumerate(images)
        },
        "maps": viewed.maps[:PICTURES_KEPT],
        "sizes_deg": viewed.sizes_deg[:PICTURES_KEPT],
        "picture": viewed.picture[frames],
        "true_deg": replay.gaze_deg[frames],
        "before_deg": adapter.gaze_deg(adapter.prior.mean)[frames],
        "after_deg": adapter.gaze_deg(parameters)[frames],
    }
