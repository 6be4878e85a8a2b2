"""What the parameters of our own notebooks may be. Those that a user adds are not checked."""

import ast
import json
import os
import re
from collections.abc import Callable, Collection, Iterable, Mapping
from contextlib import suppress
from functools import partial
from pathlib import Path

from bowlab.core.errors import InputError, check_integer, check_positive, check_switch, suggestion
from bowlab.core.shipped import shipped_notebooks

Rule = Callable[[str, object], None]  # takes a parameter's name and value, and may refuse it
OF_SIFT = ("step", "scales")
MAX_REPEATS = 1000
_MAY_BE_LISTS = ("sigmas", "group_near_copies")  # although their defaults are not


def _optional(rule: Rule) -> Rule:
    """A check that accepts None, and otherwise applies `rule`."""

    def check(name: str, value: object) -> None:
        if value is not None:
            rule(name, value)

    return check


def _list_of(rule: Rule, may_be_empty: bool = False) -> Rule:
    """A check that demands a list, and applies `rule` to each of its values."""

    def check(name: str, values: object) -> None:
        if _is_list_as_text(values):
            raise InputError(
                f"{name} is the text {values!r}, and not a list. papermill's -p passes text, so "
                f'give it the list with -y "{name}: {values}".'
            )
        if not isinstance(values, list | tuple):
            raise InputError(f"{name} must be a list in square brackets, not {values!r}.")
        if not values and not may_be_empty:
            raise InputError(f"{name} must list at least one value.")
        for value in values:
            if isinstance(value, str) and re.fullmatch(r"[\d.]+(, *[\d.]+)+", value):
                raise InputError(
                    f'Several values of {name} need square brackets, as in "[{value}]".'
                )
            rule(f"each of {name}", value)

    return check


def _is_list_as_text(value: object) -> bool:
    return isinstance(value, str) and value.startswith("[") and value.endswith("]")


def _text(name: str, value: object) -> None:
    """Refuse a value that is neither text nor a path."""
    if not isinstance(value, str | os.PathLike):
        raise InputError(
            f"{name} must be text, not {value!r}. Put it in quotes; on a command line, in two "
            f"pairs of them, as in \"'{value}'\"."
        )


def _source(name: str, value: object) -> None:
    _text(name, value.get("folder") if isinstance(value, dict) else value)


def _switch_or_names(name: str, value: object) -> None:
    """Refuse a value that is not True, False or a list of names."""
    if isinstance(value, list):
        _list_of(_text, may_be_empty=True)(name, value)
    else:
        check_switch(name, value)


def _repeats(name: str, value: object, minimum: int = 1) -> None:
    """Refuse a number of repeats that is not whole, or is too small or too large."""
    check_integer(name, value, minimum)
    if value not in range(MAX_REPEATS + 1):
        raise InputError(f"{name} stops at {MAX_REPEATS:,}, not {value:,}.")


RULES: dict[str, Rule] = {
    "n_runs": _repeats,
    "n_dictionaries": _repeats,
    "n_draws": _repeats,
    "n_draws_between": _optional(_repeats),
    "n_members": partial(_repeats, minimum=2),
    "seed": partial(check_integer, minimum=0),
    "max_images": _optional(check_integer),
    "max_side": _optional(check_integer),
    "datasets": _list_of(_source),
    "sources": _list_of(_source, may_be_empty=True),
    "group_near_copies": _switch_or_names,
    "background": _list_of(_text, may_be_empty=True),
    "unequal": _list_of(_text, may_be_empty=True),
    "other_sizes": _list_of(check_integer, may_be_empty=True),
    "scales": _list_of(check_positive),
    "sigmas": _optional(_list_of(check_positive)),
    "sigma": _optional(check_positive),
    "C": _optional(check_positive),
    "photograph": _optional(_text),
    "results": _optional(_text),
    "model": _optional(_text),
    "recipe": _optional(_text),
    "out": _text,
}
_RULES_BY_TYPE: dict[type, Rule] = {bool: check_switch, int: check_integer, float: check_positive}


def _rule_for(name: str, default: object) -> Rule | None:
    """A parameter without a rule of its own must be of its default's kind."""
    if name in RULES:
        return RULES[name]
    if isinstance(default, list) and default and type(default[0]) is int:
        return _list_of(check_integer)
    return _RULES_BY_TYPE.get(type(default))


