"""Users' parts that read files, and users' code wherever it lies, against the cache."""

import dataclasses
import importlib
import json
import sys
import sysconfig

import numpy as np
import pytest
from helpers import noise, write_images
from scipy.spatial.distance import cdist
from sklearn.neighbors import KNeighborsClassifier
from sklearn.pipeline import make_pipeline
from sklearn.preprocessing import FunctionTransformer

import bowlab
from bowlab import BagOfWords, Codebook, CodebookEnsemble, InputError
from bowlab.core.hashing import Unkept
from bowlab.core.identity import identity
from bowlab.core.installed import is_installed

WORDS = noise(9, (5, 4)).astype(float)


def gain():
    return np.load("gain.npy")


class Plain:
    def describe(self, image):
        return np.ones((len(image), 3)), image[:, :4] * gain()


class Stored(Plain):
    worth_caching = True


class InBatches:
    rgb = True

    def describe(self, image):
        return self.describe_batch([image])[0]

    def describe_batch(self, images):
        return [Plain().describe(image[..., 0]) for image in images]


class ByPath(InBatches):
    def describe_file(self, path):
        return Plain().describe(bowlab.read_image(path))


class OneSize:
    def describe(self, image):
        return Plain().describe(image.reshape(40, 48))


class BlindToOtherSizes:
    def describe(self, image):
        return Plain().describe(image * (image.shape == (40, 48)))


class Within:
    def encode(self, descriptors, words):
        return (cdist(descriptors, words) < 60 * gain()).sum(axis=0)


class PerWord:
    def encode(self, descriptors, words):
        return cdist(descriptors, words).min(axis=0) * np.full(5, gain())


def rule(scores):
    return scores.mean(axis=0) ** gain()


@pytest.fixture
def paths(tmp_path, monkeypatch, empty_cache):
    monkeypatch.chdir(tmp_path)
    np.save("gain.npy", 1.0)
    return sorted(write_images(tmp_path, ["a.png", "b.png"]).glob("*.png"))


@pytest.mark.parametrize("kind", [Plain, Stored, InBatches, ByPath, OneSize, BlindToOtherSizes])
def test_a_descriptor_that_reads_a_file(paths, kind):
    for value in (1.0, 0.5):
        np.save("gain.npy", value)
        (bags,) = bowlab.encode_images(paths, [Codebook(WORDS, kind())], "hard", pooling="sum")
        nearest = cdist(noise(0)[:, :4] * value, WORDS).argmin(axis=1)
        assert bags[0].tolist() == np.bincount(nearest, minlength=5).tolist()
        (book,) = bowlab.learn_codebooks([bowlab.CodebookPlan(paths[:1], 3, descriptor=kind())])
        assert cdist(book.words, noise(0)[:, :4] * value).min(axis=1).max() == 0


class Rows:
    def describe(self, image):
        return np.ones((len(image), 3)), image[:, :4]


@pytest.mark.parametrize("encoding", [Within(), PerWord()], ids=["radius", "per word"])
def test_an_encoding_that_reads_a_file(paths, encoding):
    for value in (1.0, 2.0):
        np.save("gain.npy", value)
        (bags,) = bowlab.encode_images(paths, [Codebook(WORDS, Rows())], encoding)
        assert np.allclose(bags[0], encoding.encode(noise(0)[:, :4], WORDS))


def piped(*steps):
    return make_pipeline(*steps, KNeighborsClassifier(1))


@pytest.mark.parametrize(
    "thing",
    [
        InBatches(),
        ByPath(),
        Within(),
        CodebookEnsemble(descriptor=Plain()),
        CodebookEnsemble(vary={"descriptor": [bowlab.DenseSIFT(), Plain()]}),
        piped(BagOfWords(encoding=Within())),
    ],
)
def test_a_key_is_kept_until_the_file_changes(paths, thing):
    key = identity(thing)
    assert not isinstance(key, Unkept)
    assert identity(thing) == key
    np.save("gain.npy", 2.0)
    assert identity(thing) != key


