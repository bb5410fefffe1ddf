"""A contact sheet with the labels overlaid, above a picture of the rig."""

from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any, Self

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure, SubFigure
from matplotlib.lines import Line2D

from gazerig.common.errors import InputError
from gazerig.common.figures import encode_figure
from gazerig.common.folders import write_whole
from gazerig.common.images import image_size_px, read_image, to_grey
from gazerig.geometry import Screen
from gazerig.geometry.normalisation import MEAN_INTEROCULAR_MM
from gazerig.synth.preview.rig import draw_rig
from gazerig.synth.recordings import DETECTIONS, SIDES, Recordings
from gazerig.synth.recordings.columns import label_table, read_points
from gazerig.synth.recordings.frame_checks import (
    SWAPPED,
    SWAPPED_FIX,
    check_eye_points,
    check_framing,
    is_turned,
)
from gazerig.synth.render import label_frames, render_frames
from gazerig.synth.scene import Scene

STAMP = "gazerig preview"
FRAMES_SHOWN = 6
RIG_SAMPLES = 240
WIDTH_INCHES = 14
EYE_HALF_WIDTH = 0.3  # of the interocular distance

OUTLINE = {"linewidth": 0.8, "alpha": 0.9}
POINT = {"linestyle": "", "markersize": 7, "markeredgewidth": 0.9, "fillstyle": "none"}
OVERLAYS: dict[str, dict[str, Any]] = {
    "lid_outline": {"color": "#00e0a0", **OUTLINE},
    "iris_outline": {"color": "#40b4ff", **OUTLINE},
    "pupil_outline": {"color": "#ff70d0", **OUTLINE},
    "pupil": {"color": "#ff70d0", "marker": "+", **POINT},
    "iris": {"color": "#40b4ff", "marker": ".", **POINT, "markersize": 3},
    "glint": {"color": "#ffb000", "marker": "o", **POINT},
    "detection": {"color": "#ff4020", "marker": "x", **POINT},
}