def check_values(parameters: Mapping[str, object], defaults: Mapping[str, object]) -> None:
    """Refuse a bad value among those `parameters` that have one of these `defaults`."""
    ours = {name: value for name, value in parameters.items() if name in defaults}
    for name, value in ours.items():
        if rule := _rule_for(name, defaults[name]):
            rule(name, value)
    n_words = ours.get("n_words")
    for name in ("n_points", "random_points", "split_points"):
        n_points = ours.get(name)
        if isinstance(n_words, int) and isinstance(n_points, int) and n_points < n_words:
            raise InputError(
                f"n_words={n_words} is more than {name}={n_points}, which must supply them. "
                f"Lower n_words, or raise {name}."
            )


def lists_of_one(
    parameters: Mapping[str, object], defaults: Mapping[str, object]
) -> dict[str, list[object]]:
    """Return as lists those `parameters` that have a single value, where `defaults` want a list."""
    lists = {}
    for name, value in parameters.items():
        if name not in defaults:
            continue
        wants_list = isinstance(defaults[name], list | tuple) or name in _MAY_BE_LISTS
        is_single = isinstance(value, str | int | float | dict | os.PathLike)
        if wants_list and is_single and not isinstance(value, bool) and not _is_list_as_text(value):
            lists[name] = [value]
    return lists


def check_names(names: Iterable[str], known: Collection[str], owner: str) -> None:
    """Refuse any of `names` that is not among the `known` parameters of `owner`."""
    for name in names:
        if name not in known:
            raise InputError(f"{name!r} is not a parameter of {owner}. {suggestion(name, known)}")


def check_injected(sources: Iterable[str], named: Collection[str] | None, owner: str) -> list[str]:
    """Return the names that papermill was given, and refuse a misspelt one, of which it only warns.

    Parameters
    ----------
    sources : iterable of str
        The cells that have run. papermill adds one that begins ``# Parameters``.
    named : collection of str, or None
        The valid names. None takes those that the cells above papermill's have set.
    owner : str
        The notebook's name, for the message.
    """
    known: list[str] = []
    for source in sources:
        try:
            assigned = [name for name in _assignments(source) if not name.startswith("PAPERMILL_")]
        except SyntaxError:  # a cell with IPython's magics
            continue
        if source.startswith("# Parameters\n") and known:
            check_names(assigned, known if named is None else named, owner)
            return assigned
        known += assigned
    return []


def check_out(out: Path) -> None:
    """Refuse now, and not after the work, a folder `out` that results cannot be written in."""
    nearest = next(path for path in (out.absolute(), *out.absolute().parents) if path.exists())
    if not nearest.is_dir() or not os.access(nearest, os.W_OK):
        raise InputError(f"Results cannot go in {out}: {nearest} is not a folder to write in.")


def refuse_sift_settings(given: Iterable[str]) -> None:
    """Refuse SIFT's settings among the names that were `given` beside another descriptor."""
    if unused := [name for name in given if name in OF_SIFT]:
        raise InputError(
            f"descriptor is given together with SIFT's {' and '.join(unused)}, which it would not "
            "use. Leave one out."
        )


def _assignments(source: str) -> dict[str, object]:
    """The names that a cell sets, with their values; `...` stands for one that is not a literal."""
    values: dict[str, object] = {}
    for node in ast.parse(source).body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                values[target.id] = ...
                with suppress(ValueError, TypeError):
                    values[target.id] = ast.literal_eval(node.value)
    return values


def only_sets(statement: str, parameters: Collection[str]) -> bool:
    """Whether a `statement` only gives one of `parameters` a literal, or sets `seed` or `out`."""
    return any(
        name in ("seed", "out")
        or name.startswith("PAPERMILL_")
        or (name in parameters and value is not ...)
        for name, value in _assignments(statement).items()
    )


def defaults_of(notebook: Path) -> dict[str, object]:
    """Read the values in the cell of `notebook` that is tagged `parameters`."""
    try:
        cells = json.loads(notebook.read_bytes())["cells"]
        tagged = [cell for cell in cells if "parameters" in cell["metadata"].get("tags", [])]
        return _assignments("\n".join("".join(cell["source"]) for cell in tagged))
    except (ValueError, SyntaxError, KeyError, TypeError) as error:
        raise InputError(f"Cannot read the parameters of {notebook}: {error}") from None


def shipped_defaults(name: str) -> dict[str, object]:
    """Read the default parameters of our notebook of this `name`. Any other name has none."""
    path = shipped_notebooks().get(name)
    return defaults_of(path) if path else {}
