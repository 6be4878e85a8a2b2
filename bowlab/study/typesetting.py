"""A table of text as Markdown, LaTeX, HTML or CSV. Whatever is in its cells stays text."""

import os
import re
from collections.abc import Mapping, Sequence
from html import unescape
from pathlib import Path
from typing import NotRequired, TypedDict, cast

import numpy as np
import pandas as pd

from bowlab.core.errors import InputError, check_integer, suggestion
from bowlab.core.files import atomically
from bowlab.core.parts import part_name
from bowlab.core.text import for_latex, for_markdown, for_spreadsheet
from bowlab.study.judging import UNITLESS

Columns = Sequence[str] | Mapping[str, str] | None
_WIDEST = 26  # characters; a longer LaTeX column wraps
_MOST_UNWRAPPED = 60  # characters in a row of a LaTeX table whose columns need not wrap
_FORMATS = {"correlation": ".3f", "ratio": ".2f"}  # by unit; all others are signed
OVER_RUNS_ALONE = "over runs alone"


class Verdict(TypedDict):
    """The columns of a row from `judge` that are shown."""

    claim: str
    dataset: str
    quantity: str
    unit: str
    estimate: float
    low: float
    high: float
    published: float
    verdict: str
    primary: bool
    p_holm: float
    bound: float
    excludes_published: bool | None
    note: str
    over_images: NotRequired[bool]


def verdict_rows(verdicts: pd.DataFrame) -> list[Verdict]:
    """Return the rows of `verdicts`, a table from `judge`."""
    return cast(list[Verdict], verdicts.to_dict("records"))


def readable_verdicts(verdicts: pd.DataFrame) -> pd.DataFrame:
    """Write `verdicts`, a table from `judge`, as text, without the columns that are blank."""
    rows = verdict_rows(verdicts)
    some_are_over_images = any(row.get("over_images") for row in rows)
    table = pd.DataFrame([_readable(row, some_are_over_images) for row in rows])
    return table.loc[:, (table != "").any()]


def _readable(row: Verdict, some_are_over_images: bool) -> dict[str, str]:
    """One row of verdicts as the texts of a table's cells."""
    remarks = _remarks(row)
    if some_are_over_images and not row.get("over_images"):  # or else the caption says so
        remarks.append(OVER_RUNS_ALONE)
    return {
        "dataset": row["dataset"],
        "claim": row["claim"],
        "quantity": row["quantity"],
        "published": _written(row["published"], "+.2f"),
        "ours (95% interval)": estimate_with_interval(row),
        "verdict": row["verdict"],
        "remarks": "; ".join(remarks),
    }


def _remarks(row: Verdict) -> list[str]:
    """What a reader must know beside a verdict, such as that it is primary or was adjusted."""
    remarks = ["primary"] if row["primary"] else []
    p_holm = row["p_holm"]
    if pd.notna(p_holm):
        remarks.append("Holm p < 0.001" if p_holm < 0.001 else f"Holm p = {p_holm:.3f}")
    if bound := number(row, row["bound"]):
        direction = "at most" if row["bound"] >= row["estimate"] else "no lower than"
        remarks.append(f"{direction} {bound}")
    if pd.notna(row["excludes_published"]):
        relation = "excludes" if row["excludes_published"] else "includes"
        remarks.append(f"{relation} the published value")
    if row["note"]:
        remarks.append(row["note"])
    return remarks


def estimate_with_interval(row: Verdict) -> str:
    """Write the numbers of a verdict's `row`, as in "+1.61 (+1.38 to +1.83)"."""
    estimate, low, high = (number(row, one) for one in (row["estimate"], row["low"], row["high"]))
    interval = f"{low} to {high}" if low else "no interval"
    return f"{estimate} ({interval})".lstrip()


