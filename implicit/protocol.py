"""The test of section 6 of Wang et al.: each person views pictures, and then fixates targets."""

from collections.abc import Callable
from dataclasses import replace
from typing import NamedTuple

import numpy as np
import pandas as pd

from gazerig.geometry.pccr import EyeModel, Regression
from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.adapters import (
    Adapter,
    eye_model_adapter,
    network_adapter,
    regression_adapter,
)
from gazerig.implicit.config import Viewing
from gazerig.implicit.fitting import UndeterminedError, fit_implicitly
from gazerig.implicit.library import viewings_of
from gazerig.implicit.maps.grids import as_rgb, resized
from gazerig.implicit.replay import Replay
from gazerig.implicit.viewed import Viewed
from gazerig.synth import Scene
from gazerig.synth.images import read_image
from gazerig.synth.poses import draw_poses
from gazerig.train3d.config import TrackerKind
from gazerig.train3d.evaluation import error_table
from gazerig.train3d.examples import Source
from gazerig.train3d.feature_trackers import fitted_model, population_seen, see, tracked_by
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.protocol import Tracked, encode, tracked_network

PICTURES_KEPT, THUMBNAIL_PX = 3, 240


class Subject(NamedTuple):
    """One person before one tracker."""

    adapter: Adapter
    test: Callable[[FloatArray], Tracked]
    """From the fitted parameters."""


def evaluate_implicit(
    tracker: TrackerKind,
    network: GazeNetwork | None,
    viewing: Viewing,
    scene: Scene,
    count: int,
    seed: int,
) -> tuple[pd.DataFrame, dict[str, np.ndarray]]:
    """The errors, and the first person's pictures and gaze.

    Whoever cannot be fitted gets the average parameters, so that every arm tests the same people.
    """
    tables, example, each = [], dict[str, np.ndarray](), scene.people.frames_each
    for person, first in enumerate(range(0, count, each)):
        replay, indices = (
            Replay.of(viewing, scene, seed, person),
            range(first, min(first + each, count)),
        )
        viewed = replay.viewed(viewing)
        if network:
            adapter, test = _network(network, replay, scene, indices, seed)
        else:
            adapter, test = _features(tracker, viewing, replay, viewed, scene, indices, seed)
        try:
            parameters, refusal = _fit(adapter, viewed, viewing), ""
        except UndeterminedError as error:
            parameters, refusal = adapter.prior.mean, str(error).partition(";")[0]
        if refusal and not network:
            tracked = tracked_by(fitted_model(tracker, scene, None), tracker, scene, indices, seed)
        else:
            tracked = test(parameters)
        table = error_table([tracked])
        tables.append(table.assign(observer=replay.observer, refusal=refusal))
        example = example or _example(viewing, replay, viewed, adapter, parameters)
    return pd.concat(tables, ignore_index=True), example


def _fit(adapter: Adapter, viewed: Viewed, viewing: Viewing) -> FloatArray:
    used = replace(viewed, picture=viewed.picture[: viewing.frames])
    return fit_implicitly(
        lambda flat: adapter.gaze_deg(flat)[: viewing.frames],
        adapter.prior,
        used,
        viewing.objective,
    )


def _network(
    network: GazeNetwork, replay: Replay, scene: Scene, indices: range, seed: int
) -> Subject:
    source = Source(scene, seed, "test", network.config.crop_sizes, network.mean_calibration.device)
    frames = encode(network, replace(source, scene=replay.scene), np.array(replay.indices), 1)

    def test(flat: FloatArray) -> Tracked:
        tested, parameters = encode(network, source, np.array(indices), 1), flat.reshape(1, 2, -1)
        return tracked_network(
            draw_poses(scene, indices, seed, "test"), tested, tested.rays(parameters), parameters
        )

    return Subject(network_adapter(frames, replay.angles), test)


def _features(
    tracker: TrackerKind,
    viewing: Viewing,
    replay: Replay,
    viewed: Viewed,
    scene: Scene,
    indices: range,
    seed: int,
) -> Subject:
    seen = see(tracker.features, replay.scene, replay.indices, seed)
    lights_mm, angles = np.array(scene.rig.lights_mm, float), replay.angles
    if tracker.kind == "eye-model":
        return Subject(
            eye_model_adapter(seen.features, scene.people, lights_mm, angles, viewing.objective),
            lambda flat: tracked_by(
                EyeModel(lights_mm, flat.reshape(1, 2, -1)), tracker, scene, indices, seed
            ),
        )
    population = None
    if viewing.population:
        others = population_seen(scene)
        population = Regression.fit(
            others.vector_px.mean(axis=1), angles.of_points(others.target_mm[:, 0])
        ).coefficients
        population = population[np.isfinite(population).all(axis=(1, 2))]
    vector_px = seen.vector_px[0].mean(axis=0)
    used = replace(viewed, picture=viewed.picture[: viewing.frames])
    adapter = regression_adapter(vector_px, used, population)

    def test(flat: FloatArray) -> Tracked:
        # Where both eyes together looked now serves each eye as its targets.
        points_mm = angles.points_mm(adapter.gaze_deg(flat)[: viewing.frames, 0])
        fitted = Regression.fit(
            seen.vector_px[:, :, : viewing.frames] + 0 * points_mm[:, :2], np.nan_to_num(points_mm)
        )
        return tracked_by(fitted, tracker, scene, indices, seed)

    return Subject(adapter, test)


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
