import pickle
import tracemalloc

import joblib
import numpy as np
import pytest
from helpers import noise, write_images
from PIL import Image
from scipy.spatial.distance import cdist
from scipy.stats import chisquare
from sklearn.base import clone
from sklearn.model_selection import GridSearchCV
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import bowlab
from bowlab import BagOfWords, CodebookPlan, DenseSIFT, InputError, InputWarning


def rows(array):
    return [row.tobytes() for row in array.astype(np.uint8)]


def learn(*arguments, **options):
    return bowlab.learn_codebooks([CodebookPlan(*arguments, **options)])[0]


def test_sampling_is_uniform_over_descriptors_not_images():
    images = [noise(0, (25, 25)), noise(1, (10, 10)), noise(2, (49, 61))]
    everything = rows(np.vstack([DenseSIFT().describe(image)[1] for image in images]))
    samples = [rows(bowlab.sample_descriptors(images, 10, random_state=s)) for s in range(150)]
    assert all(len(set(sample)) == 10 for sample in samples)
    counts = [sum(row in sample for sample in samples) for row in everything]
    assert sum(counts) == 1500
    assert chisquare(counts).pvalue > 0.01
    assert sorted(rows(bowlab.sample_descriptors(images, 10**9))) == sorted(everything)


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


def test_flat_and_tiny_images_keep_their_rows_and_are_named(tmp_path):
    paths = sorted(write_images(tmp_path, ["a.png", "b.png", "c.png", "d.png"]).iterdir())
    Image.new("L", (50, 50), 9).save(paths[1])
    Image.fromarray(noise(0, (5, 5))).save(paths[2])
    codebook = learn(paths, 8)
    with pytest.warns(InputWarning, match=r"(?s)b\.png.*c\.png") as caught:
        (bags,) = bowlab.encode_images(paths, [codebook])
    assert len(caught) == 1
    assert np.isfinite(bags).all()
    assert np.array_equal(bags[3], bowlab.encode_images(paths[3:], [codebook])[0][0])


def test_every_unreadable_file_is_named(tmp_path):
    paths = [tmp_path / "one.jpg", tmp_path / "two.jpg"]
    for path in paths:
        path.write_text("text")
    with pytest.raises(InputError, match=r"(?s)one\.jpg.*two\.jpg"):
        bowlab.encode_images(paths, [learn([noise()], 4)])


def test_memory_does_not_grow_with_the_descriptors(empty_cache):
    codebook, peaks = learn([noise()], 8), []
    for n in (64, 64, 640):  # the first also compiles
        images = [noise(seed + 1000 * len(peaks), (150, 150)) for seed in range(n)]
        tracemalloc.start()
        with joblib.parallel_config(n_jobs=1):
            bowlab.encode_images(images, [codebook])
        peaks.append(tracemalloc.get_traced_memory()[1])
        tracemalloc.stop()
    assert peaks[2] - peaks[1] < 1e6  # their descriptors would take 40 MB


def test_bag_of_words_is_a_scikit_learn_transformer(textures):
    pipeline = make_pipeline(BagOfWords(random_state=0), SVC(kernel="linear"))
    search = GridSearchCV(clone(pipeline), {"bagofwords__n_words": [2, 100]}, cv=2)
    search.fit(textures.paths[::2], textures.y[::2])
    assert search.best_params_ == {"bagofwords__n_words": 100}
    assert search.score(textures.paths[1::2], textures.y[1::2]) > 0.5
    words = pickle.loads(pickle.dumps(search.best_estimator_))[0]
    arrays = np.array([bowlab.read_image(path) for path in textures.paths[:5]])
    assert np.array_equal(
        words.transform(arrays), search.best_estimator_[0].transform(textures.paths[:5])
    )


def test_a_codebook_refuses_other_descriptor_settings():
    codebook = learn([noise()], 4, descriptor=DenseSIFT(4))
    assert clone(BagOfWords(codebook=codebook, step=4)).fit_transform([noise()]).shape == (1, 4)
    with pytest.raises(InputError, match=r"made with DenseSIFT.step=4.*DenseSIFT.step=6"):
        BagOfWords(codebook=codebook).fit([noise()])
    model = BagOfWords(4).fit([noise()])
    bags = model.transform([noise()])
    assert np.array_equal(model.set_params(scales=[2], sigma=9).transform([noise()]), bags)


def test_one_path_is_not_a_list_of_images():
    with pytest.raises(InputError, match="list of image paths"):
        BagOfWords().fit("photos")
