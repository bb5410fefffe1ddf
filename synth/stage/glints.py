"""The lights' mirror images: on the corneas, the scleras and the lenses of spectacles."""

from dataclasses import dataclass
from functools import cached_property

import numpy as np
from numpy.typing import NDArray

from gazerig.geometry import reflection_point
from gazerig.geometry.rotations import direction_from_angles
from gazerig.geometry.vectors import FloatArray, dot
from gazerig.synth.kernel.compiler import Floats, pack
from gazerig.synth.kernel.records import NearLight, Reflections, Spot, Vec, vec
from gazerig.synth.kernel.tile import Part
from gazerig.synth.people.anatomy import OUTWARD
from gazerig.synth.scene.placement import CAMERA_AXIS
from gazerig.synth.stage import Stage
from gazerig.synth.stage.casting import parts_at
from gazerig.synth.stage.room import CORNEAL_REFLECTANCE

SCLERAL_ROUGHNESS_MM = 0.4
GLARE_SD_MM = 0.8
NO_SPOT = Spot(Vec(0, 0, 0), sd=1, area=0, stretch=0, shear=0, ripple=0)
LIGHT_SD_MM = 0.06
"""Of a near light's image in the cornea. A far one's is a point."""
RAGGEDNESS = 0.28


@dataclass(frozen=True)
class Glints:
    """Arrays are (frames, eyes, lights)."""

    stage: Stage

    @cached_property
    def points_mm(self) -> FloatArray:
        """(..., 3) On the cornea's surface, in camera coordinates, whether seen or not."""
        poses, lights_mm = self.stage.poses, self.stage.lights_mm
        return poses.cornea.reflection_point(np.zeros(3), lights_mm, poses.lenses.waypoint_mm)

    @cached_property
    def seen(self) -> NDArray[np.bool_]:
        """Whether the point is on the cornea itself, and clear of lids, nose, frames and glare."""
        poses = self.stage.poses
        parts = self.parts_at(poses.lenses.sight_mm(self.points_mm))
        on_cornea = np.isin(parts, (Part.IRIS, Part.PUPIL))
        from_iris_mm = self.points_mm - poses.iris_mm[:, :, None]
        on_cap = dot(from_iris_mm, poses.optical_axis[:, :, None]) > 0
        return on_cornea & on_cap & self.stage.scene.rig.has_glints & self.stage.is_seen[:, None]

    @cached_property
    def reflections(self) -> Floats:
        """Packed `Reflections` records."""
        poses, anatomy = self.stage.poses, self.stage.poses.anatomy
        is_near = self.stage.is_near
        tear_film = poses.take.uniform("tear film", (0.8, 1.5), (2,))
        reflectance = CORNEAL_REFLECTANCE * tear_film * self.stage.scene.rig.glints
        boosted = reflectance * self.stage.scene.rig.glint_gain
        cornea = self._spot(
            self.points_mm, anatomy.cornea_radius_mm, boosted, LIGHT_SD_MM * is_near
        )
        if is_near:  # the tear film's ripples, and the shape of each light, show
            shape = cornea.area.shape[1:]
            stretch, shear, ripple = (
                poses.take.uniform(f"glint {name}", (-RAGGEDNESS, RAGGEDNESS), shape)
                for name in ("stretch", "shear", "ripple")
            )
            cornea = cornea._replace(stretch=stretch, shear=shear, ripple=ripple)
        radius_mm = anatomy.eyeball_radius_mm
        scleral_mm = self._mirrored(poses.eyeball_centre_mm, radius_mm)
        sclera = self._spot(scleral_mm, radius_mm, reflectance / 2, SCLERAL_ROUGHNESS_MM)
        cornea = cornea._replace(area=cornea.area * self.seen)
        return pack(Reflections(self._sources, cornea, sclera, self._glare))

    def parts_at(self, points_mm: FloatArray) -> NDArray[np.uint8]:
        """What the camera sees toward each of (frames, ..., 3) points, under any glint."""
        nothing = NO_SPOT._replace(area=np.zeros((len(self.stage), 2, len(self.stage.lights_mm))))
        return parts_at(
            self.stage, pack(Reflections(self._sources, nothing, nothing, self._glare)), points_mm
        )

    @cached_property
    def _sources(self) -> NearLight:
        """Each is as strong as gives its share at the eye for which the rig was built."""
        stage = self.stage
        reach_mm = stage.lights_mm - stage.scene.headset.distance_mm * CAMERA_AXIS
        return NearLight(
            vec(stage.lights_head_mm[:, None]), dot(reach_mm, reach_mm) / len(reach_mm)
        )

    @cached_property
    def _glare(self) -> Spot:
        """A lens's front is a shallow sphere, tilted down and wrapped round the face."""
        pair, poses = self.stage.poses.lenses.pair, self.stage.poses
        if not pair.worn.any():
            return NO_SPOT
        radius_mm = pair.lens_radius[:, None]
        wrap_deg, tilt_deg = np.degrees([pair.wrap, pair.tilt])[..., None]
        facing = direction_from_angles(OUTWARD * wrap_deg, -tilt_deg)
        middle_mm = np.stack([0 * pair.height, pair.centre_y, -pair.height], axis=-1)[:, None]
        centre_mm = poses.anatomy.eyeball_centre_head_mm + middle_mm - radius_mm[..., None] * facing
        points_mm = self._mirrored(poses.head.to_camera(centre_mm), radius_mm)
        reflectance = (pair.coating * pair.worn)[:, None]
        return self._spot(points_mm, radius_mm, reflectance, GLARE_SD_MM)

    def _mirrored(self, centre_mm: FloatArray, radius_mm: FloatArray) -> FloatArray:
        camera, lights_mm = np.zeros(3), self.stage.lights_mm
        return reflection_point(camera, lights_mm, centre_mm[:, :, None], radius_mm[..., None])

    def _spot(
        self, point_mm: FloatArray, radius_mm: FloatArray, reflectance: FloatArray, size_mm: float
    ) -> Spot:
        stage = self.stage
        # A mirror ball sends back as much light as a white disc of half its radius. Each light
        # counts as if it exposed the face alone, so that a ring of eight still saturates.
        flux_mm2 = (
            reflectance * np.pi * (radius_mm / 2) ** 2 * stage.gain[:, None] * stage.rig_share
        )
        sd_mm = np.hypot(stage.blur_mm, size_mm)[:, None]
        spread_mm2 = 2 * np.pi * sd_mm**2
        peak = flux_mm2 / spread_mm2
        area_mm2 = spread_mm2 * (np.minimum(peak, 1) + np.log(np.maximum(peak, 1)))
        exists = np.isfinite(point_mm[..., 0])
        position = vec(stage.poses.head.to_head(np.nan_to_num(point_mm)))
        return Spot(position, sd_mm[..., None], area_mm2[..., None] * exists, 0, 0, 0)
