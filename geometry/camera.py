"""The pinhole camera, with OpenCV's lens distortion."""

import numpy as np
from numpy.polynomial import Polynomial
from numpy.typing import ArrayLike

from gazerig.geometry.vectors import FloatArray, at_unit_depth, norm, unit

DISTORTION_LENGTHS = (0, 4, 5, 8, 12)
NEWTON_STEPS = 12
WIDEST_FISHEYE_RAD = np.radians(88)
UNDISTORT_TOLERANCE = 1e-9  # at unit depth: far below a thousandth of a pixel


class Camera:
    """Intrinsics. `focal_px` (fx, fy) and `centre_px` (cx, cy) broadcast against the points.

    `distortion` is OpenCV's k1, k2, p1, p2 [, k3 [, k4, k5, k6 [, s1, s2, s3, s4]]].
    `size_px` is the width and height that the numbers were calibrated for, if it is known.
    With `fisheye` the model is `cv2.fisheye`'s, and `distortion` is its k1 to k4.
    """

    def __init__(
        self,
        focal_px: ArrayLike,
        centre_px: ArrayLike,
        distortion: ArrayLike = (),
        size_px: tuple[int, int] | None = None,
        fisheye: bool = False,
    ) -> None:
        self.fisheye = fisheye
        self.size_px = None if size_px is None else (int(size_px[0]), int(size_px[1]))
        self.focal_px = np.asarray(focal_px, dtype=float) * np.ones(2)
        self.centre_px = np.asarray(centre_px, dtype=float)
        given = np.asarray(distortion, dtype=float).ravel()
        if not np.all((self.focal_px > 0) & (self.focal_px < np.inf)):
            raise ValueError(f"focal_px must be positive and finite, not {focal_px!r}")
        if self.centre_px.shape[-1:] != (2,) or not np.isfinite(self.centre_px.sum() + given.sum()):
            raise ValueError("centre_px takes (cx, cy), and it and distortion must be finite")
        if len(given) not in DISTORTION_LENGTHS:
            raise ValueError(f"distortion takes 4, 5, 8 or 12 coefficients, not {len(given)}")
        self.distortion = np.pad(given, (0, max(DISTORTION_LENGTHS) - len(given)))

    def moved(self, centre_px: ArrayLike) -> "Camera":
        """The same lens, with another principal point, as a window on its sensor has."""
        return Camera(self.focal_px, centre_px, self.distortion, self.size_px, self.fisheye)

    @property
    def is_pinhole(self) -> bool:
        return not (self.fisheye or self.distortion.any())

    @property
    def matrix(self) -> FloatArray:
        """OpenCV's 3×3 camera matrix, for a single camera."""
        (fx, fy), (cx, cy) = self.focal_px, self.centre_px
        return np.array([[fx, 0, cx], [0, fy, cy], [0, 0, 1]])

    def project(self, point_mm: ArrayLike) -> FloatArray:
        """(..., 3) points to (..., 2) pixels; NaN for a point that is not ahead of the camera."""
        point = np.asarray(point_mm, dtype=float)
        depth = np.where(point[..., 2:] > 0, point[..., 2:], np.nan)
        return self._distort(point[..., :2] / depth) * self.focal_px + self.centre_px

    def unproject(self, point_px: ArrayLike) -> FloatArray:
        """(..., 2) pixels to (..., 3) unit rays; NaN where the lens model has no inverse."""
        distorted = (np.asarray(point_px, dtype=float) - self.centre_px) / self.focal_px
        return unit(at_unit_depth(self._undistort(distorted)))

    def _distort(self, xy: np.ndarray) -> np.ndarray:
        if self.is_pinhole:
            return xy
        if self.fisheye:
            tangent = np.maximum(norm(xy), 1e-12)[..., None]
            return xy * self._fisheye_radius(np.arctan(tangent)) / tangent
        k1, k2, p1, p2, k3, k4, k5, k6, s1, s2, s3, s4 = self.distortion
        x, y = xy[..., 0], xy[..., 1]
        r2 = x * x + y * y
        radial = (1 + r2 * (k1 + r2 * (k2 + r2 * k3))) / (1 + r2 * (k4 + r2 * (k5 + r2 * k6)))
        shift_x = 2 * p1 * x * y + p2 * (r2 + 2 * x * x) + r2 * (s1 + r2 * s2)
        shift_y = 2 * p2 * x * y + p1 * (r2 + 2 * y * y) + r2 * (s3 + r2 * s4)
        return np.stack([x * radial + shift_x, y * radial + shift_y], axis=-1)

    @property
    def _fisheye_radius(self) -> Polynomial:
        """At unit focal length, from the angle off the axis."""
        k1, k2, k3, k4 = self.distortion[:4]
        return Polynomial([0, 1, 0, k1, 0, k2, 0, k3, 0, k4])

    def _unfish(self, distorted: FloatArray) -> FloatArray:
        curve, radius = self._fisheye_radius, np.maximum(norm(distorted), 1e-12)[..., None]
        angle, slope = radius, curve.deriv()
        with np.errstate(all="ignore"):
            for _ in range(NEWTON_STEPS):
                angle = angle - (curve(angle) - radius) / slope(angle)
            is_real = (np.abs(curve(angle) - radius) < UNDISTORT_TOLERANCE) & (slope(angle) > 0)
            is_ahead = (angle > 0) & (angle < WIDEST_FISHEYE_RAD)
            return np.where(is_real & is_ahead, distorted * np.tan(angle) / radius, np.nan)

    def _undistort(self, distorted: FloatArray) -> FloatArray:
        if self.is_pinhole:
            return distorted
        if self.fisheye:
            return self._unfish(distorted)
        # Newton's method: OpenCV's fixed-point iteration stalls in the corners of a wide lens.
        xy, step = distorted, 1e-7
        with np.errstate(all="ignore"):
            for _ in range(NEWTON_STEPS):
                here = self._distort(xy)
                slopes = [(self._distort(xy + step * axis) - here) / step for axis in np.eye(2)]
                (a, c), (b, d) = (np.moveaxis(slope, -1, 0) for slope in slopes)
                error_x, error_y = np.moveaxis(here - distorted, -1, 0)
                change = np.stack([d * error_x - b * error_y, a * error_y - c * error_x], axis=-1)
                xy = xy - change / (a * d - b * c)[..., None]
            converged = norm(self._distort(xy) - distorted) < UNDISTORT_TOLERANCE
            # Far out, the polynomial folds back over the image. A root there is no real ray.
            unfolded = (a * d - b * c > 0) & (a + d > 0)
        return np.where((converged & unfolded)[..., None], xy, np.nan)
