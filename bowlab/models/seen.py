"""Which images a model was trained on, so that it is never measured on them."""

from collections.abc import Sequence
from typing import Any, NamedTuple, Self

import numpy as np
from numpy.typing import NDArray

from bowlab.reading.images import ImageLike
from bowlab.reading.survey import MARK_SIDE, content_key, survey

# As for copies, a cosine must also lead that with a stranger, since all retinas look alike.
_ALIKE, _SURELY_ALIKE, _LEAD, _STRANGER = 0.7, 0.95, 0.5, 20
_MIRROR = np.tile([1, -1], MARK_SIDE**2 // 2).astype(np.float32)  # what mirroring does to a mark
_BLOCK = 2**22  # cosines held at once


class Seen(NamedTuple):
    """For each image, a hash of its `by` ("pixels", "bytes" or "nothing"), and any mark."""

    by: str
    keys: NDArray[np.int64]
    marks: NDArray[np.int8]

    @classmethod
    def nothing(cls) -> Self:
        return cls("nothing", np.empty(0, np.int64), np.empty((0, 0), np.int8))

    @classmethod
    def of(cls, images: Sequence[ImageLike], groups: Any = None) -> Self:
        facts = survey(images)
        marks = np.frombuffer(b"".join(fact.mark for fact in facts), np.int8) - 2
        keys = _shortened([fact.pixels for fact in facts])
        return cls("pixels", keys, marks.reshape(-1, MARK_SIDE**2))

    def arrays(self) -> dict[str, NDArray[Any]]:
        return {"keys": self.keys, "marks": self.marks}

    @classmethod
    def from_arrays(cls, by: str, arrays: dict[str, NDArray[Any]]) -> Self:
        return cls(by, arrays["keys"], arrays.get("marks", np.empty((0, 0), np.int8)))

    def holds(self, images: Sequence[ImageLike]) -> NDArray[np.bool_]:
        if self.by != "pixels":
            return np.isin(_shortened(list(map(content_key, images))), self.keys)
        new, known = self.of(images), _unit(self.marks)
        found, size = np.isin(new.keys, self.keys), max(1, _BLOCK // len(known))
        for start in range(0, len(images), size):
            marks = _unit(new.marks[start : start + size])
            cosines = np.maximum(marks @ known.T, marks * _MIRROR @ known.T)
            best, rank = cosines.max(axis=1), min(_STRANGER, len(known) // 2 + 1)
            usual = np.partition(cosines, -rank, axis=1)[:, -rank]
            leads = (best > _ALIKE) & (best - usual > _LEAD * (1 - usual))
            found[start : start + size] |= leads | (best > _SURELY_ALIKE)
        return found


def _shortened(hashes: Sequence[str]) -> NDArray[np.int64]:
    return np.array([int(text[:15] or "0", 16) for text in hashes], np.int64)


def _unit(marks: NDArray[Any]) -> NDArray[Any]:
    """Every mark is divided by the most that one can measure, so a plain image matches none."""
    return marks.astype(np.float32) / MARK_SIDE
