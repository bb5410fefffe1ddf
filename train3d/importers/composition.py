"""Two-eyed frames from UnityEyes images, as in the supplement of Lindén et al."""

import hashlib
import math
from collections.abc import Iterator, Mapping
from dataclasses import dataclass
from functools import partial
from pathlib import Path
from typing import NamedTuple

import cv2
import numpy as np
from scipy.spatial import KDTree
from scipy.spatial.transform import Rotation

from gazerig.geometry import LEFT, RIGHT, Camera, Plane, Ray, unit
from gazerig.geometry.rotations import listing_rotation
from gazerig.geometry.vectors import FloatArray, dot, norm
from gazerig.geometry.warp import filter_variance_px2
from gazerig.synth.images import encode_png, read_image, to_grey
from gazerig.synth.labels import jitter
from gazerig.synth.placement import CAMERA_AXIS
from gazerig.synth.recordings import INTRINSICS
from gazerig.synth.scene import Scene
from gazerig.synth.settings import InputError
from gazerig.synth.streams import Streams
from gazerig.train3d.importers.recorded_frame import cells, per_eye
from gazerig.train3d.importers.unityeyes import UNREADABLE, Eye, cameras_of, read_json
from gazerig.train3d.importers.writer import Dropped, File, Frame, Part, dropped_for
from gazerig.train3d.recorded.selection import HELD_SHARE

SCENE = Scene.load("supplement")
"""It gives the camera, the distance, the planes, the interocular distance and the jitter."""
# UnityEyes' eyeball, from its centre along the optical axis.
IRIS_DEPTH_MM, CORNEA_OFFSET_MM, CORNEA_RADIUS_MM = 10.752, 4.49, 8.51
LEAST_APPROACH = 0.15
"""An eye that looks over 81° from the camera hardly meets the target planes."""
MOST_HEAD_YAW_DEG = 60
GLINT_SD_PX, GLINT_PEAK, GLINT_REACH_PX = 1.0, 3.0, 5
SEAM_PX = 12
FRAMES_A_PART, PARTNERS_TRIED = 200, 8
TIE_BREAK = 0.01
"""Of a random coordinate beside the pose, so that equal poses do not all pick one image."""


class Entry(NamedTuple):
    labels: str
    camera: str

    @property
    def image(self) -> str:
        return f"{self.labels}{'_' * bool(self.camera)}{self.camera}.jpg"


class Placed(NamedTuple):
    """One eye in the frame's camera."""

    image: np.ndarray
    optical_axis: FloatArray
    lid_outline_px: FloatArray
    glint_px: FloatArray