def number(row: Verdict, value: float) -> str:
    """Write a `value` of a verdict's `row`, in the form that suits the row's unit and size."""
    largest = max(abs(row["estimate"]), abs(row["low"]), abs(row["high"]))
    is_tiny = 0 < largest < 0.05
    return _written(value, "+.2g" if is_tiny else _FORMATS.get(row["unit"], "+.2f"))


def _written(value: float | np.floating, form: str) -> str:
    return "" if np.isnan(value) else f"{value:{form}}".replace("-", "−")


def verdicts_caption(verdicts: pd.DataFrame) -> str:
    """Say what the intervals of `verdicts`, a table from `judge`, cover, and in which units."""
    sentences = [_what_varies(verdicts)]
    units = [unit for unit in verdicts.unit.unique() if unit and unit not in UNITLESS]
    if units:
        named = " or ".join("percentage points" if unit == "points" else unit for unit in units)
        alike = verdicts[verdicts.claim.str.contains("≈")]
        regions = set(zip(alike.above, alike.below, alike.unit, strict=True))
        meaning = ", and ≈ means within one point" if regions == {(-1, 1, "points")} else ""
        sentences.append(f"Differences are in {named}{meaning}.")
    if n_adjusted := verdicts.p_holm.count():
        sentences.append(
            "Comparisons that are not primary are inconclusive unless their Holm p, which allows "
            f"for their number ({n_adjusted}), is below 0.05. Intervals are not adjusted."
        )
    return " ".join(sentences)


def _what_varies(verdicts: pd.DataFrame) -> str:
    """The sentence of a caption that says what the verdicts' intervals allow for."""
    varies = verdicts.varies.iloc[0]
    over_images = [row.get("over_images") for row in verdict_rows(verdicts)]
    if not any(over_images):
        return f"Intervals are {OVER_RUNS_ALONE} ({varies}), so they hold for these images only."
    exception = "" if all(over_images) else f", except where the remarks say “{OVER_RUNS_ALONE}”"
    return f"Intervals are over {varies}, and over the test images{exception}."


def for_reading(table: pd.DataFrame, columns: Columns, digits: int | None) -> pd.DataFrame:
    """Make columns of a `table`'s named index, and apply `save_table`'s `columns` and `digits`."""
    if any(name is not None for name in table.index.names):
        table = table.reset_index()
    if columns is not None:
        for name in columns:
            if name not in table:
                raise InputError(f"The table has no {name!r}. {suggestion(name, map(str, table))}")
        table = table[list(columns)]
    if isinstance(columns, Mapping):
        table = table.rename(columns=columns)
    if digits is None:
        return table
    check_integer("digits", digits, minimum=0)

    def rounded(cell: object) -> object:
        return _written(cell, f"z.{digits}f") if isinstance(cell, float | np.floating) else cell

    return table.map(rounded)


def save_table(
    table: pd.DataFrame,
    path: str | os.PathLike[str],
    caption: str = "",
    *,
    columns: Columns = None,
    digits: int | None = None,
) -> None:
    """Save a table as a report would.

    Parameters
    ----------
    table : DataFrame
        The table. A named index becomes its first columns.
    path : path-like
        A path that ends in ``.md`` or ``.tex`` gives that one file. Any other path gives both.
    caption : str
        It stands below the Markdown table, and in a comment above the LaTeX one.
    columns : sequence or mapping, optional
        The columns to keep, or a mapping from those to their headings.
    digits : int, optional
        The number of decimals that fractions are rounded to.
    """
    target = Path(path)
    suffix = target.suffix if target.suffix in (".md", ".tex") else ""
    stem = target.name.removesuffix(suffix)
    files = table_files(stem, for_reading(table, columns, digits), caption)
    write_beside(target, {name: text for name, text in files.items() if name.endswith(suffix)})


def write_beside(target: Path, files: Mapping[str, bytes]) -> None:
    """Write `files` in the folder of `target`, each under the last part of its path."""
    for name, content in files.items():
        with atomically(target.with_name(Path(name).name)) as scratch:
            scratch.write_bytes(content)


