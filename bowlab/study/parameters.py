"""What each notebook parameter may be. A name means the same in every notebook."""

import ast
import os
from collections.abc import Callable, Collection, Iterable, Mapping
from functools import partial
from typing import Any

from bowlab.core.errors import (
    InputError,
    check_choice,
    check_integer,
    check_positive,
    check_switch,
    suggestion,
)
from bowlab.features.encodings import POOLINGS
from bowlab.features.sift import DenseSIFT
from bowlab.features.words import METHODS
from bowlab.study.style import Look

Rule = Callable[[str, Any], object]


def _optional(rule: Rule) -> Rule:
    return lambda name, value: value is None or rule(name, value)


def _list_of(rule: Rule, may_be_empty: bool = False) -> Rule:
    def check(name: str, values: Any) -> None:
        if not isinstance(values, list | tuple) or not (values or may_be_empty):
            hint = (
                " papermill's -p passes text; use its -y or -f." if "[" in str(values)[:1] else ""
            )
            raise InputError(
                f"{name} must be a list in square brackets, not {values!r}."
                + (hint if isinstance(values, str) else "")
            )
        for value in values:
            rule(f"each of {name}", value)

    return check


def _text(name: str, value: Any) -> None:
    if not isinstance(value, str | os.PathLike):
        raise InputError(f"{name} must be text, not {value!r}. Put it in quotes.")


_COUNTS = "step n_words n_points n_runs n_dictionaries n_draws n_browse random_points split_points"
_COUNTS += " n_timed max_test"
RULES: dict[str, Rule] = {
    **dict.fromkeys(_COUNTS.split(), check_integer),
    "seed": partial(check_integer, minimum=0),
    "n_members": partial(check_integer, minimum=2),
    "max_images": _optional(check_integer),
    "max_side": _optional(check_integer),
    "datasets": _list_of(_text),
    "background": _list_of(_text, may_be_empty=True),
    "n_train": _list_of(check_integer),
    "other_sizes": _list_of(check_integer, may_be_empty=True),
    "class_counts": _list_of(check_integer),
    "scales": _list_of(lambda _, scale: DenseSIFT(scales=[scale])),
    "sigma": check_positive,
    "C": check_positive,
    "method": partial(check_choice, valid=METHODS),
    "assignment": partial(check_choice, valid=("hard", "soft", "vlad", "fisher")),
    "pooling": partial(check_choice, valid=POOLINGS),
    "skip_unreadable": check_switch,
    "photograph": _optional(_text),
    "results": _optional(_text),
    "out": _text,
}


def check_values(parameters: Mapping[str, Any]) -> None:
    """Parameters that you add to a copied notebook have no rule, and pass."""
    for name, value in parameters.items():
        if name in RULES:
            RULES[name](name, value)
    Look(**{name: parameters[name] for name in vars(Look()) if name in parameters})
    for name in ("n_points", "random_points", "split_points"):
        points, words = parameters.get(name), parameters.get("n_words", 0)
        if points is not None and points < words and parameters.get("method") != "random":
            raise InputError(
                f"n_words={words} is more than {name}={points}, which must supply them."
            )


def check_names(names: Iterable[str], known: Collection[str], owner: str) -> None:
    for name in names:
        if name not in known:
            raise InputError(f"{name!r} is not a parameter of {owner}. {suggestion(name, known)}")


def assignments(cell: str) -> dict[str, ast.expr]:
    """The names that a parameters cell sets, with their expressions."""
    found = {}
    for node in ast.parse(cell).body:
        if isinstance(node, ast.Assign | ast.AnnAssign) and node.value is not None:
            target = node.targets[0] if isinstance(node, ast.Assign) else node.target
            if isinstance(target, ast.Name):
                found[target.id] = node.value
    return found
