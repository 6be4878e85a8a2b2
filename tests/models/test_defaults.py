"""Labels meet by name, σ follows the descriptors, and a name means one thing."""

from dataclasses import dataclass, replace

import numpy as np
import pytest
from helpers import ROOT
from sklearn.metrics import get_scorer, roc_auc_score
from sklearn.model_selection import GridSearchCV

import bowlab
from bowlab import BagOfWords, CodebookEnsemble, DenseSIFT, InputError

SMALL = {"n_words": 16, "n_members": 1, "n_points": 500, "random_state": 0}
FIXTURES = ROOT / "tests/fixtures"


@dataclass
class Scaled:
    length: float

    def describe(self, image):
        frames, descriptors = DenseSIFT().describe(image)
        return frames, descriptors * (self.length / 512)


@pytest.fixture(scope="module")
def halves(textures):
    return bowlab.split_dataset(textures.capped(112, 0))


def test_a_test_folder_that_lacks_a_class(halves, tmp_path):
    train, test = halves
    model = CodebookEnsemble(**SMALL).fit(train.paths, train.y, classes=train.classes)
    bowlab.save(model, tmp_path / "m")
    fewer = test.without(test.classes[:1])
    for one in (model, bowlab.load(tmp_path / "m")):
        right = one.predict(test.paths) == test.labels
        assert one.score(test.paths, test.y) == right.mean() > 2 / 7
        assert one.score(fewer.paths, fewer.labels) == right[test.y > 0].mean()
        with pytest.raises(InputError, match=r"Dataset\.labels"):
            one.score(fewer.paths, fewer.y)


@pytest.mark.parametrize("classes", [["1", "2", "3", "10", "11", "12", "13"], [*"gfedcba"]])
def test_classes_are_in_scikit_learns_order(halves, classes):
    train, test = (replace(half, classes=classes) for half in halves)
    model = CodebookEnsemble(**SMALL).fit(train.paths, train.y, classes=classes)
    assert model.classes_.tolist() == sorted(classes)
    scores = model.predict_proba(test.paths).T
    areas = [
        roc_auc_score(test.labels == n, s) for n, s in zip(sorted(classes), scores, strict=True)
    ]
    found = get_scorer("roc_auc_ovr")(model, test.paths, test.labels)
    assert found == pytest.approx(np.mean(areas)) and found > 0.7
    with pytest.raises(InputError, match="could mean other"):
        model.score(test.paths, test.y)


def test_a_search_takes_names_and_stops_at_indices_with_classes(halves):
    train, _ = halves
    grid = {"n_words": [1, 16]}
    search = GridSearchCV(CodebookEnsemble(**SMALL), grid, scoring="balanced_accuracy", cv=2)
    assert search.fit(train.paths, train.labels).best_params_ == {"n_words": 16}
    with pytest.raises(ValueError, match=r"Dataset\.labels"):
        search.fit(train.paths, train.y, classes=train.classes)


@pytest.mark.parametrize("length", [1, 100, 7000])
@pytest.mark.parametrize(
    "more",
    [{}, {"method": "kmeans"}, {"n_components": 9}, {"with_xy": True}, {"whiten": True}],
    ids=str,
)
def test_descriptors_of_any_length_give_the_bags_of_length_512(textures, length, more):
    def bags(descriptor, **sigma):
        model = BagOfWords(8, descriptor=descriptor, n_points=400, random_state=0, **more, **sigma)
        return model.fit_transform(textures.paths[::20])

    expected = bags(Scaled(512), sigma=60)
    assert np.array_equal(bags(Scaled(512)), expected)
    assert np.allclose(bags(Scaled(length)), expected, atol=0.02)


@pytest.mark.parametrize("sift", [DenseSIFT(), DenseSIFT(colour="opponent", root=True)], ids=str)
def test_sift_keeps_sigma_60_and_arrays_follow_their_length(textures, sift):
    paths = textures.paths[::40]
    (book,) = bowlab.learn_codebooks(
        [bowlab.CodebookPlan(paths, 4, method="kmeans", descriptor=sift)]
    )
    (expected,) = bowlab.encode_images(paths, [book], "soft", 60)
    assert np.array_equal(bowlab.encode_images(paths, [book])[0], expected)
    points = book.describe(paths[0])[1]
    assert np.array_equal(bowlab.encode(points, book.words), expected[0])
    if not sift.rgb:
        assert np.allclose(bowlab.encode(points / 512, book.words / 512), expected[0], atol=0.01)


def test_descriptors_of_many_lengths_share_one_sigma():
    points = np.random.default_rng(0).normal(size=(99, 5)) * np.arange(1, 100)[:, None]
    words = points[::10]
    sigma = 60 * np.median(np.linalg.norm(words, axis=1)) / 512
    for some in (points, points[:1], points[50:]):
        assert np.allclose(bowlab.encode(some, words), bowlab.encode(some, words, "soft", sigma))


@pytest.mark.parametrize("name", ["hard", "soft"])
def test_an_encodings_name_is_that_assignment(halves, name):
    train, _ = halves
    by_encoding, by_assignment = (
        CodebookEnsemble(**SMALL, **{keyword: name}).fit(train.paths, train.y)
        for keyword in ("encoding", "assignment")
    )
    (bags,) = by_encoding.member_bags(train.paths)
    assert np.allclose(bags.sum(axis=1), 1)
    assert np.array_equal(bags, by_assignment.member_bags(train.paths)[0])


@pytest.mark.parametrize("name", ["hard", "unit", "multiscale"])
def test_version_2_models_keep_their_pooling_and_sigma(textures, tmp_path, name):
    own = {"descriptor": Scaled(1)} if name == "unit" else {}
    model = bowlab.load(FIXTURES / f"{name}-model-v2.bowlab", **own)
    bowlab.save(model, tmp_path / "again")
    expected = np.loadtxt(FIXTURES / f"{name}-model-v2-scores.txt")
    for one in (model, bowlab.load(tmp_path / "again", **own)):
        assert np.allclose(one.predict_proba(textures.paths[1::40]), expected, atol=2e-3)


def test_a_version_2_transformer_and_codebook_open(textures):
    expected = np.loadtxt(FIXTURES / "bag-of-words-v2-bags.txt")
    transformer = bowlab.load(FIXTURES / "bag-of-words-v2.bowlab")
    assert np.allclose(transformer.transform(textures.paths[1::40]), expected, atol=1e-4)
    book = bowlab.load(FIXTURES / "codebook-v2.bowlab")
    assert np.allclose(bowlab.encode_images(textures.paths[1::40], [book])[0], expected, atol=1e-4)
