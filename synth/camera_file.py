"""Camera calibrations as OpenCV, ROS, Kalibr, MATLAB's MPIIGaze files and plain scripts save them.

`stereo.yml#2` names one camera of several.
"""

import json
import re
from collections.abc import Iterator, Mapping
from pathlib import Path
from typing import Any, NamedTuple

import cv2
import numpy as np
import yaml

from gazerig.geometry import Camera
from gazerig.geometry.vectors import FloatArray
from gazerig.synth.settings import MAX_FILE_BYTES, InputError, Table

SUFFIXES = (".yml", ".yaml", ".xml", ".json", ".mat")
# Keys are matched in lower case, without their underscores.
MATRIX = r"cameramatrix|intrinsicmatrix|intrinsics?|matrix|mtx|cm|k|m"
DISTORTION = r"(?:cam|camera)?dist(?:ortion)?(?:coef[a-z]*|param[a-z]*)?|d"
CAMERA_NAME = r"\d|left|right|l|r|rgb|color|ir|depth"
COEFFICIENTS = ["k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6"]
PINHOLE = {"pinhole", "plumbbob", "rationalpolynomial", "radtan", "radialtangential", "opencv"}
PINHOLE |= {"brownconrady", "none", ""}


class CameraFile(NamedTuple):
    intrinsics_px: FloatArray | None
    """fx, fy, cx and cy, if the file has them."""
    distortion: FloatArray
    size_px: tuple[int, int] | None


NO_CAMERA_FILE = CameraFile(None, np.zeros(0), None)


def read_camera(named: str | Path) -> CameraFile:
    path, _, name = (str(named), "", "") if Path(named).is_file() else str(named).rpartition("#")
    if not Path(path).is_file():
        raise InputError(f"{named}: no such camera file")
    try:
        return _camera(
            _one_camera(dict(_leaves(_load(Path(path)))), name.casefold(), Path(path).name)
        )
    except InputError as error:
        raise InputError(f"{path}: {error}") from None
    except (cv2.error, SystemError, ValueError, TypeError, yaml.YAMLError) as error:
        reason = " ".join(str(error).split())[:150]
        raise InputError(f"{path}: not a readable camera file ({reason})") from None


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
        read["rig"] = _rig_keys(rig.pop("camera_file")) | rig
    return read


def _rig_keys(named: str | Path) -> Table:
    """The `rig.*` keys that the file stands for. Its frame is the whole sensor."""
    intrinsics_px, distortion, size_px = read_camera(named)
    if intrinsics_px is None:
        raise InputError(f"{named}: has no camera matrix; add camera_matrix, or fx, fy, cx and cy")
    return {
        "focal_px": intrinsics_px[:2].tolist(),
        "centre_px": intrinsics_px[2:].tolist(),
        "distortion": distortion.tolist(),
        "image_px": list(size_px or (round(2 * c + 1) for c in intrinsics_px[2:])),
        "follow_eyes": False,
    }


def camera_text(camera: Camera, distortion: FloatArray) -> str:
    """In OpenCV's YAML."""
    storage = cv2.FileStorage(".yml", cv2.FILE_STORAGE_WRITE | cv2.FILE_STORAGE_MEMORY)
    for key, pixels in zip(("image_width", "image_height"), camera.size_px or (), strict=False):
        storage.write(key, pixels)
    storage.write("camera_matrix", camera.matrix)
    storage.write(
        "distortion_coefficients", distortion[None] if distortion.size else np.zeros((1, 5))
    )
    return storage.releaseAndGetString()


def _load(path: Path) -> Any:
    suffix = path.suffix.lower()
    if suffix not in SUFFIXES:
        raise InputError(f"a camera file ends in one of {', '.join(SUFFIXES)}")
    if path.stat().st_size > 20 * MAX_FILE_BYTES:
        raise InputError("a camera file is at most 20 MB; is this the right file?")
    if suffix == ".mat":
        return read_mat(path)
    text = path.read_text("utf-8-sig").lstrip()
    if suffix == ".json":
        return json.loads(text)
    if suffix != ".xml" and "!!opencv-matrix" not in text:
        if "!!python" in text:
            raise InputError(
                "holds Python objects; write plain lists, with tolist() and yaml.safe_dump"
            )
        return next(yaml.safe_load_all(text.removeprefix("%YAML:1.0")), None)  # ROS ends with ---
    text = text if text.startswith(("%YAML", "<")) else "%YAML:1.0\n" + text
    storage = cv2.FileStorage(text, cv2.FILE_STORAGE_READ | cv2.FILE_STORAGE_MEMORY)
    return _plain(storage.root())


def read_mat(path: Path) -> dict[str, Any]:
    from scipy.io import loadmat

    try:
        return loadmat(path, simplify_cells=True)
    except Exception as error:  # a damaged file raises whatever its first bad byte leads to
        raise InputError(f"{path}: not a readable MATLAB 5 file ({error})") from None


def _plain(node: cv2.FileNode) -> Any:
    if node.isMap():
        return {key: _plain(node.getNode(key)) for key in node.keys()}  # noqa: SIM118
    if node.isSeq():
        return [_plain(node.at(i)) for i in range(node.size())]
    return node.string() if node.isString() else node.real()


