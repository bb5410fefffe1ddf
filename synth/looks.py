"""How each person looks: the shape of the head, the skin, the lids and the tones of the eye.

The ranges are estimates, chosen by comparing renders with infrared photographs. Sizes vary as well
as tones, because a feature of fixed size would tell a network how far away it is.
"""

import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.synth.kernel.records import Lids, Shape, Skin, Vec
from gazerig.synth.poses import Poses
from gazerig.synth.scene import People
from gazerig.synth.streams import Streams

PATTERNS = (0, 2**22)  # float32 holds these whole numbers exactly
LID_CLEARANCE_MM = 0.6
CORNER_DROP_MM = 1.0


def draw_shape(poses: Poses) -> Shape:
    draw, eye_x = poses.person.uniform, poses.anatomy.interocular_mm / 2
    depth = draw("head depth", (64, 76))
    return Shape(
        semi_axes=Vec(eye_x + draw("temple", (37, 48)), draw("head height", (118, 136)), depth),
        centre=Vec(0, draw("head centre", (2, 10)), depth - draw("forehead", (15.5, 20))),
        eye_x=eye_x,
        fineness=draw("feature size", (0.88, 1.12)),
        socket_depth=draw("socket", (5, 9)),
        brow_y=draw("brow y", (-21, -16)),
        brow_height=draw("brow", (2.5, 6.5)),
        bridge_height=draw("bridge", (0.5, 5)),
        nose_slope=draw("nose slope", (0.3, 0.48)),
        nose_length=draw("nose length", (30, 39)),
        nose_width=draw("nose width", (7.5, 10)),
        cheek_height=draw("cheek", (2, 5.5)),
    )


def draw_skin(person: Streams) -> Skin:
    draw = person.uniform
    tone = draw("skin tone", (0.68, 0.86))
    return Skin(
        tone=tone,
        flesh_tone=tone * draw("flesh tone", (0.88, 1.0)),
        hair_tone=draw("hair tone", (0.08, 0.3)),
        background_tone=draw("background", (0.02, 0.1)),
        fineness=draw("texture size", (0.82, 1.18)),
        gloss=draw("gloss", (0.05, 0.17)),
        mottle=draw("mottle", (0.015, 0.04)),
        wrinkles=draw("wrinkles", (0.03, 0.13)),
        eyebrow_y=draw("eyebrow y", (-23, -17.5)),
        eyebrow_arch=draw("eyebrow arch", (2.5, 7)),
        eyebrow_thickness=draw("eyebrow thickness", (3, 5.2)),
        eyebrow_density=draw("eyebrow density", (0.35, 0.9)),
        crease_height=draw("crease height", (2, 4.6)),
        crease_depth=np.where(draw("has crease") < 0.7, draw("crease depth", (0.15, 0.36)), 0),
        lash_length=draw("lash length", (5, 8.5)),
        lash_lift=draw("lash lift", (-0.25, 0.3)),
        lash_density=draw("lash density", (0.9, 1.8)),
        pattern=np.floor(draw("skin pattern", PATTERNS)),
    )


def draw_lids(people: People, poses: Poses) -> Lids:
    """Fields are (frames, eyes)."""
    anatomy = poses.anatomy

    def draw(purpose: str, span: tuple[float, float]) -> FloatArray:
        return poses.person.uniform(purpose, span, (1,))

    # The lids follow the eye, each person's by their own share, and never exactly. At 40° down
    # the mean shares narrow the opening from 9.7 to 6.4 mm (Read et al., 2006).
    raised_mm = anatomy.eyeball_radius_mm * poses.head_from_eye[..., 1, 2]
    jitter_mm = people.lid_jitter_mm * poses.frame.normal("lid jitter", (2, 2))
    corner_rise = 0.15 * raised_mm
    at_rest = anatomy.lid_height_mm / 2 + CORNER_DROP_MM
    upper = at_rest + draw("upper follows", (0.72, 0.98)) * raised_mm + jitter_mm[..., 0]
    lower = anatomy.lid_height_mm - at_rest - draw("lower follows", (0.32, 0.52)) * raised_mm
    lower = lower + jitter_mm[..., 1] / 2
    return Lids(
        centre_x=anatomy.interocular_mm[:, None] / 2 + anatomy.lid_outward_mm,
        corner_y=anatomy.lid_downward_mm + CORNER_DROP_MM - corner_rise,
        half_width=anatomy.lid_width_mm / 2,
        upper=np.maximum(upper, -lower) - corner_rise,
        lower=lower + corner_rise,
        tilt=draw("lid tilt", (0, 1.8)),
        skew=draw("lid skew", (0.05, 0.3)),
        crease_y=np.maximum(at_rest + 0.4 * raised_mm, upper - corner_rise - 1),
        radius=anatomy.cornea_offset_mm + anatomy.cornea_radius_mm + LID_CLEARANCE_MM,
    )
