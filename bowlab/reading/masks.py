"""Finding segmentation masks, which lie among the images of many datasets but are not examples.

A file is a mask only if it is both named like one and looks like one. Where names and looks leave a
doubt, the file is reported as doubtful, and the caller either keeps it or asks the user.
"""

import re
from collections import Counter, defaultdict
from collections.abc import Iterable, Sequence
from dataclasses import dataclass, field
from pathlib import Path
from statistics import median_high

from bowlab.core.errors import listing, warn
from bowlab.reading.left_out import LeftOut, Reason
from bowlab.reading.looks import Look, looks_of
from bowlab.reading.names import is_container, words
from bowlab.reading.walking import in_natural_order, only_images, visible_files

# These patterns apply to the `words` of a name. A technical term seldom names anything but masks.
_TECHNICAL = r"gt|ground ?truths?|seg|segmentations?|anno(tations?)?"
_TECHNICAL_TERM = re.compile(rf"\b({_TECHNICAL})\b")
_MASK_TERM = re.compile(rf"\b(masks?|labels?|{_TECHNICAL})\b")
_STEM_AND_ENDING = re.compile(r"(.+?)([ _.-][^\W\d_]+[ _.-]?\d*)")  # 1 and _mask, or 1 and _mask_2

_Folder = tuple[str, ...]  # the parts of a folder's path below the root
_FolderOf = dict[Path, _Folder]  # the folder of each image


@dataclass
class Masks:
    """What `find_masks` found.

    Attributes
    ----------
    certain : set of Path
        The files that are masks.
    doubtful : set of Path
        The files that may be masks or may be examples, such as barcodes in shipping_label/.
    """

    certain: set[Path] = field(default_factory=set)
    doubtful: set[Path] = field(default_factory=set)


@dataclass
class _Suspects:
    """Files that are named alike, in a way that suggests masks."""

    paths: list[Path]
    look: Look  # the usual one among them
    is_clearly_named: bool  # as 1_mask.png is beside 1.png


def images_less_masks(folder: Path) -> list[Path]:
    """Return the images below `folder`, and name the masks that were left out in a warning.

    Raises
    ------
    InputError
        If the folder holds a dead link that may have led to images.
    """
    images, masks = separate_masks(folder, only_images(visible_files(folder)))
    warn_of_masks(masks)
    return images


def separate_masks(root: Path, files: Sequence[Path]) -> tuple[list[Path], list[Path]]:
    """Divide the image `files` below `root` into images and masks, for work without labels.

    Doubtful files count as images: searching or classifying a mask costs nothing but time.
    """
    masks = find_masks(root, files).certain
    return [path for path in files if path not in masks], in_natural_order(masks)


def warn_of_masks(masks: Sequence[Path]) -> None:
    """Name the `masks` that were left out, if there are any."""
    if masks:
        records = (LeftOut(str(path), Reason.MASK) for path in masks)
        warn(f"These files are left out:{listing(records)}")


def find_masks(root: Path, images: Sequence[Path]) -> Masks:
    """Find the masks among `images`, which lie below `root`. The name of `root` plays no part."""
    folder_of = {path: path.parts[len(root.parts) : -1] for path in images}
    suspects = _suspect_folders(folder_of)
    suspects += _suspect_files(_without(suspects, folder_of))
    if not suspects:
        return Masks()
    others = _without(suspects, folder_of)
    others_in: dict[_Folder, list[Path]] = defaultdict(list)
    for path, folder in others.items():
        others_in[folder].append(path)

    masks = Masks()
    for group in suspects:
        folders = sorted({folder_of[path] for path in group.paths})
        neighbours = [path for folder in folders for path in others_in[folder]]
        # Among drawings or dark micrographs, a flat look is no evidence.
        stands_out = group.look > _most_shaded(neighbours or list(others))
        empties_a_folder = not all(others_in[folder] for folder in folders)
        may_be_a_class = empties_a_folder and not group.is_clearly_named
        if stands_out and group.look is Look.FLAT and not may_be_a_class:
            masks.certain.update(group.paths)
        elif stands_out or group.is_clearly_named:
            masks.doubtful.update(group.paths)
    return masks


def _suspect_folders(folder_of: _FolderOf) -> list[_Suspects]:
    """Find the folders that have a mask term in their name, and hold pictures like masks."""
    n_images = Counter(folder_of.values())
    beside = _subjects_by_parent(n_images)

    # Folders that are named alike, such as the masks/ of each patient, are judged together.
    kind_of = {}
    for folder in n_images:
        if named := _outermost_named_like_masks(folder):
            is_clear = _is_clearly_for_masks(named, beside[named[:-1]], n_images)
            kind_of[folder] = _without_digits(named[-1]), is_clear
    named_alike: dict[tuple[str, bool], list[Path]] = defaultdict(list)
    for path, folder in folder_of.items():
        if folder in kind_of:
            named_alike[kind_of[folder]].append(path)

    return [
        # In a folder that is clearly for masks, a sparse picture is a thin or blurred mask.
        _Suspects(paths, Look.FLAT if is_clear else look, is_clear)
        for (_name, is_clear), paths in named_alike.items()
        if (look := _usual_look(paths)) is not Look.SHADED
    ]