@dataclass(frozen=True)
class Composer:
    """Images are split before they are paired, so that no face is in two splits."""

    folder: Path
    entries: list[Entry]
    splits: np.ndarray
    trees: Mapping[str, tuple[KDTree, np.ndarray]]
    name: str

    def frames(self, first: int) -> Iterator[Frame | Dropped]:
        for index in range(first, min(first + FRAMES_A_PART, len(self.entries))):
            try:
                yield self._frame(index)
            except InputError as error:
                yield dropped_for(self.entries[index].image, error)

    def _frame(self, index: int) -> Frame:
        draw, entry = Streams(0, "train", np.array([index])), self.entries[index]
        left, picture = self._load(entry)
        spread = SCENE.people.interocular_mm
        across_mm = left.view_from_head[:, 0] * (
            spread.mean + spread.sd * draw.normal("interocular")[0]
        )
        # The left eye is on the camera's axis, so its image is seen just as it was drawn.
        depth_mm = across_mm[2] / 2 + math.sqrt(
            SCENE.head.distance_mm[0] ** 2 - norm(across_mm[:2] / 2) ** 2
        )
        eyeballs_mm = depth_mm * CAMERA_AXIS - np.outer([0, 1], across_mm)
        camera = SCENE.rig.camera
        camera.centre_px = 2 * camera.centre_px - camera.project(eyeballs_mm.mean(axis=0)).round()
        partner, right = self._partner(index, left, eyeballs_mm[RIGHT], camera, draw)
        eyes = [_place(left, picture, eyeballs_mm[LEFT], camera), right]

        axes, lids_px = (
            np.array([e.optical_axis for e in eyes]),
            np.array([e.lid_outline_px for e in eyes]),
        )
        iris_mm, glints_px = (
            eyeballs_mm + IRIS_DEPTH_MM * axes,
            np.array([e.glint_px for e in eyes]),
        )
        planes_mm = np.array(SCENE.targets.depths_mm)
        plane_mm = planes_mm[
            (draw.uniform("target depth", shape=(2,))[0] * len(planes_mm)).astype(int)
        ]
        offsets = SCENE.detector.jitter * draw.in_disc("detection", (2,))
        seam = (np.arange(SCENE.rig.image_px[0]) - lids_px[..., 0].mean()) / SEAM_PX + 0.5
        share = np.tile(np.clip(seam, 0, 1).astype(np.float32), (SCENE.rig.image_px[1], 1))
        plain = cv2.blendLinear(eyes[LEFT].image, eyes[RIGHT].image, share, 1 - share)
        return {
            "image": File(".png", encode_png(_with_glints(plain, glints_px))),
            "glintless_image": File(".png", encode_png(plain)),
            "person": f"{self.name}-{entry.labels}",
            "split": self.splits[index],
            "source": entry.image,
            "right_source": partner.image,
            **dict(zip(INTRINSICS, [*camera.focal_px, *camera.centre_px], strict=True)),
            **cells("head_mm", eyeballs_mm.mean(axis=0)),
            **cells(
                "head_rotation_deg",
                Rotation.from_matrix(left.view_from_head).as_rotvec(degrees=True),
            ),
            **per_eye("detection_px", jitter(lids_px.mean(axis=1)[None], offsets)[0]),
            **per_eye(
                "target_mm",
                Plane(plane_mm[:, None] * CAMERA_AXIS, CAMERA_AXIS).intersect(Ray(iris_mm, axes)),
            ),
            **per_eye("cornea_centre_mm", eyeballs_mm + CORNEA_OFFSET_MM * axes),
            **per_eye("cornea_radius_mm", np.full(2, CORNEA_RADIUS_MM)),
            **per_eye("iris_mm", iris_mm),
            **per_eye("optical_axis", axes),
            **per_eye("visual_axis", axes),
            **per_eye("iris_px", camera.project(iris_mm)),
            **per_eye("glint_px", glints_px[:, None]),
            **per_eye("lid_outline_px", lids_px),
        }

    def _partner(
        self, index: int, left: Eye, eyeball_mm: FloatArray, camera: Camera, draw: Streams
    ) -> tuple[Entry, Placed]:
        """The usable image whose mirror has the head pose nearest to that seen at the right eye."""
        wanted = _cam_from_view(eyeball_mm).T @ left.view_from_head
        tree, members = self.trees[self.splits[index]]
        place = [*wanted.ravel(), TIE_BREAK * draw.uniform("partner")[0]]
        for nearest in np.ravel(tree.query(place, min(PARTNERS_TRIED, tree.n))[1]):
            try:
                eye, picture = self._load(entry := self.entries[members[nearest]])
                return entry, _place(eye.mirrored(), picture, eyeball_mm, camera)
            except InputError:
                continue
        raise InputError("no usable image fits as its right eye")

    def _load(self, entry: Entry) -> tuple[Eye, np.ndarray]:
        eye = Eye.of(read_json(self.folder / f"{entry.labels}.json"), entry.camera)
        return eye, to_grey(read_image(self.folder / entry.image))


def unityeyes_parts(source: Path) -> list[Part]:
    folder = next((f for f in (source, source / "imgs") if any(f.glob("*.json"))), None)
    if folder is None:
        raise InputError(f"{source}: not a UnityEyes folder, as it has no N.json beside N.jpg")
    names = sorted(
        (name for path in folder.iterdir() if not (name := path.name).startswith(".")),
        key=lambda n: (len(n), n),
    )
    unclaimed, digest = {name for name in names if name.endswith(".jpg")}, hashlib.sha256()
    entries, poses, dropped = [], bytearray(), []
    for stem in (name.removesuffix(".json") for name in names if name.endswith(".json")):
        for entry, found in _read_entries(folder, stem):
            unclaimed.discard(entry.image)
            if isinstance(found, InputError):
                dropped.append(dropped_for(entry.image, found))
            else:
                entries.append(entry)
                poses += found.mirrored().view_from_head.tobytes()
                digest.update(
                    entry.image.encode(errors="replace") + found.optical_axis.round(4).tobytes()
                )
    dropped += [Dropped(name, UNREADABLE) for name in sorted(unclaimed)]

    splits = _splits(entries)
    ties = TIE_BREAK * Streams(0, "train", np.arange(len(entries))).uniform("tie", shape=(1,))
    places = np.hstack([np.frombuffer(poses).reshape(-1, 9), ties])
    members = {str(split): np.flatnonzero(splits == split) for split in set(splits)}
    trees = {split: (KDTree(places[rows]), rows) for split, rows in members.items()}
    composer = Composer(folder, entries, splits, trees, f"u{digest.hexdigest()[:6]}")
    parts = [
        Part(f"{digest.hexdigest()} {first}", partial(composer.frames, first))
        for first in range(0, len(entries), FRAMES_A_PART)
    ]
    return [*parts, Part("unreadable", lambda: iter(dropped))]


