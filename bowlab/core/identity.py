"""A cache key for any object, made from its class, its settings and any code that a user wrote.

The key covers the functions and global variables that the user's code names. It cannot cover files
that the code reads, so a user's descriptor or encoding is also run on a fixed sample, and its
output joins the key. An object can replace all of this with a `cache_key` attribute.
"""

import dis
import inspect
import sys
from collections.abc import Iterable, Iterator
from functools import cached_property, partial
from types import CodeType, FunctionType, ModuleType
from typing import Any

import numpy as np
from joblib.hashing import NumpyHasher
from numpy.typing import ArrayLike, NDArray
from PIL import Image
from skimage import data

from bowlab.core.errors import warn
from bowlab.core.hashing import Unkept, digest
from bowlab.core.installed import is_installed
from bowlab.core.parts import extra, label, part_name

_Definition = type | FunctionType | ModuleType
_GLOBAL_LOADS = ("LOAD_GLOBAL", "LOAD_NAME")  # the bytecode instructions that read a global
_IMMUTABLE_TYPE = 1 << 8  # CPython's Py_TPFLAGS_IMMUTABLETYPE


def identity(thing: object) -> str:
    """Return a key that is equal, in any process, for objects that behave alike.

    Parameters
    ----------
    thing : object
        A descriptor, an encoding, a function or an estimator, or a container of those.

    Returns
    -------
    str
        The key. It is `Unkept` if the behaviour of `thing` cannot be established.
    """
    key = _hash(thing)
    outputs = sample_outputs(thing)
    return Unkept(key) if outputs is None else digest(key, *outputs)


def alike(one: object, other: object) -> bool:
    """Return whether two parts, such as two descriptors, are the same part with the same settings.

    Objects of one class are compared by their settings. Objects of two classes are compared by
    their code too, because running a notebook's cell again makes a new class with the same code.
    """
    if type(one) is not type(other):
        first_hash, second_hash = _hash(one), _hash(other)
        if not isinstance(first_hash, Unkept):
            return first_hash == second_hash
    return label(one) == label(other)


def sample_outputs(thing: object) -> list[NDArray[np.float64]] | None:
    """Run each user-written part in `thing` on a fixed input, and return the outputs.

    Returns None if a part fails or gives a constant, since its output then says nothing about it.
    """
    try:
        outputs = [np.asarray(_run_on_sample(part), float) for part in _users_parts(thing)]
        return outputs if all(np.ptp(output) > 0 for output in outputs) else None
    except Exception:  # it is neither descriptor nor encoding, or suits only the user's own images
        return None


def _users_parts(thing: object) -> Iterator[object]:
    """Yield the objects in `thing`, including itself, whose behaviour bowlab cannot vouch for."""
    if isinstance(thing, str) or getattr(thing, "cache_key", None) is not None:
        return
    definition = thing if isinstance(thing, type | FunctionType) else type(thing)
    if hasattr(thing, "describe") or hasattr(thing, "encode"):
        is_known = definition.__module__.startswith("bowlab.")  # another package's may read files
    else:
        is_known = _is_installed(definition)
    if not is_known:
        yield thing
    for item in _contents(thing, definition):
        yield from _users_parts(item)


def _contents(thing: Any, definition: type | FunctionType) -> Iterable[object]:
    """Return a partial's function, an estimator's settings, or a container's items."""
    if isinstance(thing, partial):
        return [thing.func]
    if hasattr(definition, "get_params"):
        thing = thing.get_params(deep=False)
    if isinstance(thing, dict):
        return thing.values()
    return thing if isinstance(thing, list | tuple) else []


def _run_on_sample(part: Any) -> ArrayLike:
    """Describe a photograph with a descriptor, or encode random points with an encoding."""
    if not hasattr(part, "describe"):
        # The points lie at all distances from each other, so that any radius or width matters.
        lengths = np.geomspace(1e-3, 1e2, 128)[:, None]
        points = np.random.default_rng(0).random((128, 128)) * lengths
        return part.encode(np.float32(points[::2]), np.float32(points[1::2]))
    path = f"{data.data_dir}/chelsea.png"
    if describe_file := extra(part, "describe_file", "describe"):
        return describe_file(path)[1]
    picture = Image.open(path).convert("RGB" if getattr(part, "rgb", False) else "L")
    return part.describe(np.array(picture))[1]


