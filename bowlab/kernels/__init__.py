"""Fast forms, compiled by numba, of functions that `algorithms/` defines in plain NumPy.

Each kernel's docstring says what it computes. Its test holds it against the `plain_` function
that stands beside its caller in `algorithms/`.
"""
