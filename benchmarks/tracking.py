"""Speed and accuracy of a model from `gazerig train nir`, through `Tracker`, on new people."""

import argparse
import time
from collections import defaultdict

import cv2
import numpy as np
import torch

from gazerig import Tracker
from gazerig.geometry import Ray
from gazerig.synth import InputError, Scene, render_frames
from gazerig.synth.people.poses import draw_poses
from gazerig.synth.recordings import Capture
from gazerig.trackers.network import NetworkMethod
from gazerig.trackers.scoring import evaluate, ray_errors
from gazerig.train3d.config import Calibration, Testing
from gazerig.train3d.sources.scene_frames import SceneSource

PEOPLE, FRAMES, SEED = 40, 45, 0
WRONG_TARGETS = 5
SCENE = Scene.load("nir", {"people.frames_each": FRAMES})
SCREENS = {
    "same screen": SCENE,
    "screen 15 cm nearer": SCENE.changed({"targets.depths_mm": [150]}),
    "screen 15 cm further": SCENE.changed({"targets.depths_mm": [-150]}),
}


def record(scene: Scene, person: int) -> tuple[list[Capture], np.ndarray, Ray]:
    indices = range(person * FRAMES, (person + 1) * FRAMES)
    frames = render_frames(scene, indices, SEED, split="test")
    captures = list(map(Capture, frames.images, frames.labels.detection_px, frames.cameras))
    return captures, frames.labels.target_mm, draw_poses(scene, indices, SEED, "test").true_ray


def main(model: str) -> None:
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    tracker, rng = Tracker.load(model), np.random.default_rng(SEED)
    results, seconds = defaultdict(list), defaultdict(list)

    def score(name: str, captures: list[Capture], targets_mm: np.ndarray, true: Ray) -> None:
        errors = ray_errors(tracker.predict_batch(captures).rays, true, targets_mm)
        results[name].append(
            [np.nanmean(errors[key]) for key in ("angle_error_deg", "ray_to_eye_mm")]
        )

    for person in range(PEOPLE):
        captures, targets_mm, _ = record(Calibration().scene(SCENE), person)
        tests = {name: record(scene, person) for name, scene in SCREENS.items()}
        started = time.perf_counter()
        tracker.calibrate(captures, targets_mm)
        seconds["calibrate on 45 frames"].append(time.perf_counter() - started)
        for capture in captures[:10]:
            started = time.perf_counter()
            tracker.predict(*capture)
            seconds["predict one frame"].append(time.perf_counter() - started)
        for name, test in tests.items():
            score(name, *test)

        # The user looked at another of the nine targets.
        wrong = rng.choice(FRAMES, WRONG_TARGETS, replace=False)
        targets_mm[wrong] = targets_mm[(wrong + rng.integers(1, 9, WRONG_TARGETS)) % FRAMES]
        try:
            tracker.calibrate(captures, targets_mm)
        except InputError as error:
            print(f"With wrong targets, person {person} is refused: {error}")
            continue
        score(f"same screen, {WRONG_TARGETS} targets wrong", *tests["same screen"])

    sizes, test = tracker.network.config.crop_sizes, Testing(samples=PEOPLE * FRAMES, seed=SEED)
    shown_in = SceneSource(Calibration().scene(SCENE), sizes)
    sittings = SceneSource(SCENE, sizes).sittings(test, Calibration(), shown_in, True)
    direct = evaluate(NetworkMethod(tracker.network), {"": sittings})[""]
    results["same screen, direct crops"] = direct[["angle_error_deg", "ray_to_eye_mm"]].to_numpy()
    for name, values in results.items():
        angle_deg, ray_mm = np.mean(values, axis=0)
        print(f"{name:32}{angle_deg:6.2f}°{ray_mm:6.1f} mm from ray to eye")
    for name, values in seconds.items():
        median_ms, mean_ms = 1000 * np.median(values), 1000 * np.mean(values)
        print(f"{name:32}{median_ms:6.1f} ms on one core, and {mean_ms:.1f} on average")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    main(parser.parse_args().model)
