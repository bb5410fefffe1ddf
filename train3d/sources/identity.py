"""Which rows show one frame or one person, whatever they are called. No torch."""

from collections.abc import Iterator
from itertools import combinations
from typing import Self

import numpy as np
import pandas as pd
from scipy.cluster.hierarchy import DisjointSet

from gazerig.common.digests import ABSENT, digest_of, remembered
from gazerig.common.errors import InputError
from gazerig.common.images import read_image, to_grey
from gazerig.common.settings import Settings
from gazerig.synth.recordings import Recordings
from gazerig.synth.recordings.person_names import one_spelling
from gazerig.synth.streams import IndexArray

BLANK_SD_GREY = 2
MOST_REPEATS = 4
"""Eye points that more rows have were marked once for a still head, and tell no frame apart."""
MANY_ROWS = 3
FRAMES_REMEMBERED = 20


class Known(Settings):
    """The people of a dataset that a model was trained on, as digests."""

    seed: int | None = None
    names: tuple[str, ...] = ()
    files: tuple[int, ...] = ()

    @classmethod
    def of(cls, recordings: Recordings, rows: IndexArray) -> Self:
        people = recordings.people.iloc[rows].to_numpy()
        files = pd.Series(recordings.image_numbers[rows]).groupby(people).head(FRAMES_REMEMBERED)
        names = [digest_of(one_spelling(name)) for name in sorted(set(people))]
        return cls(seed=recordings.seed, names=names, files=files.tolist())

    def among(self, recordings: Recordings, rows: IndexArray) -> list[str]:
        """The names of those in these rows."""
        people = recordings.people.iloc[rows]
        found = set(
            people[np.isin(recordings.image_numbers[rows], np.array(self.files, np.uint64))]
        )
        if len({self.seed, recordings.seed} - {None}) < 2:
            found |= {name for name in set(people) if digest_of(one_spelling(name)) in self.names}
        return sorted(found)


def open_dataset(folder: str) -> Recordings:
    """Once, for the many runs that read it."""
    labels = Recordings.labels_path(folder).stat()
    return _open(folder, labels.st_mtime_ns, labels.st_size)


def individuals(folder: str) -> pd.Series:
    """Each row's person. Those who share a frame go by the first of their names."""
    return _individuals(open_dataset(folder).digest, folder)


def numbered_alike(folder: str, other: str) -> list[np.ndarray]:
    """For each of two datasets, a number a row, which is the same for one person in both."""
    return _linked(*((open_dataset(f).digest, f) for f in (folder, other)))


def copies_of(source: Recordings, rows: IndexArray, among: Recordings) -> np.ndarray:
    """Whether each row of `among` shows one of these frames, as the same file or saved anew."""
    known, frames = _frames(source).iloc[rows], _frames(among)
    same_file = frames["file"].isin(known["file"]) & (frames["file"] != ABSENT)
    same_labels = frames["labels"].isin(known["labels"])
    return (same_file | (same_labels & frames["telling"] & frames["fine"])).to_numpy()


@remembered()
def _open(folder: str, *version: int) -> Recordings:
    return Recordings.open(folder)


@remembered()
def _individuals(digest: str, folder: str) -> pd.Series:
    (groups,), people = _linked((digest, folder)), open_dataset(folder).people
    places, names = pd.factorize(people, sort=True)
    return pd.Series(names[pd.Series(places).groupby(groups).transform("min")], people.index)


@remembered()
def _linked(*versions: tuple[str, str]) -> list[np.ndarray]:
    """For each dataset, a number a row, which is the same for one person in all of them."""
    datasets = [open_dataset(folder) for _, folder in versions]
    frames = pd.concat(
        (_frames(d).assign(name=d.people.to_numpy(), dataset=n) for n, d in enumerate(datasets)),
        ignore_index=True,
    )
    frames["person"] = frames.groupby(["dataset", "name"]).ngroup()
    people = DisjointSet(frames["person"].unique().tolist())
    for a, b in (*_namesakes(frames, datasets), *_with_equal_labels(frames)):
        people.merge(a, b)
    for first, *others in _held_by_several(frames[frames["file"] != ABSENT], "file"):
        apart = [each.person for each in others if not people.connected(first.person, each.person)]
        if apart and not _is_blank(datasets[first.dataset], first.row):
            for other in apart:
                people.merge(first.person, other)
    groups = frames["person"].map({person: people[person] for person in people}).to_numpy()
    return [groups[frames["dataset"] == n] for n in range(len(datasets))]


def _frames(recordings: Recordings) -> pd.DataFrame:
    points_px = recordings.points("detection", "_px").reshape(-1, 4)
    points, labels = (
        pd.util.hash_pandas_object(pd.DataFrame(numbers + 0.0), index=False)
        for numbers in (
            points_px.round(2),
            np.column_stack([points_px.round(2), recordings.targets_mm().reshape(-1, 6).round()]),
        )
    )
    is_rare = points.map(points.value_counts()) <= MOST_REPEATS
    return pd.DataFrame(
        {
            "row": np.arange(len(recordings)),
            "file": recordings.image_numbers,
            "labels": labels,
            "telling": is_rare.to_numpy() & np.isfinite(points_px).all(axis=1),
            # Two people often have the same whole or half pixels, but not the same hundredths.
            "fine": (np.nan_to_num(points_px) % 0.5 != 0).any(axis=1),
        }
    )


def _namesakes(frames: pd.DataFrame, datasets: list[Recordings]) -> Iterator[tuple[int, int]]:
    """A rendered person's number holds only for its seed."""
    seeds = {dataset.seed for dataset in datasets}
    if len(datasets) > 1 and (None in seeds or len(seeds) == 1):
        people = frames.drop_duplicates("person")
        spelt = people.assign(name=people["name"].map(one_spelling))
        for first, *others in _held_by_several(spelt, "name"):
            yield from ((first.person, other.person) for other in others)


def _with_equal_labels(frames: pd.DataFrame) -> Iterator[tuple[int, int]]:
    """Images that were saved anew have other bytes, but the same eye points and targets."""
    matches: dict[tuple[int, int], list[bool]] = {}
    for holders in _held_by_several(frames[frames["telling"]], "labels"):
        for pair in combinations(sorted(each.person for each in holders), 2):
            matches.setdefault(pair, []).append(holders[0].fine)
    counts = np.bincount(frames["person"])
    for (a, b), fine in matches.items():
        is_half = 2 * len(fine) >= min(counts[a], counts[b])
        if sum(fine) >= MANY_ROWS or (is_half and (any(fine) or len(fine) >= MANY_ROWS)):
            yield a, b


def _held_by_several(frames: pd.DataFrame, column: str) -> Iterator[list]:
    """For each value that several people have, one row of each."""
    once = frames.drop_duplicates([column, "person"])
    holders: dict[object, list] = {}
    for row in once[once.duplicated(column, keep=False)].itertuples():
        holders.setdefault(getattr(row, column), []).append(row)
    return iter(holders.values())


def _is_blank(recordings: Recordings, row: int) -> bool:
    """A camera that drops a frame writes the same file for anyone."""
    try:
        image = to_grey(read_image(recordings.path(recordings.table["image"].iloc[row])))
    except InputError:
        return True
    return bool(image.std() < BLANK_SD_GREY)
