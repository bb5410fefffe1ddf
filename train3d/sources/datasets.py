"""Which frames of a dataset train, validate and test, and with what targets. No torch."""

import hashlib
from collections.abc import Iterator
from dataclasses import replace
from itertools import islice
from pathlib import PurePath
from typing import Any, Self

import numpy as np
import pandas as pd

from gazerig.common.digests import remembered
from gazerig.common.errors import InputError
from gazerig.common.settings import Settings, Table, nest
from gazerig.geometry import Plane
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.recordings import LABELS, Recordings
from gazerig.synth.scene.placement import CAMERA_AXIS
from gazerig.synth.scene.sections import Rig
from gazerig.synth.streams import Streams
from gazerig.train3d.sources.identity import individuals, numbered_alike, open_dataset
from gazerig.train3d.sources.scenes import Lights

HELD_SHARE = 0.1
"""Of the people, for validation; and as many for the test."""
LEAST_TEST_PEOPLE = 3
"""Fewer cannot show whether a difference holds for other people."""
SPLIT_NAMES = {"train": "train", "training": "train", "test": "test", "testing": "test"}
SPLIT_NAMES |= dict.fromkeys(("val", "valid", "validation"), "validation")
LIGHTING = ("rig.lights_mm", "rig.bright_pupil")
FLAT_MM = 15
"""Targets within this RMS distance of one plane cannot show where a ray starts."""


class Recorded(Settings):
    """A dataset, as one run uses it."""

    folder: str
    depths_mm: tuple[float, ...] | None = None
    """Planes that the targets are moved to, along the true rays."""
    glints: bool = True
    lights: Lights | None = None
    """For a pupil-glint tracker."""
    split_seed: int = 0
    shared: bool = False
    """Whether the study both trains and tests on it."""
    left_out: str | None = None
    """The one test person, if each is left out in turn."""
    tested_on: tuple[str, ...] = ()
    """Other datasets, whose people may not train."""

    @classmethod
    def of(cls, folder: str, scene_keys: Table, is_lit: bool = False) -> tuple[Self, list[str]]:
        """Also the dotted scene keys that this dataset cannot honour. `is_lit` needs `lights`."""
        recordings, unused, chosen = (
            open_dataset(folder),
            dict(scene_keys),
            dict[str, Any](folder=folder),
        )
        if recordings.true_rays and "targets.depths_mm" in unused:
            chosen["depths_mm"] = unused.pop("targets.depths_mm")
        if "glintless_image" in recordings.table and "rig.glints" in unused:
            chosen["glints"] = unused.pop("rig.glints")
        lighting = {key: unused.pop(key) for key in LIGHTING if key in unused}
        if is_lit:
            if not recordings.scene and LIGHTING[0] not in lighting:
                problem = f"a pupil-glint tracker must know the lights of {folder}"
                raise InputError(problem, key=LIGHTING[0], fix="give their places")
            known = recordings.scene.rig.table() if recordings.scene else {}
            chosen["lights"] = Lights.of(Rig.parse(known | nest(lighting).get("rig", {}), "rig."))
        return cls.parse(chosen), list(unused)

    @property
    def knows_origins(self) -> bool:
        return self.open().true_rays is not None

    @property
    def place(self) -> str:
        return f"the dataset {PurePath(self.folder).name}"

    def scene_table(self) -> Table:
        """For the report, which opens no dataset. Empty unless it was rendered."""
        return scene.table() if (scene := self.open().scene) else {}

    def file_digests(self) -> dict[str, str]:
        """Who is in the other datasets decides who may train from this one."""
        others = {f"dataset {PurePath(f).name}": open_dataset(f).digest for f in self.tested_on}
        return {"dataset": open_dataset(self.folder).digest} | others

    def training_people(self, samples: int) -> int:
        return self.open().people[self.splits() == "train"].nunique()

    def test_size(self, samples: int) -> tuple[int, int]:
        """The numbers of frames and of people."""
        frames, people = _tested(self)
        return min(frames, samples), min(people, samples)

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
                f"some rays in {self.folder} never reach that depth", key="targets.depths_mm"
            )
        return targets_mm

    def splits(self) -> np.ndarray:
        """Each row's split, which is its person's; empty for a person that may not be used."""
        people = individuals(self.folder)
        split = _written_splits(self.folder) if self.left_out is None else None
        if split is None:
            split = pd.Series("train", people.unique())
        split[split.index == self.left_out] = "test"
        for folder in self.tested_on:
            ours, theirs = numbered_alike(self.folder, folder)
            split[list(set(people[np.isin(ours, theirs)]))] = ""
        free = split.index[split == "train"]
        held = max(round(HELD_SHARE * len(free)), 1)
        counts = {"test": held if self.shared else 0, "validation": held}
        if self.shared and len(free) >= LEAST_TEST_PEOPLE + (
            1 if "validation" in set(split) else 2
        ):
            counts["test"] = max(held, LEAST_TEST_PEOPLE)
        drawn = self._in_drawn_order(free)
        for name, count in counts.items():
            if not (split == name).any():
                split[list(islice(drawn, count))] = name
        return split[people].to_numpy(str)

    def test_rows(self) -> np.ndarray:
        recordings = open_dataset(self.folder)
        written = None if self.left_out else _written_splits(self.folder)
        if self.shared or self.left_out or (written is not None and (written == "test").any()):
            return np.flatnonzero(self.splits() == "test")
        return np.arange(len(recordings))

    def check_trainable(self) -> None:
        self.targets_mm()
        if not {"train", "validation"} <= set(self.splits()):
            others = f", besides those also in {self.tested_on[0]}" if self.tested_on else ""
            least = "three" if self.shared else "two"
            fix = "for one person, use gazerig calibrate"
            if len(same := np.flatnonzero(individuals(self.folder) != self.open().people)):
                fix = _same_person(self.folder, same[0])
            elif self.tested_on:
                fix = "people with one name or a frame in common count as one"
            raise InputError(
                f"{self.folder}: training needs frames of {least} people or more{others}, so that "
                f"no one is in two splits; {fix}"
            )

    def _in_drawn_order(self, people: pd.Index) -> Iterator[str]:
        """By name, so that it depends neither on the order of the rows nor on who else is there."""
        seed = f"{self.split_seed} {self.left_out} "
        return iter(
            sorted(people, key=lambda name: hashlib.sha256((seed + name).encode()).digest())
        )


