"""The scene, and reading it from a file."""

import hashlib
from collections.abc import Mapping
from pathlib import Path
from typing import Any, Self

from pydantic import model_validator

from gazerig.common.errors import InputError
from gazerig.common.settings import Settings, Table, anchor_paths, merge, nest, read_toml
from gazerig.synth.scene.camera_file import read_cameras
from gazerig.synth.scene.feasibility import check_layout
from gazerig.synth.scene.head_file import load_head
from gazerig.synth.scene.headset import Headset
from gazerig.synth.scene.population import People
from gazerig.synth.scene.sections import Collection, Detector, Display, Head, Rig, Sequence, Targets
from gazerig.synth.scene.stored import current_scene

BUILTIN_SCENES = Path(__file__).parent / "builtin"


class Scene(Settings):
    """With a seed and an index, a scene fixes a sample."""

    rig: Rig = Rig()
    screen: Display = Display()
    people: People = People()
    head: Head = Head()
    headset: Headset = Headset()
    targets: Targets = Targets()
    collection: Collection = Collection()
    sequence: Sequence = Sequence()
    detector: Detector = Detector()

    @classmethod
    def load(cls, name_or_path: str | Path, changes: Mapping[str, Any] | None = None) -> Self:
        """A built-in scene or a TOML file, with changes such as `{"rig.glints": False}`."""
        table = read_scene(name_or_path)
        if table.keys() & {"title", "scene", "arms", "vary"}:
            raise InputError(
                f"{name_or_path}: is a study; name its scene, and add --set for changes"
            )
        return cls.from_tables(table, anchor_paths(nest(changes or {}), Path()))

    @classmethod
    def from_tables(cls, *tables: Mapping[str, Any], prefix: str = "") -> Self:
        """The defaults with each table laid over them, so that `sd` can change without `mean`."""
        return cls.parse(merge(DEFAULTS, *map(read_cameras, tables)), prefix)

    def changed(self, changes: Mapping[str, Any]) -> Self:
        return self.from_tables(self.table(), nest(changes))

    @property
    def distances_mm(self) -> tuple[float, float]:
        """From the camera to the nearest and the farthest eyes."""
        worn_mm = self.headset.distance_mm
        return (worn_mm, worn_mm) if self.headset.eye else self.head.distance_mm

    @property
    def usual_mm_per_px(self) -> float:
        """The size of a sensor pixel on a face in the middle of its range."""
        return sum(self.distances_mm) / sum(self.rig.focal_px)

    def need_face(self, who: str, key: str = "headset.eye") -> None:
        if self.headset.eye:
            raise InputError(
                f"{who} needs a face with both eyes, and a headset's camera sees one eye",
                key=key,
                fix="use a remote rig, or study the scene with a pupil-glint tracker or your own",
            )

    def file_digests(self) -> dict[str, str]:
        """By key, for each file that the scene names. Reading them checks them."""
        if not self.people.head_file:
            return {}
        relief_mm = load_head(self.people.head_file).relief_mm
        return {"people.head_file": hashlib.sha256(relief_mm.tobytes()).hexdigest()[:16]}

    @model_validator(mode="after")
    def _check_layout(self) -> Self:
        mount = self.headset if self.headset.eye else self.head
        error_mm, has_spectacles = self.collection.most_error_mm, self.people.spectacles > 0
        check_layout(self.rig, self.screen, mount, self.targets, error_mm, has_spectacles)
        return self


def read_scene(name_or_path: str | Path) -> Table:
    """The keys of a built-in scene or of a file, which may be a stored dataset's."""
    return current_scene(read_toml(name_or_path, BUILTIN_SCENES, "scene"), Path(name_or_path))


def is_scene(name_or_path: str | Path) -> bool:
    """Rather than a dataset, where either will do. A built-in name wins over a folder's."""
    builtin = str(name_or_path) in {path.stem for path in BUILTIN_SCENES.glob("*.toml")}
    return builtin or not Path(name_or_path).is_dir()


DEFAULTS: Table = Scene().table()
