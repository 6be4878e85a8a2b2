"""Telling installed code, which has a version, from a user's own code, which may be edited."""

import sys
import sysconfig
from functools import cache
from pathlib import Path
from types import ModuleType


@cache
def is_installed(module: ModuleType) -> bool:
    """Return whether `module` belongs to bowlab, to Python itself or to an installed package."""
    package = module.__name__.partition(".")[0]
    if package in ("__main__", "bowlab"):
        return package == "bowlab"
    location = _location(module)
    if location is None:  # it is built into the interpreter
        return True
    return (
        not {"site-packages", "dist-packages"}.isdisjoint(location.parts)
        or _is_in_standard_library(location)
        or _is_in_an_installers_record(package, location)
    )


def _location(module: ModuleType) -> Path | None:
    """Return a module's file, or its folder if it is a package without an __init__.py."""
    attributes = vars(module)  # `getattr` would make a lazy module load itself
    if file := attributes.get("__file__"):
        return Path(file)
    folders = list(attributes.get("__path__") or [])
    return Path(folders[0]) if folders else None


def _is_in_standard_library(location: Path) -> bool:
    """Return whether a module's file or folder belongs to Python's standard library."""
    # Windows keeps the library's compiled modules in a folder of their own.
    homes = [Path(sysconfig.get_path("stdlib")), Path(sys.base_prefix, "DLLs")]
    # Homebrew's Python reports its library through a link, and its modules by their real paths.
    return any(
        location.is_relative_to(home) or location.resolve().is_relative_to(home.resolve())
        for home in homes
    )


def _is_in_an_installers_record(package: str, location: Path) -> bool:
    """Find packages from `pip install --target`, which may share a folder with a user's code."""
    records = (path for folder in location.parents for path in folder.glob("*.dist-info/RECORD"))
    return any(f"\n{package}/" in record.read_text("utf-8") for record in records)
