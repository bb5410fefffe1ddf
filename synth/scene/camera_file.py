"""Camera calibrations as OpenCV, ROS, Kalibr, Bouguet's toolbox and plain scripts save them.

`stereo.yml#2` names one camera of several.
"""

import json
import re
from collections.abc import Collection, Iterable, Mapping
from contextlib import suppress
from pathlib import Path
from typing import Any

import cv2
import numpy as np
import yaml

from gazerig.common.errors import InputError
from gazerig.common.settings import MAX_FILE_BYTES, Table
from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.scene.camera_keys import (
    COMMAS,
    FROM_MATLAB,
    CameraFile,
    holds_camera,
    interpret_camera,
)

SUFFIXES = (".yml", ".yaml", ".xml", ".json", ".mat")
MAX_CAMERA_BYTES = 20 * MAX_FILE_BYTES
NO_CAMERA_FILE = CameraFile(None, np.zeros(0), None)
# What gives a camera file away when it cannot be parsed.
CAMERA_FILE_NAMES = re.compile(r"cam|calib|intrinsic|stereo", re.IGNORECASE)
CAMERA_WORDS = re.compile(
    rb"camera_?(matrix|param)|intrinsic|distortion|dist_?coef|opencv-matrix|\b(mtx|fx)\b",
    re.IGNORECASE,
)


def read_camera(named: str | Path, is_fisheye: bool = False) -> CameraFile:
    path, _, name = (str(named), "", "") if Path(named).is_file() else str(named).rpartition("#")
    if not Path(path).is_file():
        raise InputError(f"{named}: no such camera file")
    table = _load(Path(path))
    try:
        return interpret_camera(table, name.casefold(), Path(path).name, is_fisheye)
    except InputError as error:
        raise error.under(f"{path}: ") from None


def read_whole_camera(
    named: str | Path, is_fisheye: bool = False
) -> tuple[FloatArray, FloatArray, tuple[int, int] | None]:
    """As `read_camera`, where no table can give the matrix in its place."""
    intrinsics_px, distortion, size_px = read_camera(named, is_fisheye)
    if intrinsics_px is None:
        raise InputError(f"{named}: has no camera matrix; add camera_matrix, or fx, fy, cx and cy")
    return intrinsics_px, distortion, size_px


def find_camera_file(folder: Path, other_than: Collection[Path]) -> Path | None:
    """The file called `camera`, or else the one that holds a camera, whatever it is called."""
    named = sorted(p for p in folder.iterdir() if p.stem.casefold() == "camera" and p.is_file())
    others = (
        path
        for path in sorted(folder.iterdir())
        if path.suffix.lower() in SUFFIXES and not path.name.startswith(".")
        if path not in other_than and path.is_file() and _is_camera_file(path)
    )
    found = [path for path in named if path.suffix.lower() in SUFFIXES] or list(others) or named
    if len(found) > 1:
        raise InputError(
            f"{folder}: has both {found[0].name} and {found[1].name}; keep one camera file, "
            "or name each row's in the column camera"
        )
    return found[0] if found else None


def _is_camera_file(path: Path) -> bool:
    if path.suffix.lower() == ".mat":
        try:
            table = read_mat(path) if path.stat().st_size <= MAX_CAMERA_BYTES else {}
        except InputError:
            return bool(CAMERA_FILE_NAMES.search(path.stem))
        return holds_camera(table) or _holds_matlab_camera(table)
    if path.stat().st_size <= MAX_FILE_BYTES:
        with suppress(InputError):
            return holds_camera(_load(path))
    with path.open("rb") as file:
        return bool(CAMERA_WORDS.search(file.read(MAX_FILE_BYTES)))


def read_cameras(table: Mapping[str, Any]) -> Table:
    """Put each `rig.camera_file`'s numbers in its place, so that nothing stored needs the file."""
    read = {
        k: read_cameras(v) if isinstance(v, Mapping) and k != "vary" else v
        for k, v in table.items()
    }
    rig = read.get("rig")
    if isinstance(rig, dict) and isinstance(rig.get("camera_file"), str):
        if beside := [key for key in ("focal_px", "centre_px", "distortion") if key in rig]:
            raise InputError(f"rig.{beside[0]}: rig.camera_file gives this too; keep one of them")
        read["rig"] = _rig_keys(rig.pop("camera_file"), rig.get("fisheye") is True) | rig
    return read


def _rig_keys(named: str | Path, is_fisheye: bool) -> Table:
    """The `rig.*` keys that the file stands for. Its frame is the whole sensor."""
    intrinsics_px, distortion, size_px = read_whole_camera(named, is_fisheye)
    return {
        "focal_px": intrinsics_px[:2].tolist(),
        "centre_px": intrinsics_px[2:].tolist(),
        "distortion": distortion.tolist(),
        "image_px": list(size_px or (round(2 * c + 1) for c in intrinsics_px[2:])),
        "fisheye": is_fisheye,
        "follow_eyes": False,
    }


