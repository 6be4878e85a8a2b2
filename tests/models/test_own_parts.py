"""A user's descriptor, encoding, rule and model, through every step that takes one."""

import subprocess
import sys
import threading
import warnings
import zipfile
from dataclasses import dataclass

import numpy as np
import pandas as pd
import pytest
from helpers import ROOT, noise
from scipy.spatial.distance import cdist
from sklearn.base import clone
from sklearn.metrics import balanced_accuracy_score, get_scorer, roc_auc_score
from sklearn.multiclass import OneVsRestClassifier
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import bowlab
from bowlab import BagOfWords, CodebookEnsemble, DenseSIFT, InputError, InputWarning
from bowlab.core.identity import identity

IMAGES = [noise(seed) for seed in range(12)]
Y = np.arange(12) % 2
SMALL = {"n_members": 2, "n_points": 300, "random_state": 0}


@dataclass
class Patches:
    size: int = 4
    dtype: str = "float64"

    def describe(self, image):
        rows, columns = (np.arange(0, side - self.size, self.size) for side in image.shape)
        corners = [(x, y) for y in rows for x in columns]
        found = np.array([image[y : y + self.size, x : x + self.size].ravel() for x, y in corners])
        frames = [(x, y, 1) for x, y in corners]
        return np.array(frames), (found / 2 - 64.25).astype(self.dtype)


class Nearness:
    def encode(self, descriptors, words):
        return cdist(descriptors, words).min(axis=0)


def spread(scores):
    return scores.mean(axis=0) * (1 - scores.std(axis=0))


CELL = """
import numpy as np
GAIN = {gain}
def scaled(values):
    return values * GAIN
class Mine:
    def __init__(self, size=8):
        super().__init__()
        self.size = size
    @property
    def offset(self):
        return {offset}
    def describe(self, image):
        rows = image[:, : self.size]
        return np.ones((len(rows), 3)), scaled(rows + self.offset)
"""


def from_a_cell(gain=1.0, offset=0.0, blank_lines=0):
    namespace = {"__name__": "__main__"}
    exec("\n" * blank_lines + CELL.format(gain=gain, offset=offset), namespace)
    return namespace["Mine"]


@pytest.mark.parametrize("dtype", ["float64", "float16", "int8"])
def test_descriptors_keep_their_type_and_length(dtype):
    mine = Patches(3, dtype)
    every = np.vstack([mine.describe(image)[1] for image in IMAGES])
    sample = bowlab.sample_descriptors(IMAGES, 10**6, descriptor=mine)
    assert sample.dtype == dtype
    assert sorted(sample.tolist()) == sorted(every.tolist())

    model = BagOfWords(9, descriptor=mine, assignment="hard", pooling="sum", random_state=0)
    bags, words = model.fit_transform(IMAGES), model.codebook_.words
    assert cdist(words, every).min(axis=1).max() < 1e-4
    nearest = cdist(mine.describe(IMAGES[5])[1], words).argmin(axis=1)
    assert bags[5].tolist() == np.bincount(nearest, minlength=9).tolist()


def test_a_descriptor_passes_through_pca_positions_and_coverage():
    options = {"method": "gmm", "assignment": "fisher", "n_components": 3, "with_xy": True}
    model = BagOfWords(2, descriptor=Patches(), **options, random_state=0).fit(IMAGES)
    assert model.transform(IMAGES).shape == (12, 2 + 2 * 2 * 5)
    assert bowlab.measure_coverage(IMAGES, [model.codebook_]).words_used[0] == 1
    with pytest.raises(InputError, match="n_components cannot exceed 16"):
        BagOfWords(2, descriptor=Patches(), n_components=17).fit(IMAGES)


def test_an_edit_to_a_class_or_to_what_it_uses_is_never_served_from_the_cache(empty_cache):
    def words(kind, *arguments):
        plan = bowlab.CodebookPlan(IMAGES, 5, descriptor=kind(*arguments))
        return bowlab.learn_codebooks([plan])[0].words

    first = words(from_a_cell())
    kept = set(empty_cache.rglob("*.npz"))
    assert np.array_equal(words(from_a_cell(blank_lines=3)), first)
    assert set(empty_cache.rglob("*.npz")) == kept
    assert np.array_equal(words(from_a_cell(gain=2.0)), 2 * first)
    assert np.array_equal(words(from_a_cell(offset=1.0)), first + 1)
    assert words(from_a_cell(), 6).shape == (5, 6)


def test_a_key_is_the_same_in_another_process():
    code = "from bowlab.core.identity import identity\n"
    code += CELL.format(gain=1.0, offset=0.0) + "print(identity(Mine()))"
    there = subprocess.run([sys.executable, "-c", code], capture_output=True, text=True)
    assert there.stdout.strip() == identity(from_a_cell()()), there.stderr


def test_what_cannot_be_hashed_is_computed_afresh(empty_cache):
    mine = Patches()
    mine.lock = threading.Lock()
    with pytest.warns(InputWarning, match="Patches is not cached"):
        bags = BagOfWords(5, descriptor=mine, random_state=0).fit_transform(IMAGES)
    assert not list(empty_cache.glob("work/[bc]*/*"))
    plain = BagOfWords(5, descriptor=Patches(), random_state=0)
    assert np.array_equal(bags, plain.fit_transform(IMAGES))