def _leaves(table: Any, within: str = "") -> Iterator[tuple[tuple[str, str], Any]]:
    """Each value, by the table that it is in and its key. A matrix is its numbers."""
    if not isinstance(table, Mapping):
        raise InputError("holds no keys; write camera_matrix and distortion_coefficients")
    for written, value in table.items():
        key = re.sub(r"^camera\.|[\W_]", "", str(written).casefold())
        if isinstance(value, Mapping) and "data" not in value:
            yield from _leaves(value, within or str(written).casefold())
        else:
            yield (within, key), value["data"] if isinstance(value, Mapping) else value


def _one_camera(leaves: dict[tuple[str, str], Any], name: str, file: str) -> Table:
    def owner(within: str, key: str, kind: str) -> str | None:
        found = re.fullmatch(rf"({CAMERA_NAME})?(?:{kind})({CAMERA_NAME})?", key)
        return found and (found[1] or found[2] or within)

    cameras = {
        camera: {"matrix": value}
        for (within, key), value in leaves.items()
        if (camera := owner(within, key, MATRIX)) is not None and np.size(value) > 1
    }
    cameras = cameras or {within: {} for within, key in leaves if key == "fx"} or {"": {}}
    if name not in cameras and (name or len(cameras) > 1):
        listed = " or ".join(f"{file}#{each}" if each else file for each in cameras)
        raise InputError(
            f"holds {len(cameras)} camera{'s' * (len(cameras) > 1)}; name it as {listed}"
        )
    name, mine = name or next(iter(cameras)), cameras[name or next(iter(cameras))]
    for (within, key), value in leaves.items():
        if within != name and within and within in cameras:
            continue
        of_camera = owner(within, key, DISTORTION)
        if of_camera == name or (of_camera is not None and len(cameras) == 1):
            mine["distortion"] = value
        elif of_camera is None:
            mine.setdefault(key, value)
    return mine


def _camera(keys: Table) -> CameraFile:
    model = _pinhole_model(keys)
    listed = [
        keys.get(name, 0) for name in COEFFICIENTS[: 8 if "k4" in keys else 5] if "k1" in keys
    ]
    distortion = np.array(keys.get("distortion", listed), float).ravel()
    if "k4" in keys and "p1" not in keys:
        raise InputError("k1 to k4 with no p1 is the fisheye model, which is not supported")
    if not distortion.size and (
        odd := [k for k in keys if re.search("dist(?!.*model)|coef|radial", k)]
    ):
        raise InputError(
            f"a key like {odd[0]} is not understood; "
            "give distortion_coefficients as k1, k2, p1, p2, k3"
        )
    if len(distortion) == 4 and distortion.any() and not model:
        raise InputError(
            "4 distortion coefficients may be the fisheye model, which is not supported; "
            "if they are k1, k2, p1 and p2, add a fifth of 0"
        )
    if distortion[12:].any():
        raise InputError("the tilted-sensor model, with 14 coefficients, is not supported")
    intrinsics_px = _intrinsics_px(keys)
    numbers = np.ones(4) if intrinsics_px is None else intrinsics_px
    camera = Camera(numbers[:2], numbers[2:], distortion[:12])
    if intrinsics_px is not None and camera.focal_px.min() < 20:
        raise InputError(f"the focal length is {camera.focal_px[0]:g}; give it in pixels")
    return CameraFile(intrinsics_px, distortion[:12], _size_px(keys))


def _pinhole_model(keys: Table) -> str:
    """The distortion model that the file names, if any. Another kind of lens is refused."""
    named = ""
    for key, value in keys.items():
        is_flag = "fisheye" in key and str(value).casefold() not in ("0", "0.0", "false")
        if is_flag or (
            key.endswith("type") and re.search("fisheye|kannala", str(value).casefold())
        ):
            raise InputError("the fisheye model is not supported; undistort the frames first")
        if key in ("distortionmodel", "cameramodel", "lensmodel", "modeltype", "model", "xi"):
            model = (
                "omnidirectional" if key == "xi" else re.sub(r"[\W_]", "", str(value).casefold())
            )
            is_lens = key != "model" or re.search("fish|equi|kannala|omni", model)
            if model not in PINHOLE and is_lens:
                kind = " (fisheye)" * bool(re.search("equi|kannala", model))
                raise InputError(
                    f"the {model if key == 'xi' else value}{kind} model is not supported; "
                    "undistort the frames first"
                )
            named = named or (model if model in PINHOLE - {"pinhole"} else "")
    return named


def _intrinsics_px(keys: Table) -> FloatArray | None:
    if "matrix" not in keys:
        given = [keys[name] for name in ("fx", "fy", "cx", "cy") if name in keys]
        if 0 < len(given) < 4:
            raise InputError("needs all of fx, fy, cx and cy")
        return np.array(given, float) if given else None
    matrix = np.array(keys["matrix"], float).ravel()
    if len(matrix) == 4:  # Kalibr's
        return matrix
    if len(matrix) != 9 or matrix[[1, 3, 6, 7]].any() or matrix[8] != 1:
        raise InputError("the camera matrix should have the rows fx 0 cx, 0 fy cy and 0 0 1")
    return matrix[[0, 4, 2, 5]]


def _size_px(keys: Table) -> tuple[int, int] | None:
    pairs: list[Any] = [
        [keys.get(f"{stem}width"), keys.get(f"{stem}height")] for stem in ("image", "img", "")
    ]
    pairs += [keys.get(name) for name in ("imagesize", "resolution", "cameraresolution")]
    for pair in pairs:
        if np.size(pair) == 2 and all(np.ravel(pair)):
            width, height = np.ravel(pair).astype(float)
            return int(width), int(height)
    return None
