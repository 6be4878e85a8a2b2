"""The error and the warning that bad input gets, and the checks that raise them."""

import difflib
import math
import warnings
from collections.abc import Iterable
from numbers import Integral, Real

MAX_LISTED = 40


class InputError(ValueError):
    """A file or parameter cannot be used. The message names it, and says what to do."""

    def _render_traceback_(self) -> list[str]:
        """Make Jupyter show only the message, since a traceback does not help with bad input."""
        return [f"InputError: {self}"]


class InputWarning(UserWarning):
    """The work goes on, but something about the input may surprise you."""


def warn(message: str) -> None:
    """Give `message` as an `InputWarning`. The command line prints it as a note."""
    warnings.warn(message, InputWarning, stacklevel=3)


def listing(items: Iterable[object], limit: int | None = MAX_LISTED) -> str:
    """Format `items` as indented lines, to be appended to a message.

    Items beyond the first `limit` are only counted. With None, all are shown.

    >>> print("Left out:" + listing(["a.png", "b.png", "c.png"], limit=2))
    Left out:
      a.png
      b.png
      and 1 more
    """
    lines = list(items)
    if limit is not None and len(lines) > limit:
        lines[limit:] = [f"and {len(lines) - limit:,} more"]
    return "".join(f"\n  {line}" for line in lines)


def suggestion(word: object, valid: Iterable[str]) -> str:
    """Return sentences that offer the `valid` choice nearest to `word`, and list all of them."""
    options = list(valid)
    nearest = difflib.get_close_matches(str(word), options, n=1, cutoff=0.5)
    guess = f"Did you mean {nearest[0]!r}? " if nearest else ""
    return f"{guess}Choose from: {', '.join(options)}."


def check_choice(name: str, value: object, valid: Iterable[str]) -> None:
    """Raise an InputError unless `value`, of the parameter `name`, is one of `valid`."""
    options = list(valid)
    if value not in options:
        raise InputError(f"{name} cannot be {value!r}. {suggestion(value, options)}")


def check_integer(name: str, value: object, minimum: int = 1) -> None:
    """Raise an InputError unless `value`, of the parameter `name`, is an integer >= `minimum`."""
    if isinstance(value, bool) or not isinstance(value, Integral) or int(value) < minimum:
        raise InputError(f"{name} must be a whole number, {minimum} or more, not {value!r}.")


def check_switch(name: str, value: object) -> None:
    """Raise an InputError unless `value`, of the parameter `name`, is True or False."""
    if not isinstance(value, bool):
        raise InputError(f"{name} must be True or False, not {value!r}.")


def check_positive(name: str, value: object) -> None:
    """Raise an InputError unless `value`, of the parameter `name`, is finite and above 0."""
    if isinstance(value, bool) or not isinstance(value, Real) or not 0 < float(value) < math.inf:
        raise InputError(f"{name} must be a number above 0, not {value!r}.")
