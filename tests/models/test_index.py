"""The index ranks as NumPy does, follows its folder, and is stored safely."""

import io
import json
import os
import shutil
import zipfile

import numpy as np
import pytest
import skimage.data
from helpers import ROOT, noise, write_images
from PIL import Image

import bowlab
from bowlab import Index, InputError

NAMES = [f"{n}.png" for n in range(8)]


class Rows:
    """Shorter than the recipe's PCA."""

    def __init__(self, gain=1):
        self.gain = gain

    def describe(self, image):
        return np.ones((len(image), 3)), image[:, :12] * float(self.gain)


@pytest.fixture
def folder(tmp_path):
    return write_images(tmp_path / "photos", NAMES)


def indexed(folder, descriptor=None):
    index = Index(Index.learn_codebook([noise(n) for n in range(90, 93)], descriptor, n_words=4))
    index.update(folder)
    return index


@pytest.mark.parametrize("encoding", ["vlad", bowlab.Histogram("hard", pooling="sum")])
def test_the_ranking_is_numpys(textures, encoding):
    root, queries = textures.paths[0].parents[1], bowlab.load_dataset("demo-objects").paths[::3]
    index = Index(Index.learn_codebook(textures.paths[::9], n_words=16), encoding)
    index.update(root)
    held, asked = (
        bowlab.encode_images(images, [index.codebook], encoding)[0].astype(float)
        for images in ([root / name for name in index.files], queries)
    )
    held, asked = held - held.mean(axis=0), asked - held.mean(axis=0)
    cosines = asked @ held.T / np.outer(*(np.linalg.norm(v, axis=1) for v in (asked, held)))
    hits = index.search(queries, top=7)
    assert hits["rank"].tolist() == [*range(1, 8)] * 80
    best = -np.sort(-cosines)[:, :7].ravel()
    assert hits.score.tolist() == pytest.approx(best, abs=1e-5)
    rows = [index.files.index(name) for name in hits.file]
    assert cosines[hits["query"], rows] == pytest.approx(best, abs=1e-5)


def test_an_updated_index_is_one_built_afresh_and_describes_only_the_new(
    folder, tmp_path, empty_cache, monkeypatch
):
    indexed(folder).save(tmp_path / "index")
    (folder / "0.png").unlink()
    (folder / "1.png").rename(folder / "moved.png")
    for seed, name in enumerate(["2.png", "new.png"], 50):
        Image.fromarray(noise(seed)).save(folder / name)
    shutil.rmtree(empty_cache)
    index, described, describe = Index.load(tmp_path / "index"), [], bowlab.DenseSIFT.describe
    monkeypatch.setattr(
        bowlab.DenseSIFT, "describe", lambda *a: described.append(1) or describe(*a)
    )
    assert index.update(folder) == {"described": 2, "kept": 6, "dropped": 2}
    assert len(described) == 2
    afresh = Index(index.codebook)
    afresh.update(folder)
    assert index.files == afresh.files and np.array_equal(index.vectors, afresh.vectors)
    assert index.search([noise(50), noise(70)]).equals(afresh.search([noise(50), noise(70)]))


def test_an_image_replaced_with_the_same_size_and_date_is_described_again(tmp_path):
    path = write_images(tmp_path, ["a.bmp", "b.bmp"]) / "a.bmp"
    index, status = indexed(tmp_path), path.stat()
    Image.fromarray(noise(7)).save(path)
    os.utime(path, ns=(status.st_atime_ns, status.st_mtime_ns))
    assert index.update(tmp_path) == {"described": 1, "kept": 1, "dropped": 1}


def test_vectors_of_an_edited_descriptor_are_made_again(folder):
    index = indexed(folder, Rows())
    before, index.codebook.descriptor.gain = index.vectors, 2
    assert index.update(folder)["described"] == 8
    assert not np.allclose(index.vectors, before)


def test_an_emptied_folder_leaves_the_index_as_it_was(folder, tmp_path):
    index = indexed(folder)
    (tmp_path / "unmounted").mkdir()
    with pytest.raises(InputError, match="unmounted holds no image"):
        index.update(tmp_path / "unmounted")
    assert (index.files, index.folder) == (NAMES, folder)


def test_masks_are_named_and_left_out(folder):
    Image.fromarray(np.uint8(255) * (noise(0) > 127)).save(folder / "0_mask.png")
    with pytest.warns(bowlab.InputWarning, match=r"0_mask\.png is a mask"):
        assert indexed(folder).files == NAMES


