"""The dataset folder's format, and what an earlier one meant by its settings."""

from pathlib import Path

from scipy.spatial.transform import Rotation

from gazerig.common.folders import read_marker
from gazerig.common.settings import Table, merge

KIND, FORMAT = "dataset", 4
SCENE, SCREEN, RECIPE, IMPORT_RECORD = "scene.toml", "screen.toml", "render.json", "import.json"
IDEAL_EYES, NO_ROOM = {"people": {"eyes": "ideal"}}, {"rig": {"room_light": [0, 0]}}
MEANT_BEFORE: dict[int, Table] = {3: IDEAL_EYES, 4: NO_ROOM}
"""By the format that brought each key: the only value that there was before."""


def current_screen(screen: Table, source: Path) -> Table:
    """A file's screen keys, with the angles that give the pose which they were written for.

    Format 1 turned a screen about its own leaning upright, not about the room's vertical.
    """
    pitch, yaw, roll = (screen.get(f"{name}_deg", 0) for name in ("pitch", "yaw", "roll"))
    if (
        source.name not in (SCENE, SCREEN, RECIPE)
        or not all(
            type(angle) in (int, float) and abs(angle) <= 180 for angle in (pitch, yaw, roll)
        )
        or not (pitch and yaw)
        or read_marker(source.parent) != (KIND, 1)
    ):
        return screen
    turn = Rotation.from_euler("XYZ", [pitch, yaw, -roll], degrees=True)
    yaw, pitch, spin = turn.as_euler("YXZ", degrees=True).round(12).tolist()
    return screen | {"yaw_deg": yaw, "pitch_deg": pitch, "roll_deg": -spin}


def current_scene(scene: Table, source: Path) -> Table:
    if source.name in (SCENE, RECIPE):
        scene = current_keys(scene, source.parent, KIND)
    if not isinstance(scene.get("screen"), dict):
        return scene
    return scene | {"screen": current_screen(scene["screen"], source)}


def current_keys(table: Table, folder: Path, kind: str) -> Table:
    """A file's keys, with those that its folder is too old to have."""
    found, version = read_marker(folder)
    meant = (keys for since, keys in MEANT_BEFORE.items() if found == kind and version < since)
    return merge(*meant, table)
