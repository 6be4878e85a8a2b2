"""Which function made a figure or a table, and from which rows, so that a report can redo it.

The figure or table carries its own `Origin`, with a fingerprint of itself as it was made. If the
fingerprint differs when a Study keeps it, the user has edited it, and it has no origin any more.
"""

import hashlib
import inspect
import io
import pickle
from collections.abc import Callable, Mapping
from dataclasses import dataclass
from functools import wraps
from typing import ParamSpec, TypeVar

import cloudpickle
import pandas as pd
from matplotlib.cbook import CallbackRegistry
from matplotlib.figure import Figure

from bowlab.study.settings import plain
from bowlab.study.typesetting import to_csv

Arguments = ParamSpec("Arguments")
Made = TypeVar("Made")

# Besides those of bowlab.experiments, a record may name these functions of bowlab.study.
GENERAL_FIGURES = ("panels.interval_figure", "panels.claim_figure")
_ATTRIBUTE = "_bowlab_origin"


@dataclass
class Origin:
    """A function of results, the rows that it was given, and the fingerprint of what it made."""

    function: Callable[..., object]
    rows: pd.DataFrame
    fingerprint: bytes | None = None

    @property
    def our_name(self) -> str | None:
        """The function as ``module.name`` if it is ours. A record never names a user's code."""
        package, _, module = self.function.__module__.rpartition(".")
        name = f"{module}.{self.function.__name__}"
        is_general = package == "bowlab.study" and name in GENERAL_FIGURES
        return name if is_general or package == "bowlab.experiments" else None

    def __reduce__(self) -> tuple[type[None], tuple[()]]:
        """A copy of a figure has no origin, and the origin is no part of the fingerprint."""
        return type(None), ()


def recorded(function: Callable[Arguments, Made]) -> Callable[Arguments, Made]:
    """Decorate a function of results, so that a `Study` keeps the rows that it was given.

    A report can then call the function again, on the rows of several seeds.

    Parameters
    ----------
    function : callable
        Takes a table of results first, and returns a table or a figure. A call is recorded only if
        all further arguments have their default values, since a report passes none.

    Returns
    -------
    callable
        The function, with the same arguments and result.
    """
    signature = inspect.signature(function)

    @wraps(function)
    def recording(*args: Arguments.args, **kwargs: Arguments.kwargs) -> Made:
        """Call the function, and note on its result which rows it was made from."""
        made = function(*args, **kwargs)
        (_, rows), *options = signature.bind(*args, **kwargs).arguments.items()
        defaults = [signature.parameters[name].default for name, _ in options]
        has_defaults = plain([value for _, value in options]) == plain(defaults)
        set_origin(made, function, rows if has_defaults else None)
        return made

    return recording


def set_origin(made: object, function: Callable[..., object], rows: object) -> None:
    """Note that `function` made `made` of `rows`. If those are no table, it has no origin."""
    if not isinstance(made, Figure | pd.DataFrame):
        return
    vars(made).pop(_ATTRIBUTE, None)  # one recorded function may return what another made
    if isinstance(rows, pd.DataFrame):
        origin = Origin(function, rows.copy())
        vars(made)[_ATTRIBUTE] = origin
        origin.fingerprint = _fingerprint(made)


def origin_of(made: Figure | pd.DataFrame) -> Origin | None:
    """Return the origin of the figure or table `made`, unless it has none or was edited since."""
    origin = vars(made).get(_ATTRIBUTE)
    if origin is None or origin.fingerprint is None:
        return None
    return origin if origin.fingerprint == _fingerprint(made) else None


class _FigurePickler(cloudpickle.Pickler):
    """Pickles a figure so that the bytes change only when the figure does."""

    def persistent_id(self, part: object) -> str | None:
        """Leave out matplotlib's registries, whose counters advance each time they are pickled."""
        return "callbacks" if type(part) is CallbackRegistry else None


def _fingerprint(made: Figure | pd.DataFrame) -> bytes | None:
    """A hash of all that it holds. The pickle of a figure is only hashed, and never loaded."""
    if isinstance(made, pd.DataFrame):
        return hashlib.sha256(made.to_csv().encode()).digest()
    buffer = io.BytesIO()
    try:
        _FigurePickler(buffer).dump(made)
    except (pickle.PicklingError, TypeError):  # it holds something like a lock or an open file
        return None
    return hashlib.sha256(buffer.getvalue()).digest()


def provenance(
    origins: Mapping[str, Origin], files: dict[str, bytes]
) -> tuple[dict[str, str], dict[str, str]]:
    """Return a record's `made_by` and `made_from`.

    Parameters
    ----------
    origins : mapping
        By a key such as ``"figures/curve"``, the origin of that figure or table.
    files : dict
        The result folder's files, by name. Rows that none of them holds are added under ``data/``.
    """
    made_by, made_from = {}, {}
    for key, origin in origins.items():
        if origin.our_name:
            made_by[key] = origin.our_name
        content = to_csv(origin.rows)
        holders = [name for name, held in files.items() if held == content]
        name = holders[-1] if holders else f"data/{key}.csv"
        files[name] = content
        made_from[key] = name.removesuffix(".csv")
    return made_by, made_from
