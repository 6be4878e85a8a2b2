"""Normalising, sorting and interpreting the names of files, folders and columns."""

import re
import unicodedata

# The side of a split that each word stands for.
SIDES = {
    "train": "train",
    "training": "train",
    "val": "val",
    "valid": "val",
    "validation": "val",
    "test": "test",
    "testing": "test",
    "eval": "test",
    "evaluation": "test",
    "holdout": "test",
}
# These three patterns apply to the `words` of a name.
SIDE = re.compile(rf"\b({'|'.join(SIDES)})(?:val)?(?: ?(?:set|data|images|\d+))?\b")
_CONTAINER = re.compile(r"(jpeg ?)?images|imgs?|unlabell?ed")
_PART = re.compile(r"(.* )?(part|fold|batch|chunk|shard|split|(sub)?set|images|disk) (\d+|[a-z])")

_SPACES = re.compile(r"[^\S\n]+")
_INNER_CAPITAL = re.compile(r"(?<=[a-z])(?=[A-Z])")
_WORD = re.compile(r"\d+|[^\W\d_]+")
_NUMBER = re.compile(r"([0-9]+)")


def plain(text: str) -> str:
    """Give one spelling to texts that look the same, by composing accents and unifying spaces.

    macOS stores an accented letter as two characters, and spreadsheets hold no-break spaces.
    """
    return _SPACES.sub(" ", unicodedata.normalize("NFC", text)).strip()


def words(name: str) -> str:
    """Return the words and numbers in `name`, in lower case and separated by single spaces.

    >>> words("PatientID"), words("patient_id"), words("part2")
    ('patient id', 'patient id', 'part 2')
    """
    spaced = _INNER_CAPITAL.sub(" ", name)
    return " ".join(_WORD.findall(spaced.lower()))


def natural(text: str) -> tuple[list[str | int], str]:
    """Return a sort key for `text` that compares numbers by value, and is the same on any system.

    >>> sorted(["im10", "im2"], key=natural)
    ['im2', 'im10']
    """
    parts = list[str | int](_NUMBER.split(unicodedata.normalize("NFC", text)))
    parts[1::2] = map(int, parts[1::2])  # `split` puts the numbers at the odd indices
    return parts, text


def side_of(name: str) -> str | None:
    """Return "train", "val" or "test" if `name` mentions that side of a split, or else None.

    >>> side_of("seg_train"), side_of("TestSet"), side_of("protest")
    ('train', 'test', None)
    """
    match = SIDE.search(words(name))
    return SIDES[match[1]] if match else None


def is_container(name: str) -> bool:
    """Return whether a folder's `name` says only that it holds images, as images/ does."""
    return bool(_CONTAINER.fullmatch(words(name)))


def is_part(name: str) -> bool:
    """Return whether a folder's `name` marks one piece of a dataset, as part1/ and fold_a/ do."""
    return bool(_PART.fullmatch(words(name)))
