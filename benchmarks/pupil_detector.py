"""How Pupil Labs' 2D detector fares on a rendered dataset with dark pupils.

    pip install pupil-detectors pandas opencv-python-headless
    python benchmarks/pupil_detector.py DATASET

It reads only the dataset's files, so it can run in an environment of its own.
"""

import sys
from pathlib import Path

import cv2
import numpy as np
import pandas as pd
from pupil_detectors import Detector2D

CROP_PX = np.array([192, 128])
CONFIDENT = 0.6  # Pupil Labs' own threshold
SETTINGS = {"pupil_size_min": 8, "pupil_size_max": 60}


def main(folder: Path) -> None:
    results = []
    for _, row in pd.read_csv(folder / "labels.csv").iterrows():
        image = cv2.imread(str(folder / row["image"]), cv2.IMREAD_GRAYSCALE)
        mask = cv2.imread(str(folder / row["mask"]), cv2.IMREAD_GRAYSCALE)
        for side in ("left", "right"):
            outline = row.filter(like=f"{side}_pupil_outline").to_numpy(np.float32).reshape(-1, 2)
            centre, axes, _ = cv2.fitEllipse(outline)
            columns, rows = outline.round().astype(int).T
            detection = row.filter(like=f"{side}_detection").to_numpy(float)
            x, y = corner = np.maximum(detection - CROP_PX / 2, 0).astype(int)
            crop = image[y : y + CROP_PX[1], x : x + CROP_PX[0]].copy()
            found = Detector2D(SETTINGS).detect(crop)
            results.append(
                {
                    "pupil": "clear of the lids"
                    if mask[rows, columns].min() > 1
                    else "cut by a lid",
                    "confident": found["confidence"] >= CONFIDENT,
                    "centre_px": np.linalg.norm(found["ellipse"]["center"] + corner - centre),
                    "diameter_px": found["diameter"] - max(axes),
                }
            )
    for kind, eyes in pd.DataFrame(results).groupby("pupil"):
        sure = eyes[eyes["confident"]]
        print(
            f"{kind}: {len(eyes)} eyes, {len(sure) / len(eyes):.0%} found; centre error median "
            f"{sure['centre_px'].median():.2f} px, 95th percentile "
            f"{sure['centre_px'].quantile(0.95):.2f} px; "
            f"diameter {sure['diameter_px'].median():+.2f} px"
        )


if __name__ == "__main__":
    main(Path(sys.argv[1]))
