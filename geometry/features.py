"""Measuring the pupil and the glints in an infrared frame."""

import cv2
import numpy as np
from numpy.typing import NDArray
from scipy import ndimage
from scipy.optimize import linear_sum_assignment

from gazerig.geometry.normalisation import LEFT, MEAN_INTEROCULAR_MM, RIGHT
from gazerig.geometry.vectors import FloatArray, norm

# Lengths on the eye, in mm.
WINDOW = (30, 20)
GLINT_WIDTH = 1.8
MID_IRIS = 4.0
LARGEST_PUPIL_RADIUS = 4.5
GLINT_REACH = 7.0

SATURATED = 245
BRIGHTEST_PUPIL, BRIGHTEST_IRIS = 225, 180
"""A spot on a brighter ground is the sheen of skin or sclera."""
FAINTEST_GLINT_SHARE = 0.15
LEAST_LIKENESS = 0.9
"""The correlation between the patterns of the lights and of their glints."""
LEAST_OF_MANY, ANCHOR_SPOTS, MOST_TWIST_RAD = 3, 6, 0.3
MOST_GAP = 0.35
"""Between a glint and its place in the pattern, as a share of the spacing of the lights."""
FINEST_PX_PER_MM = 7
"""Past this, a pupil departs from an ellipse by more than its edge is out."""
LEAST_CONTRAST = 12
SPOKES = np.exp(2j * np.pi * np.arange(48) / 48).view(float).reshape(-1, 2)


def measure_features(
    frame: NDArray[np.uint8], detections_px: FloatArray, lights_mm: FloatArray, bright_pupil: bool
) -> tuple[FloatArray, FloatArray]:
    """The pupils (eyes, 2) and glints (eyes, lights, 2) in pixels; NaN where not found.

    The pupil is the centre of an ellipse. Glints must saturate, and are known by the pattern of
    the lights.
    """
    px_per_mm = float(norm(detections_px[LEFT] - detections_px[RIGHT])) / MEAN_INTEROCULAR_MM
    # A convex mirror keeps the lights' pattern, the right way up.
    eyes = [
        measure_eye(frame, at, px_per_mm, lights_mm[:, :2], bright_pupil) for at in detections_px
    ]
    pupils_px, glints_px = map(np.array, zip(*eyes, strict=True))
    return pupils_px, glints_px


def measure_eye(
    frame: NDArray[np.uint8],
    detection_px: FloatArray,
    px_per_mm: float,
    pattern: FloatArray,
    bright_pupil: bool,
) -> tuple[FloatArray, FloatArray]:
    """The same for one eye, whose glints lie as `pattern` (lights, 2) does, at any scale."""
    if not np.isfinite(detection_px).all():
        return np.full(2, np.nan), np.full(pattern.shape, np.nan)
    size_px = np.multiply(WINDOW, px_per_mm).astype(int)
    left, top = corner_px = np.maximum(detection_px - size_px / 2, 0).astype(int)
    window = frame[top : top + size_px[1], left : left + size_px[0]]
    kernel = np.ones((int(GLINT_WIDTH * px_per_mm) | 1,) * 2, np.uint8)
    unlit = cv2.morphologyEx(window, cv2.MORPH_OPEN, kernel).astype(np.float32)
    spots_px = _spots(window, unlit, BRIGHTEST_PUPIL if bright_pupil else BRIGHTEST_IRIS)
    sign = 1 if bright_pupil else -1
    pupil_px = _pupil(sign * window.astype(np.float32), sign * unlit, spots_px, px_per_mm)
    nearness_px = norm(spots_px - pupil_px)
    near_px = spots_px[np.argsort(nearness_px)][: (nearness_px < GLINT_REACH * px_per_mm).sum()]
    name = _whole_pattern if len(pattern) <= LEAST_OF_MANY else _part_of_pattern
    return corner_px + pupil_px, corner_px + name(near_px, pattern - pattern.mean(axis=0))


def _whole_pattern(spots_px: FloatArray, pattern: FloatArray) -> FloatArray:
    """The first spots, in the order of the lights. A few lights are known only all together."""
    if len(chosen_px := spots_px[: len(pattern)]) == len(pattern):
        ours = chosen_px - chosen_px.mean(axis=0)
        matches = pattern @ ours.T
        pairs = linear_sum_assignment(matches, maximize=True)
        if matches[pairs].sum() >= LEAST_LIKENESS * np.linalg.norm(pattern) * np.linalg.norm(ours):
            return chosen_px[pairs[1]]
    return np.full(pattern.shape, np.nan)


