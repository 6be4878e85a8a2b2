"""The usual headings of a label table's columns, and the options that override them."""

import re
from collections.abc import Sequence
from dataclasses import dataclass

from bowlab.core.errors import InputError, check_switch
from bowlab.reading.names import words

# For each role that a column can have, its usual headings, in lower case and without punctuation.
_USUAL_HEADINGS = {
    "file": r"(file|image|img|photo|picture|imagefile)s?(name|path|id)?|name|path|id",
    "label": r"(labels?|class(es)?|category|categories|concepts?|tags?)(names?|\d+)?",
    "group": r"(group|patient|subject|participant|donor|case|slide|video|lesion|specimen)"
    r"(u?id|no|nr|num|number|name|code)?|pid|mrn",
    "present": r"confidence|(is)?present|presence",
    "split": r"split|set|subset",
}


@dataclass(frozen=True)
class TableOptions:
    """What the user has said about a label table.

    Attributes
    ----------
    headings : dict of str to str or None
        For the roles "file", "label", "group" and "present": the heading of the column with that
        role, "none" if there is no such column, or None to go by the usual headings.
    separator, encoding, keep_na
        As for `load_dataset`.
    """

    headings: dict[str, str | None]
    separator: str | None = None
    encoding: str | None = None
    keep_na: bool = False

    def __post_init__(self) -> None:
        check_switch("keep_na", self.keep_na)
        texts = {f"{role}_column": heading for role, heading in self.headings.items()}
        texts |= {"separator": self.separator, "encoding": self.encoding}
        for name, text in texts.items():
            if text is not None and not (text and isinstance(text, str)):
                raise InputError(f"{name} must be some text, not {text!r}.")
        try:
            "".encode(self.encoding or "utf-8")
        except LookupError:
            raise InputError(
                f"A table cannot be read as {self.encoding}, since Python knows no such encoding. "
                "Use a name such as cp1251 or shift_jis."
            ) from None

    @property
    def need_a_table(self) -> bool:
        """Whether an option was given that means nothing without a table."""
        return bool(self.separator or set(self.headings.values()) - {"none", None})

    def columns(self, role: str, headings: Sequence[str]) -> list[str]:
        """Return those `headings` that the user named for `role`, or else the usual ones for it."""
        named = self.headings.get(role)
        if not named:
            return usual_columns(role, headings)
        if named == "none":
            return []
        # A comma may be part of one heading, or may join several.
        wanted = {_bare(heading) for heading in [named, *named.split(",")]}
        return [heading for heading in headings if _bare(heading) in wanted]


def usual_columns(role: str, headings: Sequence[str]) -> list[str]:
    """Return those `headings` that are usual for `role`, such as Filename for "file"."""
    return [heading for heading in headings if re.fullmatch(_USUAL_HEADINGS[role], _bare(heading))]


def _bare(heading: str) -> str:
    return words(heading).replace(" ", "")
