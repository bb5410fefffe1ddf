"""Reading what UnityEyes 1 and 2 write: one left eye an image, with a new face each time."""

import json
import re
from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
from scipy.spatial.transform import Rotation

from gazerig.common.errors import InputError
from gazerig.common.settings import MAX_FILE_BYTES
from gazerig.geometry.rotations import listing_rotation
from gazerig.geometry.vectors import FloatArray, unit

IRIS_RADIUS_MM = 5.870
Y_DOWN = np.array([1.0, -1.0, 1.0])
MIRROR = np.array([-1.0, 1.0, 1.0])
UNREADABLE = "its JSON file is missing, or is not UnityEyes'"


@dataclass(frozen=True)
class UnityEye:
    """As an upright, orthographic view along the line of sight to the eye."""

    view_from_head: FloatArray
    optical_axis: FloatArray
    iris_radius_mm: float
    iris_px: FloatArray
    """Its centre, with y from the bottom of the image."""
    px_from_mm: FloatArray
    """(2, 2) From the view's x and y, about the iris."""
    lid_outline_mm: FloatArray
    """(16, 2) About the iris."""

    @classmethod
    def of(cls, labels: dict[str, Any], camera: str = "") -> Self:
        try:
            with np.errstate(all="raise"):
                return cls._parse(labels, camera)
        except (LookupError, TypeError, ValueError, AttributeError, ArithmeticError):
            raise InputError(UNREADABLE) from None

    def mirrored(self) -> "UnityEye":
        return UnityEye(
            MIRROR[:, None] * self.view_from_head * MIRROR,
            MIRROR * self.optical_axis,
            self.iris_radius_mm,
            self.iris_px,
            self.px_from_mm * MIRROR[:2],
            self.lid_outline_mm * MIRROR[:2],
        )

    @classmethod
    def _parse(cls, labels: dict[str, Any], camera: str) -> Self:
        own = labels["cameras"][camera] if camera else labels
        lids_px, iris_px = (
            np.array(list(map(_numbers, own[key])))[:, :2]
            for key in ("interior_margin_2d", "iris_2d")
        )
        centre_px = iris_px.mean(axis=0)
        shape = np.cov((iris_px * Y_DOWN[:2]).T, bias=True)
        sights: list[FloatArray] = [np.eye(3)]
        if camera:
            truth = own["ground_truth"]
            iris_m = _numbers(truth["iris_center"])
            # What it calls a vector is a scaled point, whose y was flipped twice.
            optical_axis = unit(100 * _numbers(truth["gaze_vector"]) - iris_m * Y_DOWN)
            sights.append(listing_rotation(-unit(iris_m)).T)
        else:
            optical_axis = unit(_numbers(labels["eye_details"]["look_vec"])[:3] * Y_DOWN)
        # Nothing says whether a camera is orthographic, but the iris's ellipse shows it.
        level_from_cam = min(sights, key=lambda turn: _misfit(shape, turn @ optical_axis))
        pitch_deg, yaw_deg, roll_deg = _numbers(own["head_pose"])  # the camera's, in Unity's axes
        head_from_cam = Rotation.from_euler(
            "YXZ", [yaw_deg - 180, pitch_deg, roll_deg], degrees=True
        )
        cam_from_head = Y_DOWN[:, None] * head_from_cam.as_matrix().T * Y_DOWN
        upright = Rotation.from_euler("z", -roll_deg, degrees=True).as_matrix()

        iris_radius_mm = IRIS_RADIUS_MM * float(_numbers(labels["eye_details"]["iris_size"])[0])
        px_per_mm = np.sqrt(2 * np.linalg.eigvalsh(shape)[-1]) / iris_radius_mm
        px_from_mm = px_per_mm * Y_DOWN[:2, None] * upright[:2, :2].T
        return cls(
            upright @ level_from_cam @ cam_from_head,
            upright @ level_from_cam @ optical_axis,
            iris_radius_mm,
            centre_px,
            px_from_mm,
            np.linalg.solve(px_from_mm, (lids_px.reshape(16, 2) - centre_px).T).T,
        )


def read_json(path: Path) -> dict[str, Any]:
    try:
        labels = (
            json.loads(path.read_bytes()) if path.stat().st_size < 20 * MAX_FILE_BYTES else None
        )
    except (OSError, ValueError):
        labels = None
    if not isinstance(labels, dict):
        raise InputError(UNREADABLE)
    return labels


def cameras_of(labels: dict[str, Any]) -> Iterator[str]:
    """Version 1 has one, with no name."""
    cameras = labels.get("cameras")
    yield from cameras if isinstance(cameras, dict) else [""]


def _numbers(text: str) -> FloatArray:
    """`(1.5, 2.5)`, or with the decimal commas of the machine that wrote it, `(1,5, 2,5)`."""
    parts = re.split(
        ", " if ", " in str(text) or "." not in str(text) else ",", str(text).strip("() ")
    )
    numbers = np.array([part.replace(",", ".") for part in parts], float)
    if not np.isfinite(numbers).all():
        raise ValueError(text)
    return numbers


def _misfit(shape: FloatArray, axis: FloatArray) -> float:
    expected = np.eye(2) - np.outer(axis[:2], axis[:2])
    return float(np.abs(shape / np.trace(shape) - expected / np.trace(expected)).sum())
