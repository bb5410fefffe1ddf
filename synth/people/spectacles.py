"""Each person's spectacles, and the light that passes through them."""

from dataclasses import dataclass, replace

import numpy as np

from gazerig.geometry.rotations import FORWARD
from gazerig.geometry.thin_lens import ThinLens, straight
from gazerig.geometry.vectors import FloatArray, dot
from gazerig.synth.kernel.compiler import on_arrays
from gazerig.synth.kernel.optics import outside_lens
from gazerig.synth.kernel.records import Spectacles
from gazerig.synth.people.anatomy import OUTWARD, Anatomy
from gazerig.synth.people.faces import FaceDraws
from gazerig.synth.scene.placement import HeadPose
from gazerig.synth.scene.population import People
from gazerig.synth.streams import Streams


def draw_spectacles(people: People, person: Streams, anatomy: Anatomy) -> Spectacles:
    draw, prescription_d = person.uniform, people.spread("prescription_d")
    feature = FaceDraws(people, person)
    worn = draw("wears spectacles") < people.spectacles
    return Spectacles(
        worn=worn,
        height=draw("lens distance", (26, 30)),
        eye_x=anatomy.interocular_mm / 2,
        power=worn * (prescription_d.mean + prescription_d.sd * person.normal("lens power")) / 1000,
        centre_y=feature("lens y"),
        half_width=draw("lens width", (22, 26)),
        half_height=feature("lens height"),
        rim_width=draw("rim width", (1, 3.5)),
        squareness=draw("lens shape"),
        tone=feature("rim tone"),
        rim_gloss=feature("rim gloss"),
        lens_radius=draw("lens radius", (60, 130)),
        wrap=np.radians(draw("lens wrap", (0, 6))),
        tilt=np.radians(draw("lens tilt", (5, 15))),
        coating=draw("lens coating", (0.005, 0.04)),
    )


@dataclass(frozen=True)
class Lenses:
    """Points on the eye are (frames, eyes, ..., 3), in camera coordinates."""

    pair: Spectacles
    head: HeadPose

    def between(self, outer_mm: FloatArray, inner_mm: FloatArray) -> ThinLens:
        """Each eye's lens, with no power for light that passes beside it."""
        more = (1,) * (inner_mm.ndim - 3)
        pair = Spectacles(*(field.reshape(-1, 1, *more) for field in self.pair))
        x_mm, z_mm = np.broadcast_arrays(pair.eye_x * OUTWARD.reshape(2, *more), -pair.height)
        lens = ThinLens(
            self.head.to_camera(np.stack([x_mm, 0 * x_mm, z_mm], axis=-1)),
            (self.head.cam_from_head @ FORWARD).reshape(-1, 1, *more, 3),
            pair.power,
        )
        if not pair.power.any():
            return lens
        x_mm, y_mm, _ = np.moveaxis(self.head.to_head(lens.waypoint_mm(outer_mm, inner_mm)), -1, 0)
        is_within = on_arrays(outside_lens)(pair, x_mm, y_mm)[0] < pair.rim_width / 2
        is_before = dot(outer_mm - lens.centre_mm, lens.axis) > 0
        return replace(lens, power_per_mm=pair.power * (is_within & is_before))

    def waypoint_mm(self, outer_mm: FloatArray, inner_mm: FloatArray) -> FloatArray:
        """A point that light between the two passes, and from which it runs straight to each."""
        if not self.pair.power.any():
            return straight(outer_mm, inner_mm)
        return self.between(outer_mm, inner_mm).waypoint_mm(outer_mm, inner_mm)

    def sight_mm(self, point_mm: FloatArray) -> FloatArray:
        """A point in the direction in which the camera sees this one."""
        return self.waypoint_mm(np.zeros(3), point_mm)
