"""Reading a dataset folder: rendered, or a user's own recordings in the same layout."""

from collections.abc import Iterator
from dataclasses import dataclass
from pathlib import Path
from typing import Self

import cv2
import numpy as np
import pandas as pd

from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray
from gazerig.synth import InputError
from gazerig.synth.dataset import CAMERA, FORMAT, KIND, LABELS, read_image
from gazerig.synth.folders import MARKER, check_format
from gazerig.synth.table import SIDES
from gazerig.train3d.frames import Capture, check_targets

INTRINSICS = ["fx_px", "fy_px", "cx_px", "cy_px"]
MOST_OFF_CENTRE = 0.12  # of the frame


@dataclass(frozen=True)
class Recordings:
    folder: Path
    table: pd.DataFrame

    @classmethod
    def open(cls, folder: str | Path) -> Self:
        folder = Path(folder)
        if not (folder / LABELS).is_file():
            raise InputError(f"{folder}: not a dataset, as it has no {LABELS}")
        if (folder / MARKER).exists():
            check_format(folder, KIND, FORMAT)
        try:
            table = pd.read_csv(
                folder / LABELS,
                usecols=lambda name: "_outline" not in name,
                converters={"image": str.strip, "person": str.strip},
                skipinitialspace=True,
                index_col=False,
            )
        except ValueError as error:
            raise InputError(f"{folder / LABELS}: not a UTF-8 CSV file ({error})") from None
        recordings = cls(folder, table)
        recordings._require(["image"])
        table["image"] = table["image"].fillna("")
        table = table[table["image"].ne("") | table.select_dtypes("number").notna().any(axis=1)]
        if table.empty:
            raise InputError(f"{folder / LABELS}: has no rows")
        return cls(folder, table)

    @property
    def people(self) -> pd.Series:
        self._require(["person"])
        return self.table["person"]

    def of_person(self, person: str | None) -> "Recordings":
        """With None, the only person that there is."""
        if person is None and "person" not in self.table:
            return self
        names = list(self.people.unique())
        if person not in names and (person is not None or len(names) > 1):
            listed = ", ".join(names[:8]) + ", ..." * (len(names) > 8)
            raise InputError(f"--person: a calibration is for one person; name one of: {listed}")
        return Recordings(self.folder, self.table[self.people == (person or names[0])])

    def captures(self) -> Iterator[Capture]:
        intrinsics = self._numbers(INTRINSICS)
        if len(
            unusable := np.flatnonzero(
                ~(np.isfinite(intrinsics).all(1) & (intrinsics[:, :2] > 0).all(1))
            )
        ):
            raise InputError(
                f"{self._line(unusable[0])}: {', '.join(INTRINSICS)} must all be given"
            )
        distortion, size_px = self._lens(intrinsics)
        rows = zip(self.table["image"], self.eye_points_px("detection"), intrinsics, strict=True)
        for name, points_px, numbers in rows:
            yield Capture(
                self._image(name), points_px, Camera(numbers[:2], numbers[2:], distortion, size_px)
            )

    def eye_points_px(self, stem: str) -> FloatArray:
        names = [f"{side}_{stem}_{axis}_px" for side in SIDES for axis in "xy"]
        return self._numbers(names).reshape(-1, 2, 2)

    def targets_mm(self) -> FloatArray:
        sides = [f"{side}_" for side in SIDES] if "left_target_x_mm" in self.table else ["", ""]
        names = [f"{side}target_{axis}_mm" for side in sides for axis in "xyz"]
        return check_targets(self._numbers(names).reshape(-1, 2, 3))

    def _numbers(self, names: list[str]) -> FloatArray:
        self._require(names)
        cells = self.table[names]
        numbers = cells.apply(pd.to_numeric, errors="coerce").to_numpy(float)
        if len(wrong := np.argwhere(np.isnan(numbers) & cells.notna().to_numpy())):
            row, column = wrong[0]
            raise InputError(
                f"{self._line(row)}: {names[column]} is {cells.iloc[row, column]!r}, "
                "not a number such as 12.5"
            )
        return numbers

    def _require(self, names: list[str]) -> None:
        if missing := [name for name in names if name not in self.table]:
            raise InputError(
                f"{self.folder / LABELS}: has no column {missing[0]}; "
                "add it, or check that the first line names the columns exactly, between commas"
            )

    def _line(self, row: int) -> str:
        return f"{self.folder / LABELS}, the row of {self.table['image'].iloc[row]}"

    def _lens(self, intrinsics: FloatArray) -> tuple[FloatArray, tuple[int, int] | None]:
        """The distortion, and the frames' size if it can be known."""
        if others := [path for path in self.folder.glob("camera.*") if path.name != CAMERA]:
            raise InputError(
                f"{others[0]}: only OpenCV's {CAMERA} is read; save the camera as that"
            )
        path = self.folder / CAMERA
        distortion, size_px = _read_camera(path) if path.exists() else (np.zeros(0), None)
        is_one_camera = len(intrinsics) > 1 and (intrinsics == intrinsics[0]).all()
        if size_px is None and is_one_camera:
            size_px = self._plausible_size(intrinsics[0, 2:])
        return distortion, size_px

    def _plausible_size(self, centre_px: FloatArray) -> tuple[int, int] | None:
        """The first readable image's. If it was resized, the principal point is far off centre."""
        for name in self.table["image"]:
            try:
                height, width = read_image(self._image(name)).shape[:2]
            except InputError:
                continue
            if np.abs(centre_px / (width, height) - 0.5).max() > MOST_OFF_CENTRE:
                raise InputError(
                    f"{self.folder / LABELS}: cx_px and cy_px are far from the middle of the "
                    f"{width}×{height} frames; if those were resized, scale the camera and the eye "
                    f"points too, and if not, give image_width and image_height in {CAMERA}"
                )
            return width, height
        return None

    def _image(self, name: str) -> Path:
        return self.folder / name.replace("\\", "/")


def _read_camera(path: Path) -> tuple[FloatArray, tuple[int, int] | None]:
    try:
        flags = cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY
        storage = cv2.FileStorage(path.read_text("utf-8-sig"), flags)
        width, height = (
            int(storage.getNode(f"image_{side}").real()) for side in ("width", "height")
        )
        node = storage.getNode("distortion_coefficients")
        # Any other key might be the distortion under another name.
        if node.empty() and set(storage.root().keys()) - {"image_width", "image_height"}:
            raise ValueError(path)
        listed = node.mat() if node.isMap() else [node.at(i).real() for i in range(node.size())]
        distortion = Camera(1, (0, 0), listed).distortion
    except (cv2.error, SystemError, ValueError):
        raise InputError(
            f"{path}: write the line %YAML:1.0, then image_width, image_height and "
            "distortion_coefficients: [k1, k2, p1, p2, k3]"
        ) from None
    return distortion, (width, height) if width and height else None
