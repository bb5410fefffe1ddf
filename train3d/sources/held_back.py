"""Which of a test person's frames calibrate, and which test. No torch."""

import zlib
from collections.abc import Iterator
from typing import NamedTuple

import numpy as np
import pandas as pd

from gazerig.common.errors import InputError
from gazerig.synth.streams import IndexArray
from gazerig.train3d.config import Calibration, Testing
from gazerig.train3d.sources.datasets import Recorded
from gazerig.train3d.sources.identity import copies_of, numbered_alike, open_dataset


class HeldBack(NamedTuple):
    """The rows of one person and session."""

    calibrating: IndexArray
    tested: IndexArray


def held_back_in(
    recorded: Recorded, main: Recorded, testing: Testing, calibration: Calibration
) -> list[tuple[bool, HeldBack]]:
    """Whoever is also tested in `main` keeps that calibration, and is marked True."""
    found = held_back(recorded, testing, calibration)
    if main == recorded:
        return [(False, each) for each in found]
    ours, theirs = numbered_alike(recorded.folder, main.folder)
    there = held_back(main, testing, calibration)
    first = {
        theirs[each.tested[0]]: each.calibrating for each in reversed(there) if len(each.tested)
    }
    seen = _copies(main, there, recorded)
    return [
        (True, HeldBack(first[ours[tested[0]]], tested[~seen[tested]]))
        if len(tested) and ours[tested[0]] in first
        else (False, HeldBack(calibrating, tested))
        for calibrating, tested in found
    ]


def _copies(recorded: Recorded, found: list[HeldBack], among: Recorded) -> np.ndarray:
    held = np.setdiff1d(recorded.test_rows(), np.concatenate([each.tested for each in found]))
    return copies_of(open_dataset(recorded.folder), held, open_dataset(among.folder))


def held_back(recorded: Recorded, testing: Testing, calibration: Calibration) -> list[HeldBack]:
    """What is held back does not depend on the arm, so every arm is tested on the same frames."""
    found = list(_divided(recorded, testing, calibration))
    seen = _copies(recorded, found, recorded)
    found = [HeldBack(calibrating, tested[~seen[tested]]) for calibrating, tested in found]
    if not any(len(each.tested) for each in found):
        raise InputError(
            f"{recorded.folder}: every test frame is a copy of one that calibrates; "
            "delete the repeated rows"
        )
    return found


def _divided(recorded: Recorded, testing: Testing, calibration: Calibration) -> Iterator[HeldBack]:
    recordings, rows = open_dataset(recorded.folder), recorded.test_rows()
    targets_mm = recorded.targets_mm()
    table = recordings.table.iloc[rows]
    sitting = recordings.people.iloc[rows] + "\n" + table.get("session", "")
    for name, places in table.groupby(sitting).indices.items():
        own = rows[places]
        if testing.held_images:
            rng = np.random.default_rng([testing.seed, zlib.crc32(str(name).encode())])
            held, tested = np.split(rng.permutation(own), [min(testing.held_images, len(own) // 2)])
            yield HeldBack(held if calibration.targets else held[:0], tested)
            continue
        if "target_id" in table:
            visit = _in_order(table["target_id"].iloc[places])
        else:
            visit = np.cumsum(np.r_[0, np.diff(targets_mm[own], axis=0).any(axis=(1, 2))])
        held_visits = min(testing.held_targets, (int(visit.max()) + 1) // 2)
        held = np.flatnonzero(visit < min(calibration.targets, held_visits))
        shown = np.array([(visit[:place] == visit[place]).sum() for place in held], int)
        yield HeldBack(own[held[shown < calibration.frames_each]], own[visit >= held_visits])


def _in_order(target_ids: pd.Series) -> IndexArray:
    """Numbers are shown in their own order, which an archive's files need not have."""
    numbers = pd.to_numeric(target_ids, errors="coerce")
    return (
        pd.factorize(numbers, sort=True)[0]
        if numbers.notna().all()
        else pd.factorize(target_ids)[0]
    )
