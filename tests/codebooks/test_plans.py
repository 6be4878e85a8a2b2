"""Learning codebooks from images."""

import joblib
import numpy as np
import pytest
from helpers import noise
from scipy.spatial.distance import cdist

import bowlab
from bowlab import CodebookPlan, DenseSIFT, InputError


def rows(array):
    return [row.tobytes() for row in array.astype(np.uint8)]


def learn(*arguments, **options):
    return bowlab.learn_codebooks([CodebookPlan(*arguments, **options)])[0]


def test_random_words_are_distinct_on_blank_backgrounds():
    image = np.full((300, 300), 255, np.uint8)
    image[:40, :48] = noise()
    words = rows(learn([image], 30).words)
    assert len(set(words)) == 30
    assert set(words) <= set(rows(DenseSIFT().describe(image)[1]))


def test_kmeans_is_lloyd_on_every_point_drawn(textures):
    images = [*textures.paths, np.zeros((200, 200))]  # flat patches count each time
    codebook = learn(images, 4, method="kmeans", n_points=3000, random_state=1)
    sample = bowlab.sample_descriptors(images, 3000, random_state=1).astype(float)
    centres = sample[np.sort(np.unique(sample, axis=0, return_index=True)[1])[:4]]
    for _ in range(20):
        nearest = cdist(sample, centres).argmin(axis=1)
        centres = np.floor([sample[nearest == word].mean(axis=0) + 0.5 for word in range(4)])
    assert codebook.n_points == 3000
    assert np.array_equal(codebook.words, centres)


def test_fewer_points_than_asked_are_all_taken_and_counted():
    assert learn([noise()], 5, method="kmeans").n_points == DenseSIFT().count(40, 48)


@pytest.mark.parametrize("image", [noise(), np.zeros((300, 300))])
def test_more_words_than_descriptors_is_refused(image):
    with pytest.raises(InputError, match="n_words=100 is too many"):
        learn([image], 100)


def test_results_depend_on_neither_workers_nor_company(textures, tmp_path, monkeypatch):
    plans = [
        CodebookPlan(textures.paths, 16, method="kmeans"),
        CodebookPlan(textures.paths[:99], 9, descriptor=DenseSIFT(8, [1, 2])),
    ]
    monkeypatch.setenv("BOWLAB_CACHE", str(tmp_path / "together"))
    with joblib.parallel_config(n_jobs=3):
        together = bowlab.encode_images(textures.paths, bowlab.learn_codebooks(plans))
    monkeypatch.setenv("BOWLAB_CACHE", str(tmp_path / "alone"))
    with joblib.parallel_config(n_jobs=1):
        for plan, expected in zip(plans, together, strict=True):
            (codebook,) = bowlab.learn_codebooks([plan])
            assert np.array_equal(bowlab.encode_images(textures.paths, [codebook])[0], expected)
            descriptors = plan.descriptor.describe(bowlab.read_image(textures.paths[200]))[1]
            assert np.array_equal(expected[200], bowlab.encode(descriptors, codebook.words))


def test_plans_that_take_several_passes_give_the_same_words(monkeypatch):
    monkeypatch.setenv("BOWLAB_CACHE_GB", "0")
    plans = [CodebookPlan([noise()], 5, method="kmeans", random_state=seed) for seed in range(3)]
    together = [book.words for book in bowlab.learn_codebooks(plans)]
    monkeypatch.setattr("bowlab.codebooks.plans.BYTES_PER_PASS", 1)
    assert np.array_equal([book.words for book in bowlab.learn_codebooks(plans)], together)
