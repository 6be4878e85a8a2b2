"""Reading result folders back, whichever release wrote them, and pooling their seeds."""

import json
import os
from collections import Counter, defaultdict
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import numpy as np
import pandas as pd

from bowlab.core.errors import InputError, warn
from bowlab.core.shipped import shipped_notebooks
from bowlab.core.text import from_spreadsheet
from bowlab.study.folders import FORMAT_VERSION
from bowlab.study.notebook_file import title_of

Folder = str | os.PathLike[str]
NAME_COLUMNS = ["dataset", "target", "source", "class", "true", "predicted"]  # "007" is text here
_TEXT_COLUMNS = [*NAME_COLUMNS, "rule", "ensemble", "baseline", "recipe", "family", "builds_on"]
_OF_VERDICTS = ["claim", "dataset", "quantity", "varies", "unit", "note"]
_REPEATS = ["run", "repeat", "dictionary", "draw"]
_KEYS = ["notebook", "finished", "parameters", "versions", "datasets", "captions"]


@dataclass(frozen=True, eq=False)
class SavedRun:
    folder: Path
    record: dict[str, Any]

    def read(self, name: str) -> bytes | None:
        path = self._inside(name)
        return path.read_bytes() if path.is_file() else None

    def table(self, name: str = "results") -> pd.DataFrame:
        texts = _OF_VERDICTS if name == "verdicts" else []
        path, types = self._inside(f"{name}.csv"), dict.fromkeys(_TEXT_COLUMNS + texts, str)
        try:
            table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path} ({error}). Run its notebook again.") from None
        table = table.fillna(dict.fromkeys(texts, "")).map(from_spreadsheet)
        version = self.record["format_version"]
        if version < 2 and {"experiment", "ensemble"} <= set(table) and "baseline" not in table:
            return _with_baselines(table)
        return _upgraded_verdicts(table) if version < 3 and texts and "quantity" in table else table

    def _inside(self, name: str) -> Path:
        if Path(name).anchor or ".." in Path(name).parts:
            raise InputError(f"{self.folder / 'run.json'} is damaged: it names the file {name}.")
        return self.folder / name


def read_run(folder: Path) -> SavedRun:
    try:
        record = json.loads((folder / "run.json").read_bytes())
        is_newer = record["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{folder / 'run.json'} is damaged, or not bowlab's ({error}).") from None
    if is_newer:
        raise InputError(f"{folder} was written by a newer bowlab. Upgrade bowlab.")
    if lacking := [key for key in _KEYS if key not in record]:
        raise InputError(f"{folder / 'run.json'} is damaged: it lacks {', '.join(lacking)}.")
    if record["format_version"] < 2:
        record["made_by"] = _makers_of_version_1(folder, record)
    if record["format_version"] < 3:
        ours = shipped_notebooks().get(_own_name(folder))
        record["question"] = ours and title_of(ours)
    if record["notebook"] == "evaluate" and not record.get("question"):  # a command has no title
        record["question"] = "How well does the model do?"
    optional: dict[str, Any] = {"made_by": {}, "made_from": {}, "notes": []}
    return SavedRun(folder, dict.fromkeys(["question", "code"]) | optional | record)


def _makers_of_version_1(folder: Path, record: dict[str, Any]) -> dict[str, str]:
    """It did not record them. Its executed notebook shows whether it called ours of that name."""
    notebook, makers = next(folder.glob("*.ipynb"), None), {}
    irregular = {
        "accuracy_and_time": "encodings.time_figure",
        "best_recipe": "encodings.best_table",
        "class_f1": "explore.table",
        "confusion": "explore.confusion",
        "coverage_and_loss": "dictionary_transfer.coverage_figure",
        "ensemble_controls": "codebook_diversity.controls_figure",
        "training_cost": "codebook_diversity.cost_table",
        "word_plane": "dictionary_transfer.plane_figure",
    }
    for key in record["captions"]:
        kind, _, name = key.partition("/")
        maker = irregular.get(name, f"{name}.{kind.removesuffix('s')}")
        if key == "tables/verdicts":
            kind, name, maker = "claims", record["notebook"], f"{record['notebook']}.verdicts"
        if not notebook or f"{kind}.{name}(".encode() in notebook.read_bytes():
            makers[key] = maker
    return makers


def _with_baselines(rows: pd.DataFrame) -> pd.DataFrame:
    """In version 1 of `codebook_diversity`, an ensemble's name told what it was compared with."""
    kinds = rows.ensemble[rows.experiment == "diversity"].tolist()
    plain = "Random" if "Random" in kinds or not kinds else kinds[0]
    baseline = pd.Series(plain, rows.index).where(rows.ensemble != plain)
    of_split = (rows.experiment == "control") & rows.ensemble.str.contains("Split")
    is_cost = rows.experiment == "cost"
    timed = is_cost & rows.ensemble.isin([plain, "Split"])
    baseline = baseline.mask(of_split, "Split").mask(is_cost).mask(timed, "One large codebook")
    return rows.assign(baseline=baseline)


def _upgraded_verdicts(table: pd.DataFrame) -> pd.DataFrame:
    """Before version 3 a table had one unit, and a quantity's first words gave the exceptions."""
    blank = dict.fromkeys(["p_holm", "bound", "excludes_published", "above", "below"], np.nan)
    added = blank | {"primary": False, "note": "", "same_data": None, "differences": "[]"}
    table = table.assign(**{name: table.get(name, value) for name, value in added.items()})
    own = table.quantity.astype(str).str.extract("^(rank correlation|correlation|ratio)")[0]
    return table.assign(unit=own.fillna(table.get("unit", "points")))


