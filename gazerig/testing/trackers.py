"""A tracker's answer must not depend on how the same light was turned into pixels."""

import inspect
from collections.abc import Callable
from typing import Any, NamedTuple

import cv2
import numpy as np

from gazerig.geometry import Camera, Ray, angle_between_deg
from gazerig.geometry.rotations import head_rotation
from gazerig.geometry.vectors import FloatArray, norm, unit
from gazerig.synth import Labels, Scene, render_frames
from gazerig.synth.recordings import Capture
from gazerig.testing.blame import Case, broken
from gazerig.trackers.answers import read_answer

FRAMES = 16
OPPOSITE, LEAST_VARIANCE = -0.7, 1e-3
"""A correlation; and the variance below which an answer says too little to have one."""
NOISY = "or it is only noisy, and needs a larger tolerance_deg"


class Recapture(NamedTuple):
    """Another camera in the same place."""

    law: str
    cause: str
    roll_deg: float = 0
    margin_px: int = 0
    zoom: float = 1

    @property
    def new_from_old(self) -> FloatArray:
        return head_rotation(0, 0, self.roll_deg)

    def of(self, capture: Capture) -> Capture:
        frame, old = np.asarray(capture.frame), capture.camera
        size_px = np.array(frame.shape[1::-1])
        warp = (
            np.diag([*self.zoom * old.focal_px, 1]) @ self.new_from_old @ np.linalg.inv(old.matrix)
        )
        # The new frame holds all of the old, after a margin on the left and top.
        corners_px = _moved(warp, np.array([[0, 0], [0, 1], [1, 0], [1, 1]]) * size_px - 0.5)
        warp[:2, 2] += (centre_px := self.margin_px - 0.5 - corners_px.min(axis=0))
        width, height = (np.ptp(corners_px, axis=0) + self.margin_px).round().astype(int).tolist()
        image = cv2.warpAffine(
            frame, warp[:2], (width, height), flags=cv2.INTER_CUBIC, borderMode=cv2.BORDER_REPLICATE
        )
        camera = Camera(self.zoom * old.focal_px, centre_px, size_px=(width, height))
        return Capture(image, _moved(warp, np.asarray(capture.eye_points_px)), camera)


SHIFT = (
    "the answer does not change when the principal point moves",
    "it takes the principal point to be the frame's middle, or reads gaze from raw pixel positions",
)
ZOOM = (
    "the answer does not change with the resolution",
    "a focal length or a size in pixels is fixed, or the frame is resized without its camera",
)
ROLL = (
    "the answer turns with the camera's roll",
    "it does not turn its answer back from the normalised view, or takes the head to be upright",
)
RECAPTURES = [
    *(Recapture(*SHIFT, margin_px=margin_px) for margin_px in (100, 400)),
    *(Recapture(*ZOOM, zoom=zoom) for zoom in (1.25, 2)),
    *(Recapture(*ROLL, roll_deg=roll_deg) for roll_deg in (10, -30)),
]


def check_tracker(f: Any, scene: Scene | None = None, tolerance_deg: float = 0.5) -> None:
    """Check `f(captures)`, which gives (frames, eyes, 3) directions or a `Ray`.

    It may also be a class or an object with `predict_batch`, which is not calibrated.

    The frames are of `scene`, by default `nir`, without its lens distortion. Answers may move by
    `tolerance_deg` on average, and origins by the same angle as seen from the camera.
    """
    __tracebackhide__ = True
    own = f() if inspect.isclass(f) else f
    f = getattr(own, "predict_batch", own)
    rig = (scene or Scene.load("nir")).changed(
        {"rig.distortion": [], "rig.fisheye": False, "people.frames_each": 1}
    )
    frames = render_frames(rig, range(FRAMES), split="test")
    captures = list(map(Capture, frames.images, frames.labels.detection_px, frames.cameras))
    first, plain = _rays(f, captures), {"frames": f"{FRAMES} of the scene, as they are"}
    if np.isnan(first.direction).mean() > 0.5:
        cause = "it was made for another rig; pass that as scene"
        raise broken("open eyes get an answer", plain, "It lost most of them", cause)
    if np.nanmedian(first.direction[..., 2]) > 0:
        cause = "it runs from the target to the eye, or z is OpenGL's"
        raise broken("gaze runs toward the camera's side", plain, "Most have z above 0", cause)
    _check_follows_gaze(first.direction, frames.labels, plain)

    for recapture in RECAPTURES:
        case = {name: getattr(recapture, name) for name in ("roll_deg", "margin_px", "zoom")}
        try:
            again = _rays(f, list(map(recapture.of, captures)))
        except Exception as error:
            raise broken(recapture.law, case, f"It raised {error!r}", recapture.cause) from error
        turn = recapture.new_from_old
        moved_deg = angle_between_deg(again.direction @ turn, first.direction)
        origin_deg = np.degrees(
            norm(again.origin_mm @ turn - first.origin_mm) / norm(first.origin_mm)
        )
        if np.isfinite(moved_deg).sum() < np.isfinite(first.direction[..., 0]).sum() / 2:
            raise broken(recapture.law, case, "It then lost most eyes", recapture.cause)
        for name, gaps_deg in {"Directions": moved_deg, "Origins": origin_deg}.items():
            if (
                len(known_deg := gaps_deg[np.isfinite(gaps_deg)])
                and known_deg.mean() > tolerance_deg
            ):
                found = f"{name} moved by {known_deg.mean():.2f}° on average"
                raise broken(recapture.law, case, found, f"{recapture.cause}; {NOISY}")


def _check_follows_gaze(direction: FloatArray, labels: Labels, case: Case) -> None:
    """It need not be accurate, so only a fixed answer or a clearly opposite one fails."""
    law, kept = "the answer follows the gaze", np.isfinite(direction[..., 0])
    if not np.ptp(direction[kept], axis=0).any():
        raise broken(law, case, "It is the same for every eye", "it does not read the frames")
    # From the line to the camera, or the head's place would count as gaze.
    ours, true = (
        each[kept] + unit(labels.iris_mm[kept]) for each in (direction, labels.visual_axis)
    )
    for axis, name in enumerate("xy"):
        (spread, together), (_, true_spread) = np.cov(ours[:, axis], true[:, axis])
        if together < OPPOSITE * np.sqrt(max(spread, LEAST_VARIANCE) * true_spread):
            raise broken(
                law,
                case,
                f"Its {name} falls as the true one rises",
                f"the sign of {name} is flipped",
            )


def _rays(f: Callable[[list[Capture]], Any], captures: list[Capture]) -> Ray:
    copies = [
        Capture(np.array(image), np.array(points), camera) for image, points, camera in captures
    ]
    return Ray(*read_answer(f(copies), len(captures), "the tracker"))


def _moved(warp: FloatArray, points_px: FloatArray) -> FloatArray:
    return points_px @ warp[:2, :2].T + warp[:2, 2]
