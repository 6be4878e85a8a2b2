"""From an image file to pixels."""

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
    Pixels,
    as_pixels,
    check_header,
    flatten,
    shrink,
    upright,
)
from bowlab.reading.tiff import SIGNATURES, decode_tiff

ImageLike = str | os.PathLike[str] | NDArray[Any]
_FORMATS = ("JPEG", "PNG", "BMP", "WEBP", "AVIF", "GIF", "PPM")
_READABLE = ".jpg .jpeg .jpe .jfif .png .tif .tiff .bmp .webp .avif .gif .pgm .ppm .pbm .pnm"
# Pictures all the same, so they are named and not passed over. Pillow would open some RAW files,
# and return their thumbnail.
_TO_CONVERT = """.heic .heif .hif .jxl .jp2 .j2k .psd .exr .dcm .dicom .ima .nii .nrrd .mha .mhd
.svs .ndpi .mrxs .czi .nd2 .lif .raw .dng .crw .cr2 .cr3 .nef .nrw .arw .sr2 .srf .orf .raf .rw2
.pef .srw .x3f .3fr .iiq .rwl .erf .kdc .mrw"""
IMAGE_SUFFIXES = frozenset(f"{_READABLE} {_TO_CONVERT}".split())
_JPEG, _PNG = b"\xff\xd8\xff", b"\x89PNG"
# Pillow stops at a megabyte of text or colour profile, which an editor's history can exceed.
PngImagePlugin.MAX_TEXT_CHUNK = PngImagePlugin.MAX_TEXT_MEMORY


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
    pixels, remark = decode(path, rgb)
    if remark:
        warn(f"{path} {remark}.")
    return shrink(pixels, max_side)


def load_pixels(image: ImageLike, max_side: int | None, rgb: bool = False) -> Pixels:
    """As `read_image`, for arrays too, and in silence: a dataset's remarks are made once."""
    return shrink(decode(image, rgb)[0], max_side)


def decode(image: ImageLike, rgb: bool = False) -> tuple[Pixels, str]:
    """The picture at full size, and a remark if the file held more than that."""
    if isinstance(image, np.ndarray):
        return as_pixels(image, rgb), ""
    path = Path(image)
    remarks: list[str] = []
    try:
        if path.suffix.lower() in _TO_CONVERT.split():
            raise InputError(f"is a {path.suffix[1:].upper()} file; export it as JPEG, PNG or TIFF")
        # Given a name, Pillow would map an uncompressed TIFF, and garble it if it is rotated.
        with open(path, "rb") as file:
            decoder = decode_tiff if file.peek(4).startswith(SIGNATURES) else _decode_ordinary
            return decoder(file, rgb, remarks), ", and ".join(remarks)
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


def _decode_ordinary(file: BinaryIO, rgb: bool, remarks: list[str]) -> Pixels:
    try:
        picture = Image.open(file, formats=_FORMATS)
    except UnidentifiedImageError:  # which Pillow also says of sound pixels behind a damaged tag
        return as_pixels(_decode_with_opencv(file), rgb)
    with picture:
        is_phones_jpeg = picture.format == "MPO"  # its other frames are previews
        check_header(*picture.size, 1 if is_phones_jpeg else getattr(picture, "n_frames", 1))
        if picture.mode.startswith(("I", "F")):
            pixels = as_pixels(np.array(picture), rgb)
        elif picture.format == "PNG" and ";16" in str(picture.tile[0][3]):
            picture.load()  # finds damage, but keeps the high byte alone: 4 bits of 12-bit data
            pixels = as_pixels(_decode_with_opencv(file), rgb)
        else:
            pixels = flatten(picture, rgb)
        try:  # only this tag: ImageOps.exif_transpose rewrites them all, and fails on an odd one
            orientation = picture.getexif().get(ExifTags.Base.Orientation)
        except Exception:
            remarks.append("has damaged EXIF data, so it was taken to be upright")
            orientation = None
    return upright(pixels, orientation)


def _decode_with_opencv(file: BinaryIO) -> NDArray[Any]:
    """A JPEG, upright, or a PNG as it is stored, at its full depth. RGB or RGBA, unless grey."""
    file.seek(0)
    content, pixels = file.read(), None
    if content.startswith((_JPEG, _PNG)):
        flags = cv2.IMREAD_UNCHANGED if content.startswith(_PNG) else cv2.IMREAD_COLOR
        pixels = cv2.imdecode(np.frombuffer(content, np.uint8), flags)
    if pixels is None:
        raise UnidentifiedImageError
    return pixels[..., [2, 1, 0, 3][: pixels.shape[2]]] if pixels.ndim == 3 else pixels
