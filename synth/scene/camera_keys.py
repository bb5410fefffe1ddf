"""What the keys of a camera file mean. One that might matter is understood or refused."""

import difflib
import re
from collections.abc import Iterator, Mapping
from itertools import pairwise, takewhile
from typing import Any, NamedTuple

import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry.camera import DISTORTION_LENGTHS
from gazerig.geometry.vectors import FloatArray

COMMAS = "write numbers with decimal points, not decimal commas"
FROM_MATLAB = (
    "in MATLAB, run [K, D] = cameraIntrinsicsToOpenCV(cameraParams); save('camera.mat', 'K', 'D')"
)
INTRINSICS = ("fx", "fy", "cx", "cy")
COEFFICIENTS = ("k1", "k2", "p1", "p2", "k3", "k4", "k5", "k6", "s1", "s2", "s3", "s4")
MOST_COEFFICIENTS = 14
# Keys are matched in lower case, without their underscores, and with any camera's name beside.
CAMERA_NAME = r"\d|left|right|l|r|rgb|color|ir|depth"
LISTS = {
    "matrix": r"(?:intrinsics?)?matrix|intrinsics?|mtx|cm|kk?|m",
    "distortion": r"(?:lens)?dist(?:ortion)?s?(?:coef[a-z]*?|param[a-z]*?)?|d|kc",
    "fc": "fc",
    "cc": "cc",
    "size": r"(?:image|img|frame)?(?:size|resolution)",
}
SCALARS = {name: name for name in (*INTRINSICS, *COEFFICIENTS)} | {
    "skew": r"skew|alphac",
    "width": r"(?:image|img|frame)?width|nx",
    "height": r"(?:image|img|frame)?height|ny",
}
FRAME_TABLES = r"(?:cam|camera|image|img|frame)?(?:size|resolution|info)?"
LIKE_DISTORTION = r"dist(?!anc|.*model)|coef|radial|tangential|^(?:[kd]c?\d?|p\d)$"
NO_DISTORTION = r"-?0*\.0*|0|true|false|yes|no|none|null"
UNLIKE_DISTORTION = r"err|rms|std|rot|transl|[rt]vec|quat|pos|fov|size|^(?:[rtq]|om)c?\d*$"
PINHOLE = {"pinhole", "plumbbob", "rationalpolynomial", "radtan", "radialtangential", "opencv"}
PINHOLE |= {"brownconrady", "none", ""}
FISHEYE = "undistort the frames first, or in a scene set rig.fisheye = true beside the file"


class CameraFile(NamedTuple):
    intrinsics_px: FloatArray | None
    """fx, fy, cx and cy, if the file has them."""
    distortion: FloatArray
    size_px: tuple[int, int] | None


class UnnamedCameraError(InputError):
    """The file has several cameras, and none or another was named."""


class _Entry(NamedTuple):
    spelt: str
    """With the tables that it is in, as the file has them."""
    tables: tuple[str, ...]
    key: str
    items: list[Any]
    role: str | None
    camera: str
    """The name in its key, as in `K_left`."""

    @property
    def numbers(self) -> FloatArray:
        try:
            numbers = np.array(self.items, float)
        except (ValueError, TypeError):
            numbers = np.array([np.nan])
        if not np.isfinite(numbers).all():
            fix = COMMAS if re.search(r"\d,\d", str(self.items)) else "give finite numbers"
            raise InputError(f"{self.spelt} is {', '.join(map(str, self.items))[:60]!r}; {fix}")
        return numbers

    @property
    def is_numeric(self) -> bool:
        return all(re.fullmatch(r"[-+]?\.?\d[-+\d.,eE]*", str(item)) for item in self.items)

    @property
    def is_split(self) -> bool:
        """Whether two whole numbers are side by side, as decimal commas leave them."""
        whole = [str(item) if re.fullmatch(r"[-+]?\d+", str(item)) else "" for item in self.items]
        return any(before and after.isdigit() and int(after) for before, after in pairwise(whole))


def holds_camera(table: Any) -> bool:
    """Rather than something else that has a key such as `m` or `d`."""
    return any(
        entry.items and entry.is_numeric
        for entry in _entries(table)
        if entry.role in ("fx", "fc")
        or (entry.role == "matrix" and len(entry.items) == 9)
        or re.search("intrinsic|principalpoint|distortion|distcoef", entry.key)
    )


