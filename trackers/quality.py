"""Accuracy and precision as eye-tracking researchers report them: for each target and eye."""

import numpy as np
import pandas as pd

OFFSETS = [f"offset_{axis}_deg" for axis in "xyz"]
"""From the true direction to the reported one, as a short vector."""
LEAST_FRAMES = 3


def with_quality(errors: pd.DataFrame) -> pd.DataFrame:
    """Each row gets the figures of its person's eye on its target, in place of its offsets."""
    rest, kept = errors.drop(columns=[*OFFSETS, "target_key"]), errors.dropna(subset=OFFSETS)
    visit = kept.groupby(["person", "eye", "target_key"]).ngroup()
    kept = kept[visit.map(visit.value_counts()) >= LEAST_FRAMES]
    if kept.empty:
        return rest
    offsets = kept[OFFSETS].groupby(visit)
    steps_deg2 = (offsets.diff() ** 2).sum(axis=1, min_count=1)
    return rest.assign(
        accuracy_deg=np.sqrt((offsets.transform("mean") ** 2).sum(axis=1)),
        precision_rms_deg=np.sqrt(steps_deg2.groupby(visit).transform("mean")),
        precision_sd_deg=np.sqrt(offsets.transform("var", ddof=0).sum(axis=1)),
    )
