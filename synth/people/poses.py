"""The geometry of each frame: who sits where, and looks at what."""

from collections.abc import Sequence
from dataclasses import dataclass, replace
from functools import cached_property
from typing import get_args

import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import Plane, Ray, unit
from gazerig.geometry.optics import Cornea
from gazerig.geometry.rotations import FORWARD, head_angles_deg, head_rotation, listing_rotation
from gazerig.geometry.thin_lens import ThinLens
from gazerig.geometry.vectors import FloatArray, rotate
from gazerig.synth.kernel.records import PupilShape
from gazerig.synth.people.anatomy import Anatomy, draw_anatomy
from gazerig.synth.people.heads import draw_head, moving_head
from gazerig.synth.people.looking import Looking, draw_looking
from gazerig.synth.people.movements import natural_trace
from gazerig.synth.people.spectacles import Lenses, draw_spectacles
from gazerig.synth.people.trace import CLOSURE, HEAD, PUPIL, TARGET, TURN, Trace, TraceLike
from gazerig.synth.scene import Scene
from gazerig.synth.scene.feasibility import check_given_heads, check_given_targets
from gazerig.synth.scene.placement import HeadPose
from gazerig.synth.streams import IndexArray, Split, Streams

AIM_STEPS = 4  # each shrinks the error by the cornea's offset over the target's distance


@dataclass(frozen=True)
class Poses:
    """Points and directions are (frames, eyes, 3), in camera coordinates."""

    frame: Streams
    take: Streams
    """For what a sequence draws once and holds. Otherwise each frame is a take of its own."""
    person: Streams
    anatomy: Anatomy
    head: HeadPose
    head_from_eye: FloatArray
    """(frames, eyes, 3, 3)"""
    pupil_radius_mm: FloatArray
    """(frames, 1)"""
    lid_closure: FloatArray
    """(frames, 1) From open at 0 to shut at 1."""
    trace: Trace | None
    """Of a sequence."""
    lenses: Lenses
    gaze_lens: ThinLens
    """What each eye looks through."""
    target_mm: FloatArray
    """As a collection records it."""
    fixation_mm: FloatArray
    """Where the eye truly looks."""
    target_depth_mm: FloatArray
    """(frames, eyes) The target's plane, or the middle of its third of a volume."""
    eyeball_centre_mm: FloatArray
    optical_axis: FloatArray
    visual_axis: FloatArray

    @cached_property
    def cam_from_eye(self) -> FloatArray:
        return self.head.cam_from_head[:, None] @ self.head_from_eye

    @cached_property
    def cornea_centre_mm(self) -> FloatArray:
        return Ray(self.eyeball_centre_mm, self.optical_axis).at(self.anatomy.cornea_offset_mm)

    @cached_property
    def cornea(self) -> Cornea:
        """Shaped to broadcast against points that are (frames, eyes, n, 3)."""
        radius_mm, asphericity, across, oblique = self.anatomy.cornea
        zero, turn = np.zeros_like(across), self.cam_from_eye
        rows = [[across, oblique, zero], [oblique, -across, zero], [zero, zero, asphericity]]
        excess = turn @ np.moveaxis(np.array(rows), (0, 1), (2, 3)) @ turn.mT
        fields = self.cornea_centre_mm, radius_mm, self.optical_axis, excess
        return Cornea(*(field[:, :, None] for field in fields))

    @cached_property
    def pupil(self) -> PupilShape:
        return self.anatomy.pupil(self.pupil_radius_mm)

    @property
    def pupil_mm(self) -> FloatArray:
        centre_mm = self.pupil.across, self.pupil.down, -self.anatomy.pupil_depth_mm
        return self.cornea_centre_mm + rotate(self.cam_from_eye, np.stack(centre_mm, axis=-1))

    @property
    def iris_mm(self) -> FloatArray:
        """The centre of the iris's outline."""
        return Ray(self.cornea_centre_mm, self.optical_axis).at(self.anatomy.iris_depth_mm)

    @property
    def true_ray(self) -> Ray:
        """The visual axis from its point in the iris plane, as both appear through spectacles."""
        axis = Ray(self.cornea_centre_mm, self.visual_axis)
        origin_mm = self.gaze_lens.image_mm(Plane(self.iris_mm, self.optical_axis).intersect(axis))
        return Ray(origin_mm, unit(origin_mm - self.gaze_lens.image_mm(axis.origin_mm)))