def interpret_camera(table: Any, name: str, file: str, is_fisheye: bool = False) -> CameraFile:
    """Few files say that they are of a fisheye, so the caller must."""
    entries = _of_camera(list(_entries(table)), name, file)
    distortion = _fisheye(entries) if is_fisheye else _distortion(entries, _pinhole_model(entries))
    intrinsics_px = _intrinsics_px(entries)
    size_px = _size_px(entries, intrinsics_px)
    if intrinsics_px is None and not distortion.size and not size_px:
        raise InputError("holds no camera; write camera_matrix and distortion_coefficients")
    return CameraFile(intrinsics_px, distortion, size_px)


def _entries(value: Any, path: tuple[str, ...] = ()) -> Iterator[_Entry]:
    """A matrix is its numbers, and `Camera1.fx` is `fx` in the table `Camera1`."""
    if isinstance(value, list) and value and all(isinstance(each, Mapping) for each in value):
        value = dict(enumerate(value))
    if isinstance(value, Mapping) and isinstance(value.get("data", {}), Mapping):
        for key, each in value.items():
            yield from _entries(each, (*path, *str(key).split(".")))
    elif path and not path[0].startswith("__"):  # scipy's own keys
        items = _items(value["data"] if isinstance(value, Mapping) else value)
        key, tables = _plain(path[-1]), tuple(map(str.casefold, path[:-1]))
        role, camera = _role(key, SCALARS if len(items) == 1 else LISTS)
        yield _Entry(".".join(path), tables, key, items, role, camera)


def _items(value: Any) -> list[Any]:
    if isinstance(value, np.ndarray):  # a MATLAB file stores whole numbers as integers
        return (value.astype(float) if value.dtype.kind in "iu" else value).ravel().tolist()
    if isinstance(value, list):
        return [item for each in value for item in _items(each)]
    if isinstance(value, str) and re.fullmatch(r"[-+\d.,eE\s\[\];]*", value):
        return re.findall(r"[-+.\d](?:[-+.\deE]|,(?=\d))*", value) or [value]
    return [value]


def _plain(name: Any) -> str:
    return re.sub(r"[\W_]", "", str(name).casefold())


def _role(key: str, roles: dict[str, str]) -> tuple[str | None, str]:
    for role, pattern in roles.items():
        before = rf"({CAMERA_NAME})?(?:camera|cam)?({CAMERA_NAME})?"
        if found := re.fullmatch(rf"{before}(?:{pattern})({CAMERA_NAME})?", key):
            return role, "".join(found.groups(""))
    return None, ""


def _of_camera(entries: list[_Entry], name: str, file: str) -> list[_Entry]:
    """All but those that belong to the file's other cameras."""
    firsts = [entry for entry in entries if entry.role in ("matrix", "fc")]
    firsts = firsts or [entry for entry in entries if entry.role == "fx"]
    tables = list(dict.fromkeys(entry.tables for entry in firsts))
    shared = takewhile(lambda names: len(set(names)) == 1, zip(*tables, strict=False))
    depth = len(list(shared)) if len(tables) > 1 else 0

    def owner(entry: _Entry) -> str:
        return entry.camera or "".join(entry.tables[depth : depth + 1])

    cameras = list(dict.fromkeys(map(owner, firsts))) or [""]
    if name not in cameras and (name or len(cameras) > 1):
        listed = " or ".join(f"{file}#{each}" if each else file for each in cameras[:8])
        held = "one camera" if len(cameras) == 1 else f"{len(cameras)} cameras"
        raise UnnamedCameraError(f"holds {held}; name it as {listed}")
    others = set(cameras) - {name or cameras[0], ""}
    return [entry for entry in entries if owner(entry) not in others]


def _given(entries: list[_Entry], *roles: str) -> list[_Entry]:
    return [entry for entry in entries if entry.role in roles]


def _agreed(readings: list[tuple[_Entry, FloatArray]]) -> FloatArray:
    """The numbers, which every key that gives them must agree on, to its rounding."""
    first, numbers = readings[0]
    for entry, others in readings[1:]:
        size = max(len(numbers), len(others))
        one, other = (np.pad(each, (0, size - len(each))) for each in (numbers, others))
        if not np.allclose(one, other, rtol=1e-3, atol=1e-4):
            raise InputError(f"{first.spelt} and {entry.spelt} disagree; keep the right one")
    return numbers