def is_flat(targets_mm: FloatArray) -> bool:
    variances = np.linalg.eigvalsh(np.cov(targets_mm.reshape(-1, 3).T))
    return bool(variances[0] < FLAT_MM**2)


@remembered()
def _tested(data: Recorded) -> tuple[int, int]:
    rows = data.test_rows()
    return len(rows), individuals(data.folder).iloc[rows].nunique()


def _written_splits(folder: str) -> pd.Series | None:
    """By person, from the column `split`."""
    recordings, people = open_dataset(folder), individuals(folder)
    if "split" not in recordings.table:
        return None
    names = recordings.table["split"].str.casefold().map(SPLIT_NAMES)
    if len(odd := np.flatnonzero(names.isna())):
        raise InputError(f"{recordings.line(odd[0])}: split should be train, validation or test")
    by_person = names.groupby(people)
    if len(torn := np.flatnonzero(names != by_person.transform("first"))):
        aliases = np.flatnonzero((people == people.iloc[torn[0]]) & (people != recordings.people))
        why = f", as {_same_person(folder, aliases[0])}" if len(aliases) else ""
        raise InputError(
            f"{recordings.line(torn[0])}: {recordings.table['person'].iloc[torn[0]]} is in two "
            f"splits{why}; keep each person in one, or delete the column split from {LABELS}"
        )
    return by_person.first()


def _same_person(folder: str, row: int) -> str:
    name, other = open_dataset(folder).people.iloc[row], individuals(folder).iloc[row]
    return f"{other} and {name} have frames in common and count as one"
