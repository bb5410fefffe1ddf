"""Reading a dataset folder: rendered, imported, or a user's own recordings in the same layout."""

import re
from collections.abc import Iterator
from dataclasses import dataclass, replace
from functools import cached_property
from pathlib import Path
from typing import NamedTuple, Self

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from gazerig.common.csv_file import read_table
from gazerig.common.digests import content_numbers, digest_of, files_digest
from gazerig.common.errors import InputError
from gazerig.common.folders import MARKER, check_format, read_json
from gazerig.common.images import image_size_px
from gazerig.common.words import listed
from gazerig.geometry import LEFT, RIGHT, Camera, Plane, Ray, Screen
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.recordings.frame_checks import MOST_OFF_CENTRE, check_targets, is_off_centre
from gazerig.synth.recordings.person_names import one_spelling, spelt_alike
from gazerig.synth.scene import Scene
from gazerig.synth.scene.camera_file import NO_CAMERA_FILE, find_camera_file, read_camera
from gazerig.synth.scene.camera_keys import CameraFile, UnnamedCameraError
from gazerig.synth.scene.stored import FORMAT, IMPORT_RECORD, KIND, RECIPE, SCENE, SCREEN
from gazerig.synth.screen_file import read_screen, targets_on

LABELS = "labels.csv"
SIDES = ("left", "right")
TEXT_COLUMNS = ["image", "glintless_image", "stimulus", "camera"]
TEXT_COLUMNS += ["person", "split", "session", "group", "target_id", "spectacles"]
INTRINSICS = ["fx_px", "fy_px", "cx_px", "cy_px"]
SCREEN_BOUNDS = [f"screen_{end}_{axis}_mm" for end in ("min", "max") for axis in "xy"]
DETECTIONS = [f"{side}_detection_{axis}_px" for side in SIDES for axis in "xy"]
TIMING = ["frame", "time_s"]


class Capture(NamedTuple):
    frame: np.ndarray | Path
    """uint8 or uint16, grey or colour; or an image file."""
    eye_points_px: ArrayLike | None
    """(2, 2) The centres of the lid openings: the subject's left eye, then the right. With None,
    a model's eye finder looks for them."""
    camera: Camera


