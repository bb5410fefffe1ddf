"""How well maps predict fixations, by the MIT/Tübingen saliency benchmark's definitions."""

from collections.abc import Callable, Iterable, Iterator, Mapping

import numpy as np
import pandas as pd

from gazerig.common.images import image_size_px
from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.maps.grids import FIXATION_SD_DEG, fixation_density
from gazerig.implicit.maps.sources import MapSource
from gazerig.implicit.viewings import Viewings

OBSERVERS = "other observers"
KL_FLOOR = 2.2204e-16


def scores(density: FloatArray, points_px: FloatArray, sd_px: float) -> dict[str, float]:
    """AUC takes every pixel as a negative. CC and KL are against the blurred fixations."""
    density = density.astype(float)
    height, width = density.shape
    columns, rows = np.clip(np.floor(points_px + 0.5), 0, (width - 1, height - 1)).astype(int).T
    fixated, ordered = density[rows, columns], np.sort(density, axis=None)
    ranks = sum(np.searchsorted(ordered, fixated, side) for side in ("left", "right")) / 2
    true = fixation_density(points_px, (width, height), sd_px).astype(float)
    spread = density.std() if np.ptp(density) else np.inf
    return {
        "AUC": float(np.mean(ranks) / density.size),
        "NSS": float((fixated.mean() - density.mean()) / spread),
        "CC": float(((density - density.mean()) * true).mean() / (spread * true.std())),
        "KL": float((true * np.log(KL_FLOOR + true / (density + KL_FLOOR))).sum()),
    }


def score_sources(
    viewings: Viewings,
    sources: Mapping[str, MapSource],
    names: Iterable[str],
    on_progress: Callable[[int], None] = lambda pictures: None,
) -> pd.DataFrame:
    """The mean over pictures for each source, and for the other observers as the ceiling."""
    rows, sd_px = [], FIXATION_SD_DEG * viewings.px_per_deg
    for count, name in enumerate((name for name in names if len(viewings.of(name))), 1):
        path = viewings.images[name]
        side_deg = max(image_size_px(path)) / viewings.px_per_deg
        for label, source in sources.items():
            rows.append(
                {"maps": label}
                | scores(source.density(path, side_deg), viewings.points_px(name), sd_px)
            )
        rows += [{"maps": OBSERVERS} | each for each in _ceiling(viewings, name, sd_px)]
        on_progress(count)
    return pd.DataFrame(rows).groupby("maps", sort=False).mean()


def _ceiling(viewings: Viewings, name: str, sd_px: float) -> Iterator[dict[str, float]]:
    """Half of the observers predict the other half, each way. So it is a little low."""
    if (
        not viewings.has_scanpaths
        or (order := pd.factorize(viewings.of(name)["observer"])[0]).max() < 1
    ):
        return
    points_px, size_px = viewings.points_px(name), image_size_px(viewings.images[name])
    for half in (order % 2 == 0, order % 2 == 1):
        density = fixation_density(points_px[~half], size_px, sd_px)
        yield scores(0.99 * density + 0.01 / density.size, points_px[half], sd_px)
