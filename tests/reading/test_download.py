"""Downloads, from a loopback server with archives laid out like the real ones."""

import hashlib
import io
import re
import tarfile
import threading
import time
import zipfile
from dataclasses import replace
from email.utils import formatdate
from http.server import BaseHTTPRequestHandler, ThreadingHTTPServer
from types import SimpleNamespace

import pytest
from helpers import noise, run_record
from PIL import Image

from bowlab import load_dataset
from bowlab.reading import download, transfer
from bowlab.reading.catalogue import ARCHIVES


def jpeg(seed, shape=(60, 60)):
    Image.fromarray(noise(seed, shape)).save(buffer := io.BytesIO(), "JPEG")
    return buffer.getvalue()


def zipped(files):
    with zipfile.ZipFile(buffer := io.BytesIO(), "w") as archive:
        for name, content in files.items():
            archive.writestr(name, content)
    return buffer.getvalue()


def caltech(files):
    with tarfile.open(fileobj=(buffer := io.BytesIO()), mode="w:gz") as archive:
        for name, content in files.items():
            member = tarfile.TarInfo(f"101_ObjectCategories/{name}")
            member.size = len(content)
            archive.addfile(member, io.BytesIO(content))
    return zipped({"caltech-101/101_ObjectCategories.tar.gz": buffer.getvalue()})


IMAGES = {f"{'ab'[n % 2]}/image_{n:04}.jpg": jpeg(n) for n in range(8)}


@pytest.fixture
def offer(monkeypatch, empty_cache):
    """offer(name, *archives) serves a dataset. With `sent`, the server sends that instead."""
    replies = {}
    monkeypatch.setattr(transfer, "PAUSES", (0, 0))

    class Handler(BaseHTTPRequestHandler):
        def do_GET(self):
            serve.asked.append((self.path, self.headers["Range"]))
            if (content := replies[self.path.partition("?")[0]]) is None:
                return self.send_error(404)
            start = (
                int(self.headers["Range"][6:-1]) if serve.resumes and self.headers["Range"] else 0
            )
            if serve.busy:
                self.send_response(429)
                self.send_header("Retry-After", serve.busy.pop(0))
                return self.end_headers()
            if page := serve.pages.get(len(serve.asked)):
                start, content = 0, page
            if start and start >= len(content):
                return self.send_error(416)
            total = len(content)
            if serve.piece:
                start = max(0, start - serve.overlap)
                content = content[: start + serve.piece]
            self.send_response(206 if start or serve.piece else 200)
            if start or serve.piece:
                self.send_header("Content-Range", f"bytes {start}-{len(content) - 1}/{total}")
            self.send_header("Content-Type", "text/html" if content[:1] == b"<" else "x/zip")
            if serve.excess is not None:
                self.send_header("Content-Length", str(len(content) - start + serve.excess))
            self.end_headers()
            self.wfile.write(content[start:][: serve.drops.pop(0) if serve.drops else None])

    server = ThreadingHTTPServer(("127.0.0.1", 0), Handler)
    threading.Thread(target=server.serve_forever, args=[0.01], daemon=True).start()
    monkeypatch.setenv("no_proxy", "127.0.0.1")

    def serve(name, *contents, sent=...):
        archives = []
        for real, content in zip(ARCHIVES[name], contents, strict=True):
            replies[f"/{real.filename}"] = content if sent is ... else sent
            url = f"http://127.0.0.1:{server.server_port}/{real.filename}"
            checksum = f"md5:{hashlib.md5(content).hexdigest()}"
            archives.append(replace(real, url=url, checksum=checksum, size=len(content)))
        monkeypatch.setitem(ARCHIVES, name, archives)

    serve.asked, serve.resumes = [], True
    serve.drops = []  # the bytes after which each of the first connections breaks
    serve.busy = []  # the Retry-After of each of the first replies
    serve.excess = 0  # bytes that it promises and never sends; with None, it states no length
    serve.pages = {}  # what is sent with status 200 in place of the archive, by request from 1
    serve.piece = None  # the most bytes that it sends in one reply
    serve.overlap = 0  # how many bytes before the one asked for such a piece starts
    serve.pauses = []
    monkeypatch.setattr(transfer, "time", SimpleNamespace(sleep=serve.pauses.append))
    yield serve
    server.shutdown()
    server.server_close()


@pytest.mark.parametrize(("name", "pack"), [("caltech101", caltech), ("scenes15", zipped)])
def test_fetch(offer, cli, name, pack):
    offer(name, pack(IMAGES))
    code, _, said = cli("fetch", name)
    assert code == 0
    assert said.startswith("Downloading 0.0 MB")
    assert load_dataset(name).counts().to_dict() == {"a": 4, "b": 4}
    assert "Downloading" not in cli("fetch", name)[2]


