import os
import subprocess
import sys
from concurrent.futures import ThreadPoolExecutor

import numpy as np
import pytest
from helpers import noise, write_images
from PIL import Image

import bowlab
from bowlab.core.cache import cached, entry_files, running_job


class PlainSIFT(bowlab.DenseSIFT):
    """Overriding `describe` turns off any faster route, so that every image passes through it."""

    cache_key = "sift"

    def describe(self, image):
        return super().describe(image)


CODEBOOK = bowlab.Codebook(noise(0, (8, 128)) / 3, PlainSIFT())


@pytest.fixture
def paths(tmp_path, empty_cache):
    return sorted(write_images(tmp_path, [f"{n:03}.png" for n in range(150)]).iterdir())


@pytest.fixture
def described(monkeypatch):
    """Holds each image that was really described."""
    images, describe = [], bowlab.DenseSIFT.describe

    def counting(self, image):
        images.append(image)
        return describe(self, image)

    monkeypatch.setattr(bowlab.DenseSIFT, "describe", counting)
    return images


def bags(paths, codebook=CODEBOOK, **settings):
    return bowlab.encode_images(paths, [codebook], **settings)[0]


def test_only_what_changed_is_recomputed(paths, described):
    first = bags(paths)
    assert np.array_equal(bags(paths), first)
    assert len(described) == 150

    before = paths[-1].stat()
    Image.fromarray(noise(999)).save(paths[-1])
    os.utime(paths[-1], ns=(before.st_atime_ns, before.st_mtime_ns))  # as `cp -p` would
    assert (bags(paths) != first).any(axis=1).nonzero()[0].tolist() == [149]
    assert len(described) == 151


def test_a_bag_is_kept_whichever_images_came_with_it(paths, described):
    first = bags(paths[1:])
    before = set(entry_files())
    assert np.array_equal(bags(paths)[1:], first)
    (new,) = set(entry_files()) - before
    assert len(np.load(new)["bags"]) == 1
    order = [149, 3, 70, 3]
    assert np.array_equal(bags([paths[i] for i in order]), first[np.subtract(order, 1)])
    assert len(described) == 150


def test_codebooks_that_know_different_images(paths, monkeypatch):
    books = [CODEBOOK, bowlab.Codebook(noise(1, (5, 128)) / 3, CODEBOOK.descriptor)]
    bags(paths[:100], books[0]), bags(paths[30::2], books[1])
    found = bowlab.encode_images(paths, books)
    monkeypatch.setenv("BOWLAB_CACHE_GB", "0")
    assert all(map(np.array_equal, found, bowlab.encode_images(paths, books)))


def test_every_setting_is_in_the_key(paths):
    results = [
        bags(paths[:3], **settings)
        for settings in [{}, {"sigma": 61}, {"pooling": "sum"}, {"encoding": "hard"}]
    ]
    for settings in [
        (bowlab.DenseSIFT(7),),
        (bowlab.DenseSIFT(6, [2]),),
        (CODEBOOK.descriptor, 30),
    ]:
        results.append(bags(paths[:3], bowlab.Codebook(CODEBOOK.words, *settings)))
    assert len({result.tobytes() for result in results}) == 7


def test_damaged_entries_are_recomputed(paths, described):
    first = bags(paths)
    cut, flipped, sound = entry_files("bags")
    n_in_the_sound_one = len(np.load(sound)["bags"])
    cut.write_bytes(cut.read_bytes()[:300])
    content = bytearray(flipped.read_bytes())
    content[300] ^= 1
    flipped.write_bytes(content)
    assert np.array_equal(bags(paths), first)
    assert len(described) == 2 * 150 - n_in_the_sound_one


def test_a_full_disk_costs_only_the_cache(paths, monkeypatch, empty_cache):
    def full_disk(file, **_):
        file.write(b"half")
        raise OSError(28, "No space left on device")

    with monkeypatch.context() as patch, pytest.warns(bowlab.InputWarning, match="No space"):
        patch.setattr(np, "savez", full_disk)
        uncached = bags(paths)
    assert not entry_files("bags")
    assert np.array_equal(uncached, bags(paths))


def test_two_runs_at_once(paths, described):
    with ThreadPoolExecutor(2) as pool:
        first, second = pool.map(bags, [paths, paths])
    described.clear()
    assert np.array_equal(first, second)
    assert np.array_equal(first, bags(paths))
    assert not described


def test_the_cache_command_touches_only_its_own_files(paths, cli, empty_cache):
    bags(paths)
    others = [empty_cache / "thesis.npz", entry_files("bags")[0].with_name("mine.npz")]
    for path in others:
        path.write_text("precious")
    assert "bags              3 files" in cli("cache", "info")[1]
    assert cli("cache", "clear")[0] == 0
    assert {path for path in empty_cache.rglob("*") if path.is_file()} == set(others)


def use(name, kind="scores"):
    """Whether an entry of 100 kB had to be computed."""
    computed = []
    cached(kind, [name * 64], lambda todo: computed.extend(todo) or [{"x": np.zeros(12_500)}])
    return bool(computed)


def kept_after_a_minute():
    """The entries' names. Each is made older, so that no two steps share a tick of the clock."""
    for path in entry_files():
        os.utime(path, (path.stat().st_mtime - 60,) * 2)
    return "".join(sorted(path.name[0] for path in entry_files()))


@pytest.fixture
def room_for_three(empty_cache, monkeypatch):
    monkeypatch.setenv("BOWLAB_CACHE_GB", "0.00035")


def test_what_was_used_longest_ago_goes_first_of_any_kind(room_for_three, empty_cache):
    (download := empty_cache / "datasets" / f"{'0' * 64}.npz").parent.mkdir()
    download.write_bytes(bytes(10**6))
    os.utime(download, (0, 0))
    steps = [("a", "members"), ("b", "descriptors"), ("c", "scores"), ("a", "members")]
    steps += [("d", "images"), ("e", "trials")]
    assert [(use(*step), kept_after_a_minute()) for step in steps][2:] == [
        (True, "abc"),
        (False, "abc"),
        (True, "acd"),
        (True, "ade"),
    ]
    assert download.exists()


def test_what_a_running_job_has_used_stays(room_for_three, monkeypatch):
    use("0"), kept_after_a_minute()
    with running_job(), pytest.warns(bowlab.InputWarning, match="Raise BOWLAB_CACHE_GB"):
        assert [use(name) for name in "abcdabcd"] == [True] * 4 + [False] * 3 + [True]
        monkeypatch.setenv("BOWLAB_CACHE_GB", "0.00046")
        assert [use("d"), use("d")] == [True, False]
    assert kept_after_a_minute() == "abcd"
    assert [use("e"), use("e")] == [True, False]


@pytest.mark.filterwarnings("ignore:Running jobs")
def test_another_process_holds_work_until_it_is_killed(room_for_three):
    code = "from bowlab.core.cache import running_job\nwith running_job(): input('running\\n')"
    pipes = {"stdin": subprocess.PIPE, "stdout": subprocess.PIPE}
    with subprocess.Popen([sys.executable, "-c", code], **pipes) as other:
        other.stdout.readline()
        assert [use(name) for name in "abcdd"] == [True] * 5
        other.kill()
    kept_after_a_minute()
    assert [use("d"), use("d")] == [True, False]
