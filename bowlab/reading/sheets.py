"""Reading the rows of a CSV, TSV, text, JSON Lines or xlsx file. Every cell stays text."""

import codecs
import csv
import io
import json
import re
from collections.abc import Iterable, Iterator
from pathlib import Path
from typing import NamedTuple

from bowlab.core.errors import InputError, warn
from bowlab.reading.names import plain
from bowlab.reading.walking import is_dead_link, link_problem
from bowlab.reading.workbooks import read_sheets

NAME_THE_ENCODING = "name its encoding with --encoding (encoding=), or save it as UTF-8"
_BYTE_ORDER_MARKS = {  # UTF-32's come first, since one of them begins with one of UTF-16's
    (codecs.BOM_UTF32_LE, codecs.BOM_UTF32_BE): "utf-32",
    (codecs.BOM_UTF16_LE, codecs.BOM_UTF16_BE): "utf-16",
    (codecs.BOM_UTF8,): "utf-8",
}
# The name at the start of a line. It may hold spaces if it ends in a suffix, as "my cat.jpg" does.
_LEADING_NAME = re.compile(r"(.+?\.\w{3,4}(?= |$)|\S+) ?")
_NUMBERS = re.compile(r"-?[\d.]+( -?[\d.]+)*")


class Line(NamedTuple):
    """One row of a table file: its `number` in the file, counted from 1, and its `cells`."""

    number: int
    cells: list[str]

    def cell(self, column: int) -> str:
        """Return the cell in `column`, counted from 0, or "" if the row is shorter."""
        return self.cells[column] if column < len(self.cells) else ""


def read_grids(
    path: Path, encoding: str | None = None, *, split_numbers: bool = True, is_trial: bool = False
) -> list[Iterator[Line]]:
    """Return every way to read a file as rows and columns. The caller picks the one that fits.

    Parameters
    ----------
    path : Path
        The table. A workbook gives one grid for each sheet, and a text file one for each delimiter.
    encoding : str, optional
        The encoding of a text file. By default it is Unicode, or else Windows-1252.
    split_numbers : bool
        Whether the numbers in a list of lines such as "a.jpg 3 1 2" are columns, or one cell.
    is_trial : bool
        Whether the caller only asks if this is a label table. Faults in the encoding are then
        ignored, so that a faulty table is found, and can be refused by name.

    Returns
    -------
    list of iterators of Line
        The rows of each grid that are not blank.
    """
    require_a_file(path)
    suffix = path.suffix.lower()
    if suffix in (".xls", ".ods", ".numbers"):
        raise InputError(f"{path} is in a format that bowlab cannot read. Save it as xlsx or CSV.")
    if suffix == ".xlsx":
        return [_cleaned(path, rows.items()) for rows in read_sheets(path)]
    text = _rough_text(path, encoding) if is_trial else _text(path, encoding)
    if suffix == ".jsonl":
        return [_cleaned(path, enumerate(_json_lines(text)))]  # the made-up header is row 0
    grids: list[Iterable[list[str]]] = [
        csv.reader(io.StringIO(text, newline=""), delimiter=delimiter, skipinitialspace=True)
        for delimiter in ",;\t|"
    ]
    grids.append(_space_separated(text, split_numbers))
    return [_cleaned(path, enumerate(grid, 1)) for grid in grids]


def require_a_file(path: Path) -> None:
    """Raise an InputError unless the label table at `path` exists."""
    if is_dead_link(path):
        raise InputError(
            f"The label table {path} {link_problem(path)}. Restore that file, or pass "
            "--labels none (labels='none') to read no table."
        )
    if not path.is_file():
        raise InputError(f"The label table {path} cannot be read: it is not a file.")


def _cleaned(path: Path, rows: Iterable[tuple[int, list[str]]]) -> Iterator[Line]:
    """Yield the rows that are not blank, without invisible characters and stray spaces."""
    try:
        for number, row in rows:
            cells = [plain(cell.replace("\ufeff", "").replace("\u200b", "")) for cell in row]
            if any(cells):
                yield Line(number, cells)
    except (csv.Error, json.JSONDecodeError, TypeError) as error:
        raise InputError(f"The label table {path} cannot be read: {error}.") from None


