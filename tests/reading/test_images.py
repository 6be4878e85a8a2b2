import struct
import zlib

import cv2
import numpy as np
import pytest
import skimage.data
import tifffile
from helpers import noise, write_images
from PIL import Image, ImageOps, PngImagePlugin

import bowlab
from bowlab import DenseSIFT, InputError, InputWarning, read_image

GREY = skimage.data.camera()[100:180, 200:300]
RGB = np.dstack([GREY] * 3)
TWELVE_BITS = GREY.astype(np.uint16) * 16


def descriptors(image):
    return DenseSIFT().describe(image)[1].astype(int)


def assert_twin(image, twin=GREY):
    assert abs(descriptors(image) - descriptors(twin)).max() <= 1


@pytest.mark.parametrize(
    ("name", "kind"),
    [
        *[("a.png", "PNG"), ("a.tif", "TIFF"), ("a.bmp", "BMP"), ("a.webp", "WEBP")],
        *[("a.gif", "GIF"), ("a.pgm", "PPM"), ("a.jpg", "PNG"), ("a.JPG", "JPEG")],
        ("a.avif", "AVIF"),
        ("a.jpeg", "JPEG"),
    ],
)
def test_formats(tmp_path, name, kind):
    Image.fromarray(GREY).save(tmp_path / name, kind, lossless=True, quality=100)
    assert abs(read_image(tmp_path / name) - GREY.astype(int)).max() <= 2 * (kind == "JPEG")
    assert len(bowlab.load_dataset(tmp_path, allow_unlabelled=True)) == 1


@pytest.mark.parametrize("mode", ["RGB", "RGBA", "LA", "P", "CMYK"])
def test_colour_modes(tmp_path, mode):
    Image.fromarray(GREY).convert(mode).save(tmp_path / "a.tif")
    assert_twin(read_image(tmp_path / "a.tif"))


@pytest.mark.parametrize("suffix", [".png", ".tif"])
@pytest.mark.parametrize("channels", [1, 3])
@pytest.mark.parametrize("pixels", [GREY.astype(np.uint16) * 257, TWELVE_BITS], ids=["16", "12"])
def test_deep_files(tmp_path, pixels, channels, suffix):
    cv2.imwrite(str(path := tmp_path / f"a{suffix}"), np.dstack([pixels] * channels))
    assert_twin(read_image(path))


@pytest.mark.parametrize("dtype", [np.float32, np.float64])
@pytest.mark.parametrize("pixels", [GREY / 255, RGB / 255, GREY * 1e-5, GREY * 40.0 - 3000])
def test_float_tiffs_keep_their_precision(tmp_path, pixels, dtype):
    colour = "rgb" if pixels.ndim == 3 else "minisblack"
    tifffile.imwrite(tmp_path / "a.tif", pixels.astype(dtype), photometric=colour)
    assert_twin(read_image(tmp_path / "a.tif"))


@pytest.mark.parametrize("dtype", [np.uint8, np.float64])
def test_a_stack_is_named(tmp_path, dtype):
    tifffile.imwrite(tmp_path / "a.tif", np.stack([GREY] * 5).astype(dtype))
    with pytest.raises(InputError, match=r"a\.tif is a stack of 5 pages"):
        read_image(tmp_path / "a.tif")


def test_transparency_is_white(tmp_path):
    alpha = np.full_like(GREY, 255)
    alpha[:, 50:] = 0
    Image.fromarray(np.dstack([RGB, alpha])).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), np.where(alpha, GREY, 255))
    Image.fromarray(GREY).convert("P").save(tmp_path / "a.gif", transparency=9, optimize=False)
    assert np.array_equal(read_image(tmp_path / "a.gif"), np.where(GREY == 9, 255, GREY))


SHAPE = np.where(GREY > 100, 255, 0).astype(np.uint8)
WHITE = np.full_like(RGB, 255)


