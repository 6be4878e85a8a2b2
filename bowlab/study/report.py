"""What was saved, as one page, and as figures and tables that suit a column."""

import os
from collections.abc import Callable, Iterable, Iterator, Mapping
from functools import cached_property
from pathlib import Path
from typing import Any

import pandas as pd

from bowlab.core.errors import InputError, warn
from bowlab.core.shipped import DATA
from bowlab.study import page
from bowlab.study.judging import COLUMNS, REMARKS, judge_together
from bowlab.study.published import title
from bowlab.study.saved import Folder, find_runs
from bowlab.study.sections import Section, sections_of
from bowlab.study.style import Look, figure_files, styled
from bowlab.study.typesetting import (
    from_markdown,
    readable_verdicts,
    table_files,
    to_csv,
    verdicts_caption,
)

Functions = Mapping[str, Callable[..., Any]] | None
_SUFFIXES = {"figures": ("pdf", "svg", "png"), "tables": ("md", "tex")}


class Report:
    """Saved verdicts, figures and tables. It reads no image, and trains nothing.

    Runs that differ only in their seed are pooled, and others are kept apart. To pool a figure or
    to give it another look, a report must draw it again. It can if one of our experiments drew it,
    or if you pass the function. Otherwise it shows the saved file, and says so.

    Parameters
    ----------
    results : a folder with any number of runs below it, or several. None is the published run.
    look : the size, font, colours and display names.
    figures : by a figure's name, your own ``draw(results, look)``.
    tables, claims : by a table's or a notebook's name, your own function of the results.

    Examples
    --------
    >>> "supported" in set(Report().claims.verdict)
    True
    """

    def __init__(
        self,
        results: Folder | Iterable[Folder] | None = None,
        look: Look | None = None,
        *,
        figures: Functions = None,
        tables: Functions = None,
        claims: Functions = None,
    ) -> None:
        self._look = look or Look()
        given = DATA / "results" if results is None else results
        roots = [given] if isinstance(given, str | os.PathLike) else list(given)
        self._sections = sections_of(find_runs(roots), [Path(root).expanduser() for root in roots])
        if not self._sections:
            raise InputError(f"{results} holds only reports. Give the folder of the runs.")
        drawing = {name: styled(draw) for name, draw in (figures or {}).items()}
        self._passed = {"figures": drawing, "tables": tables or {}, "claims": claims or {}}

    @cached_property
    def _verdicts(self) -> dict[Section, list[tuple[Section, pd.DataFrame]]]:
        return {section: list(self._judge(section)) for section in self._sections}

    def _judge(self, section: Section) -> Iterator[tuple[Section, pd.DataFrame]]:
        (run, *others), key = section.runs, "tables/verdicts"
        maker, is_saved = section.maker(key, self._passed), run.read("verdicts.csv") is not None
        if maker and (others or not is_saved or run.record["notebook"] in self._passed["claims"]):
            found = [(section, section.make(key, maker))]
        else:
            saved = [run.table("verdicts") for run in section.runs if is_saved]
            pooled = judge_together(saved) if len(saved) > 1 and len(saved[0]) else None
            apart = list(zip(section.apart(), saved, strict=False))
            found = apart if pooled is None else [(section, pooled)]
        for part, table in found:
            if lacking := {*COLUMNS, "varies"} - set(table):
                raise InputError(
                    f"{run.folder}'s verdicts lack {', '.join(sorted(lacking))}. Make them with "
                    "judge. Run its notebook again."
                )
            if len(table):
                yield part, table

    @property
    def claims(self) -> pd.DataFrame:
        """Every claim, with the published value, our estimate and interval, and the verdict."""
        columns = ["folder", *COLUMNS, "varies", *REMARKS]  # version 1 had no remarks
        found = [t.assign(folder=s.name) for parts in self._verdicts.values() for s, t in parts]
        return pd.concat(found or [pd.DataFrame()], ignore_index=True).reindex(columns=columns)

    @property
    def methods(self) -> str:
        """A paragraph on how the results were made, from the runs' records."""
        sentences, datasets, software = [], [], []
        for part in (part for section in self._sections for part in section.apart()):
            record = part.runs[0].record
            settings = ", ".join(f"{n} = {value}" for n, value in record["parameters"].items())
            sentences.append(f"{part.name} ran on {record['finished'][:10]} with {settings}.")
            software.append(", ".join(f"{name} {v}" for name, v in record["versions"].items()))
            for name, facts in record["datasets"].items():
                size = f"{facts['images']:,} images, {facts['classes']} classes"
                datasets.append(f"{title(name)} ({size}; fingerprint {facts['fingerprint']})")
        opening = [f"The datasets were {', '.join(dict.fromkeys(datasets))}."] if datasets else []
        closing = f"The software was {'; and '.join(dict.fromkeys(software))}."
        return self._look.name(" ".join([*opening, *sentences, closing]))

    @cached_property
    def files(self) -> dict[str, bytes]:
        """``index.html``, ``figures/`` (PDF, SVG, PNG) and ``tables/`` (LaTeX, Markdown, CSV)."""
        files: dict[str, bytes] = {}
        chapters = []
        for section in self._sections:
            items = [*self._items(section, "figures", files)]
            answers: list[Any] = []
            for part, verdicts in self._verdicts[section]:
                caption = self._caption(part, section, verdicts_caption(verdicts))
                readable = readable_verdicts(verdicts)
                item = self._table(f"{part.name}_verdicts", readable, caption)
                files |= item.files
                named = readable.map(self._look.name)  # the page finds the columns by their names
                items.append(item._replace(kind="verdicts", table=named))
                is_first = ~verdicts.duplicated(["claim", "dataset"])
                answers += named[verdicts.get("primary", is_first)].to_dict("records")
            items += self._items(section, "tables", files)
            chapters.append(page.Chapter(self._look.name(section.heading), answers, items))
        return files | {"index.html": page.html(chapters, self.methods).encode()}

    def _items(self, section: Section, kind: str, files: dict[str, bytes]) -> Iterator[page.Item]:
        for name in section.runs[0].names(kind):
            if (key := f"{kind}/{name}") == "tables/verdicts":
                continue
            maker = section.maker(key, self._passed)
            for part in [section] if maker else section.apart():
                is_own = part.name == part.runs[0].record["notebook"]
                is_free = f"{key}.{_SUFFIXES[kind][0]}" not in files
                stem = name if is_own and is_free else f"{part.name}_{name}"
                caption = self._caption(part, section, part.runs[0].record["captions"][key])
                if item := self._item(part, key, stem, caption, maker):
                    files |= item.files
                    yield item

    def _item(
        self, section: Section, key: str, stem: str, caption: str, maker: Any
    ) -> page.Item | None:
        (run, *others), (kind, _, name) = section.runs, key.partition("/")
        found = {suffix: run.read(f"{key}.{suffix}") for suffix in _SUFFIXES[kind]}
        saved = {f"{kind}/{stem}.{end}": content for end, content in found.items() if content}
        is_whole, restyled = len(saved) == len(found), kind == "figures" and self._look != Look()
        if maker and (others or restyled or not is_whole or name in self._passed[kind]):
            if kind == "tables":
                return self._table(stem, section.make(key, maker), caption)
            made = figure_files(stem, section.make(key, maker, self._look), self._look)
            return page.Item(kind, stem, caption, made)
        if not is_whole:
            warn(f"{run.folder / key} is left out: its files are gone, and it cannot be redrawn.")
            return None
        if kind == "tables":
            item = self._table(stem, from_markdown(saved[f"tables/{stem}.md"].decode()), caption)
            return item if self._look.names else item._replace(files={**item.files, **saved})
        if restyled:
            warn(f"{run.folder / key} keeps its saved look. To redraw it, use Report(figures=...).")
            caption += " (Shown as it was saved.)"
        return page.Item(kind, stem, caption, saved)

    def _table(self, name: str, table: pd.DataFrame, caption: str) -> page.Item:
        table = table.map(self._look.name).rename(columns=self._look.name)
        files = table_files(name, table, caption) | {f"tables/{name}.csv": to_csv(table)}
        return page.Item("tables", name, caption, files, table)

    def _caption(self, part: Section, section: Section, caption: str) -> str:
        if len(part.runs) > 1:
            caption = f"The repeats of seeds {part.seeds} are pooled. For each seed: {caption}"
        elif len(section.runs) > 1:
            caption = f"Seed {part.seeds} alone, as it was saved. {caption}"
        return self._look.name(caption)