def test_an_only_image_has_a_finite_score(tmp_path):
    index = indexed(write_images(tmp_path, ["only.png"]))
    assert index.search([noise(0), noise(1)]).score.tolist() == [0, 0]


def test_the_file_moves_with_its_folders_and_names_no_absolute_path(folder, tmp_path):
    (tmp_path / "described").mkdir()
    for seed in range(8):
        np.save(tmp_path / "described" / f"{seed}.npy", noise(seed, (30, 5)))
    files = bowlab.DescriptorFiles(tmp_path / "described")
    index = Index(Index.learn_codebook(sorted(folder.iterdir()), files, n_words=2))
    index.update(folder)
    index.save(tmp_path / "index")
    with zipfile.ZipFile(tmp_path / "index") as archive:
        assert not any(tmp_path.name.encode() in archive.read(n) for n in archive.namelist())
    moved = tmp_path.rename(tmp_path.with_name(f"moved-{tmp_path.name}"))
    index = Index.load(moved / "index")
    query = moved / "photos/3.png"
    assert index.path(index.search([query], top=1).file[0]) == query
    assert index.update(moved / "photos")["described"] == 0


def test_two_images_never_share_a_file_of_descriptors(tmp_path):
    folder = write_images(tmp_path / "photos", ["a/1.png", "b/1.png"])
    np.savez(tmp_path / "1.npz", frames=np.ones((30, 3)), descriptors=noise(0, (30, 5)))
    index = Index(bowlab.Codebook(np.eye(5), bowlab.DescriptorFiles(tmp_path)))
    with pytest.raises(InputError, match="would share"):
        index.update(folder)


def test_a_save_that_breaks_off_leaves_the_earlier_file(folder, tmp_path):
    index = indexed(folder)
    index.save(tmp_path / "index")
    before, index.vectors = (tmp_path / "index").read_bytes(), np.array([object()])
    with pytest.raises(ValueError, match="pickle"):
        index.save(tmp_path / "index")
    assert (tmp_path / "index").read_bytes() == before


def test_damage_is_refused_or_harmless(folder, tmp_path):
    index, path = indexed(folder), tmp_path / "index"
    index.save(path)
    whole, refused = path.read_bytes(), 0
    for place in range(0, len(whole), len(whole) // 40):
        path.write_bytes(whole[:place])
        with pytest.raises(InputError, match="damaged"):
            Index.load(path)
        path.write_bytes(whole[:place] + bytes([whole[place] ^ 255]) + whole[place + 1 :])
        try:
            opened = Index.load(path)
        except InputError:
            refused += 1
        else:  # a date in the zip, say
            assert opened.files == NAMES and np.array_equal(opened.vectors, index.vectors)
    assert refused > 30


def test_a_newer_file_is_refused(tmp_path):
    with zipfile.ZipFile(tmp_path / "index", "w") as archive:
        archive.writestr("index.json", json.dumps({"format_version": 2}))
    with pytest.raises(InputError, match="Upgrade bowlab"):
        Index.load(tmp_path / "index")


def test_a_file_of_format_1_opens():
    index = Index.load(ROOT / "tests/fixtures/index-v1.bowlab")
    hits = index.search([noise(3)], top=3)
    assert index.files == NAMES and hits.file.tolist() == ["3.png", "7.png", "5.png"]
    assert hits.score.tolist() == pytest.approx([1.0, 0.035, 0.002], abs=0.01)


def test_a_spoilt_copy_finds_its_original(tmp_path):
    photographs = [skimage.data.camera(), skimage.data.gravel(), skimage.data.coins()]
    corners = [(y, x) for y in (0, 150) for x in (0, 200)]
    tiles = [photo[y : y + 150, x : x + 180] for photo in photographs for y, x in corners]
    for number, tile in enumerate(tiles):
        Image.fromarray(tile).save(tmp_path / f"{number}.png")
    index, queries = Index(Index.learn_codebook(tiles)), []
    index.update(tmp_path)
    for tile in tiles:
        Image.fromarray(tile[20:140, 10:154] // 2).resize((100, 84)).save(
            file := io.BytesIO(), "JPEG"
        )
        queries.append(np.array(Image.open(file)))
    assert index.search(queries, top=1).file.tolist() == index.files
