"""The dataset folder's format, and what an earlier one meant by its settings."""

from pathlib import Path

from scipy.spatial.transform import Rotation

from gazerig.common.folders import read_marker
from gazerig.common.settings import Table, merge

KIND, FORMAT = "dataset", 3
SCENE, SCREEN, RECIPE, IMPORT_RECORD = "scene.toml", "screen.toml", "render.json", "import.json"
IDEAL_EYES = {"people": {"eyes": "ideal"}}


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
        scene = current_eyes(scene, source.parent, KIND)
    if not isinstance(scene.get("screen"), dict):
        return scene
    return scene | {"screen": current_screen(scene["screen"], source)}


def current_eyes(table: Table, folder: Path, kind: str) -> Table:
    """A file's keys, with the only eyes that there were if its folder is older than real ones."""
    found, version = read_marker(folder)
    return merge(IDEAL_EYES, table) if found == kind and version < 3 else table
