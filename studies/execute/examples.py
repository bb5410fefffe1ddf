"""The picture of what a network saw."""

import numpy as np

from gazerig.common.images import encode_png
from gazerig.geometry import LEFT, RIGHT
from gazerig.train3d.network import Inputs

EXAMPLES = 4


def example_sheet(seen: Inputs) -> bytes:
    """A few training samples as a PNG file: the eye crops above the face crop."""
    eye_crops, face_crops = (images[:EXAMPLES].cpu().numpy() for images in (seen.eyes, seen.face))
    gap = max(eye_crops.shape[-1] // 32, 1)

    def framed(images: np.ndarray, width: int = 0) -> np.ndarray:
        spare = max(width - images.shape[-1], 2 * gap)
        return np.pad(
            images, [(0, 0), (gap, gap), (spare // 2, spare - spare // 2)], constant_values=255
        )

    eyes = np.concatenate([framed(eye_crops[:, RIGHT]), framed(eye_crops[:, LEFT])], axis=2)
    width = max(eyes.shape[-1], face_crops.shape[-1]) + 4 * gap
    samples = np.concatenate([framed(eyes, width), framed(face_crops, width)], axis=1)
    return encode_png(np.hstack(list(samples)))
