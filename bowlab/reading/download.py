"""Getting a named dataset onto this machine. It appears whole, or not at all."""

import sys
import tarfile
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath
from typing import IO

import requests
from PIL import Image, ImageOps
from tqdm import tqdm

from bowlab.core.errors import InputError, check_choice
from bowlab.core.files import atomically, remove_abandoned
from bowlab.core.hashing import digest
from bowlab.core.shipped import DATA
from bowlab.reading.catalogue import (
    ARCHIVES,
    HOW_TO_GET,
    Archive,
    MissingDataset,
    downloads_folder,
    locate,
)
from bowlab.reading.transfer import transfer


def fetch(name: str, into: Path | None = None, by_hand: Sequence[Path] = ()) -> Path:
    """Return the folder of a named dataset, after downloading it if it is not here yet.

    Parameters
    ----------
    name : str
        The dataset's name, such as "caltech101".
    into : Path, optional
        The folder in which the dataset's own folder should be. By default, that is the downloads
        folder in the cache.
    by_hand : sequence of Path
        Archives of the dataset that the user has downloaded already, under any names.
    """
    check_choice("The dataset", name, HOW_TO_GET)
    with suppress(MissingDataset):
        if into is None or (into / name).is_dir():
            return locate(name)
    target = (into or downloads_folder()) / name
    remove_abandoned(target.parent)
    if name in ("mirflickr3k", "mirflickr25k-128"):
        whole = fetch("mirflickr25k", into, by_hand)
        with atomically(target) as scratch:
            _shrink_mirflickr(whole, scratch, crop=name == "mirflickr25k-128")
    elif name in ARCHIVES:
        try:
            _download_and_unpack(name, target, by_hand)
        except (OSError, InputError):
            # Another fetch of the same dataset may have finished first, and deleted the archives.
            if not target.is_dir():
                raise
    else:
        raise InputError(f"{name} cannot be downloaded automatically. {HOW_TO_GET[name]}")
    return target


def _download_and_unpack(name: str, target: Path, by_hand: Sequence[Path]) -> None:
    """Unpack a dataset's archives as the folder `target`, downloading those that are not here.

    `by_hand` are archives that the user supplied. Only the downloaded archives are deleted after.
    """
    # The smallest archive goes first, so that a failure shows early.
    archives = sorted(ARCHIVES[name], key=lambda archive: archive.size)
    at_hand = _archives_at_hand(name, by_hand, [target.parent, Path()])
    # Fetches for different targets share no file, so that neither deletes what the other needs.
    prefix = digest(str(target.resolve()))[:8]
    downloads = {
        archive: downloads_folder() / "incoming" / f"{prefix}-{archive.filename}"
        for archive in archives
        if archive not in at_hand
    }
    for archive, path in downloads.items():
        _download(name, archive, path)
    with atomically(target) as scratch:
        for archive, path in (at_hand | downloads).items():
            folder = scratch / "annotations" if "annotations" in archive.filename else scratch
            try:
                _unpack(path, folder)
            except (zipfile.BadZipFile, tarfile.TarError, ValueError) as error:
                if archive in downloads:
                    path.unlink(missing_ok=True)
                raise InputError(
                    f"{archive.filename} could not be unpacked, and nothing was kept: {error}. Get "
                    f"the images in another way, put them in DATA/{name}, and pass --data DATA."
                ) from None
    for path in downloads.values():
        with suppress(OSError):  # another fetch has deleted it or, on Windows, has it open
            path.unlink()


def _archives_at_hand(
    name: str, by_hand: Sequence[Path], folders: Sequence[Path]
) -> dict[Archive, Path]:
    """Recognise archives by their checksum, in `by_hand` or under their own name in `folders`."""
    usual_paths = [folder / archive.filename for folder in folders for archive in ARCHIVES[name]]
    found: dict[Archive, Path] = {}
    for path in [*by_hand, *filter(Path.is_file, usual_paths)]:
        for archive in ARCHIVES[name]:
            if archive not in found and archive.is_in(path):
                found[archive] = path
        if path in by_hand and path not in found.values():
            raise InputError(
                f"{path} does not have the checksum of an archive of {name}, so it may be cut "
                f"short. If you trust it, unpack it as DATA/{name} and pass --data DATA."
            )
    return found


