"""The scene of the tests' tracker, and recordings of its people."""

import numpy as np
import pandas as pd

from gazerig.common.folders import write_whole
from gazerig.common.images import encode_png
from gazerig.geometry import Camera
from gazerig.synth import Scene, render_frames
from gazerig.synth.recordings import Capture
from gazerig.trackers.scoring import evaluate
from gazerig.train3d import config
from gazerig.train3d.config import Calibration
from gazerig.train3d.sources.scene_frames import SceneSource

# Kappa varies widely here, so that a short training learns to use the parameters.
WIDE_KAPPA = {"people.kappa_nasal_deg.sd": 4, "people.kappa_up_deg.sd": 4}
SCENE = Scene.load("nir", {"people.frames_each": 45, **WIDE_KAPPA})
CALIBRATING = Calibration().scene(SCENE)
SETS = [f"--set={key}={value}" for key, value in WIDE_KAPPA.items()]
BRIEF = [
    "--set=train.samples=192",
    "--set=train.validations=1",
    "--set=train.validation_samples=24",
]


def recording(scene, person=0, count=45):
    frames = render_frames(scene, range(45 * person, 45 * person + count), seed=5, split="test")
    captures = map(Capture, frames.images, frames.labels.detection_px, frames.cameras)
    return list(captures), frames.labels.target_mm


def errors_deg(gaze, targets_mm):
    return np.linalg.norm(gaze.rays.miss_deg(targets_mm), axis=-1)


def error_deg(tracker, captures, targets_mm):
    return np.nanmean(errors_deg(tracker.predict_batch(captures), targets_mm))


def mirrored(captures):
    """As a selfie camera and a face detector would give them."""
    flipped = []
    for frame, points_px, camera in captures:
        across, last = np.array([-1, 1]), (frame.shape[1] - 1, 0)
        other = Camera(camera.focal_px, last + across * camera.centre_px, size_px=camera.size_px)
        flipped.append(Capture(frame[:, ::-1].copy(), last + across * points_px[::-1], other))
    return flipped


def write_recording(folder, captures, targets_mm=None, **columns):
    """As a user's own folder."""
    names = [f"{side}_detection_{axis}_px" for side in ("left", "right") for axis in "xy"]
    table = pd.DataFrame(
        [[*points.ravel(), *camera.focal_px, *camera.centre_px] for _, points, camera in captures],
        columns=[*names, "fx_px", "fy_px", "cx_px", "cy_px"],
    ).assign(image=[f"{n}.png" for n in range(len(captures))], **columns)
    if targets_mm is not None:
        table[[f"target_{axis}_mm" for axis in "xyz"]] = targets_mm[:, 0]
    for name, capture in zip(table["image"], captures, strict=True):
        write_whole(folder / name, encode_png(capture.frame), sync=False)
    table.to_csv(folder / "labels.csv", index=False)
    return folder


def scene_errors(method, scene, count, seed, calibration):
    shown_in = SceneSource(calibration.scene(scene) if calibration.targets else scene)
    test = config.Testing(samples=count, seed=seed)
    sittings = SceneSource(scene).sittings(test, calibration, shown_in, method.together)
    return evaluate(method, {"": sittings})[""]
