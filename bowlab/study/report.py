"""What was saved, as one page, and as figures and tables that suit a column."""

import base64
import importlib
import inspect
import os
import re
from collections.abc import Callable, Collection, Iterable, Iterator, Mapping
from dataclasses import dataclass, field, replace
from functools import cached_property
from importlib.resources import files as resources
from pathlib import Path
from typing import TypeVar

import jinja2
import pandas as pd
import yaml
from matplotlib.figure import Figure

from bowlab.core.errors import InputError, check_choice, warn
from bowlab.core.parts import imported, part_name
from bowlab.core.shipped import RESULTS
from bowlab.study import typesetting
from bowlab.study.folders import write_folder
from bowlab.study.judging import COLUMNS, REMARKS, UNITLESS, judge_together
from bowlab.study.origins import GENERAL_FIGURES
from bowlab.study.pools import Pool, find_pools
from bowlab.study.published import title
from bowlab.study.saved import NAME_COLUMNS, Folder
from bowlab.study.shrinking import shrunk
from bowlab.study.style import DPI, Look, figure_files, pixels_across, styled

Made = TypeVar("Made")
Maker = Callable[..., Figure | pd.DataFrame]  # a function of results
Makers = Mapping[str, Maker | str] | None
_SUFFIXES = {"figures": ("pdf", "svg", "png"), "tables": ("md", "tex")}
_VERDICTS = "tables/verdicts"
_TEMPLATES = jinja2.Environment(
    loader=jinja2.PackageLoader("bowlab.study"),
    autoescape=jinja2.select_autoescape(),
    extensions=["jinja2.ext.do"],
    trim_blocks=True,
    lstrip_blocks=True,
)
_TEMPLATES.filters |= {"base64": lambda data: base64.b64encode(data).decode(), "dataset": title}
_TEMPLATES.globals |= {
    "number": typesetting.number,
    "pixels_across": pixels_across,
    "unitless": UNITLESS,
}


@dataclass(frozen=True)
class _Item:
    """A figure or a table of the page."""

    pool: Pool  # under whose heading it stands
    key: str  # as it was saved, such as "figures/curve"
    name: str  # of its files in the report
    title: str
    caption: str
    files: dict[str, bytes] = field(default_factory=dict)
    table: pd.DataFrame | None = None


@dataclass(frozen=True)
class _Judged:
    """A table of verdicts on a pool, or on one seed of a pool whose claims cannot be joined."""

    pool: Pool
    part: Pool
    verdicts: pd.DataFrame


