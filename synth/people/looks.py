"""How each person looks: the shape of the head, the skin, the lids and the tones of the eye.

The ranges are estimates, chosen by comparing renders with infrared photographs. Sizes vary as well
as tones, because a feature of fixed size would tell a network how far away it is.
"""

import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.synth.kernel.records import Lids, Shape, Skin, Vec
from gazerig.synth.people.palette import Tones
from gazerig.synth.people.poses import Poses
from gazerig.synth.scene.head_file import load_head
from gazerig.synth.scene.population import People
from gazerig.synth.streams import Streams

PATTERNS = (0, 2**22)  # float32 holds these whole numbers exactly
LID_CLEARANCE_MM = 0.6
CORNER_DROP_MM = 1.0


def draw_shape(people: People, poses: Poses) -> Shape:
    draw, eye_x = poses.person.uniform, poses.anatomy.interocular_mm / 2
    depth = draw("head depth", (64, 76))
    shape = Shape(
        semi_axes=Vec(eye_x + draw("temple", (37, 48)), draw("head height", (108, 122)), depth),
        centre=Vec(0, draw("head centre", (0, 6)), depth - draw("forehead", (15.5, 20))),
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
    if not people.head_file:
        return shape
    head = load_head(people.head_file)
    # The mesh has a nose and mouth of its own, so the painted ones move out of sight.
    return shape._replace(
        semi_axes=Vec(*head.semi_axes_mm), centre=Vec(*head.centre_mm), nose_length=1000
    )


def draw_skin(person: Streams, tones: Tones) -> Skin:
    draw = person.uniform
    return Skin(
        tone=tones.skin,
        flesh_tone=tones.flesh,
        hair_tone=tones.hair,
        background_tone=tones.background,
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
    upper = at_rest + draw("upper follows", (0.87, 1.13)) * raised_mm + jitter_mm[..., 0]
    lower = anatomy.lid_height_mm - at_rest - draw("lower follows", (0.47, 0.67)) * raised_mm
    lower = lower + jitter_mm[..., 1] / 2

    # In a blink the upper lid comes down to meet the lower. A third of blink frames are shut.
    blinking = poses.frame.uniform("blink", shape=(1,)) < people.blinks
    closure = blinking * np.minimum(poses.frame.uniform("closure", (0, 1.5), (1,)), 1)
    upper = (1 - closure) * np.maximum(upper + lower, 0) - lower * (1 - 0.3 * closure)
    lower = lower * (1 - 0.3 * closure)
    return Lids(
        centre_x=anatomy.interocular_mm[:, None] / 2 + anatomy.lid_outward_mm,
        corner_y=anatomy.lid_downward_mm + CORNER_DROP_MM - corner_rise,
        half_width=anatomy.lid_width_mm / 2,
        upper=upper - corner_rise,
        lower=lower + corner_rise,
        tilt=draw("lid tilt", (0, 1.8)),
        skew=draw("lid skew", (0.05, 0.3)),
        crease_y=np.maximum(at_rest + 0.4 * raised_mm, upper - corner_rise - 1),
        radius=anatomy.cornea_offset_mm + anatomy.cornea_radius_mm + LID_CLEARANCE_MM,
    )
