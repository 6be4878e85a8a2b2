"""Decoding a TIFF with tifffile, since Pillow opens many scientific TIFFs and misreads them."""

import logging
from typing import Any, BinaryIO, NamedTuple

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
    mean_brightness,
    rescaled,
    upright,
    vanishes_on_white,
)

SIGNATURES = (b"II*\0", b"MM\0*", b"II+\0", b"MM\0+")  # TIFF and BigTIFF, in both byte orders
_COLOUR_BANDS: dict[int, int] = {
    PHOTOMETRIC.MINISBLACK: 1,
    PHOTOMETRIC.MINISWHITE: 1,
    PHOTOMETRIC.RGB: 3,
    PHOTOMETRIC.SEPARATED: 4,  # CMYK
}
_Bands = NDArray[Any]  # (height, width, bands), in any of the numeric types that TIFF allows
logging.getLogger("tifffile").addHandler(logging.NullHandler())  # it logs every odd tag


class _Alpha(NamedTuple):
    """Which band of a TIFF holds opacity, and whether the colours are already multiplied by it."""

    band: int
    is_premultiplied: bool


def decode_tiff(file: BinaryIO, rgb: bool, remarks: list[str]) -> Pixels:
    """Return the upright picture in a TIFF.

    Parameters
    ----------
    file : binary file
        The open TIFF.
    rgb : bool
        Whether to return three colour channels, in place of grey.
    remarks : list of str
        Gains a phrase for each thing that was left out of the picture, such as an infrared band.
    """
    with tifffile.TiffFile(file, is_ome=False) as tiff:  # OME's metadata would open other files
        page = _main_page(tiff, remarks)
        pieces = zip(page.dataoffsets, page.databytecounts, strict=False)
        end_of_data = max(offset + n_bytes for offset, n_bytes in pieces)
        if page.compression != COMPRESSION.NONE and end_of_data > tiff.filehandle.size:
            raise ValueError("it is cut short")  # the JPEG decoder would fill in the rest
        is_grey_or_rgb = _COLOUR_BANDS.get(page.photometric) in (1, 3) and page.bitspersample > 1
        if is_grey_or_rgb or page.bitspersample > 8:
            pixels = as_pixels(_opaque_colours(page, remarks), rgb)
            return upright(pixels, page.tags.valueof("Orientation"))
    # Palettes, faxes, and 8-bit CMYK, YCbCr and Lab are left. Pillow converts and turns those.
    with Image.open(file, formats=["TIFF"]) as picture:
        if page.is_subifd:
            raise InputError("keeps its picture below a preview; save it as an RGB TIFF or PNG")
        picture.seek(page.index)
        return flatten(picture, rgb)


