"""A descriptor that reads what another program computed."""

import os
from collections.abc import Iterable, Sequence
from functools import partial
from pathlib import Path
from statistics import mode
from typing import NoReturn

import numpy as np
from numpy.typing import ArrayLike

from bowlab.algorithms.vectors import Floats, Numbers
from bowlab.core.cache import Entry, cached_tasks
from bowlab.core.errors import InputError, listing
from bowlab.core.hashing import digest
from bowlab.core.parallel import chunks
from bowlab.core.parts import label
from bowlab.descriptors.formats import read_descriptors
from bowlab.reading.images import IMAGE_SUFFIXES
from bowlab.reading.survey import content_key
from bowlab.reading.walking import visible_files

_TABLES_AND_NOTES = (".csv", ".tsv", ".xlsx", ".md", ".json", ".db")


class DescriptorFiles:
    """Descriptors that another program wrote, with one file for each image.

    The file of ``photos/cats/1.jpg`` is ``cats/1.npy`` or ``cats/1.jpg.npy``, with any suffix in
    place of ``.npy``. If several files fit, the one whose path repeats most of the end of the
    image's path is taken. Frames are in the pixels of the upright image at its full size.

    Parameters
    ----------
    folder : str or path
        A folder that mirrors the images' own, with files that `read_descriptors` can read. Every
        file is checked at once, and files that are added later are not seen.

    Attributes
    ----------
    dimensions : int or None
        How many numbers a descriptor has. It is None if no file holds a descriptor.
    has_frames : bool
        Whether every file says where its descriptors lie.
    """

    def __init__(self, folder: str | os.PathLike[str]) -> None:
        root = Path(folder).expanduser().absolute()
        files = list(filter(_may_hold_descriptors, visible_files(root))) if root.is_dir() else []
        if not files:
            raise InputError(f"{folder} is not a folder of .npy, .npz, KOEN1 or BINDESC1 files.")
        self.folder = str(root)
        # The files by their name, which is their path below the folder, without the suffix.
        self._names: dict[tuple[str, ...], list[str]] = {}
        for file in files:
            name = file.relative_to(root).with_suffix("").parts
            self._names.setdefault(name, []).append(str(file))
        self.dimensions, self.has_frames = _survey(files)

    @property
    def cache_key(self) -> dict[str, object]:
        """What the files hold now, but not where the folder lies."""
        contents = [(name, *map(content_key, files)) for name, files in self._names.items()]
        return vars(self) | {"folder": None, "_names": digest(contents)}

    def __repr__(self) -> str:
        return label(self)

    def describe(self, image: ArrayLike) -> NoReturn:
        """Refuse the `image`, since an array does not tell which file is its own."""
        raise InputError("DescriptorFiles finds an image's file by its path. Pass paths.")

    def describe_file(self, path: str) -> tuple[Floats, Numbers]:
        """The frames (n, 3) and descriptors (n, d) that were written for the image at `path`."""
        return read_descriptors(self._file_of(path))

    def check(self, paths: Iterable[str | os.PathLike[str]]) -> None:
        """Raise an `InputError` that names every image that has no file of its own.

        Parameters
        ----------
        paths : iterable of str or path
            The images, such as `Dataset.paths`.
        """
        image_of_file: dict[str, str] = {}
        problems = []
        for path in map(os.path.abspath, paths):
            try:
                file = self._file_of(path)
            except InputError as error:
                problems.append(str(error))
                continue
            first_image = image_of_file.setdefault(file, path)
            if first_image != path:
                problems.append(f"{path} would share {file} with {first_image}.")
        if problems:
            raise InputError(f"Each image needs one file in {self.folder}:{listing(problems)}")

    def _file_of(self, path: str) -> str:
        """The file of descriptors whose name repeats the longest ending of an image's `path`."""
        *folders, name = Path(path).parts
        for start in range(len(folders) + 1):  # the longest ending of the path first
            for last in (name, Path(name).stem):
                files = self._names.get((*folders[start:], last), [])
                if len(files) > 1:
                    raise InputError(f"{path} has two files: {files[0]} and {files[1]}.")
                if files:
                    return files[0]
        raise InputError(f"{path} has no file of descriptors in {self.folder}.")


def _may_hold_descriptors(file: Path) -> bool:
    """Whether a file is not an image, a table or a note, any of which may share the folder."""
    suffix = file.suffix.lower()
    is_note = suffix in _TABLES_AND_NOTES or file.stem.lower() == "readme"
    return not is_note and suffix not in IMAGE_SUFFIXES


def _survey(files: Sequence[Path]) -> tuple[int | None, bool]:
    """How many numbers a descriptor has, and whether all have frames. Bad files are refused."""
    batches = [files[part] for part in chunks(len(files))]
    keys = [digest("descriptor files", batch, list(map(content_key, batch))) for batch in batches]
    tasks = [partial(_inspect, batch) for batch in batches]
    entries = cached_tasks("images", keys, tasks, "Checking descriptor files")
    lengths, have_frames, errors = (
        np.concatenate([entry[fact] for entry in entries]).tolist()
        for fact in ("length", "placed", "problem")
    )

    usual = mode(filter(None, lengths)) if any(lengths) else None
    problems = [error for error in errors if error]
    for file, length in zip(files, lengths, strict=True):
        if length not in (0, usual):
            problems.append(f"{file} has descriptors of {length} numbers, where most have {usual}.")
    if problems:
        raise InputError(f"Repair or remove these files of descriptors:{listing(problems)}")
    return usual, all(have_frames)


def _inspect(files: Sequence[Path]) -> Entry:
    """For each file: its descriptors' length, whether they have frames, and any error."""
    lengths = np.zeros(len(files), int)
    have_frames = np.ones(len(files), bool)
    errors = [""] * len(files)
    for index, file in enumerate(files):
        try:
            frames, descriptors = read_descriptors(file)
        except InputError as error:
            errors[index] = str(error)
            continue
        if descriptors.size:
            lengths[index] = descriptors.shape[1]
            have_frames[index] = frames.any()
    return {"length": lengths, "placed": have_frames, "problem": np.array(errors)}
