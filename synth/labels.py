"""Where things lie in the sensor frame, from the same geometry as the pixels."""

from dataclasses import dataclass

import numpy as np
from scipy.spatial.transform import Rotation

from gazerig.geometry import LEFT, RIGHT
from gazerig.geometry.normalisation import MEAN_INTEROCULAR_MM
from gazerig.geometry.rotations import angles_from_direction
from gazerig.geometry.vectors import FloatArray, dot, norm
from gazerig.synth.kernel.compiler import on_arrays
from gazerig.synth.kernel.lids import LID_THICKNESS, margins
from gazerig.synth.kernel.optics import pupil_rim
from gazerig.synth.kernel.records import Lids, PupilShape
from gazerig.synth.kernel.tile import Part
from gazerig.synth.people.anatomy import OUTWARD
from gazerig.synth.people.poses import Poses
from gazerig.synth.people.trace import EVENT, TIME
from gazerig.synth.scene import Scene
from gazerig.synth.stage import Stage
from gazerig.synth.stage.glints import Glints
from gazerig.synth.streams import IndexArray

LANDMARKS = 16


@dataclass(frozen=True)
class Labels:
    """The truth about each frame. Fields are (frames, eyes, ...), in camera coordinates."""

    person: IndexArray
    """(frames,)"""
    focal_px: FloatArray
    """(frames, 2)"""
    centre_px: FloatArray
    """(frames, 2)"""
    head_mm: FloatArray
    """(frames, 3) Midway between the eyeball centres."""
    head_rotation_deg: FloatArray
    """(frames, 3) Camera-from-head, as a rotation vector."""
    spectacles: IndexArray
    """(frames,) 1 if they are worn."""
    detection_px: FloatArray
    target_mm: FloatArray
    """As a collection records it. Like `detection_px` and `iris_px`, it has the scene's errors."""
    cornea_centre_mm: FloatArray
    pupil_mm: FloatArray
    iris_mm: FloatArray
    optical_axis: FloatArray
    visual_axis: FloatArray
    cornea_radius_mm: FloatArray
    pupil_diameter_mm: FloatArray
    lid_opening_mm: FloatArray
    iris_px: FloatArray
    pupil_px: FloatArray
    """The pupil's centre point, refracted; NaN where it is hidden."""
    glint_px: FloatArray
    """(frames, eyes, lights, 2); NaN where it is hidden or off the cornea."""
    lid_outline_px: FloatArray
    """(frames, eyes, 16, 2), like the next two. Outlines go on where they are hidden."""
    iris_outline_px: FloatArray
    pupil_outline_px: FloatArray
    ray_origin_mm: FloatArray
    fixation_mm: FloatArray
    """Where the eye truly looks. The true ray runs from the last field to this one."""
    pitch_deg: FloatArray
    yaw_deg: FloatArray
    """Of the true ray: up, and to the subject's left."""
    face_pitch_deg: FloatArray
    face_yaw_deg: FloatArray
    """(frames,) The same, from midway between the eyes."""
    kappa_nasal_deg: FloatArray
    kappa_up_deg: FloatArray
    eyeball_centre_mm: FloatArray
    inner_corner_mm: FloatArray
    outer_corner_mm: FloatArray
    time_s: FloatArray | None
    """(frames,) This and the next two are None unless a sequence has them."""
    lid_closure: FloatArray | None
    event: np.ndarray | None
    """(frames,) `fixation`, `saccade`, `pursuit` or `blink`."""


def label(glints: Glints) -> Labels:
    stage = glints.stage
    poses, anatomy = stage.poses, stage.poses.anatomy

    def project(points_mm: FloatArray, seen: np.ndarray | bool = True) -> FloatArray:
        return np.where(np.expand_dims(seen, -1), stage.project(points_mm), np.nan)

    inner_mm = np.concatenate([poses.pupil_mm[:, :, None], pupil_outline_mm(poses)], axis=2)
    refracted_mm = poses.cornea.refraction_point(
        np.zeros(3), inner_mm, via=poses.lenses.waypoint_mm
    )
    pupil_mm = refracted_mm[:, :, 0]
    rays, corners_mm = poses.true_ray, poses.head.to_camera(lid_outline_head_mm(stage, 2))
    yaw_deg, pitch_deg = angles_from_direction(rays.direction)
    face_deg = angles_from_direction((poses.fixation_mm - rays.origin_mm).mean(axis=1))
    columns = () if poses.trace is None else poses.trace.table.items()
    traced = {name: np.asarray(values) for name, values in columns}
    return Labels(
        person=poses.person.indices,
        focal_px=np.tile(stage.camera.focal_px, (len(stage), 1)),
        centre_px=stage.camera.centre_px[:, 0],
        head_mm=poses.head.position_mm,
        head_rotation_deg=Rotation.from_matrix(poses.head.cam_from_head).as_rotvec(degrees=True),
        spectacles=poses.lenses.pair.worn.astype(np.int64),
        detection_px=detect_eyes(stage),
        target_mm=poses.target_mm,
        cornea_centre_mm=poses.cornea_centre_mm,
        pupil_mm=poses.pupil_mm,
        iris_mm=poses.iris_mm,
        optical_axis=poses.optical_axis,
        visual_axis=poses.visual_axis,
        cornea_radius_mm=anatomy.cornea_radius_mm,
        pupil_diameter_mm=np.tile(2 * poses.pupil_radius_mm, 2),
        lid_opening_mm=stage.lids.upper + stage.lids.lower,
        iris_px=stage.pixels_of(marked_iris_mm(stage.scene, poses)),
        pupil_px=project(pupil_mm, glints.parts_at(poses.lenses.sight_mm(pupil_mm)) == Part.PUPIL),
        glint_px=project(glints.points_mm, glints.seen),
        lid_outline_px=project(visible_lid_outline_mm(stage)),
        iris_outline_px=project(limbus_mm(poses)),
        pupil_outline_px=project(refracted_mm[:, :, 1:]),
        ray_origin_mm=rays.origin_mm,
        fixation_mm=poses.fixation_mm,
        pitch_deg=pitch_deg,
        yaw_deg=yaw_deg,
        face_pitch_deg=face_deg[1],
        face_yaw_deg=face_deg[0],
        kappa_nasal_deg=anatomy.kappa_nasal_deg,
        kappa_up_deg=anatomy.kappa_up_deg,
        eyeball_centre_mm=poses.eyeball_centre_mm,
        inner_corner_mm=corners_mm[:, :, 0],
        outer_corner_mm=corners_mm[:, :, 1],
        time_s=traced.get(TIME),
        lid_closure=poses.lid_closure[:, 0] if traced else None,
        event=traced.get(EVENT),
    )


