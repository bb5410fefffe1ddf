"""The room's light, drawn anew for each frame."""

from typing import NamedTuple

import numpy as np

from gazerig.geometry.optics import AQUEOUS_INDEX
from gazerig.geometry.rotations import direction_from_angles
from gazerig.geometry.vectors import FloatArray, rotate, unit
from gazerig.synth.kernel.compiler import blank
from gazerig.synth.kernel.records import Lamp, Room, vec
from gazerig.synth.people.poses import Poses
from gazerig.synth.scene import Scene

CORNEAL_REFLECTANCE = ((AQUEOUS_INDEX - 1) / (AQUEOUS_INDEX + 1)) ** 2
UP = np.array([0.0, -1.0, 0.0])
WARMTH, GREENNESS = np.array([1.0, 0.0, -1.3]), np.array([-0.5, 1.0, -0.5])
AMBIENT = (0.06, 0.45)
DARK = blank(Room)


class Kind(NamedTuple):
    """Ranges for one kind of source. Angles are in the room, from straight before the person."""

    chance: float
    strength: tuple[float, float]
    yaw_deg: tuple[float, float]
    pitch_deg: tuple[float, float]
    radius_deg: tuple[float, float]
    warmth: tuple[float, float]


KINDS = {
    "window": Kind(0.7, (0.2, 3), (-110, 110), (-10, 35), (10, 35), (-0.2, 0.05)),
    "lamp": Kind(0.5, (0.1, 2), (-110, 110), (-35, 65), (2, 15), (-0.05, 0.3)),
    "ceiling": Kind(0.75, (0.2, 2), (-90, 90), (35, 80), (8, 40), (-0.1, 0.2)),
    "screen": Kind(0.8, (0.02, 0.6), (-10, 10), (-25, 5), (8, 18), (-0.2, 0)),
}


def draw_room(scene: Scene, poses: Poses) -> Room:
    """The camera exposes for the face, so the strengths count only against each other."""
    rig, draw = scene.rig, poses.take.uniform
    if not any(rig.room_shares):
        return DARK
    head_from_room = poses.head.cam_from_head.mT @ rig.cam_from_room
    is_visible = rig.spectrum == "visible"

    def colour(name: str, strength: tuple[float, float], warmth: tuple[float, float]) -> FloatArray:
        cast = WARMTH * draw(f"{name} warmth", warmth, (1,))
        cast = cast + GREENNESS * draw(f"{name} greenness", (-0.05, 0.05), (1,))
        return np.exp(draw(f"{name} strength", tuple(np.log(strength)), (1,)) + cast * is_visible)

    ambient = colour("ambient", AMBIENT, (-0.1, 0.15))
    lamps, on_face = [], ambient.mean(axis=1)
    for name, kind in KINDS.items():
        # Lamps and screens give next to no infrared, but daylight does.
        is_on = draw(f"{name} on", shape=(1,)) < (kind.chance if is_visible else name == "window")
        light = colour(name, kind.strength, kind.warmth) * is_on
        angles_deg = draw(f"{name} yaw", kind.yaw_deg), draw(f"{name} pitch", kind.pitch_deg)
        toward = rotate(head_from_room, direction_from_angles(*angles_deg))
        lamps.append((toward, light, np.radians(draw(f"{name} size", kind.radius_deg))))
        on_face = on_face + light.mean(axis=1) * np.maximum(0.35 - 0.65 * toward[:, 2], 0.1)
    share = draw("room light", rig.room_shares)
    scale = (share / on_face)[:, None]
    return Room(
        share,
        vec(ambient * scale),
        vec(unit(head_from_room @ UP)),
        CORNEAL_REFLECTANCE * rig.glints,
        *(Lamp(vec(toward), vec(light * scale), radius) for toward, light, radius in lamps),
    )
