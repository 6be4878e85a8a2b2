"""Decoding an image file to pixels."""

import os
from pathlib import Path
from typing import Any, BinaryIO

import cv2
import numpy as np
from numpy.typing import NDArray
from PIL import ExifTags, Image, PngImagePlugin, UnidentifiedImageError

from bowlab.core.errors import InputError, warn
from bowlab.reading.pixels import (
    MAX_SIDE,
    TOO_LARGE,
    MaxSide,
    Pixels,
    as_pixels,
    check_header,
    flatten,
    shrink,
    upright,
)
from bowlab.reading.tiff import SIGNATURES, decode_tiff

ImageLike = str | os.PathLike[str] | NDArray[Any]  # a file, or an array of any numeric type

_PILLOW_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "GIF", "PPM")
_READABLE = ".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .webp .avif .gif .pgm .ppm .pbm .pnm"
# These are images that bowlab cannot read. They are refused by name, so that none is passed over in
# silence, and because Pillow would open some RAW files and return only their thumbnail.
_TO_CONVERT = """.heic .heif .hif .jxl .jp2 .j2k .psd .exr .dcm .dicom .ima .nii .nrrd .mha .mhd
.svs .ndpi .mrxs .czi .nd2 .lif .raw .dng .crw .cr2 .cr3 .nef .nrw .arw .sr2 .srf .orf .raf .rw2
.pef .srw .x3f .3fr .iiq .rwl .erf .kdc .mrw"""
IMAGE_SUFFIXES = frozenset(f"{_READABLE} {_TO_CONVERT}".split())
_JPEG_SIGNATURE = b"\xff\xd8\xff"
_PNG_SIGNATURE = b"\x89PNG"

# Pillow refuses over a megabyte of text or colour profile, which an editor's history can exceed.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


class UnreadableImage(InputError):
    """An image file cannot be decoded. `problem` says why, in words that follow its `path`."""

    def __init__(self, path: str, problem: str) -> None:
        super().__init__(path, problem)
        self.problem = problem

    def __str__(self) -> str:
        return f"{self.args[0]} {self.problem}."


def read_image(
    path: str | os.PathLike[str], max_side: MaxSide = MAX_SIDE, *, rgb: bool = False
) -> Pixels:
    """Read the picture in a file, in the form that a descriptor's `describe` method takes.

    The picture is turned upright. Transparent parts become white, or black if the picture would
    vanish on white.

    Parameters
    ----------
    path : str or Path
        A JPEG, PNG, TIFF, BMP, WebP, AVIF, GIF or PGM file.
    max_side : int, pair of int, or None, default=1024
        A picture whose longer side exceeds this many pixels is shrunk to it. None keeps every
        picture's size. A pair (height, width) crops the picture to that shape about its centre, and
        resizes it to exactly that size.
    rgb : bool, default=False
        Whether to return three colour channels, in place of grey.

    Returns
    -------
    array of shape (height, width), or (height, width, 3) with `rgb`
        An 8-bit file gives uint8. A deeper one gives float32 from 0 to 1.
    """
    pixels, remark = decode(path, rgb)
    if remark:
        warn(f"{path} {remark}.")
    return shrink(pixels, max_side)


def load_pixels(image: ImageLike, max_side: MaxSide, rgb: bool = False) -> Pixels:
    """Do what `read_image` does, for a file or an array, and give no warning.

    The warnings about a dataset's files are given once, when the dataset is loaded.
    """
    pixels, _remark = decode(image, rgb)
    return shrink(pixels, max_side)


def decode(image: ImageLike, rgb: bool = False) -> tuple[Pixels, str]:
    """Decode a file, or convert an array, at full size and in grey unless `rgb` is set.

    Returns
    -------
    pixels : array
        The upright picture.
    remark : str
        What the file held beyond that picture, in words that follow its name. It is usually empty.

    Raises
    ------
    UnreadableImage
        If the file is missing, damaged, too large or of an unsupported kind.
    """
    if isinstance(image, np.ndarray):
        return as_pixels(image, rgb), ""
    path = Path(image)
    try:
        return _decode_file(path, rgb)
    except Image.DecompressionBombError:
        problem = TOO_LARGE
    except InputError as error:
        problem = str(error).removeprefix("The image ")
    except UnidentifiedImageError:
        unknown = "is not a JPEG, PNG, TIFF, BMP, WebP, AVIF, GIF or PGM image"
        problem = unknown if path.stat().st_size else "is empty"
    except MemoryError:
        raise
    except Exception as error:  # decoders report damage with many kinds of exception
        problem = f"cannot be read ({getattr(error, 'strerror', None) or error})"
    raise UnreadableImage(str(image), problem)


def _decode_file(path: Path, rgb: bool) -> tuple[Pixels, str]:
    """Return a file's upright pixels, and a remark on anything that was ignored or assumed."""
    if path.suffix.lower() in _TO_CONVERT.split():
        raise InputError(f"is a {path.suffix[1:].upper()} file; export it as JPEG, PNG or TIFF")
    remarks: list[str] = []
    # Given a name, Pillow would memory-map an uncompressed TIFF, and garble it if it is rotated.
    with open(path, "rb") as file:
        decoder = decode_tiff if file.peek(4).startswith(SIGNATURES) else _decode_with_pillow
        pixels = decoder(file, rgb, remarks)
    return pixels, ", and ".join(remarks)


def _decode_with_pillow(file: BinaryIO, rgb: bool, remarks: list[str]) -> Pixels:
    """Return the upright picture in any file but a TIFF, and add any doubt to `remarks`."""
    try:
        picture = Image.open(file, formats=_PILLOW_FORMATS)
    except UnidentifiedImageError:  # Pillow also says this of sound pixels behind a damaged tag
        return as_pixels(_decode_with_opencv(file), rgb)
    with picture:
        is_phones_jpeg = picture.format == "MPO"  # its further frames are only previews
        n_pages = 1 if is_phones_jpeg else getattr(picture, "n_frames", 1)
        check_header(picture.width, picture.height, n_pages)
        if picture.mode.startswith(("I", "F")):  # grey, deeper than 8 bits
            pixels = as_pixels(np.array(picture), rgb)
        elif picture.format == "PNG" and ";16" in str(picture.tile[0][3]):
            # Pillow finds damage, but keeps only the high byte of 16-bit colours.
            picture.load()
            pixels = as_pixels(_decode_with_opencv(file), rgb)
        else:
            pixels = flatten(picture, rgb)
        try:  # ImageOps.exif_transpose would rewrite every tag, and fail on an odd one
            orientation = picture.getexif().get(ExifTags.Base.Orientation)
        except Exception:
            remarks.append("has damaged EXIF data, so it was taken to be upright")
            orientation = None
    return upright(pixels, orientation)


def _decode_with_opencv(file: BinaryIO) -> NDArray[np.number]:
    """Return a JPEG turned upright, or a PNG unturned and at its full depth: grey, RGB or RGBA."""
    file.seek(0)
    content = file.read()
    if not content.startswith((_JPEG_SIGNATURE, _PNG_SIGNATURE)):
        raise UnidentifiedImageError
    flags = cv2.IMREAD_UNCHANGED if content.startswith(_PNG_SIGNATURE) else cv2.IMREAD_COLOR
    pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise UnidentifiedImageError
    if pixels.ndim == 2:
        return pixels
    rgba_from_bgra = [2, 1, 0, 3]
    return pixels[..., rgba_from_bgra[: pixels.shape[2]]]
