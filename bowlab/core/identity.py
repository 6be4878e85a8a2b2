"""A cache key for any object: its class, its settings and, where they are a user's, its code.

It sees the functions and variables that the code names. Files that the code reads show only in
what it gives, so a part that is not ours is also tried on a sample. An object may instead say all
that matters about its state in a `cache_key` attribute.
"""

import dis
import inspect
import sys
import sysconfig
from collections.abc import Iterator
from functools import cache, cached_property, partial
from pathlib import Path
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher
from PIL import Image
from skimage import data

from bowlab.core.cache import Unkept, digest
from bowlab.core.errors import warn
from bowlab.core.parts import extra, label, part_name

_STANDARD_LIBRARY = sysconfig.get_path("stdlib")
_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")
_IMMUTABLE_TYPE = 1 << 8


def identity(thing: object) -> str:
    """Equal for objects that behave alike, in any process. `Unkept` if that cannot be told."""
    key, outputs = _hash(thing), sample_outputs(thing)
    return digest(key, *outputs) if outputs is not None else Unkept(key)


def alike(one: object, other: object) -> bool:
    """By name and settings, if they are of one class or cannot be hashed; else by their code."""
    if type(one) is type(other):
        return label(one) == label(other)
    keys = _hash(one), _hash(other)
    return label(one) == label(other) if isinstance(keys[0], Unkept) else keys[0] == keys[1]


def sample_outputs(thing: object) -> list[Any] | None:
    """What the users' parts in `thing` give for a fixed input. None if one shows nothing."""
    try:
        outputs = [np.asarray(_try(part), float) for part in _users_parts(thing)]
        return outputs if all(np.ptp(output) > 0 for output in outputs) else None
    except Exception:  # it is no descriptor or encoding, or it suits only the user's own images
        return None


def _users_parts(thing: Any) -> Iterator[Any]:
    """`thing` itself, or if it is a model, those among its settings."""
    code = thing if isinstance(thing, type | FunctionType) else type(thing)
    if isinstance(thing, str) or getattr(thing, "cache_key", None) is not None:
        return
    is_part = hasattr(thing, "describe") or hasattr(thing, "encode")
    if not (code.__module__.startswith("bowlab.") if is_part else _is_installed(code)):
        yield thing
    inside = thing.get_params(deep=False) if hasattr(code, "get_params") else thing
    inside = [thing.func] if isinstance(thing, partial) else inside
    if isinstance(inside, dict | list | tuple):
        for item in inside.values() if isinstance(inside, dict) else inside:
            yield from _users_parts(item)


def _try(part: Any) -> Any:
    if not hasattr(part, "describe"):  # points at all distances, so that any radius or width tells
        points = np.random.default_rng(0).random((128, 128)) * np.geomspace(1e-3, 1e2, 128)[:, None]
        return part.encode(np.float32(points[::2]), np.float32(points[1::2]))
    path = f"{data.data_dir}/chelsea.png"
    if by_path := extra(part, "describe_file", "describe"):
        return by_path(path)[1]
    picture = Image.open(path).convert("RGB" if getattr(part, "rgb", False) else "L")
    return part.describe(np.array(picture))[1]


def _hash(thing: object) -> str:
    try:
        return str(_Hasher().hash(thing))
    except Exception as error:  # objects refuse to be pickled in many ways
        warn(
            f"Work with {part_name(thing)} is not cached, since it cannot be hashed "
            f"({error.args[0] if error.args else error}). Give it a `cache_key` to change that."
        )
        return Unkept(id(thing))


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
    name = getattr(thing, "__qualname__", thing.__name__)
    if "<" not in name and _is_installed(thing):
        home = thing.__name__ if is_module else sys.modules[thing.__module__].__name__
        package = home.partition(".")[0]
        # The cache's own versions say when bowlab's results change.
        version = package != "bowlab" and vars(sys.modules[package]).get("__version__")
        return [home, name, str(version)]
    if isinstance(thing, FunctionType):
        names = sorted(_global_names(thing.__code__) & thing.__globals__.keys())
        used = {variable: thing.__globals__[variable] for variable in names}
        closure = [cell.cell_contents for cell in thing.__closure__ or ()]
        defaults = thing.__defaults__, thing.__kwdefaults__
        return [name, thing.__code__, defaults, closure, used, vars(thing).get("cache_key")]
    members = {
        key: value
        for key, value in vars(thing).items()
        if not key.startswith(("__", "_abc_")) or isinstance(value, FunctionType)
    }
    return [name, members, () if is_module else thing.__bases__]


def _is_installed(thing: Any) -> bool:
    if isinstance(thing, ModuleType):
        return is_installed(thing)
    if thing.__module__ == "builtins":
        # Classes made by `exec` claim this home too, but only C's are immutable.
        return isinstance(thing, type) and bool(thing.__flags__ & _IMMUTABLE_TYPE)
    return thing.__module__ in sys.modules and is_installed(sys.modules[thing.__module__])


@cache
def is_installed(module: ModuleType) -> bool:
    """Whether it is ours, Python's or an installed package's. Any other may be edited."""
    package, own = module.__name__.partition(".")[0], vars(module)
    file = own.get("__file__") or next(iter(own.get("__path__") or [_STANDARD_LIBRARY]))
    if package in ("__main__", "bowlab") or Path(file).is_relative_to(_STANDARD_LIBRARY):
        return package != "__main__"
    # `pip install --target` takes any folder, where only its records tell what it put there.
    records = (path for up in Path(file).parents for path in up.glob("*.dist-info/RECORD"))
    return not {"site-packages", "dist-packages"}.isdisjoint(Path(file).parts) or any(
        f"\n{package}/" in path.read_text("utf-8") for path in records
    )


def _global_names(code: CodeType) -> set[str]:
    """The global variables that this code reads, in its inner functions too."""
    names = {i.argval for i in dis.get_instructions(code) if i.opname in _LOADS}
    inner = [_global_names(part) for part in code.co_consts if isinstance(part, CodeType)]
    return names.union(*inner)
