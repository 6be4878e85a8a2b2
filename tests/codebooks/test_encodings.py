"""The arguments of `encode`."""

import numpy as np
import pytest
import skimage.data

import bowlab
from bowlab import InputError, InputWarning, encode


@pytest.fixture(scope="module")
def descriptors():
    return bowlab.DenseSIFT().describe(skimage.data.coins())[1]


def test_a_sigma_that_dwarfs_the_descriptors_is_named(descriptors):
    with pytest.warns(InputWarning, match="Leave sigma out"):
        encode(descriptors / 512, descriptors[::9] / 512, sigma=60)


@pytest.mark.parametrize(
    ("change", "message"),
    [
        ({"pooling": "maks"}, "Did you mean 'max'"),
        ({"sigma": 0}, "sigma"),
        ({"encoding": bowlab.VLAD}, "^encoding must be"),
        ({"pyramid": 1}, "needs positions"),
        ({"pyramid": "1"}, "^pyramid must be"),
        ({"words": np.ones((3, 64))}, "own length"),
        ({"words": np.full((3, 128), np.nan)}, "NaN"),
    ],
)
def test_bad_arguments(descriptors, change, message):
    with pytest.raises(InputError, match=message):
        encode(descriptors, **{"words": descriptors[:3]} | change)


def test_a_misspelt_name_blames_the_argument_that_held_it(descriptors):
    with pytest.raises(InputError, match=r"^encoding cannot be 'vlda'\. Did you mean 'vlad'"):
        encode(descriptors, descriptors[:3], encoding="vlda")
    with pytest.raises(InputError, match=r"^encoding cannot be 'vlda'"):
        bowlab.encode_images([], [], encoding="vlda")
    with pytest.raises(InputError, match=r"^assignment cannot be 'vlad'"):
        bowlab.Histogram(assignment="vlad")
