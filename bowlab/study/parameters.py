"""What the parameters of our own notebooks may be. Those that a user adds are the user's affair."""

import ast
import json
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path
from typing import Any

from bowlab.core.errors import InputError, check_integer, check_positive, check_switch, suggestion
from bowlab.core.shipped import shipped_notebooks

Rule = Callable[[str, Any], object]
OF_SIFT = ("step", "scales")
MAX_REPEATS = 1000


def _optional(rule: Rule) -> Rule:
    return lambda name, value: value is None or rule(name, value)


def _list_of(rule: Rule, may_be_empty: bool = False) -> Rule:
    def check(name: str, values: Any) -> None:
        if not isinstance(values, list | tuple) or not (values or may_be_empty):
            is_text = isinstance(values, str) and values.startswith("[")
            hint = " papermill's -p passes text; use its -y or -f." if is_text else ""
            raise InputError(f"{name} must be a list in square brackets, not {values!r}.{hint}")
        for value in values:
            rule(f"each of {name}", value)

    return check


def _text(name: str, value: Any) -> None:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be text, not {value!r}. Put it in quotes.")


def _source(name: str, value: Any) -> None:
    _text(name, value.get("folder") if isinstance(value, dict) else value)


def _switch_or_names(name: str, value: Any) -> None:
    (_list_of(_text, may_be_empty=True) if isinstance(value, list) else check_switch)(name, value)


def _repeats(name: str, value: Any, minimum: int = 1) -> None:
    check_integer(name, value, minimum)
    if value > MAX_REPEATS:
        raise InputError(f"{name} stops at {MAX_REPEATS:,}, not {value:,}.")


# Any other parameter must be of its default's kind.
RULES: dict[str, Rule] = {
    **dict.fromkeys(["n_runs", "n_dictionaries", "n_draws"], _repeats),
    "n_members": partial(_repeats, minimum=2),
    "seed": partial(check_integer, minimum=0),
    "n_draws_between": _optional(_repeats),
    "max_images": _optional(check_integer),
    "max_side": _optional(check_integer),
    "datasets": _list_of(_source),
    "group_near_copies": _switch_or_names,
    **dict.fromkeys(["background", "unequal"], _list_of(_text, may_be_empty=True)),
    "other_sizes": _list_of(check_integer, may_be_empty=True),
    "scales": _list_of(check_positive),
    "sigmas": _optional(_list_of(check_positive)),
    "sigma": _optional(check_positive),
    "C": _optional(check_positive),
    **dict.fromkeys(["photograph", "results", "model", "recipe"], _optional(_text)),
    "out": _text,
}
_KINDS: dict[type, Rule] = {bool: check_switch, int: check_integer, float: check_positive}


def check_values(parameters: Mapping[str, Any], defaults: Mapping[str, Any]) -> None:
    """Check those `parameters` that have one of these `defaults`."""
    own = {name: value for name, value in parameters.items() if name in defaults}
    for name, value in own.items():
        default = defaults[name]
        if rule := RULES.get(name) or _KINDS.get(type(default)):
            rule(name, value)
        elif isinstance(default, list) and default and type(default[0]) is int:
            _list_of(check_integer)(name, value)
    words = own.get("n_words")
    for name in ("n_points", "random_points", "split_points"):
        if isinstance(words, int) and own.get(name, words) < words:
            raise InputError(
                f"n_words={words} is more than {name}={own[name]}, which must supply them."
            )


def check_names(names: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{name!r} is not a parameter of {owner}. {suggestion(name, known)}")


def check_injected(sources: Iterable[str], named: Collection[str] | None, owner: str) -> list[str]:
    """The names that papermill was given. A misspelt one would only get a warning from it."""
    known: list[str] = []
    for source in sources:
        with suppress(SyntaxError):
            assigned = [name for name in literals(source) if not name.startswith("PAPERMILL_")]
            if source.startswith("# Parameters\n") and known:
                check_names(assigned, known if named is None else named, owner)
                return assigned
            known += assigned
    return []


def is_setting(value: Any) -> bool:
    """Plain data, a function, or a part such as a descriptor or a classifier."""
    if isinstance(value, list | tuple | dict):
        return all(map(is_setting, value.items() if isinstance(value, dict) else value))
    if hasattr(value, "shape"):
        return hasattr(value, "flat") and value.size <= 1000 and value.dtype != object
    is_part = any(hasattr(type(value), name) for name in ("describe", "encode", "get_params"))
    is_function = callable(value) and hasattr(value, "__name__") and not isinstance(value, type)
    is_plain = isinstance(value, str | int | float | range | os.PathLike | None)
    return is_plain or is_function or is_part


def plain(value: Any) -> Any:
    """A copy that JSON can hold."""
    from bowlab.core.parts import label  # and NumPy, which checking a command does without

    def convert(part: Any) -> Any:
        if hasattr(part, "tolist"):
            return part.tolist()
        is_part = is_setting(part) and not isinstance(part, os.PathLike | range)
        return label(part) if is_part else str(part)

    return json.loads(json.dumps(value, default=convert))


def check_out(out: Path) -> None:
    """Say now, and not after the work, that its results could not be written."""
    nearest = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Results cannot go in {out}: {nearest} is not a folder to write in.")


def refuse_sift_settings(given: Iterable[str]) -> None:
    if unused := [name for name in given if name in OF_SIFT]:
        raise InputError(
            f"descriptor is given together with SIFT's {' and '.join(unused)}, which it would not "
            "use. Leave one out."
        )


def literals(cell: str) -> dict[str, Any]:
    """The names that a cell sets, with their values; `...` stands for one that is not a literal."""
    found: dict[str, Any] = {}
    for node in ast.parse(cell).body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                found[target.id] = ...
                with suppress(ValueError, TypeError):
                    found[target.id] = ast.literal_eval(node.value)
    return found


def defaults_of(notebook: Path) -> dict[str, Any]:
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        tagged = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
        return literals("\n".join("".join(cell["source"]) for cell in tagged))
    except (ValueError, SyntaxError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read the parameters of {notebook}: {error}") from None


def shipped_defaults(name: str) -> dict[str, Any]:
    """Of our notebook of this name, if there is one."""
    path = shipped_notebooks().get(name)
    return defaults_of(path) if path else {}