def test_the_smaller_mirflickr_sets_are_made_from_the_whole(offer, cli, tmp_path, monkeypatch):
    images = {f"mirflickr/im{n}.jpg": jpeg(n, (375, 500)) for n in (1, 2, 3)}
    lists = {"sky.txt": "1\n2\n3\n", "sea.txt": "3\n", "sea_r1.txt": "3\n", "README.txt": "Prose"}
    offer("mirflickr25k", zipped(images | {"mirflickr/meta/tags/tags1.txt": ""}), zipped(lists))
    (tmp_path / "mirflickr3k.txt").write_text("2\n3\n")
    monkeypatch.setattr(download, "DATA", tmp_path)
    assert cli("fetch", "mirflickr3k")[0] == 0
    small = load_dataset("mirflickr3k")
    assert (small.classes, small.y.tolist()) == (["sea", "sky"], [[0, 1], [1, 1]])
    assert Image.open(small.paths[0]).size == (256, 192)
    assert len(load_dataset("mirflickr25k")) == 3
    assert cli("fetch", "mirflickr25k-128")[0] == 0
    crops = load_dataset("mirflickr25k-128")
    assert crops.y.tolist() == load_dataset("mirflickr25k").y.tolist()
    assert {Image.open(path).size for path in crops.paths} == {(128, 128)}


GOOD = zipped(IMAGES)


@pytest.mark.parametrize(
    ("name", "content", "sent"),
    [
        ("scenes15", GOOD, None),
        ("scenes15", GOOD, GOOD[:999]),
        ("scenes15", GOOD, b"<html>Moved</html>"),
        ("scenes15", zipped(IMAGES | {"../outside.jpg": b""}), ...),
        ("caltech101", caltech(IMAGES | {"../../outside.jpg": b""}), ...),
    ],
    ids=["dead", "cut short", "a page", "zip with ../", "tar with ../"],
)
def test_a_bad_download_leaves_nothing(offer, cli, empty_cache, name, content, sent):
    offer(name, content, sent=sent)
    code, _, said = cli("fetch", name)
    assert code == 1
    assert "--archive" in said or "pass --data" in said
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]


LARGE = zipped(IMAGES | {"padding": bytes(400_000)})


@pytest.mark.parametrize("resumes", [True, False])
def test_dropped_connections_lose_nothing(offer, cli, resumes):
    offer("scenes15", LARGE)
    offer.resumes, offer.drops = resumes, [2**16] * (5 if resumes else 2)
    assert cli("fetch", "scenes15")[0] == 0
    assert len(load_dataset("scenes15")) == 8
    assert offer.asked[-1][1] == f"bytes={2**16 * (5 if resumes else 1)}-"


def test_a_reply_without_a_length_that_is_cut_short_is_resumed(offer, cli):
    offer("scenes15", LARGE)
    offer.excess, offer.drops = None, [1000, 0, 2000]
    assert cli("fetch", "scenes15")[0] == 0
    assert [asked for _, asked in offer.asked] == [None, *["bytes=1000-"] * 2, "bytes=3000-"]


@pytest.mark.parametrize("overlap", [0, 1000])
def test_a_server_that_sends_short_pieces_is_asked_for_the_rest(offer, cli, overlap):
    offer("scenes15", LARGE)
    offer.piece, offer.overlap = 100_000, overlap
    assert cli("fetch", "scenes15")[0] == 0
    assert (len(offer.asked), offer.pauses) == (5, [])


def test_a_piece_that_leaves_a_gap_is_not_written(offer, cli):
    offer("scenes15", LARGE)
    offer.piece, offer.overlap = 100_000, -10
    assert "skipped a part of the file" in cli("fetch", "scenes15")[2]


@pytest.mark.parametrize("page", [b"<html>Please log in</html>", b'{"error": "busy"}'])
def test_a_page_does_not_overwrite_what_has_arrived(offer, cli, page):
    offer("scenes15", LARGE)
    offer.drops, offer.pages = [2**16], {2: page}
    assert cli("fetch", "scenes15")[0] == 0
    assert [asked for _, asked in offer.asked] == [None, *[f"bytes={2**16}-"] * 2]


@pytest.mark.parametrize("same_folder", [True, False])
def test_two_fetches_at_once(offer, monkeypatch, tmp_path, empty_cache, same_folder):
    """The second runs from start to end, just as the first is about to open its archive."""
    offer("scenes15", GOOD)
    other = None if same_folder else tmp_path
    folders = []

    def open_after_the_other(path):
        monkeypatch.setattr(download.zipfile, "ZipFile", zip_file)
        folders.append(download.fetch("scenes15", other))
        return zip_file(path)

    zip_file = zipfile.ZipFile
    monkeypatch.setattr(download.zipfile, "ZipFile", open_after_the_other)
    folders.append(download.fetch("scenes15"))
    assert [len(load_dataset(folder)) for folder in folders] == [8, 8]
    assert not list(empty_cache.glob("datasets/incoming/*"))