def _read_entries(folder: Path, stem: str) -> Iterator[tuple[Entry, Eye | InputError]]:
    try:
        labels = read_json(folder / f"{stem}.json")
    except InputError:
        return  # its images are counted, as they stay unclaimed
    for entry in (Entry(stem, camera) for camera in cameras_of(labels)):
        try:
            if Path(entry.image).name != entry.image:
                raise InputError("its path leaves the source")
            eye = Eye.of(labels, entry.camera)
            if eye.view_from_head[0, 0] < math.cos(math.radians(MOST_HEAD_YAW_DEG)):
                raise InputError(f"its head is turned over {MOST_HEAD_YAW_DEG}°")
            yield entry, eye
        except InputError as error:
            if "eye_details" in labels or (folder / entry.image).exists():  # not a settings file
                yield entry, error


def _splits(entries: list[Entry]) -> np.ndarray:
    """All cameras' images of one face fall together."""
    faces, face = np.unique([entry.labels for entry in entries], return_inverse=True)
    rank = np.random.default_rng(0).permutation(len(faces))[face]
    held = max(round(HELD_SHARE * len(faces)), 1) if len(faces) > 2 else 0
    return np.array(["test", "validation", "train"], object)[
        np.searchsorted([held, 2 * held], rank, "right")
    ]


def _cam_from_view(eyeball_mm: FloatArray) -> FloatArray:
    return listing_rotation(-unit(eyeball_mm))


def _place(eye: Eye, picture: np.ndarray, eyeball_mm: FloatArray, camera: Camera) -> Placed:
    cam_from_view = _cam_from_view(eyeball_mm)
    axis = cam_from_view @ eye.optical_axis
    if axis[2] > -LEAST_APPROACH:
        raise InputError("it looks away from the target planes")
    iris_mm, cornea_mm = eyeball_mm + IRIS_DEPTH_MM * axis, eyeball_mm + CORNEA_OFFSET_MM * axis
    iris_px = camera.project(iris_mm)
    frame_from_mm = (camera.project(iris_mm + cam_from_view.T[:2]) - iris_px).T
    lid_outline_px = iris_px + eye.lid_outline_mm @ frame_from_mm.T

    # Unity's pixels have their centres at halves, and count up from the bottom.
    linear = np.diag([1, -1]) @ eye.px_from_mm @ np.linalg.inv(frame_from_mm)
    shift = np.array([eye.iris_px[0], len(picture) - eye.iris_px[1]]) - 0.5 - linear @ iris_px
    blur_px = math.sqrt(filter_variance_px2(np.sqrt(abs(np.linalg.det(linear)))))
    image = cv2.warpAffine(
        cv2.GaussianBlur(picture, (0, 0), blur_px),
        np.column_stack([linear, shift]),
        SCENE.rig.image_px,
        flags=cv2.INTER_LINEAR | cv2.WARP_INVERSE_MAP,
        borderMode=cv2.BORDER_REPLICATE,
    )
    # A coaxial light is mirrored on the line to the cornea's centre.
    glint_px = camera.project(cornea_mm)
    on_cornea = dot(axis, -unit(cornea_mm)) > math.sqrt(
        1 - min(eye.iris_radius_mm / CORNEA_RADIUS_MM, 1) ** 2
    )
    in_the_open = (
        cv2.pointPolygonTest(lid_outline_px.astype(np.float32), tuple(glint_px), False) > 0
    )
    return Placed(
        image, axis, lid_outline_px, glint_px * (1 if on_cornea and in_the_open else np.nan)
    )


def _with_glints(plain: np.ndarray, glints_px: FloatArray) -> np.ndarray:
    image, steps = plain.copy(), np.arange(-GLINT_REACH_PX, GLINT_REACH_PX + 1)
    for x, y in glints_px[np.isfinite(glints_px[:, 0])]:
        rows, columns = round(y) + steps[:, None], round(x) + steps
        light = GLINT_PEAK * np.exp(-((rows - y) ** 2 + (columns - x) ** 2) / (2 * GLINT_SD_PX**2))
        image[rows, columns] = np.minimum(image[rows, columns] + 255 * light, 255).round()
    return image
