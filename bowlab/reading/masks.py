"""Segmentation masks, which lie among the images of many datasets and must not be learnt from."""

import re
from collections import Counter, defaultdict
from collections.abc import Sequence
from pathlib import Path

import numpy as np

from bowlab.core.errors import listing, warn
from bowlab.reading.images import UnreadableImage, decode
from bowlab.reading.layouts import CONTAINER, only_images, visible_files, words
from bowlab.reading.left_out import Reason

MASK = Reason.MASK
_MASK = re.compile(r"\b(masks?|gt|ground ?truths?|seg|segmentations?|anno(tations?)?|labels?)\b")
_ENDING = re.compile(r"(.+?)([ _.-][^\W\d_]+[ _.-]?\d*)")  # 1_mask, or 1_mask_2


def images_less_masks(folder: Path) -> list[Path]:
    found = only_images(visible_files(folder))
    if masks := find_masks(folder, found):
        warn(f"Left out:{listing(f'{path} {MASK}' for path in found if path in masks)}")
    return [path for path in found if path not in masks]


def find_masks(root: Path, images: Sequence[Path]) -> set[Path]:
    """1_mask.png beside 1.png, masks/ beside images/, and other suspects that look like masks.

    A name alone is too little for with_mask/, for 1_left.png, or for 1.png beside 1.jpg.
    """
    folder_of = {path: path.parts[len(root.parts) : -1] for path in images}
    folders = set(folder_of.values())
    homes = {f[:-1] for f in folders if f and CONTAINER.fullmatch(words(f[-1]))}
    hints = {f: f[: d + 1] for f in folders for d, n in enumerate(f) if _MASK.search(words(n))}
    stems = Counter((folder, path.stem) for path, folder in folder_of.items())
    masks, suspects = set(), defaultdict[object, list[Path]](list)
    for path, folder in folder_of.items():
        hint, parts = hints.get(folder), _ENDING.fullmatch(path.stem)
        ending = parts[2] if parts and (folder, parts[1]) in stems else ""
        word = _MASK.search(words(path.stem))
        if _MASK.search(words(ending)) or (
            hint and hint[:-1] in homes and _MASK.fullmatch(words(hint[-1]))
        ):
            masks.add(path)
        elif hint or ending or word or stems[folder, path.stem] > 1:
            suspects[hint or ending or (word and word[0]), path.suffix].append(path)
    flat = {path for paths in suspects.values() if _are_flat(paths) for path in paths}
    if flat and not _are_flat([path for path in images if path not in flat and path not in masks]):
        masks |= flat
    return masks


def _are_flat(paths: Sequence[Path]) -> bool:
    """Whether, in each of a few of these, eight grey levels cover nine tenths of the picture."""
    counts = (np.unique(decode(p)[0], return_counts=True)[1] for p in paths[:: len(paths) // 5 + 1])
    try:
        return all(np.sort(levels)[-8:].sum() >= 0.9 * levels.sum() for levels in counts)
    except UnreadableImage:
        return False
