"""The index ranks as NumPy does, follows its folder, and is stored safely."""

import io
import json
import os
import shutil
import zipfile

import cv2
import numpy as np
import pytest
import skimage.data
from helpers import ROOT, noise, write_images
from pictures import augmented, scene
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
def test_without_evidence_from_keypoints_the_score_is_numpys_cosine(
    textures, encoding, monkeypatch
):
    monkeypatch.setattr("bowlab.algorithms.matching.ranking._VOTE_WEIGHT", 0)
    root, queries = textures.paths[0].parent, bowlab.load_dataset("demo-objects").paths[::3]
    index = Index(Index.learn_codebook(textures.paths[::9], n_words=16), encoding)
    index.update(root)
    held, asked = (
        bowlab.encode_images(images, [index.codebook], encoding)[0].astype(float)
        for images in ([root / name for name in index.files], queries)
    )
    held, asked = held - held.mean(axis=0), asked - held.mean(axis=0)
    cosines = asked @ held.T / np.outer(*(np.linalg.norm(v, axis=1) for v in (asked, held)))
    hits = index.search(queries, top=7)
    assert hits["rank"].tolist() == [*range(1, 8)] * 80 and not hits.match.any()
    best = -np.sort(-cosines)[:, :7].ravel()
    assert hits.score.tolist() == pytest.approx(best, abs=1e-5)
    rows = [index.files.index(name) for name in hits.file]
    assert cosines[hits["query"], rows] == pytest.approx(best, abs=1e-5)


@pytest.fixture(scope="module")
def scenes(tmp_path_factory):
    root = tmp_path_factory.mktemp("scenes")
    for seed in range(24):
        Image.fromarray(scene(seed)).save(root / f"{seed}.png")
    index = Index(Index.learn_codebook([scene(seed) for seed in range(3)], n_words=16))
    index.update(root)
    return index


def photographed(picture):
    """At a slant, before a background of its own."""
    corners = np.float32([[0, 0], [160, 0], [160, 160], [0, 160]])
    slant = cv2.getPerspectiveTransform(
        corners, np.float32([[70, 50], [210, 70], [190, 220], [60, 240]])
    )
    return cv2.warpPerspective(
        picture, slant, (280, 280), scene(999, 280), borderMode=cv2.BORDER_TRANSPARENT
    )


EDITS = {
    "turned": lambda picture: augmented(np.rot90(picture).copy(), 0),
    "mirrored": np.fliplr,
    "cropped": lambda picture: picture[20:110, 50:150],
    "rescaled": lambda picture: cv2.resize(picture, (90, 90), interpolation=cv2.INTER_AREA),
    "photographed": photographed,
}


@pytest.mark.parametrize("edit", EDITS)
def test_an_edited_picture_is_a_match_and_ranks_first(scenes, edit):
    hits = scenes.search([EDITS[edit](scene(seed)) for seed in range(6)], top=2)
    assert hits.file[::2].tolist() == [f"{seed}.png" for seed in range(6)]
    assert hits.match.tolist() == [True, False] * 6
    assert hits.score[::2].min() > 0.7


def test_an_absent_picture_has_no_match_and_scores_below_a_crop(scenes):
    absent = scenes.search([scene(seed) for seed in range(100, 130)], top=1)
    crops = scenes.search([EDITS["cropped"](scene(seed)) for seed in range(6)], top=1)
    assert not absent.match.any() and absent.score.max() < crops.score.min()


def test_the_outline_surrounds_what_matched(scenes):
    in_query, in_hit = scenes.outlines(EDITS["cropped"](scene(3)), "3.png")
    assert np.ptp(in_query, axis=0).min() > 0.7
    assert (160 * in_hit >= [48, 18]).all() and (160 * in_hit <= [152, 112]).all()
    assert scenes.outlines(scene(100), "3.png") is None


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


