"""A table of text as Markdown, LaTeX, HTML or CSV. Whatever is in its cells stays text."""

import os
import re
from collections.abc import Mapping, Sequence
from html import unescape
from pathlib import Path

import numpy as np
import pandas as pd

from bowlab.core.errors import InputError, check_integer, suggestion
from bowlab.core.files import atomically
from bowlab.core.text import for_latex, for_markdown, for_spreadsheet

Columns = Sequence[str] | Mapping[str, str] | None
OURS = "ours (95% interval)"
_WIDEST = 26  # characters; a longer LaTeX column wraps


def readable_verdicts(verdicts: pd.DataFrame) -> pd.DataFrame:
    table = verdicts[[name for name in ("dataset", "claim", "quantity") if verdicts[name].any()]]
    if verdicts.published.notna().any():
        known = ("" if np.isnan(value) else f"{value:+.2f}" for value in verdicts.published)
        table = table.assign(published=[text.replace("-", "−") for text in known])
    rows = [row for _, row in verdicts.iterrows()]
    table = table.assign(**{OURS: [_estimate(row) for row in rows]}, verdict=verdicts.verdict)
    remarks = [_remarks(row) for row in rows] if "primary" in verdicts else []
    return table.assign(remarks=remarks) if any(remarks) else table


def _number(row: pd.Series, column: str) -> str:
    form = "+.2f"
    if row.quantity.startswith(("correlation", "ratio")):
        form = ".3f" if row.quantity.startswith("correlation") else ".2f"
    if 0 < row[["estimate", "low", "high"]].abs().max() < 0.05:  # two decimals would hide it
        form = "+.2g"
    return f"{row[column]:{form}}".replace("-", "−")


def _estimate(row: pd.Series) -> str:
    ends = (
        "no interval" if np.isnan(row.low) else f"{_number(row, 'low')} to {_number(row, 'high')}"
    )
    return f"{_number(row, 'estimate')} ({ends})"


def _remarks(row: pd.Series) -> str:
    remarks = ["primary"] if row.primary else []
    if pd.notna(row.p_holm):
        remarks.append("Holm p < 0.001" if row.p_holm < 0.001 else f"Holm p = {row.p_holm:.3f}")
    if pd.notna(row.bound):
        limit = "at most" if row.bound >= row.estimate else "no lower than"
        remarks.append(f"{limit} {_number(row, 'bound')}")
    if pd.notna(row.excludes_published):
        remarks.append(
            f"{'excludes' if row.excludes_published else 'includes'} the published value"
        )
    return "; ".join(filter(None, [*remarks, row.note]))


def verdicts_caption(verdicts: pd.DataFrame) -> str:
    first = verdicts.iloc[0]
    caption = f"Intervals are over {first.varies}, and hold for these images only."
    if (unit := first.get("unit", "points")) == "points":  # version 1 knew no other
        alike = ", and ≈ means within one point" * bool(verdicts.claim.str.contains("≈").any())
        caption += f" Differences are in percentage points{alike}."
    elif unit:
        caption += f" Differences are in {unit}."
    if adjusted := verdicts.p_holm.count() if "p_holm" in verdicts else 0:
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

    def rounded(cell: object) -> object:
        if not isinstance(cell, float | np.floating):
            return cell
        return "" if np.isnan(cell) else f"{cell:z.{digits}f}".replace("-", "−")

    return table.map(rounded)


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


def _cells(table: pd.DataFrame) -> list[list[str]]:
    return [[str(cell) for cell in row] for row in [table.columns, *table.to_numpy(object)]]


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
    with pd.option_context("display.max_colwidth", None):
        return str(table.to_html(index=False, border=0, classes="tex2jax_ignore mathjax_ignore"))


def to_csv(table: pd.DataFrame) -> bytes:
    return str(table.map(for_spreadsheet).to_csv(index=False, lineterminator="\n")).encode()
