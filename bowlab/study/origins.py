"""Which function made a figure or a table, and from what, so that a report can make it again."""

import weakref
from collections.abc import Callable, Mapping
from functools import wraps
from typing import Any, NamedTuple, TypeVar, cast

import pandas as pd

from bowlab.study.typesetting import to_csv

F = TypeVar("F", bound=Callable[..., Any])


class Origin(NamedTuple):
    function: Callable[..., Any]
    data: pd.DataFrame
    as_made: pd.DataFrame | None  # of a table, so that an edit shows


_origins: dict[int, Origin] = {}  # by the id of what was made, while that lives unchanged


def recorded(function: F) -> F:
    """Mark a function of results. `Study` then keeps its data, so that a report can redo it."""

    @wraps(function)
    def record(results: pd.DataFrame, *options: Any, **more: Any) -> Any:
        made = function(results, *options, **more)
        key, is_table = id(made), isinstance(made, pd.DataFrame)
        _origins.pop(key, None)  # one such function may call another
        if not options and not more and isinstance(results, pd.DataFrame):
            _origins[key] = Origin(function, results.copy(), made.copy() if is_table else None)
            weakref.finalize(made, _origins.pop, key, None)
            if not is_table:  # matplotlib calls this when any part of the figure changes
                made.stale_callback = lambda *_: _origins.pop(key, None)
        return made

    return cast(F, record)


def origin_of(made: Any) -> Origin | None:
    origin = _origins.get(id(made))
    return origin if origin and (origin.as_made is None or origin.as_made.equals(made)) else None


def provenance(origins: Mapping[str, Origin | None], files: dict[str, bytes]) -> dict[str, Any]:
    """The record's `made_by` (our functions only) and `made_from`. `files` gains what it lacks."""
    made_by, made_from = {}, {}
    for key, (function, data, _) in ((key, one) for key, one in origins.items() if one):
        package, _dot, module = function.__module__.rpartition(".")
        if package == "bowlab.experiments":
            made_by[key] = f"{module}.{function.__name__}"
        content = to_csv(data)
        name = next((n for n in reversed(files) if files[n] == content), f"data/{key}.csv")
        files[name], made_from[key] = content, name.removesuffix(".csv")
    return {"made_by": made_by, "made_from": made_from}
