"""The rig from the side and from above: camera, lights, heads, targets and rays."""

from collections.abc import Iterator
from dataclasses import replace
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import SubFigure
from matplotlib.patches import Ellipse

from gazerig.geometry import Screen
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.recordings import SIDES
from gazerig.synth.recordings.columns import read_points
from gazerig.synth.scene import Scene
from gazerig.synth.scene.placement import screen_corners_mm

RAYS_SHOWN = 14
HEAD_SIZE_MM = np.array([150, 230, 190])
HEAD_BEHIND_EYES_MM = np.array([0, 5, 75])
VIEWS = {"From the side": 1, "From above": 0}
STYLES: dict[str, dict[str, Any]] = {
    "camera": {"color": "black", "linestyle": "", "marker": "s", "markersize": 9, "zorder": 3},
    "lights": {"color": "#E69F00", "linestyle": "", "marker": "*", "markersize": 9, "zorder": 4},
    "field of view": {"color": "#999999", "linestyle": ":", "linewidth": 1},
    "screen": {"color": "#999999", "linewidth": 6, "zorder": 1},
    "eyes": {"color": "#333333", "linestyle": "", "marker": ".", "markersize": 2},
    "targets": {"color": "#D55E00", "linestyle": "", "marker": ".", "markersize": 3},
    "visual axes": {"color": "#0072B2", "linewidth": 0.5, "alpha": 0.6},
}


def draw_rig(
    figure: SubFigure, table: pd.DataFrame, scene: Scene | None, screen: Screen | None
) -> None:
    """In the room's frame, where a level head is level. Without a scene, in the camera's."""
    cam_from_room = scene.rig.cam_from_room if scene else np.eye(3)
    found = dict(_things(table, scene))
    if screen:
        corners_mm = screen_corners_mm(replace(screen, size_px=(1, 1)), 0)
        found["screen"] = np.vstack([corners_mm, corners_mm[:1]])
    if scene and scene.headset.eye:  # beside the far screen, the headset would be a dot
        found = {
            name: at for name, at in found.items() if name in ("camera", "lights", "field of view")
        }
        found["eyes"] = read_points(table, f"{scene.headset.eye}_pupil", "_mm")
    things = {name: points @ cam_from_room for name, points in found.items() if points.size}
    for axes, (title, axis) in zip(figure.subplots(1, 2), VIEWS.items(), strict=True):
        for name, points_mm in things.items():
            axes.plot(*points_mm.reshape(-1, 3).T[[2, axis]], label=name, **STYLES[name])
        if "eyes" in things and not (scene and scene.headset.eye):
            centre_mm = things["eyes"].mean(axis=(0, 1)) + HEAD_BEHIND_EYES_MM
            head = Ellipse((centre_mm[2], centre_mm[axis]), HEAD_SIZE_MM[2], HEAD_SIZE_MM[axis])
            axes.add_patch(head).set(color="#ead9cf", label="head, at its mean place")
        axes.set(
            title=f"{title}, in the room's axes" if scene else title,
            xlabel="z (mm)",
            ylabel=f"{'xy'[axis]} (mm)",
        )
        axes.set_aspect("equal", adjustable="datalim")
        axes.invert_yaxis()
        axes.spines[["top", "right"]].set_visible(False)
    handles, labels = axes.get_legend_handles_labels()
    figure.legend(handles, labels, loc="outside lower center", ncols=len(labels), frameon=False)


def _things(table: pd.DataFrame, scene: Scene | None) -> Iterator[tuple[str, FloatArray]]:
    """Points in camera coordinates. A NaN lifts the pen."""
    yield "camera", np.zeros(3)
    if scene:
        rig = scene.rig
        if rig.room_shares[0] < 1:
            yield "lights", np.array(rig.lights_mm, float)
        if not rig.follow_eyes:
            edges_px = rig.middle_px * np.array([[0, 1], [2, 1], [1, 0], [1, 2]])
            far_mm = rig.camera.unproject(edges_px) * scene.distances_mm[1]
            yield "field of view", np.stack([0 * far_mm, far_mm, np.nan * far_mm], axis=1)
        if scene.targets.use_screen:
            screen = scene.screen.in_camera(rig)
            corners_mm = np.stack([screen_corners_mm(screen, d) for d in scene.targets.depths_mm])
            yield "screen", np.hstack([corners_mm, corners_mm[:, :1], np.nan * corners_mm[:, :1]])

    eyes_mm, targets_mm = (
        np.hstack([read_points(table, f"(?:{side}_)?{name}", "_mm") for side in SIDES])
        for name in ("cornea_centre", "target")
    )
    yield from (("eyes", eyes_mm), ("targets", targets_mm))
    if eyes_mm.shape == targets_mm.shape:
        yield "visual axes", np.stack([eyes_mm, targets_mm, np.nan * eyes_mm], axis=2)[:RAYS_SHOWN]