def lid_outline_head_mm(stage: Stage, count: int = LANDMARKS) -> FloatArray:
    """(frames, eyes, count, 3) From the inner corner along the upper lid, and back by the lower."""
    lids = Lids(*(field[..., None] for field in stage.lids))
    step = np.arange(count)
    outward = 1 - np.abs(step * 4 / count - 2)
    upper, _, lower = on_arrays(margins)(lids, outward)
    x_mm = (lids.centre_x + outward * lids.half_width) * OUTWARD[:, None]
    return stage.on_skin(x_mm, np.where(step < count / 2, upper, lower))


def visible_lid_outline_mm(stage: Stage) -> FloatArray:
    """A lid has an outer and an inner edge. The one that hides more of the eye is its outline."""
    outer_mm = lid_outline_head_mm(stage).astype(float)
    tangent = np.roll(outer_mm, -1, axis=2) - np.roll(outer_mm, 1, axis=2)
    off_the_eye = np.stack([tangent[..., 1], -tangent[..., 0]], axis=-1) * OUTWARD[:, None, None]
    sight = outer_mm - stage.camera_head_mm[:, None, None]
    outer_mm[..., 2] += LID_THICKNESS * (dot(sight[..., :2], off_the_eye) > 0)
    return stage.poses.head.to_camera(outer_mm)


def detect_eyes(stage: Stage) -> FloatArray:
    """(frames, eyes, 2) What a detector finds: the centre of the lid outline, give or take."""
    centres_px = stage.project(visible_lid_outline_mm(stage).mean(axis=2))
    offsets = stage.poses.frame.in_disc("detection", (2,))
    if stage.is_near:  # there is no second eye to give the scale
        offsets *= (MEAN_INTEROCULAR_MM / stage.mm_per_px)[:, None, None]
        return centres_px + stage.scene.detector.jitter * offsets
    return jitter(centres_px, stage.scene.detector.jitter * offsets)


def jitter(detections_px: FloatArray, offsets: FloatArray) -> FloatArray:
    """Move detections by offsets that are in units of their interocular distance."""
    interocular_px = norm(detections_px[:, LEFT] - detections_px[:, RIGHT])
    return detections_px + offsets * interocular_px[:, None, None]


def marked_iris_mm(scene: Scene, poses: Poses) -> FloatArray:
    """(frames, eyes, 3) A point toward where the iris's centre gets marked in the image."""
    sight_mm = poses.lenses.sight_mm(poses.iris_mm)
    error_px = scene.collection.iris_label_error_px * poses.frame.normal("iris mark", (2, 2))
    sight_mm[..., :2] += error_px / scene.rig.focal_px * sight_mm[..., 2:]
    return sight_mm


def limbus_mm(poses: Poses, count: int = LANDMARKS) -> FloatArray:
    """(frames, eyes, count, 3) From the subject's left, clockwise in the image."""
    (cosine, sine), radius_mm = spokes(count), poses.anatomy.iris_radius_mm[..., None]
    down_mm = radius_mm * sine / poses.anatomy.iris_aspect[..., None]
    return _about(poses, poses.iris_mm, radius_mm * cosine, down_mm)


def pupil_outline_mm(poses: Poses, count: int = LANDMARKS) -> FloatArray:
    """The same for the pupil's rim, where it is rather than where it appears."""
    (cosine, sine), pupil = spokes(count), PupilShape(*(field[..., None] for field in poses.pupil))
    radius_mm = on_arrays(pupil_rim)(pupil, cosine, sine)
    return _about(poses, poses.pupil_mm, radius_mm * cosine, radius_mm * sine)


def spokes(count: int) -> tuple[FloatArray, FloatArray]:
    angle = np.arange(count) * 2 * np.pi / count
    return np.cos(angle), np.sin(angle)


def _about(poses: Poses, centre_mm: FloatArray, x_mm: FloatArray, y_mm: FloatArray) -> FloatArray:
    """Points in a plane across the optical axis."""
    in_eye_mm = np.stack([x_mm, y_mm, np.zeros_like(x_mm)], axis=-1)
    return centre_mm[:, :, None] + in_eye_mm @ poses.cam_from_eye.mT
