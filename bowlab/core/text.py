"""Escaping users' text, so that LaTeX, Markdown and spreadsheets show it and do not run it."""

import re

_LATEX = {c: "\\" + c for c in "&%$#_{}"} | {
    "\\": r"\textbackslash{}",
    "~": r"\textasciitilde{}",
    "^": r"\textasciicircum{}",
    "<": r"\textless{}",
    ">": r"\textgreater{}",
    "|": r"\textbar{}",
    "[": "{[}",  # after a line break, \\, LaTeX would read [ or * as its argument
    "*": "{*}",
    "\n": " ",
    "≈": r"$\approx$",
    "−": "$-$",
    "σ": r"$\sigma$",
    "χ": r"$\chi$",
}
_MARKDOWN = {c: "\\" + c for c in "\\`*_[]|$~"} | {"&": "&amp;", "<": "&lt;", "\n": " "}


def for_latex(text: str) -> str:
    """Escape `text` so that LaTeX prints it as it is, on one line."""
    return text.translate(str.maketrans(_LATEX))


def for_markdown(text: str) -> str:
    """Escape `text` so that Markdown shows it as it is, on one line."""
    return text.translate(str.maketrans(_MARKDOWN))


def for_spreadsheet(cell: object) -> object:
    """Put an apostrophe before a `cell` of text that a spreadsheet would run as a formula."""
    is_formula = isinstance(cell, str) and re.match(r"[=+\-@\t\r]", cell)
    return f"'{cell}" if is_formula else cell


def from_spreadsheet(cell: object) -> object:
    """Remove the apostrophe that `for_spreadsheet` put before `cell`, if it put one."""
    if isinstance(cell, str) and cell == for_spreadsheet(cell[1:]):
        return cell[1:]
    return cell
