"""Reading result folders back."""

import json
import os
from collections.abc import Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bowlab.core.errors import InputError
from bowlab.core.text import from_spreadsheet
from bowlab.study.folders import FORMAT_VERSION

Folder = str | os.PathLike[str]
_KEYS = ["notebook", "finished", "parameters", "versions", "datasets", "captions"]
# "007" and "NA" are text in these columns.
_NAMES = ["dataset", "target", "source", "class", "true", "predicted"]
_NAMES += ["rule", "ensemble", "baseline", "recipe", "family", "builds_on"]
_OF_VERDICTS = ["claim", "dataset", "quantity", "varies", "unit", "note"]
_NAMED_IN_VERSION_1 = {
    "figures/accuracy_and_time": "encodings.time_figure",
    "figures/confusion": "explore.confusion",
    "figures/coverage_and_loss": "dictionary_transfer.coverage_figure",
    "figures/ensemble_controls": "codebook_diversity.controls_figure",
    "figures/word_plane": "dictionary_transfer.plane_figure",
    "tables/best_recipe": "encodings.best_table",
    "tables/class_f1": "explore.table",
    "tables/training_cost": "codebook_diversity.cost_table",
}


@dataclass(frozen=True, eq=False)
class SavedRun:
    folder: Path
    record: dict[str, Any]

    def names(self, kind: str) -> list[str]:
        """Of its "figures" or "tables", in the order that they were made."""
        keys = (key.partition("/") for key in self.record["captions"])
        return [name for found, _, name in keys if found == kind]

    def read(self, name: str) -> bytes | None:
        path = self._inside(name)
        return path.read_bytes() if path.is_file() else None

    def table(self, name: str = "results") -> pd.DataFrame:
        texts = _OF_VERDICTS if name == "verdicts" else []
        path, types = self._inside(f"{name}.csv"), dict.fromkeys(_NAMES + texts, str)
        try:
            table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path} ({error}). Run its notebook again.") from None
        return table.fillna(dict.fromkeys(texts, "")).map(from_spreadsheet)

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
    if record["format_version"] == 1:
        record["made_by"] = _makers_of_version_1(folder, record)
    return SavedRun(folder, record)


def _makers_of_version_1(folder: Path, record: dict[str, Any]) -> dict[str, str]:
    """It did not record them. Its executed notebook shows whether it called ours of that name."""
    notebook, makers = next(folder.glob("*.ipynb"), None), {}
    for key in record["captions"]:
        kind, _, name = key.partition("/")
        maker = _NAMED_IN_VERSION_1.get(key, f"{name}.{kind.removesuffix('s')}")
        if key == "tables/verdicts":
            kind, name, maker = "claims", record["notebook"], f"{record['notebook']}.verdicts"
        if not notebook or f"{kind}.{name}(".encode() in notebook.read_bytes():
            makers[key] = maker
    return makers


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
    runs = find_runs(folders)
    return joined(runs, [run.table() for run in runs])


def joined(runs: list[SavedRun], tables: list[pd.DataFrame]) -> pd.DataFrame:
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
