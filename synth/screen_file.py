"""`screen.toml`: where a dataset's screen stood, in the room or in camera coordinates."""

from dataclasses import replace
from pathlib import Path
from typing import Annotated, Self

import numpy as np
from pydantic import Field, model_validator

from gazerig.common.errors import InputError
from gazerig.common.settings import Number, Settings, read_toml
from gazerig.geometry import Screen, angle_between_deg
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.scene.sections import Angle, Display, Rig, Roll, ScreenPixels
from gazerig.synth.scene.stored import SCREEN, current_screen

MOST_OFF_SCREEN = 0.1
Vector = tuple[Number, Number, Number]


class InCamera(Settings):
    corner_mm: Vector
    across_mm: Vector
    down_mm: Vector
    size_px: tuple[ScreenPixels, ScreenPixels]

    @model_validator(mode="after")
    def _check_edges(self) -> Self:
        across_mm, down_mm = np.array([self.across_mm, self.down_mm])
        if min(norm(across_mm), norm(down_mm)) < 20:
            raise InputError("an edge is under 20 mm; give millimetres", key="across_mm, down_mm")
        if abs(angle_between_deg(across_mm, down_mm) - 90) > 3:
            raise InputError(
                "give the two edges, which are at right angles", key="across_mm, down_mm"
            )
        if np.cross(across_mm, down_mm)[2] > 0:
            raise InputError(
                "the screen faces away; the viewer's right is the camera's -x", key="across_mm"
            )
        return self


class InRoom(Display):
    """A scene's `screen` keys. The tilt has no default, as few cameras are level."""

    size_px: tuple[ScreenPixels, ScreenPixels]
    size_mm: tuple[Annotated[Number, Field(ge=20)], Annotated[Number, Field(ge=20)]]
    centre_mm: Vector
    camera_pitch_deg: Angle
    camera_yaw_deg: Angle = 0
    camera_roll_deg: Roll = 0

    @property
    def screen(self) -> Screen:
        rig = Rig(
            camera_yaw_deg=self.camera_yaw_deg,
            camera_pitch_deg=self.camera_pitch_deg,
            camera_roll_deg=self.camera_roll_deg,
        )
        return replace(self.in_camera(rig), size_px=self.size_px)


def check_screen(screen: Screen) -> None:
    edges = {name: np.ravel(getattr(screen, name)).tolist() for name in InCamera.model_fields}
    InCamera.parse(edges | {"size_px": [16, 16]}, "screen: ")


def read_screen(path: str | Path) -> Screen:
    """From the file, or from a folder that holds one."""
    path = Path(path, SCREEN) if Path(path).is_dir() else Path(path)
    if not path.is_file():
        raise InputError(
            f"{path}: is missing; add it, with size_px, size_mm, centre_mm and camera_pitch_deg"
        )
    table = read_toml(path.resolve(), path, "screen")
    if "corner_mm" in table:
        return Screen(**InCamera.parse(table, f"{path}: ").model_dump())
    return InRoom.parse(current_screen(table, path), f"{path}: ").screen


def targets_on(screen: Screen, targets_px: FloatArray, source: Path) -> FloatArray:
    """(frames, 3) In camera coordinates, from pixels counted from the screen's top left."""
    known_px = targets_px[np.isfinite(targets_px).all(axis=1)]
    off_screen = np.abs(known_px / screen.size_px - 0.5) > 0.5 + MOST_OFF_SCREEN
    if len(known_px) and (off_screen.any() or known_px.max() <= 1):
        width, height = screen.size_px
        raise InputError(
            f"{source}: the targets do not fit the screen's {width}×{height} px; "
            "give pixels from its top left"
        )
    return screen.point_mm(targets_px)