def _value(entries: list[_Entry], role: str) -> FloatArray:
    """Empty if no key gives it."""
    given = _given(entries, role)
    return _agreed([(entry, entry.numbers) for entry in given]) if given else np.zeros(0)


def _pinhole_model(entries: list[_Entry]) -> str:
    """The distortion model that the file names, if any. Another kind of lens is refused."""
    named = ""
    for entry in entries:
        key, value = entry.key, " ".join(map(str, entry.items))
        is_flag = "fisheye" in key and value.casefold() not in ("0", "0.0", "false", "no")
        if is_flag or (key.endswith("type") and re.search("fisheye|kannala", value.casefold())):
            raise InputError(f"the fisheye model is not supported; {FISHEYE}")
        if key == "xi":
            raise InputError("the omnidirectional model is not supported; undistort frames first")
        if key in ("distortionmodel", "cameramodel", "lensmodel", "modeltype", "model"):
            model = _plain(value)
            if model not in PINHOLE and (
                key != "model" or re.search("fish|equi|kannala|omni", model)
            ):
                kind = f"{value} (fisheye)" if re.search("equi|kannala", model) else value
                raise InputError(f"the {kind} model is not supported; {FISHEYE}")
            named = named or (model if model in PINHOLE - {"pinhole"} else "")
    return named


def _fisheye(entries: list[_Entry]) -> FloatArray:
    numbers = _value(entries, "distortion")
    if not numbers.size:
        numbers = np.concatenate([_value(entries, role) for role in ("k1", "k2", "k3", "k4")])
    names_pinhole = any(
        _plain("".join(map(str, e.items))) in PINHOLE - {"pinhole", ""} for e in entries
    )
    if len(numbers) != 4 or names_pinhole:
        raise InputError("holds no fisheye's k1 to k4; set rig.fisheye = false")
    return numbers


def _distortion(entries: list[_Entry], model: str) -> FloatArray:
    lists, singles = _given(entries, "distortion"), _given(entries, *COEFFICIENTS)
    for entry in lists:
        if entry.is_split:
            raise InputError(f"{entry.spelt} has whole numbers side by side; {COMMAS}")
    readings = [(entry, entry.numbers) for entry in lists if entry.items]
    if not readings and model != "none":
        _check_none_is_missed(entries, by_name_only=bool(singles))
    if singles:
        roles = {entry.role for entry in singles}
        if "k4" in roles and "p1" not in roles:
            raise InputError("k1 to k4 with no p1 is the fisheye model, which is not supported")
        last = max(COEFFICIENTS.index(str(role)) for role in roles)
        length = next(each for each in (5, 8, 12) if last < each)
        numbers = np.array([_value(entries, role).sum() for role in COEFFICIENTS[:length]])
        readings.append((singles[0], numbers))
    if not readings:
        return np.zeros(0)
    key, distortion = readings[0][0].spelt, _agreed(readings)
    if len(distortion) not in (*DISTORTION_LENGTHS, MOST_COEFFICIENTS):
        raise InputError(f"{key} has {len(distortion)} of k1, k2, p1, p2, k3; give 5, 8 or 12")
    if model == "none" and distortion.any():
        raise InputError(f"the distortion model is none, but {key} is not zero; keep one")
    if len(distortion) == 4 and distortion.any() and not model:
        raise InputError(
            f"the 4 coefficients of {key} may be the fisheye model, which is not supported; "
            "if they are k1, k2, p1 and p2, add a fifth of 0"
        )
    if distortion[12:].any():
        raise InputError("the tilted-sensor model, with 14 coefficients, is not supported")
    return distortion[:12]


