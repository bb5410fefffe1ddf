"""Where each frame has the head: anywhere in the scene's ranges, or else in a headset."""

import numpy as np
from scipy.special import ndtr, ndtri

from gazerig.geometry.vectors import FloatArray, norm, unit
from gazerig.synth.scene import Scene
from gazerig.synth.scene.placement import HEAD_RANGES, HeadPose, place_head
from gazerig.synth.streams import TAIL_SD, Streams

SWAY_HZ = (0.01, 0.12)

type Lengths = FloatArray | float


def draw_head(scene: Scene, take: Streams, recording: Streams, interocular_mm: Lengths) -> HeadPose:
    if scene.headset.eye:
        return _in_headset(scene, take.normal("slip", (3,)), recording, interocular_mm)
    shares = np.array([take.uniform(f"head {name}") for name in HEAD_RANGES])
    return _in_ranges(scene, shares, recording)


def moving_head(
    scene: Scene, recording: Streams, time_s: FloatArray, interocular_mm: Lengths
) -> HeadPose:
    """It goes slowly through the same poses."""
    sway = recording.wander("head", time_s, SWAY_HZ, len(HEAD_RANGES))
    if scene.headset.eye:
        return _in_headset(scene, sway[:, :3], recording, interocular_mm)
    return _in_ranges(scene, ndtr(sway).T, recording)


def _in_ranges(scene: Scene, shares: FloatArray, recording: Streams) -> HeadPose:
    """Each recording has a posture of its own, yet over all of them every range stays uniform."""
    if (movement := scene.collection.head_movement) < 1:
        posture = ndtri(recording.uniform("posture", shape=(len(HEAD_RANGES),))).T
        shares = ndtr(movement * ndtri(shares) + np.sqrt(1 - movement**2) * posture)
    low, high = np.array([getattr(scene.head, name) for name in HEAD_RANGES]).T[..., None]
    return place_head(scene.rig, low + (high - low) * shares)


def _in_headset(
    scene: Scene, slip_way: FloatArray, recording: Streams, interocular_mm: Lengths
) -> HeadPose:
    """The fit is the person's, and so the same when they calibrate."""
    fit = Streams(recording.seed, recording.split, recording.indices).normal("headset fit", (3,))
    fit_mm = scene.headset.fit_mm * fit / np.maximum(norm(fit)[:, None] / TAIL_SD, 1)
    moved_mm = fit_mm + scene.headset.slip_mm * unit(slip_way)
    return scene.headset.head(scene.rig, moved_mm, interocular_mm)