@pytest.mark.parametrize("thing", [OneSize(), BlindToOtherSizes(), CodebookEnsemble(rule=rule)])
def test_a_part_that_shows_nothing_of_itself_is_not_cached(paths, thing):
    assert isinstance(identity(thing), Unkept)


def test_a_trial_whose_own_step_reads_a_file(paths, textures):
    train, test = bowlab.split_dataset(textures.capped(70, 0))
    step = FunctionTransformer(lambda bags: bags * gain())
    trial = bowlab.Trial(piped(BagOfWords(8), step), train, test)
    assert bowlab.run_trials([trial]).score[0] > 0.25
    np.save("gain.npy", 0.0)
    assert bowlab.run_trials([trial]).score[0] == pytest.approx(1 / len(train.classes))


def test_our_own_parts_and_those_with_a_key_are_not_tried(monkeypatch):
    def step(bags):
        return bags

    monkeypatch.setattr(bowlab.DenseSIFT, "describe", None)
    keys = set()
    for step.cache_key in (1, 2):
        model = piped(BagOfWords(descriptor=bowlab.DenseSIFT()), FunctionTransformer(step))
        keys.add(identity(model))
    keys |= {identity(CodebookEnsemble(**recipe)) for recipe in bowlab.RECIPES.values()}
    assert len(keys) == 2 + len(bowlab.RECIPES)
    assert not any(isinstance(key, Unkept) for key in keys)


@pytest.mark.parametrize("folder", ["my-packages", "site-packages-old", "lib/python3-packages"])
def test_only_what_an_installer_put_there_is_installed(tmp_path, monkeypatch, folder):
    (record := tmp_path / folder / "theirs-1.0.dist-info/RECORD").parent.mkdir(parents=True)
    record.write_text("theirs-1.0.dist-info/RECORD,,\ntheirs/__init__.py,,\n")
    for package in ("theirs", "own"):  # the latter has no __init__.py, and so no file
        (tmp_path / folder / package).mkdir()
    (tmp_path / folder / "theirs/__init__.py").touch()
    keys = set()
    for code in ("def size(): return 1", "def size(): return 100"):
        (tmp_path / folder / "own/sizes.py").write_text(code)
        monkeypatch.syspath_prepend(tmp_path / folder)
        own = __import__("own.sizes")
        keys |= {str(identity(own.sizes.size)), str(identity(lambda own=own: own.sizes.size()))}
        del sys.modules["own"], sys.modules["own.sizes"]
    assert len(keys) == 4
    assert is_installed(importlib.import_module("theirs"))
    del sys.modules["theirs"]
    assert all(map(is_installed, [np, sys, importlib, bowlab]))


def test_a_standard_library_that_is_reported_through_a_link(tmp_path, monkeypatch):
    """Homebrew's Python does that. Its library must not be hashed or sent as the user's code."""

    def settings(fields=dataclasses.fields):
        return json.dumps(fields)

    key = identity(settings)
    (link := tmp_path / "opt").symlink_to(sysconfig.get_path("stdlib"), target_is_directory=True)
    monkeypatch.setattr(sysconfig, "get_path", lambda _: str(link))
    is_installed.cache_clear()
    assert is_installed(json) and is_installed(dataclasses)
    assert identity(settings) == key


@dataclasses.dataclass
class Windows:
    size: int

    def describe(self, image):
        tiles = np.lib.stride_tricks.sliding_window_view(image, (self.size, self.size))[:, 0, 0]
        return np.ones((len(tiles), 3)), tiles


class WindowsInBatches(Windows):
    def describe_batch(self, images):
        return list(map(self.describe, images))


@pytest.mark.parametrize("kind", [Windows, WindowsInBatches])
@pytest.mark.filterwarnings("error")
def test_a_patch_larger_than_the_image_gets_one_line(paths, kind):
    with pytest.raises(InputError) as error:
        BagOfWords(2, descriptor=kind(44)).fit([noise(shape=(50, 50)), *paths])
    assert str(error.value) == (
        f"{kind.__name__}(size=44) cannot describe {paths[0]}, which it was given at 48 × 40 "
        "pixels: ValueError('window shape cannot be larger than input array shape')"
    )