def _encodings_to_try(content: bytes, encoding: str | None) -> list[str]:
    """Return the user's encoding, or that of a byte-order mark, or UTF-8 and Windows-1252."""
    if encoding:
        return [encoding]
    for marks, name in _BYTE_ORDER_MARKS.items():
        if content.startswith(marks):
            return [name]
    return ["utf-8", "cp1252"]


def _rough_text(path: Path, encoding: str | None) -> str:
    """Decode a file as far as possible, and never complain."""
    content = path.read_bytes()
    *_, last = encodings = _encodings_to_try(content, encoding)
    text, _ = _decode(content, encodings) or (content.decode(last, "replace"), last)
    return text.replace("\0", "")


def _text(path: Path, encoding: str | None) -> str:
    """Decode a file exactly, with a warning if Windows-1252 had to be assumed."""
    content = path.read_bytes()
    if content.startswith(b"PK\3\4"):
        raise InputError(f"{path} is a workbook or an archive, not text. Save it as xlsx or CSV.")
    decoded = _decode(content, _encodings_to_try(content, encoding))
    if decoded is None and encoding:
        raise InputError(f"{path} cannot be read as {encoding}. Please {NAME_THE_ENCODING}.")
    if decoded is None:
        raise InputError(f"{path} is neither Unicode nor Windows-1252. Please {NAME_THE_ENCODING}.")
    text, used = decoded
    _refuse_nul(path, text)
    if used == "cp1252" and not encoding:
        example = re.findall(r"\w*[^\0-\x7f]\w*", text)[0]
        warn(
            f"{path.name} is not UTF-8, and was read as Windows-1252 (cp1252). If that garbles "
            f"words such as {example!r}, {NAME_THE_ENCODING}."
        )
    return text


def _decode(content: bytes, encodings: list[str]) -> tuple[str, str] | None:
    """Return the text under the first of `encodings` that fits, with that encoding's name."""
    for encoding in encodings:
        try:
            return content.decode(encoding), encoding
        except UnicodeError:
            continue
    return None


def _refuse_nul(path: Path, text: str) -> None:
    """Refuse text with NUL characters, and say whether it seems to be UTF-16 or damaged."""
    if "\0" not in text:
        return
    # In UTF-16, every other byte of ordinary text is zero. Damage leaves single NULs, or long runs.
    if len(re.findall(r"[^\0]\0", text)) > len(text) / 5:
        byte_order = "be" if text.startswith("\0") else "le"
        raise InputError(
            f"{path} seems to be UTF-16 without a byte-order mark. Pass --encoding "
            f"utf-16-{byte_order} (encoding='utf-16-{byte_order}'), or save it as UTF-8."
        )
    line_number = len(text[: text.index("\0") + 1].splitlines())
    raise InputError(
        f"Line {line_number} of {path} holds a NUL character, so the file may be damaged. "
        "Remove the character, or export the table again."
    )


def _space_separated(text: str, split_numbers: bool) -> Iterator[list[str]]:
    """Read lines of a name and then a label, or of a name and a fixed number of numbers."""
    lines = [plain(line) for line in text.splitlines()]
    has_columns = split_numbers and _has_columns_of_numbers(lines[:1000])
    for line in lines:
        name, rest = _name_and_rest(line)
        yield [name, *rest.split()] if has_columns else [cell for cell in (name, rest) if cell]


def _name_and_rest(line: str) -> tuple[str, str]:
    """Split a line such as "my cat.jpg tabby" into the file name and the text after it."""
    line = re.sub(r"^# ", "#", line)  # so that a heading keeps its column in "# file label"
    match = _LEADING_NAME.match(line)
    return (match[1], line[match.end() :]) if match else ("", "")


def _has_columns_of_numbers(lines: list[str]) -> bool:
    """Return whether most lines have several numbers after the name, and always as many."""
    rests = [_name_and_rest(line)[1] for line in lines if line and not line.startswith("#")]
    counts = [len(rest.split()) for rest in rests if _NUMBERS.fullmatch(rest)]
    return 2 * len(counts) > len(rests) and min(counts) == max(counts) > 1


def _json_lines(text: str) -> Iterator[list[str]]:
    """Yield the keys of all the objects as a header, and then a row for each line."""
    objects = [{**json.loads(line.strip() or "{}")} for line in text.split("\n")]
    keys = list(dict.fromkeys(key for one in objects for key in one))
    yield keys
    for one in objects:
        values = ("" if one.get(key) is None else one[key] for key in keys)
        yield [value if isinstance(value, str) else json.dumps(value) for value in values]
