"""Finding, naming and inspecting parts: descriptors, encodings and fusion rules.

A part is an object or a function, often a user's own, so nothing here relies on a base class.
"""

import importlib
import inspect
import os
import sys
from collections.abc import Callable, Mapping
from functools import partial
from typing import Any

import numpy as np

from bowlab.core.errors import InputError
from bowlab.core.hashing import digest


def imported(address: str) -> Any:
    """Import the object that `address` names as ``module:name``, also from the current folder.

    Call this only for a command's flag or a notebook's parameter. A saved file never names code.
    """
    module, _, name = address.partition(":")
    if os.getcwd() not in sys.path:  # a notebook has it on the path already, but a command does not
        sys.path.append(os.getcwd())
    try:
        return getattr(importlib.import_module(module), name)
    except (ImportError, AttributeError, ValueError) as error:
        raise InputError(f"{address} cannot be found from the current folder: {error}") from None


def extra(part: object, name: str, main: str) -> Any:
    """Return an optional attribute that goes with one of a part's methods, or None.

    For example, `describe_batch` is a faster form of `describe`. A subclass that overrides only
    `describe` must not inherit `describe_batch`, which would still do what the parent does.

    Parameters
    ----------
    part : object
        The descriptor or encoding.
    name : str
        The name of the optional attribute.
    main : str
        The name of the method that it goes with.
    """
    for owner in (part, *type(part).__mro__):
        own_attributes = getattr(owner, "__dict__", {})
        if name in own_attributes:
            return getattr(part, name)
        if main in own_attributes:
            break
    return None


def accepts(function: Callable[..., object], name: str) -> bool:
    """Return whether `function` has a parameter called `name`."""
    try:
        return name in inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        return False


def part_name(part: object) -> str:
    """Return the name of a function, or of an object's class."""
    if isinstance(part, partial):
        part = part.func
    return str(getattr(part, "__name__", type(part).__name__))


def part_settings(part: object) -> dict[str, Any]:
    """Return the settings of `part` by name, as values that JSON can hold.

    The settings are its constructor's arguments, if it keeps each in an attribute of the same name.
    Otherwise they are all its attributes, except learnt ones, whose names end in an underscore.
    """
    if isinstance(part, partial):
        positional = {str(index): value for index, value in enumerate(part.args)}
        settings = positional | part.keywords
    elif hasattr(part, "__name__"):  # a function or a class
        settings = {}
    else:
        names = list(inspect.signature(type(part).__init__).parameters)[1:]  # without self
        if not all(hasattr(part, name) for name in names):
            names = [name for name in getattr(part, "__dict__", {}) if not name.endswith("_")]
        settings = {name: getattr(part, name) for name in names}
    return {name: _for_json(value) for name, value in settings.items()}


def label(part: object) -> str:
    """Return `part` as one would type it, such as ``Mine(size=8)``. A string stays as it is."""
    if isinstance(part, str):
        return part
    return written(part_name(part), part_settings(part))


def written(name: str, settings: Mapping[str, object]) -> str:
    """Write a call of `name`, with `settings` as its keyword arguments.

    >>> written("Mine", {"size": 8, "mode": "fast"})
    "Mine(size=8, mode='fast')"
    """
    arguments = ", ".join(f"{key}={value!r}" for key, value in settings.items())
    return f"{name}({arguments})"


def _for_json(value: object) -> object:
    """Convert a setting to numbers, strings, lists and dictionaries. Other objects get a name."""
    if isinstance(value, np.generic):
        value = value.item()
    if isinstance(value, float) and not np.isfinite(value):
        return str(value)
    if value is None or isinstance(value, str | int | float):
        return value
    if isinstance(value, os.PathLike):
        return os.fspath(value)
    if isinstance(value, list | tuple | range):
        return [_for_json(item) for item in value]
    if isinstance(value, Mapping):
        return {str(key): _for_json(item) for key, item in value.items()}
    if isinstance(value, np.ndarray):
        return f"array {digest(value)[:8]}"
    has_settings = any(hasattr(value, method) for method in ("describe", "encode", "get_params"))
    return label(value) if has_settings else part_name(value)
