"""From video to gaze: the eyes that a finder finds, what it costs in accuracy, and its speed.

Each new person is filmed through H.264, first calibrating and then moving freely. Partway they
leave the frame for a moment. Everything runs on one core.
"""

import argparse
import os
import tempfile
import time
from collections.abc import Iterable
from itertools import batched
from pathlib import Path

import av
import cv2
import numpy as np
import pandas as pd
import torch

from gazerig import Tracker
from gazerig.common.images import read_picture, to_grey
from gazerig.geometry import Camera
from gazerig.geometry.vectors import norm
from gazerig.synth import InputError, Labels, Scene, label_frames, render_frames
from gazerig.synth.recordings.clips import Clip
from gazerig.synth.scene.camera_file import camera_text
from gazerig.train3d.config import Calibration
from gazerig.train3d.finder.following import Follower

RATE_HZ, FRAMES, GONE = 30, 150, range(60, 65)
SEED = 7
FOUND_WITHIN = 0.1  # of the interocular distance
SHEET_COLUMNS = 10


def film(scene: Scene, indices: range, path: Path, gone: Iterable[int] = ()) -> tuple[Clip, Labels]:
    frames = render_frames(scene, indices, SEED).images
    frames[list(gone)] = frames[0, 0, 0]
    with av.open(path, "w") as file:
        stream = file.add_stream("libx264", RATE_HZ, {"crf": "20", "preset": "veryfast"})
        stream.cctx.width, stream.cctx.height = scene.rig.image_px
        for image in frames:
            frame = av.VideoFrame.from_ndarray(image, "rgb24" if image.ndim == 3 else "gray")
            file.mux(stream.encode(frame))
        file.mux(stream.encode())
    camera = scene.rig.camera
    path.with_suffix(".yml").write_text(camera_text(camera, camera.distortion))
    return Clip.open(path, path.with_suffix(".yml")), label_frames(scene, indices, SEED)


def one_person(tracker: Tracker, scene: Scene, person: int, folder: Path) -> dict[str, float]:
    moving = {"sequence.frame_rate_hz": RATE_HZ, "people.frames_each": FRAMES}
    shown = Calibration(points=9, frames_each=3)
    calibrating, known = film(
        shown.scene(scene), range(27 * person, 27 * person + 27), folder / "a.mp4"
    )
    indices = range(FRAMES * person, FRAMES * (person + 1))
    clip, truth = film(scene.changed(moving), indices, folder / "b.mp4", GONE)
    exact_px = label_frames(
        scene.changed(moving | {"detector.jitter": 0}), indices, SEED
    ).detection_px

    def given(clip: Clip, labels: Labels) -> list:
        pairs = zip(clip.captures(), labels.detection_px, strict=True)
        return [each._replace(eye_points_px=points_px) for each, points_px in pairs]

    tracker.calibrate(given(calibrating, known), known.target_mm)
    with_points = tracker.predict_batch(given(clip, truth))
    tracker.calibrate(calibrating.captures(), known.target_mm)
    cores = os.sched_getaffinity(0)
    os.sched_setaffinity(0, sorted(cores)[:1])
    started = time.perf_counter()
    found = tracker.predict_batch(clip.captures())
    seconds = time.perf_counter() - started
    os.sched_setaffinity(0, cores)

    follower = Follower(tracker.model.needed_finder())
    points_px = np.array(
        [_find(follower, to_grey(image), clip.camera) for image, *_ in clip.captures()]
    )
    off = norm(points_px - exact_px) / norm(exact_px[:, 0] - exact_px[:, 1])[:, None]
    is_open = (truth.lid_closure == 0) & ~np.isin(range(FRAMES), GONE)
    errors_deg = np.array(
        [norm(each.rays.miss_deg(truth.target_mm)) for each in (with_points, found)]
    )
    both = np.isfinite(errors_deg).all(axis=0) & is_open[:, None]
    return {
        "open eyes found, %": 100 * (off[is_open] < FOUND_WITHIN).mean(),
        "their median miss, % of the interocular distance": 100 * np.nanmedian(off[is_open]),
        "empty frames with a find, %": 100 * np.isfinite(off[GONE]).mean(),
        "open eyes with a ray, given points, %": 100 * (with_points.status == "ok")[is_open].mean(),
        "open eyes with a ray, found points, %": 100 * (found.status == "ok")[is_open].mean(),
        "shut eyes with a ray, %": 100 * (found.status == "ok")[truth.lid_closure > 0.9].mean(),
        "error with the scene's own eye points, °": errors_deg[0][both].mean(),
        "error with found ones, °": errors_deg[1][both].mean(),
        "frames a second, with decoding": FRAMES / seconds,
    }


def _find(follower: Follower, image: np.ndarray, camera: Camera) -> np.ndarray:
    try:
        return follower.find(image, camera)
    except InputError:
        return np.full((2, 2), np.nan)


def photographs(tracker: Tracker, folder: Path, out: str) -> None:
    """There are no labels, so each find is drawn for the eye to judge."""
    paths, tiles = sorted(folder.rglob("*.jpg")), []
    for picture in map(read_picture, paths):
        size_px = picture.shape[1::-1]
        camera = Camera(size_px[0] / 2, np.divide(size_px, 2))
        points_px = _find(Follower(tracker.model.needed_finder()), to_grey(picture), camera)
        if np.isfinite(points_px).all():
            zoom = 60 / norm(points_px[0] - points_px[1])
            matrix = np.column_stack([zoom * np.eye(2), 80 - zoom * points_px.mean(axis=0)])
            tiles.append(cv2.warpAffine(picture[..., ::-1], matrix, (160, 160)))
            for point_px in points_px @ matrix[:, :2] + matrix[:, 2]:
                cv2.circle(tiles[-1], point_px.astype(int).tolist(), 3, (0, 255, 0), -1)
    print(f"Eyes were found in {len(tiles)} of {len(paths)} photographs: {out}")
    tiles += [np.zeros((160, 160, 3), np.uint8)] * (SHEET_COLUMNS - len(tiles) % SHEET_COLUMNS)
    cv2.imwrite(out, np.vstack([np.hstack(row) for row in batched(tiles, SHEET_COLUMNS)]))


def main() -> None:
    parser = argparse.ArgumentParser(description=__doc__)
    parser.add_argument("model", help="a folder from: gazerig train webcam")
    parser.add_argument("--scene", default="webcam", help="with a fixed frame")
    parser.add_argument("--people", type=int, default=20)
    parser.add_argument("--photographs", type=Path, help="a folder of JPEGs to search instead")
    arguments = parser.parse_args()
    torch.set_num_threads(1)
    cv2.setNumThreads(1)
    tracker = Tracker.load(arguments.model)
    if arguments.photographs:
        return photographs(tracker, arguments.photographs, "found.png")
    rows = []
    with tempfile.TemporaryDirectory() as folder:
        for person in range(arguments.people):
            try:
                rows.append(one_person(tracker, Scene.load(arguments.scene), person, Path(folder)))
            except InputError as error:
                print(f"Person {person} was refused: {error}")
    print(pd.DataFrame(rows).agg(["mean", "min", "max"]).T.round(2).to_string())
    return None


if __name__ == "__main__":
    main()
