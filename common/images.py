"""Reading image files, within limits."""

import io
from pathlib import Path

import cv2
import numpy as np
from PIL import Image, ImageOps

from gazerig.common.errors import InputError

MAX_IMAGE_BYTES = 400_000_000
MAX_IMAGE_PIXELS = 64_000_000
PNG_END = b"IEND\xaeB`\x82"
EXIF_ORIENTATION = 274
TURNED = range(2, 9)  # the tag's values that turn or mirror a picture
STAMPED_EDGE_PX = 2
MOST_OVER_NEIGHBOURS = 3
"""Optics spread even a glint over its neighbours. A pixel that stands out more is not light."""
TOO_LARGE = "the image is over 64 megapixels or 400 MB"


def read_image(path: Path) -> np.ndarray:
    """Grey or RGB, in 8 or 16 bits."""
    return decode_image(read_image_bytes(path), path)


def read_picture(path: Path) -> np.ndarray:
    """Upright, as a viewer shows it: only for a picture that no pixel coordinates refer to."""
    content = read_image_bytes(path)
    if read_header(io.BytesIO(content), path)[1] not in TURNED:
        return decode_image(content, path)
    try:
        upright = ImageOps.exif_transpose(Image.open(io.BytesIO(content)))
    except (OSError, ValueError, SyntaxError):
        raise InputError("the image is corrupt", file=path) from None
    if upright.mode.startswith("I"):
        return np.asarray(upright, np.uint16)
    return np.asarray(upright.convert("RGB"))


def read_image_bytes(path: Path) -> bytes:
    if not path.is_file():
        raise InputError("the image is missing", file=path)
    if path.stat().st_size > MAX_IMAGE_BYTES:
        raise InputError(TOO_LARGE, file=path)
    return path.read_bytes()


def image_size_px(file: Path | io.BytesIO, name: str | Path | None = None) -> tuple[int, int]:
    """Of an image that pixel coordinates refer to."""
    size_px, orientation = read_header(file, name)
    if orientation in TURNED:  # some tools give coordinates in the stored pixels, others upright
        raise InputError(
            "the image has an EXIF orientation tag; save it without one, turned as it was when "
            "its points were found",
            file=f"{name or file} (Orientation = {orientation})",
        )
    return size_px


def read_header(
    file: Path | io.BytesIO, name: str | Path | None = None
) -> tuple[tuple[int, int], int]:
    """The size and the orientation tag, before any memory is spent on pixels."""
    try:
        with Image.open(file) as header:
            width, height = header.size
            # The base class's method, because PNG's own decodes the whole image.
            orientation = Image.Image.getexif(header).get(EXIF_ORIENTATION, 1)
    except (Image.DecompressionBombError, Image.DecompressionBombWarning):
        raise InputError(TOO_LARGE, file=name or file) from None
    except FileNotFoundError:
        raise InputError("the image is missing", file=file) from None
    except IsADirectoryError:
        raise InputError("the image is a folder", file=file) from None
    except (OSError, ValueError, SyntaxError):
        raise InputError("the image is corrupt", file=name or file) from None
    if width * height > MAX_IMAGE_PIXELS:
        raise InputError(TOO_LARGE, file=name or file)
    return (width, height), orientation


def decode_image(content: bytes, name: str | Path) -> np.ndarray:
    image_size_px(io.BytesIO(content), name)
    flags = cv2.IMREAD_ANYCOLOR | cv2.IMREAD_ANYDEPTH | cv2.IMREAD_IGNORE_ORIENTATION
    image = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if image is None:
        raise InputError("the image is corrupt", file=name)
    return image[..., ::-1] if image.ndim == 3 else image


def encode_png(image: np.ndarray) -> bytes:
    bgr = image[..., ::-1] if image.ndim == 3 else image
    # Differences from the row above vectorise, so they decode faster than the default.
    return cv2.imencode(".png", bgr, [cv2.IMWRITE_PNG_FILTER, cv2.IMWRITE_PNG_FILTER_UP])[
        1
    ].tobytes()


def is_whole_png(path: Path) -> bool:
    if not path.exists():
        return False
    with path.open("rb") as file:
        file.seek(max(path.stat().st_size - len(PNG_END), 0))
        return file.read() == PNG_END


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
        forward = image[..., ::-1] if image.strides[2] < 0 else image
        # OpenCV has a fast path for a square matrix alone.
        image = cv2.extractChannel(cv2.transform(forward, np.tile(weights, (len(weights), 1))), 0)
    if image.dtype == np.uint8:
        return image
    # 16-bit files often hold 10 or 12 bits, so only the bits in use are scaled.
    return cv2.convertScaleAbs(image, alpha=255 / (2 ** _bits_in_use(image) - 1 or 1))


def _bits_in_use(image: np.ndarray) -> int:
    """By the light alone: cameras write counters along an edge, and sensors have hot pixels."""
    edge = STAMPED_EDGE_PX if min(image.shape) > 4 * STAMPED_EDGE_PX else 0
    inner = image[edge : image.shape[0] - edge, edge : image.shape[1] - edge]
    row_peaks, peak = inner.max(axis=1), 0
    # Brightest row first, and only while a row could add a bit: most frames need just one.
    for row in np.argsort(row_peaks)[::-1]:
        if int(row_peaks[row]).bit_length() <= peak.bit_length():
            break
        around = cv2.medianBlur(inner[max(row - 1, 0) : row + 2], 3)[min(row, 1)]
        is_light = inner[row] // MOST_OVER_NEIGHBOURS <= around
        peak = max(peak, int(inner[row].max(initial=0, where=is_light)))
    return peak.bit_length()
