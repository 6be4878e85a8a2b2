"""Descriptors that another program wrote."""

import pickle
import shutil
import struct

import numpy as np
import pytest
from helpers import write_images
from hypothesis import given
from hypothesis import strategies as st
from sklearn.pipeline import make_pipeline
from sklearn.svm import SVC

import bowlab
from bowlab import BagOfWords, DenseSIFT, DescriptorFiles, InputError

NAMES = ["cats/1.png", "cats/2.png", "dogs/1.png", "dogs/a.b.png"]


def write(path, frames, descriptors, kind):
    """As the formats' descriptions have it."""
    path.parent.mkdir(parents=True, exist_ok=True)
    n, d = descriptors.shape
    points = [(x + 1, y + 1, scale, 0, 0) for x, y, scale in frames.tolist()]
    if kind == "npz":
        with open(path, "wb") as file:
            np.savez(file, frames=frames, descriptors=descriptors)
    elif kind == "KOEN1":
        lines = [
            f"<CIRCLE {' '.join(map(str, point))}>; {' '.join(map(str, row))};"
            for point, row in zip(points, descriptors.tolist(), strict=True)
        ]
        path.write_bytes("\r\n".join(["KOEN1", str(d), str(n), *lines, ""]).encode())
    else:
        numbers = [*np.ravel(points), *descriptors.ravel()]
        header = b"BINDESC1CIRCLE  " + struct.pack("<4I", 5, d, n, struct.calcsize(kind))
        path.write_bytes(header + struct.pack(f"<{len(numbers)}{kind}", *numbers))


KINDS = ["npz", "KOEN1", "f", "d"]


@given(st.sampled_from(KINDS), st.integers(0, 4), st.integers(1, 6), st.floats(0, 0.95))
def test_formats_are_read_and_refused_if_cut_short(tmp_path_factory, kind, n, d, share):
    random, path = np.random.default_rng(n), tmp_path_factory.getbasetemp() / "one.desc"
    frames, descriptors = random.integers(99, size=(n, 3)) / 4, random.integers(-99, 99, (n, d)) / 8
    write(path, frames, descriptors, kind)
    read = bowlab.read_descriptors(path)
    assert np.array_equal(read[0], frames)
    assert np.array_equal(read[1], descriptors)
    whole = path.read_bytes().rstrip(b"\r\n")
    path.write_bytes(whole[: int(share * len(whole))])
    with pytest.raises(InputError, match=r"one\.desc cannot be read"):
        bowlab.read_descriptors(path)


class Trap:
    def __init__(self, path):
        self.path = path

    def __reduce__(self):
        return open, (str(self.path), "w")


def test_nothing_is_unpickled(tmp_path):
    trap = np.array([[Trap(tmp_path / "sprung")]])
    np.save(tmp_path / "a.npy", trap)
    np.savez(tmp_path / "b.npz", descriptors=trap)
    (tmp_path / "c.npy").write_bytes(pickle.dumps(trap))
    for name in ("a.npy", "b.npz", "c.npy"):
        with pytest.raises(InputError, match=name):
            bowlab.read_descriptors(tmp_path / name)
    assert not (tmp_path / "sprung").exists()


@pytest.fixture
def paths(tmp_path):
    """Images, with their SIFT in every format and both ways of naming."""
    write_images(tmp_path / "images", NAMES)
    files = ["cats/1.npz", "cats/2.png.txt", "dogs/1.bin", "dogs/a.b.desc"]
    for name, file, kind in zip(NAMES, files, KINDS, strict=True):
        described = DenseSIFT().describe(bowlab.read_image(tmp_path / "images" / name))
        write(tmp_path / "sift" / file, *described, kind)
    (tmp_path / "sift/README.txt").write_text("Made on Tuesday.")
    return [tmp_path / "images" / name for name in NAMES]


def test_files_give_the_bags_of_the_descriptor_that_wrote_them(paths, tmp_path):
    options = {"n_words": 9, "pyramid": 1, "random_state": 0}
    expected = BagOfWords(**options).fit_transform(paths)
    # Frames belong to the full-size image, whatever max_side is.
    model = BagOfWords(descriptor=DescriptorFiles(tmp_path / "sift"), max_side=20, **options)
    assert np.allclose(model.fit_transform(paths), expected, atol=1e-4)

    bowlab.save(model, tmp_path / "model")
    assert np.array_equal(bowlab.load(tmp_path / "model").transform(paths), model.transform(paths))
    moved = shutil.move(tmp_path / "sift", tmp_path / "moved")
    with pytest.raises(InputError, match="sift is not a folder"):
        bowlab.load(tmp_path / "model")
    loaded = bowlab.load(tmp_path / "model", descriptor=DescriptorFiles(moved))
    assert np.allclose(loaded.transform(paths), expected, atol=1e-4)


def test_a_changed_file_is_not_served_from_the_cache(paths, tmp_path):
    def bags(files):
        book = bowlab.Codebook(np.eye(3, 128), files)
        return bowlab.encode_images(paths, [book], "hard", pooling="sum")[0]

    assert bags(earlier := DescriptorFiles(tmp_path / "sift"))[0].sum() > 2
    np.savez(tmp_path / "sift/cats/1.npz", descriptors=np.eye(2, 128))
    assert bags(earlier)[0].tolist() == [1, 1, 0]
    assert bags(DescriptorFiles(tmp_path / "sift"))[0].tolist() == [1, 1, 0]


