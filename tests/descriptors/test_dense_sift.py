import cv2
import numpy as np
import pytest
import skimage.data
from helpers import noise
from hypothesis import given
from hypothesis import strategies as st
from PIL import Image

from bowlab import DenseSIFT, InputError, read_image

PAPERS = [DenseSIFT(6, [1.2]), DenseSIFT(10, [0.5, 1, 1.5, 2])]
CAT = skimage.data.chelsea()[40:200, 100:330]
COINS = skimage.data.coins()


def opencv(image, frames, scales):
    parts = []
    for scale, part in zip(scales, np.split(frames, len(scales)), strict=True):
        points = [cv2.KeyPoint(float(x), float(y), 2 * scale, 0) for x, y, _ in part]
        parts.append(cv2.SIFT_create(sigma=scale).compute(image, points)[1])
    return np.vstack(parts)


def assert_matches_opencv(images, sift):
    distances, at_border = [], []
    for image in images:
        frames, ours = sift.describe(image)
        theirs, flat = opencv(image, frames, sift.scales), ~ours.any(axis=1)
        margin = np.minimum(frames[:, :2], image.shape[::-1] - frames[:, :2]).min(axis=1)
        distances += [np.linalg.norm(ours - theirs, axis=1)[~flat]]
        at_border += [(margin < 7.5 * frames[:, 2])[~flat]]
        for x, y, scale in frames[flat]:  # "flat" must not excuse a wrong zero
            reach = int(6 * scale)
            rows, columns = (slice(max(int(c) - reach, 0), int(c) + reach) for c in (y, x))
            assert np.ptp(image[rows, columns]) == 0
    close = np.concatenate(distances) <= 4
    assert close.mean() >= 0.99
    assert close[np.concatenate(at_border)].mean() >= 0.99


@pytest.mark.parametrize("sift", PAPERS)
def test_matches_opencv_on_photographs(sift):
    assert_matches_opencv([skimage.data.camera(), skimage.data.coins()], sift)


@pytest.mark.parametrize("sift", PAPERS)
@pytest.mark.parametrize("name", ["caltech101", "scenes15", "mirflickr3k", "neu-steel"])
def test_matches_opencv_on_real_datasets(real, name, sift):
    paths = sorted(real(name).glob("*/*.jpg"))
    assert_matches_opencv([read_image(path) for path in paths[:: len(paths) // 12]], sift)


@given(st.integers(1, 60), st.integers(1, 60), st.integers(1, 25), st.floats(0.4, 4))
def test_any_geometry_follows_the_definition(height, width, step, scale):
    sift, image = DenseSIFT(step, [scale]), noise(0, (height, width))
    frames, descriptors = sift.describe(image)
    expected = [
        [x, y]
        for row, y in enumerate(range(step, height - step, step))
        for x in range(step + (0 if row % 2 else step // 2), width - step, step)
    ]
    assert frames[:, :2].tolist() == expected
    assert sift.count(height, width) == len(descriptors) == len(expected)
    if expected and np.hypot(height, width) > 11 * scale:  # OpenCV crops patches to the diagonal
        assert np.linalg.norm(descriptors - opencv(image, frames, [scale]), axis=1).max() < 6


@pytest.mark.parametrize("width", [63, 64, 65, 128, 129])
@pytest.mark.parametrize("step", [3, 17])  # the second skips rows
def test_scales_and_widths_do_not_disturb_each_other(width, step):
    image, scales = noise(1, (90, width)), [2.5, 0.5, 1]
    frames, descriptors = DenseSIFT(step, scales).describe(image)
    assert np.linalg.norm(descriptors - opencv(image, frames, scales), axis=1).max() < 4


def test_point_counts_of_the_original_program(real):
    sizes = {path: Image.open(path).size[::-1] for path in real("caltech101").glob("*/*.jpg")}
    counts = {path: DenseSIFT(12).count(*size) for path, size in sizes.items()}
    assert sum(counts.values()) == 4_249_909
    assert sum(n for path, n in counts.items() if path.parent.name == "strawberry") == 14_878


@pytest.mark.parametrize("level", [0, 1, 77, 255])
def test_a_flat_patch_is_zero(level):
    assert not PAPERS[1].describe(np.full((67, 93), level, np.uint8))[1].any()


@pytest.mark.parametrize("image", [skimage.data.coffee()[:90, :99], skimage.data.coins()[:90]])
@pytest.mark.parametrize(
    "convert",
    [
        lambda a: a.astype(np.uint16) * 257,
        lambda a: (a.astype(np.uint16) * 257).astype(">u2"),
        lambda a: a / 255,
        lambda a: (a / 255).astype(np.float32),
        lambda a: a.astype(np.int64),
        np.asfortranarray,
        lambda a: a[::-1].copy()[::-1],
    ],
)
def test_array_types_give_the_same_descriptors(image, convert):
    assert np.array_equal(DenseSIFT().describe(convert(image))[1], DenseSIFT().describe(image)[1])


@pytest.mark.parametrize(
    "settings", [{"step": 0}, {"step": 2.5}, {"scales": 1.2}, {"scales": []}, {"scales": [-1]}]
)
def test_bad_settings_are_named(settings):
    with pytest.raises(InputError, match=next(iter(settings))):
        DenseSIFT(**settings)


@pytest.mark.parametrize("image", [np.zeros(9), np.zeros((3, 40, 40)), np.full((40, 40), np.nan)])
def test_what_is_no_image_is_refused(image):
    with pytest.raises(InputError, match="image"):
        DenseSIFT().describe(image)


def test_opponent_sift_is_grey_sift_of_each_channel():
    r, g, b = np.moveaxis(CAT.astype(float), 2, 0)
    channels = [(r - g) / 2**0.5, (r + g - 2 * b) / 6**0.5, (r + g + b) / 3**0.5]
    plain = np.hstack([DenseSIFT().describe(channel - 300)[1] for channel in channels])
    ours = DenseSIFT(colour="opponent").describe(CAT)[1]
    assert ours.shape[1] == 384
    assert np.quantile(np.linalg.norm(ours - plain.astype(float), axis=1), 0.99) < 4


def test_a_grey_image_has_no_colour():
    ours = DenseSIFT(colour="opponent").describe(COINS)[1]
    assert not ours[:, :256].any()
    assert abs(ours[:, 256:] - DenseSIFT().describe(COINS)[1].astype(int)).max() <= 1
