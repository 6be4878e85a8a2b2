"""Finding the image that a cell of a label table names."""

from collections import defaultdict
from collections.abc import Sequence, Set
from functools import cached_property
from pathlib import Path

from bowlab.reading.images import IMAGE_SUFFIXES
from bowlab.reading.names import plain


class ImageFinder:
    """Finds images by any ending of their path, with or without the suffix, and in any case.

    Parameters
    ----------
    root : Path
        The dataset's folder.
    files : sequence of Path
        The image files below `root`.
    masks : set of Path
        Those of `files` that may be masks. A cell names one only if it fits no other file as well.

    Attributes
    ----------
    images : list of Path
        The `files` that are not among `masks`.
    """

    def __init__(self, root: Path, files: Sequence[Path], masks: Set[Path] = frozenset()) -> None:
        self.root = root
        self.files = files
        self.masks = masks
        self.images = [path for path in files if path not in masks]

    def find(self, cell: str) -> list[Path]:
        """Return the files that fit `cell` best. There are several if the name is ambiguous.

        The cell is tried as a whole path below the root, and then as the ending of one. Last, its
        own leading folders are dropped one by one, since it may be a path on another machine.
        """
        parts = [part for part in cell.replace("\\", "/").split("/") if part not in ("", ".")]
        path = "/".join(parts)
        found = self._with_ending(path, is_whole=True) or self._with_ending(path, is_whole=False)
        while not found and "/" in path:
            path = path.partition("/")[2]
            found = self._with_ending(path, is_whole=True)
        return found

    def _with_ending(self, ending: str, is_whole: bool) -> list[Path]:
        """Return the files whose path ends so, preferring images to masks, and then exact case."""
        matches = self._by_ending.get((ending.casefold(), is_whole))
        if not matches:
            return []
        if len(matches) > 1:
            matches = [match for match in matches if match[1] not in self.masks] or matches
            matches = [match for match in matches if match[0] == ending] or matches
        return [path for _spelling, path in matches]

    def without_masks(self, cells: list[str]) -> list[str]:
        """Return `cells` without those that name a mask."""
        if not self.masks:
            return cells
        return [cell for cell in cells if self.masks.isdisjoint(self.find(cell))]

    @cached_property
    def _by_ending(self) -> dict[tuple[str, bool], list[tuple[str, Path]]]:
        """Index the files by each ending of their path, and by whether that is the whole path.

        Keys are in lower case. Each value holds the ending as it is really spelt, and the file.
        """
        index = defaultdict(list)
        for path in self.files:
            *folders, name = plain("/".join(path.parts[len(self.root.parts) :])).split("/")
            stem = name.rpartition(".")[0].strip()
            for start in range(len(folders) + 1):
                for last_part in (name, stem):
                    spelling = "/".join([*folders[start:], last_part])
                    index[spelling.casefold(), start == 0].append((spelling, path))
        return index


def has_image_suffix(cell: str) -> bool:
    """Return whether `cell` ends like the name of an image file."""
    return cell[cell.rfind(".") :].lower() in IMAGE_SUFFIXES
