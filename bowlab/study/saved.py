"""Reading result folders back."""

import json
import os
from collections.abc import Callable, Iterable
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import pandas as pd

from bowlab.core.errors import InputError
from bowlab.core.text import from_spreadsheet
from bowlab.study.folders import FORMAT_VERSION

Folder = str | os.PathLike[str]
_KEYS = ["notebook", "finished", "parameters", "versions", "datasets", "captions"]
_NAMES = ["dataset", "target", "source", "class", "true", "predicted"]  # "007" and "NA" are text


@dataclass(frozen=True)
class SavedRun:
    folder: Path
    record: dict[str, Any]

    def table(self, name: str = "results") -> pd.DataFrame:
        path, types = self.folder / f"{name}.csv", dict.fromkeys(_NAMES, str)
        try:
            table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path} ({error}). Run its notebook again.") from None
        return table.map(from_spreadsheet)

    def make(self, function: Callable[..., Any], *arguments: Any) -> Any:
        """`function` of the results, or of the further table that was kept under its name."""
        name = (
            function.__name__ if (self.folder / f"{function.__name__}.csv").exists() else "results"
        )
        try:
            return function(self.table(name), *arguments)
        except (KeyError, AttributeError) as error:  # as pandas reports a missing column or row
            raise InputError(
                f"{self.folder / name}.csv lacks a part ({error}). Run its notebook again."
            ) from error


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
    return SavedRun(folder, record)


def find_runs(root: Folder, pattern: str) -> list[SavedRun]:
    """The result folder `root`, or those that match below it. Hidden ones are still in work."""
    root = Path(root).expanduser()
    found = [*root.glob("run.json")] or sorted(root.glob(f"{pattern}/run.json"))
    found = [p for p in found if not any(s.startswith(".") for s in p.relative_to(root).parts)]
    if not found:
        raise InputError(f"{root} holds no results. Give the --out folder of a `bowlab run`.")
    return [read_run(path.parent) for path in found]


def gather(folders: Folder | Iterable[Folder]) -> pd.DataFrame:
    """The results of every run in or below `folders`, with its parameters as further columns.

    `folder` and `notebook` say where a row is from. A list becomes a tuple, so that you can group
    by it. A parameter that shares its name with a result column is called ``<name>_parameter``.
    """
    roots = [folders] if isinstance(folders, str | os.PathLike) else folders
    runs = {run.folder.resolve(): run for root in roots for run in find_runs(root, "**")}
    if not runs:
        raise InputError("gather needs at least one folder.")
    tables = [run.table() for run in runs.values()]
    taken = {"folder", "notebook"}.union(*(table.columns for table in tables))
    for run, table in zip(runs.values(), tables, strict=True):
        table.insert(0, "folder", str(run.folder))
        table.insert(1, "notebook", run.record["notebook"])
        for name, value in run.record["parameters"].items():
            value = tuple(value) if isinstance(value, list) else value
            table[f"{name}_parameter" if name in taken else name] = [value] * len(table)
    return pd.concat(tables, ignore_index=True)