@pytest.mark.parametrize("rgb", [False, True])
@pytest.mark.parametrize(
    "form", ["RGBA", "LA", "palette", "webp", "tif", "premultiplied", "deep png", "deep tif"]
)
def test_white_artwork_on_transparency_shows_its_shape(tmp_path, form, rgb):
    artwork = np.dstack([WHITE, SHAPE])
    deep = artwork * np.uint16(257)
    deep[..., :3] -= 1  # so that 8 bits cannot hold it
    path = tmp_path / "a.png"
    if form in ("RGBA", "LA"):
        Image.fromarray(artwork).convert(form).save(path)
    elif form == "palette":
        picture = Image.fromarray(SHAPE // 255).convert("P")
        picture.putpalette([255] * 6)
        picture.save(path, transparency=0)
    elif form == "webp":
        Image.fromarray(artwork).save(path, "WEBP", lossless=True)
    elif form == "deep png":
        cv2.imwrite(str(path), deep)
    else:
        bands = {"tif": artwork, "deep tif": deep, "premultiplied": np.dstack([SHAPE] * 4)}[form]
        kind = "assocalpha" if form == "premultiplied" else "unassalpha"
        tifffile.imwrite(path, bands, photometric="rgb", extrasamples=[kind])
    pixels = np.atleast_3d(read_image(path, rgb=rgb))
    assert np.allclose(pixels / pixels.max(), SHAPE[..., None] / 255)


def test_nearly_white_artwork_and_arrays_show_their_shape():
    with_a_dot = np.dstack([WHITE, SHAPE])
    with_a_dot[:4, :4] = 0, 0, 0, 255
    assert_twin(with_a_dot, np.where(with_a_dot[..., 0], SHAPE, 0))
    assert_twin(np.dstack([WHITE - 9, SHAPE]), SHAPE)
    assert_twin(np.dstack([WHITE / 256, SHAPE / 255]), SHAPE)


def test_a_white_page_with_rounded_corners_stays_on_white(tmp_path):
    page = np.dstack([WHITE, WHITE[..., 0]])
    page[40, :, :3] = 0  # one line of ink
    page[:4, :4, 3] = page[-4:, -4:, 3] = 0
    Image.fromarray(page).save(tmp_path / "a.png")
    assert np.array_equal(read_image(tmp_path / "a.png"), page[..., 0])


def test_a_pair_as_max_side_crops_about_the_centre(tmp_path):
    Image.fromarray(GREY).save(path := tmp_path / "a.png")
    assert np.array_equal(read_image(path, (80, 40)), GREY[:, 30:70])
    assert read_image(path, (200, 100)).shape == (200, 100)
    for wrong in [(80,), (0, 40)]:
        with pytest.raises(InputError, match="max_side must be"):
            read_image(path, wrong)


@pytest.mark.parametrize("suffix", [".png", ".tif", ".jpg"])
@pytest.mark.parametrize(("tag", "turns"), [(3, 2), (6, 1), (8, 3)])
def test_exif_rotation(tmp_path, suffix, tag, turns):
    exif = Image.Exif()
    exif[0x0112] = tag
    quality = {"quality": 100} if suffix == ".jpg" else {}
    Image.fromarray(np.rot90(GREY, turns)).save(tmp_path / f"a{suffix}", exif=exif, **quality)
    assert abs(read_image(tmp_path / f"a{suffix}") - GREY.astype(int)).max() <= 2


@pytest.mark.parametrize("suffix", [".png", ".tif", ".webp"])
@pytest.mark.parametrize("mode", ["RGB", "P"])
@pytest.mark.parametrize("tag", range(1, 9))
def test_every_orientation_is_pillows(tmp_path, suffix, mode, tag):
    picture = Image.fromarray(GREY).convert(mode)
    picture.getexif()[0x0112] = tag
    picture.save(tmp_path / f"a{suffix}", exif=picture.getexif(), lossless=True)
    expected = ImageOps.exif_transpose(picture).convert("L")
    assert np.array_equal(read_image(tmp_path / f"a{suffix}"), expected)


@pytest.mark.parametrize("resolution", [b"72\0", b"7\0", b"\0"])
def test_a_rotated_jpeg_whose_resolution_is_text(tmp_path, resolution):
    tags = [(0x0112, 3, 1, b"\6"), (0x011A, 2, len(resolution), resolution), (0x0128, 3, 1, b"\2")]
    exif = b"Exif\0\0II*\0" + struct.pack("<IH", 8, len(tags))
    exif += b"".join(struct.pack("<HHI4s", *tag) for tag in tags) + bytes(4)
    Image.fromarray(np.rot90(GREY)).save(path := tmp_path / "a.jpg", exif=exif, quality=100)
    assert abs(read_image(path) - GREY.astype(int)).max() <= 2
    path.write_bytes(path.read_bytes()[:2000])
    with pytest.raises(InputError):
        read_image(path)


def test_a_png_with_bulky_or_damaged_metadata(tmp_path):
    text = PngImagePlugin.PngInfo()
    text.add_text("history", "edit " * 500_000, zip=True)
    Image.fromarray(GREY).save(path := tmp_path / "a.png", pnginfo=text)
    assert np.array_equal(read_image(path), GREY)
    path.write_bytes(path.read_bytes().replace(b"history", b"mystery"))  # fails its checksum
    assert np.array_equal(read_image(path), GREY)
    Image.fromarray(GREY).save(path, exif=b"Exif\0\0nonsense")
    with pytest.warns(InputWarning, match="damaged EXIF"):
        assert np.array_equal(read_image(path), GREY)


def test_a_deep_png_is_turned_once_and_laid_on_white(tmp_path):
    alpha = np.where(GREY > 100, 65535, 0).astype(np.uint16)
    cv2.imwrite(str(path := tmp_path / "a.png"), np.dstack([RGB * np.uint16(257), alpha]))
    exif = Image.Exif()
    exif[0x0112] = 6
    chunk = b"eXIf" + exif.tobytes()[6:]
    chunk = struct.pack(">I", len(chunk) - 4) + chunk + struct.pack(">I", zlib.crc32(chunk))
    path.write_bytes(path.read_bytes()[:33] + chunk + path.read_bytes()[33:])
    assert np.array_equal(read_image(path), np.rot90(np.where(alpha, GREY, 255), -1))


def test_an_array_with_no_data_markers_is_refused():
    with pytest.raises(InputError, match="no-data"):
        descriptors(np.where(GREY == 9, np.float32(-3.4e38), GREY))


@pytest.mark.parametrize(
    "array",
    [RGB, GREY / 255, RGB / np.float32(255), TWELVE_BITS, np.asfortranarray(RGB), RGB[..., :1]],
)
def test_arrays(array):
    assert_twin(array)


def test_blank_images_keep_their_rows_and_are_named_once(tmp_path):
    Image.new("L", (50, 50), 200).save(tmp_path / "flat.png")
    Image.fromarray(noise(0, (5, 5))).save(tmp_path / "tiny.png")
    words = bowlab.BagOfWords(8, random_state=0).fit([GREY])
    with pytest.warns(InputWarning, match=r"flat\.png\n.*tiny\.png") as notes:
        bags = words.transform([tmp_path / "flat.png", GREY, tmp_path / "tiny.png"])
    assert len(notes) == 1
    assert np.isfinite(bags).all()
    assert np.array_equal(bags[1], words.transform([GREY])[0])


def test_every_broken_file_is_named_or_skipped(tmp_path):
    write_images(tmp_path, ["a/1.jpg", "a/2.jpg", "b/1.jpg"])
    broken = {
        "cut.jpg": (tmp_path / "a/1.jpg").read_bytes()[:900],
        "empty.png": b"",
        "page.jpg": b"<html>",
        "phone.HEIC": b"....ftypheic",
        "camera.cr2": b"II*\0",
    }
    for name, content in broken.items():
        (tmp_path / "b" / name).write_bytes(content)
    with pytest.raises(InputError, match=r"5 of 8 .* --skip-unreadable") as error:
        bowlab.load_dataset(tmp_path)
    assert all(name in str(error.value) for name in broken)
    with pytest.warns(InputWarning, match="Left out"):
        dataset = bowlab.load_dataset(tmp_path, skip_unreadable=True)
    assert dataset.y.tolist() == [0, 0, 1]
    assert {line.split()[0] for line in dataset.skipped} == {f"b/{name}" for name in broken}


def test_large_photographs_shrink(tmp_path):
    Image.new("RGB", (4000, 3000)).save(tmp_path / "a.jpg")
    assert read_image(tmp_path / "a.jpg").shape == (768, 1024)
    assert read_image(tmp_path / "a.jpg", max_side=None).shape == (3000, 4000)


def test_the_pixel_limit_is_read_from_the_header(tmp_path):
    Image.new("L", (1, 1)).save(path := tmp_path / "a.png")
    content = path.read_bytes()
    header = b"IHDR" + struct.pack(">II", 14_000, 13_000) + content[24:29]
    path.write_bytes(content[:12] + header + struct.pack(">I", zlib.crc32(header)) + content[33:])
    with pytest.raises(InputError, match="179 megapixels"):
        read_image(path)
