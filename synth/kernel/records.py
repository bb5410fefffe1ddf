"""What the kernel is told about a frame. Tones are reflectances, with white at 1."""

from typing import NamedTuple

import numpy as np

from gazerig.synth.kernel.compiler import Floats, Real, blank


class Vec(NamedTuple):
    x: Real
    y: Real
    z: Real


Colour = Vec
"""Red, green and blue. A grey picture takes the first alone."""


def vec(array: np.ndarray) -> Vec:
    return Vec(array[..., 0], array[..., 1], array[..., 2])


class Shape(NamedTuple):
    """The procedural head: an ellipsoid with a relief raised on its front."""

    semi_axes: Vec
    centre: Vec
    eye_x: Real
    fineness: Real
    """Features are this many times smaller than usual."""
    socket_depth: Real
    brow_y: Real
    brow_height: Real
    bridge_height: Real
    nose_slope: Real
    nose_length: Real
    nose_width: Real
    cheek_height: Real
    inner_wrap: Real
    outer_wrap: Real
    """How closely the lids follow the eyeball back to each corner; at 1, as a sphere would."""


class Skin(NamedTuple):
    tone: Colour
    flesh_tone: Colour
    """Of the lid margins and the caruncle."""
    lip_tint: Colour
    hair_tone: Colour
    background_tone: Colour
    fineness: Real
    """Textures and markings are this many times finer than usual."""
    gloss: Real
    mottle: Real
    wrinkles: Real
    wetness: Real
    """Of the lid margins, whose tears catch the lights."""
    socket_darkness: Real
    corner_darkness: Real
    caruncle_width: Real
    overhang: Real
    """How far the lashes, and any hood, stand out from the upper lid to shade the eye."""
    eyebrow_y: Real
    eyebrow_arch: Real
    eyebrow_thickness: Real
    eyebrow_density: Real
    crease_height: Real
    crease_depth: Real
    hollow: Real
    """Darkness of the skin that turns in under the brow, above the crease."""
    lash_length: Real
    lash_lift: Real
    lash_density: Real
    lower_lashes: Real
    """Their density, over an upper row's."""
    lash_line: Real
    """Coverage by the upper lashes' roots."""
    pattern: Real
    """A whole number that picks this person's textures."""


class Lids(NamedTuple):
    """The opening, seen from the front: two arcs between the corners of the eye."""

    centre_x: Real
    """Measured outward from the midline."""
    corner_y: Real
    half_width: Real
    upper: Real
    """Height of the upper arc above the corners."""
    lower: Real
    tilt: Real
    """How far the outer corner lies above the middle of the corners."""
    skew: Real
    crease_y: Real
    """Height of the upper arc at rest, above which the crease stays as the lid moves."""
    radius: Real
    """Of the lids' outer surface, about the eyeball's centre."""


class CorneaShape(NamedTuple):
    """Its excess over a sphere, as `geometry.optics.Cornea` has it, in the eye's own axes."""

    radius: Real
    asphericity: Real
    across_toricity: Real
    """The share by which it is steeper across, and flatter down."""
    oblique_toricity: Real


class PupilShape(NamedTuple):
    radius: Real
    across: Real
    down: Real
    """Its centre, from the optical axis."""
    cos2: Real
    sin2: Real
    cos3: Real
    sin3: Real
    cos4: Real
    sin4: Real
    """The harmonics of its rim, as shares of the radius."""


class Eye(NamedTuple):
    centre: Vec
    radius: Real
    cornea_centre: Vec
    cornea: CorneaShape
    optical_axis: Vec
    across: Vec
    down: Vec
    iris_radius: Real
    iris_aspect: Real
    """Its width over its height. The radius is half of the width."""
    iris_depth: Real
    pupil: PupilShape
    pupil_depth: Real
    sclera_tone: Colour
    iris_tone: Colour
    pupil_tone: Real
    pattern: Real


class Spectacles(NamedTuple):
    worn: Real
    height: Real
    """Of the lenses' plane."""
    eye_x: Real
    """Each lens's optical centre lies straight before an eyeball's."""
    power: Real
    """One over the focal length, and 0 if they are not worn."""
    centre_y: Real
    half_width: Real
    half_height: Real
    rim_width: Real
    squareness: Real
    tone: Real
    rim_gloss: Real
    lens_radius: Real
    """Of a lens's front, which is a shallow sphere."""
    wrap: Real
    tilt: Real
    """Radians by which it faces outward, and down."""
    coating: Real
    """Its reflectance."""


class Lamp(NamedTuple):
    """A far source of room light: a lamp, a window or the screen."""

    toward: Vec
    colour: Colour
    """The tone that it gives a white surface that faces it."""
    radius: Real
    """In radians."""


class Room(NamedTuple):
    share: Real
    """Of the light on the face. The rig gives the rest."""
    ambient: Colour
    up: Vec
    eye_gloss: Real
    """The tear film's reflectance."""
    window: Lamp
    lamp: Lamp
    ceiling: Lamp
    screen: Lamp


class Frame(NamedTuple):
    camera: Vec
    is_near: Real
    """Whether the camera and its lights are so close that falloff and defocus show."""
    toward_light: Vec
    room: Room
    shape: Shape
    skin: Skin
    spectacles: Spectacles
    left_lids: Lids
    right_lids: Lids
    left_eye: Eye
    right_eye: Eye


class Spot(NamedTuple):
    """A light's mirror image, as the sensor records it."""

    position: Vec
    sd: Real
    area: Real
    """Its integral in mm² of pure white, after the sensor has clipped it."""
    stretch: Real
    shear: Real
    ripple: Real
    """How it departs from a disc: all symmetric about its centre, which is its label."""


class NearLight(NamedTuple):
    position: Vec
    power: Real
    """The light that it gives, over the squared distance."""


class Reflections(NamedTuple):
    """Of one light, at one eye."""

    source: NearLight
    cornea: Spot
    sclera: Spot
    lens: Spot


class Viewport(NamedTuple):
    """The ray of pixel (u, v) runs along forward + u·across + v·down."""

    across: Vec
    down: Vec
    forward: Vec
    blur: Real
    """SD of all the blur in this view, in mm on the face."""
    optical_blur: Real
    """The SD of the part that the sensor sees."""
    blur_rad: Real
    aperture_sd: Real
    focus_power: Real
    """From these three, a near view works out each pixel's own blur."""
    filter_variance: Real
    """The variance of the part that comes after the sensor, from resampling."""
    gain: Real
    tone_curve: Real
    read_variance: Real
    shot_variance: Real
    noise_key: Colour


FRAME, VIEWPORT, REFLECTIONS = blank(Frame), blank(Viewport), blank(Reflections)


def is_near(frames: Floats) -> bool:
    """Of packed `Frame` records."""
    return bool(frames[0, len(FRAME.camera)])
