"""Turning the text of a table's cells into labels, or into yes and no."""

import re
from collections import Counter, defaultdict
from collections.abc import Callable, Collection
from typing import NamedTuple

from bowlab.core.errors import InputError, listing
from bowlab.reading.names import plain

_YES = ("true", "yes", "y", "x", 1)
_NO = ("false", "no", "n", "", 0)
_LIST = re.compile(r"(?:c|array|frozenset)?[\[({](.*)[\])}]", re.DOTALL)  # as R or Python prints it
_ONE_HOT = re.compile(r"\W*([01](\.0*)?([,;]?\s+|[,;]|\W*$)){3,}")  # such as [0, 1, 0]
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1""")
_SURE_SEPARATORS = "[;|]"  # a pattern; these two are never part of a name
_MATCHES_NOTHING = "(?!)"


def yes_or_no(cells: Collection[str]) -> dict[str, bool | None]:
    """Read each of `cells` as True or False, or as None if it is neither.

    A cell of -1 means no only in a column of 1 and -1. Beside 0 or a blank, it may mean "unsure".

    >>> yes_or_no(["1.0", "no", "-1"]) == {"1.0": True, "no": False, "-1": None}
    True
    """
    values: dict[str, object] = {}
    for cell in set(cells):
        try:  # programs write 1 in many ways, such as 1.00, 1,0 and 1e+00
            values[cell] = float(cell.replace(",", "."))
        except ValueError:
            values[cell] = cell.lower()
    meanings = dict.fromkeys(_YES, True) | dict.fromkeys(_NO, False)
    if set(values.values()) <= {1, -1}:
        meanings[-1] = False
    return {cell: meanings.get(value) for cell, value in values.items()}


def labels_of(cells: Collection[str], separator: str | None, table: str) -> dict[str, set[str]]:
    """Return the labels in each cell of a column of labels.

    Parameters
    ----------
    cells : collection of str
        The column's distinct cells, without blanks.
    separator : str or None
        What stands between the labels of a cell. "none" makes each cell one label. With None, the
        separator is inferred from all the cells, and a doubt is an error.
    table : str
        The table's name, for messages.
    """
    one_hot = sorted(filter(_ONE_HOT.fullmatch, cells))
    if one_hot and separator != "none":
        raise InputError(
            f"In {table}, the cell {one_hot[0]} names no label. Give each label a column of 0 and "
            "1 with the label as its heading, or pass --separator none (separator='none') if each "
            "such cell is one class."
        )
    parts = _parse_lists(cells, table) if separator is None else {}
    plain_cells = sorted(cell for cell in cells if cell not in parts)
    pattern = _separator_pattern(plain_cells, separator, table)
    parts |= {cell: re.split(pattern, cell) for cell in plain_cells}
    labels = {cell: {plain(part) for part in found} - {""} for cell, found in parts.items()}

    names = set().union(*labels.values())
    if multiline := [name for name in names if "\n" in name]:
        raise InputError(
            f"In {table}, the label {multiline[0].splitlines()[0]!r} runs over several lines. "
            "Close its quote, or put ; between the labels of one cell."
        )
    require_one_case(names, table)
    spelling = {name: same[0] for same in _equal_under(as_number, names) for name in same}
    return {cell: {spelling[name] for name in found} for cell, found in labels.items()}


def as_number(name: str) -> str:
    """Spell a whole number in one way. Leading zeros stay, and so does any other `name`.

    >>> as_number("1.0"), as_number("\N{FULLWIDTH DIGIT ONE}"), as_number("007")
    ('1', '1', '007')
    """
    in_ascii = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), name)
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", in_ascii)


def require_one_case(names: Collection[str], table: str) -> None:
    """Raise an InputError if two of the label `names` in `table` differ only in case."""
    twins = [" and ".join(same) for same in _equal_under(str.casefold, names) if len(same) > 1]
    if twins:
        raise InputError(
            f"Some labels in {table} differ only in case. Spell each one way:{listing(twins)}"
        )


def _equal_under(key: Callable[[str], str], names: Collection[str]) -> list[list[str]]:
    """Gather the `names` that have the same `key`, each set in sorted order."""
    by_key = defaultdict(list)
    for name in sorted(names):
        by_key[key(name)].append(name)
    return list(by_key.values())


def _parse_lists(cells: Collection[str], table: str) -> dict[str, list[str]]:
    """Return the items of each cell that a program wrote as a list.

    Examples are ['a', 'b'], NumPy's ['a' 'b'], R's c("a") and [1, 2].
    """
    contents = {cell: match[1] for cell in sorted(cells) if (match := _LIST.fullmatch(cell))}
    all_are_lists = len(contents) == len(cells)
    items = {}
    for cell, content in contents.items():
        outside_quotes = _QUOTED.sub("", content).replace("dtype=", "")
        if re.search("[:=]", outside_quotes):
            raise InputError(
                f"In {table}, the cell {cell} is an object, and bowlab cannot tell which of its "
                "texts are labels. Write only the labels, or pass --separator none "
                "(separator='none') if the whole cell is one label."
            )
        quoted = [text for _quote, text in _QUOTED.findall(content)]
        if quoted or not content.strip():
            items[cell] = [_unescaped(text) for text in quoted]
        elif all_are_lists:  # otherwise it is a name in brackets, such as (none)
            items[cell] = re.split(r"[,;]|(?<=[\d.])\s+(?=\d)", content)
    return items


def _unescaped(text: str) -> str:
    """Undo the backslash escapes of JSON and Python, such as \\u00e9 for é."""
    decoded = text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
    # JSON writes an emoji as two surrogates, which this joins.
    return decoded.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


class _Division(NamedTuple):
    """The cells of a column, divided at one mark that may or may not separate labels."""

    parts: list[list[str]]  # of each cell
    lists: list[list[str]]  # the parts of those cells that have several, all different
    n_cells_with: Counter[str]  # for each part

    def all_recur(self, parts: list[str]) -> bool:
        """Return whether each of `parts` also occurs in another cell, as labels do."""
        return all(self.n_cells_with[part] > 1 for part in parts)


def _separator_pattern(cells: list[str], separator: str | None, table: str) -> str:
    """Return the pattern at which to split `cells`: the user's `separator`, or an inferred one.

    Semicolons and bars always separate labels. Any other mark may belong to a name. A name tends to
    have a part of its own, as "Lyon, France" and "grade 2" do, while labels recur in other cells.
    """
    if separator is not None:
        return {"none": _MATCHES_NOTHING, " ": r"\s"}.get(separator, re.escape(separator))
    if any(re.search(_SURE_SEPARATORS, cell) for cell in cells):
        return _SURE_SEPARATORS
    for mark in ",/+& ":
        division = _divide(cells, mark)
        if mark == "," and _commas_separate(division):
            return ","
        if _may_separate(mark, division):
            example = cells[division.parts.index(division.lists[0])]
            raise InputError(
                f"In {table}, a cell such as {example!r} may hold one label or several. Pass "
                f'--separator none (separator="none") for one, or --separator "{mark}" for several.'
            )
    return _SURE_SEPARATORS


def _divide(cells: list[str], mark: str) -> _Division:
    """Split each cell at `mark`, and count the cells in which each part occurs."""
    parts = [[part.strip() for part in cell.split(mark) if part.strip()] for cell in cells]
    lists = [own for own in parts if len(set(own)) == len(own) > 1]
    return _Division(parts, lists, Counter(part for own in parts for part in set(own)))


def _commas_separate(division: _Division) -> bool:
    """Return whether the cells vary in length, and over two thirds of the listed parts recur."""
    listed = set().union(*division.lists)
    n_recurring = sum(division.n_cells_with[part] > 1 for part in listed)
    lengths = {len(own) for own in division.parts}
    return len(lengths) > 1 and n_recurring > 2 / 3 * len(listed)


def _may_separate(mark: str, division: _Division) -> bool:
    """Return whether enough parts recur for `mark` to be a separator."""
    if mark == ",":
        return bool(division.lists) and any(map(division.all_recur, division.parts))
    # In names such as "oak leaf", "oak bark" and "elm leaf", each word keeps its position.
    positions = {
        (part, position, len(own)) for own in division.parts for position, part in enumerate(own)
    }
    parts_move = len(positions) > len(division.n_cells_with)
    n_recurring = sum(map(division.all_recur, division.lists))
    # Labels change position from cell to cell, and recur throughout in over a quarter of the lists.
    return len(division.parts) > 2 and parts_move and 4 * n_recurring > len(division.lists)
