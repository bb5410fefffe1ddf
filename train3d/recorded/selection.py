"""Which frames of a dataset train, validate and test, and with what targets. No torch."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from functools import lru_cache
from typing import Self

import numpy as np
import pandas as pd

from gazerig.geometry import Plane
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.placement import CAMERA_AXIS
from gazerig.synth.recordings import LABELS, Recordings
from gazerig.synth.settings import InputError, Settings, Table
from gazerig.synth.streams import Streams

HELD_SHARE = 0.1
"""Of the people, for validation; and as many for the test."""
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation"), "validation")
FLAT_MM = 15
"""Targets within this RMS distance of one plane cannot show where a ray starts."""


class Recorded(Settings):
    """A dataset, as one run uses it."""

    folder: str
    depths_mm: tuple[float, ...] | None = None
    """Planes that the targets are moved to, along the true rays."""
    glints: bool = True
    split_seed: int = 0
    shared: bool = False
    """Whether the study both trains and tests on it."""
    left_out: str | None = None
    """The one test person, if each is left out in turn."""
    tested_on: tuple[str, ...] = ()
    """Other datasets, whose people may not train."""

    @classmethod
    def of(cls, folder: str, scene_keys: Table) -> tuple[Self, list[str]]:
        """Also the dotted scene keys that this dataset cannot honour."""
        recordings, unused, chosen = open_dataset(folder), dict(scene_keys), Table(folder=folder)
        if recordings.true_rays and "targets.depths_mm" in unused:
            chosen["depths_mm"] = unused.pop("targets.depths_mm")
        if "glintless_image" in recordings.table and "rig.glints" in unused:
            chosen["glints"] = unused.pop("rig.glints")
        return cls.parse(chosen), list(unused)

    def open(self) -> Recordings:
        recordings = open_dataset(self.folder)
        if self.glints:
            return recordings
        table = recordings.table
        return replace(recordings, table=table.assign(image=table["glintless_image"]))

    def targets_mm(self) -> FloatArray:
        recordings = open_dataset(self.folder)
        if self.depths_mm is None or recordings.true_rays is None:
            return recordings.targets_mm()
        share = Streams(0, "train", np.arange(len(recordings))).uniform("target depth", shape=(2,))
        depth_mm = np.array(self.depths_mm)[(share * len(self.depths_mm)).astype(int)]
        targets_mm = Plane(depth_mm[..., None] * CAMERA_AXIS, CAMERA_AXIS).intersect(
            recordings.true_rays
        )
        if np.isnan(targets_mm).any():
            raise InputError(
                f"targets.depths_mm: some rays in {self.folder} never reach that depth"
            )
        return targets_mm

    def splits(self) -> np.ndarray:
        """Each row's split, which is its person's; empty for a person that may not be used."""
        recordings = open_dataset(self.folder)
        split = _written_splits(recordings) if self.left_out is None else None
        if split is None:
            split = pd.Series("train", recordings.people.unique())
        split[split.index == self.left_out] = "test"
        for folder in self.tested_on:
            theirs = recordings.identities.isin(open_dataset(folder).identities)
            split[recordings.people[theirs].unique()] = ""
        held = max(round(HELD_SHARE * (split == "train").sum()), 1)
        drawn = self._in_drawn_order(split.index[split == "train"])
        for name in ["test"] * self.shared + ["validation"]:
            if not (split == name).any():
                split[[person for _, person in zip(range(held), drawn, strict=False)]] = name
        return split[recordings.people].to_numpy(str)

    def test_rows(self) -> np.ndarray:
        recordings = open_dataset(self.folder)
        written = _written_splits(recordings)
        if self.shared or self.left_out or (written is not None and (written == "test").any()):
            return np.flatnonzero(self.splits() == "test")
        return np.arange(len(recordings))

    def check_trainable(self) -> None:
        self.targets_mm()
        if not {"train", "validation"} <= set(self.splits()):
            others = f", besides those also in {self.tested_on[0]}" if self.tested_on else ""
            least = "three" if self.shared else "two"
            raise InputError(
                f"{self.folder}: training needs frames of {least} people or more{others}, so that "
                "no one is in two splits; for one person, use gazerig calibrate"
            )

    def _in_drawn_order(self, people: pd.Index) -> Iterator[str]:
        """By name, so that it depends neither on the order of the rows nor on who else is there."""
        seed = f"{self.split_seed} {self.left_out} "
        return iter(
            sorted(people, key=lambda name: hashlib.sha256((seed + name).encode()).digest())
        )


def open_dataset(folder: str) -> Recordings:
    """Many runs of a study read one table."""
    labels = Recordings.labels_path(folder)
    return _open(folder, labels.stat().st_mtime_ns, labels.stat().st_size)


def is_flat(targets_mm: FloatArray) -> bool:
    variances = np.linalg.eigvalsh(np.cov(targets_mm.reshape(-1, 3).T))
    return bool(variances[0] < FLAT_MM**2)


@lru_cache(maxsize=4)
def _open(folder: str, *version: int) -> Recordings:
    return Recordings.open(folder)


def _written_splits(recordings: Recordings) -> pd.Series | None:
    """By person, from the column `split`."""
    if "split" not in recordings.table:
        return None
    names = recordings.table["split"].str.casefold().map(SPLIT_NAMES)
    if len(odd := np.flatnonzero(names.isna())):
        raise InputError(f"{recordings.line(odd[0])}: split should be train, validation or test")
    by_person = names.groupby(recordings.people)
    if len(torn := np.flatnonzero(names != by_person.transform("first"))):
        raise InputError(
            f"{recordings.line(torn[0])}: {recordings.table['person'].iloc[torn[0]]} is in two "
            f"splits; keep each person in one, or delete the column split from {LABELS}"
        )
    return by_person.first()
