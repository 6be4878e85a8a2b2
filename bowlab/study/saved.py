"""Reading result folders back, whichever release wrote them."""

import json
import os
from collections.abc import Iterable, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import TypedDict, cast

import pandas as pd

from bowlab.core.errors import InputError, suggestion
from bowlab.core.shipped import RESULTS, shipped_notebooks
from bowlab.core.text import from_spreadsheet
from bowlab.study.folders import FORMAT_VERSION
from bowlab.study.notebook_file import read_notebook
from bowlab.study.origins import GENERAL_FIGURES
from bowlab.study.upgrades import makers_of_version_1, upgraded_rows, upgraded_verdicts

Folder = str | os.PathLike[str]
NAME_COLUMNS = ["dataset", "target", "source", "class", "true", "predicted"]  # "007" is text here
_TEXT_COLUMNS = [*NAME_COLUMNS, "rule", "ensemble", "baseline", "recipe", "family", "builds_on"]
_TEXT_COLUMNS += ["made_with"]
# These are text, and never missing, in verdicts and in the rows behind a general figure.
_WORDS = ["claim", "dataset", "quantity", "varies", "unit", "note", "resamples", "variance"]
_WORDS_OF_FIGURES = [*_WORDS, "name", "label", "axis", "differences"]
_REQUIRED = ["notebook", "finished", "parameters", "versions", "datasets", "captions"]


class Record(TypedDict):
    """The entries of ``run.json`` that are read back. docs/reference.md explains them."""

    format_version: int
    notebook: str
    question: str | None
    finished: str
    parameters: dict[str, object]
    methods: list[str]
    versions: dict[str, str]
    code: str | None
    datasets: dict[str, dict[str, object]]
    captions: dict[str, str]
    notes: list[str]
    facts: list[dict[str, object]]
    made_by: dict[str, str]
    made_from: dict[str, str]


@dataclass(frozen=True, eq=False)
class SavedRun:
    """A result folder, and its record in today's format."""

    folder: Path
    record: Record

    @property
    def name(self) -> str:
        """The folder's name, less the number that it got if a later run moved it aside."""
        return _without_number(self.folder)

    def read(self, name: str) -> bytes | None:
        """Return the content of the file at the relative path `name`, or None if there is none."""
        path = self._inside(name)
        return path.read_bytes() if path.is_file() else None

    def table(self, name: str = "results") -> pd.DataFrame:
        """Read the table ``name.csv``, with today's columns."""
        path = self._inside(f"{name}.csv")
        words = self._word_columns(name)
        types = dict.fromkeys([*_TEXT_COLUMNS, *words], str)
        try:
            table = pd.read_csv(path, dtype=types, keep_default_na=False, na_values=[""])
        except (OSError, ValueError) as error:
            raise InputError(f"Cannot read {path} ({error}). Run its notebook again.") from None
        table = table.fillna(dict.fromkeys(words, "")).map(from_spreadsheet)
        upgraded = upgraded_verdicts if name == "verdicts" else upgraded_rows
        return upgraded(table, self.record["format_version"])

    def _word_columns(self, name: str) -> list[str]:
        """The columns of the table `name` that must be read as text, even if they look numeric."""
        if name == "verdicts":
            return _WORDS
        for key, source in self.record["made_from"].items():
            if source == name and self.record["made_by"].get(key) in GENERAL_FIGURES:
                return _WORDS_OF_FIGURES
        return []

    def _inside(self, name: str) -> Path:
        """The path of a file in this run's folder. A name that leads outside it is refused."""
        if Path(name).anchor or ".." in Path(name).parts:
            raise InputError(f"{self.folder / 'run.json'} is damaged: it names the file {name}.")
        return self.folder / name