class Report:
    """Saved verdicts, figures and tables. It reads no image, and trains nothing.

    Runs that differ only in their seed are pooled, and others are kept apart. To pool a figure or
    to give it another look, a report must draw it again. It can if one of bowlab's functions drew
    the figure from a table, or if you pass the function. Otherwise it shows the saved file, scaled
    down if that is wider than the look, and says so.

    Parameters
    ----------
    results : path-like, or iterable of them, optional
        A folder with any number of runs below it, or several. None is our own full run.
    look : Look, optional
        The size, font, colours and display names.
    figures : mapping, optional
        By a figure's name, your own ``draw(results, look)``, or its ``"module:function"``.
    tables : mapping, optional
        By a table's name, your own function from the results to that table.
    claims : mapping, optional
        By a notebook's name, your own function from the results to a table from `judge`.

    Examples
    --------
    >>> "supported" in set(Report().claims.verdict)
    True
    """

    _HOW_TO_PASS = 'figures={{"{name}": "module:function"}}'

    def __init__(
        self,
        results: Folder | Iterable[Folder] | None = None,
        look: Look | None = None,
        *,
        figures: Makers = None,
        tables: Makers = None,
        claims: Makers = None,
    ) -> None:
        given = RESULTS if results is None else results
        roots = [given] if isinstance(given, str | os.PathLike) else list(given)
        # A pool is one saved run, or several runs of a notebook that differ only in their seed.
        self._pools = find_pools([Path(root).expanduser() for root in roots])
        if not self._pools:
            raise InputError(f"{results} holds only reports. Give the folder of the runs.")
        self._look = look or Look()
        self._in_words: dict[str, str] = {}
        if results is None:  # these sentences are true of our full run, and of no other
            self._in_words = yaml.safe_load((RESULTS / "answers.yaml").read_bytes())
        self._passed: dict[str, Maker] = {}
        for kind, makers in {"figures": figures, "tables": tables, "claims": claims}.items():
            for name, maker in (makers or {}).items():
                check_choice(f"A name in {kind}", name, self._saved_names(kind))
                self._passed[f"{kind}/{name}"] = (
                    imported(maker) if isinstance(maker, str) else maker
                )

    @property
    def claims(self) -> pd.DataFrame:
        """Every comparison, with its estimate, interval and verdict, and any published value."""
        tables = [judged.verdicts.assign(folder=judged.part.name) for judged in self._judged]
        columns = ["folder", *COLUMNS, "varies", *REMARKS, "over_images"]
        return pd.concat(tables or [pd.DataFrame()], ignore_index=True).reindex(columns=columns)

    @property
    def answers(self) -> str:
        """As HTML, a sentence for the comparison that decides each claim on each dataset."""
        return f'<div class="tex2jax_ignore mathjax_ignore">{self._render("answers.html")}</div>'

    @property
    def methods(self) -> str:
        """How the results were made, as a paragraph for each pool of runs."""
        paragraphs = self._render("methods.txt").split("\n\n")
        return "\n\n".join(" ".join(text.split()) for text in paragraphs if text.strip())

    @cached_property
    def files(self) -> dict[str, bytes]:
        """``index.html``, ``figures/`` (PDF, SVG, PNG) and ``tables/`` (LaTeX, Markdown, CSV)."""
        files: dict[str, bytes] = {}
        items = []
        for pool in self._pools:
            for item in self._items(pool, taken=files):
                items.append(item)
                files |= item.files
        page = self._render("report.html", items=items, methods=self.methods)
        return files | {"index.html": page.encode()}

    def save(self, out: Folder = "results") -> Path:
        """Write `files`, and `claims` as ``results.csv``. An earlier, different report moves aside.

        Parameters
        ----------
        out : path-like
            The folder to save under.

        Returns
        -------
        Path
            The report's own folder, ``out/report``.
        """
        files = self.files | {"results.csv": typesetting.to_csv(self.claims)}
        return write_folder(files, Path(out).expanduser() / "report")

    def _saved_names(self, kind: str) -> list[str]:
        """The names of all the saved "figures", "tables" or "claims"."""
        records = [pool.record for pool in self._pools]
        keys = [key for record in records for key in record["captions"]]
        keys += [f"claims/{record['notebook']}" for record in records]
        of_this_kind = [key for key in dict.fromkeys(keys) if key.startswith(f"{kind}/")]
        return [key.partition("/")[2] for key in of_this_kind]

    @cached_property
    def _judged(self) -> list[_Judged]:
        """Every table of verdicts that is not empty. One that lacks a column is refused."""
        found = [judged for pool in self._pools for judged in self._judge(pool)]
        for judged in found:
            if lacking := {*COLUMNS, *REMARKS, "varies", "unit"} - set(judged.verdicts):
                raise InputError(
                    f"The verdicts of {judged.pool.runs[0].folder} lack the columns "
                    f"{', '.join(sorted(lacking))}. Make them with judge. Run its notebook again."
                )
        return [judged for judged in found if len(judged.verdicts)]

    def _judge(self, pool: Pool) -> list[_Judged]:
        """The saved verdicts, or new ones if a function was passed or there are seeds to pool."""
        passed = self._passed.get(f"claims/{pool.record['notebook']}")
        maker = passed or _our_maker(pool, _VERDICTS)
        is_saved = pool.runs[0].read("verdicts.csv") is not None
        if maker and (passed or len(pool.runs) > 1 or not is_saved):
            return [_Judged(pool, pool, self._remake(pool, _VERDICTS, maker))]
        if not is_saved:
            return []
        saved = [run.table("verdicts") for run in pool.runs]
        together = judge_together(saved) if len(saved) > 1 and len(saved[0]) else None
        if together is not None:
            return [_Judged(pool, pool, together)]
        return [_Judged(pool, *pair) for pair in zip(pool.apart(), saved, strict=True)]

    def _render(self, template: str, **more: object) -> str:
        """Fill one of the templates with the runs, the look and the answers."""
        answers = [answer for judged in self._judged for answer in self._answers_of(judged)]
        return _TEMPLATES.get_template(template).render(
            pools=self._pools, look=self._look, answers=answers, in_words=self._in_words, **more
        )

    def _answers_of(self, judged: _Judged) -> Iterator[dict[str, object]]:
        """The primary comparison of each claim and dataset, and any that our own answer quotes."""
        primary_first = judged.verdicts.sort_values("primary", ascending=False, kind="stable")
        is_deciding = ~primary_first.duplicated(["claim", "dataset"]).sort_index()
        our_answer = self._in_words.get(judged.pool.record["notebook"], "")
        seeds = None if judged.part is judged.pool else judged.part.seeds
        for row, decides in zip(
            typesetting.verdict_rows(judged.verdicts), is_deciding, strict=True
        ):
            if decides or typesetting.estimate_with_interval(row) in our_answer:
                yield {**row, "pool": judged.pool, "seeds": seeds}

    def _items(self, pool: Pool, taken: Collection[str]) -> Iterator[_Item]:
        """The pool's figures and tables, under names whose files are not `taken` yet."""
        for key in pool.record["captions"]:
            if key != _VERDICTS:
                yield from self._items_of_key(pool, key, taken)
        for judged in self._judged:
            if judged.pool is pool:
                caption = typesetting.verdicts_caption(judged.verdicts)
                item = _Item(
                    pool,
                    _VERDICTS,
                    name=f"{judged.part.name}_verdicts",
                    title="Every comparison, and its verdict",
                    caption=_with_seeds(pool, judged.part, caption),
                )
                yield self._with_table(item, typesetting.readable_verdicts(judged.verdicts))

    def _items_of_key(self, pool: Pool, key: str, taken: Collection[str]) -> Iterator[_Item]:
        """One item for the whole pool if it can be made again, or else one for each seed."""
        kind, _, name = key.partition("/")
        maker = self._passed.get(key) or _our_maker(pool, key)
        for part in [pool] if maker else pool.apart():
            is_ambiguous = part.name != part.record["notebook"]
            is_taken = f"{key}.{_SUFFIXES[kind][0]}" in taken
            caption = self._look.name(part.record["captions"][key])
            item = _Item(
                pool,
                key,
                name=f"{part.name}_{name}" if is_ambiguous or is_taken else name,
                title=_summary(maker),
                caption=_with_seeds(pool, part, caption),
            )
            saved = _saved_files(item, part)
            is_restyled = kind == "figures" and self._look != Look()
            needs_remaking = len(part.runs) > 1 or is_restyled or not saved or key in self._passed
            if maker and needs_remaking:
                yield self._remade(item, part, maker)
            elif not saved:
                path = part.runs[0].folder / key
                warn(f"{path} is left out: its files are gone, and it cannot be redrawn.")
            elif kind == "tables":
                yield self._saved_table(item, saved)
            else:
                yield self._saved_figure(replace(item, files=saved), part)

    def _remade(self, item: _Item, part: Pool, maker: Maker) -> _Item:
        """A figure or table of the page, made again by `maker` from the runs in `part`."""
        if item.key.startswith("tables/"):
            return self._with_table(item, self._remake(part, item.key, maker))
        figure = self._remake(part, item.key, styled(maker), self._look)
        return replace(item, files=figure_files(item.name, figure, self._look))

    def _remake(self, pool: Pool, key: str, maker: Callable[..., Made], *look: Look) -> Made:
        """Call `maker` on the saved rows that the figure or table `key` was first made from."""
        source = self._source_of(pool, key)
        try:
            return maker(pool.rows(source), *look)
        except (KeyError, AttributeError) as error:  # as pandas reports a missing column or row
            raise InputError(
                f"{pool.runs[0].folder / source}.csv lacks a part that {part_name(maker)} needs "
                f"({error}). Run its notebook again."
            ) from error

    def _source_of(self, pool: Pool, key: str) -> str:
        """The rows that it was made from; else those kept under its name; else the results."""
        # The rows behind a general figure are in our own form, which a user's function cannot know.
        is_ours_only = pool.record["made_by"].get(key) in GENERAL_FIGURES and key in self._passed
        if key in pool.record["made_from"] and not is_ours_only:
            return pool.record["made_from"][key]
        name = key.partition("/")[2]
        return name if key != _VERDICTS and pool.runs[0].read(f"{name}.csv") else "results"

    def _saved_table(self, item: _Item, saved: dict[str, bytes]) -> _Item:
        """A table of the page, read from its saved files, with any display names put in."""
        table = typesetting.from_markdown(saved[f"tables/{item.name}.md"].decode())
        item = self._with_table(item, table)
        return item if self._look.names else replace(item, files=item.files | saved)

    def _saved_figure(self, item: _Item, part: Pool) -> _Item:
        """A figure that cannot be redrawn takes nothing from another look but its width."""
        if self._look == Look():
            return item
        saved_width = pixels_across(item.files[f"figures/{item.name}.png"]) / DPI
        factor = self._look.width / saved_width
        smaller = shrunk(item.files, factor) if factor < 1 else None
        scaling = f", scaled to {factor:.0%}" if smaller else ""
        how = self._HOW_TO_PASS.format(name=item.key.partition("/")[2])
        warn(
            f"{part.runs[0].folder / item.key} keeps its saved look{scaling}. To redraw it, name "
            f"your function draw(results, look) with {how}."
        )
        caption = f"{item.caption} (Shown as it was saved{scaling}.)"
        return replace(item, caption=caption, files=smaller or item.files)

    def _with_table(self, item: _Item, table: pd.DataFrame) -> _Item:
        """An item of the page, with this table and its files in Markdown, LaTeX and CSV."""
        table = _with_display_names(table, self._look)
        files = typesetting.table_files(item.name, table, item.caption)
        files[f"tables/{item.name}.csv"] = typesetting.to_csv(table)
        return replace(item, files=files, table=table)


