"""Finding notebooks, and the parameters that each will run with."""

from collections.abc import Mapping, Sequence
from dataclasses import dataclass
from pathlib import Path

from bowlab.commands.parameter_files import read_parameter_file
from bowlab.core.errors import InputError, suggestion
from bowlab.core.shipped import NOTEBOOKS, shipped_notebooks, short_name
from bowlab.study.parameters import (
    OF_SIFT,
    check_names,
    check_values,
    defaults_of,
    lists_of_one,
    refuse_sift_settings,
    shipped_defaults,
)


@dataclass
class Job:
    """A notebook to run, its parameters' defaults, and the values that replace some of those."""

    path: Path
    defaults: dict[str, object]
    overrides: dict[str, object]

    @property
    def name(self) -> str:
        """The notebook's name, which its result folder takes."""
        return short_name(self.path)

    @property
    def parameters(self) -> dict[str, object]:
        """The values that it will run with. `...` stands for a default that is not a literal."""
        return self.defaults | self.overrides

    @property
    def datasets(self) -> list[str]:
        """The names or folders of its datasets."""
        given = self.parameters.get("datasets")
        listed = given if isinstance(given, list | tuple) else []
        return [one.get("folder", "") if isinstance(one, dict) else one for one in listed]


def plan_jobs(names: Sequence[str], preset: str, given: Mapping[str, object]) -> list[Job]:
    """Make a job for each notebook, and check all its parameters.

    Parameters
    ----------
    names : sequence of str
        Names of our notebooks, or paths of any. If there are none, all of ours are run.
    preset : str
        "demo", "paper" or "published".
    given : mapping
        Values that override the preset. Each goes to the notebooks that have such a parameter.
    """
    shipped = shipped_notebooks()
    paths = dict.fromkeys(_find(name, shipped) for name in names or shipped)
    jobs = [_job(path, preset, given) for path in paths]
    known = dict.fromkeys(name for job in jobs for name in job.defaults)
    check_names(given, known, " or ".join(job.name for job in jobs))
    if "out" in given:
        raise InputError("Choose the result folder with --out, not with the parameter out.")
    for job in jobs:
        ours = shipped_defaults(job.name)
        literal = {name: value for name, value in job.parameters.items() if value is not ...}
        check_values(literal | lists_of_one(literal, ours), ours)
    return jobs


def _job(path: Path, preset: str, given: Mapping[str, object]) -> Job:
    """Combine one notebook's defaults, its preset and the user's `given` values into a job."""
    defaults = defaults_of(path)
    of_preset = _preset(path, preset)
    check_names(of_preset, defaults, f"{path.name}, yet its {preset} preset sets it")
    of_user = {name: value for name, value in given.items() if name in defaults}
    if (defaults | of_preset | of_user).get("descriptor") is not None:
        refuse_sift_settings(of_user)
        of_preset = {name: value for name, value in of_preset.items() if name not in OF_SIFT}
    overrides = of_preset | of_user
    return Job(path, defaults, overrides | lists_of_one(overrides, defaults))


def _find(name: str, shipped: Mapping[str, Path]) -> Path:
    """The notebook that `name` means: an existing .ipynb file, or else one that bowlab ships."""
    path = Path(name)
    if path.suffix == ".ipynb" and path.is_file():
        return path
    if path.parent == Path() and short_name(path) in shipped:
        return shipped[short_name(path)]
    raise InputError(f"There is no notebook {name!r}. {suggestion(name, shipped)}")


def _preset(path: Path, preset: str) -> dict[str, object]:
    """Read the parameter values that a preset gives the notebook at `path`.

    The preset's file is looked for beside the notebook, and then among bowlab's own. The preset
    `demo` needs no file, since it is the notebook's defaults.

    `published` holds only what it changes in `paper`.
    """
    base = _preset(path, "paper") if preset == "published" else {}
    for folder in (path.parent, NOTEBOOKS):
        file = folder / "presets" / preset / f"{short_name(path)}.yaml"
        if file.is_file():
            return base | read_parameter_file(file)
    return base