def draw_poses(
    scene: Scene,
    indices: Sequence[int] | IndexArray,
    seed: int = 0,
    split: Split = "train",
    given: TraceLike | None = None,
) -> Poses:
    """With poses that are `given`, the indices are their rows, and all are of the first person."""
    index = np.asarray(indices)
    if index.ndim != 1 or index.size == 0 or index.dtype.kind not in "iu" or index.min() < 0:
        raise InputError("indices: give one or more whole numbers from 0, such as range(256)")
    if seed < 0:
        raise InputError(f"seed: {seed} is negative; use a whole number from 0")
    if split not in get_args(Split.__value__):
        raise InputError(f"split: {split!r} is not one of {', '.join(get_args(Split.__value__))}")
    frame = Streams(seed, split, index.astype(np.int64), scene.people.recording)
    each, rate_hz = scene.people.frames_each, scene.sequence.frame_rate_hz
    person = Streams(seed, split, frame.indices // each * (given is None))
    recording = replace(person, recording=frame.recording)
    anatomy = draw_anatomy(scene.people, person)
    trace, time_s = None, (frame.indices - each * person.indices) / (rate_hz or 1)
    if given is not None:
        trace = Trace.of(given).rows(frame.indices)
    elif rate_hz:
        trace = natural_trace(scene, recording, time_s)
    take = frame if trace is None else recording

    if trace is not None and given is None:
        head = moving_head(scene, recording, time_s, anatomy.interocular_mm)
    else:
        head = draw_head(scene, take, recording, anatomy.interocular_mm)
    eyeball_centre_mm = head.to_camera(anatomy.eyeball_centre_head_mm)
    looking = draw_looking(scene, take, recording, head, eyeball_centre_mm)
    pupil = scene.people.pupil_diameter_mm
    pupil_mm = pupil.mean + pupil.sd * take.normal("pupil", (1,))
    # A third of blink frames are shut.
    blinking = take.uniform("blink", shape=(1,)) < scene.people.blinks
    closure: FloatArray = np.minimum(take.uniform("closure", (0, 1.5), (1,)), 1) * blinking
    if trace is not None:
        trace = trace.timed(time_s) if rate_hz else trace
        head, looking = _moved(scene, trace, head, looking)
        pupil_mm, closure = trace.over([PUPIL], pupil_mm), trace.over([CLOSURE], 0 * closure)
        if given is not None:
            _check_given(scene, trace, head, looking)
    eyeball_centre_mm = head.to_camera(anatomy.eyeball_centre_head_mm)
    lenses = Lenses(draw_spectacles(scene.people, person, anatomy), head)
    gaze_lens = lenses.between(looking.fixation_mm, eyeball_centre_mm)
    head_from_eye = _aim(anatomy, head, gaze_lens, looking.fixation_mm)
    cam_from_eye = head.cam_from_head[:, None] @ head_from_eye
    return Poses(
        frame=frame,
        take=take,
        person=person,
        anatomy=anatomy,
        head=head,
        head_from_eye=head_from_eye,
        pupil_radius_mm=pupil_mm / 2,
        lid_closure=closure,
        trace=trace,
        lenses=lenses,
        gaze_lens=gaze_lens,
        target_mm=looking.target_mm,
        fixation_mm=looking.fixation_mm,
        target_depth_mm=looking.depth_mm,
        eyeball_centre_mm=eyeball_centre_mm,
        optical_axis=rotate(cam_from_eye, FORWARD),
        visual_axis=rotate(cam_from_eye, anatomy.visual_axis_eye),
    )


def _check_given(scene: Scene, trace: Trace, head: HeadPose, looking: Looking) -> None:
    if not scene.headset.eye:
        check_given_heads(scene.rig, head, trace.refuse)
    elif columns := [name for name in (*HEAD, *TURN) if name in trace.table]:
        raise InputError(f"poses: a headset moves with the head; leave {columns[0]} out")
    check_given_targets(head, looking.fixation_mm, trace.refuse)


def _moved(
    scene: Scene, trace: Trace, head: HeadPose, looking: Looking
) -> tuple[HeadPose, Looking]:
    """To where a trace has them. Any error of the collection's stays as it was drawn."""
    angles_deg = trace.over(TURN, head_angles_deg(scene.rig.cam_from_room.T @ head.cam_from_head))
    turn = scene.rig.cam_from_room @ head_rotation(*angles_deg.T)
    target_mm = trace.over(TARGET, looking.target_mm)
    fixation_mm = target_mm + (looking.fixation_mm - looking.target_mm)
    moved = HeadPose(turn, trace.over(HEAD, head.position_mm))
    return moved, Looking(target_mm, fixation_mm, looking.depth_mm)


def _aim(anatomy: Anatomy, head: HeadPose, lens: ThinLens, fixation_mm: FloatArray) -> FloatArray:
    """Head-from-eye, by Listing's law, such that the visual axis leads to the fixated point."""
    centre_mm, is_bent = anatomy.eyeball_centre_head_mm, lens.power_per_mm.any()
    aim_mm = head.to_head(fixation_mm)
    if not (is_bent or anatomy.kappa_nasal_deg.any() or anatomy.kappa_up_deg.any()):
        return listing_rotation(unit(aim_mm - centre_mm))
    # The visual axis starts at the cornea centre, which moves as the eye turns.
    primary_from_eye = listing_rotation(anatomy.visual_axis_eye).mT
    cornea_eye_mm, cornea_mm = anatomy.cornea_offset_mm[..., None] * FORWARD, centre_mm
    for _ in range(AIM_STEPS):
        if is_bent:
            aim_mm = head.to_head(lens.waypoint_mm(fixation_mm, head.to_camera(cornea_mm)))
        head_from_eye = listing_rotation(unit(aim_mm - cornea_mm)) @ primary_from_eye
        cornea_mm = centre_mm + rotate(head_from_eye, cornea_eye_mm)
    return head_from_eye
