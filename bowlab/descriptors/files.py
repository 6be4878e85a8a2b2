"""A descriptor that reads what another program computed."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import mode
from typing import Any, NoReturn

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import Entry, cached_tasks, digest
from bowlab.core.errors import InputError, listing
from bowlab.core.parallel import chunks
from bowlab.core.parts import label
from bowlab.descriptors.formats import read_descriptors
from bowlab.reading.images import IMAGE_SUFFIXES
from bowlab.reading.layouts import visible_files
from bowlab.reading.survey import content_key

_FACTS = ("length", "placed", "problem")


class DescriptorFiles:
    """Descriptors from a `folder` that mirrors the images' own; see `read_descriptors`.

    The file of ``photos/cats/1.jpg`` is ``cats/1.npy`` or ``cats/1.jpg.npy``, with any suffix in
    place of ``.npy``: the one whose path repeats most of the end of the image's. Frames are in
    the pixels of the upright image at its full size.

    Every file is checked at once. Files that are added later are not seen.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        root = Path(folder).expanduser().absolute()
        files = [f for f in visible_files(root) if _is_data(f)] if root.is_dir() else []
        if not files:
            raise InputError(f"{folder} is not a folder of .npy, .npz, KOEN1 or BINDESC1 files.")
        self.folder = str(root)
        self._names: dict[tuple[str, ...], list[str]] = {}
        for file in files:
            name = file.relative_to(root).with_suffix("").parts
            self._names.setdefault(name, []).append(str(file))
        self.dimensions, self.has_frames = _survey(files)

    @property
    def cache_key(self) -> dict[str, Any]:
        """What the files hold now, but not where the folder lies."""
        contents = [(name, *map(content_key, files)) for name, files in self._names.items()]
        return vars(self) | {"folder": None, "_names": digest(contents)}

    def __repr__(self) -> str:
        return label(self)

    def describe(self, image: Any) -> NoReturn:
        raise InputError("DescriptorFiles finds an image's file by its path. Pass paths.")

    def describe_file(self, path: str) -> tuple[NDArray[np.float32], NDArray[Any]]:
        return read_descriptors(self._file_of(path))

    def check(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        """Name every image that has no file of its own."""
        owners: dict[str, str] = {}
        problems = []
        for path in map(os.path.abspath, paths):
            try:
                file = self._file_of(path)
            except InputError as error:
                problems.append(error)
                continue
            if owners.setdefault(file, path) != path:
                problems.append(InputError(f"{path} would share {file} with {owners[file]}."))
        if problems:
            raise InputError(f"Each image needs one file in {self.folder}:{listing(problems)}")

    def _file_of(self, path: str) -> str:
        *folders, name = Path(path).parts
        for start in range(len(folders) + 1):
            for last in (name, Path(name).stem):
                if files := self._names.get((*folders[start:], last)):
                    if len(files) > 1:
                        raise InputError(f"{path} has two files: {files[0]} and {files[1]}.")
                    return files[0]
        raise InputError(f"{path} has no file of descriptors in {self.folder}.")


def _is_data(file: Path) -> bool:
    """The folder may be the images' own, with its tables and notes."""
    is_note = file.suffix.lower() in (".csv", ".tsv", ".xlsx", ".md", ".json", ".db")
    return not (is_note or file.suffix.lower() in IMAGE_SUFFIXES or file.stem.lower() == "readme")


def _survey(files: Sequence[Path]) -> tuple[int | None, bool]:
    """The descriptors' length and whether all have frames, once every file has proved sound."""
    parts, contents = chunks(len(files)), [content_key(file) for file in files]
    keys = [digest("descriptor files", files[part], contents[part]) for part in parts]
    tasks = [partial(_inspect, files[part]) for part in parts]
    entries = cached_tasks("images", keys, tasks, "Checking descriptor files")
    lengths, placed, said = ([x for e in entries for x in e[n].tolist()] for n in _FACTS)
    usual = mode(filter(None, lengths)) if any(lengths) else None
    problems = [problem for problem in said if problem] + [
        f"{file} has descriptors of {length} numbers, where most have {usual}."
        for file, length in zip(files, lengths, strict=True)
        if length not in (0, usual)
    ]
    if problems:
        raise InputError(f"Repair or remove these files of descriptors:{listing(problems)}")
    return usual, all(placed)


def _inspect(files: Sequence[Path]) -> Entry:
    facts = []
    for file in files:
        try:
            frames, descriptors = read_descriptors(file)
            length = descriptors.shape[1] if len(descriptors) else 0
            facts.append((length, frames.any() or not length, ""))
        except InputError as error:
            facts.append((0, False, str(error)))
    return dict(zip(_FACTS, map(np.array, zip(*facts, strict=True)), strict=True))
