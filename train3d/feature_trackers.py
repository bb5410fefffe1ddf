"""The pupil-glint trackers, put through the same calibration and test as a network."""

from collections.abc import Iterator
from functools import lru_cache
from typing import NamedTuple

import numpy as np

from gazerig.geometry import Camera, Ray, normalise
from gazerig.geometry.features import measure_features
from gazerig.geometry.pccr import EyeFeatures, EyeModel, Regression
from gazerig.geometry.vectors import FloatArray, norm, unit
from gazerig.synth import Labels, Scene, label_frames, render_frames
from gazerig.synth.anatomy import OUTWARD
from gazerig.synth.poses import draw_poses
from gazerig.synth.sections import People
from gazerig.synth.streams import Split
from gazerig.train3d.calibration import by_eye, by_frame
from gazerig.train3d.config import Calibration, TrackerKind
from gazerig.train3d.protocol import Tracked

FRAMES_AT_A_TIME = 32
POPULATION = 200
COEFFICIENTS = ("offset_x_mm", "offset_y_mm", "shear_x", "gain_y", "gain_x", "shear_y")
BRIGHT_PUPIL_LIGHT_MM = 15
"""A light within this distance of the lens makes the pupil brighter than the iris."""


class Seen(NamedTuple):
    """Arrays are (people, eyes, frames, ...)."""

    features: EyeFeatures
    vector_px: FloatArray
    """From the mean of the glints to the pupil."""
    target_mm: FloatArray
    rough_origin_mm: FloatArray
    """(people × frames, eyes, 3)"""


def track_features(
    tracker: TrackerKind, scene: Scene, count: int, seed: int, calibration: Calibration
) -> Iterator[Tracked]:
    """Person by person, so that every arm with the same test reuses the measured frames."""
    each, shown = scene.people.frames_each, calibration.frames
    for person, first in enumerate(range(0, count, each)):
        recorded, frames = None, range(person * shown, (person + 1) * shown)
        if calibration.points:
            recorded = see(tracker.features, calibration.scene(scene), frames, seed)
        model = fitted_model(tracker, scene, recorded)
        yield tracked_by(model, tracker, scene, range(first, min(first + each, count)), seed)


def fitted_model(
    tracker: TrackerKind, scene: Scene, recorded: Seen | None
) -> Regression | EyeModel:
    """To one person's calibration. With none, it is the population's average."""
    if tracker.kind == "regression":
        known = recorded or population_seen(scene)
        fits = Regression.fit(known.vector_px, known.target_mm, tracker.degree).coefficients
        return Regression(fits if recorded else np.nanmean(fits, 0, keepdims=True), tracker.degree)
    model, sds = average_eye(scene.people, np.array(scene.rig.lights_mm, float))
    return model.calibrated(recorded.features, recorded.target_mm, sds) if recorded else model


def tracked_by(
    model: Regression | EyeModel, tracker: TrackerKind, scene: Scene, indices: range, seed: int
) -> Tracked:
    """One person's test frames."""
    test, poses = (
        see(tracker.features, scene, indices, seed),
        draw_poses(scene, indices, seed, "test"),
    )
    if isinstance(model, EyeModel):
        found = model.rays(test.features)
        rays = Ray(by_frame(found.origin_mm), by_frame(found.direction))
        yaw_deg, up_deg, depth_mm, _ = model.parameters.reshape(2, -1).T
        values = {
            "kappa_nasal_deg": -OUTWARD * yaw_deg,
            "kappa_up_deg": up_deg,
            "pupil_depth_mm": depth_mm,
        }
        return Tracked(
            poses, rays, test.rough_origin_mm, {f"fitted_{k}": v for k, v in values.items()}
        )
    rays = Ray.through(poses.true_ray.origin_mm, by_frame(model.predict(test.vector_px)))
    columns: dict[str, FloatArray] = {}
    if model.degree == 1:
        # The truth is the best affine map for this person's exact features at the test's targets.
        exact, screen = see("exact", scene, indices, seed), scene.screen.in_camera(scene.rig)
        edges = unit(np.array([screen.across_mm, screen.down_mm]))
        for prefix, fit in {
            "fitted_": model,
            "": Regression.fit(exact.vector_px, exact.target_mm),
        }.items():
            on_screen = (
                fit.coefficients[0] - np.outer([1, 0, 0], screen.point_mm(np.zeros(2)))
            ) @ edges.T
            columns |= dict(
                zip(
                    (prefix + name for name in COEFFICIENTS),
                    on_screen.reshape(2, -1).T,
                    strict=True,
                )
            )
    return Tracked(poses, rays, test.rough_origin_mm, columns)


@lru_cache(maxsize=4)
def population_seen(scene: Scene) -> Seen:
    """Exact features of other people, who looked at 13 targets."""
    looking = (calibration := Calibration(points=13, frames_each=2)).scene(scene)
    return see(
        "exact", looking, range(POPULATION * calibration.frames), 0, "validation", POPULATION
    )


def average_eye(people: People, lights_mm: FloatArray) -> tuple[EyeModel, FloatArray]:
    """The model of the population's mean left and right eye, and the SDs of its parameters."""
    spreads = (
        people.kappa_nasal_deg,
        people.kappa_up_deg,
        people.pupil_depth_mm,
        people.cornea_radius_mm,
    )
    means = np.tile([spread.mean for spread in spreads], (2, 1))
    means[:, 0] *= -OUTWARD
    sds = np.array([spread.sd for spread in spreads])
    sds[3] *= len(lights_mm) > 1  # with one light, only three parameters show: section 6's three
    return EyeModel(lights_mm, means), sds


@lru_cache(maxsize=1024)
def see(
    features: str, scene: Scene, indices: range, seed: int, split: Split = "test", people: int = 1
) -> Seen:
    labels = label_frames(scene, indices, seed, split=split)
    pupil_px, glint_px = labels.pupil_px, labels.glint_px
    if features == "measured":
        pupil_px, glint_px = _measure(scene, indices, seed, split, labels)
    camera = Camera(scene.rig.focal_px, labels.centre_px[:, None], scene.rig.distortion)
    glints = camera.unproject(glint_px.reshape(len(indices), -1, 2)).reshape(
        *glint_px.shape[:-1], 3
    )
    # Section 6 of Lindén et al. takes the distance to the eye as known.
    known_mm = (
        by_eye(norm(labels.cornea_centre_mm), people) if len(scene.rig.lights_mm) == 1 else None
    )
    views = normalise(camera, labels.detection_px)
    return Seen(
        EyeFeatures(by_eye(camera.unproject(pupil_px), people), by_eye(glints, people), known_mm),
        by_eye(pupil_px - glint_px.mean(axis=2), people),
        by_eye(labels.target_mm, people),
        views.eyes.view_from_cam[..., 2, :] * views.rough_distance_mm[:, None, None],
    )


def _measure(
    scene: Scene, indices: range, seed: int, split: Split, labels: Labels
) -> tuple[FloatArray, FloatArray]:
    lights_mm = np.array(scene.rig.lights_mm, float)
    bright = scene.rig.bright_pupil and bool(norm(lights_mm).max() < BRIGHT_PUPIL_LIGHT_MM)
    images = (
        image
        for chunk in np.array_split(indices, -(-len(indices) // FRAMES_AT_A_TIME))
        for image in render_frames(scene, chunk, seed, split=split, threads=1).images
    )
    found = [
        measure_features(image, detections_px, lights_mm, bright)
        for image, detections_px in zip(images, labels.detection_px, strict=True)
    ]
    pupils_px, glints_px = zip(*found, strict=True)
    return np.array(pupils_px), np.array(glints_px)