@pytest.mark.parametrize(
    ("sent", "cause", "n_asked"),
    [(b"<html>Moved</html>", "a web page", 1), (b"PK wrong", "another checksum", 2)],
)
def test_a_wrong_reply_without_a_length_is_soon_given_up(offer, cli, sent, cause, n_asked):
    offer("scenes15", GOOD, sent=sent)
    offer.excess = None
    assert cause in cli("fetch", "scenes15")[2]
    assert len(offer.asked) == n_asked


def test_a_file_that_is_whole_when_its_connection_breaks_is_kept(offer, cli):
    offer("scenes15", GOOD.rjust(2**16))  # a whole block, which is written before the break shows
    offer.excess = 1
    assert cli("fetch", "scenes15")[0] == 0
    assert [asked for _, asked in offer.asked] == [None, f"bytes={2**16}-"]


@pytest.mark.parametrize(
    ("busy", "pauses", "code"),
    [(["7", "90"], [7, 90], 0), (["soon"], [0], 0), (["86400"], [], 1), (["1"] * 9, [1, 1], 1)],
)
def test_a_busy_server_is_waited_for_as_it_asks(offer, cli, busy, pauses, code):
    offer("scenes15", GOOD)
    offer.busy = list(busy)
    assert (cli("fetch", "scenes15")[0], offer.pauses) == (code, pauses)


def test_a_busy_server_may_name_a_date(offer, cli):
    offer("scenes15", GOOD)
    offer.busy = [formatdate(time.time() + 500, usegmt=True)]
    assert cli("fetch", "scenes15")[0] == 0
    assert 0 < offer.pauses[0] <= 500


def test_a_download_that_gets_no_further_is_given_up(offer, cli, empty_cache):
    offer("scenes15", LARGE)
    offer.drops = [2**16] + [0] * 9
    assert "--archive" in cli("fetch", "scenes15")[2]
    assert len(offer.asked) == 3
    assert not [path for path in empty_cache.rglob("*") if path.is_file()]


def test_caltech_is_asked_under_a_new_address_each_time(offer, cli):
    offer("caltech101", caltech(IMAGES))
    offer.drops = [0]
    assert cli("fetch", "caltech101")[0] == 0
    assert len({address for address, _ in offer.asked}) == 2


def test_an_archive_downloaded_by_hand(offer, cli, tmp_path):
    offer("scenes15", GOOD, sent=None)
    (archive := tmp_path / "mine (1).zip").write_bytes(GOOD[:-1])
    assert "checksum" in cli("fetch", "scenes15", "--archive", archive)[2]
    archive.write_bytes(GOOD)
    assert cli("fetch", "scenes15", "--archive", archive, "--data", tmp_path / "data")[0] == 0
    assert len(load_dataset(tmp_path / "data" / "scenes15")) == 8
    assert archive.exists()


def test_the_command_that_a_failed_download_advises(offer, cli, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    offer("scenes15", GOOD, sent=None)
    advised = cli("fetch", "scenes15")[2].split("then run: bowlab ")[1].split()
    (tmp_path / advised[-1]).write_bytes(GOOD)
    assert cli(*advised)[0] == 0
    assert len(load_dataset("scenes15")) == 8


@pytest.mark.parametrize("cause", ["no address", "another checksum", "cannot be unpacked"])
def test_images_that_are_put_in_place_by_hand(offer, cli, tmp_path, cause):
    name = "busi" if cause == "no address" else "scenes15"
    offer("scenes15", zipped(IMAGES | {"../outside.jpg": b""}))
    (archive := tmp_path / "mine.zip").write_bytes(GOOD)
    by_hand = ["--archive", archive] if cause == "another checksum" else []
    code, _, said = cli("fetch", name, *by_hand)
    assert code == 1 and f"DATA/{name}" in said
    assert "pass --data DATA" in cli("check", name)[2]
    zipfile.ZipFile(archive).extractall(tmp_path / name)
    assert "8 images" in cli("check", name, "--data", tmp_path, "--no-group-near-copies")[1]


def test_the_paper_preset_fetches_the_small_datasets_and_skips_the_rest(offer, cli, tmp_path):
    offer("scenes15", GOOD)
    offer("caltech101", caltech(IMAGES), sent=None)
    offer("mirflickr25k", b"", b"")
    notebooks = "ensemble_fusion", "cross_dataset"
    options = "--preset", "paper", "-p", "n_words", "8", "--out", tmp_path
    code, _, said = cli("run", *notebooks, *options)
    assert code == 0
    assert re.search("(?i)skipped.*ensemble_fusion", said)
    assert "bowlab fetch mirflickr3k" in said
    assert "mirflickr25k.zip" not in said
    assert list(run_record(tmp_path / "cross_dataset")["datasets"]) == ["scenes15 (own folder)"]