@pytest.mark.parametrize("options", [{"pyramid": 1}, {"with_xy": True}])
def test_what_needs_frames_refuses_a_file_without_them(paths, tmp_path, options):
    np.savez(tmp_path / "sift/cats/1.npz", descriptors=np.eye(2, 128))
    with pytest.raises(InputError, match="need frames"):
        BagOfWords(5, descriptor=DescriptorFiles(tmp_path / "sift"), **options).fit(paths)


def test_a_pyramid_needs_frames_with_given_words_too(paths, tmp_path):
    np.savez(tmp_path / "sift/cats/1.npz", descriptors=np.eye(2, 128))
    book = bowlab.Codebook(np.eye(3, 128), DescriptorFiles(tmp_path / "sift"))
    with pytest.raises(InputError, match="need frames"):
        bowlab.encode_images(paths, [book], pyramid=1)


def test_copies_of_an_image_each_get_their_own_file(paths, tmp_path, empty_cache):
    shutil.copy(paths[0], paths[2])
    rows = np.eye(5, 128)
    write(tmp_path / "sift/cats/1.npz", np.ones((2, 3)), rows[:2], "npz")
    write(tmp_path / "sift/dogs/1.bin", np.ones((3, 3)), rows[2:], "npz")
    files = DescriptorFiles(tmp_path / "sift")
    for path, bag in [(paths[0], [1, 1, 0, 0, 0]), (paths[2], [0, 0, 1, 1, 1])]:
        (bags,) = bowlab.encode_images(
            [path], [bowlab.Codebook(rows, files)], "hard", pooling="sum"
        )
        assert bags[0].tolist() == bag
        (book,) = bowlab.learn_codebooks([bowlab.CodebookPlan([path], sum(bag), descriptor=files)])
        assert book.words.sum(axis=0)[:5].tolist() == bag
    assert bowlab.sample_descriptors(paths[::2], 9, files).sum(axis=0)[:5].tolist() == [1] * 5


@pytest.mark.parametrize(("max_side", "zoom"), [(None, 1), (24, 0.5)])
def test_a_codebook_describes_an_image_by_its_file(paths, tmp_path, max_side, zoom):
    book = bowlab.Codebook(np.eye(3, 128), DescriptorFiles(tmp_path / "sift"), max_side)
    for path in paths:
        frames, descriptors = DenseSIFT().describe(bowlab.read_image(path))
        assert np.allclose(book.describe(path)[0], zoom * frames)
        assert np.array_equal(book.describe(path)[1], descriptors)


def test_every_unsound_file_is_named_at_once(paths, tmp_path):
    np.save(tmp_path / "sift/nan.npy", np.full((2, 128), np.nan))
    np.save(tmp_path / "sift/narrow.npy", np.ones((2, 64)))
    np.save(tmp_path / "sift/vector.npy", np.ones(128))
    np.savez(tmp_path / "sift/unnamed.npz", np.ones((2, 128)))
    (tmp_path / "sift/empty.npy").touch()
    with pytest.raises(InputError) as error:
        DescriptorFiles(tmp_path / "sift")
    lines = str(error.value).splitlines()[1:]
    for name, cause in [
        ("nan.npy", "NaN"),
        ("narrow.npy", "64 numbers, where most have 128"),
        ("vector.npy", "not numbers (n, d)"),
        ("unnamed.npz", "only arr_0"),
        ("empty.npy", "is not a .npy"),
    ]:
        assert sum(name in line and cause in line for line in lines) == 1
    assert len(lines) == 5


def test_images_without_a_file_of_their_own_are_named(paths, tmp_path):
    others = [write_images(tmp_path / "more", ["cats/1.png", "cats/3.png"]) / "cats/3.png"]
    files = DescriptorFiles(tmp_path / "sift")
    with pytest.raises(InputError, match=r"3\.png has no file"):
        BagOfWords(5, descriptor=files).fit(paths + others)
    with pytest.raises(InputError, match=r"(?s)3\.png has no file.*1\.png would share"):
        files.check([*paths, *others, tmp_path / "more/cats/1.png"])
    with pytest.raises(InputError, match="Pass paths"):
        BagOfWords(5, descriptor=files).fit([bowlab.read_image(paths[0])])
    shutil.copy(tmp_path / "sift/cats/1.npz", tmp_path / "sift/cats/1.old")
    with pytest.raises(InputError, match="has two files"):
        DescriptorFiles(tmp_path / "sift").check(paths)


def test_frames_of_a_larger_image_are_refused(paths, tmp_path):
    write(tmp_path / "sift/cats/1.npz", np.full((9, 3), 200), np.eye(9, 128), "npz")
    with pytest.raises(InputError, match=r"frames outside .*1\.png"):
        BagOfWords(5, descriptor=DescriptorFiles(tmp_path / "sift")).fit(paths)


def test_trials_on_copies_of_a_folder_each_read_their_own_files(tmp_path):
    names = [f"{kind}/{n}.png" for kind in ("cats", "dogs") for n in range(6)]
    for folder, contrast in {"telling": 50, "mute": 0}.items():
        write_images(tmp_path / folder, names)
        for name in names:
            rows = np.eye(4) + contrast * name.startswith("cats")
            write(tmp_path / "sift" / folder / f"{name}.npz", np.ones((4, 3)), rows, "npz")
    book = bowlab.Codebook([[0] * 4, [50] * 4], files := DescriptorFiles(tmp_path / "sift"))
    model = make_pipeline(BagOfWords(codebook=book, descriptor=files, assignment="hard"), SVC())
    sets = [bowlab.load_dataset(tmp_path / folder) for folder in ("telling", "mute")]
    scores = [bowlab.run_trials([bowlab.Trial(model, one, one)]).score[0] for one in sets]
    assert scores == [1, 0.5]
