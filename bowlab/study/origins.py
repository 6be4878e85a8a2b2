"""Which function made a figure or a table, from what, and whether it was touched since."""

import weakref
from collections.abc import Callable
from dataclasses import dataclass
from functools import wraps
from typing import Any, TypeVar, cast

import pandas as pd

F = TypeVar("F", bound=Callable[..., Any])


@dataclass
class Origin:
    function: Callable[..., Any]
    data: pd.DataFrame
    as_made: pd.DataFrame | None


_origins: dict[int, Origin] = {}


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
