"""Finding notebooks, and the parameters that each will run with."""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat

from bowlab.commands.parameter_files import parse_value as parse_value
from bowlab.commands.parameter_files import read_parameter_file
from bowlab.core.errors import InputError, suggestion
from bowlab.core.shipped import NOTEBOOKS
from bowlab.study.parameters import assignments, check_names, check_values


@dataclass
class Job:
    path: Path
    defaults: dict[str, Any]
    overrides: dict[str, Any]

    @property
    def name(self) -> str:
        return short_name(self.path)

    @property
    def parameters(self) -> dict[str, Any]:
        return self.defaults | self.overrides


def short_name(path: Path) -> str:
    return re.sub(r"^\d+_", "", path.stem)


def plan_jobs(names: Sequence[str], preset: str, given: Mapping[str, Any]) -> list[Job]:
    """A job per notebook, fully checked. A given value goes to the notebooks that have its name."""
    shipped = {short_name(path): path for path in sorted(NOTEBOOKS.glob("*.ipynb"))}
    jobs = []
    for path in dict.fromkeys(_find(name, shipped) for name in names or shipped):
        defaults, overrides = _defaults(path), _preset(path, preset)
        check_names(overrides, defaults, f"{path.name}, yet its {preset} preset sets it")
        overrides |= {name: value for name, value in given.items() if name in defaults}
        jobs.append(Job(path, defaults, overrides))
    known = dict.fromkeys(name for job in jobs for name in job.defaults)
    check_names(given, known, " or ".join(job.name for job in jobs))
    if "out" in given:
        raise InputError("Choose the result folder with --out, not with the parameter out.")
    for job in jobs:
        check_values({name: value for name, value in job.parameters.items() if value is not ...})
    return jobs


def _find(name: str, shipped: Mapping[str, Path]) -> Path:
    path = Path(name)
    if path.suffix == ".ipynb" and path.is_file():
        return path
    if path.parent == Path() and short_name(path) in shipped:
        return shipped[short_name(path)]
    raise InputError(f"There is no notebook {name!r}. {suggestion(name, shipped)}")


def _defaults(path: Path) -> dict[str, Any]:
    """The parameters cell's values; `...` stands for one that is not a literal."""
    try:
        cells = nbformat.read(path, as_version=4).cells
        source = "\n".join(c.source for c in cells if "parameters" in c.metadata.get("tags", []))
        expressions = assignments(source)
    except (ValueError, SyntaxError, nbformat.ValidationError) as error:
        raise InputError(f"Cannot read the parameters of {path}: {error}") from None
    defaults: dict[str, Any] = dict.fromkeys(expressions, ...)
    for name, expression in expressions.items():
        with suppress(ValueError):
            defaults[name] = ast.literal_eval(expression)
    return defaults


def _preset(path: Path, preset: str) -> dict[str, Any]:
    """The demo is each notebook's defaults. Other presets lie beside the notebook, or ship."""
    for folder in (path.parent, NOTEBOOKS):
        if (file := folder / "presets" / preset / f"{short_name(path)}.yaml").is_file():
            return read_parameter_file(file)
    return {}
