"""Arguments that were released under another name."""

from collections.abc import Callable
from functools import wraps
from operator import attrgetter
from typing import Any, TypeVar

from bowlab.core.errors import InputError

T = TypeVar("T")


def renamed(old: str, new: str) -> Callable[[T], T]:
    """Let a function or a dataclass take the keyword `old` for `new`."""

    def decorate(target: Any) -> Any:
        function = vars(target)["__init__"] if isinstance(target, type) else target

        @wraps(function)
        def translate(*args: Any, **kwargs: Any) -> Any:
            if old in kwargs:
                value = kwargs.pop(old)
                # `dataclasses.replace` passes the present value too, under the new name.
                if type(kwargs.get(new, value)) is not type(value):
                    raise InputError(f"Give {new} or {old}, not both.")
                kwargs[new] = value
            return function(*args, **kwargs)

        if not isinstance(target, type):
            return translate

        def unpickle(self: Any, state: dict[str, Any]) -> None:
            vars(self).update({new if name == old else name: state[name] for name in state})

        added = {"__init__": translate, "__setstate__": unpickle, old: property(attrgetter(new))}
        for name, member in added.items():
            setattr(target, name, member)
        return target

    return decorate
