"""Which of a test person's frames calibrate, and which test. No torch."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gazerig.synth.settings import InputError
from gazerig.synth.streams import IndexArray
from gazerig.train3d.config import Calibration, Testing
from gazerig.train3d.recorded.identity import copies_of
from gazerig.train3d.recorded.opening import open_dataset
from gazerig.train3d.recorded.selection import Recorded


class Sitting(NamedTuple):
    """The rows of one person and session."""

    calibrating: IndexArray
    tested: IndexArray


def sittings(recorded: Recorded, testing: Testing, calibration: Calibration) -> list[Sitting]:
    """What is held back does not depend on the arm, so every arm is tested on the same frames."""
    found = list(_divided(recorded, testing, calibration))
    held = np.setdiff1d(recorded.test_rows(), np.concatenate([each.tested for each in found]))
    seen = copies_of(open_dataset(recorded.folder), held)
    found = [Sitting(calibrating, tested[~seen[tested]]) for calibrating, tested in found]
    if not any(len(each.tested) for each in found):
        raise InputError(
            f"{recorded.folder}: every test frame is a copy of one that calibrates; "
            "delete the repeated rows"
        )
    return found


def _divided(recorded: Recorded, testing: Testing, calibration: Calibration) -> Iterator[Sitting]:
    recordings, rows = open_dataset(recorded.folder), recorded.test_rows()
    targets_mm = recorded.targets_mm()
    table = recordings.table.iloc[rows]
    sitting = recordings.people.iloc[rows] + "\n" + table.get("session", "")
    for name, places in table.groupby(sitting).indices.items():
        own = rows[places]
        if testing.held_images:
            rng = np.random.default_rng([testing.seed, zlib.crc32(str(name).encode())])
            held, tested = np.split(rng.permutation(own), [min(testing.held_images, len(own) // 2)])
            yield Sitting(held, tested)
            continue
        if "target_id" in table:
            visit = _in_order(table["target_id"].iloc[places])
        else:
            visit = np.cumsum(np.r_[0, np.diff(targets_mm[own], axis=0).any(axis=(1, 2))])
        held_visits = min(testing.held_targets, (visit.max() + 1) // 2)
        held = np.flatnonzero(visit < min(calibration.points, held_visits))
        shown = np.array([(visit[:place] == visit[place]).sum() for place in held], int)
        yield Sitting(own[held[shown < calibration.frames_each]], own[visit >= held_visits])


def _in_order(target_ids: pd.Series) -> IndexArray:
    """Numbers are shown in their own order, which an archive's files need not have."""
    numbers = pd.to_numeric(target_ids, errors="coerce")
    return (
        pd.factorize(numbers, sort=True)[0]
        if numbers.notna().all()
        else pd.factorize(target_ids)[0]
    )