def _saved_files(item: _Item, part: Pool) -> dict[str, bytes]:
    """The item's saved files, by their paths in the report; none if any of them is gone."""
    kind = item.key.partition("/")[0]
    files = {}
    for suffix in _SUFFIXES[kind]:
        content = part.runs[0].read(f"{item.key}.{suffix}")
        if not content:
            return {}
        files[f"{kind}/{item.name}.{suffix}"] = content
    return files


def _our_maker(pool: Pool, key: str) -> Maker | None:
    """A record may name a general figure or a public function of our experiments, and no other."""
    address = pool.record["made_by"].get(key, "")
    home, _, name = address.partition(".")
    if address in GENERAL_FIGURES:
        return getattr(importlib.import_module(f"bowlab.study.{home}"), name)
    if f"{home}.py" not in (path.name for path in resources("bowlab.experiments").iterdir()):
        return None
    module = importlib.import_module(f"bowlab.experiments.{home}")
    return getattr(module, name) if name in getattr(module, "__all__", ()) else None


def _summary(maker: Maker | None) -> str:
    """The first sentence of its docstring, which says what it shows."""
    is_general = getattr(maker, "__module__", "").startswith("bowlab.study.")
    text = maker.__doc__ if inspect.isfunction(maker) and not is_general else None
    sentence = re.split(r"\.\s|\.$|\n", (text or "").strip())[0]
    return sentence.replace("`", "").replace("_", " ")


def _with_display_names(table: pd.DataFrame, look: Look) -> pd.DataFrame:
    """Classes may be called 0 and 1, but outside a column of names those are numbers."""

    def named(cell: object, heading: object = None) -> str:
        """A cell with its display name. A number stays as it is, unless its column holds names."""
        if heading in ("class", "true", "predicted"):
            return look.names.get(str(cell), str(cell))
        is_name = heading in NAME_COLUMNS or not re.fullmatch(r"[-+−\d.]+", str(cell))
        return look.name(cell) if is_name else str(cell)

    rows = [list(map(named, row, table.columns)) for row in table.to_numpy(object)]
    return pd.DataFrame(rows, columns=[named(heading) for heading in table.columns])


def _with_seeds(pool: Pool, part: Pool, caption: str) -> str:
    """A caption that says which seeds it covers, if the experiment was run with several."""
    seeds = ", ".join(map(str, part.seeds))
    if len(part.runs) > 1:
        return f"The repeats of seeds {seeds} are pooled. For each seed: {caption}"
    return caption if part is pool else f"Seed {seeds} alone, as it was saved. {caption}"
