"""Gathering images for work that needs no labels, such as prediction and search."""

from collections.abc import Iterable
from pathlib import Path

from bowlab.core.errors import InputError, listing, warn
from bowlab.reading.masks import separate_masks, warn_of_masks
from bowlab.reading.survey import as_images, problems, require_readable, survey, warn_of_remarks
from bowlab.reading.walking import SKIP_OPTION, only_images, refuse_dead_links, walk


def images_in(files_or_folders: Iterable[Path], skip_unreadable: bool = False) -> list[Path]:
    """Return the images that a user has named, each by itself or by its folder.

    Parameters
    ----------
    files_or_folders : iterable of Path
        A folder stands for all the images below it, without masks. A file is always kept, even if
        it is a mask.
    skip_unreadable : bool
        If False, a dead link in a folder is an error. If True, it is returned with the images, so
        that `readable` names it and leaves it out.
    """
    given = list(files_or_folders)
    named = set(given)
    paths: list[Path] = []
    for path in given:
        if not path.is_dir():
            paths.append(path)
            continue
        contents = walk(path)
        if not skip_unreadable:
            refuse_dead_links(contents.dead_links)
        images, masks = separate_masks(path, only_images(contents.files))
        warn_of_masks([mask for mask in masks if mask not in named])
        if not images:
            refuse_dead_links(contents.dead_links)
            raise InputError(f"{path} holds no images.")
        paths += images + contents.dead_links
    return paths


def readable(paths: list[Path], skip_unreadable: bool) -> list[Path]:
    """Return those `paths` that can be decoded.

    The others are an error, unless `skip_unreadable` is set. Then they are named in a warning.
    """
    images = as_images(paths)
    facts = survey(images) if skip_unreadable else require_readable(images, SKIP_OPTION)
    warn_of_remarks(paths, facts)
    if broken := problems(paths, facts):
        warn(f"These files are left out:{listing(broken)}")
    return [path for path, fact in zip(paths, facts, strict=True) if not fact.problem]
