"""Models and codebooks as files, of this release and of every earlier one."""

import json
import pickle
import shutil
import zipfile
from dataclasses import dataclass

import numpy as np
import pytest
from helpers import ROOT
from PIL import Image

import bowlab
from bowlab import CodebookEnsemble, DenseSIFT, InputError

FIXTURES = ROOT / "tests/fixtures"
SMALL = {"n_words": 16, "n_members": 2, "step": 8, "scales": (1.0, 2.0)}


@dataclass
class Scaled:
    length: float

    def describe(self, image):
        frames, descriptors = DenseSIFT().describe(image)
        return frames, descriptors * (self.length / 512)


@pytest.fixture(scope="module")
def model(pairs):
    model = CodebookEnsemble(**SMALL, sampling="split", rule="dsc_majority", random_state=0)
    return model.fit(pairs.paths[:200], pairs.y[:200], classes=pairs.classes)


def test_everything_saved_comes_back(model, pairs, tmp_path):
    path, images = tmp_path / "thing", pairs.paths[200:220]
    bowlab.save(model, path)
    loaded = bowlab.load(path)
    assert loaded.get_params() == model.get_params()
    assert loaded.classes_.tolist() == pairs.classes
    assert np.array_equal(loaded.predict_proba(images), model.predict_proba(images))
    assert np.array_equal(loaded.predict(images), model.predict(images))

    bowlab.save(codebook := model.codebooks_[0], path)
    assert repr(bowlab.load(path)) == repr(codebook)
    assert np.array_equal(bowlab.load(path).words, codebook.words)

    for given in (None, codebook):
        words = bowlab.BagOfWords(9, step=8, scales=[1, 2], codebook=given).fit(images)
        bowlab.save(words, path)
        assert np.array_equal(bowlab.load(path).transform(images), words.transform(images))
    assert [entry.name for entry in tmp_path.iterdir()] == ["thing"]


def test_balance_familiarity_and_a_common_shape_come_back(textures, tmp_path):
    rows = [*range(40), *range(40, 280, 8)]
    model = CodebookEnsemble(**SMALL, balanced=True, max_side=(40, 44), random_state=0)
    model.fit([textures.paths[row] for row in rows], textures.labels[rows])
    bowlab.save(model, tmp_path / "model")
    loaded, images = bowlab.load(tmp_path / "model"), textures.paths[41::3]
    assert loaded.get_params() == model.get_params() and loaded.n_images_ == 70
    assert np.array_equal(loaded.predict_proba(images), model.predict_proba(images))
    assert np.array_equal(loaded.unfamiliar(images), model.unfamiliar(images))


def test_version_1_files_open(textures):
    fixtures = ROOT / "tests" / "fixtures"
    for name in ("model-v1", "fisher-model-v1"):
        expected = np.loadtxt(fixtures / f"{name}-scores.txt")
        model = bowlab.load(fixtures / f"{name}.bowlab")
        assert model.classes_.tolist() == textures.classes
        assert np.allclose(model.predict_proba(textures.paths[1:160:20]), expected, atol=0.02)
    assert len(bowlab.load(fixtures / "codebook-v1.bowlab")) == 8
    transformer = bowlab.load(fixtures / "bag-of-words-v1.bowlab")
    assert transformer.transform(textures.paths[:2]).shape == (2, 8)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_damaged_newer_and_pickled_files_are_refused(model, tmp_path):
    good, bad = tmp_path / "good", tmp_path / "bad"
    bowlab.save(model, good)
    content = good.read_bytes()
    flipped = content[:5000] + bytes([content[5000] ^ 1]) + content[5001:]
    for damaged in (b"", content[:-99], flipped, pickle.dumps(Trap(tmp_path / "ran"))):
        bad.write_bytes(damaged)
        with pytest.raises(InputError, match="damaged"):
            bowlab.load(bad)

    shutil.copy(good, bad)
    with zipfile.ZipFile(bad, "a") as archive, archive.open("more.npy", "w") as member:
        np.save(member, np.array([Trap(tmp_path / "ran")]))
    with pytest.raises(InputError, match="damaged"):
        bowlab.load(bad)
    assert not (tmp_path / "ran").exists()

    with zipfile.ZipFile(bad, "w") as archive:
        archive.writestr("bowlab.json", json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade bowlab"):
        bowlab.load(bad)


def test_a_failed_save_keeps_the_earlier_file(model, tmp_path, monkeypatch):
    def full_disk(*_, **__):
        raise OSError(28, "No space left on device")

    bowlab.save(model, tmp_path / "model")
    before = (tmp_path / "model").read_bytes()
    monkeypatch.setattr(np, "save", full_disk)
    with pytest.raises(OSError, match="No space"):
        bowlab.save(model, tmp_path / "model")
    assert [path.read_bytes() for path in tmp_path.iterdir()] == [before]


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


def test_a_version_3_model_scores_as_before_and_knows_its_training_images(textures, tmp_path):
    model = bowlab.load(FIXTURES / "model-v3.bowlab")
    bowlab.save(model, tmp_path / "again")
    expected = np.loadtxt(FIXTURES / "model-v3-scores.txt")
    enlarged = [np.array(Image.open(path).resize((96, 96))) for path in textures.paths[:40:8]]
    for one in (model, bowlab.load(tmp_path / "again")):
        assert np.allclose(one.predict_proba(textures.paths[1::40]), expected, atol=2e-3)
        assert np.flatnonzero(one.trained_on(textures.paths)).tolist() == list(range(0, 280, 8))
        assert one.trained_on(enlarged).all()
        assert (one.n_images_, one.balanced, one.familiarity_) == (35, False, None)


def test_a_version_3_transformer_and_codebook_open(textures):
    expected = np.loadtxt(FIXTURES / "bag-of-words-v3-bags.txt")
    transformer = bowlab.load(FIXTURES / "bag-of-words-v3.bowlab")
    assert np.allclose(transformer.transform(textures.paths[1::40]), expected, atol=1e-2)
    book = bowlab.load(FIXTURES / "codebook-v3.bowlab")
    assert np.allclose(bowlab.encode_images(textures.paths[1::40], [book])[0], expected, atol=1e-2)


def test_a_file_that_does_not_fit_in_memory_is_not_called_damaged(monkeypatch):
    def no_memory(*_, **__):
        raise MemoryError

    monkeypatch.setattr("bowlab.models.storage.read_member", no_memory)
    with pytest.raises(MemoryError):
        bowlab.load(FIXTURES / "model-v3.bowlab")
