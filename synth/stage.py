"""Setting the stage: posed people, lights and looks, as the kernel's records."""

from dataclasses import dataclass
from functools import cached_property
from typing import Any, TypeVar

import numpy as np

from gazerig.geometry import LEFT, RIGHT, angle_between_deg, reflection_point, unit
from gazerig.geometry.optics import AQUEOUS_INDEX
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.kernel.compiler import Floats, pack
from gazerig.synth.kernel.records import Eye, Frame, Lids, Reflections, Spectacles, Spot, Vec
from gazerig.synth.looks import PATTERNS, draw_lids, draw_shape, draw_skin
from gazerig.synth.poses import Poses
from gazerig.synth.scene import Scene

CORNEAL_REFLECTANCE = ((AQUEOUS_INDEX - 1) / (AQUEOUS_INDEX + 1)) ** 2
SCLERAL_ROUGHNESS_MM = 0.4
DARK_PUPIL_TONE = 0.05
BRIGHT_PUPIL_SD_DEG = 1.5
"""The retina sends light back the way that it came, in a cone of about this spread."""

R = TypeVar("R", bound=tuple[Any, ...])


def vec(array: FloatArray) -> Vec:
    return Vec(array[..., 0], array[..., 1], array[..., 2])


@dataclass(frozen=True)
class Stage:
    """Everything about a batch of frames but the view from which they are drawn."""

    scene: Scene
    poses: Poses

    @cached_property
    def mm_per_px(self) -> FloatArray:
        """(frames,) The size of a sensor pixel on the face."""
        return norm(self.poses.head.position_mm) / self.scene.rig.focal_px

    @cached_property
    def blur_px(self) -> FloatArray:
        return self.poses.frame.uniform("blur", self.scene.rig.blur_px)

    @cached_property
    def gain(self) -> FloatArray:
        return self.poses.frame.uniform("exposure", self.scene.rig.exposure)

    @cached_property
    def lights_mm(self) -> FloatArray:
        return np.array(self.scene.rig.lights_mm, dtype=float)

    @cached_property
    def camera_head_mm(self) -> FloatArray:
        return self.poses.head.to_head(np.zeros_like(self.poses.head.position_mm))

    @cached_property
    def lids(self) -> Lids:
        return draw_lids(self.scene.people, self.poses)

    @cached_property
    def glints_mm(self) -> FloatArray:
        """(frames, eyes, lights, 3) On the cornea's sphere, in camera coordinates."""
        return self._mirrored(self.poses.cornea_centre_mm, self.poses.anatomy.cornea_radius_mm)

    @cached_property
    def frames(self) -> Floats:
        """Packed `Frame` records."""
        poses, eyes = self.poses, self._eyes()
        lights_mm = np.broadcast_to(self.lights_mm, (len(self.gain), *self.lights_mm.shape))
        toward_light = unit(unit(poses.head.to_head(lights_mm)).mean(axis=1))
        return pack(
            Frame(
                camera=vec(self.camera_head_mm),
                toward_light=vec(toward_light),
                shape=draw_shape(poses),
                skin=draw_skin(poses.person),
                spectacles=Spectacles(0, 0, 0, 1, 1, 1, 0, 0),
                left_lids=_one_side(self.lids, LEFT),
                right_lids=_one_side(self.lids, RIGHT),
                left_eye=_one_side(eyes, LEFT),
                right_eye=_one_side(eyes, RIGHT),
            )
        )

    @cached_property
    def reflections(self) -> Floats:
        """Packed `Reflections`, (frames, eyes, lights)."""
        poses, anatomy = self.poses, self.poses.anatomy
        scleral_mm = self._mirrored(poses.eyeball_centre_mm, anatomy.eyeball_radius_mm)
        tear_film = poses.frame.uniform("tear film", (0.8, 1.5), (2,))
        reflectance = CORNEAL_REFLECTANCE * tear_film * self.scene.rig.glints
        cornea = self._spot(self.glints_mm, anatomy.cornea_radius_mm, reflectance, 0)
        sclera = self._spot(
            scleral_mm, anatomy.eyeball_radius_mm, reflectance / 2, SCLERAL_ROUGHNESS_MM
        )
        return pack(Reflections(cornea, sclera, cornea))

    def _mirrored(self, centre_mm: FloatArray, radius_mm: FloatArray) -> FloatArray:
        camera = np.zeros(3)
        return reflection_point(camera, self.lights_mm, centre_mm[:, :, None], radius_mm[..., None])

    def _spot(
        self, point_mm: FloatArray, radius_mm: FloatArray, reflectance: FloatArray, size_mm: float
    ) -> Spot:
        # A mirror ball sends back as much light as a white disc of half its radius.
        flux_mm2 = reflectance * np.pi * (radius_mm / 2) ** 2 * self.gain[:, None]
        sd_mm = np.hypot(self.blur_px * self.mm_per_px, size_mm)[:, None]
        spread_mm2 = 2 * np.pi * sd_mm**2
        peak = flux_mm2 / len(self.lights_mm) / spread_mm2
        area_mm2 = spread_mm2 * (np.minimum(peak, 1) + np.log(np.maximum(peak, 1)))
        exists = np.isfinite(point_mm[..., 0])
        position = vec(self.poses.head.to_head(np.nan_to_num(point_mm)))
        return Spot(position, sd_mm[..., None], area_mm2[..., None] * exists)

    def _eyes(self) -> Eye:
        poses, anatomy, draw = self.poses, self.poses.anatomy, self.poses.person.uniform
        across, down, backward = np.moveaxis(poses.head_from_eye, -1, 0)
        return Eye(
            centre=vec(anatomy.eyeball_centre_head_mm),
            radius=anatomy.eyeball_radius_mm,
            cornea_centre=vec(poses.head.to_head(poses.cornea_centre_mm)),
            cornea_radius=anatomy.cornea_radius_mm,
            optical_axis=vec(-backward),
            across=vec(across),
            down=vec(down),
            iris_radius=anatomy.iris_radius_mm,
            iris_depth=anatomy.iris_depth_mm,
            pupil_radius=poses.pupil_radius_mm,
            pupil_depth=anatomy.pupil_depth_mm,
            sclera_tone=draw("sclera tone", (0.6, 0.68), (1,)),
            iris_tone=draw("iris tone", (0.33, 0.5), (1,)),
            pupil_tone=DARK_PUPIL_TONE + self._pupil_glow(),
            pattern=np.floor(draw("iris pattern", PATTERNS, (2,))),
        )

    def _pupil_glow(self) -> FloatArray:
        """Light back from the retina, which grows with the pupil's size."""
        poses = self.poses
        pupil_mm = poses.pupil_mm[:, :, None]
        off_axis_deg = angle_between_deg(-pupil_mm, self.lights_mm - pupil_mm)
        returned = np.exp(-0.5 * (off_axis_deg / BRIGHT_PUPIL_SD_DEG) ** 2).mean(axis=-1)
        retina = poses.person.uniform("retina", (0.55, 0.75), (1,))
        glow = np.minimum(retina * np.sqrt(poses.pupil_radius_mm / 2), 0.75)
        return glow * returned * self.scene.rig.bright_pupil


def _one_side(record: R, side: int) -> R:
    """One eye's column of a record whose fields are (frames, eyes) or (frames, 1)."""
    fields = (
        _one_side(field, side) if isinstance(field, tuple) else field[:, side % field.shape[1]]
        for field in record
    )
    return type(record)(*fields)
