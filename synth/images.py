"""Reading image files, within limits."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image

from gazerig.synth.settings import InputError

MAX_IMAGE_BYTES = 400_000_000
MAX_IMAGE_PIXELS = 64_000_000
EXIF_ORIENTATION = 274
TOO_LARGE = "the image is over 64 megapixels or 400 MB"


def read_image(path: Path) -> np.ndarray:
    """Grey or RGB, in 8 or 16 bits."""
    return decode_image(read_image_bytes(path), path)


def read_image_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError(f"the image is missing: {path}")
    if path.stat().st_size > MAX_IMAGE_BYTES:
        raise InputError(f"{TOO_LARGE}: {path}")
    return path.read_bytes()


def image_size_px(file: Path | io.BytesIO, name: str | Path | None = None) -> tuple[int, int]:
    """From the header alone, before any memory is spent on pixels."""
    try:
        with Image.open(file) as header:
            width, height = header.size
            is_turned = header.format == "JPEG" and header.getexif().get(EXIF_ORIENTATION, 1) > 4
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(f"{TOO_LARGE}: {name or file}") from None
    except FileNotFoundError:
        raise InputError(f"the image is missing: {file}") from None
    except IsADirectoryError:
        raise InputError(f"the image is a folder: {file}") from None
    except (OSError, ValueError):
        raise InputError(f"the image is corrupt: {name or file}") from None
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(f"{TOO_LARGE}: {name or file}")
    return (height, width) if is_turned else (width, height)


def decode_image(content: bytes, name: str | Path) -> np.ndarray:
    image_size_px(io.BytesIO(content), name)
    image = cv2.imdecode(
        np.frombuffer(content, np.uint8), cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH
    )
    if image is None:
        raise InputError(f"the image is corrupt: {name}")
    return image[..., ::-1] if image.ndim == 3 else image


def encode_png(image: np.ndarray) -> bytes:
    bgr = image[..., ::-1] if image.ndim == 3 else image
    # Differences from the row above vectorise, so they decode faster than the default.
    return cv2.imencode(".png", bgr, [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP])[
        1
    ].tobytes()


def to_grey(image: np.ndarray) -> np.ndarray:
    if (
        image.dtype not in (np.uint8, np.uint16)
        or image.ndim < 2
        or image.shape[2:] not in ((), (1,), (3,), (4,))
    ):
        raise InputError(
            f"a frame is a grey or colour uint8 or uint16 image, not {image.dtype} {image.shape}"
        )
    if image.ndim == 3:
        # The mean of the channels, as in training, which also suits RGB and BGR alike.
        colours = min(image.shape[2], 3)
        weights = (np.arange(image.shape[2]) < colours) / colours
        image = cv2.transform(image[..., ::-1] if image.strides[2] < 0 else image, weights[None])
    if image.dtype == np.uint8:
        return image
    # 16-bit files often hold 10 or 12 bits, so only the bits in use are scaled.
    return cv2.convertScaleAbs(image, alpha=255 / (2 ** int(image.max()).bit_length() - 1 or 1))
