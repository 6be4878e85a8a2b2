"""Every figure and table, redrawn from saved results, and one page that holds them all."""

import base64
from collections.abc import Iterator
from functools import cached_property
from html import escape
from typing import Any

import pandas as pd

from bowlab.core.errors import InputError, warn
from bowlab.core.shipped import DATA
from bowlab.study import claims, figures, tables
from bowlab.study.published import title
from bowlab.study.saved import Folder, SavedRun, find_runs
from bowlab.study.style import Look, figure_files
from bowlab.study.typesetting import readable_verdicts, table_files, to_html, verdicts_caption

QUESTIONS = {
    "ensemble_fusion": "Do several codebooks beat one?",
    "score_correlation": "How alike are the members?",
    "cross_dataset": "Does a dictionary work on another collection?",
    "class_count": "How many classes must a dictionary have seen?",
    "codebook_diversity": "What makes an ensemble worth having?",
    "dictionary_transfer": "When does a dictionary fail to travel?",
    "encodings": "How far do visual words go?",
}
_VERDICTS = (
    "A claim is supported if its whole 95% interval agrees with it, not supported if none of it "
    "does, and otherwise inconclusive. Intervals hold for these images only, and are not corrected "
    "for the number of claims. Differences are in percentage points; ≈ means within one point."
)
_CSS = """
body { font: 15px/1.5 system-ui, sans-serif; max-width: 68em; margin: 2em auto; padding: 0 1em }
table { border-collapse: collapse; font-size: 13px; display: block; overflow-x: auto }
th, td { text-align: left; padding: .2em .7em; border-bottom: 1px solid #ddd }
td:nth-last-child(2) { white-space: nowrap }
figure { margin: 1.5em 0 } figcaption { color: #444; font-size: 13px; max-width: 60em }
img { max-width: 100% } h2 { margin-top: 2em } summary { cursor: pointer }
"""


class Report:
    """Saved results, redrawn. It reads no image, and trains nothing.

    Parameters
    ----------
    results : the `out` folder of a run, or one result folder in it. None is the published run.
    look : the width, font, colours and display names.

    Examples
    --------
    >>> "supported" in set(Report().claims.verdict)
    True
    """

    def __init__(self, results: Folder | None = None, look: Look | None = None) -> None:
        self._look = look or Look()
        runs = find_runs(DATA / "results" if results is None else results, "*")
        runs = [run for run in runs if any(self._drawable(run))]
        current = {run.folder.name for run in runs}
        moved = (run for run in runs if run.folder.suffix[1:].isdecimal())  # by a later run
        if older := [run for run in moved if run.folder.stem == run.record["notebook"] in current]:
            warn(f"Earlier runs are left out: {', '.join(run.folder.name for run in older)}.")
        order = {name: place for place, name in enumerate(QUESTIONS)}
        self._runs = [run for run in runs if run not in older]
        self._runs.sort(key=lambda run: order.get(run.record["notebook"], len(order)))
        if not self._runs:
            raise InputError(f"Nothing in {results} can be redrawn without its images.")

    @staticmethod
    def _drawable(run: SavedRun) -> Iterator[tuple[str, str, Any]]:
        """A figure or table is saved under the name of the function that makes it."""
        for key in run.record["captions"]:
            kind, name = key.split("/", 1)
            if name in (module := figures if kind == "figures" else tables).__all__:
                yield kind, name, getattr(module, name)

    @cached_property
    def _verdicts(self) -> dict[str, pd.DataFrame]:
        judged = {
            run.folder.name: run.make(getattr(claims, run.record["notebook"]))
            for run in self._runs
            if run.record["notebook"] in claims.__all__
        }
        return {name: table for name, table in judged.items() if len(table)}

    @property
    def claims(self) -> pd.DataFrame:
        """Every claim, with the published value, our estimate and interval, and the verdict."""
        if not self._verdicts:
            return pd.DataFrame(columns=["folder", *claims.COLUMNS])
        return pd.concat(self._verdicts, names=["folder"]).reset_index(0).reset_index(drop=True)

    @property
    def methods(self) -> str:
        """A paragraph on how the results were made, from the runs' records."""
        sentences, datasets, software = [], [], []
        for run in self._runs:
            record = run.record
            settings = ", ".join(
                f"{name} = {value}" for name, value in record["parameters"].items()
            )
            sentences.append(f"{run.folder.name} ran on {record['finished'][:10]} with {settings}.")
            software.append(", ".join(f"{name} {v}" for name, v in record["versions"].items()))
            for name, facts in record["datasets"].items():
                size = f"{facts['images']:,} images, {facts['classes']} classes"
                datasets.append(f"{title(name)} ({size}; fingerprint {facts['fingerprint']})")
        opening = "Images were described by dense SIFT, encoded as bags of visual words and "
        opening += f"classified by SVMs. The datasets were {', '.join(dict.fromkeys(datasets))}."
        closing = f"The software was {'; and '.join(dict.fromkeys(software))}."
        return self._look.name(" ".join([opening, *sentences, closing]))

    @cached_property
    def files(self) -> dict[str, bytes]:
        """``index.html``, ``figures/`` as PDF, SVG and PNG, ``tables/`` as LaTeX and Markdown."""
        files: dict[str, bytes] = {}
        body = ["<h1>Visual codebooks: results</h1>"]
        if self._verdicts:
            body.append(f"<h2>Claims</h2><p>{_VERDICTS}</p>")
        for folder, verdicts in self._verdicts.items():
            body.append(f"<h3>{escape(QUESTIONS.get(folder, folder))}</h3>")
            table, caption = readable_verdicts(verdicts), verdicts_caption(verdicts)
            body.append(self._table(f"{folder}_verdicts", table, caption, files))
        for run in self._runs:
            body.append(f"<h2>{escape(QUESTIONS.get(run.folder.name, run.folder.name))}</h2>")
            body += self._section(run, files)
        body.append(f"<h2>Methods</h2><p>{escape(self.methods)}</p>")
        head = '<!doctype html><html lang="en"><meta charset="utf-8"><title>bowlab report</title>'
        head += f'<meta name="viewport" content="width=device-width"><style>{_CSS}</style>'
        return files | {"index.html": "\n".join([head, *body]).encode()}

    def _section(self, run: SavedRun, files: dict[str, bytes]) -> Iterator[str]:
        prefix = "" if run.folder.name == run.record["notebook"] else f"{run.folder.name}_"
        for kind, name, make in sorted(self._drawable(run), key=lambda item: item[0]):
            caption = run.record["captions"][f"{kind}/{name}"]
            if kind == "tables":
                table = self._table(prefix + name, run.make(make), caption, files)
                yield f"<details><summary>Table: {escape(name)}</summary>{table}</details>"
                continue
            figure, text = run.make(make, self._look), escape(self._look.name(caption))
            files |= figure_files(prefix + name, figure, self._look)
            picture = base64.b64encode(files[f"figures/{prefix}{name}.png"]).decode()
            image = f'<img width="{120 * figure.get_figwidth():.0f}" alt="{escape(name)}"'
            image += f' src="data:image/png;base64,{picture}">'
            yield f"<figure>{image}<figcaption>{text}</figcaption></figure>"

    def _table(self, name: str, table: pd.DataFrame, caption: str, files: dict[str, bytes]) -> str:
        table, caption = table.map(self._look.name), self._look.name(caption)
        files |= table_files(name, table, caption)
        return f"<figure>{to_html(table)}<figcaption>{escape(caption)}</figcaption></figure>"
