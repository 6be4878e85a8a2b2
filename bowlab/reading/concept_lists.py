"""The layouts of MIRFLICKR and ImageCLEF, which have one text file of image ids per concept."""

from collections.abc import Sequence
from pathlib import Path
from typing import NamedTuple

from bowlab.core.errors import listing, warn
from bowlab.reading.layouts import Record
from bowlab.reading.walking import only_images


class _Images(NamedTuple):
    """The images that one folder of lists refers to."""

    folder: Path
    prefix: str  # what a file's name has before its id
    split: str | None


def concept_lists(files: Sequence[Path]) -> dict[Path, Record]:
    """Return each image's concepts if `files` are in one of the two layouts, or else nothing."""
    records: dict[Path, Record] = {}
    for lists_folder in sorted({path.parent for path in files if path.suffix == ".txt"}):
        where = _images_for(lists_folder)
        if where is None:
            continue
        images = only_images(path for path in files if path.parent == where.folder)
        if not images:
            continue
        id_of = {path: path.stem.removeprefix(where.prefix) for path in images}
        by_id = {image_id: Record(split=where.split) for image_id in id_of.values()}
        absent: set[str] = set()
        for concept, ids in _read_lists(lists_folder).items():
            absent |= ids - by_id.keys()
            for image_id in ids & by_id.keys():
                by_id[image_id].labels.add(concept)
        if absent:
            warn(
                f"{lists_folder} lists images that are not in {where.folder}:"
                + listing(sorted(absent))
            )
        records |= {path: by_id[image_id] for path, image_id in id_of.items()}
    return records


def _images_for(lists_folder: Path) -> _Images | None:
    """Say where the images would lie, if `lists_folder` is named as in one of the two layouts."""
    parent = lists_folder.parent
    if lists_folder.name == "annotations":  # MIRFLICKR
        return _Images(parent / "mirflickr", prefix="im", split=None)
    if lists_folder.name == "concepts" and parent.name.endswith("_annotations"):  # ImageCLEF
        split = parent.name.removesuffix("_annotations")
        return _Images(parent.parent / f"{split}_images" / "images", prefix="", split=split)
    return None


def _read_lists(folder: Path) -> dict[str, set[str]]:
    """Return the image ids of each concept."""
    return {
        path.stem: set(path.read_text(encoding="utf-8-sig").split())
        for path in sorted(folder.glob("[!.]*.txt"))
        # MIRFLICKR's *_r1 files are stricter subsets of a concept, and not further concepts.
        if path.stem.upper() != "README" and not path.stem.endswith("_r1")
    }