def _outermost_named_like_masks(folder: _Folder) -> _Folder:
    """Return the first folder on the way down to `folder` with a mask term in its name, or ()."""
    for depth, name in enumerate(folder, 1):
        if _MASK_TERM.search(words(name)):
            return folder[:depth]
    return ()


def _is_clearly_for_masks(folder: _Folder, subjects: set[str], n_images: Counter[_Folder]) -> bool:
    """Return whether `folder` shows two of the three signs of a folder of masks.

    One sign is not enough, since masks/, GT_cars/ and shipping_label/ may each be a class.
    `subjects` are those of the folders beside it, and `n_images` counts each folder's own files.
    """
    name = words(folder[-1])
    subject = words(_MASK_TERM.sub("", name))

    is_technical = bool(_TECHNICAL_TERM.search(name))
    # masks/ says nothing else; cat_masks/ lies beside cat/, and val_masks/ beside val_images/.
    is_named_after_images = not subject or subject in subjects
    # It lies beside images/, or among as many images as it holds, or it has only subfolders.
    is_placed_unlike_a_class = "" in subjects or n_images[folder] <= n_images[folder[:-1]]
    return is_technical + is_named_after_images + is_placed_unlike_a_class >= 2


def _subjects_by_parent(folders: Iterable[_Folder]) -> dict[_Folder, set[str]]:
    """For each parent of `folders`, return what its subfolders are named after.

    The subject of cat/ is "cat", that of images/ is "", and val_images/ has both "val" and "".
    """
    subjects = defaultdict(set)
    for folder in folders:
        for depth, name in enumerate(folder):
            subject = words(name).removesuffix(" images")
            subjects[folder[:depth]].add(subject)
            if is_container(name) or subject != words(name):
                subjects[folder[:depth]].add("")
    return subjects


def _suspect_files(folder_of: _FolderOf) -> list[_Suspects]:
    """Find the files that are named like masks, or after a neighbour, and look like masks."""
    n_with_stem = Counter((folder, path.stem) for path, folder in folder_of.items())
    named_alike: dict[tuple[str, str, str], list[Path]] = defaultdict(list)
    for path, folder in folder_of.items():
        stem = path.stem
        parts = _STEM_AND_ENDING.fullmatch(stem)
        if parts and (folder, parts[1]) in n_with_stem:  # 1_mask.png or 1_left.png beside 1.png
            named_alike[_without_digits(parts[2]), "", path.suffix].append(path)
        elif term := _MASK_TERM.search(words(stem)):  # mask_1.png
            named_alike["", term[0], path.suffix].append(path)
        elif n_with_stem[folder, stem] > 1:  # 1.png beside 1.jpg
            named_alike["", "", path.suffix].append(path)

    found = []
    for (ending, _term, _suffix), paths in named_alike.items():
        is_clear = bool(_MASK_TERM.search(ending))
        # A name such as 1_left.png counts only if it is the rule that such files look like masks.
        if not is_clear and _usual_look(paths) is Look.SHADED:
            continue
        looks = dict(zip(paths, looks_of(paths), strict=True))
        unshaded = {path: look for path, look in looks.items() if look is not Look.SHADED}
        if unshaded:
            found.append(_Suspects(list(unshaded), median_high(unshaded.values()), is_clear))
        # Among many masks of the same name, a shaded one may only be intricate and compressed.
        shaded = [path for path in paths if path not in unshaded]
        if 0 < len(shaded) < len(unshaded) and len(unshaded) >= 10:
            found.append(_Suspects(shaded, Look.SHADED, is_clearly_named=True))
    return found


def _without_digits(name: str) -> str:
    return words(re.sub(r"\d", " ", name))


def _without(suspects: list[_Suspects], folder_of: _FolderOf) -> _FolderOf:
    """Return `folder_of` without the files that are already suspected of being masks."""
    if not suspects:
        return folder_of
    suspected = {path for group in suspects for path in group.paths}
    return {path: folder for path, folder in folder_of.items() if path not in suspected}


def _usual_look(paths: Sequence[Path]) -> Look:
    """Return the median look of a sample of `paths`, or SHADED if over a fifth of it is shaded.

    A look says how much a picture resembles a mask. SHADED is the least, as for a photograph.
    """
    sample = _sample(paths)
    if max(looks_of(sample[:2])) is Look.SHADED:  # this spares most of the decoding of photographs
        return Look.SHADED
    looks = looks_of(sample)
    return Look.SHADED if looks.count(Look.SHADED) > len(looks) / 5 else median_high(looks)


def _most_shaded(paths: Sequence[Path]) -> Look:
    """Return the least mask-like look in a sample of `paths`, or FLAT if there are none."""
    sample = _sample(paths)
    if Look.SHADED in looks_of(sample[:1]):
        return Look.SHADED
    return min(looks_of(sample), default=Look.FLAT)


def _sample(paths: Sequence[Path]) -> list[Path]:
    """Return up to ten `paths`, as pairs of neighbours, since images and masks often alternate."""
    step = max(2, (len(paths) + 4) // 5)
    return [path for start in range(0, len(paths), step) for path in paths[start : start + 2]]