def _main_page(tiff: tifffile.TiffFile, remarks: list[str]) -> TiffPage:
    """Return the largest page. Every other page must be a preview or a transparency mask."""
    pages = [page.aspage() for top in tiff.pages for page in [top, *(top.pages or [])]]
    if not pages:
        raise ValueError("it has no page, like a file that was cut short")
    pages = [page for page in pages if not (page.is_reduced or page.is_mask)] or pages[:1]
    main = max(pages, key=lambda page: page.imagewidth * page.imagelength)
    pictures = [page for page in pages if not _is_preview(page, main)]
    if len(pictures) < len(pages):
        remarks.append("has smaller pages, which were taken for previews")

    # ImageJ and others may describe only one page, and store the rest of a stack behind it.
    has_room_for_more = main.is_contiguous and tiff.filehandle.size >= 2 * main.nbytes
    n_stored = max(series.size // main.size for series in tiff.series) if has_room_for_more else 1
    check_header(main.imagewidth, main.imagelength, max(len(pictures), main.imagedepth, n_stored))
    return main


def _is_preview(page: TiffPage, main: TiffPage) -> bool:
    """Return whether `page` has the proportions of `main`, at half its size or less."""
    scale = page.imagewidth / main.imagewidth
    return scale <= 0.5 and abs(page.imagelength - scale * main.imagelength) <= 2


def _opaque_colours(page: TiffPage, remarks: list[str]) -> _Bands:
    """Return a page as (height, width, 1) grey or (height, width, 3) RGB, with no transparency."""
    if page.photometric not in _COLOUR_BANDS:
        raise InputError(f"has {page.bitspersample}-bit colours that are not RGB; convert it")
    alpha = _declared_alpha(page)
    n_data_bands = page.samplesperpixel - (alpha is not None)
    n_colours = _n_colour_bands(page, n_data_bands, remarks)

    bands = page.asarray(maxworkers=1)
    bands = np.moveaxis(bands, 0, -1) if page.axes.startswith("S") else np.atleast_3d(bands)
    if bands.dtype.kind == "u" and page.bitspersample < 8:
        bands = bands * np.uint8(255 // (2**page.bitspersample - 1))
    colours = _fill_no_data(bands[..., :n_colours], page, remarks)
    if colours.dtype != np.uint8:
        colours = rescaled(colours)
    if page.photometric == PHOTOMETRIC.MINISWHITE:
        colours = _white(colours) - colours
    elif page.photometric == PHOTOMETRIC.SEPARATED:
        light = 1 - colours / np.float32(_white(colours))  # what each ink lets through
        colours = light[..., :3] * light[..., 3:]
    return colours if alpha is None else _on_background(colours, bands, alpha)


def _declared_alpha(page: TiffPage) -> _Alpha | None:
    """Find the band that the page declares to be alpha. An undeclared one may be infrared."""
    first_extra_band = page.samplesperpixel - len(page.extrasamples)
    for band, kind in enumerate(page.extrasamples, first_extra_band):
        if kind in (EXTRASAMPLE.ASSOCALPHA, EXTRASAMPLE.UNASSALPHA):
            return _Alpha(band, is_premultiplied=kind == EXTRASAMPLE.ASSOCALPHA)
    return None


def _n_colour_bands(page: TiffPage, n_data_bands: int, remarks: list[str]) -> int:
    """Return how many of the first bands make the picture, and remark on any that are left."""
    n_colours = _COLOUR_BANDS[page.photometric]
    if n_data_bands <= n_colours:
        return n_colours
    if n_colours == 1 and n_data_bands > 4:
        raise InputError(f"is a stack of {n_data_bands} bands; save one, or three as RGB")
    if n_colours == 1 and n_data_bands >= 3:
        n_colours = 3
    used = {1: "first was read as grey", 3: "first three were read as RGB", 4: "inks were read"}
    remarks.append(f"has {n_data_bands} bands, of which the {used[n_colours]}")
    return n_colours


def _white(colours: _Bands) -> int:
    return 255 if colours.dtype == np.uint8 else 1


def _on_background(colours: _Bands, bands: _Bands, alpha: _Alpha) -> _Bands:
    """Lay `colours` on white, or on black if they would vanish on white."""
    white = _white(colours)
    opacity = bands[..., alpha.band, None].astype(np.float32)
    opacity /= max(float(opacity.max()), _white(bands))
    on_black = colours if alpha.is_premultiplied else colours * opacity
    on_white = np.minimum(on_black + white * (1 - opacity), white)
    vanishes = vanishes_on_white(mean_brightness(on_white) / white, float(opacity.mean()))
    shown = on_black if vanishes else on_white
    return np.rint(shown).astype(np.uint8) if white == 255 else shown


def _fill_no_data(colours: _Bands, page: TiffPage, remarks: list[str]) -> _Bands:
    """Replace pixels that mark missing data by the median, so that they do not set the range."""
    declared = page.tags.valueof("GDAL_NODATA")
    if not declared and colours.dtype.kind != "f":
        return colours
    missing = colours == float(str(declared or "nan").replace(",", "."))
    if colours.dtype.kind == "f":
        missing |= ~(abs(colours) < NO_DATA)  # this includes NaN
    elif colours.dtype == np.uint8:  # 0 or 255 in one band alone is part of an ordinary colour
        missing &= missing.all(axis=2, keepdims=True)
    if missing.any():
        remarks.append(f"has {missing.any(axis=2).sum():,} no-data pixels, read as its median")
        colours = colours.copy()
        colours[missing] = 0 if missing.all() else np.median(colours[~missing])
    return colours
