"""Descriptors, encodings and rules are objects, often a user's own. This is how we read one."""

import importlib
import inspect
import os
import sys
from collections.abc import Mapping
from functools import partial
from typing import Any

import numpy as np

from bowlab.core.cache import digest
from bowlab.core.errors import InputError


def imported(address: str) -> Any:
    """What a flag or a parameter names as ``module:name``. A saved file never names code."""
    module, _, name = address.partition(":")
    if os.getcwd() not in sys.path:  # a notebook has it there; a command has not
        sys.path.append(os.getcwd())
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{address} cannot be found from here: {error}") from None


def extra(part: object, name: str, main: str) -> Any:
    """An optional attribute that speaks for the method `main`, or None.

    A subclass that replaces `main` does not inherit it: it would speak for the parent's.
    """
    for owner in (part, *type(part).__mro__):
        if name in (own := getattr(owner, "__dict__", {})):
            return getattr(part, name)
        if main in own:
            break
    return None


def accepts(function: Any, name: str) -> bool:
    try:
        return name in inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        return False


def part_name(part: Any) -> str:
    part = part.func if isinstance(part, partial) else part
    return str(getattr(part, "__name__", type(part).__name__))


def part_settings(part: Any) -> dict[str, Any]:
    """Its constructor's arguments, if it keeps them by name, else its attributes; fit for JSON."""
    if isinstance(part, partial):
        found: dict[Any, Any] = dict(enumerate(part.args)) | part.keywords
    elif hasattr(part, "__name__"):
        found = {}
    else:
        names = list(inspect.signature(type(part).__init__).parameters)[1:]
        if not all(hasattr(part, name) for name in names):
            names = [name for name in getattr(part, "__dict__", {}) if not name.endswith("_")]
        found = {name: getattr(part, name) for name in names}
    return {str(name): _plain(value) for name, value in found.items()}


def label(part: Any) -> str:
    """As one would type it: ``Mine(size=8)``."""
    if isinstance(part, str):
        return part
    return written(part_name(part), part_settings(part))


def written(name: str, settings: Mapping[str, Any]) -> str:
    return f"{name}({', '.join(f'{key}={value!r}' for key, value in settings.items())})"


def _plain(value: Any) -> Any:
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range):
        return [_plain(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _plain(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return f"array {digest(value)[:8]}"
    is_part = any(hasattr(value, method) for method in ("describe", "encode", "get_params"))
    return label(value) if is_part else part_name(value)