def camera_text(camera: Camera, distortion: FloatArray) -> str:
    """In OpenCV's YAML."""
    storage = cv2.FileStorage(".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, pixels in zip(("image_width", "image_height"), camera.size_px or (), strict=False):
        storage.write(key, pixels)
    storage.write("camera_matrix", camera.matrix)
    if camera.fisheye:
        storage.write("distortion_model", "equidistant")
    none = np.zeros(4 if camera.fisheye else 5)
    storage.write("distortion_coefficients", (distortion if distortion.size else none)[None])
    return storage.releaseAndGetString()


def _load(path: Path) -> Any:
    """The file as plain tables, lists, numbers and text."""
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"{path}: a camera file ends in one of {', '.join(SUFFIXES)}")
    if path.stat().st_size > MAX_CAMERA_BYTES:
        raise InputError(f"{path}: a camera file is at most 20 MB; is this the right file?")
    if suffix == ".mat":
        return _load_mat(path)
    try:
        text = path.read_text("utf-8-sig")
        return _parse(text, suffix)
    except UnicodeDecodeError:
        raise InputError(f"{path}: not UTF-8 text; save it as UTF-8") from None
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except json.JSONDecodeError as error:
        line, reason = error.lineno, error.msg
    except yaml.MarkedYAMLError as error:
        line, reason = error.problem_mark.line + 1 if error.problem_mark else 1, str(error.problem)
    except (cv2.error, SystemError, yaml.YAMLError, RecursionError) as error:
        # OpenCV gives the line only in its message, and `_parse` has put one more before it.
        if not (said := re.search(r"\((\d+)\): (.*)'", str(error.__cause__ or error))):
            raise InputError(f"{path}: not a readable camera file; save it again") from None
        line, reason = int(said[1]) - (suffix != ".xml"), said[2]
    written = "".join(text.split("\n")[line - 1 : line])
    if "\t" in written and suffix in (".yml", ".yaml"):
        fix = "YAML allows no tabs, so use spaces"
    else:
        fix = COMMAS if re.search(r"\d,\d", written) else "mend that line"
    raise InputError(f"{path}, line {line}: not a readable camera file ({reason}); {fix}")


def _parse(text: str, suffix: str) -> Any:
    if suffix == ".json":
        return json.loads(text, object_pairs_hook=_table)
    if suffix != ".xml":
        if "!!python" in text:
            raise InputError(
                "holds Python objects; write plain lists, with tolist() and yaml.safe_dump"
            )
        text = re.sub(r"(?m)^ *%YAML.*", "", text)
        if "!!opencv-matrix" not in text:
            nodes = yaml.compose_all(text, yaml.SafeLoader)
            documents = [each for each in map(_from_yaml, nodes) if each]  # ROS ends with ---
            return documents[0] if len(documents) == 1 else documents
        text = "%YAML:1.0\n" + text
    storage = cv2.FileStorage(text.lstrip(), cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    return _from_opencv(storage.root())


def _load_mat(path: Path) -> Table:
    try:
        table = read_mat(path)
    except InputError as error:
        raise InputError(f"{error}; {FROM_MATLAB}") from None
    if _holds_matlab_camera(table) and not holds_camera(table):
        raise InputError(f"{path}: holds an object that only MATLAB can open; {FROM_MATLAB}")
    return table


def _holds_matlab_camera(table: Table) -> bool:
    """scipy cannot open MATLAB's objects, but it does give the names of their classes."""
    classes = r"(camera|stereo|fisheye)(Parameters|Intrinsics)|calibration\.tool"
    return bool(re.search(classes, str(list(table.values()))))


def read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        return loadmat(path, simplify_cells=True)
    except Exception as error:  # a damaged file raises whatever its first bad byte leads to
        raise InputError(f"{path}: not a readable MATLAB 5 file ({error})") from None


def _from_yaml(node: yaml.Node) -> Any:
    """Numbers stay text, because PyYAML would read the 0012 of 0,0012 as octal."""
    if isinstance(node, yaml.MappingNode):
        return _table((str(key.value), _from_yaml(value)) for key, value in node.value)
    return list(map(_from_yaml, node.value)) if isinstance(node, yaml.SequenceNode) else node.value


def _from_opencv(node: cv2.FileNode) -> Any:
    if node.isMap():
        return _table((key, _from_opencv(node.getNode(key))) for key in node.keys())  # noqa: SIM118
    if node.isSeq():
        return [_from_opencv(node.at(i)) for i in range(node.size())]
    if node.isString():
        return node.string()
    return int(node.real()) if node.isInt() else node.real()


def _table(pairs: Iterable[tuple[str, Any]]) -> Table:
    table: Table = {}
    for key, value in pairs:
        if key.isdigit() and value == "":  # what {fx: 1012,5} leaves after its comma
            raise InputError(f"{key} stands alone, as if after a decimal comma; {COMMAS}")
        if key in table:
            raise InputError(f"has the key {key} twice; keep one")
        table[key] = value
    return table
