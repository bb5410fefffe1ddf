"""Cameras, rays, normalisation and corneal optics: pure maths, with no torch import.

Axes are OpenCV's (x right, y down, z forward), lengths are millimetres, and pixel centres lie at
integers. An axis of length two over the eyes runs (left, right), as the subject names them.
"""

from gazerig.geometry.camera import Camera
from gazerig.geometry.normalisation import (
    LEFT,
    PAPER_CROPS,
    RIGHT,
    CropSize,
    CropSizes,
    Normalisation,
    View,
    normalise,
)
from gazerig.geometry.optics import reflection_point, refraction_point
from gazerig.geometry.projection import gaze_outputs, gaze_ray
from gazerig.geometry.rays import Plane, Ray, Screen
from gazerig.geometry.vectors import angle_between_deg, unit
from gazerig.geometry.warp import warp_crop

__all__ = [
    "LEFT",
    "PAPER_CROPS",
    "RIGHT",
    "Camera",
    "CropSize",
    "CropSizes",
    "Normalisation",
    "Plane",
    "Ray",
    "Screen",
    "View",
    "angle_between_deg",
    "gaze_outputs",
    "gaze_ray",
    "normalise",
    "reflection_point",
    "refraction_point",
    "unit",
    "warp_crop",
]
