"""Maps that need no training. Each takes an RGB picture, and gives a small grid of weights."""

from collections.abc import Callable

import cv2
import numpy as np

from gazerig.geometry.vectors import FloatArray
from gazerig.implicit.maps.grids import centre_density, resized

GRAPH_CELLS = 32
ACTIVATION_SD, CONCENTRATION_SD = 0.15, 0.06  # of the graph's longer side
GRAPH_SCALES = (4, 2, 1)
SPECTRUM_PX = 64


def centre(image: np.ndarray) -> FloatArray:
    return centre_density((SPECTRUM_PX, SPECTRUM_PX))


def spectral_residual(image: np.ndarray) -> FloatArray:
    """Hou and Zhang's, times the centre prior."""
    grey = resized(image, SPECTRUM_PX / max(image.shape)).mean(axis=2)
    spectrum = np.fft.fft2(grey)
    log_amplitude = np.log(np.abs(spectrum) + 1e-6)
    residual = log_amplitude - cv2.blur(log_amplitude, (3, 3))
    energy = np.abs(np.fft.ifft2(np.exp(residual + 1j * np.angle(spectrum)))) ** 2
    return cv2.GaussianBlur(energy, (0, 0), 3) * centre_density(grey.shape[::-1])


def gbvs(image: np.ndarray) -> FloatArray:
    """Graph-based visual saliency (Harel, Koch and Perona), over intensity, colour and orientation.

    Both of its Markov chains are reversible, so their equilibria have closed forms.
    """
    rows, columns = resized(image, GRAPH_CELLS / max(image.shape)).shape[:2]
    places = np.indices((rows, columns)).reshape(2, -1).T.astype(np.float32)
    apart2 = ((places[:, None] - places) ** 2).sum(axis=-1) / GRAPH_CELLS**2
    near, nearer = (np.exp(-0.5 * apart2 / sd**2) for sd in (ACTIVATION_SD, CONCENTRATION_SD))

    channels = np.zeros((3, rows * columns))
    for scale in GRAPH_SCALES:
        size_px = (2 * scale * columns, 2 * scale * rows)
        level = cv2.resize(image, size_px, interpolation=cv2.INTER_AREA).astype(np.float32) / 255
        for channel, features in enumerate(_features(level)):
            for feature in features:
                cells = cv2.resize(feature, (columns, rows), interpolation=cv2.INTER_AREA).ravel()
                activation = (np.abs(cells[:, None] - cells) * near).sum(axis=1)
                concentrated = activation * (nearer @ activation)
                channels[channel] += concentrated / (concentrated.sum() + 1e-12) / len(features)
    return np.asarray(cv2.GaussianBlur(channels.sum(axis=0).reshape(rows, columns), (0, 0), 0.7))


def _features(level: FloatArray) -> list[list[np.ndarray]]:
    red, green, blue = np.moveaxis(level, -1, 0)
    intensity, brightest = level.mean(axis=2), level.max(axis=2) + 0.05
    colours = [np.abs(red - green) / brightest, np.abs(blue - np.minimum(red, green)) / brightest]
    edges = []
    for angle in np.arange(4) * np.pi / 4:
        pair = (cv2.getGaborKernel((9, 9), 1.5, angle, 4, 1, phase) for phase in (0, np.pi / 2))
        edges.append(
            np.hypot(*(cv2.filter2D(intensity, -1, kernel - kernel.mean()) for kernel in pair))
        )
    return [[intensity], colours, edges]


BASELINES: dict[str, Callable[[np.ndarray], FloatArray]] = {
    "centre": centre,
    "spectral": spectral_residual,
    "gbvs": gbvs,
}
