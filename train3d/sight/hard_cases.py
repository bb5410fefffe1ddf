"""The viewer's training data: rendered eyes of many rigs, open, blinking, covered and missed."""

from dataclasses import replace
from typing import NamedTuple

import cv2
import numpy as np
from numpy.random import Generator
from numpy.typing import ArrayLike

from gazerig.geometry.vectors import FloatArray
from gazerig.synth import Crops, Part, Scene, render_crops
from gazerig.synth.labels import label
from gazerig.synth.stage import Stage
from gazerig.synth.stage.glints import Glints
from gazerig.train3d.sight.viewer import WINDOW, WINDOWS, Look

SEEDS = 2**65
"""Added to the seed, so that these people are in no dataset, training or test."""
PUPIL_RINGS = (0.4, 0.7, 0.9)
OPEN_SHARES = (0.15, 0.45)
"""An eye goes from shut to open as this much of its pupil comes into view."""
BLINK_SHARES = (0.02, 0.16)
"""A blink misleads long before that, since a tracker takes a low lid for a look downward."""
COVER_SHARES, NEAR_PUPIL_PX = (0.02, 0.1), 9
"""So does anything over the iris."""
FOUND_WITHIN, MISSED_BEYOND = 0.1, 0.2  # of the interocular distance
MISSED_FRAMES = 0.1
CHANCES = {"cover": 0.25, "cover all": 0.12, "turn": 0.08}
ROWS, COLUMNS = np.mgrid[: WINDOW.height_px, : WINDOW.width_px].astype(np.float32)


class _Pupil(NamedTuple):
    points_px: FloatArray
    parts: np.ndarray
    blinked: float
    """The share of it that a blink hides."""


