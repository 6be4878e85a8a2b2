"""From the text of cells to labels: one or several to a cell, each spelt one way."""

import re
from collections import Counter, defaultdict
from collections.abc import Collection

from bowlab.core.errors import InputError, listing, warn

_TICKS = dict.fromkeys(["true", "yes", "y", "x", 1], True)
_TICKS |= dict.fromkeys(["false", "no", "n", "", 0], False)
_LIST = re.compile(r"(?:c|array|frozenset)?[\[({](.*)[\])}]", re.DOTALL)
_QUOTED = re.compile(r"""(["'])((?:\\.|(?!\1).)*)\1""")


def tick(cell: str) -> bool | None:
    """Yes, no, or neither. Programs write 1 in many ways: 1.00, 1,0 and 1e+00 among them."""
    try:
        return _TICKS.get(float(cell.replace(",", ".")))
    except ValueError:
        return _TICKS.get(cell.lower())


def labels_of(cells: Collection[str], separator: str | None, table: str) -> dict[str, set[str]]:
    """The labels in each of these distinct cells, which are not blank."""
    parts = _lists(cells, table) if separator is None else {}
    plain = sorted(cell for cell in cells if cell not in parts)
    if separator is None:
        pattern = _separator(plain, table)
    else:
        pattern = {"none": "(?!)", " ": r"\s"}.get(separator, re.escape(separator))
    parts |= {cell: re.split(pattern, cell) for cell in plain}
    names = {part.strip() for several in parts.values() for part in several} - {""}
    if broken := [name for name in names if "\n" in name]:
        start = broken[0].splitlines()[0]
        raise InputError(f"The label {start!r} runs over several lines. Close its quote, or use ;.")
    if twins := case_twins(names):
        raise InputError(f"Labels in {table} differ only in case. Spell each one way:{twins}")
    spelt = one_spelling(names, table)
    return {cell: {spelt[p.strip()] for p in found if p.strip()} for cell, found in parts.items()}


def one_spelling(names: Collection[str], table: str) -> dict[str, str]:
    """Each name as it will be used: 1.0 or a wide 1 is 1, if both occur. 007 and 7 stay apart."""
    alike = defaultdict(list)
    for name in sorted(names):
        plain = re.sub(r"\d", lambda digit: str(int(digit[0])), name)
        alike[re.sub(r"^(-?\d+)[.,]0+$", r"\1", plain)].append(name)
    if merged := [" and ".join(same) for same in alike.values() if len(same) > 1]:
        warn(f"In {table}, these were taken for the same number:{listing(merged)}")
    return {name: same[0] for same in alike.values() for name in same}


def case_twins(names: Collection[str]) -> str:
    spellings = defaultdict(list)
    for name in sorted(names):
        spellings[name.casefold()].append(name)
    return listing(" and ".join(same) for same in spellings.values() if len(same) > 1)


def _lists(cells: Collection[str], table: str) -> dict[str, list[str]]:
    """The cells that a program wrote as lists: ['a', 'b'], ["a"], ['a' 'b'], c("a") or [1, 2]."""
    insides = {cell: match[1] for cell in cells if (match := _LIST.fullmatch(cell))}
    found = {}
    for cell, inside in insides.items():
        if (quoted := _QUOTED.findall(inside)) or not inside.strip():
            found[cell] = [_unescaped(text) for _, text in quoted]
        elif len(insides) == len(cells):  # else it is a name in brackets, such as (none)
            found[cell] = re.split(r"[,;]|(?<=[\d.])\s+(?=\d)", inside)
            if re.fullmatch(r"\s*([01](\.0*)?([,;]?\s+|[,;]|$)){3,}", inside):
                raise InputError(f"In {table}, {cell} names no label. Give each label a column.")
    return found


def _unescaped(text: str) -> str:
    """JSON writes é as \\u00e9."""
    escaped = text.encode("latin-1", "backslashreplace").decode("unicode_escape", "replace")
    return escaped.encode("utf-16", "surrogatepass").decode("utf-16", "replace")


def _separator(cells: list[str], table: str) -> str:
    """Semicolons and bars part labels. Other marks may be part of a name, so they get a note."""
    if any(re.search("[;|]", cell) for cell in cells):
        return "[;|]"
    for mark in ", /+&":
        if not (marked := [cell for cell in cells if mark in cell]):
            continue
        parts = [[part.strip() for part in cell.split(mark) if part.strip()] for cell in cells]
        uses = Counter(part for several in parts for part in set(several))
        n_sharing = sum(any(uses[part] > 1 for part in several) for several in parts)
        # In "Paris, France" and "Lyon, France", each cell is one name with its qualifier.
        qualified = len(set(map(len, parts))) == 1 and all(uses[p[0]] == 1 for p in parts if p)
        if mark == "," and n_sharing and not qualified:
            warn(
                f"In {table}, commas were taken to part labels, as in {marked[0]!r}. If that is "
                "one label, pass --separator none (separator='none')."
            )
            return ","
        if mark == "," or n_sharing > len(cells) / 2:
            warn(
                f"In {table}, a cell such as {marked[0]!r} is taken as one label. If it is "
                f'several, write ; between them, or pass --separator "{mark}" (separator="{mark}").'
            )
            break
    return "[;|]"
