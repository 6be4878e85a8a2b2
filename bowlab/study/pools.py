"""Sorting saved runs into pools: those of one pool differ only in their seed."""

import json
import os
from collections import Counter, defaultdict
from dataclasses import dataclass
from pathlib import Path

import pandas as pd

from bowlab.core.errors import warn
from bowlab.core.shipped import shipped_notebooks
from bowlab.study.origins import GENERAL_FIGURES
from bowlab.study.saved import Record, SavedRun, find_runs, joined

_REPEAT_COLUMNS = ["run", "repeat", "dictionary", "draw"]


@dataclass(frozen=True, eq=False)
class Pool:
    """One run, or several that differ only in their seed."""

    runs: list[SavedRun]
    name: str  # unique among the pools, and fit for a file
    differs: str = ""  # how it differs from the other pools of its notebook

    @property
    def record(self) -> Record:
        """The record of the first run, which speaks for all."""
        return self.runs[0].record

    @property
    def heading(self) -> str:
        """The notebook's question, and what tells this pool from others that ask it."""
        question = self.record["question"] or self.name
        return f"{question} ({self.differs})" if self.differs else question

    @property
    def experiment(self) -> str | None:
        """The module of bowlab.experiments that made its verdicts, or else any of its figures."""
        made_by = self.record["made_by"]
        makers = [made_by.get("tables/verdicts"), *made_by.values()]
        ours = [maker for maker in makers if maker and maker not in GENERAL_FIGURES]
        return ours[0].partition(".")[0] if ours else None

    @property
    def methods(self) -> list[str]:
        """The distinct methods that its rows were computed with. Older runs recorded none."""
        return list(dict.fromkeys(method for run in self.runs for method in run.record["methods"]))

    @property
    def facts(self) -> dict[str, object]:
        """All the rows of facts in the record, as one."""
        return {name: value for row in self.record["facts"] for name, value in row.items()}

    @property
    def is_evaluation(self) -> bool:
        """Whether `bowlab evaluate` made it."""
        return self.record["notebook"] == "evaluate" and "measures" in self.facts

    @property
    def seeds(self) -> list[object]:
        """The seed of each run."""
        return [run.record["parameters"].get("seed") for run in self.runs]

    def apart(self) -> list["Pool"]:
        """Return a pool for each run."""
        if len(self.runs) == 1:
            return [self]
        pairs = zip(self.runs, self.seeds, strict=True)
        return [Pool([run], f"{self.name}_seed{seed}") for run, seed in pairs]

    def rows(self, table: str) -> pd.DataFrame:
        """Read this `table` of all the runs. No two seeds share the number of a repeat."""
        if len(self.runs) == 1:
            return self.runs[0].table(table)
        rows = joined(self.runs, table)
        for column in rows.select_dtypes("number").filter(_REPEAT_COLUMNS):
            rows[column] = rows.groupby(["folder", column], sort=False).ngroup()
        return rows


def find_pools(roots: list[Path]) -> list[Pool]:
    """Pool the runs in or below `roots`. Our notebooks come first, in their own order."""
    runs = [run for run in find_runs(roots) if run.record["notebook"] != "report"]
    by_name: dict[str, list[SavedRun]] = {name: [] for name in shipped_notebooks()}
    for run in _without_earlier(runs, roots):
        by_name.setdefault(run.name, []).append(run)
    return [pool for named in by_name.values() for pool in _told_apart(_alike(named))]


def _without_earlier(runs: list[SavedRun], roots: list[Path]) -> list[SavedRun]:
    """A run that a later one moved aside counts only if it was asked for by its own path."""
    folders = {run.folder for run in runs}
    earlier = [
        run
        for run in runs
        if run.folder.suffix[1:].isdecimal()
        and run.folder.with_suffix("") in folders
        and run.folder not in roots
    ]
    if earlier:
        warn(f"Earlier runs are left out: {', '.join(str(run.folder) for run in earlier)}.")
    return [run for run in runs if run not in earlier]


def _alike(runs: list[SavedRun]) -> list[list[SavedRun]]:
    """Group the runs by all but their seed. A seed that comes twice starts another group."""
    groups = defaultdict(list)
    times_seen: Counter[tuple[str, str]] = Counter()
    for run in runs:
        setting = _all_but_the_seed(run.record)
        seed = repr(run.record["parameters"].get("seed"))
        times_seen[setting, seed] += 1
        groups[setting, times_seen[setting, seed]].append(run)
    return list(groups.values())


def _all_but_the_seed(record: Record) -> str:
    """A key that two runs share if only their seed differs, so that their rows can be joined."""
    settings = {name: value for name, value in record["parameters"].items() if name != "seed"}
    # A cap draws other images for each seed, so then only the datasets' names must agree.
    images = list(record["datasets"]) if settings.get("max_images") else record["datasets"]
    made = [sorted(record["captions"]), record["made_by"], record["code"]]
    release = [record["versions"].get("bowlab"), record["format_version"]]
    return json.dumps([record["notebook"], settings, images, made, release], sort_keys=True)


def _told_apart(groups: list[list[SavedRun]]) -> list[Pool]:
    """Name each group of one notebook's runs, and say how it differs from the others."""
    folders = [runs[0].folder.resolve() for runs in groups]
    if len(groups) < 2:
        return [Pool(runs, folders[0].name) for runs in groups]
    all_parameters = [runs[0].record["parameters"] for runs in groups]
    pools = []
    for runs, folder, parameters in zip(groups, folders, all_parameters, strict=True):
        name = "_".join(folder.relative_to(os.path.commonpath(folders)).parts)
        differences = [
            f"{key} = {value}"
            for key, value in parameters.items()
            if key != "seed" and any(other.get(key) != value for other in all_parameters)
        ]
        otherwise = f"{name}; other code or images, or a seed that is repeated"
        pools.append(Pool(runs, name, ", ".join(differences) or otherwise))
    return pools
