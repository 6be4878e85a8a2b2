"""`bowlab index` and `bowlab search`."""

import contextlib
import csv
import io
import os
import shutil
import sys

import numpy as np
import pytest
from helpers import noise, write_images
from PIL import Image

import bowlab

NAMES = ["=1+1.png", "a, b.png", "deeper/é $x$.png", "c.png"]


@pytest.fixture(autouse=True)
def photos(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    folder = write_images(tmp_path / "photos", NAMES)
    code, out, _ = cli("index", "photos", "--out", "index")
    assert (code, out) == (0, "Saved index, with 4 images: 4 described, 0 kept, 0 dropped.\n")
    return folder


def words(path):
    return bowlab.Index.load(path).codebook.words


def test_each_image_finds_itself(cli):
    code, out, _ = cli("search", "index", "photos", "--top", 2)
    headings, *rows = csv.reader(io.StringIO(out))
    assert code == 0 and headings == ["query", "rank", "file", "score", "match"]
    assert [row[4] for row in rows] == ["true", "false"] * 4
    assert [row[1] for row in rows] == ["1", "2"] * 4
    assert [row[2] for row in rows[::2]] == ["'=1+1.png", *sorted(NAMES[1:])]
    assert [float(row[3]) for row in rows[::2]] == pytest.approx([1] * 4, abs=1e-5)
    assert all(float(row[3]) < 0.5 for row in rows[1::2])


def test_a_moved_and_changed_folder_keeps_its_words(cli, photos, tmp_path):
    before, moved = words("index"), photos.rename("moved")
    code, out, error = cli("search", "index", moved / "c.png")
    assert code == 0 and ",1,c.png," in out and "images are not in" in error
    code, out, error = cli("search", "index", moved / "c.png", "--sheet", "sheet.png")
    assert (code, out) == (1, "") and "Index its folder again" in error
    Image.fromarray(noise(9)).save(moved / "c.png")
    assert "1 described, 3 kept, 1 dropped" in cli("index", moved, "--out", "index")[1]
    assert np.array_equal(words("index"), before)
    assert cli("search", "index", moved / "c.png", "--sheet", "sheet.svg")[0] == 0
    assert "$x$" in (tmp_path / "sheet.svg").read_text("utf-8")


@pytest.mark.parametrize("source", ["photos", "index", "codebook"])
def test_words_from_elsewhere(cli, tmp_path, source):
    bowlab.save(bowlab.Index.load("index").codebook, "codebook")
    write_images(tmp_path / "other", ["x.png", "y.png"])
    for _ in range(2):  # the same line brings it up to date
        assert cli("index", "other", "--out", "new", "--words-from", source)[0] == 0
    assert np.array_equal(words("new"), words("index"))


def test_a_broken_image_is_named_or_skipped(cli, photos):
    (photos / "broken.jpg").write_bytes(b"text")
    for command in (["index", "photos", "--out", "index"], ["search", "index", "photos"]):
        code, out, error = cli(*command)
        assert (code, out) == (1, "") and "broken.jpg" in error
        code, out, error = cli(*command, "--skip-unreadable")
        assert code == 0 and "broken.jpg" in error and "broken.jpg" not in out


@pytest.mark.parametrize(
    ("line", "said"),
    [
        ("index photos --out index --words-from photos/deeper", "has other words"),
        ("index photos --out index --descriptor multiscale", "not made with"),
        ("index photos --out photos/c.png", "not a bowlab index"),
        ("index photos --out codebook", "not a bowlab index"),
        ("index nowhere --out index", "not a folder"),
        ("index empty --out index", "holds no image"),
        ("index empty --out new", "holds no image"),
        ("search index nothing.png", "nothing.png"),
        ("search index photos --sheet sheet.gif", "must end in"),
    ],
)
def test_bad_input_gets_one_error_and_nothing_is_lost(cli, tmp_path, line, said):
    def files():
        return {path: path.read_bytes() for path in tmp_path.rglob("*") if path.is_file()}

    (tmp_path / "empty").mkdir()
    bowlab.save(bowlab.Index.load("index").codebook, "codebook")
    before = files()
    code, out, error = cli(*line.split())
    assert (code, out) == (1, "") and said in error and files() == before


def test_a_sheet_never_replaces_a_picture(cli, photos, tmp_path):
    mine = shutil.copy(photos / "c.png", tmp_path / "mine.png").read_bytes()
    assert cli("search", "index", "mine.png", "--sheet", "mine.png")[0] == 0
    assert sorted(path.read_bytes() == mine for path in tmp_path.glob("mine*")) == [False, True]


@pytest.mark.skipif(sys.platform != "linux", reason="other systems take only Unicode names")
def test_the_sheet_says_what_was_found_under_any_name(cli, photos, tmp_path):
    Image.new("RGB", (9, 9), "red").save(photos / os.fsdecode(b"caf\xe9 with a long name.png"))
    Image.fromarray(noise(9)).save("absent.png")
    # pytest's capture takes only UTF-8, and that name is printed as its own bytes.
    with contextlib.redirect_stdout(io.StringIO()), contextlib.redirect_stderr(io.StringIO()):
        assert cli("index", "photos", "--out", "index")[0] == 0
        for sheet in ("sheet.svg", "sheet.png"):
            assert cli("search", "index", "photos/c.png", "absent.png", "--sheet", sheet)[0] == 0
    drawn = (tmp_path / "sheet.svg").read_text("utf-8")
    for text in (
        "query: 1 match",
        "query: no match",
        "A score is",
        r"caf\xe9 with a long",
        "#ffe000",
    ):
        assert text in drawn
    assert (np.array(Image.open("sheet.png").convert("RGB")) == [255, 0, 0]).all(axis=2).any()


def test_the_wrong_folder_keeps_the_earlier_index(cli, tmp_path):
    before = (tmp_path / "index").read_bytes()
    code, _, error = cli("index", "photos/deeper", "--out", "index")
    assert code == 0 and "3 of the index's 4 images" in error and "kept as index.1" in error
    assert (tmp_path / "index.1").read_bytes() == before


def test_an_unplugged_disk_is_named_and_nothing_is_dropped(cli, photos, tmp_path):
    disk = (photos / "deeper").rename(tmp_path / "disk")
    (photos / "deeper").symlink_to(disk)
    before, unplugged = (tmp_path / "index").read_bytes(), disk.rename("unplugged")
    for flags in ([], ["--skip-unreadable"]):
        code, _, error = cli("index", "photos", "--out", "index", *flags)
        assert code == 1 and "deeper" in error and (tmp_path / "index").read_bytes() == before
    unplugged.rename(disk)
    assert "4 kept, 0 dropped" in cli("index", "photos", "--out", "index")[1]


def test_a_link_as_the_index_is_followed(cli, photos, tmp_path):
    (tmp_path / "disk/indexes").mkdir(parents=True)
    (tmp_path / "link").symlink_to(tmp_path / "disk/indexes/index")
    for _ in range(2):
        assert cli("index", "photos", "--out", "link")[0] == 0
        assert (tmp_path / "link").is_symlink()
    assert bowlab.Index.load("link").path("c.png") == photos / "c.png"
    (tmp_path / "disk").rename("unplugged")
    code, _, error = cli("index", "photos", "--out", "link")
    assert code == 1 and "is a link to" in error and not (tmp_path / "disk").exists()
