"""Finding notebooks, and the parameters that each will run with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path
from typing import Any

from bowlab.commands.parameter_files import read_parameter_file
from bowlab.core.errors import InputError, suggestion
from bowlab.core.shipped import NOTEBOOKS, shipped_notebooks, short_name
from bowlab.study.parameters import (
    OF_SIFT,
    check_names,
    check_values,
    defaults_of,
    refuse_sift_settings,
    shipped_defaults,
)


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

    @property
    def datasets(self) -> list[str]:
        given = self.parameters.get("datasets")
        listed = given if isinstance(given, list | tuple) else []
        return [one.get("folder", "") if isinstance(one, dict) else one for one in listed]


def plan_jobs(names: Sequence[str], preset: str, given: Mapping[str, Any]) -> list[Job]:
    """A job per notebook, fully checked. A given value goes to the notebooks that have its name."""
    shipped = shipped_notebooks()
    jobs = []
    for path in dict.fromkeys(_find(name, shipped) for name in names or shipped):
        defaults, overrides = defaults_of(path), _preset(path, preset)
        check_names(overrides, defaults, f"{path.name}, yet its {preset} preset sets it")
        own = {name: value for name, value in given.items() if name in defaults}
        if (defaults | overrides | own).get("descriptor") is not None:
            refuse_sift_settings(own)
            overrides = {name: value for name, value in overrides.items() if name not in OF_SIFT}
        jobs.append(Job(path, defaults, overrides | own))
    known = dict.fromkeys(name for job in jobs for name in job.defaults)
    check_names(given, known, " or ".join(job.name for job in jobs))
    if "out" in given:
        raise InputError("Choose the result folder with --out, not with the parameter out.")
    for job in jobs:
        literal = {name: value for name, value in job.parameters.items() if value is not ...}
        check_values(literal, shipped_defaults(job.name))
    return jobs


def _find(name: str, shipped: Mapping[str, Path]) -> Path:
    path = Path(name)
    if path.suffix == ".ipynb" and path.is_file():
        return path
    if path.parent == Path() and short_name(path) in shipped:
        return shipped[short_name(path)]
    raise InputError(f"There is no notebook {name!r}. {suggestion(name, shipped)}")


def _preset(path: Path, preset: str) -> dict[str, Any]:
    """The demo is each notebook's defaults. Other presets lie beside the notebook, or ship.

    `published` holds only what it changes in `paper`.
    """
    base = _preset(path, "paper") if preset == "published" else {}
    for folder in (path.parent, NOTEBOOKS):
        if (file := folder / "presets" / preset / f"{short_name(path)}.yaml").is_file():
            return base | read_parameter_file(file)
    return base