def _own_name(folder: Path) -> str:
    """Less the number that it got when a later run moved it aside."""
    folder = folder.resolve()
    return folder.stem if folder.suffix[1:].isdecimal() else folder.name


def find_runs(folders: Folder | Iterable[Folder]) -> list[SavedRun]:
    """The result folders that are these, or lie below them. Hidden ones are still in work."""
    runs: dict[Path, SavedRun] = {}
    for given in [folders] if isinstance(folders, str | os.PathLike) else folders:
        root = Path(given).expanduser()
        found = [*root.glob("run.json")] or sorted(root.glob("**/run.json"))
        found = [p for p in found if not any(s.startswith(".") for s in p.relative_to(root).parts)]
        if not found:
            raise InputError(f"{root} holds no results. Give the --out folder of a `bowlab run`.")
        runs |= {path.resolve(): read_run(path.parent) for path in found}
    if not runs:
        raise InputError("Give at least one folder of results.")
    return list(runs.values())


def gather(folders: Folder | Iterable[Folder]) -> pd.DataFrame:
    """The results of every run in or below `folders`, with its parameters as further columns.

    `folder` and `notebook` say where a row is from. A list becomes a tuple, so that you can group
    by it. A parameter that shares its name with a result column is called ``<name>_parameter``.
    """
    return _joined(find_runs(folders), "results")


def _joined(runs: list[SavedRun], table_name: str) -> pd.DataFrame:
    tables = [run.table(table_name) for run in runs]
    taken = {"folder", "notebook"}.union(*(table.columns for table in tables))
    for run, table in zip(runs, tables, strict=True):
        table.insert(0, "folder", str(run.folder))
        table.insert(1, "notebook", run.record["notebook"])
        for name, value in run.record["parameters"].items():
            value = tuple(value) if isinstance(value, list) else value
            table[f"{name}_parameter" if name in taken else name] = [value] * len(table)
    rows = pd.concat(tables, ignore_index=True)
    rows.attrs["parameters"] = [name for name in rows if name not in taken]  # for `pool_seeds`
    return rows


@dataclass(frozen=True, eq=False)
class Pool:
    """One run, or several that differ only in their seed."""

    runs: list[SavedRun]
    name: str  # unique among the pools, and fit for a file
    differs: str = ""  # from the other pools of its notebook

    @property
    def record(self) -> dict[str, Any]:
        return self.runs[0].record

    @property
    def heading(self) -> str:
        return (self.record["question"] or self.name) + (self.differs and f" ({self.differs})")

    @property
    def seeds(self) -> list[Any]:
        return [run.record["parameters"].get("seed") for run in self.runs]

    def apart(self) -> list["Pool"]:
        pairs = zip(self.runs, self.seeds, strict=True)
        alone = [Pool([run], f"{self.name}_seed{seed}") for run, seed in pairs]
        return alone if len(alone) > 1 else [self]

    def rows(self, table: str) -> pd.DataFrame:
        """Of all its runs. No two seeds share the number of a repeat."""
        if len(self.runs) == 1:
            return self.runs[0].table(table)
        rows = _joined(self.runs, table)
        for column in rows.select_dtypes("number").filter(_REPEATS):
            rows[column] = rows.groupby(["folder", column], sort=False).ngroup()
        return rows


def find_pools(roots: list[Path]) -> list[Pool]:
    """In the order of our notebooks. A run that was moved aside counts only if it is a root."""
    runs = [run for run in find_runs(roots) if run.record["notebook"] != "report"]
    folders = {run.folder for run in runs}
    moved = [run for run in runs if run.folder.suffix[1:].isdecimal() and run.folder not in roots]
    if older := [run for run in moved if run.folder.with_suffix("") in folders]:
        warn(f"Earlier runs are left out: {', '.join(str(run.folder) for run in older)}.")
    by_name: dict[str, dict[Any, list[SavedRun]]] = defaultdict(lambda: defaultdict(list))
    seen: Counter[tuple[str, ...]] = Counter()
    for run in (run for run in runs if run not in older):
        name, key = _own_name(run.folder), _all_but_the_seed(run.record)
        seen[same := (name, key, repr(run.record["parameters"].get("seed")))] += 1
        by_name[name][key, seen[same]].append(run)  # one seed twice is not two repeats
    names = dict.fromkeys([*shipped_notebooks(), *by_name])
    return [pool for name in names for pool in _told_apart(list(by_name[name].values()))]


def _all_but_the_seed(record: dict[str, Any]) -> str:
    settings = {name: value for name, value in record["parameters"].items() if name != "seed"}
    # A cap draws other images for each seed.
    images = list(record["datasets"]) if settings.get("max_images") else record["datasets"]
    made = [sorted(record["captions"]), record["made_by"], record["code"]]
    release = record["versions"].get("bowlab")
    return json.dumps([record["notebook"], settings, images, made, release], sort_keys=True)


def _told_apart(groups: list[list[SavedRun]]) -> list[Pool]:
    folders = [runs[0].folder.resolve() for runs in groups]
    if len(groups) < 2:
        return [Pool(runs, folders[0].name) for runs in groups]
    settings, pools = [runs[0].record["parameters"] for runs in groups], []
    for runs, folder, own in zip(groups, folders, settings, strict=True):
        name = "_".join(folder.relative_to(os.path.commonpath(folders)).parts)
        differing = [n for n in own if n != "seed" and any(o.get(n) != own[n] for o in settings)]
        alike = f"{name}; other code or images, or a seed that is repeated"
        pools.append(Pool(runs, name, ", ".join(f"{n} = {own[n]}" for n in differing) or alike))
    return pools