def test_an_only_image_scores_1(tmp_path):
    index = indexed(write_images(tmp_path, ["only.png"]))
    hits = index.search([noise(0), noise(0) // 2, noise(1)])
    assert hits.score[0] == 1 and hits.score[1] > 0.95 and hits.score[2] < 0.6
    assert hits.match.tolist() == [True, True, False]


def test_a_blank_query_is_like_nothing_but_itself(folder):
    Image.new("L", (48, 40), 255).save(folder / "white.png")
    black, white = np.zeros((40, 48), np.uint8), np.full((40, 48), 255, np.uint8)
    hits = indexed(folder).search([black, white], top=1)
    assert hits.score.tolist() == [0, 1] and not hits.match.any()


@pytest.mark.parametrize("is_replaced", [False, True])
def test_a_deleted_or_changed_file_is_named_and_is_no_hit(folder, is_replaced):
    index = indexed(folder)
    (folder / "3.png").unlink()
    if is_replaced:
        Image.fromarray(noise(50)).save(folder / "3.png")
    with pytest.warns(bowlab.InputWarning, match=r"(?s)deleted or changed.*3\.png"):
        hits = index.search([noise(3)], top=3)
    assert hits["rank"].tolist() == [1, 2, 3] and "3.png" not in set(hits.file)


@pytest.mark.parametrize(("n_deleted", "is_kept"), [(4, False), (5, True)])
def test_the_earlier_file_is_kept_when_most_of_an_index_goes(
    folder, tmp_path, n_deleted, is_kept, recwarn
):
    indexed(folder).save(tmp_path / "my.index")
    for name in NAMES[:n_deleted]:
        (folder / name).unlink()
    index = Index.load(tmp_path / "my.index")
    index.update(folder)
    index.save(tmp_path / "my.index")
    assert Index.load(tmp_path / "my.index").files == NAMES[n_deleted:]
    assert [Index.load(path).files for path in tmp_path.glob("my.1.index")] == [NAMES] * is_kept
    assert sum("my.1.index" in str(warning.message) for warning in recwarn) == is_kept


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


def test_a_save_that_breaks_off_leaves_the_earlier_file(folder, tmp_path, monkeypatch):
    index = indexed(folder)
    index.save(tmp_path / "index")
    before = (tmp_path / "index").read_bytes()
    monkeypatch.setattr("bowlab.models.index.append_contents", None)
    with pytest.raises(TypeError):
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
        archive.writestr("index.json", json.dumps({"format_version": 99}))
    with pytest.raises(InputError, match="Upgrade bowlab"):
        Index.load(tmp_path / "index")


@pytest.mark.filterwarnings("ignore:The indexed images are not in")
def test_a_file_of_format_1_searches_as_before_and_gains_matches(folder, tmp_path):
    Index.load(ROOT / "tests/fixtures/index-v1.bowlab").save(tmp_path / "index")
    index = Index.load(tmp_path / "index")
    hits = index.search([noise(3)], top=3)
    assert index.files == NAMES and hits.file.tolist() == ["3.png", "7.png", "5.png"]
    assert hits.score.tolist() == pytest.approx([1.0, 0.035, 0.002], abs=0.01)
    assert hits.match.isna().all()

    assert index.update(folder)["dropped"] == 0
    assert index.search([np.rot90(noise(3))], top=2).match.tolist() == [True, False]


def test_a_member_larger_than_its_header_is_refused(folder, tmp_path):
    indexed(folder).save(tmp_path / "index")
    with (
        zipfile.ZipFile(tmp_path / "index") as sound,
        zipfile.ZipFile(tmp_path / "padded", "w") as padded,
    ):
        for name in sound.namelist():
            padded.writestr(name, sound.read(name) + bytes(1000 * (name == "vectors")))
    with pytest.raises(InputError, match="damaged"):
        Index.load(tmp_path / "padded")


def test_an_index_that_does_not_fit_is_not_called_damaged(folder, tmp_path, monkeypatch, cli):
    def out_of_memory(*_):
        raise MemoryError

    indexed(folder).save(tmp_path / "index")
    monkeypatch.setattr("bowlab.models.index_file.read_member", out_of_memory)
    code, _, error = cli("search", tmp_path / "index", folder / "0.png")
    assert code == 1 and "out of memory" in error and "damaged" not in error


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
