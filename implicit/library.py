"""The pictures and maps that a study's viewing calls for. What is made is kept for reuse."""

import os
from pathlib import Path

import numpy as np
from filelock import FileLock

from gazerig.common.digests import digest_of, files_digest, remembered
from gazerig.common.errors import InputError
from gazerig.common.images import image_size_px
from gazerig.common.source_files import code_digest
from gazerig.implicit.config import OBSERVERS, TRAINED_MAPS, Viewing
from gazerig.implicit.generated import generate_viewings
from gazerig.implicit.maps.baselines import BASELINES
from gazerig.implicit.maps.grids import FIXATION_SD_DEG, as_density, fixation_density
from gazerig.implicit.maps.sources import MapSource
from gazerig.implicit.viewings import Viewings
from gazerig.train3d.config import Training

MAP_CELLS = (160, 160)


def cache_folder() -> Path:
    folder = Path(os.environ.get("GAZERIG_CACHE") or Path.home() / ".cache" / "gazerig")
    folder.mkdir(parents=True, exist_ok=True)
    return folder


def viewings_of(viewing: Viewing) -> Viewings:
    folder = Path(
        viewing.folder or cache_folder() / f"generated-{code_digest(generate_viewings.__module__)}"
    )
    if not viewing.folder:
        with FileLock(f"{folder}.lock"):
            if not (folder / "fixations.csv").exists():
                generate_viewings(folder)
    tables = (folder / "fixations.csv", *folder.glob("**/eye/fixations.mat"))
    return _open(folder, viewing.px_per_deg, *(t.stat().st_mtime_ns for t in tables if t.exists()))


@remembered()
def file_digests(viewing: Viewing) -> dict[str, str]:
    """Of what the settings name. This also checks them, with no slow work."""
    viewings = viewings_of(viewing)
    if not viewings.has_scanpaths:
        raise InputError(
            "viewing.folder: has no observers' scanpaths to replay; "
            "use OSIE, or add the column observer"
        )
    if len(viewings.test) < viewing.images:
        raise InputError(
            f"viewing.images: the folder has only {len(viewings.test)} test pictures; lower it"
        )
    digests = {"viewing.folder": viewings.digest}
    named = {"viewing.weights_file": viewing.weights_file if viewing.maps == "resnet" else None}
    if viewing.maps not in (*TRAINED_MAPS, *BASELINES, OBSERVERS):
        named["viewing.maps"] = viewing.maps
    for key, path in ((key, Path(name)) for key, name in named.items() if name):
        if not path.exists():
            builtin = ", ".join((*TRAINED_MAPS, *BASELINES, OBSERVERS))
            kinds = f", nor one of: {builtin}" if key == "viewing.maps" else ""
            raise InputError(f"{key}: {path} is no file or folder{kinds}")
        files = sorted(filter(Path.is_file, path.iterdir())) if path.is_dir() else [path]
        names = (file.name for file in files if file != path)  # they say which picture a map is of
        digests[key] = digest_of(files_digest(files), *names)
    return digests


def density(viewing: Viewing, picture: str, observer: str) -> np.ndarray:
    """The map that calibration gets, for a picture whose scanpath is this observer's."""
    if viewing.maps != OBSERVERS:
        return _predicted(
            Viewing(
                **viewing.model_dump(include={"folder", "px_per_deg", "maps", "weights_file"}),
                images=1,
            ),
            picture,
        )
    viewings = viewings_of(viewing)
    others_px = viewings.points_px(picture)[viewings.of(picture)["observer"] != observer]
    size_px, sd_px = image_size_px(viewings.images[picture]), FIXATION_SD_DEG * viewings.px_per_deg
    return fixation_density(others_px, size_px, sd_px, MAP_CELLS)


@remembered(4)
def _open(folder: Path, px_per_deg: float | None, *version: int) -> Viewings:
    return Viewings.open(folder, px_per_deg)


@remembered(2000)
def _predicted(viewing: Viewing, picture: str) -> np.ndarray:
    viewings, source = viewings_of(viewing), _source(viewing)
    if viewings.picture_digest(picture) in source.trained_on:
        raise InputError(
            f"viewing.maps: the model was trained on {picture}, which is replayed; "
            "train it on others"
        )
    path = viewings.images[picture]
    return as_density(
        source.density(path, max(image_size_px(path)) / viewings.px_per_deg), MAP_CELLS
    )


@remembered(8)
def _source(viewing: Viewing) -> MapSource:
    return MapSource.open(ready_maps(viewing, Training()))


def ready_maps(viewing: Viewing, training: Training) -> str | Path:
    """What `MapSource` opens. A model that is not there yet is trained on `training`'s device."""
    if viewing.maps not in TRAINED_MAPS:
        return viewing.maps
    from gazerig.implicit.maps.model import FixationModel

    made_of = digest_of(code_digest(FixationModel.__module__), *file_digests(viewing).values())
    path = cache_folder() / f"{viewing.maps}-{made_of}.safetensors"
    with FileLock(f"{path}.lock"):
        if not path.exists():
            viewings, weights = viewings_of(viewing), viewing.weights_file
            FixationModel.train(viewings, viewing.maps, weights, training=training).save(path)
    return path
