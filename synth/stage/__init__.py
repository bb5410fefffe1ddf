"""Setting the stage: posed people and their looks, as the kernel's records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any

import numpy as np

from gazerig.geometry import LEFT, RIGHT, Camera, angle_between_deg, unit
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.kernel import cpu
from gazerig.synth.kernel.compiler import Floats, pack
from gazerig.synth.kernel.records import Eye, Frame, Lids, Room, Shape, vec
from gazerig.synth.people.looks import PATTERNS, draw_lids, draw_shape, draw_skin
from gazerig.synth.people.palette import Tones, draw_tones
from gazerig.synth.people.poses import Poses
from gazerig.synth.scene import Scene
from gazerig.synth.scene.head_file import load_head
from gazerig.synth.scene.lens import window_centres_px
from gazerig.synth.stage.room import draw_room

DISC_SD = 1 / 4  # of its width
BRIGHT_PUPIL_SD_DEG = 1.5
"""The retina sends light back the way that it came, in a cone of about this spread."""


@dataclass(frozen=True)
class Stage:
    """Everything about a batch of frames but the view from which they are drawn."""

    scene: Scene
    poses: Poses

    def __len__(self) -> int:
        return len(self.poses.frame.indices)

    @property
    def is_near(self) -> bool:
        return self.scene.headset.eye is not None

    @property
    def is_seen(self) -> np.ndarray:
        """(eyes,) By the camera."""
        return np.isin((LEFT, RIGHT), self.scene.headset.sides)

    @cached_property
    def camera(self) -> Camera:
        """Shaped to broadcast against points that are (frames, n, 3)."""
        rig = self.scene.rig
        return rig.camera.moved(window_centres_px(rig, self.subject_mm)[:, None])

    @cached_property
    def subject_mm(self) -> FloatArray:
        """(frames, 3) What the camera is there to see: the face, or a headset's one eye."""
        if self.is_near:
            return self.poses.iris_mm[:, self.scene.headset.sides[0]]
        return self.poses.head.position_mm

    @cached_property
    def mm_per_px(self) -> FloatArray:
        """(frames,) The size of a sensor pixel on the subject."""
        return self.subject_mm[:, 2] / self.camera.focal_px.mean()

    @cached_property
    def blur_rad(self) -> FloatArray:
        """(frames,) SD of the optical blur where the lens is in focus."""
        return self.poses.take.uniform("blur", self.scene.rig.blur_px) / self.camera.focal_px.mean()

    @cached_property
    def blur_mm(self) -> FloatArray:
        """(frames,) SD of the optical blur, on the subject."""
        rig, distance_mm = self.scene.rig, norm(self.subject_mm)
        defocus_mm = rig.aperture_mm * DISC_SD * (1 - distance_mm / rig.focus_mm)
        return np.hypot(self.blur_rad * self.subject_mm[:, 2], defocus_mm)

    @cached_property
    def lights_head_mm(self) -> FloatArray:
        """(frames, lights, 3)"""
        return self.poses.head.to_head(self.lights_mm + np.zeros((len(self), 1, 1)))

    @cached_property
    def gain(self) -> FloatArray:
        return self.poses.take.uniform("exposure", self.scene.rig.exposure)

    @cached_property
    def lights_mm(self) -> FloatArray:
        return np.array(self.scene.rig.lights_mm, dtype=float)

    @cached_property
    def camera_head_mm(self) -> FloatArray:
        return self.poses.head.to_head(np.zeros((len(self), 3)))

    @cached_property
    def lids(self) -> Lids:
        return draw_lids(self.scene.people, self.poses)

    @cached_property
    def shape(self) -> Shape:
        return draw_shape(self.scene.people, self.poses)

    @cached_property
    def baked(self) -> Floats | None:
        path = self.scene.people.head_file
        return load_head(path).relief_mm.ravel() if path else None

    @cached_property
    def room(self) -> Room:
        return draw_room(self.scene, self.poses)

    @cached_property
    def rig_share(self) -> FloatArray:
        """(frames, 1) Of the light on the face."""
        return np.ones((len(self), 1)) - np.reshape(self.room.share, (-1, 1))

    def project(self, points_mm: FloatArray) -> FloatArray:
        """The pixels at which (frames, eyes, ..., 3) points show, through any spectacles."""
        return self.pixels_of(self.poses.lenses.sight_mm(points_mm))

    def pixels_of(self, sight_mm: FloatArray) -> FloatArray:
        """The same for points that need no more bending. An eye that is not seen has NaN."""
        points_px = self.camera.project(sight_mm.reshape(len(self), -1, 3))
        points_px = points_px.reshape(*sight_mm.shape[:-1], 2)
        points_px[:, ~self.is_seen] = np.nan
        return points_px

    def on_skin(self, x_mm: FloatArray, y_mm: FloatArray) -> FloatArray:
        """(frames, ..., 3) Points of the face, with the lids shut, at these head coordinates."""
        points = np.stack([x_mm, y_mm, np.zeros_like(x_mm)], axis=-1, dtype=np.float32)
        cpu.lift_onto_skin(self.frames, self.baked, points.reshape(len(self), -1, 3))
        return points

    @cached_property
    def frames(self) -> Floats:
        """Packed `Frame` records."""
        poses, tones = self.poses, draw_tones(self.scene, self.poses.person)
        eyes = self._eyes(tones)
        lights_mm = self.lights_head_mm - poses.head.to_head(self.subject_mm)[:, None]
        frame = Frame(
            camera=vec(self.camera_head_mm),
            is_near=self.is_near,
            toward_light=vec(unit(unit(lights_mm).mean(axis=1))),
            room=self.room,
            shape=self.shape,
            skin=draw_skin(self.scene.people, poses.person, tones, self.is_near),
            spectacles=poses.lenses.pair,
            left_lids=_one_side(self.lids, LEFT),
            right_lids=_one_side(self.lids, RIGHT),
            left_eye=_one_side(eyes, LEFT),
            right_eye=_one_side(eyes, RIGHT),
        )
        return pack(frame)

    def _eyes(self, tones: Tones) -> Eye:
        poses, anatomy = self.poses, self.poses.anatomy
        across, down, backward = np.moveaxis(poses.head_from_eye, -1, 0)
        return Eye(
            centre=vec(anatomy.eyeball_centre_head_mm),
            radius=anatomy.eyeball_radius_mm,
            cornea_centre=vec(poses.head.to_head(poses.cornea_centre_mm)),
            cornea=anatomy.cornea,
            optical_axis=vec(-backward),
            across=vec(across),
            down=vec(down),
            iris_radius=anatomy.iris_radius_mm,
            iris_aspect=anatomy.iris_aspect,
            iris_depth=anatomy.iris_depth_mm,
            pupil=poses.pupil,
            pupil_depth=anatomy.pupil_depth_mm,
            sclera_tone=vec(tones.sclera[:, None]),
            iris_tone=vec(tones.iris[:, None]),
            pupil_tone=tones.pupil[:, :1] + self.pupil_glow,
            pattern=np.floor(poses.person.uniform("iris pattern", PATTERNS, (2,))),
        )

    @cached_property
    def pupil_glow(self) -> FloatArray:
        """Light back from the retina, which grows with the pupil's size."""
        poses, rig = self.poses, self.scene.rig
        pupil_mm = poses.pupil_mm[:, :, None]
        off_axis_deg = angle_between_deg(-pupil_mm, self.lights_mm - pupil_mm)
        returned = np.exp(-0.5 * (off_axis_deg / BRIGHT_PUPIL_SD_DEG) ** 2).mean(axis=-1)
        retina = poses.person.uniform("retina", (0.55, 0.75), (1,))
        glow = np.minimum(retina * np.sqrt(poses.pupil_radius_mm / 2), 0.75)
        return glow * returned * self.rig_share * (rig.bright_pupil and rig.spectrum == "infrared")


def _one_side[R: tuple[Any, ...]](record: R, side: int) -> R:
    """One eye's column of a record whose fields are (frames, eyes) or (frames, 1)."""
    fields = (
        _one_side(field, side) if isinstance(field, tuple) else field[:, side % field.shape[1]]
        for field in record
    )
    return type(record)(*fields)
