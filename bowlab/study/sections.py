"""A report's sections: which saved runs belong together, and what may be made anew from them."""

import importlib
import json
import os
from collections import defaultdict
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bowlab.core.errors import InputError, warn
from bowlab.core.shipped import shipped_notebooks
from bowlab.study.saved import SavedRun, joined


@dataclass(frozen=True, eq=False)
class Section:
    """One run, or several that differ only in their seed."""

    runs: list[SavedRun]
    name: str  # unique in the report, and fit for a file
    heading: str

    def maker(self, key: str, passed: Mapping[str, Any]) -> Callable[..., Any] | None:
        """The function that the caller passed for a figure or table, or ours that made it."""
        run, (kind, _, name) = self.runs[0], key.partition("/")
        if key == "tables/verdicts":
            kind, name = "claims", run.record["notebook"]
        if name in passed[kind]:
            return passed[kind][name]
        home, _, name = run.record["made_by"].get(key, "").partition(".")
        return _ours(f"experiments.{home}", name) if home in _experiments() else None

    def make(self, key: str, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function` of the table that `key` was made from; of all the runs' results, if those."""
        run, name = self.runs[0], key.partition("/")[2]
        kept = name if name != "verdicts" and run.read(f"{name}.csv") else "results"
        source = run.record.get("made_from", {}).get(key, kept)
        tables = [run.table(source) for run in self.runs]
        try:
            return function(joined(self.runs, tables) if tables[1:] else tables[0], *arguments)
        except (KeyError, AttributeError) as error:  # as pandas reports a missing column or row
            raise InputError(
                f"{run.folder / source}.csv lacks a part ({error}). Run its notebook again."
            ) from error

    @property
    def seeds(self) -> str:
        return ", ".join(str(run.record["parameters"].get("seed")) for run in self.runs)

    def apart(self) -> list["Section"]:
        if len(self.runs) == 1:
            return [self]
        return [
            Section([run], f"{self.name}_seed{run.record['parameters']['seed']}", self.heading)
            for run in self.runs
        ]


def _experiments() -> list[str]:
    return [path.stem for path in (Path(__file__).parents[1] / "experiments").glob("[a-z]*.py")]


def _ours(module: str, name: str) -> Any:
    home = importlib.import_module(f"bowlab.{module}")
    return getattr(home, name) if name in home.__all__ else None


def questions() -> dict[str, str]:
    """The title of each of our notebooks, in their order."""
    cells = {n: json.loads(path.read_bytes())["cells"] for n, path in shipped_notebooks().items()}
    return {n: "".join(c[0]["source"]).splitlines()[0].lstrip("# ") for n, c in cells.items()}


def sections_of(runs: list[SavedRun], named: list[Path]) -> list[Section]:
    """`named` folders were asked for, so they count even if a later run moved them aside."""
    folders = {run.folder for run in runs}
    moved = [run for run in runs if run.folder.suffix[1:].isdecimal() and run.folder not in named]
    if older := [run for run in moved if run.folder.with_suffix("") in folders]:
        warn(f"Earlier runs are left out: {', '.join(str(run.folder) for run in older)}.")
    groups: dict[tuple[str, int], list[SavedRun]] = defaultdict(list)
    seen: defaultdict[tuple[str, str], int] = defaultdict(int)
    for run in runs:
        if run not in older and run.record["notebook"] != "report":
            key, seed = _all_but_the_seed(run), repr(run.record["parameters"].get("seed"))
            groups[key, seen[key, seed]].append(run)  # one seed twice is not two repeats
            seen[key, seed] += 1
    titles = questions()
    order = {name: place for place, name in enumerate(titles)}
    pools = sorted(groups.values(), key=lambda pool: order.get(_kind(pool[0]), len(order)))
    sections = []
    for pool in pools:
        kind = _kind(pool[0])
        rivals = [other for other in pools if _kind(other[0]) == kind]
        name, heading = pool[0].folder.resolve().name, titles.get(kind, kind)
        if len(rivals) > 1:
            root = os.path.commonpath([other[0].folder.resolve() for other in rivals])
            name = "_".join(pool[0].folder.resolve().relative_to(root).parts)
            alike = f"{name}; other code or images, or a seed that is repeated"
            heading += f" ({_what_differs(pool, rivals) or alike})"
        sections.append(Section(pool, name, heading))
    return sections


def _kind(run: SavedRun) -> str:
    """A copy that kept our notebook's Study name has a folder of its own name."""
    folder = run.folder.resolve()
    return folder.stem if folder.suffix[1:].isdecimal() else folder.name


def _all_but_the_seed(run: SavedRun) -> str:
    record = run.record
    settings = {name: value for name, value in record["parameters"].items() if name != "seed"}
    # A cap draws other images for each seed.
    images = list(record["datasets"]) if settings.get("max_images") else record["datasets"]
    made = [sorted(record["captions"]), record["versions"].get("bowlab")]
    made += [record.get("made_by"), record.get("code")]
    return json.dumps([_kind(run), record["notebook"], settings, images, made], sort_keys=True)


def _what_differs(pool: list[SavedRun], rivals: list[list[SavedRun]]) -> str:
    own, *others = (runs[0].record["parameters"] for runs in [pool, *rivals])
    differing = [n for n in own if n != "seed" and any(o.get(n) != own[n] for o in others)]
    return ", ".join(f"{name} = {own[name]}" for name in differing)