def read_run(folder: Path) -> SavedRun:
    """Read the record of the result folder `folder`, and upgrade it if it is old."""
    path = folder / "run.json"
    try:
        stored = json.loads(path.read_bytes())
        is_newer = stored["format_version"] > FORMAT_VERSION
    except (ValueError, KeyError, TypeError) as error:
        raise InputError(f"{path} is damaged, or not bowlab's ({error}).") from None
    if is_newer:
        raise InputError(f"{folder} was written by a newer bowlab. Upgrade bowlab.")
    if lacking := [key for key in _REQUIRED if key not in stored]:
        raise InputError(f"{path} is damaged: it lacks {', '.join(lacking)}.")

    absent: dict[str, object] = {"question": None, "code": None, "made_by": {}, "made_from": {}}
    absent |= {"methods": [], "notes": [], "facts": []}
    record = cast(Record, absent | stored)
    if record["format_version"] < 2:
        record["made_by"] = makers_of_version_1(folder, record["notebook"], [*record["captions"]])
    if record["format_version"] < 3:
        ours = shipped_notebooks().get(_without_number(folder))
        record["question"] = read_notebook(ours).title if ours else None
    if record["notebook"] == "evaluate" and not record["question"]:  # a command has no title
        record["question"] = "How well does the model do?"
    return SavedRun(folder, record)


def _without_number(folder: Path) -> str:
    folder = folder.resolve()
    return folder.stem if folder.suffix[1:].isdecimal() else folder.name


def find_runs(folders: Folder | Iterable[Folder]) -> list[SavedRun]:
    """Read the result folders that are these `folders`, or lie below them."""
    roots = [folders] if isinstance(folders, str | os.PathLike) else folders
    runs: dict[Path, SavedRun] = {}
    for root in roots:
        for folder in _result_folders(Path(root).expanduser()):
            runs[folder.resolve()] = read_run(folder)
    if not runs:
        raise InputError("Give at least one folder of results.")
    return list(runs.values())


def _result_folders(root: Path) -> list[Path]:
    """The finished result folders that are `root`, or lie below it."""
    if (root / "run.json").exists():
        return [root]
    folders = [path.parent for path in sorted(root.glob("**/run.json"))]
    # A hidden folder is still being written.
    finished = [
        folder
        for folder in folders
        if not any(part.startswith(".") for part in folder.relative_to(root).parts)
    ]
    if not finished:
        raise InputError(f"{root} holds no results. Give the folder that a run was saved under.")
    return finished


def gather(folders: Folder | Iterable[Folder]) -> pd.DataFrame:
    """Read the results of many runs as one table, with their parameters as further columns.

    Parameters
    ----------
    folders : path-like, or iterable of them
        Result folders, or folders with any number of those below them.

    Returns
    -------
    DataFrame
        The rows of every ``results.csv``. The columns `folder` and `notebook` say where a row is
        from. A parameter that is a list becomes a tuple, so that you can group by it. One that
        shares its name with a column of the results is called ``<name>_parameter``.
    """
    return joined(find_runs(folders), "results")


def shipped_results(name: str) -> pd.DataFrame:
    """Read the rows of the full run that ships with bowlab, wherever bowlab is installed.

    Parameters
    ----------
    name : str
        One of our experiments, such as "cross_dataset".

    Returns
    -------
    DataFrame
        The rows, as `gather` gives them.
    """
    names = sorted(path.parent.name for path in RESULTS.glob("*/run.json"))
    if name not in names:
        raise InputError(f"bowlab comes with no full run of {name!r}. {suggestion(name, names)}")
    return gather(RESULTS / name)


def joined(runs: Sequence[SavedRun], table_name: str) -> pd.DataFrame:
    """Join the table `table_name` of all these `runs`, as `gather` joins their results."""
    tables = [run.table(table_name) for run in runs]
    taken = {"folder", "notebook"}.union(*(table.columns for table in tables))
    for run, table in zip(runs, tables, strict=True):
        table.insert(0, "folder", str(run.folder))
        table.insert(1, "notebook", run.record["notebook"])
        for name, value in run.record["parameters"].items():
            column = f"{name}_parameter" if name in taken else name
            table[column] = [tuple(value) if isinstance(value, list) else value] * len(table)
    rows = pd.concat(tables, ignore_index=True)
    rows.attrs["parameters"] = [name for name in rows if name not in taken]  # for `pool_seeds`
    return rows
