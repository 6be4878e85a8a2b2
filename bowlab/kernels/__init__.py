"""The inner loops, compiled by numba. Each is held against a few lines of NumPy in its test."""
