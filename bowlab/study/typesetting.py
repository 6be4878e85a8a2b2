"""A table of text as Markdown, LaTeX, HTML or CSV. Whatever is in its cells stays text."""

import os
import re
from collections.abc import Mapping, Sequence
from html import unescape
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bowlab.core.errors import InputError, check_integer, suggestion
from bowlab.core.files import atomically
from bowlab.core.parts import part_name
from bowlab.core.text import for_latex, for_markdown, for_spreadsheet
from bowlab.study.judging import UNITLESS

Columns = Sequence[str] | Mapping[str, str] | None
_WIDEST = 26  # characters; a longer LaTeX column wraps
_FORMS = {"correlation": ".3f", "ratio": ".2f"}  # by unit; all others are signed


def readable_verdicts(verdicts: pd.DataFrame) -> pd.DataFrame:
    """A table from `judge` as text, without the columns that are blank."""
    table = pd.DataFrame(map(_readable, verdicts.to_dict("records")))
    return table.loc[:, (table != "").any()]


def _readable(row: Mapping[Any, Any]) -> dict[str, str]:
    estimate, low, high, bound = (number(row, n) for n in ("estimate", "low", "high", "bound"))
    remarks = ["primary"] if row["primary"] else []
    if pd.notna(p := row["p_holm"]):
        remarks.append("Holm p < 0.001" if p < 0.001 else f"Holm p = {p:.3f}")
    if bound:
        remarks.append(
            f"{'at most' if row['bound'] >= row['estimate'] else 'no lower than'} {bound}"
        )
    if pd.notna(excludes := row["excludes_published"]):
        remarks.append(f"{'excludes' if excludes else 'includes'} the published value")
    ends = f"{low} to {high}" if low else "no interval"
    return {name: row[name] for name in ("dataset", "claim", "quantity")} | {
        "published": _written(row["published"], "+.2f"),
        "ours (95% interval)": f"{estimate} ({ends})".lstrip(),
        "verdict": row["verdict"],
        "remarks": "; ".join(filter(None, [*remarks, row["note"]])),
    }


def number(row: Mapping[Any, Any], column: str) -> str:
    """One of a verdict's numbers, in the form that suits its unit."""
    is_tiny = 0 < max(abs(row[name]) for name in ("estimate", "low", "high")) < 0.05
    return _written(row[column], "+.2g" if is_tiny else _FORMS.get(row["unit"], "+.2f"))


def _written(value: Any, form: str) -> str:
    return "" if np.isnan(value) else f"{value:{form}}".replace("-", "−")


def verdicts_caption(verdicts: pd.DataFrame) -> str:
    caption = f"Intervals are over {verdicts.varies.iloc[0]}, and hold for these images only."
    if units := [unit for unit in verdicts.unit.unique() if unit and unit not in UNITLESS]:
        named = " or ".join("percentage points" if unit == "points" else unit for unit in units)
        alike = verdicts[verdicts.claim.str.contains("≈")]
        regions = set(zip(alike.above, alike.below, alike.unit, strict=True))
        meaning = ", and ≈ means within one point" if regions == {(-1, 1, "points")} else ""
        caption += f" Differences are in {named}{meaning}."
    if adjusted := verdicts.p_holm.count():
        caption += (
            f" Verdicts that are not primary are adjusted for their number ({adjusted}) by Holm's "
            "rule; intervals are not."
        )
    return caption


def for_reading(table: pd.DataFrame, columns: Columns, digits: int | None) -> pd.DataFrame:
    """With a named index as columns, then only these `columns`, and fractions to `digits`."""
    if any(name is not None for name in table.index.names):
        table = table.reset_index()
    if columns is not None:
        for name in columns:
            if name not in table:
                raise InputError(f"The table has no {name!r}. {suggestion(name, map(str, table))}")
        table = table[list(columns)].rename(columns=columns if isinstance(columns, Mapping) else {})
    if digits is None:
        return table
    check_integer("digits", digits, minimum=0)
    form = f"z.{digits}f"
    return table.map(lambda c: _written(c, form) if isinstance(c, float | np.floating) else c)