@dataclass(frozen=True)
class Recordings:
    folder: Path
    table: pd.DataFrame
    """Indexed by the line of `labels.csv`."""

    @staticmethod
    def labels_path(folder: str | Path) -> Path:
        folder = Path(folder)
        if (folder / MARKER).exists():
            check_format(folder, KIND, FORMAT)
        if not (folder / LABELS).is_file():
            cut_short = "if a render or an import was cut short, run it again"
            fix = cut_short if (folder / MARKER).exists() else ""
            raise InputError(f"{folder}: not a dataset, as it has no {LABELS}", fix=fix)
        return folder / LABELS

    @classmethod
    def open(cls, folder: str | Path, outlines: bool = False) -> Self:
        def is_number(name: str) -> bool:
            has_unit = re.search(r"_(px|mm|deg|axis_[xyz])$", name)
            return bool(has_unit) and (outlines or "_outline" not in name)

        path = cls.labels_path(folder)
        read = cls(path.parent, read_table(path, "image", TEXT_COLUMNS + TIMING, is_number))
        if "target_x_px" not in read.table or "target_x_mm" in read.table or not read.screen:
            return read
        targets_mm = targets_on(read.screen, read.numbers(["target_x_px", "target_y_px"]), path)
        columns = pd.DataFrame(targets_mm, read.table.index, [f"target_{a}_mm" for a in "xyz"])
        return replace(read, table=read.table.join(columns))

    def __len__(self) -> int:
        return len(self.table)

    def rows(self, chosen: ArrayLike) -> "Recordings":
        return replace(self, table=self.table.iloc[np.asarray(chosen)])

    def line(self, row: int) -> str:
        return f"{self.folder / LABELS}, line {self.table.index[row]}"

    def path(self, name: str) -> Path:
        return self.folder / name.replace("\\", "/")

    @cached_property
    def screen(self) -> Screen | None:
        return read_screen(self.folder) if (self.folder / SCREEN).exists() else None

    @cached_property
    def scene(self) -> Scene | None:
        """Of a rendered dataset."""
        return Scene.load(self.folder / SCENE) if (self.folder / SCENE).exists() else None

    @property
    def headset_scene(self) -> Scene | None:
        """If it was rendered from a headset."""
        scene = self.scene if (self.folder / RECIPE).exists() else None
        return scene if scene and scene.headset.eye else None

    @property
    def sides(self) -> list[int]:
        """The eyes that its frames show."""
        return self.headset_scene.headset.sides if self.headset_scene else [LEFT, RIGHT]

    def need_face(self, who: str) -> None:
        if self.headset_scene:
            self.headset_scene.need_face(who, str(self.folder))

    @cached_property
    def people(self) -> pd.Series:
        """Spelt one way, so that P01 and p1 cannot fall in two splits."""
        self.require(["person"])
        if len(unnamed := np.flatnonzero(self.table["person"] == "")):
            raise InputError(f"{self.line(unnamed[0])}: person is empty; name everyone")
        return spelt_alike(self.table["person"])

    @cached_property
    def seed(self) -> int | None:
        """What it was rendered with. Another seed gives other people under the same numbers."""
        recipe = self.folder / RECIPE
        return read_json(recipe).get("seed") if recipe.exists() else None

    @property
    def names(self) -> list[str]:
        """Of its people, or none if it names no one."""
        is_unnamed = "person" not in self.table or (self.table["person"] == "").all()
        return [] if is_unnamed else list(self.people.unique())

    def of_person(self, person: str | None) -> "Recordings":
        """With None, the only person that there is."""
        if person is None and not self.names:
            return self
        names = list(self.people.unique())
        wanted = person and {one_spelling(n): n for n in names}.get(one_spelling(person), "")
        if wanted not in names and (wanted is not None or len(names) > 1):
            why = "a calibration is for one person" if person is None else f"{person} is unknown"
            raise InputError(f"--person: {why}; name one of: {listed(names, 8)}")
        return self.rows(self.people == (wanted or names[0]))

    def captures(self) -> Iterator[Capture]:
        points_px = self.points("detection", "_px") if self.has_eye_points else [None] * len(self)
        return map(Capture, map(self.path, self.table["image"]), points_px, self.cameras)

    @property
    def has_eye_points(self) -> bool:
        return bool(set(DETECTIONS) & set(self.table))

    def frame_names(self) -> pd.DataFrame:
        """The columns that say which frame a row is."""
        names = self.table.filter(["image", *TIMING])
        return names.assign(image=names["image"].str.replace("\\", "/"))

    @cached_property
    def cameras(self) -> list[Camera]:
        """One a row. The table's four numbers come first, and a camera file gives the rest."""
        names, files = self._camera_files
        intrinsics = np.array(
            [np.full(4, np.nan) if f.intrinsics_px is None else f.intrinsics_px for f in files]
        )[names]
        if np.isnan(intrinsics).all() and not set(INTRINSICS) & set(self.table):
            raise InputError(
                f"{self.folder}: has no camera matrix; add the columns {', '.join(INTRINSICS)} to "
                f"{LABELS}, or camera_matrix to a file such as camera.yml"
            )
        if set(INTRINSICS) & set(self.table):
            given = self.numbers(INTRINSICS)
            if len(other := np.flatnonzero(np.abs(given[:, 0] / intrinsics[:, 0] - 1) > 0.01)):
                raise InputError(
                    f"{self.line(other[0])}: fx_px is not the camera file's; keep the right one"
                )
            intrinsics = np.where(np.isnan(given), intrinsics, given)
        if len(
            bad := np.flatnonzero(
                ~((intrinsics[:, :2] > 0).all(1) & np.isfinite(intrinsics).all(1))
            )
        ):
            raise InputError(f"{self.line(bad[0])}: {', '.join(INTRINSICS)} must all be given")
        kinds, kind_of_row = np.unique(
            np.column_stack([names, intrinsics]), axis=0, return_inverse=True
        )
        # A window that follows the eyes has one focal length, but many principal points.
        is_fixed = ~pd.DataFrame(kinds[:, :3]).duplicated(keep=False).to_numpy()
        if set(INTRINSICS) & set(self.table):
            is_fixed &= np.bincount(kind_of_row) > 1
        cameras = []
        for number, kind in enumerate(kinds):
            file = files[int(kind[0])]
            size_px = file.size_px
            if not size_px and is_fixed[number]:
                size_px = self.rows(kind_of_row == number)._plausible_size(kind[3:])
            cameras.append(Camera(kind[1:3], kind[3:], file.distortion, size_px, self._is_fisheye))
        return [cameras[kind] for kind in kind_of_row]

    def points(self, stem: str, unit: str) -> FloatArray:
        """(frames, eyes, 2 or 3) From the columns `left_STEM_x_UNIT` and so on."""
        axes = "xy" if unit == "_px" else "xyz"
        names = [f"{side}_{stem}_{axis}{unit}" for side in SIDES for axis in axes]
        return self.numbers(names).reshape(len(self), 2, -1)

    def known_targets_mm(self) -> FloatArray:
        """(frames, eyes, 3) NaN where the table has none."""
        known = self.table.reindex(columns=self._target_columns)
        return known.to_numpy(float).reshape(-1, 2, 3)

    @property
    def _target_columns(self) -> list[str]:
        sides = [f"{side}_" for side in SIDES] if "left_target_x_mm" in self.table else ["", ""]
        return [f"{side}target_{axis}_mm" for side in sides for axis in "xyz"]

    def targets_mm(self) -> FloatArray:
        names = self._target_columns
        if "target_x_px" in self.table and names[0] not in self.table:
            read_screen(self.folder)  # to say that it is missing
        if names[0] not in self.table and self.screen:
            self.require(["target_x_px", "target_y_px"])
        numbers = self.numbers(names)
        if len(missing := np.argwhere(~np.isfinite(numbers))):
            raise InputError(
                f"{self.line(missing[0, 0])}: {names[missing[0, 1]]} is empty or NaN; "
                "fill it in, or delete the row"
            )
        return check_targets(numbers.reshape(-1, 2, 3), f"{self.folder / LABELS}")

    @cached_property
    def true_rays(self) -> Ray | None:
        """From the iris plane along the line of sight, if the table has what that takes."""
        if "left_ray_origin_z_mm" in self.table:
            return Ray.through(self.points("ray_origin", "_mm"), self.points("fixation", "_mm"))
        stems = {"cornea_centre": "_mm", "iris": "_mm", "optical_axis": "", "visual_axis": ""}
        if not all(f"left_{stem}_z{unit}" in self.table for stem, unit in stems.items()):
            return None
        cornea_mm, iris_mm, optical, visual = (self.points(*each) for each in stems.items())
        return Ray(Plane(iris_mm, optical).intersect(Ray(cornea_mm, visual)), visual)

    def numbers(self, names: list[str]) -> FloatArray:
        self.require(names)
        return self.table[names].to_numpy(float, copy=True)

    def require(self, names: list[str]) -> None:
        if missing := [name for name in names if name not in self.table]:
            raise InputError(f"{self.folder / LABELS}: has no column {missing[0]}; add it")

    @cached_property
    def digest(self) -> str:
        """Of the table, the cameras, the screen and the images' bytes."""
        others = [
            self.folder / SCREEN,
            self.folder / SCENE,
            *map(self.path, self.table.get("glintless_image", ())),
        ]
        table = pd.util.hash_pandas_object(self.table, index=False).to_numpy()
        described = f"{list(self.table)} {self._camera_files[1]} {self.seed}"
        return digest_of(
            self.image_numbers.tobytes(), files_digest(others), table.tobytes(), described
        )

    @cached_property
    def image_numbers(self) -> np.ndarray:
        """One a row, which is the same for images with the same bytes."""
        return content_numbers(list(map(self.path, self.table["image"])))

    @cached_property
    def _camera_files(self) -> tuple[np.ndarray, list[CameraFile]]:
        """Each row's place in a list of them. `camera` names a file, or a camera in one."""
        places, names = pd.factorize(self.table.get("camera", pd.Series("", self.table.index)))
        in_own_file = [not re.fullmatch(r"\w*", name) for name in names]
        own_files = [self.path(name.partition("#")[0]) for name in names[in_own_file]]
        stored = [self.folder / RECIPE, *own_files]
        found = None if all(in_own_file) else find_camera_file(self.folder, other_than=stored)

        def read(name: str, is_file: bool) -> CameraFile:
            if is_file or (name and not found):
                return read_camera(self.path(name))
            return read_camera(f"{found}#{name}", self._is_fisheye) if found else NO_CAMERA_FILE

        try:
            return places, list(map(read, names, in_own_file))
        except UnnamedCameraError as error:
            raise InputError(f"{error}, in the column camera of {LABELS}") from None

    @property
    def _is_fisheye(self) -> bool:
        return bool((self.folder / RECIPE).exists() and self.scene and self.scene.rig.fisheye)

    def _plausible_size(self, centre_px: FloatArray) -> tuple[int, int] | None:
        """The first readable image's. If it was resized, the principal point is far off centre."""
        # An import's frames came with their camera, however far off centre that is.
        most = 0.5 if (self.folder / IMPORT_RECORD).exists() else MOST_OFF_CENTRE
        for name in self.table["image"]:
            try:
                width, height = image_size_px(self.path(name))
            except InputError:
                continue
            if is_off_centre(centre_px, (width, height), most):
                raise InputError(
                    f"{self.folder}: the principal point is far from the middle of the "
                    f"{width}×{height} frames; if those were resized, scale the camera and the eye "
                    "points too, and if not, give image_width and image_height in camera.yml"
                )
            return width, height
        return None
