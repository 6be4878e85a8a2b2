"""Which of a notebook's variables are its settings, and whether they were changed or misspelt."""

import difflib
import inspect
import os
import re
from collections.abc import Collection, Iterable, Mapping

import numpy as np

from bowlab.core.errors import InputError
from bowlab.core.parts import label, part_settings

MAX_ARRAY_SIZE = 1000  # a larger array is data, and no setting
_LEAST_LIKENESS = 0.75  # of a misspelt name to the right one; `sead` and `seed` have just that
_ASSIGNMENT_TARGET = re.compile(r"(?m)(^|;) *\w+ *(: *\w+ *)?=(?!=)")


def settings_among(variables: Mapping[str, object]) -> dict[str, object]:
    """Return those `variables` that are plain data, parts or the notebook's own functions."""
    return {
        name: value
        for name, value in variables.items()
        if not name.startswith(("_", "PAPERMILL_"))
        and _is_setting(value)
        and not _is_imported(name, value)
    }


def _is_setting(value: object) -> bool:
    """Whether a value can be a parameter: plain data, a small array, a function or a part."""
    if isinstance(value, dict):
        return all(map(_is_setting, value.items()))
    if isinstance(value, list | tuple):
        return all(map(_is_setting, value))
    if isinstance(value, np.ndarray | np.generic):
        return value.size <= MAX_ARRAY_SIZE and value.dtype != object
    is_plain = isinstance(value, str | int | float | range | os.PathLike | None)
    return is_plain or _is_function(value) or _is_part(value)


def _is_function(value: object) -> bool:
    return callable(value) and hasattr(value, "__name__") and not isinstance(value, type)


def _is_part(value: object) -> bool:
    """Whether it is a descriptor, an encoding or an estimator."""
    if isinstance(value, str) or hasattr(value, "shape"):  # text encodes, and a table describes
        return False
    return any(hasattr(type(value), method) for method in ("describe", "encode", "get_params"))


def _is_imported(name: str, value: object) -> bool:
    """`from numpy import median` chooses nothing, while `rule = np.median` does."""
    has_own_name = _is_function(value) and getattr(value, "__name__", None) == name
    return has_own_name and getattr(value, "__module__", None) != "__main__"


def plain(value: object) -> object:
    """Return a copy of `value` that JSON can hold. A part is written as one would type it."""
    if isinstance(value, np.ndarray | np.generic) or hasattr(type(value), "tolist"):
        return plain(value.tolist())  # type: ignore[attr-defined]
    if isinstance(value, dict):
        return {str(key): plain(item) for key, item in value.items()}
    if isinstance(value, list | tuple):
        return [plain(item) for item in value]
    if isinstance(value, str | int | float | None):
        return value
    return label(value) if _is_function(value) or _is_part(value) else str(value)


def plain_values(values: Mapping[str, object]) -> dict[str, object]:
    """Return `plain` copies of these named `values`."""
    return {name: plain(value) for name, value in values.items()}


def state_of(value: object) -> object:
    """Return a snapshot of a setting's `value`, which equals a later one unless it has changed.

    Plain data counts by its value. A function must stay the same object. A part must keep its
    class and its constructor's arguments, but may learn or count as it works.
    """
    if isinstance(value, dict):
        return [state_of(item) for item in value.items()]
    if isinstance(value, list | tuple):
        return [state_of(item) for item in value]
    if _is_function(value):
        return value
    if _is_part(value):
        arguments = inspect.signature(type(value).__init__).parameters
        settings = part_settings(value)
        return type(value), {name: settings[name] for name in settings if name in arguments}
    return repr(plain(value))  # as text, NaN equals itself


def check_spelling(names: Iterable[str], known: Collection[str], sources: Iterable[str]) -> None:
    """Refuse a setting that nothing uses, if its name is nearly that of one that is used.

    Parameters
    ----------
    names : iterable of str
        The notebook's settings.
    known : collection of str
        Names that count as used, although no cell may mention them.
    sources : iterable of str
        All the notebook's code. A name is used if it occurs there other than to be set.
    """
    without_targets = _ASSIGNMENT_TARGET.sub(" ", "\n".join(sources))
    mentioned = set(re.findall(r"\w+", without_targets))
    names = list(names)
    used = [*known, *(name for name in names if name in mentioned)]
    by_lower_case = {name.lower(): name for name in used}
    for name in names:
        if name in used:
            continue
        nearest = difflib.get_close_matches(name.lower(), by_lower_case, 1, _LEAST_LIKENESS)
        if nearest:
            raise InputError(
                f"No cell uses `{name}`. Did you mean `{by_lower_case[nearest[0]]}`? Correct or "
                "delete it, or add the cell that uses it. Then save the notebook, and choose "
                '"Restart Kernel and Run All Cells".'
            )
