"""Images that are wanted for themselves, whatever their folders or tables say of them."""

from collections.abc import Iterable
from pathlib import Path

from bowlab.core.errors import InputError, listing, warn
from bowlab.reading.loading import SKIP_OPTION
from bowlab.reading.masks import images_less_masks
from bowlab.reading.survey import as_images, problems, require_readable, survey, warn_of_remarks


def images_in(files_or_folders: Iterable[Path]) -> list[Path]:
    paths: list[Path] = []
    for given in files_or_folders:
        if not (found := images_less_masks(given) if given.is_dir() else [given]):
            raise InputError(f"{given} holds no images.")
        paths += found
    return paths


def readable(paths: list[Path], skip_unreadable: bool) -> list[Path]:
    images = as_images(paths)
    facts = survey(images) if skip_unreadable else require_readable(images, SKIP_OPTION)
    warn_of_remarks(paths, facts)
    if broken := problems(paths, facts):
        warn(f"Left out:{listing(broken)}")
    return [path for path, fact in zip(paths, facts, strict=True) if not fact.problem]
