"""Rendered frames, written in other datasets' layouts. The true rays are known for these."""

import json
import tarfile

import cv2
import numpy as np
from scipy.io import savemat
from scipy.spatial.transform import Rotation

from gazerig.synth import Scene, render_frames

FOCAL_PX = 320 / np.tan(np.radians(27.2))
WEBCAM = {
    "rig": {
        "focal_px": FOCAL_PX,
        "image_px": [640, 480],
        "follow_eyes": False,
        "camera_pitch_deg": 0,
        "glint_gain": 5,
    },
    "screen": {"size_mm": [120, 180], "centre_mm": [10, 100, 0]},
    "head": {
        "distance_mm": [300, 380],
        "x_mm": [-20, 20],
        "y_mm": [-20, 20],
        "pitch_deg": [-18, -8],
    },
    "targets": {"lattice": [4, 5], "scatter": False},
}
DISTORTION = [-0.2, 0.1, 0.001, -0.001, 0.0]
SCREEN_POINTS = np.array([768, 1152])


def people(count, frames_each, changes=None):
    scene = Scene.load("nir", WEBCAM).changed(
        {"people.frames_each": frames_each, **(changes or {})}
    )
    return [
        render_frames(scene, range(n * frames_each, (n + 1) * frames_each), seed=3)
        for n in range(count)
    ]


def write_mpii(folder, persons, face):
    for number, frames in enumerate(persons):
        person, labels, lines = (
            folder / ("" if face else "Data/Original") / f"p{number:02d}",
            frames.labels,
            [],
        )
        (person / "Calibration").mkdir(parents=True)
        savemat(
            person / "Calibration/Camera.mat",
            {"cameraMatrix": frames.cameras[0].matrix, "distCoeffs": [DISTORTION]},
        )
        for n, image in enumerate(frames.images):
            name = f"day01/{n + 1:04d}.jpg"
            _save(person / name, image)
            right_first = labels.detection_px[n, ::-1, None]
            head = [*np.radians(labels.head_rotation_deg[n]), *labels.head_mm[n]]
            if face:
                corners = (right_first + np.array([[-20, 0], [20, 0]])).ravel()
                fields = [
                    name,
                    0,
                    0,
                    *corners,
                    0,
                    0,
                    0,
                    0,
                    *head,
                    *labels.head_mm[n],
                    *labels.target_mm[n, 0],
                    "left",
                ]
            else:
                outline = (
                    right_first + np.array([[-20, 0], [-5, -6], [5, -6], [20, 0], [5, 6], [-5, 6]])
                ).ravel()
                fields = [
                    *outline,
                    0,
                    0,
                    *labels.target_mm[n, 0],
                    *head,
                    *labels.iris_mm[n, ::-1].ravel(),
                ]
            lines.append(" ".join(map(str, fields)) + "\n")
        (person / (f"{person.name}.txt" if face else "day01/annotation.txt")).write_text(
            "".join(lines)
        )
        if not face:
            (folder / "Annotation Subset").mkdir(exist_ok=True)
            marked = ["day01/0002.jpg", *[0] * 12, *labels.iris_px[1, ::-1].ravel()]
            (folder / f"Annotation Subset/{person.name}.txt").write_text(" ".join(map(str, marked)))