class Halved(DenseSIFT):
    def describe(self, image):
        frames, descriptors = super().describe(image)
        return frames[::2], descriptors[::2, :64]


def test_a_subclass_of_sift_is_never_taken_for_sift(tmp_path):
    model = BagOfWords(5, descriptor=Halved(), random_state=0).fit(IMAGES)
    assert model.codebook_.words.shape == (5, 64)
    bowlab.save(model, tmp_path / "m")
    with pytest.raises(InputError, match=r"the descriptor Halved\(step=6"):
        bowlab.load(tmp_path / "m")
    with pytest.raises(InputError, match="not with DenseSIFT"):
        bowlab.load(tmp_path / "m", descriptor=DenseSIFT())
    loaded = bowlab.load(tmp_path / "m", descriptor=Halved())
    assert np.array_equal(loaded.transform(IMAGES), model.transform(IMAGES))


@pytest.mark.parametrize(
    ("gives", "message"),
    [
        (lambda image: image, "must return a pair"),
        (lambda image: (np.ones((3, 2)), np.ones((3, 5))), r"gave \(3, 2\) and \(3, 5\)"),
        (lambda image: (np.ones((3, 3)), np.full((3, 5), np.nan)), "NaN"),
        (lambda image: (np.ones((9, 3)), image[:9, : 4 + image[0, 0] % 9]), "another length"),
    ],
)
def test_a_faulty_descriptor_is_named(gives, message):
    faulty = type("Faulty", (), {"describe": staticmethod(gives)})()
    with pytest.raises(InputError, match=f"Faulty.*{message}"):
        bowlab.sample_descriptors(IMAGES, 200, faulty)


@pytest.mark.parametrize("kind", [BagOfWords, CodebookEnsemble])
@pytest.mark.parametrize(
    "both",
    [
        {"descriptor": Patches(), "step": 7},
        {"descriptor": Patches(), "scales": [3]},
        {"encoding": Nearness(), "sigma": 9},
    ],
)
def test_settings_that_would_go_unused_are_refused(kind, both):
    with pytest.raises(InputError, match="is given together with"):
        kind(4, **both).fit(IMAGES, Y)


def test_words_are_learnt_from_an_array_and_an_array_is_no_picture():
    centres = np.eye(3, 384) * 100
    points = np.repeat(centres, 90, axis=0) + np.random.default_rng(0).normal(size=(270, 384))
    book = bowlab.learn_words(points, 12, method="kmeans")
    nearest = bowlab.nearest_words(points, book.words)
    means = [points[nearest == word].mean(axis=0) for word in range(12)]
    assert np.allclose(book.words, means, atol=1e-3)
    with pytest.raises(InputError, match="do not record their descriptor"):
        bowlab.encode_images(IMAGES, [book])
    with pytest.raises(InputError, match="learn_words"):
        BagOfWords(3).fit(points)
    with pytest.raises(InputError, match=r"\(270, 384\) does not look like a picture"):
        BagOfWords(3).fit([points])
    with warnings.catch_warnings(action="error"):
        BagOfWords(3).fit([np.cumsum(points, axis=1)])
        BagOfWords(3).fit([points[..., None]])

    own = bowlab.learn_words(bowlab.sample_descriptors(IMAGES, 99, Patches()), 4)
    assert BagOfWords(descriptor=Patches(), codebook=own).fit_transform(IMAGES).shape == (12, 4)


def test_an_encoding_of_ones_own_fills_a_pyramid():
    model = BagOfWords(6, descriptor=Patches(), encoding=Nearness(), pyramid=1, random_state=0)
    bag = model.fit_transform(IMAGES)[0]
    frames, descriptors = Patches().describe(IMAGES[0])
    distances = cdist(descriptors, model.codebook_.words)
    top_right = (frames[:, 0] >= 24) & (frames[:, 1] < 20)
    assert np.allclose(bag[:6], distances.min(axis=0), atol=1e-3)
    assert np.allclose(bag[12:18], distances[top_right].min(axis=0) / 2, atol=1e-3)


def test_a_name_is_short_for_an_encoding():
    points, words = noise(1), noise(2)[:5]
    pairs = {"soft": bowlab.Histogram(), "hard": bowlab.Histogram("hard"), "vlad": bowlab.VLAD()}
    for name, encoding in pairs.items():
        assert np.array_equal(bowlab.encode(points, words, name), encoding.encode(points, words))


def test_the_estimator_is_the_steps(pairs):
    train, test = bowlab.split_dataset(pairs.capped(120, 0))
    model = CodebookEnsemble(16, rule="dsc_majority", **SMALL).fit(train.paths, train.y)
    books = bowlab.learn_codebooks(bowlab.plan_ensemble(train.paths, train.y, n_words=16, **SMALL))
    bags = [bowlab.encode_images(part.paths, books, "hard", 60, "mean") for part in (train, test)]
    members = bowlab.train_members(bags[0], train.y)
    fusion = bowlab.Fusion("dsc_majority").fit(members.held_out, train.y)
    assert np.array_equal(model.member_scores(test.paths), members.scores(bags[1]))
    assert np.array_equal(model.predict(test.paths), fusion.predict(members.scores(bags[1])))


