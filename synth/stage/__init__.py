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

BRIGHT_PUPIL_SD_DEG = 1.5
"""The retina sends light back the way that it came, in a cone of about this spread."""


@dataclass(frozen=True)
class Stage:
    """Everything about a batch of frames but the view from which they are drawn."""

    scene: Scene
    poses: Poses

    def __len__(self) -> int:
        return len(self.poses.frame.indices)

    @cached_property
    def camera(self) -> Camera:
        """Shaped to broadcast against points that are (frames, n, 3)."""
        rig = self.scene.rig
        centres_px = window_centres_px(rig, self.poses.head.position_mm)
        return Camera(rig.focal_px, centres_px[:, None], rig.distortion)

    @cached_property
    def mm_per_px(self) -> FloatArray:
        """(frames,) The size of a sensor pixel on the face."""
        return self.poses.head.position_mm[:, 2] / self.camera.focal_px.mean()

    @cached_property
    def blur_mm(self) -> FloatArray:
        """(frames,) SD of the optical blur, on the face."""
        rig, distance_mm = self.scene.rig, norm(self.poses.head.position_mm)
        defocus_disc_mm = rig.aperture_mm * np.abs(1 - distance_mm / rig.focus_mm)
        in_focus_mm = self.poses.take.uniform("blur", rig.blur_px) * self.mm_per_px
        return np.hypot(in_focus_mm, defocus_disc_mm / 4)  # a disc's SD is a quarter of its width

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
        sight_mm = self.poses.lenses.sight_mm(points_mm).reshape(len(self), -1, 3)
        return self.camera.project(sight_mm).reshape(*points_mm.shape[:-1], 2)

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
        lights_mm = np.broadcast_to(self.lights_mm, (len(self), *self.lights_mm.shape))
        frame = Frame(
            camera=vec(self.camera_head_mm),
            toward_light=vec(unit(unit(poses.head.to_head(lights_mm)).mean(axis=1))),
            room=self.room,
            shape=self.shape,
            skin=draw_skin(self.scene.people, poses.person, tones),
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