def write_gazecapture(folder, persons, splits):
    """Each person is a folder, and is also in an archive under `archives`."""
    for number, (frames, split) in enumerate(zip(persons, splits, strict=True)):
        person, labels, count = folder / f"folders/{number:05d}", frames.labels, len(frames.images)
        names = [f"{n:05d}.jpg" for n in range(count)]
        for name, image in zip(names, frames.images, strict=True):
            _save(person / "frames" / name, image)
        x_mm, y_mm, _ = labels.target_mm[:, 0].T
        valid = [1] * (count - 1) + [0]

        def boxes(corners_px, side, valid=valid, count=count):
            x, y = corners_px.T.tolist()
            return {"X": x, "Y": y, "W": [side] * count, "H": [side] * count, "IsValid": valid}

        face_px = labels.detection_px.mean(axis=1) - 100
        tables = {
            "frames": names,
            "info": {"Dataset": split, "DeviceName": "iPad Air" if number % 2 else "iPhone 6"},
            "screen": {"W": [768] * count, "H": [1152] * count, "Orientation": [1] * count},
            "dotInfo": {
                "DotNum": list(range(count)),
                "XCam": (-x_mm / 10).tolist(),
                "YCam": (-y_mm / 10).tolist(),
                "XPts": ((70 - x_mm) * 6.4).tolist(),
                "YPts": ((y_mm - 10) * 6.4).tolist(),
            },
            "appleFace": boxes(face_px, 200, [1] * count),
            "appleLeftEye": boxes(labels.detection_px[:, 0] + 0.5 - face_px - 20, 40),
            "appleRightEye": boxes(labels.detection_px[:, 1] + 0.5 - face_px - 20, 40),
        }
        for name, table in tables.items():
            (person / f"{name}.json").write_text(json.dumps(table))
        (folder / "archives").mkdir(exist_ok=True)
        with tarfile.open(folder / f"archives/{person.name}.tar.gz", "w:gz") as archive:
            archive.add(person, person.name)


def write_unityeyes(folder, name, camera_deg, eye_deg, version=1, aside_mm=(0, 0)):
    """A dark iris on a light ground, in Unity's own axes. Returns the look vector in the world."""
    world_from_cam = Rotation.from_euler(
        "YXZ", [180 + camera_deg[1], camera_deg[0], camera_deg[2]], degrees=True
    )
    world_from_eye = Rotation.from_euler("YX", eye_deg[::-1], degrees=True)
    turns = np.linspace(0, 2 * np.pi, 32, endpoint=False)
    ring = np.stack([np.cos(turns), np.sin(turns), 0 * turns], axis=1)
    centre_mm = np.array([*aside_mm, 300])

    def pixels(world_mm):
        seen_mm = world_from_cam.inv().apply(world_mm) + centre_mm
        scale = 7.5 if version == 1 else 2400 / seen_mm[:, 2:]
        return np.column_stack([seen_mm[:, :2] * scale + (400, 300), seen_mm[:, 2] / 10])

    iris = pixels(world_from_eye.apply(5.87 * ring + (0, 0, 10.752)))
    image = np.full((600, 800), 180, np.uint8)
    outline = np.column_stack([iris[:, 0] - 0.5, 599.5 - iris[:, 1]])
    cv2.fillPoly(image, [np.int32(outline * 16)], 20, cv2.LINE_AA, shift=4)
    look = world_from_cam.inv().apply(world_from_eye.apply([0, 0, 1]))
    own = {
        "iris_2d": list(map(_tuple, iris)),
        "interior_margin_2d": list(map(_tuple, pixels(ring[::2] * (13, 8, 0) + (0, 0, 9)))),
        "head_pose": _tuple([camera_deg[0] % 360, 180 + camera_deg[1], camera_deg[2]]),
    }
    labels = {"eye_details": {"look_vec": _tuple([*look, 0]), "iris_size": "1"}}
    if version == 2:
        iris_m = (centre_mm + 10.752 * look) / 1000 * (1, -1, 1)
        truth = {
            "iris_center": _tuple(iris_m),
            "gaze_vector": _tuple((iris_m + look) / 100 * (1, -1, 1)),
        }
        own = {"cameras": {"cam_1": own | {"ground_truth": truth}}}
    _save(folder / f"{name}{'_cam_1' * (version == 2)}.jpg", image)
    (folder / f"{name}.json").write_text(json.dumps(labels | own))
    return world_from_eye.apply([0, 0, 1])


def _tuple(numbers):
    return f"({', '.join(f'{number:.6f}' for number in numbers)})"


def _save(path, image):
    path.parent.mkdir(parents=True, exist_ok=True)
    cv2.imwrite(str(path), image)
