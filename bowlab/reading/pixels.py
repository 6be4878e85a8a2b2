"""Arrays of any common type and layout, brought to one form: grey, or RGB on request."""

from typing import Any, cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from bowlab.core.errors import InputError, check_integer

MAX_SIDE = 1024
TOO_LARGE = "is over the limit of 179 megapixels; shrink it first"
NO_DATA = np.float64(1e30)  # beyond it lie only markers, such as float32's lowest number
Pixels = NDArray[np.uint8] | NDArray[np.float32]
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)


def as_pixels(image: ArrayLike, rgb: bool = False) -> Pixels:
    """Contiguous (height, width), or (height, width, 3): uint8 if that holds it, else 0 to 1."""
    pixels = np.asarray(image)
    if pixels.ndim == 3 and pixels.shape[2] == 1:
        pixels = pixels[..., 0]
    is_picture = pixels.ndim == 2 or (pixels.ndim == 3 and pixels.shape[2] <= 4)
    if not is_picture or pixels.size == 0 or pixels.dtype.kind not in "buif":
        raise InputError(
            "An image must be an array of numbers shaped (height, width), or (height, width, 3) "
            f"for RGB or 4 for RGBA; got {pixels.dtype} with shape {pixels.shape}."
        )
    if pixels.dtype != np.uint8:
        pixels = narrowest(pixels)
    if pixels.ndim == 2:
        return np.dstack([pixels] * 3) if rgb else np.ascontiguousarray(pixels)
    if pixels.dtype == np.uint8:
        return flatten(Image.fromarray(pixels), rgb)
    channels = pixels.shape[2]
    if rgb:
        colours = np.ascontiguousarray(pixels[..., [0, 1, 2] if channels >= 3 else [0, 0, 0]])
        return 1 - pixels[..., -1:] * (1 - colours) if channels % 2 == 0 else colours
    grey = pixels[..., :3] @ _LUMA if channels >= 3 else pixels[..., 0]
    return 1 - pixels[..., -1] * (1 - grey) if channels % 2 == 0 else grey


def flatten(picture: Image.Image, rgb: bool) -> NDArray[np.uint8]:
    """An 8-bit picture as it would look on white paper."""
    if picture.has_transparency_data:
        paper = Image.new("RGBA", picture.size, "white")
        picture = Image.alpha_composite(paper, picture.convert("RGBA"))
    if picture.mode == "LAB" and not rgb:
        picture = picture.getchannel("L")
    return np.array(picture.convert("RGB" if rgb else "L"))


def narrowest(pixels: NDArray[Any]) -> Pixels:
    """Scale to 0..1, then return to uint8 if that loses nothing, so that twins stay twins."""
    low, high = float(pixels.min()), float(pixels.max())
    if not -NO_DATA < low <= high < NO_DATA:
        raise InputError("The image has NaN, infinite or no-data pixels; replace them with numbers")
    if pixels.dtype.kind == "u" and pixels.dtype.itemsize == 2:
        low, high = 0, 65535
    elif low >= 0 and high <= 255:
        low, high = 0, 1 if high <= 1 else 255
    # SIFT ignores brightness and contrast, so any other range can simply be stretched.
    unit = (pixels - np.float64(low) if low else pixels).astype(np.float32)
    unit /= (high - low) or 1
    levels = (unit * 255 + 0.5).astype(np.uint8)
    return levels if abs(unit * 255 - levels).max() < 1e-4 else unit


def check_header(width: int, height: int, pages: int) -> None:
    """Refuse, before decoding it, what is too large or is not one picture."""
    if width * height > 179_000_000:
        raise InputError(TOO_LARGE)
    if pages > 1:
        raise InputError(f"is a stack of {pages} pages; save each page as its own file")


def upright(pixels: Pixels, orientation: object) -> Pixels:
    """Undo an EXIF or TIFF orientation, 1 to 8."""
    if orientation in (5, 6, 7, 8):
        pixels = cast(Pixels, cv2.transpose(pixels))
    for flip, orientations in {1: (2, 6), -1: (3, 7), 0: (4, 8)}.items():
        if orientation in orientations:
            pixels = cast(Pixels, cv2.flip(pixels, flip))
    return pixels


def shrunk_shape(height: int, width: int, max_side: int | None) -> tuple[int, int]:
    if max_side is None:
        return height, width
    check_integer("max_side", max_side)
    ratio = min(1, max_side / max(height, width))
    return max(1, round(height * ratio)), max(1, round(width * ratio))


def shrink(pixels: Pixels, max_side: int | None) -> Pixels:
    height, width = shrunk_shape(pixels.shape[0], pixels.shape[1], max_side)
    if (height, width) == pixels.shape[:2]:
        return pixels
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=cv2.INTER_AREA))
