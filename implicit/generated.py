"""Made-up pictures and viewers, for a study that is given no real ones.

The viewers look at the objects, the more so the larger, bolder and more central they are. That is
far easier to predict than real people are.
"""

from pathlib import Path

import cv2
import numpy as np
import pandas as pd

from gazerig.common.csv_file import to_csv
from gazerig.common.folders import write_whole

PICTURES, OBSERVERS, FIXATIONS = 180, 15, 10
SIZE_PX = np.array([400, 300])
STRAY_SHARE = 0.2


def generate_viewings(folder: Path) -> None:
    rng, rows = np.random.default_rng(0), []
    reach = rng.normal(1, 0.15, OBSERVERS)  # some keep nearer the middle than others
    for number in range(PICTURES):
        picture = cv2.resize(
            rng.uniform(70, 180, (3, 4, 3)), SIZE_PX.tolist(), interpolation=cv2.INTER_CUBIC
        )
        picture = picture + cv2.GaussianBlur(
            40 * rng.standard_normal((SIZE_PX[1], SIZE_PX[0], 3)), (0, 0), 3
        )
        count = rng.integers(3, 9)
        places_px, radii_px = (
            rng.uniform(0.08, 0.92, (count, 2)) * SIZE_PX,
            rng.uniform(8, 26, count),
        )
        boldness = rng.uniform(0.3, 1, count)
        for (x, y), radius_px, bold in zip(places_px.astype(int), radii_px, boldness, strict=True):
            colour = (1 - bold) * picture[y, x] + bold * 255 * rng.permutation([0, 1, rng.random()])
            corners = rng.uniform(0, 2 * np.pi) + np.linspace(0, 2 * np.pi, rng.integers(4, 12))
            outline = (x, y) + radius_px * np.stack([np.cos(corners), np.sin(corners)], axis=1)
            cv2.fillPoly(picture, [outline.astype(np.int32)], colour.tolist())
        name = f"{number:04d}.jpg"
        write_whole(
            folder / "stimuli" / name,
            cv2.imencode(".jpg", picture.clip(0, 255).astype(np.uint8))[1].tobytes(),
            sync=False,
        )

        for observer in range(OBSERVERS):
            off_centre = ((places_px / SIZE_PX - 0.5) ** 2).sum(axis=1) / (
                0.35 * reach[observer]
            ) ** 2
            pull = boldness * np.sqrt(radii_px) * np.exp(-off_centre / 2)
            chosen = rng.choice(count, FIXATIONS, p=pull / pull.sum())
            points_px = rng.normal(places_px[chosen], 4 + 0.3 * radii_px[chosen, None])
            strays = rng.random(FIXATIONS) < STRAY_SHARE
            points_px[strays] = rng.normal(0.5, 0.2, (strays.sum(), 2)) * SIZE_PX
            points_px[0] = rng.normal(SIZE_PX / 2, 6)
            durations_ms = rng.gamma(6, 40, FIXATIONS)
            rows += [
                (name, observer, *point, ms)
                for point, ms in zip(points_px.clip(0, SIZE_PX - 1), durations_ms, strict=True)
            ]
    table = pd.DataFrame(rows, columns=["image", "observer", "x", "y", "duration_ms"])
    write_whole(folder / "fixations.csv", to_csv(table, "%.1f"))
