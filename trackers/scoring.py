"""A tracker's errors against the truth, one row an eye."""

import re
from collections.abc import Iterable, Mapping
from typing import TYPE_CHECKING

import numpy as np
import pandas as pd

from gazerig.geometry import Plane, Ray, angle_between_deg
from gazerig.geometry.vectors import FloatArray, norm, reject, unit
from gazerig.synth.recordings import SIDES
from gazerig.synth.scene.placement import CAMERA_AXIS
from gazerig.trackers.quality import OFFSETS, with_quality
from gazerig.train3d.sources.source import ANATOMY, Sitting, Tracked, Truth, track

if TYPE_CHECKING:  # scoring a table of predictions needs no torch
    from gazerig.trackers.protocol import Method

OF_ORIGINS = "^(origin|distance|ray)_"
OF_RAYS = "^(origin|distance|ray|direction)_"
"""The columns that say nothing of a tracker that gives only a direction, or only a point."""


def ray_errors(predicted: Ray, true: Ray, target_mm: FloatArray) -> dict[str, FloatArray]:
    nearest_mm = predicted.nearest_point_mm(target_mm)
    return {
        "angle_error_deg": angle_between_deg(
            nearest_mm - true.origin_mm, target_mm - true.origin_mm
        ),
        "direction_error_deg": angle_between_deg(predicted.direction, true.direction),
        "ray_to_eye_mm": predicted.miss_mm(true.origin_mm),
        "origin_error_mm": norm(predicted.origin_mm - true.origin_mm),
        "origin_sideways_mm": norm(reject(true.origin_mm, unit(predicted.origin_mm))),
        "distance_error_mm": norm(predicted.origin_mm) - norm(true.origin_mm),
    }


def evaluate(method: "Method", sets: Mapping[str, Iterable[Sitting]]) -> dict[str, pd.DataFrame]:
    """Each test set's errors, in the order of its samples."""
    found: dict[str, list[pd.DataFrame]] = {name: [] for name in sets}
    for name, (_, test, truth), tracked in track(method.calibrate, sets):
        columns = dict(truth.columns)
        if test and columns.keys() >= set(ANATOMY):  # or there is nothing to check a fit against
            columns |= {**tracked.fitted, **method.true_parameters(test, truth.target_mm)}
        found[name].append(error_rows(tracked, truth._replace(columns=columns)))
    return {
        name: with_quality(pd.concat(parts).sort_values("sample", kind="stable", ignore_index=True))
        for name, parts in found.items()
    }


def error_rows(tracked: Tracked, truth: Truth) -> pd.DataFrame:
    """Where the true eye is not known, angles are seen from the rough one."""
    target_mm, true, rough_mm = truth.target_mm, truth.rays, tracked.rough_origin_mm
    eye_mm = np.where(np.isnan(truth.eye_mm), rough_mm, truth.eye_mm)
    rays, unknown = as_rays(tracked, eye_mm)
    # A shut eye has no gaze to find, so it counts as lost, whatever a tracker made of it.
    is_lost = truth.is_shut | np.isnan(rays.origin_mm + rays.direction).any(axis=-1)
    rays = Ray(*np.where(is_lost[..., None], np.nan, [rays.origin_mm, rays.direction]))
    rough = ray_errors(Ray.through(rough_mm, target_mm), true, target_mm)
    table = {
        **truth.columns,
        "eye": np.array(SIDES),
        **ray_errors(rays, true, target_mm),
        "angle_error_deg": ray_errors(rays, Ray(eye_mm, true.direction), target_mm)[
            "angle_error_deg"
        ],
        **{f"rough_{name}": values for name, values in rough.items() if name.endswith("_mm")},
        "rough_distance_mm": norm(rough_mm),
        "eye_distance_mm": norm(eye_mm),
        "gaze_angle_deg": angle_between_deg(target_mm - eye_mm, -eye_mm),
    }
    offset = unit(rays.nearest_point_mm(target_mm) - eye_mm) - unit(target_mm - eye_mm)
    table |= dict(zip(OFFSETS, np.degrees(np.moveaxis(offset, -1, 0)), strict=True))
    if truth.screen_bounds_mm is not None:
        table["screen_error_cm"] = _screen_error_cm(rays, target_mm, truth.screen_bounds_mm)
    vectors = {
        "target_{}_mm": target_mm,
        "true_origin_{}_mm": true.origin_mm,
        "origin_{}_mm": rays.origin_mm,
        "direction_{}": rays.direction,
    }
    for name, vector in vectors.items():
        table |= {name.format(axis): vector[..., i] for i, axis in enumerate("xyz")}
    table |= {name: np.nan for name in table if unknown and re.match(unknown, name)}
    table |= tracked.notes
    shape, sides = target_mm.shape[:2], list(truth.sides)
    return pd.DataFrame(
        {name: np.broadcast_to(c, shape)[:, sides].ravel() for name, c in table.items()}
    )


def as_rays(tracked: Tracked, eye_mm: FloatArray) -> tuple[Ray, str]:
    """What is not given is made up, to score the angle. Also returns the columns that spoils."""
    if tracked.point_mm is not None:
        return Ray.through(eye_mm, tracked.point_mm), OF_RAYS
    if tracked.direction is not None:
        return Ray(eye_mm, tracked.direction), OF_ORIGINS
    assert tracked.rays
    return tracked.rays, ""


def _screen_error_cm(rays: Ray, target_mm: FloatArray, bounds_mm: FloatArray) -> FloatArray:
    """Of the mean of both eyes' points, each clamped to the screen."""
    low_mm, high_mm = np.split(bounds_mm[:, None], 2, axis=-1)
    point_mm = Plane(target_mm, CAMERA_AXIS).intersect(rays)[..., :2]
    clamped_mm = np.where(
        point_mm < low_mm, low_mm, np.where(point_mm > high_mm, high_mm, point_mm)
    )
    miss_mm = clamped_mm - target_mm[..., :2]
    other_mm = np.where(np.isnan(miss_mm[:, ::-1]), miss_mm, miss_mm[:, ::-1])
    return norm((miss_mm + other_mm) / 2) / 10