def _check_none_is_missed(entries: list[_Entry], by_name_only: bool) -> None:
    """Refuse any unknown key whose name, or whose few small numbers, could be distortion."""
    for entry in entries:
        items = [str(item).casefold() for item in entry.items[:MOST_COEFFICIENTS]]
        if entry.role or all(re.fullmatch(NO_DISTORTION, item) for item in items):
            continue
        is_matrix = len(entry.items) in (9, 12, 16) and not re.search("dis|coef", entry.key)
        if is_matrix or entry.key.endswith("model"):
            continue
        names = [*map(_plain, entry.tables), entry.key]
        is_misspelt = difflib.get_close_matches("distortion", names, cutoff=0.75)
        by_name = is_misspelt or re.search(LIKE_DISTORTION, entry.key)
        by_value = (
            1 < len(entry.items) <= MOST_COEFFICIENTS
            and entry.is_numeric
            and re.match(r"[-+]?(\d?[.,]|0$|\de-)", items[0])  # k1 is small
            and not any(re.search(UNLIKE_DISTORTION, name) for name in names)
        )
        if by_name or (by_value and not by_name_only):
            is_matlabs = entry.key in ("radialdistortion", "tangentialdistortion")
            fix = "write distortion_coefficients as k1, k2, p1, p2, k3, with zeros for none"
            raise InputError(
                f"{entry.spelt} may be the lens's distortion, but is not understood; "
                + (f"{fix}, or {FROM_MATLAB}" if is_matlabs else fix)
            )


def _intrinsics_px(entries: list[_Entry]) -> FloatArray | None:
    readings = [(entry, _from_matrix(entry)) for entry in _given(entries, "matrix") if entry.items]
    for roles in (INTRINSICS, ("fc", "cc")):
        numbers = np.concatenate([_value(entries, role) for role in roles])
        if len(numbers) == 4:
            readings.append((_given(entries, *roles)[0], numbers))
        elif len(numbers) and not readings:
            split = any(entry.is_split for entry in _given(entries, *roles))
            fix = COMMAS if split else "give them"
            raise InputError(f"needs all of {', '.join(roles)}, four numbers in all; {fix}")
    if not readings:
        return None
    if _value(entries, "skew").any():
        raise InputError(f"{_given(entries, 'skew')[0].spelt} is not 0; calibrate without skew")
    intrinsics_px = _agreed(readings)
    if intrinsics_px[:2].min() < 20:
        raise InputError(f"the focal length is {intrinsics_px[:2].min():g}; give it in pixels")
    return intrinsics_px


def _from_matrix(entry: _Entry) -> FloatArray:
    matrix = entry.numbers
    if len(matrix) == 4:  # Kalibr's
        return matrix
    if len(matrix) != 9 and entry.is_split:
        raise InputError(f"{entry.spelt} has {len(matrix)} numbers, not 9; {COMMAS}")
    if len(matrix) != 9 or matrix[[1, 3, 6, 7]].any() or matrix[8] != 1:
        raise InputError(f"{entry.spelt} should have the rows fx 0 cx, 0 fy cy and 0 0 1")
    return matrix[[0, 4, 2, 5]]


def _size_px(entries: list[_Entry], intrinsics_px: FloatArray | None) -> tuple[int, int] | None:
    """Files also give the sizes of boards and screens, under much the same keys."""
    homes = {
        name
        for entry in _given(entries, "matrix", "fx", "fc", "distortion")
        for name in entry.tables
    }
    sizes = [(entry, entry.numbers) for entry in _given(entries, "size") if entry.is_numeric]
    sizes += [
        (width, np.concatenate([width.numbers, height.numbers]))
        for width in _given(entries, "width")
        for height in _given(entries, "height")
        if width.spelt.casefold().replace("width", "height").replace("nx", "ny")
        == height.spelt.casefold()
        if width.is_numeric and height.is_numeric
    ]
    readings = []
    for entry, size_px in sizes:
        is_home = all(t in homes or re.fullmatch(FRAME_TABLES, _plain(t)) for t in entry.tables)
        says_image = bool(re.search("image|img", entry.key))
        if len(size_px) != 2 or size_px.min() < 8 or (size_px % 1).any():
            continue
        if intrinsics_px is None:
            is_frame = is_home and (says_image or size_px.min() >= 64)
        else:
            holds_centre = bool((intrinsics_px[2:] < size_px).all())
            is_frame = is_home + says_image + holds_centre >= 2
            off_centre = np.abs(intrinsics_px[2:] / [size_px, size_px[::-1]] - 0.5).max(axis=1)
            if is_home and entry.role == "size" and off_centre[1] < 0.06 < off_centre[0] / 2:
                raise InputError(
                    f"{entry.spelt} looks like rows, then columns; put the width first"
                )
        if is_frame:
            readings.append((says_image, entry, size_px))
    surest = [each[1:] for each in readings if each[0]] or [each[1:] for each in readings]
    if not surest:
        return None
    width_px, height_px = _agreed(surest)
    return int(width_px), int(height_px)
