"""From the text of cells to labels: one or several to a cell, each spelt one way."""

import re
from collections import Counter
from collections.abc import Callable, Collection
from itertools import groupby

from bowlab.core.errors import InputError, listing
from bowlab.reading.layouts import plain

_TICKS: dict[object, bool] = dict.fromkeys(["true", "yes", "y", "x", 1], True)
_TICKS |= dict.fromkeys(["false", "no", "n", "", 0], False)
_LIST = re.compile(r"(?:c|array|frozenset)?[\[({](.*)[\])}]", re.DOTALL)
_NAMELESS = re.compile(r"\W*([01](\.0*)?([,;]?\s+|[,;]|\W*$)){3,}")  # such as [0, 1, 0]
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1""")


def ticks_of(cells: Collection[str]) -> dict[str, bool | None]:
    """Yes, no, or neither. Beside 1 alone, -1 is no; beside 0 or a blank, it may mean "unsure"."""
    values: dict[str, object] = {}
    for cell in set(cells):
        try:  # programs write 1 in many ways: 1.00, 1,0 and 1e+00 among them
            values[cell] = float(cell.replace(",", "."))
        except ValueError:
            values[cell] = cell.lower()
    ticks = _TICKS | {-1: False} if set(values.values()) <= {1, -1} else _TICKS
    return {cell: ticks.get(value) for cell, value in values.items()}


def labels_of(cells: Collection[str], separator: str | None, table: str) -> dict[str, set[str]]:
    """The labels in each of these distinct cells, which are not blank."""
    if separator != "none" and (ticks := sorted(filter(_NAMELESS.fullmatch, cells))):
        raise InputError(f"In {table}, {ticks[0]} names no label. Give each label a column.")
    parts = _lists(cells, table) if separator is None else {}
    others = sorted(cell for cell in cells if cell not in parts)
    if separator is None:
        pattern = _separator(others, table)
    else:
        pattern = {"none": "(?!)", " ": r"\s"}.get(separator, re.escape(separator))
    parts |= {cell: re.split(pattern, cell) for cell in others}
    names = {plain(part) for several in parts.values() for part in several} - {""}
    if broken := [name for name in names if "\n" in name]:
        start = broken[0].splitlines()[0]
        raise InputError(f"The label {start!r} runs over several lines. Close its quote, or use ;.")
    require_one_case(names, table)
    spelt = {name: same[0] for same in _alike(names, as_number) for name in same}
    return {cell: {spelt[p] for p in map(plain, found) if p} for cell, found in parts.items()}


def as_number(name: str) -> str:
    """1.0 or a wide 1 is 1. 007 and 7 stay apart."""
    digits = re.sub(r"[^\D0-9]", lambda digit: str(int(digit[0])), name)
    return re.sub(r"^(-?\d+)[.,]0+$", r"\1", digits)


def require_one_case(names: Collection[str], table: str) -> None:
    if twins := listing(" and ".join(same) for same in _alike(names, str.casefold) if same[1:]):
        raise InputError(f"Labels in {table} differ only in case. Spell each one way:{twins}")


def _alike(names: Collection[str], key: Callable[[str], str]) -> list[list[str]]:
    return [list(same) for _, same in groupby(sorted(sorted(names), key=key), key)]


def _lists(cells: Collection[str], table: str) -> dict[str, list[str]]:
    """The cells that a program wrote as lists: ['a', 'b'], ["a"], ['a' 'b'], c("a") or [1, 2]."""
    insides = {cell: match[1] for cell in sorted(cells) if (match := _LIST.fullmatch(cell))}
    found = {}
    for cell, inside in insides.items():
        if re.search("[:=]", _QUOTED.sub("", inside).replace("dtype=", "")):
            raise InputError(
                f"In {table}, {cell} is an object, and which of its texts are labels is unknown. "
                "Write the labels alone, or pass --separator none (separator='none') if it is one."
            )
        if (quoted := _QUOTED.findall(inside)) or not inside.strip():
            found[cell] = [_unescaped(text) for _, text in quoted]
        elif len(insides) == len(cells):  # else it is a name in brackets, such as (none)
            found[cell] = re.split(r"[,;]|(?<=[\d.])\s+(?=\d)", inside)
    return found


def _unescaped(text: str) -> str:
    """JSON writes é as \\u00e9."""
    escaped = text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
    return escaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _separator(cells: list[str], table: str) -> str:
    """Semicolons and bars part labels. Other marks may belong to a name.

    A name has a part of its own, as "Lyon, France" and "grade 2" do. Labels recur in other cells.
    """
    if any(re.search("[;|]", cell) for cell in cells):
        return "[;|]"
    for mark in ",/+& ":
        parts = [[part.strip() for part in cell.split(mark) if part.strip()] for cell in cells]
        marked = [several for several in parts if len(set(several)) == len(several) > 1]
        uses = Counter(part for several in parts for part in set(several))
        if mark == ",":
            recurs = [uses[part] > 1 for part in set().union(*marked)]
            if len(set(map(len, parts))) > 1 and sum(recurs) > 2 / 3 * len(recurs):
                return ","
            is_doubtful = marked and any(all(uses[p] > 1 for p in several) for several in parts)
        else:  # in "oak leaf", "oak bark", "elm leaf" and "elm bark", each word keeps its place
            places = {(len(s), place, part) for s in parts for place, part in enumerate(s)}
            n_lists = sum(all(uses[part] > 1 for part in several) for several in marked)
            is_doubtful = len(cells) > 2 and len(places) > len(uses) and 4 * n_lists > len(marked)
        if is_doubtful:
            cell = cells[parts.index(marked[0])]
            raise InputError(
                f"In {table}, a cell such as {cell!r} may hold one label or several. Pass "
                f'--separator none (separator="none") for one, or --separator "{mark}" for several.'
            )
    return "[;|]"
