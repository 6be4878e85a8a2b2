"""Hashes of arrays and plain values, from which the cache's keys are made."""

import hashlib

import numpy as np


class Unkept(str):
    """A cache key that says "never store this work".

    It marks work whose inputs cannot be hashed reliably. The mark is inherited: the `digest` of
    anything that includes an `Unkept` key is `Unkept` too.
    """


def digest(*parts: object) -> str:
    """Return the SHA-256 hash of some values, as 64 hexadecimal digits.

    Parameters
    ----------
    *parts : object
        An array is hashed by its type, shape and content. Any other value is hashed by its `repr`,
        which must therefore show all of it. The `repr` of a list of large arrays does not.
    """
    hashed = hashlib.sha256()
    for part in parts:
        if isinstance(part, np.ndarray):
            hashed.update(f"{part.dtype}{part.shape}".encode())
            hashed.update(np.ascontiguousarray(part).reshape(-1).view(np.uint8).data)
        else:
            hashed.update(f"{part!r}\0".encode())
    if any(isinstance(part, Unkept) for part in parts):
        return Unkept(hashed.hexdigest())
    return hashed.hexdigest()
