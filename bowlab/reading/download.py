"""Downloading and unpacking the named datasets. A dataset appears whole, or not at all."""

import sys
import tarfile
import zipfile
from collections.abc import Sequence
from contextlib import suppress
from pathlib import Path, PureWindowsPath

from PIL import Image
from tqdm import tqdm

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
from bowlab.reading.transfer import is_intact, transfer


def fetch(name: str, into: Path | None = None, by_hand: Sequence[Path] = ()) -> Path:
    """The folder of a dataset, downloaded if need be. Archives `by_hand` spare their download."""
    check_choice("The dataset", name, HOW_TO_GET)
    with suppress(MissingDataset):
        if into is None or (into / name).is_dir():
            return locate(name)
    target = (into or downloads_folder()) / name
    remove_abandoned(target.parent)
    if name == "mirflickr3k":
        whole = fetch("mirflickr25k", into, by_hand)
        with atomically(target) as scratch:
            _shrink_mirflickr(whole, scratch)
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
            if archive not in adopted and is_intact(path, archive):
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
    if path.is_file() and is_intact(path, archive):  # from a run that stopped before unpacking
        return path
    print(f"Downloading {archive.size / 1e6:,.1f} MB from {archive.url}", file=sys.stderr)
    try:
        with atomically(path) as scratch:
            transfer(archive, scratch)
    except OSError as error:
        raise InputError(
            f"Downloading {name} failed, and nothing of it was kept: {error}.\nGet {archive.url} "
            f"in a browser, then run: bowlab fetch {name} --archive {archive.filename}"
        ) from None
    return path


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


def _shrink_mirflickr(whole: Path, folder: Path) -> None:
    """mirflickr3k: the listed images, 256 pixels on the long side, at JPEG quality 78."""
    numbers = (DATA / "mirflickr3k.txt").read_text(encoding="ascii").split()
    (folder / "mirflickr").mkdir(parents=True)
    for number in tqdm(numbers, "Shrinking images", delay=3):
        with Image.open(whole / "mirflickr" / f"im{number}.jpg") as picture:
            small = picture.convert("RGB")
        small.thumbnail((256, 256), Image.Resampling.LANCZOS)
        small.save(folder / "mirflickr" / f"im{number}.jpg", quality=78)
    (folder / "annotations").mkdir()
    for listed in (whole / "annotations").glob("[!.]*.txt"):
        kept = sorted(set(listed.read_bytes().split()) & {n.encode() for n in numbers}, key=int)
        if listed.stem != "README":
            (folder / "annotations" / listed.name).write_bytes(b"\n".join(kept) + b"\n")