def hard_cases(count: int, seed: int) -> tuple[np.ndarray, FloatArray, FloatArray]:
    """The eyes in `count` frames of a random rig: windows, each `Look`'s odds, and `TRAITS`."""
    rng = np.random.default_rng(seed)
    missed = rng.random(count) < MISSED_FRAMES
    angle = rng.uniform(0, 2 * np.pi, (count, 1))
    far = rng.uniform(MISSED_BEYOND, 0.9, (count, 1)) * np.exp(1j * angle) * missed[:, None]
    near = FOUND_WITHIN * rng.random((count, 2)) ** 2 * np.exp(2j * np.pi * rng.random((count, 2)))
    offsets = np.stack([(far + near).real, (far + near).imag], axis=-1)
    scene = _any_rig(rng)
    crops = render_crops(
        scene, range(count), SEEDS + seed, sizes=WINDOWS, offsets=offsets, threads=1
    )
    grey = crops.eyes.mean(axis=-1) if scene.rig.spectrum == "visible" else crops.eyes
    windows = grey.reshape(-1, *ROWS.shape).astype(np.float32)
    points_px, parts = _pupils(scene, crops)
    unblinking = replace(crops.poses, lid_closure=0 * crops.poses.lid_closure)
    at_rest = _pupils(scene, replace(crops, poses=unblinking))[1]
    blinked = np.mean((at_rest == Part.PUPIL) & (parts != Part.PUPIL), axis=1)
    # A window that misses its own eye may land on the other.
    on_other = np.abs(np.abs(far.real) - 1) + np.abs(far.imag) < 2 * MISSED_BEYOND

    rig_traits = _rig_traits(Stage(scene, crops.poses))
    places = (points_px.mean(axis=1) - WINDOW.centre_px) / (0.03 * WINDOW.interocular_px)

    cases = []
    for row in np.flatnonzero(~on_other.repeat(2)):
        pupil = _Pupil(points_px[row], parts[row], blinked[row])
        image, odds = _spoil(windows[row], None if missed[row // 2] else pupil, rng)
        image, noise = _as_any_camera(image, rng)
        cases.append((image, odds, [*rig_traits[row], noise, *places[row]]))
    images, odds, traits = map(np.array, zip(*cases, strict=True))
    return images, odds, traits


def _rig_traits(stage: Stage) -> FloatArray:
    """The first of `TRAITS`, for each eye in turn."""
    rig, lights = stage.scene.rig, stage.lights_mm / 50
    traits: list[ArrayLike] = [
        stage.pupil_glow / 0.15,
        3 * (rig.spectrum == "visible"),
        rig.glints * (4 + np.log2(rig.glint_gain) / 2),
        *(rig.glints * lights.std(axis=0)[:2]),
        2 * np.log2(np.hypot(stage.blur_mm, 0.15))[:, None],
    ]
    return np.stack(np.broadcast_arrays(*traits), axis=-1).reshape(2 * len(stage), -1)


def _any_rig(rng: Generator) -> Scene:
    lights_mm = rng.uniform(-1, 1, (rng.choice([1, 1, 2]), 3)) * (380, 260, 0)
    if rng.random() < 0.75:  # most rigs have pairs, and many pairs are level with the camera
        others_mm = lights_mm * np.array([-1, rng.choice([-1, 1]), 1])
        lights_mm = np.concatenate([lights_mm, others_mm]) * (1, rng.random() < 0.6, 1)
    rig = {
        "focal_px": np.exp(rng.triangular(np.log(450), np.log(4000), np.log(6000))),
        "image_px": [2000, 1000],
        "follow_eyes": True,
        "camera_pitch_deg": rng.uniform(-8, 22),
        "spectrum": "visible" if rng.random() < 0.25 else "infrared",
        "lights_mm": [[0, 0, 0]] if rng.random() < 0.33 else lights_mm.round(),
        "room_light": [0, 0],
        "bright_pupil": bool(rng.random() < 0.75),
        "glints": bool(rng.random() < 0.72),
        "glint_gain": rng.choice([1, 1, 1, 5]),
        "exposure": [0.5, 1.4],
        "blur_px": [0.5, rng.choice([1.2, 1.2, 3])],
    }
    reach = np.array([rng.uniform(0.4, 1)])
    pupil_mm = {"mean": 4.6, "sd": 1.1}
    people = {"frames_each": 1, "blinks": 0.35, "spectacles": 0.25, "pupil_diameter_mm": pupil_mm}
    head = {"yaw_deg": reach * [-26, 26], "pitch_deg": [-12, 10], "distance_mm": [500, 750]}
    targets = {"layout": "planes", "shared": False}
    targets |= {"yaw_deg": reach * [-28, 28], "pitch_deg": reach * [-25, 20]}
    return Scene.load("nir", {"rig": rig, "people": people, "head": head, "targets": targets})


def _pupils(scene: Scene, crops: Crops) -> tuple[FloatArray, np.ndarray]:
    """For each eye in turn: points all over its pupil, and what is seen at them."""
    glints = Glints(stage := Stage(scene, crops.poses))
    rim_px = np.nan_to_num(label(glints).pupil_outline_px)
    centre_px = rim_px.mean(axis=2, keepdims=True)
    points_px = np.concatenate([centre_px + k * (rim_px - centre_px) for k in PUPIL_RINGS], axis=2)
    rays = stage.camera.unproject(points_px.reshape(len(stage), -1, 2))
    rays = rays.reshape(*points_px.shape[:-1], 3)
    in_window_px = crops.normalisation.eyes[:, :, None].project(rays) + WINDOW.centre_px
    return np.concatenate(in_window_px), np.concatenate(glints.parts_at(rays))


def _spoil(
    image: np.ndarray, pupil: _Pupil | None, rng: Generator
) -> tuple[np.ndarray, FloatArray]:
    cover, odds = np.zeros_like(image), np.zeros(len(Look))
    if rng.random() < CHANCES["cover"]:
        cover = _cover(rng) if rng.random() > CHANCES["cover all"] else cover + 1
        image = image + cover * (_texture(image, rng) - image)
    if pupil is None or cover.min() > 0.5:
        odds[Look.ABSENT] = 1
        return image, odds
    x_px, y_px = pupil.points_px.mean(axis=0)
    near = np.exp(-0.5 * ((COLUMNS - x_px) ** 2 + (ROWS - y_px) ** 2) / NEAR_PUPIL_PX**2) + 1e-9
    covered = np.average(cover, weights=near) + np.mean(pupil.parts == Part.SPECTACLES)
    clear = np.interp(covered, COVER_SHARES, (1, 0))
    seen = clear * np.interp(np.mean(pupil.parts == Part.PUPIL), OPEN_SHARES, (0, 1))
    seen *= np.interp(pupil.blinked, BLINK_SHARES, (1, 0))
    is_turned = rng.random() < CHANCES["turn"]
    odds[Look.UPSIDE_DOWN if is_turned else Look.OPEN] = seen
    odds[Look.COVERED], odds[Look.SHUT] = 1 - clear, clear - seen
    return (image[::-1] if is_turned else image), odds


def _cover(rng: Generator) -> np.ndarray:
    """From 0 to 1: a patch, a finger or a hand's edge, as an ellipse of any size and slant."""
    x, y = (
        axis - rng.normal(middle, 17)
        for axis, middle in zip((COLUMNS, ROWS), WINDOW.centre_px, strict=True)
    )
    angle, (long_px, short_px) = rng.uniform(0, np.pi), np.exp(rng.uniform(1.8, 4.3, 2))
    along, across = x * np.cos(angle) + y * np.sin(angle), y * np.cos(angle) - x * np.sin(angle)
    if rng.random() < 0.35:  # a rectangle, as software would blank one out
        reach = np.maximum(np.abs(x / long_px), np.abs(y / short_px))
    else:
        reach = np.hypot(along / long_px, across / short_px)
    return np.clip(0.5 + (1 - reach) * min(long_px, short_px) / rng.uniform(1, 7), 0, 1)


def _texture(image: np.ndarray, rng: Generator) -> np.ndarray:
    """Anything but an eye. It is often of the skin's own tone, as a hand is."""
    tone = rng.choice([0, 255, rng.uniform(0, 255), np.median(image) * rng.uniform(0.85, 1.15)])
    return np.clip(tone + rng.choice([0, 3, 15, 60]) * _mottle(rng.integers(2, 64, 2), rng), 0, 255)


def _as_any_camera(image: np.ndarray, rng: Generator) -> tuple[np.ndarray, float]:
    """With uneven light, another tone curve, noise and the frame's edge; and the noise's trait."""
    if rng.random() < 0.5:
        shade = np.exp(rng.uniform(0, 0.3) * _mottle(rng.integers(2, 6, 2), rng))
        socket = np.exp(-(((COLUMNS - 40) / 36) ** 2) - ((ROWS - rng.uniform(16, 36)) / 18) ** 2)
        lit = np.clip(image * shade * (1 - rng.uniform(0, 0.5) * socket) / 255, 0, 1)
        image = 255 * rng.uniform(0.5, 1.1) * lit ** np.exp(rng.normal(0, 0.3))
    noise = 0.15 * rng.random() ** 4
    image = image + noise * image.mean() * rng.standard_normal(image.shape, np.float32)
    if rng.random() < 0.1:
        top, bottom = rng.integers(0, 14, 2)
        image = image[np.clip(np.arange(len(image)), top, len(image) - 1 - bottom)]
    grey = np.clip(image, 0, 255).round().astype(np.uint8)
    return cv2.equalizeHist(grey) if rng.random() < 0.08 else grey, 2 * np.log2(1 + noise / 0.015)


def _mottle(cells: np.ndarray, rng: Generator) -> np.ndarray:
    coarse = rng.standard_normal(cells, np.float32)
    return cv2.resize(coarse, ROWS.shape[::-1], interpolation=cv2.INTER_CUBIC)
