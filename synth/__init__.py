"""Synthetic people in front of an eye tracker, and the ray caster that draws them. No torch."""

from gazerig.common.errors import InputError
from gazerig.synth.kernel.tile import Part
from gazerig.synth.labels import Labels
from gazerig.synth.render import Crops, Frames, label_frames, render_crops, render_frames
from gazerig.synth.scene import Scene

__all__ = [
    "Crops",
    "Frames",
    "InputError",
    "Labels",
    "Part",
    "Scene",
    "label_frames",
    "render_crops",
    "render_frames",
]
