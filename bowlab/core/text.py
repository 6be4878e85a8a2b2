"""Users' text, kept as text wherever it is written."""

import re

_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after \\ it would open an argument, as * would
    "*": "{*}",
    "\n": " ",
    "≈": r"$\approx$",
    "−": "$-$",
    "σ": r"$\sigma$",
    "χ": r"$\chi$",
}
_MARKDOWN = {c: "\\" + c for c in "\\`*_[]|$~"} | {"&": "&amp;", "<": "&lt;", "\n": " "}


def for_latex(text: str) -> str:
    return text.translate(str.maketrans(_LATEX))


def for_markdown(text: str) -> str:
    return text.translate(str.maketrans(_MARKDOWN))


def for_spreadsheet(cell: object) -> object:
    """A leading apostrophe keeps a spreadsheet from running a cell as a formula."""
    return f"'{cell}" if isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell) else cell


def from_spreadsheet(cell: object) -> object:
    return cell[1:] if isinstance(cell, str) and cell == for_spreadsheet(cell[1:]) else cell
