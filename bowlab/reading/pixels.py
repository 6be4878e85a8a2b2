"""Bringing arrays of any common type and layout to one form: grey, or RGB on request."""

from typing import cast

import cv2
import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image, ImageStat

from bowlab.core.errors import InputError, check_integer

# A picture is uint8 if that holds it exactly, and otherwise float32 from 0 to 1.
Pixels = NDArray[np.uint8] | NDArray[np.float32]
# The longest side that a picture may keep; or one (height, width) for all; or None for no limit.
MaxSide = int | tuple[int, int] | None

MAX_SIDE = 1024
TOO_LARGE = "is over the limit of 179 megapixels; shrink it first"
NO_DATA = np.float64(1e30)  # larger values are markers of missing data, such as float32's lowest
_MAX_PIXELS = 179_000_000  # Pillow's limit
_LUMA = np.array([0.299, 0.587, 0.114], np.float32)  # the weights of red, green and blue in grey


def as_pixels(image: ArrayLike, rgb: bool = False) -> Pixels:
    """Convert an array to the form that descriptors take.

    Parameters
    ----------
    image : array of shape (height, width) or (height, width, channels)
        Numbers of any type. The channels are grey, grey and alpha, RGB, or RGBA.
    rgb : bool
        Whether to return three colour channels, in place of grey.

    Returns
    -------
    array of shape (height, width), or (height, width, 3) with `rgb`
        It is contiguous, and opaque. It is uint8 if that loses nothing, or else float32 in 0 to 1.
    """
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
        pixels = rescaled(pixels)
    if pixels.ndim == 2:
        return np.dstack([pixels] * 3) if rgb else np.ascontiguousarray(pixels)
    if pixels.dtype == np.uint8:
        return flatten(Image.fromarray(pixels), rgb)
    return _flatten_floats(pixels, rgb)


def flatten(picture: Image.Image, rgb: bool) -> NDArray[np.uint8]:
    """Return an 8-bit `picture` as an opaque array, which is grey unless `rgb` is set.

    Transparent parts become white, or black if the picture would vanish on white.
    """
    if picture.has_transparency_data:
        picture = _on_background(picture.convert("RGBA"))
    if picture.mode == "LAB" and not rgb:
        picture = picture.getchannel("L")
    return np.array(picture.convert("RGB" if rgb else "L"))


def _on_background(picture: Image.Image) -> Image.Image:
    """Lay an RGBA picture on white, or on black if it would vanish on white."""
    alpha = picture.getchannel("A")
    if alpha.getextrema() == (255, 255):
        return picture
    on_white = Image.alpha_composite(Image.new("RGBA", picture.size, "white"), picture)
    brightness = ImageStat.Stat(on_white.convert("L")).mean[0] / 255
    opacity = ImageStat.Stat(alpha).mean[0] / 255
    if vanishes_on_white(brightness, opacity):
        return Image.alpha_composite(Image.new("RGBA", picture.size, "black"), picture)
    return on_white


def _flatten_floats(pixels: NDArray[np.float32], rgb: bool) -> NDArray[np.float32]:
    """Do what `flatten` does, for (height, width, 2 to 4) floats from 0 to 1."""
    n_channels = pixels.shape[2]
    if rgb:
        shown = np.ascontiguousarray(pixels[..., [0, 1, 2] if n_channels >= 3 else [0, 0, 0]])
    else:
        shown = pixels[..., :3] @ _LUMA if n_channels >= 3 else pixels[..., 0]
    if n_channels == 3:
        return shown
    alpha = pixels[..., -1:] if rgb else pixels[..., -1]
    on_white = 1 - alpha * (1 - shown)
    if vanishes_on_white(mean_brightness(on_white), float(alpha.mean())):
        return alpha * shown
    return on_white


