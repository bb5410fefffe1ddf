"""Pictures with the fixations of people who viewed them: OSIE, MIT1003, or a folder of your own."""

import hashlib
import re
from dataclasses import dataclass
from functools import cached_property
from pathlib import Path
from typing import Self

import numpy as np
import pandas as pd

from gazerig.common.csv_file import read_table
from gazerig.common.digests import digest_of, files_digest
from gazerig.common.errors import InputError
from gazerig.common.images import image_size_px, read_image, to_grey
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.scene.camera_file import read_mat

OSIE_WIDTH_DEG = 800 / 24
MIT_PX_PER_DEG = 35
PUBLISHED_TRAINING_IMAGES = 500
TEST_SHARE = 1 / 6
MOST_OFF_IMAGE = 0.2
NUMBERS = ["x", "y", "index", "duration_ms"]


@dataclass(frozen=True)
class Viewings:
    images: dict[str, Path]
    """By name, in order."""
    fixations: pd.DataFrame
    """image, x and y in pixels from 0; with observer and duration_ms if there are scanpaths."""
    px_per_deg: float
    training_images: int
    """The first so many train a fixation model. The rest test it, and are replayed."""

    @classmethod
    def open(cls, folder: str | Path, px_per_deg: float | None = None) -> Self:
        folder, limit = Path(folder), PUBLISHED_TRAINING_IMAGES
        if not folder.is_dir():
            raise InputError(f"{folder}: no such folder")
        if mats := [*folder.glob("data/eye/fixations.mat"), *folder.glob("eye/fixations.mat")]:
            pictures, fixations = mats[0].parent.parent / "stimuli", _osie(mats[0])
        elif (pictures := folder / "ALLSTIMULI").is_dir():
            fixations, px_per_deg = _mit1003(folder), px_per_deg or MIT_PX_PER_DEG
        elif (folder / "fixations.csv").is_file():
            pictures, fixations, limit = folder / "stimuli", _table(folder / "fixations.csv"), 10**9
        else:
            raise InputError(
                f"{folder}: not OSIE, MIT1003, or a folder with fixations.csv and stimuli/"
            )
        images = {
            name: pictures / name for name in sorted(fixations["image"].unique(), key=_natural)
        }
        sizes_px = pd.DataFrame(map(image_size_px, images.values()), list(images), ["x", "y"])
        shares = (fixations[["x", "y"]] + 0.5) / sizes_px.loc[fixations["image"]].to_numpy()
        on_image = ((shares >= 0) & (shares < 1)).all(axis=1)
        if 1 - on_image.mean() > MOST_OFF_IMAGE or shares.max(axis=None) < 0.1:
            raise InputError(
                f"{folder}: the fixations do not fit the images; give x and y in their pixels"
            )
        training = min(len(images) - max(round(TEST_SHARE * len(images)), 1), limit)
        px_per_deg = px_per_deg or round(float(sizes_px.max(axis=1).median()) / OSIE_WIDTH_DEG, 6)
        return cls(images, fixations[on_image], px_per_deg, training)

    @property
    def training(self) -> list[str]:
        return list(self.images)[: self.training_images]

    @property
    def test(self) -> list[str]:
        return list(self.images)[self.training_images :]

    def unseen(self, trained_on: frozenset[str]) -> list[str]:
        """The test pictures that a model was not trained on, wherever it was trained."""
        names = [n for n in self.test if not trained_on or self.picture_digest(n) not in trained_on]
        if not names:
            raise InputError("the fixation model was trained on all of the folder's test pictures")
        return names

    def picture_digest(self, name: str) -> str:
        return hashlib.sha256(self.images[name].read_bytes()).hexdigest()[:12]

    @property
    def has_scanpaths(self) -> bool:
        return "observer" in self.fixations

    @cached_property
    def scanpath_pictures(self) -> dict[str, list[str]]:
        """For each observer, the test pictures on which they moved their eyes."""
        tested = self.fixations[self.fixations["image"].isin(self.test)]
        moved = tested[tested.duplicated(["observer", "image"])]
        by_observer = moved.groupby("observer")["image"].unique()
        return {name: sorted(by_observer[name]) for name in sorted(by_observer.index, key=_natural)}

    def of(self, name: str) -> pd.DataFrame:
        return self.fixations.iloc[self._rows.get(name, [])]

    def points_px(self, name: str) -> FloatArray:
        return self.of(name)[["x", "y"]].to_numpy(float)

    @cached_property
    def digest(self) -> str:
        fixations = pd.util.hash_pandas_object(self.fixations, index=False).to_numpy()
        pictures = files_digest(list(self.images.values()))
        return digest_of(fixations.tobytes(), str(self.px_per_deg), pictures)

    @cached_property
    def _rows(self) -> dict:
        return self.fixations.groupby("image").indices


def _natural(name: str) -> list[str]:
    return [part.zfill(12) if part.isdigit() else part for part in re.split(r"(\d+)", name)]


def _table(path: Path) -> pd.DataFrame:
    table = read_table(path, "image", ["image", "observer"], NUMBERS.__contains__)
    for name in ("x", "y"):
        if name not in table:
            raise InputError(f"{path}: has no column {name}; add it")
    for name in table.columns.intersection(NUMBERS):
        if len(empty := table.index[table[name].isna()]):
            raise InputError(
                f"{path}, line {empty[0]}: {name} is empty; fill it in, or delete the row"
            )
    table["image"] = table["image"].str.replace("\\", "/").str.removeprefix("stimuli/")
    order = [name for name in ("image", "observer", "index") if name in table]
    return table.sort_values(order, kind="stable")


def _osie(path: Path) -> pd.DataFrame:
    try:
        trials = [
            pd.DataFrame(
                {
                    "image": image["img"],
                    "observer": str(observer),
                    "x": np.atleast_1d(trial["fix_x"]) - 1.0,
                    "y": np.atleast_1d(trial["fix_y"]) - 1.0,
                    "duration_ms": np.atleast_1d(trial["fix_duration"]).astype(float),
                }
            )
            for image in np.atleast_1d(read_mat(path)["fixations"])
            for observer, trial in enumerate(np.atleast_1d(image["subjects"]))
        ]
    except (LookupError, TypeError) as error:
        raise InputError(f"{path}: not OSIE's fixations ({error!r})") from None
    return pd.concat(trials, ignore_index=True)


def _mit1003(folder: Path) -> pd.DataFrame:
    marked = {
        re.sub("_?fixPts$", "", path.stem): path
        for path in folder.glob("ALLFIXATIONMAPS/*fixPts.*")
    }
    tables = []
    for picture in (p for p in folder.glob("ALLSTIMULI/*.jp*g") if not p.name.startswith(".")):
        if picture.stem not in marked:
            raise InputError(f"{picture}: has no fixPts image in ALLFIXATIONMAPS")
        y, x = np.nonzero(to_grey(read_image(marked[picture.stem])) > 127)  # JPEG rings each point
        tables.append(pd.DataFrame({"image": picture.name, "x": x * 1.0, "y": y * 1.0}))
    if not tables:
        raise InputError(f"{folder / 'ALLSTIMULI'}: has no pictures")
    return pd.concat(tables).sort_values("image", kind="stable", ignore_index=True)
