"""Reading NumPy arrays from the zip files that hold cache entries, models and indexes."""

import math
import zipfile
from typing import Any

import numpy as np
from numpy.typing import NDArray

_BLOCK = 2**18  # bytes to read at a time, so that a large array is never held twice


def read_member(archive: zipfile.ZipFile, name: str) -> NDArray[Any]:
    """Read one array that `numpy.save` wrote into a zip file, and verify its checksum.

    Parameters
    ----------
    archive : zipfile.ZipFile
        The open zip file.
    name : str
        The member's name in it.

    Raises
    ------
    ValueError
        If the member's size is not the size that its .npy header gives, or if it holds pickled
        objects. Only the header has been read at that point, so a damaged file costs no memory.
    MemoryError
        If the array is sound but does not fit in memory.
    """
    with archive.open(name) as member:
        if np.lib.format.read_magic(member) != (1, 0):
            raise ValueError(f"{name} is in a version of the .npy format that bowlab never writes")
        shape, is_fortran, dtype = np.lib.format.read_array_header_1_0(member)
        if dtype.hasobject:
            raise ValueError(f"{name} holds pickled objects, which bowlab never loads")
        n_bytes = math.prod(shape) * dtype.itemsize
        n_held = archive.getinfo(name).file_size - member.tell()
        if n_held != n_bytes:
            raise ValueError(f"{name} holds {n_held:,} bytes, but its header says {n_bytes:,}")

        content = np.empty(n_bytes, np.uint8)
        # zipfile verifies the checksum when the last byte is read.
        for start in range(0, n_bytes, _BLOCK):
            block = np.frombuffer(member.read(_BLOCK), np.uint8)
            content[start : start + _BLOCK] = block
    return content.view(dtype).reshape(shape, order="F" if is_fortran else "C")
