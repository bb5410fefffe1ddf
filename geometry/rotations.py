"""How heads and eyes turn.

At rest, a head or an eye has the camera's axes and looks along -z, straight back at the camera.
Positive yaw turns it to the subject's left (+x), and positive pitch turns it up (-y).
"""

import numpy as np
from numpy.typing import ArrayLike
from scipy.spatial.transform import Rotation

from gazerig.geometry.vectors import FloatArray

FORWARD = np.array([0.0, 0.0, -1.0])


def direction_from_angles(yaw_deg: ArrayLike, pitch_deg: ArrayLike) -> FloatArray:
    yaw, pitch = np.broadcast_arrays(np.radians(yaw_deg), np.radians(pitch_deg))
    level = np.cos(pitch)
    return np.stack([level * np.sin(yaw), -np.sin(pitch), -level * np.cos(yaw)], axis=-1)


def angles_from_direction(direction: FloatArray) -> tuple[FloatArray, FloatArray]:
    """Yaw and pitch in degrees, of a vector of any length."""
    x, y, z = np.moveaxis(direction, -1, 0)
    return np.degrees(np.arctan2(x, -z)), np.degrees(np.arctan2(-y, np.hypot(x, z)))


def head_rotation(yaw_deg: ArrayLike, pitch_deg: ArrayLike, roll_deg: ArrayLike) -> FloatArray:
    """(3, 3) or (n, 3, 3), from the turned frame to the one at rest: roll, then yaw, then pitch.

    Positive roll is clockwise in the image.
    """
    angles_deg = np.stack(
        [np.negative(pitch_deg), np.negative(yaw_deg), np.asarray(roll_deg)], axis=-1
    )
    return Rotation.from_euler("XYZ", angles_deg, degrees=True).as_matrix()


def head_angles_deg(rotation: FloatArray) -> FloatArray:
    """(..., 3) The yaw, pitch and roll that `head_rotation` takes."""
    return Rotation.from_matrix(rotation).as_euler("XYZ", degrees=True)[..., [1, 0, 2]] * (
        -1,
        -1,
        1,
    )


def listing_rotation(direction: FloatArray) -> FloatArray:
    """(..., 3, 3) The shortest turn from `FORWARD` to a unit direction: Listing's law."""
    x, y, z = np.moveaxis(direction, -1, 0)
    k = 1 / (1 - z)
    rows = [[1 - k * x * x, -k * x * y, -x], [-k * x * y, 1 - k * y * y, -y], [x, y, -z]]
    return np.stack([np.stack(row, axis=-1) for row in rows], axis=-2)
