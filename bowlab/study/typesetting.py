"""A table of text as Markdown, LaTeX, HTML or CSV. Whatever is in its cells stays text."""

import numpy as np
import pandas as pd

from bowlab.core.text import for_latex, for_markdown, for_spreadsheet

_WIDEST = 26  # characters; a longer LaTeX column wraps


def readable_verdicts(verdicts: pd.DataFrame) -> pd.DataFrame:
    def estimate(row: pd.Series) -> str:
        form = "+.2f"
        if row.quantity.startswith(("correlation", "ratio")):
            form = ".3f" if row.quantity.startswith("correlation") else ".2f"
        ends = "no interval" if np.isnan(row.low) else f"{row.low:{form}} to {row.high:{form}}"
        return f"{row.estimate:{form}} ({ends})".replace("-", "−")

    table = verdicts[["dataset", "claim", "quantity"]].copy()
    if verdicts.published.notna().any():
        known = ("" if np.isnan(value) else f"{value:+.2f}" for value in verdicts.published)
        table["published"] = [text.replace("-", "−") for text in known]
    table["ours (95% interval)"] = [estimate(row) for _, row in verdicts.iterrows()]
    return table.assign(verdict=verdicts.verdict)


def verdicts_caption(verdicts: pd.DataFrame) -> str:
    return (
        f"Intervals are over {verdicts.varies.iloc[0]}, and hold for these images only. "
        "Differences are in percentage points, and ≈ means within one point."
    )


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


def to_latex(table: pd.DataFrame, caption: str) -> str:
    """A booktabs table. A wide one wraps its cells, to fit the line."""
    cells = _cells(table)
    header, *rows = [" & ".join(map(for_latex, row)) + r" \\" for row in cells]
    lengths = np.char.str_len(cells)
    shares = np.maximum(lengths[1:].max(axis=0, initial=0), lengths[0] / 2).clip(8, _WIDEST)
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