def table_files(name: str, table: pd.DataFrame, caption: str) -> dict[str, bytes]:
    """Write a `table` and its `caption` as ``tables/name.md`` and ``tables/name.tex``."""
    return {
        f"tables/{name}.md": to_markdown(table, caption).encode(),
        f"tables/{name}.tex": to_latex(table, caption).encode(),
    }


def as_shown(cell: object) -> object:
    """Return `cell` itself, or its name if it is a function, such as a user's rule."""
    return part_name(cell) if callable(cell) else cell


def _cells(table: pd.DataFrame) -> list[list[str]]:
    rows = [table.columns, *table.to_numpy(object)]
    return [[str(as_shown(cell)) for cell in row] for row in rows]


def to_markdown(table: pd.DataFrame, caption: str) -> str:
    """Write a `table` as Markdown, with its `caption` below it."""
    header, *rows = [" | ".join(map(for_markdown, row)) for row in _cells(table)]
    lines = [header, " | ".join(["---"] * table.shape[1]), *rows]
    return "".join(f"| {line} |\n" for line in lines) + f"\n{for_markdown(caption)}\n"


def from_markdown(text: str) -> pd.DataFrame:
    """Read the cells back from a `text` that `to_markdown` wrote."""
    lines = [line[1:] for line in text.splitlines() if line.startswith("|")]
    cells = [re.findall(r"((?:\\.|[^|\\])*)\|", line) for line in lines]
    rows = [[unescape(re.sub(r"\\(.)", r"\1", cell.strip())) for cell in row] for row in cells]
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        raise InputError("It is not a Markdown table.")
    return pd.DataFrame(rows[2:], columns=rows[0])


def to_latex(table: pd.DataFrame, caption: str) -> str:
    """Write a `table` for booktabs, with its `caption` in a comment."""
    cells = _cells(table)
    header, *rows = [" & ".join(map(for_latex, row)) + r" \\" for row in cells]
    lines = [
        f"% Needs the packages booktabs and array. {for_latex(caption)}",
        rf"\begin{{tabular}}{{{_latex_columns(cells)}}}",
        r"\toprule",
        header,
        r"\midrule",
        *rows,
        r"\bottomrule",
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def _latex_columns(cells: list[list[str]]) -> str:
    """A narrow table takes its natural width. A wide one shares the line, and wraps its cells."""
    lengths = np.char.str_len(cells)
    if lengths.max(axis=0).sum() <= _MOST_UNWRAPPED:
        return "l" * lengths.shape[1]
    longest_cell = lengths[1:].max(axis=0, initial=0)
    half_heading = lengths[0] / 2
    widths = np.maximum(longest_cell, half_heading).clip(8, _WIDEST)
    word_lengths = [[max(map(len, cell.split() or [""])) for cell in row] for row in cells]
    widths = np.maximum(widths, np.max(word_lengths, axis=0) + 2)  # a word cannot wrap
    wrapped = r">{\raggedright\arraybackslash}p{\dimexpr %.3f\linewidth-2\tabcolsep}"
    return "".join(wrapped % share for share in 0.999 * widths / widths.sum())


def to_html(table: pd.DataFrame) -> str:
    """Write a `table` as HTML, in which Jupyter takes no $ for mathematics."""
    table = table.map(as_shown).rename(columns=as_shown)
    with pd.option_context("display.max_colwidth", None):
        return str(table.to_html(index=False, border=0, classes="tex2jax_ignore mathjax_ignore"))


def to_csv(table: pd.DataFrame) -> bytes:
    """Write a `table` as CSV, in which a spreadsheet takes no cell for a formula."""
    cells = table.copy(deep=False)
    for place, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):  # a million numbers need no look
            cells.isetitem(place, table.iloc[:, place].map(as_shown).map(for_spreadsheet))
    return str(cells.to_csv(index=False, lineterminator="\n")).encode()
