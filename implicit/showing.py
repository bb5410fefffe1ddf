"""Calibrating a real person from the pictures that they were shown."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazerig.common.errors import InputError
from gazerig.common.images import image_size_px
from gazerig.geometry import Screen
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.implicit.adapters import network_adapter
from gazerig.implicit.fitting import Angles, UndeterminedError
from gazerig.implicit.maps.sources import MapSource, check_map
from gazerig.implicit.pairing import fit_checked
from gazerig.implicit.viewed import Viewed
from gazerig.synth.screen_file import check_screen
from gazerig.train3d.frames import CaptureLike
from gazerig.train3d.model_file import Model
from gazerig.train3d.personal.checks import implausibility
from gazerig.train3d.personal.file import PersonalCalibration
from gazerig.train3d.personal.fitting import CalibrationFrames

MOST_PICTURES = 1000
PICTURE_DEG = (3, 120)


def fit_viewer(
    model: Model,
    captures: Iterable[CaptureLike],
    stimuli: Sequence[str | Path],
    screen: Screen,
    maps: str | Path | Mapping[str | Path, np.ndarray],
    widths_mm: ArrayLike | None,
    person: str | None,
) -> PersonalCalibration:
    check_screen(screen)
    if not all(isinstance(name, str | Path) and name != "" for name in stimuli):
        raise InputError("stimuli: give a path for each frame; leave out frames with no picture")
    picture, names = pd.factorize(np.array(list(map(Path, stimuli)), object))
    if len(names) > MOST_PICTURES:
        raise InputError(f"stimuli: at most {MOST_PICTURES:,} pictures can be used")
    sitting = CalibrationFrames.of(model, captures, len(picture), "stimuli")
    middle_mm = screen.corner_mm + (screen.across_mm + screen.down_mm) / 2
    angles = Angles(screen, float(np.median(norm(sitting.frames.rough_origin_mm - middle_mm))))
    screen_deg = norm(np.array([screen.across_mm, screen.down_mm])) / angles.mm_per_deg
    given_deg = np.broadcast_to(np.asarray(widths_mm, float), picture.shape) / angles.mm_per_deg
    if pd.Series(given_deg).groupby(picture).nunique().max() > 1:
        raise InputError("a stimulus has two widths; show each at one size")
    widths_deg = given_deg[np.unique(picture, return_index=True)[1]]

    source = (
        {Path(k): v for k, v in maps.items()} if isinstance(maps, Mapping) else MapSource.open(maps)
    )
    shown = [_shown(source, *each, screen_deg) for each in zip(names, widths_deg, strict=True)]
    densities, sizes_deg = zip(*shown, strict=True)
    picture = np.delete(picture, list(sitting.dropped))
    viewed = Viewed.of(densities, np.array(sizes_deg), picture)
    gaze_deg, prior = network_adapter(sitting.frames, angles)
    flat = fit_checked(lambda guess: gaze_deg(guess) + sitting.unseen, prior, viewed)
    if doubt := implausibility(model.network, model.usual, flat.reshape(2, -1), sitting.seen):
        raise UndeterminedError(doubt, fix="check the screen's place, and the pictures' size")
    return sitting.record(flat.reshape(2, -1), [], person)


def _shown(
    source: MapSource | Mapping[Path, np.ndarray],
    name: Path,
    width_deg: float,
    screen_deg: FloatArray,
) -> tuple[np.ndarray, FloatArray]:
    """A picture's map, and its size in degrees. With no width, it is as large as fits."""
    if isinstance(source, MapSource):
        size_deg = _size_deg(name, image_size_px(name), width_deg, screen_deg)
        return source.density(name, float(size_deg.max())), size_deg
    if name not in source:
        raise InputError(f"maps: has none for the stimulus {name}")
    size_px = image_size_px(name) if name.is_file() else None
    weights = check_map(np.asarray(source[name], float), name, size_px)
    return weights, _size_deg(name, size_px or weights.shape[::-1], width_deg, screen_deg)


def _size_deg(
    name: Path, size_px: ArrayLike, width_deg: float, screen_deg: FloatArray
) -> FloatArray:
    shape = np.asarray(size_px, float)
    size_deg = shape * ((screen_deg / shape).min() if np.isnan(width_deg) else width_deg / shape[0])
    if not PICTURE_DEG[0] < size_deg.max() < PICTURE_DEG[1]:
        raise InputError(
            f"{name} would be {size_deg.max():.3g}° across; give the screen and any widths in mm"
        )
    return size_deg
