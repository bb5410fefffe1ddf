"""Testing on a dataset folder: sections 4.2 and 4.3 of Lindén et al."""

import zlib
from collections.abc import Iterator

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from gazerig.geometry import Plane, Ray, angle_between_deg
from gazerig.geometry.rotations import FORWARD
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.placement import CAMERA_AXIS
from gazerig.synth.recordings import SCREEN_BOUNDS, Recordings
from gazerig.synth.streams import IndexArray
from gazerig.train3d.calibration import by_frame, correct_afterwards, fit_parameters
from gazerig.train3d.config import Calibration, Testing
from gazerig.train3d.evaluation import error_rows
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.recorded.crops import CropStore
from gazerig.train3d.recorded.data import check_gaze_angles, encode
from gazerig.train3d.recorded.selection import Recorded

HEAD_ROTATION = [f"head_rotation_{axis}_deg" for axis in "xyz"]
MOST_PLANES = 7
UNCALIBRATED_AT_A_TIME = 4096


def evaluate_recorded(
    network: GazeNetwork,
    recorded: Recorded,
    crops: CropStore,
    testing: Testing,
    calibration: Calibration,
) -> pd.DataFrame:
    """A frame that cannot be used counts as lost."""
    recordings, targets_mm = recorded.open(), recorded.targets_mm()
    sittings = list(_sittings(recordings, recorded.test_rows(), targets_mm, testing, calibration))
    rows = np.sort(np.concatenate([tested for _, tested in sittings]))
    rows = np.sort(np.random.default_rng(testing.seed).permutation(rows)[: testing.samples])
    wanted = np.zeros(len(recordings), bool)
    wanted[crops.usable(rows)] = True
    usable = np.ones(len(recordings), bool)
    usable[list(crops.dropped)] = False
    check_gaze_angles(crops, np.flatnonzero(usable), targets_mm, recordings)

    origin_mm, direction, rough_mm = np.full((3, len(rows), 2, 3), np.nan)
    calibrated_on = np.zeros(len(rows), int)
    calibrates = calibration.applies_to(network.config)
    work = [
        (held[usable[held]][: None if calibrates else 0], tested[wanted[tested]])
        for held, tested in sittings
    ]
    plain = np.concatenate([tested for held, tested in work if not len(held)] + [rows[:0]])
    work = [pair for pair in work if len(pair[0])]
    work += [
        (rows[:0], part) for part in np.array_split(plain, len(plain) // UNCALIBRATED_AT_A_TIME + 1)
    ]
    for held, tested in (pair for pair in work if len(pair[1])):
        test = encode(network, crops, tested)
        if not len(held):
            rays = test.rays()
        elif calibration.method == "parameters":
            rays = test.rays(fit_parameters(encode(network, crops, held), targets_mm[held]))
        else:
            rays = correct_afterwards(
                calibration.method, encode(network, crops, held), targets_mm[held], test
            )
        places = np.searchsorted(rows, tested)
        origin_mm[places], direction[places] = by_frame(rays.origin_mm), by_frame(rays.direction)
        rough_mm[places] = test.rough_origin_mm
        calibrated_on[places] = len(
            held if testing.held_images else np.unique(targets_mm[held], axis=0)
        )
    table = _table(
        recordings.rows(rows), rows, Ray(origin_mm, direction), targets_mm[rows], rough_mm
    )
    return table.assign(calibrated_on=calibrated_on.repeat(2))


def _sittings(
    recordings: Recordings,
    rows: IndexArray,
    targets_mm: FloatArray,
    testing: Testing,
    calibration: Calibration,
) -> Iterator[tuple[IndexArray, IndexArray]]:
    """For each person and session, the rows that calibrate and the rows that test.

    What is held back does not depend on the arm, so every arm is tested on the same frames.
    """
    table = recordings.table.iloc[rows]
    sitting = recordings.people.iloc[rows] + "\n" + table.get("session", "")
    for name, places in table.groupby(sitting).indices.items():
        own = rows[places]
        if testing.held_images:
            rng = np.random.default_rng([testing.seed, zlib.crc32(str(name).encode())])
            held, tested = np.split(rng.permutation(own), [min(testing.held_images, len(own) // 2)])
            yield held, tested
            continue
        if "target_id" in table:
            visit = _in_order(table["target_id"].iloc[places])
        else:
            visit = np.cumsum(np.r_[0, np.diff(targets_mm[own], axis=0).any(axis=(1, 2))])
        held_visits = min(testing.held_targets, (visit.max() + 1) // 2)
        held = np.flatnonzero(visit < min(calibration.points, held_visits))
        shown = np.array([(visit[:place] == visit[place]).sum() for place in held], int)
        yield own[held[shown < calibration.frames_each]], own[visit >= held_visits]


def _in_order(target_ids: pd.Series) -> IndexArray:
    """Numbers are shown in their own order, which an archive's files need not have."""
    numbers = pd.to_numeric(target_ids, errors="coerce")
    return (
        pd.factorize(numbers, sort=True)[0]
        if numbers.notna().all()
        else pd.factorize(target_ids)[0]
    )


def _table(
    recordings: Recordings,
    rows: IndexArray,
    predicted: Ray,
    targets_mm: FloatArray,
    rough_mm: FloatArray,
) -> pd.DataFrame:
    table, unknown = recordings.table, np.full(targets_mm.shape, np.nan)
    true = recordings.true_rays or Ray(unknown, unknown)
    eye_mm = recordings.points("eye", "_mm") if "left_eye_z_mm" in table else true.origin_mm
    eye_mm = np.where(np.isnan(eye_mm), rough_mm, eye_mm)
    depth_mm = targets_mm[..., 2].round(1)
    columns = {"sample": rows[:, None], "person": recordings.people.to_numpy(object)[:, None]}
    columns["target_depth_mm"] = (
        depth_mm
        if recordings.true_rays and len(np.unique(depth_mm)) <= MOST_PLANES
        else np.nan * depth_mm
    )
    if "group" in table:
        columns["group"] = table["group"].to_numpy(object)[:, None]
    if set(HEAD_ROTATION) <= set(table):
        facing = Rotation.from_rotvec(
            np.nan_to_num(recordings.numbers(HEAD_ROTATION)), degrees=True
        ).apply(FORWARD)
        columns["head_angle_deg"] = angle_between_deg(facing, -eye_mm.mean(axis=1))[:, None]
    if set(SCREEN_BOUNDS) <= set(table):
        low_mm, high_mm = np.split(recordings.numbers(SCREEN_BOUNDS)[:, None], 2, axis=-1)
        point_mm = Plane(targets_mm, CAMERA_AXIS).intersect(predicted)[..., :2]
        clamped_mm = np.where(
            point_mm < low_mm, low_mm, np.where(point_mm > high_mm, high_mm, point_mm)
        )
        columns["screen_error_cm"] = (
            norm((clamped_mm - targets_mm[..., :2]).mean(axis=1, keepdims=True)) / 10
        )
    return error_rows(predicted, true, targets_mm, eye_mm, rough_mm, columns)
