"""Following a pair of eyes from frame to frame, and searching for them when they are lost."""

import math
from collections.abc import Iterator
from dataclasses import dataclass
from functools import cached_property

import cv2
import numpy as np

from gazerig.common.errors import InputError
from gazerig.geometry import LEFT, RIGHT, Camera
from gazerig.geometry.normalisation import MEAN_INTEROCULAR_MM
from gazerig.geometry.vectors import FloatArray, norm
from gazerig.synth.recordings.frame_checks import LEAST_INTEROCULAR_PX, check_size
from gazerig.train3d.finder.network import CELL_PX, WINDOW, Finder, Sighting
from gazerig.train3d.frames import CaptureLike, grey_frame
from gazerig.train3d.model_file import Model
from gazerig.train3d.sight.judging import NotFoundError

LEAST_ODDS, SURE_ODDS, WORTH_A_LOOK_ODDS = -0.5, 1.5, -2.0
"""It takes more to start on a face than to keep hold of one."""
CERTAIN_ODDS, SWITCH_ODDS, DOUBTED_FRAMES = 3.5, 1.0, 20
"""What it holds may be a pattern in the room, so it looks about now and then until certain."""
PYRAMID_STEP, MOST_FINE = 1.45, 6
FARTHER = 1.4
"""It searches this far past the farthest face of its training."""
MOST_LOOKS, SETTLED_SHARE = 4, 0.06
"""A look is repeated until the eyes move by less than this share of the distance between them."""
NOWHERE = Sighting(-math.inf, np.full((2, 2), np.nan))


@dataclass
class Follower:
    finder: Finder
    last_px: FloatArray | None = None
    doubted_frames: int = 0

    def find(self, image: np.ndarray, camera: Camera) -> FloatArray:
        """Of several faces it keeps to the one that it has, and otherwise takes the nearest."""
        check_size(image.shape[::-1], camera)
        found = NOWHERE if self.last_px is None else self._look(image, self.last_px)
        self.doubted_frames = 0 if found.odds > CERTAIN_ODDS else self.doubted_frames + 1
        if found.odds < SURE_ODDS or self.doubted_frames % DOUBTED_FRAMES == DOUBTED_FRAMES - 1:
            for guess_px in self._guesses(image, camera):
                other = self._look(image, guess_px)
                if other.odds > max(found.odds + SWITCH_ODDS, SURE_ODDS):
                    found = other
                if found.odds > CERTAIN_ODDS:
                    break
        if found.odds < LEAST_ODDS:
            raise NotFoundError("no eyes were found", fix="if a face is there, is it upright?")
        self.last_px = found.points_px
        return found.points_px

    def _look(self, image: np.ndarray, points_px: FloatArray) -> Sighting:
        """Closely, in a window that is level with the eyes and has them at the usual scale."""
        for _ in range(MOST_LOOKS):
            apart_px = norm(points_px[LEFT] - points_px[RIGHT])
            if not (_is_on(image, points_px) and apart_px >= LEAST_INTEROCULAR_PX):
                return NOWHERE
            window, frame_from_window = _window(image, points_px)
            odds, seen_px = self.finder.best(window)
            moved_px = _mapped(frame_from_window, seen_px) - points_px
            points_px = points_px + moved_px
            if odds < WORTH_A_LOOK_ODDS:
                break
            if norm(moved_px).max() < SETTLED_SHARE * apart_px and _is_on(image, points_px):
                return Sighting(odds, points_px)
        return NOWHERE

    def _guesses(self, image: np.ndarray, camera: Camera) -> Iterator[FloatArray]:
        """The best place at each size of face, from the largest down."""
        farthest_mm = FARTHER * self.finder.farthest_mm.item()
        apart_px = [max(camera.focal_px.mean() * MEAN_INTEROCULAR_MM / farthest_mm, 20)]
        while apart_px[-1] * PYRAMID_STEP < 0.7 * max(image.shape):
            apart_px.append(apart_px[-1] * PYRAMID_STEP)
        levels = [image]
        for each_px in apart_px:
            size_px = np.array(image.shape[::-1]) * WINDOW.interocular_px / each_px
            size_px = np.maximum(size_px.round().astype(int), 1)
            levels.append(cv2.resize(levels[-1], size_px.tolist(), interpolation=cv2.INTER_AREA))
        for level in reversed(levels[1:]):
            upright, level_from_upright = _upright(level, self.finder.roll_deg.item())
            odds, seen_px = self.finder.best(upright)
            if odds > WORTH_A_LOOK_ODDS:
                in_level_px = _mapped(level_from_upright, seen_px)
                yield (in_level_px + 0.5) * np.divide(image.shape, level.shape)[::-1] - 0.5


@dataclass
class Completer:
    """Gives eye points to the captures of one stream that have none."""

    model: Model

    @cached_property
    def follower(self) -> Follower:
        return Follower(self.model.needed_finder())

    def __call__(self, capture: CaptureLike) -> CaptureLike:
        """A frame that gives none is replaced by the error that says why."""
        frame, given_px, camera = capture
        if given_px is not None:
            return capture
        follower = self.follower
        try:
            image = grey_frame(frame)
            return image, follower.find(image, camera), camera
        except InputError as error:
            return error.with_traceback(None), None, camera  # which would keep the frame alive


def _window(image: np.ndarray, points_px: FloatArray) -> tuple[np.ndarray, FloatArray]:
    """Level with these eye points, and the 2×3 map back. No lens bends so small a patch by much."""
    x, y = (points_px[LEFT] - points_px[RIGHT]) / WINDOW.interocular_px
    turn = np.array([[x, -y], [y, x]])
    matrix = np.column_stack([turn, points_px.mean(axis=0) - turn @ WINDOW.centre_px])
    # Cut at about the frame's own scale, and then averaged down.
    fine = min(math.ceil(math.hypot(x, y)), MOST_FINE)
    from_fine = np.column_stack([turn / fine, _mapped(matrix, np.full(2, 0.5 / fine - 0.5))])
    size_px = fine * WINDOW.width_px, fine * WINDOW.height_px
    flags = cv2.WARP_INVERSE_MAP | cv2.INTER_LINEAR
    cut = cv2.warpAffine(image, from_fine, size_px, None, flags, cv2.BORDER_REPLICATE)
    return cv2.resize(cut, WINDOW[:2], interpolation=cv2.INTER_AREA), matrix


def _mapped(matrix: FloatArray, points_px: FloatArray) -> FloatArray:
    return points_px @ matrix[:, :2].T + matrix[:, 2]


def _upright(image: np.ndarray, roll_deg: float) -> tuple[np.ndarray, FloatArray]:
    """Turned level and padded to whole cells, and the 2×3 map back."""
    size_px = np.array(image.shape[::-1])
    matrix = cv2.getRotationMatrix2D(tuple((size_px - 1) / 2), roll_deg, 1)
    turned_px = CELL_PX * (np.abs(matrix[:, :2]) @ size_px // CELL_PX + 2).astype(int)
    matrix[:, 2] += (turned_px - size_px) / 2
    turned = cv2.warpAffine(image, matrix, turned_px.tolist(), borderMode=cv2.BORDER_REPLICATE)
    return turned, np.asarray(cv2.invertAffineTransform(matrix))


def _is_on(image: np.ndarray, points_px: FloatArray) -> bool:
    return bool(np.all((points_px > 0) & (points_px < np.array(image.shape[::-1]) - 1)))
