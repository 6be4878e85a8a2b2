"""Deriving an independent random seed for each purpose from the one seed that a user gives."""

import zlib

import numpy as np

from bowlab.core.errors import check_integer

RandomState = int | np.random.RandomState | None


def derive_seed(seed: int, *purpose: str | int) -> int:
    """Return a 32-bit seed that depends only on the arguments, and never on what ran before.

    Parameters
    ----------
    seed : int
        The seed of the whole experiment, 0 or more.
    *purpose : str or int
        Words and numbers that say what the new seed is for, such as ``"split", 3``. Different
        purposes give statistically independent seeds.

    Examples
    --------
    >>> derive_seed(0, "split", 3) == derive_seed(0, "split", 3) != derive_seed(0, "split", 4)
    True
    """
    check_integer("seed", seed, minimum=0)
    key = [zlib.crc32(part.encode()) if isinstance(part, str) else part for part in purpose]
    return int(np.random.SeedSequence(seed, spawn_key=key).generate_state(1)[0])


def as_seed(random_state: RandomState) -> int:
    """Turn scikit-learn's `random_state` (None, a RandomState or an integer) into an integer."""
    if random_state is None:
        return int(np.random.randint(2**31))
    if isinstance(random_state, np.random.RandomState):
        return int(random_state.randint(2**31))
    check_integer("random_state", random_state, minimum=0)
    return int(random_state)
