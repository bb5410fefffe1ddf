"""Maps by name: a baseline, a trained model's file, or a folder of maps from any other model."""

import filecmp
from collections.abc import Callable
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import numpy as np

from gazerig.common.errors import InputError
from gazerig.common.images import MAX_IMAGE_BYTES, read_image, read_picture
from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.maps.baselines import BASELINES
from gazerig.implicit.maps.grids import as_density, as_rgb
from gazerig.implicit.viewings import OSIE_WIDTH_DEG

MAP_SUFFIXES = (".npy", ".png", ".jpg", ".jpeg", ".tif", ".tiff", ".bmp")
MOST_ASPECT_RATIO = 1.1


@dataclass(frozen=True)
class MapSource:
    weights: Callable[[Path, np.ndarray, float], np.ndarray]
    """From a picture's path, its RGB pixels and its longer side in degrees."""
    trained_on: frozenset[str] = frozenset()

    @classmethod
    def open(cls, name: str | Path) -> Self:
        if baseline := BASELINES.get(str(name)):
            return cls(lambda path, image, side_deg: baseline(image))
        if Path(name).is_dir():
            owners: dict[str, Path] = {}
            return cls(lambda path, image, side_deg: _stored(Path(name), path, image, owners))
        if not Path(name).is_file():
            raise InputError(
                f"{name}: no such maps; give a fixation model, a folder of maps, or one of: "
                + ", ".join(BASELINES)
            )
        from gazerig.implicit.maps.model import FixationModel

        model = FixationModel.load(name)
        return cls(lambda path, image, side_deg: model.weights(image, side_deg), model.trained_on)

    def density(self, picture: str | Path, longer_side_deg: float = OSIE_WIDTH_DEG) -> FloatArray:
        """float32, at the upright picture's size. It sums to 1."""
        image = as_rgb(read_picture(Path(picture)))
        weights = self.weights(Path(picture), image, longer_side_deg)
        return as_density(weights, (image.shape[1], image.shape[0]))


def _stored(folder: Path, picture: Path, image: np.ndarray, owners: dict[str, Path]) -> np.ndarray:
    """`owners` has the first picture that asked for each map."""
    if not filecmp.cmp(other := owners.setdefault(picture.stem, picture), picture, shallow=False):
        raise InputError(f"{other} and {picture} would share one map in {folder}; rename one")
    paths = [folder / (picture.stem + suffix) for suffix in MAP_SUFFIXES]
    if not (path := next((path for path in paths if path.is_file()), None)):
        raise InputError(
            f"{folder}: has no map for {picture.name}; add {paths[0].name} or {paths[1].name}"
        )
    if path.suffix != ".npy":
        values = np.atleast_3d(read_image(path)).mean(axis=2)
    elif path.stat().st_size > MAX_IMAGE_BYTES:
        raise InputError(f"{path}: a map is at most 400 MB")
    else:
        try:
            values = np.load(path, mmap_mode="r").astype(float).squeeze()
        except (ValueError, EOFError, TypeError, AttributeError):
            raise InputError(f"{path}: not a NumPy array of numbers") from None
    return check_map(values, path, (image.shape[1], image.shape[0]))


def check_map(values: np.ndarray, name: object, picture_px: tuple[int, int] | None) -> np.ndarray:
    """A square map is stretched over any picture, as many models put one out."""
    if values.ndim != 2 or not values.size or not np.isfinite(values).all() or values.min() < 0:
        raise InputError(
            f"{name}: a map is a 2D array of finite weights from 0; take exp of a log density"
        )
    height, width = values.shape
    if picture_px and width != height:
        stretch = width / height * picture_px[1] / picture_px[0]
        if max(stretch, 1 / stretch) > MOST_ASPECT_RATIO:
            raise InputError(
                f"{name}: the map has another shape than its picture; is it transposed?"
            )
    return values / (values.max() or 1)
