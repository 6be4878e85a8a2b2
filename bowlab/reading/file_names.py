"""Which images a table's cell could mean."""

from collections import defaultdict
from collections.abc import Sequence
from pathlib import Path

from bowlab.reading.layouts import composed


class ImageFinder:
    """Finds images by any end of their path, with or without a suffix, in any case."""

    def __init__(self, root: Path, images: Sequence[Path]) -> None:
        # Keyed by the end of a path, and whether that is all of it below the root.
        self._exact: dict[tuple[str, bool], list[Path]] = defaultdict(list)
        self._any_case: dict[tuple[str, bool], list[Path]] = defaultdict(list)
        for path in images:
            folders = path.parts[len(root.parts) : -1]
            for start in range(len(folders) + 1):
                for name in (path.name, path.stem):
                    ending = composed("/".join([*folders[start:], name]))
                    self._exact[ending, start == 0].append(path)
                    self._any_case[ending.casefold(), start == 0].append(path)

    def find(self, cell: str) -> list[Path]:
        """The best matches. A path from another machine need only agree below the root."""
        parts = [part for part in cell.replace("\\", "/").split("/") if part not in ("", ".")]
        keys = [("/".join(parts[start:]), True) for start in range(len(parts))]
        keys.insert(1, ("/".join(parts), False))
        for ending, whole in keys:
            if found := self._any_case.get((ending.casefold(), whole)):
                return self._exact.get((ending, whole), found)
        return []
