"""Downloading and unpacking the named datasets. A dataset appears whole, or not at all."""

import hashlib
import sys
import tarfile
import time
import uuid
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

import requests
from PIL import Image, ImageOps
from tqdm import tqdm
from urllib3 import Retry
from urllib3.exceptions import InvalidHeader

from bowlab.core.errors import InputError, check_choice
from bowlab.core.files import atomically, remove_abandoned
from bowlab.core.shipped import DATA
from bowlab.reading.catalogue import (
    ARCHIVES,
    HOW_TO_GET,
    Archive,
    MissingDataset,
    downloads_folder,
    locate,
)

PAUSES = (1, 2, 5, 10, 30)  # seconds before each further try that follows no progress
LONGEST_PAUSE = 600  # a server that asks for more is given up


def fetch(name: str, into: Path | None = None, by_hand: Sequence[Path] = ()) -> Path:
    """The folder of a dataset, downloaded if need be. Archives `by_hand` spare their download."""
    check_choice("The dataset", name, HOW_TO_GET)
    with suppress(MissingDataset):
        if into is None or (into / name).is_dir():
            return locate(name)
    target = (into or downloads_folder()) / name
    remove_abandoned(target.parent)
    if name in ("mirflickr3k", "mirflickr25k-128"):
        whole = fetch("mirflickr25k", into, by_hand)
        with atomically(target) as scratch:
            _shrink_mirflickr(whole, scratch, crop=name != "mirflickr3k")
        return target
    if name not in ARCHIVES:
        raise InputError(f"{name} cannot be downloaded automatically. {HOW_TO_GET[name]}")

    archives = sorted(ARCHIVES[name], key=lambda archive: archive.size)  # fail on the small one
    adopted = _adopt(name, archives, by_hand, [target.parent, Path()])
    files = [adopted.get(archive) or _download(name, archive) for archive in archives]
    with atomically(target) as scratch:
        for archive, file in zip(archives, files, strict=True):
            _unpack(file, scratch / "annotations" if "annotations" in archive.filename else scratch)
    for file in set(files) - set(adopted.values()):
        file.unlink()
    return target


def _adopt(
    name: str, archives: Sequence[Archive], given: Sequence[Path], folders: Sequence[Path]
) -> dict[Archive, Path]:
    """Archives are known by their checksum: those given, and those lying under their own name."""
    lying = [folder / archive.filename for folder in folders for archive in archives]
    adopted = {}
    for path in [*given, *filter(Path.is_file, lying)]:
        for archive in archives:
            if archive not in adopted and _is_intact(path, archive):
                adopted[archive] = path
        if path in given and path not in adopted.values():
            raise InputError(
                f"{path} does not have the checksum of an archive of {name}; it may be cut short. "
                f"If you trust it, unpack it as DATA/{name} and pass --data DATA."
            )
    return adopted


def _download(name: str, archive: Archive) -> Path:
    path = downloads_folder() / "incoming" / archive.filename
    remove_abandoned(path.parent)
    if path.is_file() and _is_intact(path, archive):  # from a run that stopped before unpacking
        return path
    print(f"Downloading {archive.size / 1e6:,.1f} MB from {archive.url}", file=sys.stderr)
    try:
        with atomically(path) as scratch:
            _transfer(archive, scratch)
    except requests.RequestException as error:
        raise InputError(
            f"Downloading {name} failed, and nothing of it was kept: {error}.\nGet {archive.url} "
            f"in a browser, then run: bowlab fetch {name} --archive {archive.filename}"
        ) from None
    return path


def _is_intact(path: Path, archive: Archive) -> bool:
    algorithm, expected = archive.checksum.split(":")
    with open(path, "rb") as file:
        hashed = hashlib.file_digest(file, lambda: hashlib.new(algorithm, usedforsecurity=False))
    return hashed.hexdigest() == expected


