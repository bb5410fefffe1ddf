"""The tracker, with calibration from free viewing."""

from collections.abc import Iterable, Mapping, Sequence
from pathlib import Path

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazerig.geometry import Screen
from gazerig.geometry.vectors import norm
from gazerig.implicit.adapters import network_adapter
from gazerig.implicit.fitting import Angles, fit_implicitly
from gazerig.implicit.maps.sources import MapSource, check_map
from gazerig.implicit.viewed import Viewed
from gazerig.synth import InputError
from gazerig.synth.images import image_size_px
from gazerig.synth.recordings import Recordings
from gazerig.synth.screen_file import read_screen
from gazerig.train3d import tracker
from gazerig.train3d.calibration_file import PersonalCalibration
from gazerig.train3d.frames import CaptureLike

MOST_PICTURES = 1000
PICTURE_DEG = (3, 120)


class Tracker(tracker.Tracker):
    def calibrate_implicitly(
        self,
        captures: Iterable[CaptureLike],
        stimuli: Sequence[str | Path],
        screen: Screen,
        maps: str | Path | Mapping[str | Path, np.ndarray] = "gbvs",
        widths_mm: ArrayLike | None = None,
    ) -> PersonalCalibration:
        """Fit one person who looked freely at pictures, and use the result from now on.

        `stimuli` names each frame's picture, and the frames are in the order of time. A picture is
        in the middle of the screen, as large as fits, or else as wide as `widths_mm`. `maps` is a
        fixation model's file, a folder of maps, a baseline's name, or an array for each stimulus.
        """
        picture, names = pd.factorize(np.array(list(stimuli), object))
        if len(names) > MOST_PICTURES or (picture < 0).any():
            raise InputError(
                f"stimuli: name one for each frame, and at most {MOST_PICTURES:,} in all"
            )
        frames, dropped = self._encode(captures, len(picture), "stimuli")
        middle_mm = screen.corner_mm + (screen.across_mm + screen.down_mm) / 2
        angles = Angles(screen, float(np.median(norm(frames.rough_origin_mm - middle_mm))))
        screen_deg = norm(np.array([screen.across_mm, screen.down_mm])) / angles.mm_per_deg
        given_deg = np.broadcast_to(np.asarray(widths_mm, float), picture.shape) / angles.mm_per_deg
        if pd.Series(given_deg).groupby(picture).nunique().max() > 1:
            raise InputError("a stimulus has two widths; show each at one size")
        widths_deg = given_deg[np.unique(picture, return_index=True)[1]]

        source = maps if isinstance(maps, Mapping) else MapSource.open(maps)
        densities, sizes_deg = [], []
        for name, width_deg in zip(names, widths_deg, strict=True):
            if isinstance(source, Mapping) and name not in source:
                raise InputError(f"maps: has none for the stimulus {name}")
            given = (
                check_map(np.asarray(source[name], float), name)
                if isinstance(source, Mapping)
                else None
            )
            shape = np.array(image_size_px(Path(name)) if given is None else given.shape[::-1])
            size_deg = shape * (
                (screen_deg / shape).min() if np.isnan(width_deg) else width_deg / shape[0]
            )
            if not PICTURE_DEG[0] < size_deg.max() < PICTURE_DEG[1]:
                raise InputError(
                    f"{name} would be {size_deg.max():.3g}° across; "
                    "give the screen and any widths in mm"
                )
            sizes_deg.append(size_deg)
            densities.append(
                source.density(name, size_deg.max()) if isinstance(source, MapSource) else given
            )

        viewed = Viewed.of(densities, np.array(sizes_deg), np.delete(picture, list(dropped)))  # type: ignore[arg-type]
        parameters = fit_implicitly(*network_adapter(frames, angles), viewed)
        self.calibration = PersonalCalibration(
            model=self.model_id,
            parameters=parameters.reshape(2, -1).tolist(),
            residuals=[],
            dropped=dropped,
        )
        return self.calibration

    def calibrate_from_viewing(
        self, recordings: Recordings, maps: str | Path
    ) -> PersonalCalibration:
        """For a dataset with the column `stimulus`. Rows where that is empty are not used."""
        recordings.require(["stimulus"])
        shown = recordings.rows(rows := np.flatnonzero(recordings.table["stimulus"] != ""))
        stimuli, screen = list(map(shown.path, shown.table["stimulus"])), read_screen(shown.folder)
        widths_mm = shown.table.get("stimulus_width_mm")
        fitted = self.calibrate_implicitly(shown.captures(), stimuli, screen, maps, widths_mm)
        dropped = {int(rows[row]): reason for row, reason in fitted.dropped.items()}
        self.calibration = fitted.model_copy(update={"dropped": dropped})
        return self.calibration
