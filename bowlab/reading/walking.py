"""Listing the files below a folder, without what systems and programs leave there."""

import os
import re
from collections.abc import Iterable, Sequence
from pathlib import Path
from typing import NamedTuple

from bowlab.core.errors import InputError, listing
from bowlab.reading.images import IMAGE_SUFFIXES
from bowlab.reading.names import natural

SKIP_OPTION = ", or leave them out with --skip-unreadable (skip_unreadable=True)"
# Recycle bins, snapshots and thumbnail stores whose names are not hidden, in lower case. None is an
# ordinary word, because trash/ or recycled/ may well be a class.
_SYSTEM_FOLDERS = frozenset(
    [
        *("$recycle.bin", "system volume information"),  # Windows
        *("__macosx", "network trash folder", "temporary items"),  # macOS
        *("#recycle", "#snapshot", "@eadir", "@sharesnap", "@tmp"),  # Synology
        *("@recycle", "@recently-snapshot", "@__thumb", "network recycle bin"),  # QNAP
        *("~snapshot", "~snapsht"),  # NetApp, as Windows sees it
        "lost+found",
    ]
)
# What a document's suffix looks like. Folders have names such as v1.2, St. Ives and photos.old.
_DOCUMENT_SUFFIX = re.compile(r"(?i)\.(?!(old|new|bak|orig)$)[a-z][a-z0-9]{0,4}")


class FolderContents(NamedTuple):
    """What `walk` found, in natural order.

    Attributes
    ----------
    files : list of Path
        Every visible file. A dead link to a document, such as labels.csv, is among them.
    dead_links : list of Path
        The symbolic links whose target is missing, and may have been an image or a folder.
    """

    files: list[Path]
    dead_links: list[Path]


def walk(root: Path) -> FolderContents:
    """List everything below `root`, following links, and ignoring hidden and system files."""
    if is_dead_link(root):
        return FolderContents([], [root])
    files: list[Path] = []
    dead_links: list[Path] = []

    def visit(folder: Path, ancestors: frozenset[Path]) -> None:
        """Add all that lies below `folder` to the lists. `ancestors` serve to detect link loops."""
        real_folder = folder.resolve()
        if real_folder in ancestors:  # a link has led back up
            return
        for entry in list(os.scandir(folder)):
            if _is_clutter(entry.name):
                continue
            path = folder / entry.name
            if entry.is_symlink() and not os.path.exists(path):
                (files if _is_document(path) else dead_links).append(path)
            elif entry.is_dir():
                visit(path, ancestors | {real_folder})
            else:
                files.append(path)

    visit(root, frozenset())
    return FolderContents(in_natural_order(files), in_natural_order(dead_links))


def visible_files(root: Path) -> list[Path]:
    """Return the files that `walk` finds below `root`. A dead link is an error."""
    contents = walk(root)
    refuse_dead_links(contents.dead_links)
    return contents.files


def only_images(files: Iterable[Path]) -> list[Path]:
    """Return those `files` that have an image's suffix, even one that bowlab cannot decode."""
    return [path for path in files if path.suffix.lower() in IMAGE_SUFFIXES]


def in_natural_order(paths: Iterable[Path]) -> list[Path]:
    """Sort `paths` so that im2.jpg comes before im10.jpg, in the same way on every system."""
    return sorted(paths, key=lambda path: natural(path.as_posix()))


def is_dead_link(path: Path) -> bool:
    """Return whether `path` is a symbolic link whose target is missing."""
    return os.path.islink(path) and not os.path.exists(path)


def link_problem(link: Path) -> str:
    """Say what is wrong with a dead `link`, in words that follow its name."""
    return f"is a link to {os.readlink(link)}, which is missing"


def refuse_dead_links(links: Sequence[Path], other_way_out: str = "") -> None:
    """Raise an InputError that names the dead `links`, if there are any.

    `other_way_out` continues the advice, for a caller that has an option to go on without them.
    """
    if links:
        raise InputError(
            "Some links lead nowhere, so images may be missing. Connect the disk that they point "
            f"to, or remove the links{other_way_out}:"
            + listing(f"{link} {link_problem(link)}" for link in links)
        )


def _is_clutter(name: str) -> bool:
    """Return whether `name` is that of a hidden file, a lock file or a system's own folder."""
    is_hidden = name.startswith((".", "~$"))  # Microsoft Office's lock files begin with ~$
    return is_hidden or name.lower() in _SYSTEM_FOLDERS or name == "RECYCLER"  # Windows XP's bin


def _is_document(path: Path) -> bool:
    """Return whether the name alone shows that `path` is neither an image nor a folder."""
    is_image = path.suffix.lower() in IMAGE_SUFFIXES
    return not is_image and bool(_DOCUMENT_SUFFIX.fullmatch(path.suffix))