def save_table(
    table: pd.DataFrame,
    path: str | os.PathLike[str],
    caption: str = "",
    *,
    columns: Columns = None,
    digits: int | None = None,
) -> None:
    """As a report would: Markdown and LaTeX, or only the one that `path` ends in.

    `columns` lists those to keep, or maps them to their headings. `digits` rounds numbers.
    """
    target = Path(path)
    only = target.suffix if target.suffix in (".md", ".tex") else ""
    stem = target.stem if only else target.name
    files = table_files(stem, for_reading(table, columns, digits), caption)
    write_beside(target, {name: text for name, text in files.items() if name.endswith(only)})


def write_beside(target: Path, files: Mapping[str, bytes]) -> None:
    for name, content in files.items():
        with atomically(target.with_name(Path(name).name)) as scratch:
            scratch.write_bytes(content)


def table_files(name: str, table: pd.DataFrame, caption: str) -> dict[str, bytes]:
    return {
        f"tables/{name}.md": to_markdown(table, caption).encode(),
        f"tables/{name}.tex": to_latex(table, caption).encode(),
    }


def as_shown(cell: Any) -> Any:
    """A function, such as a user's rule, goes by its name."""
    return part_name(cell) if callable(cell) else cell


def _cells(table: pd.DataFrame) -> list[list[str]]:
    rows = [table.columns, *table.to_numpy(object)]
    return [[str(as_shown(cell)) for cell in row] for row in rows]


def to_markdown(table: pd.DataFrame, caption: str) -> str:
    header, *rows = [" | ".join(map(for_markdown, row)) for row in _cells(table)]
    lines = [header, " | ".join(["---"] * table.shape[1]), *rows]
    return "".join(f"| {line} |\n" for line in lines) + f"\n{for_markdown(caption)}\n"


def from_markdown(text: str) -> pd.DataFrame:
    """The cells that `to_markdown` wrote."""
    lines = [line[1:] for line in text.splitlines() if line.startswith("|")]
    cells = [re.findall(r"((?:\\.|[^|\\])*)\|", line) for line in lines]
    rows = [[unescape(re.sub(r"\\(.)", r"\1", cell.strip())) for cell in row] for row in cells]
    if len(rows) < 2 or len(set(map(len, rows))) > 1:
        raise InputError("It is not a Markdown table.")
    return pd.DataFrame(rows[2:], columns=rows[0])


def to_latex(table: pd.DataFrame, caption: str) -> str:
    """A booktabs table. A wide one wraps its cells, to fit the line."""
    cells = _cells(table)
    header, *rows = [" & ".join(map(for_latex, row)) + r" \\" for row in cells]
    lengths = np.char.str_len(cells)
    words = [[max(map(len, cell.split() or [""])) for cell in row] for row in cells]
    shares = np.maximum(lengths[1:].max(axis=0, initial=0), lengths[0] / 2).clip(8, _WIDEST)
    shares = np.maximum(shares, np.max(words, axis=0) + 2)  # a word cannot wrap
    wrapped = r">{\raggedright\arraybackslash}p{\dimexpr %.3f\linewidth-2\tabcolsep}"
    columns = [wrapped % share for share in 0.999 * shares / shares.sum()]
    lines = [
        f"% Needs the packages booktabs and array. {for_latex(caption)}",
        r"\begin{tabular}{%s}"
        % ("".join(columns) if lengths.max(axis=0).sum() > 60 else "l" * len(columns)),
        *[r"\toprule", header, r"\midrule", *rows, r"\bottomrule"],
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"


def to_html(table: pd.DataFrame) -> str:
    table = table.map(as_shown).rename(columns=as_shown)
    with pd.option_context("display.max_colwidth", None):
        return str(table.to_html(index=False, border=0, classes="tex2jax_ignore mathjax_ignore"))


def to_csv(table: pd.DataFrame) -> bytes:
    cells = table.copy(deep=False)
    for place, kind in enumerate(table.dtypes):
        if not pd.api.types.is_numeric_dtype(kind):  # a million numbers need no look
            cells.isetitem(place, table.iloc[:, place].map(as_shown).map(for_spreadsheet))
    return str(cells.to_csv(index=False, lineterminator="\n")).encode()