def test_a_model_of_own_parts_is_saved_by_name_and_asks_for_them(tmp_path):
    vary = {"descriptor": [Patches(5), DenseSIFT(8)]}
    model = CodebookEnsemble(4, vary=vary, encoding=Nearness(), rule=spread, **SMALL)
    bowlab.save(model.fit(IMAGES, Y), path := tmp_path / "m")
    assert b"test_own_parts" not in zipfile.ZipFile(path).read("bowlab.json")
    with pytest.raises(InputError, match=r"Nearness.*Patches\(size=5.*spread.*rule=\.\.\."):
        bowlab.load(path)
    with pytest.raises(InputError, match=r"not with Patches\(size=4"):
        bowlab.load(path, descriptor=Patches(4), encoding=Nearness(), rule=spread)
    loaded = bowlab.load(path, descriptor=Patches(5), encoding=Nearness(), rule=spread)
    assert np.array_equal(loaded.predict_proba(IMAGES), model.predict_proba(IMAGES))

    bowlab.save(BagOfWords(4, encoding=bowlab.VLAD()).fit(IMAGES), path)
    assert bowlab.load(path).encoding == bowlab.VLAD()
    with pytest.raises(InputError, match="was not made with Patches"):
        bowlab.load(path, descriptor=Patches())


def test_a_trial_takes_any_estimator_and_its_class_is_in_the_key(textures):
    train, test = bowlab.split_dataset(textures.capped(70, 0))
    pipeline = make_pipeline(BagOfWords(20), KNeighborsClassifier(1))

    class Contrary(CodebookEnsemble):
        def predict(self, X):
            return self.classes_[self.predict_proba(X).argmin(axis=1)]

    models = [pipeline, CodebookEnsemble(16, **SMALL), Contrary(16, **SMALL)]
    found = bowlab.run_trials([bowlab.Trial(model, train, test) for model in models])
    fitted = clone(pipeline).set_params(bagofwords__random_state=0).fit(train.paths, train.y)
    expected = balanced_accuracy_score(test.y, fitted.predict(test.paths))
    assert found.score[0] == pytest.approx(expected)
    assert found.score[2] < 0.1 < found.score[1] and found.validation_score.between(0.2, 1).all()

    source = bowlab.load_dataset("demo-objects")
    foreign = bowlab.run_trials([bowlab.Trial(pipeline, train, test, source)]).score[0]
    fitted.fit(train.paths, train.y, bagofwords__words_from=source.paths)
    assert foreign == pytest.approx(balanced_accuracy_score(test.y, fitted.predict(test.paths)))
    with pytest.raises(InputError, match="another source"):
        bowlab.run_trials([bowlab.Trial(OneVsRestClassifier(SVC()), train, test, source)])


def test_pandas_in_and_out(textures):
    table = pd.DataFrame({"file": textures.paths[:5]}, index=list("abcde"))
    bags = BagOfWords(3, random_state=0).set_output(transform="pandas").fit_transform(table)
    assert list(bags) == ["word0", "word1", "word2"] and list(bags.index) == list("abcde")
    assert np.array_equal(bags, BagOfWords(3, random_state=0).fit_transform(textures.paths[:5]))


@pytest.mark.parametrize("n_concepts", [2, 3])
def test_multi_label_scorers(pairs, n_concepts):
    train, test = bowlab.split_dataset(pairs.without(pairs.classes[n_concepts:]).capped(120, 0))
    model = CodebookEnsemble(16, **SMALL).fit(train.paths, train.y)
    expected = roc_auc_score(test.y, model.predict_proba(test.paths))
    assert get_scorer("roc_auc")(model, test.paths, test.y) == pytest.approx(expected)
    for name in ("average_precision", "f1_micro", "jaccard_macro", "accuracy"):
        assert 0 < get_scorer(name)(model, test.paths, test.y) <= 1


def test_changing_a_descriptor_after_fitting_changes_no_bag():
    mine = Patches()
    bags = (model := BagOfWords(5, descriptor=mine, random_state=0)).fit_transform(IMAGES)
    mine.dtype = "int8"
    assert np.array_equal(model.transform(IMAGES), bags)


def test_a_version_2_model_opens(textures):
    class Rows:
        def __init__(self, length=6):
            self.length = length

        def describe(self, image):
            return np.ones((len(image), 3)), image[:, : self.length] / 2

    model = bowlab.load(ROOT / "tests/fixtures/own-parts-model-v2.bowlab", descriptor=Rows())
    expected = np.loadtxt(ROOT / "tests/fixtures/own-parts-model-v2-scores.txt")
    assert np.allclose(model.predict_proba(textures.paths[1::40]), expected, atol=1e-3)
    assert (model.encoding, model.rule) == (bowlab.VLAD(), "median")
