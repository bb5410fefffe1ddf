"""The pupil-glint trackers, put through the same calibration and test as a network."""

from collections.abc import Iterator
from typing import NamedTuple

import numpy as np

from gazerig.geometry import Camera, Ray, normalise
from gazerig.geometry.features import measure_features
from gazerig.geometry.pccr import EyeFeatures, EyeModel, Regression
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth import Labels, Scene, label_frames, render_frames
from gazerig.synth.anatomy import OUTWARD
from gazerig.synth.poses import draw_poses
from gazerig.synth.sections import People
from gazerig.synth.streams import IndexArray
from gazerig.train3d.calibration import by_eye, by_frame
from gazerig.train3d.config import Calibration, TrackerKind
from gazerig.train3d.protocol import Tracked, frames_of, groups

FRAMES_AT_A_TIME = 32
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
    tracker: TrackerKind,
    scene: Scene,
    count: int,
    seed: int,
    calibration: Calibration,
    threads: int | None = None,
) -> Iterator[Tracked]:
    for people, indices in groups(count, scene.people.frames_each):
        poses = draw_poses(scene, indices, seed, "test")
        test = _see(tracker, scene, indices, seed, len(people), threads)
        recorded = None
        if calibration.points:
            frames = frames_of(people, calibration.frames)
            recorded = _see(tracker, calibration.scene(scene), frames, seed, len(people), threads)

        if tracker.kind == "regression" and recorded:
            fitted = Regression.fit(recorded.vector_px, recorded.target_mm, tracker.degree)
            rays = Ray.through(poses.true_ray.origin_mm, by_frame(fitted.predict(test.vector_px)))
        else:
            model, sds = average_eye(scene.people, np.array(scene.rig.lights_mm, float))
            model = (
                model.calibrated(recorded.features, recorded.target_mm, sds) if recorded else model
            )
            found = model.rays(test.features)
            rays = Ray(by_frame(found.origin_mm), by_frame(found.direction))
        yield Tracked(poses, rays, test.rough_origin_mm, np.zeros((len(indices), 2, 0)))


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


def _see(
    tracker: TrackerKind,
    scene: Scene,
    indices: IndexArray,
    seed: int,
    people: int,
    threads: int | None,
) -> Seen:
    labels = label_frames(scene, indices, seed, split="test")
    pupil_px, glint_px = labels.pupil_px, labels.glint_px
    if tracker.features == "measured":
        pupil_px, glint_px = _measure(scene, indices, seed, labels, threads)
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
    scene: Scene, indices: IndexArray, seed: int, labels: Labels, threads: int | None
) -> tuple[FloatArray, FloatArray]:
    lights_mm = np.array(scene.rig.lights_mm, float)
    bright = scene.rig.bright_pupil and bool(norm(lights_mm).max() < BRIGHT_PUPIL_LIGHT_MM)
    images = (
        image
        for chunk in np.array_split(indices, -(-len(indices) // FRAMES_AT_A_TIME))
        for image in render_frames(scene, chunk, seed, split="test", threads=threads).images
    )
    found = [
        measure_features(image, detections_px, lights_mm, bright)
        for image, detections_px in zip(images, labels.detection_px, strict=True)
    ]
    pupils_px, glints_px = zip(*found, strict=True)
    return np.array(pupils_px), np.array(glints_px)
