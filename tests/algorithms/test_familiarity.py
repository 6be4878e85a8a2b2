import numpy as np
import pytest
from helpers import noise
from scipy.ndimage import gaussian_filter
from sklearn.covariance import LedoitWolf

from bowlab.algorithms.familiarity import Appearance, appearance_of, fit_familiarity


def ordinary(statistics):
    return Appearance(statistics, np.zeros((len(statistics), 2), bool))


def test_the_distance_is_scikit_learns():
    random = np.random.default_rng(0)
    known, new = random.normal(size=(2, 200, 25)) @ random.normal(size=(25, 25))
    familiarity = fit_familiarity(ordinary(known), np.arange(200))
    expected = LedoitWolf().fit(known).mahalanobis(1.2 * new) > familiarity.cut
    assert 0 < expected.mean() < 1
    assert np.array_equal(familiarity.flags(ordinary(1.2 * new)), expected)


@pytest.mark.parametrize("copies", [1, 10])
def test_about_2_percent_of_new_groups_are_flagged(copies):
    random, shares = np.random.default_rng(0), []
    for _ in range(8):
        groups = np.repeat(np.arange(80), copies)
        familiarity = fit_familiarity(ordinary(random.normal(size=(80, 25))[groups]), groups)
        shares.append(familiarity.flags(ordinary(random.normal(size=(1000, 25)))).mean())
    assert 0.005 < np.mean(shares) < 0.04


@pytest.mark.parametrize("groups", [np.arange(49), np.arange(500) % 19])
def test_too_few_images_or_groups_give_no_cut(groups):
    statistics = np.random.default_rng(0).normal(size=(len(groups), 25))
    assert fit_familiarity(ordinary(statistics), groups) is None


@pytest.mark.parametrize(
    "image",
    [
        *(np.full((30, 500), level, np.uint8) for level in (0, 128, 255)),
        np.zeros((1, 1), np.float32),
        noise(shape=(32, 32)),
        noise(shape=(900, 700)),
        noise(shape=(200, 200)) // 64 + 100,
    ],
)
def test_blanks_and_noise_are_flagged_at_any_cut_unless_they_were_learnt(image):
    statistics = np.random.default_rng(0).normal(size=(60, 25))
    lenient = fit_familiarity(ordinary(statistics), np.arange(60))._replace(cut=np.inf)
    appearance = appearance_of(image)
    assert lenient.flags(appearance).all()
    assert not lenient.flags(appearance_of(gaussian_filter(noise(), 0.7))).any()

    sixty_such = Appearance(*(np.repeat(part, 60, axis=0) for part in appearance))
    assert not fit_familiarity(sixty_such, np.arange(60)).flags(appearance).any()


def test_bytes_and_floats_of_one_picture_look_the_same():
    as_floats = noise().astype(np.float32) / 255
    assert np.allclose(appearance_of(noise()).statistics, appearance_of(as_floats).statistics)
