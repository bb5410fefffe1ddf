"""Hypothesis strategies for cameras, eyes and rays."""

import numpy as np
from hypothesis import strategies as st
from scipy.spatial.transform import Rotation

from gazerig.geometry import Camera

LENS = (-0.21, 0.34, 0.0012, -0.0007, -0.18)


def vectors(*spans):
    return st.tuples(*(st.floats(*span) for span in spans)).map(np.array)


def rotations(yaw_pitch_deg, roll_deg):
    aside = (-yaw_pitch_deg, yaw_pitch_deg)
    angles = vectors(aside, aside, (-roll_deg, roll_deg))
    return angles.map(lambda a: Rotation.from_euler("xyz", a, degrees=True).as_matrix())


cameras = st.builds(
    lambda focal, aspect, centre, lens: Camera((focal, focal * aspect), centre, lens),
    st.floats(500, 4000),
    st.floats(0.9, 1.1),
    vectors((300, 700), (200, 400)),
    st.sampled_from([(), LENS]),
)
positions = vectors((-120, 120), (-90, 90), (450, 900))
targets = vectors((-300, 300), (-300, 100), (-300, 200))
eye_pairs = st.builds(
    lambda middle, turn, half: middle + np.array([[half], [-half]]) * turn[:, 0],
    positions,
    rotations(30, 40),
    st.floats(27, 36),
)
"""(eyes, 3), off the camera's axis, turned and rolled."""
detection_errors = vectors(*[(-2.5, 2.5)] * 6).map(lambda mm: mm.reshape(2, 3))
