"""How each person looks: the shape of the head, the skin and the lids."""

import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.synth.kernel.records import Lids, Shape, Skin, Vec, vec
from gazerig.synth.people.anatomy import OUTWARD
from gazerig.synth.people.faces import FaceDraws
from gazerig.synth.people.palette import Tones
from gazerig.synth.people.poses import Poses
from gazerig.synth.scene.head_file import load_head
from gazerig.synth.scene.population import People
from gazerig.synth.streams import Streams

PATTERNS = (0, 2**22)  # float32 holds these whole numbers exactly
LID_CLEARANCE_MM = 0.6
LIP_TINT = 0.9  # times the flesh's tone
HOOD_DROP_MM, HOOD_OVERHANG_MM = 1.0, 2.0
FOLD_COVERS_MM = 2.0
"""Of the inner corner."""


def draw_shape(people: People, poses: Poses) -> Shape:
    draw, eye_x = FaceDraws(people, poses.person), poses.anatomy.interocular_mm / 2
    depth, flatness = draw("head depth"), 1 - 0.4 * draw.degree_of("epicanthic fold")
    shape = Shape(
        semi_axes=Vec(eye_x + draw("temple"), draw("head height"), depth),
        centre=Vec(0, draw("head centre"), depth - draw("forehead")),
        eye_x=eye_x,
        fineness=draw("feature size"),
        socket_depth=draw("socket") * flatness,
        brow_y=draw("brow y"),
        brow_height=draw("brow") * flatness,
        bridge_height=draw("bridge") * flatness,
        nose_slope=draw("nose slope"),
        nose_length=draw("nose length"),
        nose_width=draw("nose width"),
        cheek_height=draw("cheek"),
        inner_wrap=draw("inner wrap"),
        outer_wrap=draw("outer wrap"),
    )
    if not people.head_file:
        return shape
    head = load_head(people.head_file)
    # The mesh has a nose and mouth of its own, so the painted ones move out of sight.
    return shape._replace(
        semi_axes=Vec(*head.semi_axes_mm), centre=Vec(*head.centre_mm), nose_length=1000
    )


def draw_skin(people: People, person: Streams, tones: Tones, is_near: bool) -> Skin:
    draw = FaceDraws(people, person)
    hood, fold = draw.degree_of("hood"), draw.degree_of("epicanthic fold")
    # A hood is a crease whose skin hangs down to the lashes. A fold often leaves no crease at all.
    has_crease = person.uniform("has crease") < draw("has crease") + hood - 0.5 * fold
    return Skin(
        tone=vec(tones.skin),
        flesh_tone=vec(tones.flesh),
        lip_tint=vec(LIP_TINT * tones.flesh / tones.skin),
        hair_tone=vec(tones.hair),
        background_tone=vec(tones.background),
        fineness=draw("texture size"),
        gloss=draw("gloss"),
        mottle=draw("mottle"),
        wrinkles=draw("wrinkles"),
        wetness=draw("near wetness" if is_near else "wetness"),
        socket_darkness=draw("socket darkness"),
        corner_darkness=draw("corner darkness"),
        caruncle_width=draw("caruncle") - FOLD_COVERS_MM * fold,
        overhang=draw("overhang") + HOOD_OVERHANG_MM * hood,
        eyebrow_y=draw("eyebrow y"),
        eyebrow_arch=draw("eyebrow arch"),
        eyebrow_thickness=draw("eyebrow thickness"),
        eyebrow_density=draw("eyebrow density"),
        crease_height=draw("crease height") * (1 - 0.7 * np.maximum(hood, fold)),
        crease_depth=draw("crease depth") * has_crease,
        hollow=draw("hollow") * (1 - np.maximum(hood, fold)),
        lash_length=draw("lash length"),
        lash_lift=draw("lash lift") - 0.2 * fold,
        lash_density=draw("lash density"),
        lower_lashes=draw("lower lashes"),
        lash_line=draw("lash line"),
        pattern=np.floor(person.uniform("skin pattern", PATTERNS)),
    )


def draw_lids(people: People, poses: Poses) -> Lids:
    """Fields are (frames, eyes)."""
    anatomy, features = poses.anatomy, FaceDraws(people, poses.person)
    hood, fold = (features.degree_of(name)[:, None] for name in ("hood", "epicanthic fold"))

    def draw(name: str) -> FloatArray:
        return features(name)[:, None]

    # The lids follow the eye, each person's by their own share, and never exactly.
    raised_mm = anatomy.eyeball_radius_mm * poses.head_from_eye[..., 1, 2]
    jitter_mm = people.lid_jitter_mm * poses.take.normal("lid jitter", (2, 2))
    corner_rise, drop_mm = draw("corners follow") * raised_mm, draw("corner drop")
    at_rest = anatomy.lid_height_mm / 2 + drop_mm
    lower = anatomy.lid_height_mm - at_rest - draw("lower follows") * raised_mm
    lower = lower + jitter_mm[..., 1] / 2
    at_rest = at_rest - HOOD_DROP_MM * np.maximum(hood, fold)
    upper = at_rest + draw("upper follows") * raised_mm + jitter_mm[..., 0]

    closure = poses.lid_closure  # the upper lid comes down to meet the lower
    upper = (1 - closure) * np.maximum(upper + lower, 0) - lower * (1 - 0.3 * closure)
    lower = lower * (1 - 0.3 * closure)
    # Sideways, a real eye turns about a point behind its centre, so it also slides past its lids.
    slid_mm = draw("pivot behind") * -poses.head_from_eye[..., 0, 2]
    outward_mm = anatomy.lid_outward_mm + draw("lids outward") - OUTWARD * slid_mm
    return Lids(
        centre_x=anatomy.interocular_mm[:, None] / 2 + outward_mm + FOLD_COVERS_MM / 2 * fold,
        corner_y=anatomy.lid_downward_mm + draw("lids downward") + drop_mm - corner_rise,
        half_width=(anatomy.lid_width_mm - FOLD_COVERS_MM * fold) / 2,
        upper=upper - corner_rise,
        lower=lower + corner_rise,
        tilt=draw("lid tilt") + fold - 0.7 * hood,
        skew=draw("lid skew") + 0.15 * (hood + fold),
        crease_y=np.maximum(at_rest + draw("crease follows") * raised_mm, upper - corner_rise - 1),
        radius=anatomy.cornea_offset_mm + anatomy.cornea_radius_mm + LID_CLEARANCE_MM,
    )