def vanishes_on_white(brightness: float, opacity: float) -> bool:
    """Return whether a white background would erase a picture, as it erases a white logo.

    White artwork has its shape in the alpha channel: in its opaque area, or in the holes if those
    are smaller. It vanishes if the ink that shows on white is under a tenth of that area.

    Parameters
    ----------
    brightness : float
        The mean grey level of the picture on white, from 0 to 1.
    opacity : float
        The mean of its alpha channel, from 0 to 1.
    """
    ink = max(0, 1 - brightness)
    return ink < 0.1 * min(opacity, 1 - opacity)


def mean_brightness(pixels: NDArray[np.floating]) -> float:
    """Return the mean grey level of `pixels`, which are grey or RGB."""
    means = np.atleast_3d(pixels).mean(axis=(0, 1), dtype=float)
    return float(means @ _LUMA if len(means) == 3 else means[0])


def rescaled(pixels: NDArray[np.number]) -> Pixels:
    """Scale `pixels` to float32 from 0 to 1, or to uint8 if that loses nothing.

    A 16-bit or floating-point copy of an 8-bit picture thus gives exactly that 8-bit picture.
    """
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
    is_exact = abs(unit * 255 - levels).max() < 1e-4
    return levels if is_exact else unit


def check_header(width: int, height: int, pages: int) -> None:
    """Refuse a file before it is decoded, if its header shows too many pixels or several pages."""
    if width * height > _MAX_PIXELS:
        raise InputError(TOO_LARGE)
    if pages > 1:
        raise InputError(f"is a stack of {pages} pages; save each page as its own file")


def upright(pixels: Pixels, orientation: object) -> Pixels:
    """Turn `pixels` as an EXIF or TIFF `orientation` from 2 to 8 asks. Other values do nothing."""
    if orientation in (5, 6, 7, 8):
        pixels = cast(Pixels, cv2.transpose(pixels))
    if orientation in (2, 6):
        return cast(Pixels, cv2.flip(pixels, 1))  # left to right
    if orientation in (4, 8):
        return cast(Pixels, cv2.flip(pixels, 0))  # top to bottom
    if orientation in (3, 7):
        return cast(Pixels, cv2.flip(pixels, -1))  # both
    return pixels


def shrunk_shape(height: int, width: int, max_side: MaxSide) -> tuple[int, int]:
    """Return the (height, width) that `shrink` gives a picture of this `height` and `width`."""
    if max_side is None:
        return height, width
    if isinstance(max_side, tuple):
        if len(max_side) != 2:
            raise InputError(f"max_side must be a number or (height, width), not {max_side!r}.")
        check_integer("The height in max_side", max_side[0])
        check_integer("The width in max_side", max_side[1])
        return max_side
    check_integer("max_side", max_side)
    ratio = min(1, max_side / max(height, width))
    return max(1, round(height * ratio)), max(1, round(width * ratio))


def shrink(pixels: Pixels, max_side: MaxSide) -> Pixels:
    """Bring a picture down to the size at which it is described.

    Parameters
    ----------
    pixels : array
        A grey or RGB picture.
    max_side : int, pair of int, or None
        A picture whose longer side exceeds this number is shrunk to it, keeping its proportions.
        A pair (height, width) crops every picture to that shape about its centre, and resizes it
        to exactly that size. None changes nothing.
    """
    height, width = shrunk_shape(pixels.shape[0], pixels.shape[1], max_side)
    if (height, width) == pixels.shape[:2]:
        return pixels
    if isinstance(max_side, tuple):  # stretching would show in the gradients
        pixels = _centre_crop(pixels, width / height)
    interpolation = cv2.INTER_AREA if height <= len(pixels) else cv2.INTER_LINEAR
    return cast(Pixels, cv2.resize(pixels, (width, height), interpolation=interpolation))


def _centre_crop(pixels: Pixels, aspect: float) -> Pixels:
    """Return the largest central part whose width is `aspect` times its height."""
    full_height, full_width = pixels.shape[:2]
    height = min(full_height, max(1, round(full_width / aspect)))
    width = min(full_width, max(1, round(full_height * aspect)))
    top, left = (full_height - height) // 2, (full_width - width) // 2
    return pixels[top : top + height, left : left + width]