def _transfer(archive: Archive, path: Path) -> None:
    """Write the archive to `path`, going on from where a connection broke."""
    path.touch()
    furthest = tries = 0
    with tqdm(total=archive.size, unit="B", unit_scale=True) as bar:
        while True:
            try:
                if _append_the_rest(archive, path, bar) or _is_intact(path, archive):
                    break
                raise requests.ConnectionError("the reply was cut short")
            except requests.RequestException as error:
                if path.stat().st_size > furthest:
                    furthest, tries = path.stat().st_size, 0
                reply, asked = error.response, 0.0
                with suppress(InvalidHeader):
                    asked = 0 if reply is None else Retry().get_retry_after(reply.raw) or 0
                # A server that never answered is not waited for long.
                pauses = (PAUSES if furthest or asked else PAUSES[:1])[tries:]
                is_gone = getattr(reply, "status_code", None) in (404, 410)
                if not pauses or is_gone or asked > LONGEST_PAUSE:
                    raise
                time.sleep(max(pauses[0], asked))
                tries += 1
    if not _is_intact(path, archive):
        raise requests.RequestException("what arrived has another checksum, like an error page")


def _append_the_rest(archive: Archive, path: Path, bar: tqdm) -> bool:
    """Whether the server surely has no more. Without a length, a cut looks like the end."""
    start = path.stat().st_size
    headers = {"Accept-Encoding": "identity"} | ({"Range": f"bytes={start}-"} if start else {})
    query = {"download": "1", "fresh": uuid.uuid4().hex} if archive.redirect_expires else {}
    with requests.get(archive.url, query, headers=headers, stream=True, timeout=30) as reply:
        if reply.status_code == requests.codes.range_not_satisfiable:
            return True
        reply.raise_for_status()
        resumed = reply.status_code == requests.codes.partial_content  # else it sends all again
        bar.n = start if resumed else 0
        with open(path, "ab" if resumed else "wb") as file:
            for block in reply.iter_content(2**16):
                bar.update(file.write(block))
    return "Content-Length" in reply.headers or "html" in reply.headers.get("Content-Type", "")


def _unpack(archive: Path, folder: Path) -> None:
    def require_inside(names: Sequence[str]) -> None:
        for name in names:
            if (path := PureWindowsPath(name)).anchor or ".." in path.parts:  # either slash
                raise ValueError(f"{name} points outside the dataset's folder")

    try:
        with zipfile.ZipFile(archive) as outer:
            require_inside(outer.namelist())
            names = [name for name in outer.namelist() if not name.startswith("__MACOSX")]
            # Caltech-101's images are an archive within the archive.
            if nested := [name for name in names if name.endswith("101_ObjectCategories.tar.gz")]:
                with (
                    outer.open(nested[0]) as stream,
                    tarfile.open(fileobj=stream, mode="r|gz") as tar,
                ):
                    for member in tar:
                        require_inside([member.name])
                        if member.isfile() and (content := tar.extractfile(member)):
                            (folder / member.name).parent.mkdir(parents=True, exist_ok=True)
                            (folder / member.name).write_bytes(content.read())
            else:
                outer.extractall(folder, [n for n in names if not n.startswith("mirflickr/meta/")])
    except (zipfile.BadZipFile, tarfile.TarError, ValueError) as error:
        if archive.parent == downloads_folder() / "incoming":
            archive.unlink()
        raise InputError(
            f"{archive.name} was not unpacked, and nothing was kept: {error}. Get the images "
            "another way, put them in DATA/<dataset>, and pass --data DATA."
        ) from None


def _shrink_mirflickr(whole: Path, folder: Path, crop: bool) -> None:
    """The middle of every image at 128 pixels, or else the listed ones at 256 on the long side."""
    numbers = (DATA / "mirflickr3k.txt").read_text(encoding="ascii").split()
    numbers = [path.stem[2:] for path in whole.glob("mirflickr/im*.jpg")] if crop else numbers
    (folder / "mirflickr").mkdir(parents=True)
    for number in tqdm(numbers, "Shrinking images", delay=3):
        with Image.open(whole / "mirflickr" / f"im{number}.jpg") as picture:
            small = picture.convert("RGB")
        small = ImageOps.fit(small, (128, 128), Image.Resampling.LANCZOS) if crop else small
        small.thumbnail((256, 256), Image.Resampling.LANCZOS)
        small.save(folder / "mirflickr" / f"im{number}.jpg", quality=95 if crop else 78)
    (folder / "annotations").mkdir()
    for listed in (whole / "annotations").glob("[!.]*.txt"):
        kept = sorted(set(listed.read_bytes().split()) & {n.encode() for n in numbers}, key=int)
        if listed.stem != "README":
            (folder / "annotations" / listed.name).write_bytes(b"\n".join(kept) + b"\n")
