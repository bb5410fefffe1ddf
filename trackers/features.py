"""The pupil-glint trackers: section 5 of Wang et al."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import lru_cache, partial
from typing import NamedTuple

import numpy as np

from gazerig.common.errors import InputError
from gazerig.common.images import to_grey
from gazerig.geometry import unit
from gazerig.geometry.features import measure_eye
from gazerig.geometry.pccr import EyeFeatures, EyeModel, Regression, glint_centre, usual_glints
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.implicit.adapters import Adapter, eye_model_adapter, regression_adapter
from gazerig.synth import Scene
from gazerig.synth.people.anatomy import OUTWARD, average_eye
from gazerig.synth.scene.population import People
from gazerig.trackers.protocol import Method, Watcher, rough_origin_mm
from gazerig.train3d.calibration import by_eye, by_frame, rays_by_frame
from gazerig.train3d.config import Calibration
from gazerig.train3d.sources.scene_frames import SceneFootage, SceneSource
from gazerig.train3d.sources.source import Columns, Footage, Marks, Shown, Track, Tracked

POPULATION = 200
COEFFICIENTS = ("offset_x_mm", "offset_y_mm", "shear_x", "gain_y", "gain_x", "shear_y")


class Seen(NamedTuple):
    """Arrays are (people, eyes, frames, ...)."""

    features: EyeFeatures
    vector_px: FloatArray
    """From the mean of the glints to the pupil."""
    rough_origin_mm: FloatArray
    """(people × frames, eyes, 3)"""


@dataclass(frozen=True)
class RegressionMethod(Method):
    features: str
    degree: int

    def calibrate(self, shown: Shown) -> Track:
        if shown.target_mm is not None:
            vector_px = see(self.features, shown.footage).vector_px
            return self._tracker(Regression.fit(vector_px, by_eye(shown.target_mm, 1), self.degree))
        if not shown.footage.scene:
            raise InputError("a regression needs calibration frames of every person in a dataset")
        fits = Regression.fit(*population(shown.footage.scene), self.degree).coefficients
        return self._tracker(Regression(np.nanmean(fits, 0, keepdims=True), self.degree))

    def adapt(self, watcher: Watcher) -> tuple[Adapter, Callable[[FloatArray], Track]]:
        vector_px, others = see(self.features, watcher.footage).vector_px, None
        if watcher.viewing.population:
            their_px, their_mm = population(watcher.scene)
            their_deg = watcher.angles.of_points(their_mm[:, 0])
            others = Regression.fit(their_px.mean(axis=1), their_deg).coefficients
            others = others[np.isfinite(others).all(axis=(1, 2))]
        adapter = regression_adapter(vector_px[0].mean(axis=0), watcher.viewed, others)

        def tracker(flat: FloatArray) -> Track:
            # Where both eyes together looked now serves each eye as its targets.
            frames = len(watcher.viewed.picture)
            points_mm = watcher.angles.points_mm(adapter.gaze_deg(flat)[:frames, 0])
            used_px = vector_px[:, :, :frames] + 0 * points_mm[:, :2]
            return self._tracker(Regression.fit(used_px, np.nan_to_num(points_mm)))

        return adapter, tracker

    def true_parameters(self, test: Footage, target_mm: FloatArray) -> Columns:
        """The best affine map for this person's exact features at the test's targets."""
        best = Regression.fit(see("exact", test).vector_px, by_eye(target_mm, 1), self.degree)
        return _on_screen(best, test.scene, "")

    def _tracker(self, model: Regression) -> Track:
        def tracked(test: Footage) -> Tracked:
            seen, fitted = see(self.features, test), _on_screen(model, test.scene, "fitted_")
            point_mm = by_frame(model.predict(seen.vector_px))
            return Tracked(seen.rough_origin_mm, point_mm=point_mm, fitted=fitted)

        return tracked


@dataclass(frozen=True)
class EyeModelMethod(Method):
    features: str

    def calibrate(self, shown: Shown) -> Track:
        footage = shown.footage
        people = footage.scene.people if footage.scene else People()
        average, sds = average_eye(people, np.array(footage.lights.lights_mm))
        model = _eye_model(footage, average.parameters)
        if shown.target_mm is not None:
            features = see(self.features, footage).features
            model = model.calibrated(features, by_eye(shown.target_mm, 1), sds)
        return partial(self._tracked, model.parameters)

    def adapt(self, watcher: Watcher) -> tuple[Adapter, Callable[[FloatArray], Track]]:
        adapter = eye_model_adapter(
            see(self.features, watcher.footage).features,
            watcher.scene.people,
            np.array(watcher.footage.lights.lights_mm),
            watcher.angles,
            watcher.viewing.objective,
        )
        return adapter, lambda flat: partial(self._tracked, flat.reshape(1, 2, -1))

    def true_parameters(self, test: Footage, target_mm: FloatArray) -> Columns:
        """The model's axis runs through the pupil, so its kappa takes up the pupil's offset."""
        if not isinstance(test, SceneFootage):
            return {}
        pupil, anatomy = (poses := test.poses()).pupil, poses.anatomy
        across_deg, down_deg = np.degrees(np.arctan2(pupil[1:3], anatomy.pupil_depth_mm)).mean(1)
        return {
            "kappa_nasal_deg": anatomy.kappa_nasal_deg + OUTWARD * across_deg,
            "kappa_up_deg": anatomy.kappa_up_deg + down_deg,
        }

    def _tracked(self, parameters: FloatArray, test: Footage) -> Tracked:
        seen = see(self.features, test)
        rays = _eye_model(test, parameters).rays(seen.features)
        yaw_deg, up_deg, depth_mm, _ = parameters.reshape(2, -1).T
        fitted = {
            "fitted_kappa_nasal_deg": -OUTWARD * yaw_deg,
            "fitted_kappa_up_deg": up_deg,
            "fitted_pupil_depth_mm": depth_mm,
        }
        return Tracked(seen.rough_origin_mm, rays_by_frame(rays), fitted=fitted)


def _eye_model(footage: Footage, parameters: FloatArray) -> EyeModel:
    lights_mm, scene = np.array(footage.lights.lights_mm), footage.scene
    if scene and scene.headset.eye:
        return EyeModel(lights_mm, parameters, scene.rig.cam_from_room, scene.headset.distance_mm)
    return EyeModel(lights_mm, parameters)


@lru_cache(maxsize=8192)
def see(features: str, footage: Footage) -> Seen:
    """Kept, so that every arm with the same test reuses the measured frames."""
    people, rough_mm = len(footage.persons), rough_origin_mm(footage)
    pupil_px, glint_px = footage.marks() if features == "exact" else _measured(footage)
    pupils = footage.unproject(pupil_px)
    glints = footage.unproject(glint_px.reshape(len(glint_px), -1, 2))
    distance_mm = None
    if glint_px.shape[2] == 1:  # section 6 of Lindén et al. takes it as known
        known_mm = footage.cornea_distance_mm()
        distance_mm = by_eye(np.where(np.isnan(known_mm), norm(rough_mm), known_mm), people)
    glints = by_eye(glints.reshape(*glint_px.shape[:-1], 3), people)
    features_seen = EyeFeatures(by_eye(pupils, people), glints, distance_mm)
    centre_px = glint_centre(glint_px, usual_glints(np.array(footage.lights.lights_mm), rough_mm))
    return Seen(features_seen, by_eye(pupil_px - centre_px, people), rough_mm)


@lru_cache(maxsize=4)
def population(scene: Scene) -> tuple[FloatArray, FloatArray]:
    """The exact vectors of other people, and the 13 targets that they looked at."""
    calibration = Calibration(points=13, frames_each=2)
    others = SceneSource(calibration.scene(scene), split="validation")
    footage, target_mm = others.shown(range(POPULATION), calibration.frames)
    assert target_mm is not None
    return see("exact", footage).vector_px, by_eye(target_mm, POPULATION)


def _measured(footage: Footage) -> Marks:
    lights_mm, is_bright = np.array(footage.lights.lights_mm), footage.lights.bright_pupil
    eyes_mm, found = rough_origin_mm(footage), []
    for (image, points_px, camera), where_mm in zip(footage.captures(), eyes_mm, strict=True):
        grey, px_per_mm = to_grey(np.asarray(image)), camera.focal_px.mean() / norm(where_mm)
        eyes = np.asarray(points_px), px_per_mm, usual_glints(lights_mm, where_mm)
        found += [
            measure_eye(grey, at, scale, usual, is_bright)
            for at, scale, usual in zip(*eyes, strict=True)
        ]
    pupil_px, glint_px = map(np.array, zip(*found, strict=True))
    return Marks(pupil_px.reshape(-1, 2, 2), glint_px.reshape(-1, 2, len(lights_mm), 2))


def _on_screen(model: Regression, scene: Scene | None, prefix: str) -> Columns:
    """An affine map's six parameters, as the paper has them."""
    if model.degree > 1 or not scene:
        return {}
    screen = scene.screen.in_camera(scene.rig)
    edges = unit(np.array([screen.across_mm, screen.down_mm]))
    from_corner = model.coefficients[0] - np.outer([1, 0, 0], screen.point_mm(np.zeros(2)))
    values = (from_corner @ edges.T).reshape(2, -1).T
    return {prefix + name: each for name, each in zip(COEFFICIENTS, values, strict=True)}
