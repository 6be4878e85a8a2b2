"""Records of the files and table rows that a dataset does not use, and why."""

from dataclasses import dataclass
from enum import StrEnum


class Reason(StrEnum):
    """The kinds of reason for leaving something out. Each value completes "The file ..."."""

    MASK = "is a mask"
    UNREADABLE = "cannot be read"
    UNLABELLED = "has no label"
    MISSING = "is in a label table, but is not an image in the folder"
    SEEN = "is a training image, a copy of one or in one's group"


@dataclass(frozen=True)
class LeftOut:
    """One file, or one row of a label table, that a dataset does not use.

    Attributes
    ----------
    file : str
        The path below the dataset's folder, or the name that the table's row gives.
    reason : Reason
        The kind of reason. Programs should test this, and never the wording.
    detail : str
        A more exact wording of the reason, such as "is empty", if there is one.

    Examples
    --------
    >>> print(LeftOut("cat/1_mask.png", Reason.MASK))
    cat/1_mask.png is a mask
    """

    file: str
    reason: Reason
    detail: str = ""

    @property
    def is_fault(self) -> bool:
        """Whether the user could mend it. Masks and training images are left out by design."""
        return self.reason not in (Reason.MASK, Reason.SEEN)

    def __str__(self) -> str:
        return f"{self.file} {self.detail or self.reason}"