def _part_of_pattern(spots_px: FloatArray, pattern: FloatArray) -> FloatArray:
    """Of many lights, lids hide some, and tears add spots. Two spots, taken for any two lights,
    place the pattern; the placing that explains most spots wins."""
    spots, lights = spots_px @ (1, 1j), pattern @ (1, 1j)
    ours, theirs = (
        np.triu_indices(min(len(spots), ANCHOR_SPOTS), 1),
        np.nonzero(lights[:, None] != lights),
    )
    gain = (spots[ours[1]] - spots[ours[0]])[:, None] / (lights[theirs[1]] - lights[theirs[0]])
    pair, other = np.nonzero(np.abs(np.angle(gain)) < MOST_TWIST_RAD)
    if len(spots) >= LEAST_OF_MANY and len(pair):
        gain = gain[pair, other, None]
        placed = spots[ours[0][pair], None] + gain * (lights - lights[theirs[0][other], None])
        spacing = np.median(np.sort(np.abs(lights[:, None] - lights))[:, 1])
        gaps = np.abs(placed[..., None] - spots) / (np.abs(gain[..., None]) * spacing)
        fit = np.maximum(1 - (gaps.min(axis=2) / MOST_GAP) ** 2, 0)
        best = np.argmax(fit.sum(axis=1) - np.abs(np.angle(gain[:, 0])))
        if (is_found := fit[best] > 0).sum() >= LEAST_OF_MANY:
            return np.where(is_found[:, None], spots_px[gaps[best].argmin(axis=1)], np.nan)
    return np.full(pattern.shape, np.nan)


def _spots(window: NDArray[np.uint8], unlit: FloatArray, brightest_ground: int) -> FloatArray:
    """Centroids of the small, saturated spots, by how far each pixel has gone toward white."""
    cores, _ = ndimage.label((window > (unlit + 255) / 2) & (unlit < brightest_ground))
    numbers = np.unique(cores[(window >= SATURATED) & (cores > 0)])
    cores = np.where(np.isin(cores, numbers), cores, 0).astype(np.uint16)
    spots = cv2.dilate(cores, cv2.getStructuringElement(cv2.MORPH_CROSS, (3, 3))).astype(int)
    # A glint often straddles the pupil's edge, so its ground is filled in from around it.
    ground = cv2.inpaint(window, (spots > 0).view(np.uint8), 2, cv2.INPAINT_NS).astype(np.float32)
    weights = np.maximum((window - ground) / (256 - ground) - FAINTEST_GLINT_SHARE, 1e-6)
    return np.reshape(ndimage.center_of_mass(weights, spots, numbers), (-1, 2))[:, ::-1]


def _pupil(
    image: FloatArray, unlit: FloatArray, spots_px: FloatArray, px_per_mm: float
) -> FloatArray:
    """In images signed so that the pupil is the high side of its edge."""
    smooth, aside = cv2.GaussianBlur(unlit, (0, 0), 0.5 * px_per_mm), round(MID_IRIS * px_per_mm)
    flanks = np.maximum(smooth[:, : -2 * aside], smooth[:, 2 * aside :])
    # Between the lids, only the pupil stands out from what lies on both sides of it.
    standing_out = cv2.GaussianBlur(smooth[:, aside:-aside] - flanks, (0, 0), 0.7 * px_per_mm)
    row, column = np.unravel_index(standing_out.argmax(), standing_out.shape)
    pupil_tone, iris_tone = smooth[row, column + aside], flanks[row, column]
    if pupil_tone - iris_tone < LEAST_CONTRAST:
        return np.full(2, np.nan)

    start_px, steps_px = (
        np.array([column + aside, row]),
        np.arange(0, LARGEST_PUPIL_RADIUS * px_per_mm, 0.25),
    )
    places_px = start_px + SPOKES[:, None] * steps_px[:, None]
    profiles = ndimage.map_coordinates(image, places_px.T[::-1], order=1, mode="nearest").T
    in_glint = (norm(places_px[..., None, :] - spots_px) < 0.45 * GLINT_WIDTH * px_per_mm).any(-1)
    crossing = ((profiles < (pupil_tone + iris_tone) / 2) & ~in_glint).argmax(axis=1)
    spoke = np.arange(len(SPOKES))
    beyond = profiles[spoke, np.minimum(crossing + int(2 * px_per_mm), len(steps_px) - 1)]
    on_iris = np.abs(beyond - np.median(beyond)) < 0.25 * (pupil_tone - iris_tone) + 5
    edge_px = places_px[spoke, crossing][(crossing > 0) & ~in_glint[spoke, crossing - 1] & on_iris]

    for tolerance_px in (1.5, 0.8, 0.5, np.inf):
        if len(edge_px) < 0.45 * len(SPOKES):
            return np.full(2, np.nan)
        centre_px, axes_px, angle_deg = cv2.fitEllipse(edge_px.astype(np.float32))
        turn = cv2.getRotationMatrix2D((0, 0), angle_deg, 1)[:, :2]
        off_px = (norm((edge_px - centre_px) @ turn.T / axes_px) - 0.5) * np.mean(axes_px)
        edge_px = edge_px[np.abs(off_px) < tolerance_px * max(px_per_mm / FINEST_PX_PER_MM, 1)]
    return np.array(centre_px) if min(axes_px) > 0.6 * max(axes_px) else np.full(2, np.nan)
