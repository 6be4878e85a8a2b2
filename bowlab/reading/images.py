"""From an image file to pixels."""

import os
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import Image, ImageOps, UnidentifiedImageError

from bowlab.core.errors import InputError
from bowlab.reading.pixels import MAX_SIDE, Pixels, as_pixels, flatten, shrink

ImageLike = str | os.PathLike[str] | NDArray[Any]
_FORMATS = ("JPEG", "PNG", "TIFF", "BMP", "WEBP", "GIF", "PPM")
_READABLE = ".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .webp .gif .pgm .ppm .pbm .pnm"
# Pictures all the same, so they are named and not passed over. Pillow would open some RAW files,
# and return their thumbnail.
_TO_CONVERT = ".heic .heif .avif .jxl .jp2 .psd .dcm .raw .dng .cr2 .cr3 .nef .arw .orf .raf .rw2"
IMAGE_SUFFIXES = frozenset(f"{_READABLE} {_TO_CONVERT}".split())
_TOO_LARGE = "is over the limit of 179 megapixels; shrink it first"


class UnreadableImage(InputError):
    def __init__(self, path: str, problem: str) -> None:
        super().__init__(path, problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.args[0]} {self.problem}."


def read_image(
    path: str | os.PathLike[str], max_side: int | None = MAX_SIDE, *, rgb: bool = False
) -> Pixels:
    """The upright picture in a file, grey unless `rgb`, as `DenseSIFT.describe` takes it.

    8-bit files give uint8; deeper ones give float32 in 0 to 1. Transparency counts as white.
    A picture longer than `max_side` is shrunk to it; None keeps every picture's size.
    """
    try:
        # Given a name, Pillow would map an uncompressed TIFF, and garble it if it is rotated.
        with open(path, "rb") as file:
            pixels = _decode(file, Path(path), rgb)
    except Image.DecompressionBombError:
        raise UnreadableImage(str(path), _TOO_LARGE) from None
    except InputError as error:
        raise UnreadableImage(str(path), str(error).removeprefix("The image ")) from None
    except UnidentifiedImageError:
        problem = "is not a JPEG, PNG, TIFF, BMP, WebP, GIF or PGM image"
        raise UnreadableImage(str(path), problem if os.path.getsize(path) else "is empty") from None
    except MemoryError:
        raise
    except Exception as error:  # decoders report damage with many kinds of exception
        reason = getattr(error, "strerror", None) or error
        raise UnreadableImage(str(path), f"cannot be read ({reason})") from None
    return shrink(pixels, max_side)


def load_pixels(image: ImageLike, max_side: int | None, rgb: bool = False) -> Pixels:
    if isinstance(image, np.ndarray):
        return shrink(as_pixels(image, rgb), max_side)
    return read_image(image, max_side, rgb=rgb)


def _decode(file: BinaryIO, path: Path, rgb: bool) -> Pixels:
    if path.suffix.lower() in _TO_CONVERT.split():
        raise InputError(f"is a {path.suffix[1:].upper()} file; export it as JPEG, PNG or TIFF")
    try:
        picture = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:
        if path.suffix.lower() in (".tif", ".tiff") and path.stat().st_size:
            return as_pixels(_decode_scientific_tiff(path), rgb)
        raise
    with picture:
        if picture.format != "MPO":  # a phone's JPEG, whose other frames are previews
            _refuse_stack(getattr(picture, "n_frames", 1))
        deep_colour = picture.mode in ("RGB", "RGBA") and _has_16_bits(picture)
        ImageOps.exif_transpose(picture, in_place=True)
        if deep_colour:  # Pillow keeps the high byte alone: 4 bits of 12-bit data
            flags = cv2.IMREAD_ANYDEPTH | cv2.IMREAD_COLOR
            pixels = np.asarray(cv2.imdecode(np.fromfile(path, np.uint8), flags))[..., ::-1]
            if picture.mode == "RGBA":
                pixels = np.dstack([pixels, np.asarray(picture)[..., 3].astype(np.uint16) * 257])
            return as_pixels(pixels, rgb)
        if picture.mode.startswith(("I", "F")):
            return as_pixels(np.array(picture), rgb)
        return flatten(picture, rgb)


def _has_16_bits(picture: Any) -> bool:
    return picture.format in ("PNG", "TIFF") and any(";16" in str(t[3]) for t in picture.tile)


def _decode_scientific_tiff(path: Path) -> NDArray[Any]:
    """The TIFFs that Pillow does not know, such as float64 and float RGB."""
    import tifffile

    with tifffile.TiffFile(path) as tiff:
        _refuse_stack(len(tiff.pages))
        page = tiff.pages.first
        if page.imagelength * page.imagewidth > 179_000_000:
            raise InputError(_TOO_LARGE)
        return np.moveaxis(page.asarray(), 0, -1) if page.axes == "SYX" else page.asarray()


def _refuse_stack(pages: int) -> None:
    if pages > 1:
        raise InputError(f"is a stack of {pages} pages; save each page as its own file")
