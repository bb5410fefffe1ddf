"""The finder's training images: faces among things that are not faces."""

import string

import cv2
import numpy as np
from numpy.random import Generator

from gazerig.geometry import CropSize
from gazerig.train3d.finder.network import TURN_DEG, WINDOW, ZOOM

FACE = CropSize(96, 88, 32)
CLUTTER_PX, SHAPES, SHAPE_PX = 512, 3500, (1.5, 60)
MOST_SHIFT_PX = (18, 14)
CHANCES = {"no face": 0.06, "upside down": 0.04, "surround": 0.7, "edge": 0.25, "cover": 0.15}
ROWS, COLUMNS = np.mgrid[: WINDOW.height_px, : WINDOW.width_px].astype(np.float32)
FACE_EYES_PX = FACE.centre_px + np.array([[0.5, 0], [-0.5, 0]]) * FACE.interocular_px
LETTERS = list(string.ascii_letters + string.digits)
NOWHERE = np.full((2, 2), -1000.0)


def clutter(rng: Generator) -> np.ndarray:
    """Shapes of every size on top of each other, which have the statistics of photographs; with
    lettering, soft and sharp parts, shading and grain."""
    image = np.zeros((CLUTTER_PX, CLUTTER_PX), np.uint8)
    least, most = SHAPE_PX
    for size_px in np.minimum(least / rng.random(SHAPES), most):
        place, tone, kind = rng.uniform(0, CLUTTER_PX, 2), int(rng.integers(256)), rng.random()
        box = (tuple(place), tuple(2 * size_px * np.exp(rng.normal(0, 0.6, 2))), 180 * rng.random())
        if kind < 0.5:
            cv2.ellipse(image, box, tone, -1 if kind < 0.4 else 2, cv2.LINE_AA)
        elif kind < 0.93:
            upright = (*box[:2], box[2] * (kind < 0.7))
            cv2.fillConvexPoly(image, cv2.boxPoints(upright).astype(np.int32), tone, cv2.LINE_AA)
        else:
            text, corner = "".join(rng.choice(LETTERS, 4)), place.astype(int).tolist()
            cv2.putText(image, text, corner, 0, size_px / 6, tone, int(size_px / 3) + 1)

    def mottle(cells: int) -> np.ndarray:
        coarse = rng.standard_normal((cells, cells), np.float32)
        return cv2.resize(coarse, image.shape, interpolation=cv2.INTER_CUBIC)

    soft = cv2.GaussianBlur(image, (0, 0), 2).astype(np.float32)
    grain = sum(np.exp(mottle(8)) * mottle(cells) for cells in (40, 100, 250))
    shapes = soft + np.clip(0.5 + mottle(8), 0, 1) * (image - soft) - 128
    return np.clip(128 + shapes * np.clip(0.6 + mottle(6), 0, 1) + 6 * grain, 0, 255).astype(
        np.uint8
    )


def decoy(things: np.ndarray, near_px: np.ndarray, rng: Generator) -> np.ndarray:
    """A window with no face, about a place that was taken for one."""
    centre_px = (near_px + rng.uniform(-8, 8, 2)).tolist()
    return _as_any_camera(
        cv2.getRectSubPix(things, ROWS.shape[::-1], centre_px, patchType=cv2.CV_32F), rng
    )


def example(face: np.ndarray, things: np.ndarray, rng: Generator) -> tuple[np.ndarray, np.ndarray]:
    """A window near a `FACE` crop, and the eyes in it, which may be `NOWHERE`."""
    happens = {name: rng.random() < chance for name, chance in CHANCES.items()}
    if happens["no face"]:
        return _as_any_camera(_piece_of(things, rng), rng), NOWHERE
    zoom = WINDOW.interocular_px / FACE.interocular_px * ZOOM ** rng.uniform(-1, 1)
    turn_deg = rng.triangular(-TURN_DEG, 0, TURN_DEG) + 180 * happens["upside down"]
    matrix: np.ndarray = cv2.getRotationMatrix2D(tuple(FACE.centre_px), turn_deg, zoom)
    matrix[:, 2] += WINDOW.centre_px - FACE.centre_px + rng.uniform(-1, 1, 2) * MOST_SHIFT_PX
    face = face[:, ::-1] if rng.random() < 0.5 else face
    face = cv2.warpAffine(face, matrix, ROWS.shape[::-1], borderMode=cv2.BORDER_REPLICATE)
    image: np.ndarray = face.astype(np.float32)
    eyes_px = FACE_EYES_PX @ matrix[:, :2].T + matrix[:, 2]
    middle_px, apart_px = eyes_px.mean(axis=0), zoom * FACE.interocular_px
    if happens["surround"]:  # hair, clothes and the room, which a rendered head lacks
        centre_px = middle_px + apart_px * np.array([0, rng.uniform(0.1, 0.5)])
        outside = 1 - _ellipse(centre_px, apart_px * rng.uniform((0.95, 0.95), (1.4, 1.8)))
        image += outside * (_piece_of(things, rng) - image)
    if happens["cover"]:
        centre_px = middle_px + apart_px * rng.normal(0, 0.6, 2)
        cover = _ellipse(centre_px, apart_px * rng.uniform(0.1, 0.45, 2))
        image += cover * (_piece_of(things, rng) - image)
    if happens["edge"]:  # past a frame's edge, its last pixels are repeated
        margins_px = apart_px * rng.uniform(0.2, 1.2, (2, 2))
        low_px, high_px = eyes_px.min(axis=0) - margins_px[0], eyes_px.max(axis=0) + margins_px[1]
        rows = np.arange(WINDOW.height_px).clip(low_px[1], high_px[1]).astype(int)
        image = image[rows][:, np.arange(WINDOW.width_px).clip(low_px[0], high_px[0]).astype(int)]
    return _as_any_camera(image, rng), NOWHERE if happens["upside down"] else eyes_px


def _piece_of(things: np.ndarray, rng: Generator) -> np.ndarray:
    height, width = (int(side * np.exp(rng.uniform(-1, 0.9))) for side in ROWS.shape)
    top, left = rng.integers(CLUTTER_PX - height), rng.integers(CLUTTER_PX - width)
    piece = cv2.resize(things[top : top + height, left : left + width], ROWS.shape[::-1])
    return piece * np.float32(contrast := rng.random()) + np.float32(
        rng.uniform(0, 255) * (1 - contrast)
    )


def _ellipse(centre_px: np.ndarray, radii_px: np.ndarray) -> np.ndarray:
    (x, y), (across, down) = centre_px.tolist(), radii_px.tolist()
    reach = np.sqrt(((COLUMNS - x) / across) ** 2 + ((ROWS - y) / down) ** 2)
    return np.clip(0.5 + (1 - reach) * min(across, down) / 2, 0, 1)


def _as_any_camera(image: np.ndarray, rng: Generator) -> np.ndarray:
    blurred = cv2.GaussianBlur(image, (5, 5), 0.3 + rng.random() ** 3)
    toned = 255 * rng.uniform(0.4, 1.2) * (np.abs(blurred) / 255) ** float(rng.lognormal(0, 0.3))
    noise = 5 * rng.random() ** 3 * rng.standard_normal(image.shape, np.float32)
    return np.clip(toned + noise, 0, 255).astype(np.uint8)
