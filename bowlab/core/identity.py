"""A cache key for any object: its class, its settings and, where they are a user's, its code.

It sees the functions and variables that the code names. It cannot see files that the code reads,
nor edits to an installed package that keep its version. An object may say all that matters about
its state in a `cache_key` attribute.
"""

import dis
import inspect
import sys
import sysconfig
from functools import cached_property
from types import CodeType, FunctionType, ModuleType
from typing import Any

from joblib.hashing import NumpyHasher

from bowlab.core.cache import Unkept
from bowlab.core.errors import warn
from bowlab.core.parts import label, part_name

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_IMMUTABLE_TYPE = 1 << 8


def identity(thing: object) -> str:
    """Equal for objects that behave alike, in any process. `Unkept` if it cannot be hashed."""
    try:
        return str(_Hasher().hash(thing))
    except Exception as error:  # objects refuse to be pickled in many ways
        warn(
            f"Work with {part_name(thing)} is not cached, since it cannot be hashed "
            f"({error.args[0] if error.args else error}). Give it a `cache_key` to change that."
        )
        return Unkept(id(thing))


def alike(one: object, other: object) -> bool:
    """By name and settings, if they are of one class or cannot be hashed; else by `identity`."""
    if type(one) is type(other):
        return label(one) == label(other)
    keys = identity(one), identity(other)
    return label(one) == label(other) if isinstance(keys[0], Unkept) else keys[0] == keys[1]


class _Hasher(NumpyHasher):
    """joblib's hash of a pickle, which by itself knows classes and functions only by name.

    cloudpickle's bytes would not do: they hold the cell's number and the process's.
    """

    def __init__(self) -> None:
        super().__init__("sha256")
        self.met: dict[int, object] = {}

    def reducer_override(self, thing: Any) -> Any:
        if thing is list:  # what the others are reduced to
            return NotImplemented
        if isinstance(thing, type | FunctionType | ModuleType):
            again, self.met[id(thing)] = id(thing) in self.met, thing  # code may name itself
            return list, ([thing.__name__] if again else _definition(thing),)
        contents: list[Any]
        if isinstance(thing, CodeType):  # without its file and line numbers
            contents = [thing.co_code, thing.co_consts, thing.co_names, thing.co_exceptiontable]
        elif isinstance(thing, property | cached_property):
            contents = [thing.fget if isinstance(thing, property) else thing.func]
        elif inspect.getattr_static(thing, "__wrapped__", None) is not None:  # numba, lru_cache
            contents = [thing.__wrapped__]
        elif inspect.getattr_static(thing, "cache_key", None) is not None:
            contents = [type(thing), thing.cache_key]
        else:
            return NotImplemented
        return list, (contents,)


def _definition(thing: Any) -> list[Any]:
    is_module = isinstance(thing, ModuleType)
    home = thing if is_module else sys.modules.get(thing.__module__)
    name = getattr(thing, "__qualname__", thing.__name__)
    if home is not None and "<" not in name and _is_installed(home, thing):
        package = home.__name__.partition(".")[0]
        # The cache's own versions say when bowlab's results change.
        version = package != "bowlab" and vars(sys.modules[package]).get("__version__")
        return [home.__name__, name, str(version)]
    if isinstance(thing, FunctionType):
        names = sorted(global_names(thing.__code__) & thing.__globals__.keys())
        used = {variable: thing.__globals__[variable] for variable in names}
        closure = [cell.cell_contents for cell in thing.__closure__ or ()]
        return [name, thing.__code__, thing.__defaults__, thing.__kwdefaults__, closure, used]
    members = {
        key: value
        for key, value in vars(thing).items()
        if not key.startswith(("__", "_abc_")) or isinstance(value, FunctionType)
    }
    return [name, members, () if is_module else thing.__bases__]


def _is_installed(home: ModuleType, thing: Any) -> bool:
    if home.__name__ == "builtins" and not isinstance(thing, ModuleType):
        # Classes made by `exec` claim this home too, but only C's are immutable.
        return isinstance(thing, type) and bool(thing.__flags__ & _IMMUTABLE_TYPE)
    if home.__name__ == "__main__":
        return False
    file = vars(home).get("__file__") or _STANDARD_LIBRARY
    ours = home.__name__.partition(".")[0] == "bowlab"
    return ours or file.startswith(_STANDARD_LIBRARY) or "-packages" in file


def global_names(code: CodeType) -> set[str]:
    """The global variables that this code reads, in its inner functions too."""
    names = {i.argval for i in dis.get_instructions(code) if i.opname in _LOADS}
    inner = [global_names(part) for part in code.co_consts if isinstance(part, CodeType)]
    return names.union(*inner)
