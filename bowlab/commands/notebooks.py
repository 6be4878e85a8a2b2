"""Finding notebooks, and the parameters that each will run with."""

import ast
import re
from collections.abc import Mapping, Sequence
from contextlib import suppress
from dataclasses import dataclass
from pathlib import Path
from typing import Any

import nbformat
import yaml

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


def parse_value(text: str) -> Any:
    """One -p value, as YAML. None is accepted too, since the notebooks spell it so."""
    return None if text == "None" else _yaml(text, f"The value {text!r}")


def read_parameter_file(path: Path) -> dict[str, Any]:
    values = _yaml(path.read_bytes(), str(path)) or {}
    if not isinstance(values, dict):
        raise InputError(f"{path} must hold lines of the form `name: value`.")
    return {name: None if value == "None" else value for name, value in values.items()}


class _Loader(yaml.SafeLoader):
    """YAML that reads 1e-3 as a number, and refuses a name given twice."""

    def construct_mapping(self, node: Any, deep: bool = False) -> Any:
        names = [str(key.value) for key, _ in node.value]
        if twice := {name for name in names if names.count(name) > 1}:
            raise yaml.YAMLError(f"it sets {', '.join(sorted(twice))} twice")
        return super().construct_mapping(node, deep)


_Loader.add_implicit_resolver(
    "tag:yaml.org,2002:float", re.compile(r"[-+]?[0-9.]+[eE][-+]?[0-9]+$"), list("-+.0123456789")
)


def _yaml(source: str | bytes, what: str) -> Any:
    try:
        return yaml.load(source, _Loader)
    except (yaml.YAMLError, ValueError) as error:
        raise InputError(f"{what} is not valid YAML: {error}") from None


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
