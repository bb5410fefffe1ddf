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

from gazerig.common.errors import InputError
from gazerig.common.images import encode_png, read_image, to_grey
from gazerig.geometry import LEFT, RIGHT, Camera, Plane, Ray
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.labels import jitter
from gazerig.synth.recordings import INTRINSICS
from gazerig.synth.scene import Scene
from gazerig.synth.scene.placement import CAMERA_AXIS
from gazerig.synth.streams import Streams
from gazerig.train3d.importers.placed_eye import (
    CORNEA_OFFSET_MM,
    CORNEA_RADIUS_MM,
    IRIS_DEPTH_MM,
    Placed,
    facing,
    place_eye,
    with_glints,
)
from gazerig.train3d.importers.recorded_frame import cells, per_eye
from gazerig.train3d.importers.unityeyes import UNREADABLE, UnityEye, cameras_of, read_json
from gazerig.train3d.importers.writer import Dropped, Frame, ImageFile, Portion, dropped_for
from gazerig.train3d.sources.datasets import HELD_SHARE

SCENE = Scene.load("supplement")
"""It gives the camera, the distance, the planes, the interocular distance and the jitter."""
SIZE_PX = SCENE.rig.image_px
MOST_HEAD_YAW_DEG = 60
SEAM_PX = 12
FRAMES_A_PART, PARTNERS_TRIED = 200, 8
TIE_BREAK = 0.01
"""Of a random coordinate beside the pose, so that equal poses do not all pick one image."""


class Entry(NamedTuple):
    labels: str
    camera: str

    @property
    def image(self) -> str:
        return f"{self.labels}_{self.camera}.jpg" if self.camera else f"{self.labels}.jpg"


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
        eyes = [place_eye(left, picture, eyeballs_mm[LEFT], camera, SIZE_PX), right]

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
        seam = (np.arange(SIZE_PX[0]) - lids_px[..., 0].mean()) / SEAM_PX + 0.5
        share = np.tile(np.clip(seam, 0, 1).astype(np.float32), (SIZE_PX[1], 1))
        plain = cv2.blendLinear(eyes[LEFT].image, eyes[RIGHT].image, share, 1 - share)
        return {
            "image": ImageFile(".png", encode_png(with_glints(plain, glints_px))),
            "glintless_image": ImageFile(".png", encode_png(plain)),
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
        self, index: int, left: UnityEye, eyeball_mm: FloatArray, camera: Camera, draw: Streams
    ) -> tuple[Entry, Placed]:
        """The usable image whose mirror has the head pose nearest to that seen at the right eye."""
        wanted = facing(eyeball_mm).T @ left.view_from_head
        tree, members = self.trees[self.splits[index]]
        place = [*wanted.ravel(), TIE_BREAK * draw.uniform("partner")[0]]
        for nearest in np.ravel(tree.query(place, min(PARTNERS_TRIED, tree.n))[1]):
            try:
                eye, picture = self._load(entry := self.entries[members[nearest]])
                return entry, place_eye(eye.mirrored(), picture, eyeball_mm, camera, SIZE_PX)
            except InputError:
                continue
        raise InputError("no usable image fits as its right eye")

    def _load(self, entry: Entry) -> tuple[UnityEye, np.ndarray]:
        eye = UnityEye.of(read_json(self.folder / f"{entry.labels}.json"), entry.camera)
        return eye, to_grey(read_image(self.folder / entry.image))


def unityeyes_parts(source: Path) -> list[Portion]:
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
        Portion(f"{digest.hexdigest()} {first}", partial(composer.frames, first))
        for first in range(0, len(entries), FRAMES_A_PART)
    ]
    return [*parts, Portion("unreadable", lambda: iter(dropped))]


def _read_entries(folder: Path, stem: str) -> Iterator[tuple[Entry, UnityEye | InputError]]:
    try:
        labels = read_json(folder / f"{stem}.json")
    except InputError:
        return  # its images are counted, as they stay unclaimed
    for entry in (Entry(stem, camera) for camera in cameras_of(labels)):
        try:
            if Path(entry.image).name != entry.image:
                raise InputError("its path leaves the source")
            eye = UnityEye.of(labels, entry.camera)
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