def _hash(thing: object) -> str:
    """Hash an object with its code. If that fails, warn and return a key that is never stored."""
    try:
        return str(_Hasher().hash(thing))
    except Exception as error:  # objects refuse to be pickled in many ways
        warn(
            f"Work with {part_name(thing)} is not cached, since it cannot be hashed "
            f"({error.args[0] if error.args else error}). Give it a `cache_key` to change that."
        )
        return Unkept(id(thing))


class _Hasher(NumpyHasher):
    """joblib's hash of an object's pickle, extended to the code of classes and functions.

    A plain pickle holds only their names. cloudpickle holds their code, but also the number of the
    notebook's cell and of the process, so its bytes differ from run to run.
    """

    def __init__(self) -> None:
        super().__init__("sha256")
        self.visited: dict[int, _Definition] = {}  # holding them keeps their ids from being reused

    def reducer_override(self, thing: object) -> object:
        """Tell pickle to hash a list of what matters about `thing`, in place of `thing`."""
        if thing is list:  # the type that everything else is reduced to
            return NotImplemented
        essentials = self._essentials(thing)
        return NotImplemented if essentials is None else (list, (essentials,))

    def _essentials(self, thing: Any) -> list[object] | None:
        """Return the values that decide how `thing` behaves, or None to pickle it as usual."""
        if isinstance(thing, type | FunctionType | ModuleType):
            if id(thing) in self.visited:  # code may refer to itself
                return [thing.__name__]
            self.visited[id(thing)] = thing
            return _describe_definition(thing)
        if isinstance(thing, CodeType):  # without its file name and line numbers
            return [thing.co_code, thing.co_consts, thing.co_names, thing.co_exceptiontable]
        if isinstance(thing, property | cached_property):
            return [thing.fget if isinstance(thing, property) else thing.func]
        if inspect.getattr_static(thing, "__wrapped__", None) is not None:  # numba, lru_cache
            return [thing.__wrapped__]
        if inspect.getattr_static(thing, "cache_key", None) is not None:
            return [type(thing), thing.cache_key]
        return None


def _describe_definition(thing: _Definition) -> list[object]:
    """Return what to hash: the name and version of installed code, or all of a user's code."""
    name = getattr(thing, "__qualname__", thing.__name__)
    is_importable = "<" not in name  # unlike <lambda>, and whatever is defined in <locals>
    if is_importable and _is_installed(thing):
        module = thing if isinstance(thing, ModuleType) else sys.modules[thing.__module__]
        package = module.__name__.partition(".")[0]
        # bowlab's version is left out, since the cache's own versions say when results change.
        version = package != "bowlab" and vars(sys.modules[package]).get("__version__")
        return [module.__name__, name, str(version)]
    if isinstance(thing, FunctionType):
        variables = sorted(_global_names(thing.__code__) & thing.__globals__.keys())
        used_globals = {variable: thing.__globals__[variable] for variable in variables}
        closure = [cell.cell_contents for cell in thing.__closure__ or ()]
        defaults = thing.__defaults__, thing.__kwdefaults__
        return [name, thing.__code__, defaults, closure, used_globals, vars(thing).get("cache_key")]
    members = {
        key: value
        for key, value in vars(thing).items()
        if not key.startswith(("__", "_abc_")) or isinstance(value, FunctionType)
    }
    return [name, members, () if isinstance(thing, ModuleType) else thing.__bases__]


def _is_installed(thing: _Definition) -> bool:
    """Return whether a class, function or module is installed code, and not a user's own."""
    if isinstance(thing, ModuleType):
        return is_installed(thing)
    if thing.__module__ == "builtins":
        # Classes made by `exec` claim this module too, but only those written in C are immutable.
        return isinstance(thing, type) and bool(thing.__flags__ & _IMMUTABLE_TYPE)
    return thing.__module__ in sys.modules and is_installed(sys.modules[thing.__module__])


def _global_names(code: CodeType) -> set[str]:
    """Return the names of the global variables that this code or its inner functions read."""
    names = {step.argval for step in dis.get_instructions(code) if step.opname in _GLOBAL_LOADS}
    for constant in code.co_consts:
        if isinstance(constant, CodeType):
            names |= _global_names(constant)
    return names
