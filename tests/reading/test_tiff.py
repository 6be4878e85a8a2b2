"""A TIFF in any layout gives the picture of its 8-bit twin."""

import numpy as np
import pytest
import skimage.data
import tifffile
from PIL import Image

from bowlab import InputError, InputWarning, load_dataset, read_image

RGB = skimage.data.astronaut()[100:180, 200:296]
GREY = np.array(Image.fromarray(RGB).convert("L"))
INFRARED = GREY[::-1, ::-1]
DEPTHS = {
    "uint8": lambda levels: levels,
    "int8": lambda levels: (levels.astype(int) - 128).astype(np.int8),
    "uint16": lambda levels: levels * np.uint16(257),
    "int16": lambda levels: levels * np.int16(100) - 9000,
    "uint32": lambda levels: levels * np.uint32(0x01010101),
    "float16": lambda levels: levels / np.float16(255),
    "float32": lambda levels: levels / np.float32(255),
}


@pytest.fixture
def read(tmp_path):
    def write_and_read(pixels, **layout):
        tifffile.imwrite(tmp_path / "a.tif", pixels, **layout)
        return read_image(tmp_path / "a.tif")

    return write_and_read


def assert_same_picture(pixels, twin=GREY, least=0.9995):
    assert pixels.shape == twin.shape
    assert np.corrcoef(pixels.ravel(), twin.ravel())[0, 1] > least


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize("depth", DEPTHS)
@pytest.mark.parametrize(
    "storage", [{}, {"byteorder": ">"}, {"compression": "lzw", "tile": (32, 32), "bigtiff": True}]
)
def test_layouts(read, depth, storage):
    deep = DEPTHS[depth]
    assert_same_picture(read(deep(GREY), **storage))
    assert_same_picture(read(deep(255 - GREY), photometric="miniswhite", **storage))
    assert_same_picture(read(deep(RGB), photometric="rgb", **storage))
    planes = np.moveaxis(deep(RGB), 2, 0)
    assert_same_picture(read(planes, photometric="rgb", planarconfig="separate", **storage))


def test_other_colours_and_codecs(read, tmp_path):
    inks = np.dstack([255 - RGB, np.zeros_like(GREY)])
    assert_same_picture(read(inks, photometric="separated"))
    assert_same_picture(read(inks * np.uint16(257), photometric="separated"))
    assert_same_picture(read(RGB, photometric="rgb", compression="jpeg"), least=0.99)
    assert_same_picture(read(GREY < 99, photometric="miniswhite"), GREY >= 99)
    assert np.array_equal(read(GREY // 17, bitspersample=4), GREY // 17 * 17)
    Image.fromarray(GREY > 99).save(tmp_path / "fax.tif", compression="group4")
    assert_same_picture(read_image(tmp_path / "fax.tif"), GREY > 99)


@pytest.mark.parametrize("depth", ["uint8", "uint16", "float32"])
def test_only_a_declared_alpha_is_one(read, depth):
    deep = DEPTHS[depth]
    with pytest.warns(InputWarning, match="4 bands, of which the first three"):
        four = deep(np.dstack([RGB, INFRARED]))
        assert_same_picture(read(four, photometric="rgb", extrasamples=[0]))
        assert_same_picture(read(four, photometric="minisblack", planarconfig="contig"))
    with pytest.warns(InputWarning, match="2 bands, of which the first was"):
        assert_same_picture(read(deep(np.dstack([GREY, INFRARED])), extrasamples=[0]))
    cover = INFRARED[..., None] / 255
    for kind, colours in {"unassalpha": RGB, "assocalpha": np.rint(RGB * cover)}.items():
        bands = deep(np.dstack([colours, INFRARED]).astype(np.uint8))
        on_white = GREY * cover[..., 0] + 255 - INFRARED
        assert_same_picture(read(bands, photometric="rgb", extrasamples=[kind]), on_white, 0.999)


@pytest.mark.parametrize(
    ("dtype", "marker", "declared"),
    [("f4", -3.4e38, False), ("f4", np.nan, False), ("f4", -9999.9, True), ("i2", -32768, True)],
)
def test_no_data_does_not_set_the_range(read, tmp_path, dtype, marker, declared):
    pixels, twin = GREY.astype(dtype), GREY.copy()
    pixels[:2, :2], twin[:2, :2] = marker, np.median(GREY)
    with pytest.warns(InputWarning, match="4 no-data pixels"):
        assert_same_picture(read(pixels, extratags=[(42113, "s", 0, str(marker))] * declared), twin)
    with pytest.warns(InputWarning, match=r"a\.tif has 4 no-data pixels"):
        load_dataset(tmp_path, allow_unlabelled=True)


@pytest.mark.filterwarnings("ignore:.*taken for previews")
@pytest.mark.parametrize("order", [1, -1])
@pytest.mark.parametrize(("declared", "below"), [(1, False), (0, False), (1, True)])
def test_previews_are_passed_over(tmp_path, order, declared, below):
    pages = [(GREY, 0), (GREY[::4, ::4], declared)][::order]
    with tifffile.TiffWriter(tmp_path / "a.tif") as tiff:
        tiff.write(pages[0][0], subfiletype=pages[0][1], subifds=int(below))
        tiff.write(pages[1][0], subfiletype=pages[1][1])
    assert np.array_equal(read_image(tmp_path / "a.tif"), GREY)


@pytest.mark.parametrize(
    "layout",
    [
        {"metadata": None},
        {"truncate": True},
        {"imagej": True, "truncate": True},
        {"ome": True},
        {"volumetric": True, "tile": (16, 16)},
        {"planarconfig": "separate", "photometric": "minisblack"},
    ],
)
def test_a_stack_is_named_however_it_is_stored(read, layout):
    with pytest.raises(InputError, match="is a stack of 5"):
        read(np.stack([GREY] * 5), **layout)


@pytest.mark.parametrize("layout", [{}, {"imagej": True}, {"ome": True}])
def test_a_page_saved_with_its_stacks_description_is_read(tmp_path, layout):
    tifffile.imwrite(tmp_path / "stack.tif", np.stack([GREY] * 5), **layout)
    description = tifffile.tiffcomment(tmp_path / "stack.tif")
    Image.fromarray(GREY).save(tmp_path / "a.tif", description=description)
    assert np.array_equal(read_image(tmp_path / "a.tif"), GREY)


@pytest.mark.parametrize("compression", [None, "lzw", "zlib", "packbits", "jpeg"])
@pytest.mark.parametrize("share", [0.001, 0.5, 0.9])
def test_a_tiff_that_is_cut_short_is_refused(tmp_path, compression, share):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY, compression=compression)
    path.write_bytes(path.read_bytes()[: int(share * path.stat().st_size)])
    with pytest.raises(InputError):
        read_image(path)


def test_the_pixel_limit_is_read_from_the_header(tmp_path):
    tifffile.imwrite(path := tmp_path / "a.tif", GREY)
    with tifffile.TiffFile(path, mode="r+") as tiff:
        tiff.pages.first.tags["ImageWidth"].overwrite(3_000_000)
    with pytest.raises(InputError, match="179 megapixels"):
        read_image(path)
