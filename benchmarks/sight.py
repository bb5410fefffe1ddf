"""How a model from `gazerig train` fares on eyes that it should refuse, and on the rest."""

import argparse
from collections.abc import Callable

import cv2
import numpy as np
import torch

from gazerig import Tracker
from gazerig.geometry import angle_between_deg
from gazerig.synth import InputError, Scene, render_frames
from gazerig.synth.recordings import Capture
from gazerig.train3d.config import Calibration

FRAMES, SEED, WRONG_DEG = 18, 11, 5
RNG = np.random.default_rng(SEED)


def covered(capture: Capture) -> Capture:
    """By a patch of any tone, from a fingertip to a palm, somewhere over each eye."""
    frame, points_px = capture.frame.copy(), np.asarray(capture.eye_points_px)
    px_per_mm = np.linalg.norm(points_px[0] - points_px[1]) / 63
    for point_px in points_px:
        centre_px = (point_px + RNG.normal(0, 4 * px_per_mm, 2)).astype(int).tolist()
        axes_px = (RNG.uniform(4, 20, 2) * px_per_mm).astype(int).tolist()
        cv2.ellipse(frame, centre_px, axes_px, RNG.uniform(0, 180), 0, 360, RNG.uniform(0, 255), -1)
    return capture._replace(frame=frame)


def pixels(change: Callable[[np.ndarray], np.ndarray]) -> Callable[[Capture], Capture]:
    return lambda capture: capture._replace(frame=change(capture.frame))


CASES = {
    "clean": ({}, None),
    "blinks": ({"people.blinks": 1}, None),
    "patches": ({}, covered),
    "black": ({}, pixels(np.zeros_like)),
    "noise": ({}, pixels(lambda frame: RNG.integers(0, 256, frame.shape, np.uint8))),
    "negative": ({}, pixels(np.invert)),
    "eye points up to 8 mm off": ({"detector.jitter": 0.125}, None),
    "one light at the lens": ({"rig.lights_mm": [[0, 0, 0]]}, None),
    "one light 6 cm below": ({"rig.lights_mm": [[0, 60, 0]]}, None),
    "two lights, level": ({"rig.lights_mm": [[-200, 0, 0], [200, 0, 0]]}, None),
    "two lights, upright": ({"rig.lights_mm": [[0, -200, 0], [0, 200, 0]]}, None),
    "no glints": ({"rig.glints": False}, None),
    "visible light": ({"rig.spectrum": "visible"}, None),
    "a quarter of the resolution": ({"rig.focal_px": 920}, None),
    "ten times the noise": ({"rig.read_noise_grey": 15}, None),
    "spectacles": ({"people.spectacles": 1}, None),
    "half the resolution": ({"rig.focal_px": 1840}, None),
    "a third of the light": ({"rig.exposure": 0.33}, None),
}


def record(scene: Scene, person: int) -> tuple[list[Capture], np.ndarray, np.ndarray]:
    frames = render_frames(scene, range(person * FRAMES, (person + 1) * FRAMES), SEED, threads=1)
    labels = frames.labels
    captures = list(map(Capture, frames.images, labels.detection_px, frames.cameras))
    return captures, labels.target_mm, labels.visual_axis


def main(model: str, scene_name: str, people: int) -> None:
    torch.set_num_threads(1)
    tracker, scene = Tracker.load(model), Scene.load(scene_name, {"people.frames_each": FRAMES})
    errors_deg: dict[str, list[np.ndarray]] = {name: [] for name in CASES}
    refusals = []
    for person in range(people):
        try:
            tracker.calibrate(*record(Calibration(frames_each=2).scene(scene), person)[:2])
        except InputError as error:
            refusals.append(str(error))
            continue
        for name, (changes, spoil) in CASES.items():
            captures, _, true = record(scene.changed(changes), person)
            gaze = tracker.predict_batch(map(spoil, captures) if spoil else captures)
            errors_deg[name].append(angle_between_deg(gaze.rays.direction, true))
    print(f"{len(refusals)} of {people} calibrations refused", *refusals, sep="\n")
    print(f"{'':30}{'kept':>8}{'over 5°':>9}{'mean':>7}")
    for name, each in errors_deg.items():
        found = np.ma.masked_invalid(each)
        kept, wrong = found.count() / found.size, (found.filled(0) > WRONG_DEG).mean()
        print(f"{name:30}{kept:8.1%}{wrong:9.1%}{found.mean() if kept else np.nan:6.2f}°")


if __name__ == "__main__":
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model")
    parser.add_argument("--scene", default="nir", help="The rig that it was trained for.")
    parser.add_argument("--people", type=int, default=40)
    arguments = parser.parse_args()
    main(arguments.model, arguments.scene, arguments.people)
