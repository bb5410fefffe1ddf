"""Testing on a dataset folder: sections 4.2 and 4.3 of Lindén et al."""

import numpy as np
import pandas as pd
from scipy.spatial.transform import Rotation

from gazerig.geometry import Plane, Ray, angle_between_deg
from gazerig.geometry.rotations import FORWARD
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.placement import CAMERA_AXIS
from gazerig.synth.recordings import SCREEN_BOUNDS, SIDES, Recordings
from gazerig.synth.streams import IndexArray
from gazerig.train3d.calibration import by_frame, correct_afterwards, fit_parameters
from gazerig.train3d.config import Calibration, Testing
from gazerig.train3d.evaluation import SHUT_MM, error_rows
from gazerig.train3d.network import GazeNetwork
from gazerig.train3d.recorded.crops import CropStore
from gazerig.train3d.recorded.data import check_gaze_angles, encode
from gazerig.train3d.recorded.identity import individuals
from gazerig.train3d.recorded.selection import Recorded
from gazerig.train3d.recorded.sittings import sittings

HEAD_ROTATION = [f"head_rotation_{axis}_deg" for axis in "xyz"]
LID_OPENINGS = [f"{side}_lid_opening_mm" for side in SIDES]
MOST_PLANES = 7
UNCALIBRATED_AT_A_TIME = 4096


def evaluate_recorded(
    network: GazeNetwork,
    recorded: Recorded,
    crops: CropStore,
    testing: Testing,
    calibration: Calibration,
) -> pd.DataFrame:
    """A frame that cannot be used counts as lost, and so does an eye that is known to be shut."""
    recordings, targets_mm = recorded.open(), recorded.targets_mm()
    divided = sittings(recorded, testing, calibration)
    rows = np.sort(np.concatenate([tested for _, tested in divided]))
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
        for held, tested in divided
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
    if set(LID_OPENINGS) <= set(recordings.table):
        shut = recordings.numbers(LID_OPENINGS)[rows] < SHUT_MM
        origin_mm[shut] = direction[shut] = np.nan
    table = _table(
        recordings.rows(rows), rows, Ray(origin_mm, direction), targets_mm[rows], rough_mm
    )
    people = individuals(recorded.folder).to_numpy(object)[rows]
    return table.assign(person=people.repeat(2), calibrated_on=calibrated_on.repeat(2))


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
        columns["group"] = table["group"].str.split().str.join(" ").to_numpy(object)[:, None]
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
        miss_mm = clamped_mm - targets_mm[..., :2]
        other_mm = np.where(np.isnan(miss_mm[:, ::-1]), miss_mm, miss_mm[:, ::-1])
        columns["screen_error_cm"] = norm((miss_mm + other_mm) / 2) / 10
    return error_rows(predicted, true, targets_mm, eye_mm, rough_mm, columns)