def _download(name: str, archive: Archive, path: Path) -> None:
    """Download one archive of the dataset `name` to `path`, unless it is there already."""
    remove_abandoned(path.parent)
    if path.is_file() and archive.is_in(path):  # an earlier run stopped before unpacking it
        return
    print(f"Downloading {archive.size / 1e6:,.1f} MB from {archive.url}", file=sys.stderr)
    try:
        with atomically(path) as scratch:
            transfer(archive, scratch)
    except requests.RequestException as error:
        raise InputError(
            f"Downloading {name} failed, and nothing of it was kept: {error}.\nGet {archive.url} "
            f"in a browser, then run: bowlab fetch {name} --archive {archive.filename}"
        ) from None


def _unpack(path: Path, folder: Path) -> None:
    """Extract a dataset's zip file into `folder`, without the parts that bowlab never reads."""
    with zipfile.ZipFile(path) as archive:
        for name in archive.namelist():
            _require_inside(name)
        # MIRFLICKR's meta/ holds tags and EXIF data in small files, which bowlab does not read.
        unwanted = ("__MACOSX", "mirflickr/meta/")
        names = [name for name in archive.namelist() if not name.startswith(unwanted)]
        # Caltech-101's images are in an archive within the archive.
        if inner := [name for name in names if name.endswith("101_ObjectCategories.tar.gz")]:
            with archive.open(inner[0]) as stream:
                _unpack_tar(stream, folder)
        else:
            archive.extractall(folder, names)


def _unpack_tar(stream: IO[bytes], folder: Path) -> None:
    """Write the ordinary files of a compressed tar archive, and none of its links or devices."""
    with tarfile.open(fileobj=stream, mode="r|gz") as archive:
        for member in archive:
            _require_inside(member.name)
            if member.isfile() and (content := archive.extractfile(member)):
                path = folder / member.name
                path.parent.mkdir(parents=True, exist_ok=True)
                path.write_bytes(content.read())


def _require_inside(member_name: str) -> None:
    """Refuse an archive member whose path would lead outside the folder it is unpacked into."""
    path = PureWindowsPath(member_name)  # which understands both kinds of slash
    if path.anchor or ".." in path.parts:
        raise ValueError(f"{member_name} points outside the dataset's folder")


def _shrink_mirflickr(whole: Path, folder: Path, crop: bool) -> None:
    """Make a smaller dataset in `folder` from MIRFLICKR-25000, which is in `whole`.

    With `crop`, it has the central square of every image, at 128 pixels. Otherwise it has the
    images in mirflickr3k.txt, at 256 pixels on the longer side.
    """
    if crop:
        numbers = [path.stem.removeprefix("im") for path in whole.glob("mirflickr/im*.jpg")]
    else:
        numbers = (DATA / "mirflickr3k.txt").read_text(encoding="ascii").split()
    (folder / "mirflickr").mkdir(parents=True)
    for number in tqdm(numbers, "Shrinking images", delay=3):
        with Image.open(whole / "mirflickr" / f"im{number}.jpg") as picture:
            small = picture.convert("RGB")
        if crop:
            small = ImageOps.fit(small, (128, 128), Image.Resampling.LANCZOS)
        else:
            small.thumbnail((256, 256), Image.Resampling.LANCZOS)
        small.save(folder / "mirflickr" / f"im{number}.jpg", quality=95 if crop else 78)

    (folder / "annotations").mkdir()
    kept = {number.encode() for number in numbers}
    for concept in (whole / "annotations").glob("[!.]*.txt"):
        if concept.stem != "README":
            listed = sorted(kept.intersection(concept.read_bytes().split()), key=int)
            (folder / "annotations" / concept.name).write_bytes(b"\n".join(listed) + b"\n")
