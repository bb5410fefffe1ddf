"""Where things lie in the sensor frame, from the same geometry as the pixels."""

import numpy as np

from gazerig.geometry import LEFT, RIGHT, Camera
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.anatomy import OUTWARD
from gazerig.synth.kernel import cpu
from gazerig.synth.kernel.lids import margins
from gazerig.synth.kernel.records import Lids
from gazerig.synth.stage import Stage

LID_LANDMARKS = 16


def window_camera(stage: Stage) -> Camera:
    """The intrinsics of each frame's window, shaped to broadcast over (frames, eyes)."""
    rig = stage.scene.rig
    eyes_px = Camera(rig.focal_px, (0, 0)).project(stage.poses.head.position_mm)
    centre_px = (np.array(rig.window_px) - 1) / 2 - np.round(eyes_px)
    return Camera(rig.focal_px, centre_px[:, None])


def lid_outline_mm(stage: Stage) -> FloatArray:
    """(frames, eyes, 16, 3) From the inner corner along the upper lid, and back by the lower."""
    lids = Lids(*(field[..., None] for field in stage.lids))
    step = np.arange(LID_LANDMARKS)
    outward = 1 - np.abs(step * 4 / LID_LANDMARKS - 2)
    upper, _, lower = margins.py_func(lids, outward)  # type: ignore[attr-defined]
    x = (lids.centre_x + outward * lids.half_width) * OUTWARD[:, None]
    y = np.where(step < LID_LANDMARKS / 2, upper, lower)
    points = np.stack([x, y, np.zeros_like(x)], axis=-1, dtype=np.float32)
    cpu.lift_onto_skin(stage.frames, points.reshape(len(points), -1, 3))
    return stage.poses.head.to_camera(points)


def detect_eyes(stage: Stage, camera: Camera) -> FloatArray:
    """(frames, eyes, 2) What a detector finds: the centre of the lid outline, give or take."""
    centres_px = camera.project(lid_outline_mm(stage).mean(axis=2))
    offsets = stage.poses.frame.in_disc("detection", (2,))
    return jitter(centres_px, stage.scene.detector.jitter * offsets)


def jitter(detections_px: FloatArray, offsets: FloatArray) -> FloatArray:
    """Move detections by offsets that are in units of their interocular distance."""
    interocular_px = norm(detections_px[:, LEFT] - detections_px[:, RIGHT])
    return detections_px + offsets * interocular_px[:, None, None]