@dataclass(frozen=True)
class Preview:
    images: list[np.ndarray]
    shown: pd.DataFrame
    """The labels of those images, indexed by sample."""
    sampled: pd.DataFrame
    """The labels of many more, for the picture of the rig."""
    scene: Scene | None
    notes: tuple[str, ...] = ()
    screen: Screen | None = None

    @classmethod
    def of_scene(cls, scene: Scene, seed: int = 0) -> Self:
        def table(indices: np.ndarray) -> pd.DataFrame:
            labels = label_frames(scene, indices, seed)
            return label_table(labels, scene.targets.shared).set_index(indices)

        # A new person in each, at a new place in the round of targets.
        indices = np.arange(FRAMES_SHOWN) * (scene.people.frames_each + 1)
        images = list(render_frames(scene, indices, seed).images)
        return cls(images, table(indices), table(np.arange(RIG_SAMPLES)), scene)

    @classmethod
    def of_dataset(cls, folder: Path) -> Self:
        recordings = Recordings.open(folder, outlines=True)
        recordings.require(DETECTIONS)
        numbers = _spread(len(recordings), RIG_SAMPLES)
        sampled, notes = recordings.rows(numbers), _faults(recordings, numbers)
        images: dict[int, np.ndarray] = {}
        table = sampled.table.set_index(numbers)
        if "left_cornea_centre_x_mm" not in table:
            table = pd.concat([table, _rough_eyes(sampled).set_index(numbers)], axis=1)
        points = [
            f"{side}_detection_{a}_px" for side in np.take(SIDES, recordings.sides) for a in "xy"
        ]
        table = table.dropna(subset=points)
        for number in dict.fromkeys(
            [*table.index[_spread(len(table), FRAMES_SHOWN)], *table.index]
        ):
            with suppress(InputError):
                if len(images) < FRAMES_SHOWN:
                    image = read_image(recordings.path(table["image"][number]))
                    images[number] = image if image.dtype == np.uint8 else to_grey(image)
        if not images:
            raise InputError(f"no frame can be shown; {notes[0]}")
        return cls(
            list(images.values()),
            table.loc[list(images)],
            table,
            recordings.scene,
            notes,
            recordings.screen,
        )

    def save(self, path: str | Path) -> None:
        height, width = self.images[0].shape[:2]
        eyes = len(self.scene.headset.sides) if self.scene else 2
        columns = 2 if width > 2 * height else 3
        rows = -(-len(self.images) // columns)
        cell_inches = WIDTH_INCHES / columns * (min(height / width, 1) + 0.28 * (3 - eyes)) + 0.25
        heights = [rows * cell_inches + 0.4, 4.6]
        figure = Figure((WIDTH_INCHES, sum(heights)), layout="constrained")
        sheet, rig = figure.subfigures(2, 1, squeeze=False, height_ratios=heights).flat
        for number, cell in enumerate(sheet.subfigures(rows, columns, squeeze=False).flat):
            if number < len(self.images):
                _draw_frame(cell, self.images[number], self.shown.iloc[[number]])
        handles = [
            Line2D([], [], label=name.replace("_", " "), **style)
            for name, style in OVERLAYS.items()
            if read_points(self.shown, f"left_{name}", "_px").size
        ]
        sheet.legend(handles=handles, loc="outside lower center", ncols=len(handles), frameon=False)
        draw_rig(rig, self.sampled, self.scene, self.screen)
        (png,) = encode_figure(
            figure, "png", dpi=110, metadata={"Software": STAMP}, pil_kwargs={"compress_level": 2}
        )
        write_whole(Path(path), png)


def _spread(count: int, most: int) -> np.ndarray:
    return np.unique(np.linspace(0, count - 1, min(most, count)).round().astype(int))


def _faults(recordings: Recordings, rows: np.ndarray) -> tuple[str, ...]:
    """The first of each kind that other commands would stop at, or leave frames out for."""
    faults: dict[str, str] = {}
    if len(recordings.sides) < 2:  # these checks are of a pair of eyes
        return ()
    for row, (path, points_px, camera) in zip(rows, recordings.rows(rows).captures(), strict=True):
        try:
            points = check_eye_points(points_px)
            check_framing(image_size_px(Path(str(path))), points, camera)
            if is_turned(points):
                raise InputError(
                    f"unless the camera is on its side or upside down, {SWAPPED}", fix=SWAPPED_FIX
                )
        except InputError as error:
            faults.setdefault(error.problem, f"{recordings.line(row)}: {error}")
    try:
        if recordings.table.filter(like="target_").size:
            recordings.targets_mm()
    except InputError as error:
        faults["targets"] = str(error)
    return tuple(faults.values())


def _rough_eyes(recordings: Recordings) -> pd.DataFrame:
    """Where the eyes would be if they were 63 mm apart, for recordings that do not say."""
    rays = np.array([camera.unproject(np.asarray(at)) for _, at, camera in recordings.captures()])
    apart = np.linalg.norm(rays[:, 0] - rays[:, 1], axis=-1)
    eyes_mm = rays * (MEAN_INTEROCULAR_MM / np.where(apart > 0, apart, np.nan))[:, None, None]
    names = [f"{side}_cornea_centre_{axis}_mm" for side in SIDES for axis in "xyz"]
    return pd.DataFrame(eyes_mm.reshape(-1, 6), columns=names)


def _draw_frame(cell: SubFigure, image: np.ndarray, row: pd.DataFrame) -> None:
    """The bare frame, and under it each eye enlarged with its labels."""
    shape = min(image.shape[0] / image.shape[1], 1)
    eyes_px = {side: read_points(row, f"{side}_detection", "_px")[0, 0] for side in SIDES}
    eyes_px = {side: at for side, at in eyes_px.items() if np.isfinite(at).all()}
    # A headset's one eye fills its frame already.
    reach_px, below = 0.3 * image.shape[1], 0.54
    if len(eyes_px) == 2:
        reach_px, below = EYE_HALF_WIDTH * np.linalg.norm(eyes_px["left"] - eyes_px["right"]), 0.27
    layout: list[Any] = [["frame"] * len(eyes_px), list(eyes_px)[::-1]]
    axes = cell.subplot_mosaic(layout, height_ratios=[shape, below])
    for each in axes.values():
        each.imshow(image, cmap="gray", vmin=0, vmax=255, interpolation="antialiased")
        each.set_axis_off()
    axes["frame"].set_title(f"sample {row.index[0]}", fontsize=9, loc="left", pad=3)
    for side, (x, y) in eyes_px.items():
        _overlay(axes[side], row, side)
        axes[side].text(0.02, 0.04, side, color="white", fontsize=8, transform=axes[side].transAxes)
        axes[side].set(
            xlim=(x - reach_px, x + reach_px), ylim=(y + 0.54 * reach_px, y - 0.54 * reach_px)
        )


def _overlay(axes: Axes, row: pd.DataFrame, side: str) -> None:
    for name, style in OVERLAYS.items():
        points_px = read_points(row, f"{side}_{name}", "_px")[0]
        axes.plot(*np.concatenate([points_px, points_px[:1]]).T, **style)
