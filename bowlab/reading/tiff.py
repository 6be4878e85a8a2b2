"""From a TIFF to its picture. Pillow opens many scientific TIFFs, and gets them wrong."""

import logging
from typing import Any, BinaryIO

import numpy as np
import tifffile
from numpy.typing import NDArray
from PIL import Image
from tifffile import COMPRESSION, EXTRASAMPLE, PHOTOMETRIC, TiffPage

from bowlab.core.errors import InputError
from bowlab.reading.pixels import (
    NO_DATA,
    Pixels,
    as_pixels,
    check_header,
    flatten,
    narrowest,
    upright,
)

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")
_COLOUR_BANDS: dict[int, int] = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,
}
_ALPHAS = (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA)
logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it logs every odd tag


def decode_tiff(file: BinaryIO, rgb: bool, remarks: list[str]) -> Pixels:
    """The upright picture. What was left out of it is added to `remarks`."""
    with tifffile.TiffFile(file, is_ome=False) as tiff:  # OME's metadata would open other files
        page = _only_picture(tiff, remarks)
        end = max(map(sum, zip(page.dataoffsets, page.databytecounts, strict=False)))
        if page.compression != COMPRESSION.NONE and end > tiff.filehandle.size:
            raise ValueError("it is cut short")  # JPEG's decoder would fill in the rest
        is_levels = _COLOUR_BANDS.get(page.photometric) in (1, 3) and page.bitspersample > 1
        if is_levels or page.bitspersample > 8:
            pixels = as_pixels(_colours(page, remarks), rgb)
            return upright(pixels, page.tags.valueof("Orientation"))
    # Palettes, faxes, and 8-bit CMYK, YCbCr and Lab, which Pillow converts and turns itself.
    with Image.open(file, formats=["TIFF"]) as picture:
        if page.is_subifd:
            raise InputError("keeps its picture below a preview; save it as an RGB TIFF or PNG")
        picture.seek(page.index)
        return flatten(picture, rgb)


def _only_picture(tiff: tifffile.TiffFile, remarks: list[str]) -> TiffPage:
    """The largest page, if every other is a preview or a mask."""
    pages = [page.aspage() for top in tiff.pages for page in [top, *(top.pages or [])]]
    if not pages:
        raise ValueError("it has no page, like a file that was cut short")
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]
    main = max(pages, key=lambda page: page.imagewidth * page.imagelength)

    def is_preview(page: TiffPage) -> bool:
        scale = page.imagewidth / main.imagewidth
        return scale <= 0.5 and abs(page.imagelength - scale * main.imagelength) <= 2

    pictures = [page for page in pages if not is_preview(page)]
    if len(pictures) < len(pages):
        remarks.append("has smaller pages, which were taken for previews")
    # ImageJ and others may describe one page, and store the rest of a stack behind it.
    has_room = main.is_contiguous and tiff.filehandle.size >= 2 * main.nbytes
    stored = max(series.size // main.size for series in tiff.series) if has_room else 1
    check_header(main.imagewidth, main.imagelength, max(len(pictures), main.imagedepth, stored))
    return main


def _colours(page: TiffPage, remarks: list[str]) -> NDArray[Any]:
    """(height, width, 1 or 3), as it would look on white paper."""
    if page.photometric not in _COLOUR_BANDS:
        raise InputError(f"has {page.bitspersample}-bit colours that are not RGB; convert it")
    n_bands, n_colours = page.samplesperpixel, _COLOUR_BANDS[page.photometric]
    extras = enumerate(page.extrasamples, n_bands - len(page.extrasamples))
    alpha = next(((band, kind) for band, kind in extras if kind in _ALPHAS), None)
    if (n_data := n_bands - bool(alpha)) > n_colours:
        if n_colours == 1 and n_data > 4:
            raise InputError(f"is a stack of {n_data} bands; save one, or three as RGB")
        n_colours = 3 if n_colours == 1 and n_data >= 3 else n_colours
        used = {1: "first was read as grey", 3: "first three were read as RGB"}
        remarks.append(f"has {n_data} bands, of which the {used.get(n_colours, 'inks were read')}")

    bands = page.asarray(maxworkers=1)
    bands = np.moveaxis(bands, 0, -1) if page.axes.startswith("S") else np.atleast_3d(bands)
    if bands.dtype.kind == "u" and page.bitspersample < 8:
        bands = bands * np.uint8(255 // (2**page.bitspersample - 1))
    colours = _fill_no_data(bands[..., :n_colours], page, remarks)
    colours = colours if colours.dtype == np.uint8 else narrowest(colours)
    white = 255 if colours.dtype == np.uint8 else 1
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = white - colours
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        light = 1 - colours / np.float32(white)
        colours, white = light[..., :3] * light[..., 3:], 1
    if alpha:
        cover = bands[..., alpha[0], None].astype(np.float32)
        cover /= max(float(cover.max()), 255 if bands.dtype == np.uint8 else 1)
        shown = colours if alpha[1] == EXTRASAMPLE.ASSOCALPHA else colours * cover
        colours = np.minimum(shown + white * (1 - cover), white)
        return np.rint(colours).astype(np.uint8) if white == 255 else colours
    return colours


def _fill_no_data(colours: NDArray[Any], page: TiffPage, remarks: list[str]) -> NDArray[Any]:
    """Pixels that mark no measurement become the median, so that they do not set the range."""
    declared = page.tags.valueof("GDAL_NODATA")
    if not declared and colours.dtype.kind != "f":
        return colours
    missing = colours == float(str(declared or "nan").replace(",", "."))
    if colours.dtype.kind == "f":
        missing |= ~(abs(colours) < NO_DATA)
    elif colours.dtype == np.uint8:  # where 0 or 255 in one band alone is an ordinary colour
        missing &= missing.all(axis=2, keepdims=True)
    if missing.any():
        remarks.append(f"has {missing.any(axis=2).sum():,} no-data pixels, read as its median")
        colours = colours.copy()
        colours[missing] = 0 if missing.all() else np.median(colours[~missing])
    return colours
