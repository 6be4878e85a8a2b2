"""One image's descriptors from a file that another program wrote. Nothing is unpickled."""

import io
import os
import re
from pathlib import Path

import numpy as np

from bowlab.algorithms.vectors import Floats, Numbers
from bowlab.core.errors import InputError

_BINDESC1_HEADER = 32  # bytes
_KOEN1_GEOMETRY = 5  # numbers before each descriptor, of which x, y and scale are the first
_FROM_ONE = np.array([1, 1, 0])  # the ColorDescriptors program counts pixels from 1


def read_descriptors(path: str | os.PathLike[str]) -> tuple[Floats, Numbers]:
    """Read one image's descriptors from a file.

    Parameters
    ----------
    path : str or path
        The file. Its content tells which of these formats it has:

        - ``.npy`` holds the descriptors alone. Their frames are then all 0.
        - ``.npz`` holds `descriptors`, and may hold `frames`, whose first three columns are used.
        - KOEN1 (text) and BINDESC1 come from van de Sande's ColorDescriptors program.

    Returns
    -------
    frames : array (n, 3)
        Each descriptor's x, y and scale, with pixels counted from 0.
    descriptors : array (n, d)
    """
    try:
        frames, descriptors = _parse(Path(path).read_bytes())
        return _checked(frames, descriptors)
    except MemoryError:
        raise
    except Exception as error:  # damage shows in many ways
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read as descriptors: {reason}.") from None


def _checked(frames: Numbers | None, descriptors: Numbers) -> tuple[Floats, Numbers]:
    """Check the shapes and values that a file held. Missing frames become zeros."""
    if descriptors.ndim != 2 or descriptors.dtype.kind not in "buif":
        raise ValueError(f"it holds {descriptors.dtype} {descriptors.shape}, not numbers (n, d)")
    if frames is None:
        frames = np.zeros((len(descriptors), 3))
    if frames.ndim != 2 or frames[:, :3].shape != (len(descriptors), 3):
        raise ValueError(f"its frames are {frames.shape}, not ({len(descriptors)}, 3)")
    x_y_scale = frames[:, :3].astype(np.float32)
    if not (np.isfinite(x_y_scale).all() and np.isfinite(descriptors).all()):
        raise ValueError("it holds NaN or infinite values")
    return x_y_scale, descriptors


def _parse(content: bytes) -> tuple[Numbers | None, Numbers]:
    """A file's frames, or None, and its descriptors. Its first bytes tell its format."""
    if content.startswith(b"KOEN1"):
        return _parse_koen1(content.decode("ascii"))
    if content.startswith(b"BINDESC1"):
        return _parse_bindesc1(content)
    if not content.startswith((b"\x93NUMPY", b"PK")):
        raise ValueError("it is not a .npy, .npz, KOEN1 or BINDESC1 file")
    loaded = np.load(io.BytesIO(content), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return None, loaded
    if "descriptors" not in loaded:
        raise ValueError(f"it has no array named descriptors, only {', '.join(loaded)}")
    return loaded.get("frames"), loaded["descriptors"]


def _parse_koen1(text: str) -> tuple[Numbers, Numbers]:
    """Read the frames and descriptors in the text format of the ColorDescriptors program.

    It has three lines of header, then for each point `<CIRCLE five numbers>; the descriptor;`.
    """
    _, length_line, count_line, *lines = text.strip().splitlines()
    length, count = int(length_line), int(count_line)
    if len(lines) != count or not all(line.rstrip().endswith(";") for line in lines):
        raise ValueError(f"it promises {count} points, and has other or unfinished lines")
    if not lines:
        return np.empty((0, 3)), np.empty((0, length))
    table = np.loadtxt([re.sub("<CIRCLE|[>;]", " ", line) for line in lines], np.float32, ndmin=2)
    descriptors = table[:, _KOEN1_GEOMETRY:]
    if table.shape[1] != _KOEN1_GEOMETRY + length:
        raise ValueError(f"it promises {length} numbers a point, and has {descriptors.shape[1]}")
    return table[:, :3] - _FROM_ONE, descriptors


def _parse_bindesc1(content: bytes) -> tuple[Numbers, Numbers]:
    """Read the frames and descriptors in the binary format of the ColorDescriptors program.

    It has a header, then the geometry of all the points, then all their descriptors.
    """
    n_geometry, length, count, item_size = np.frombuffer(content, "<u4", 4, offset=16).tolist()
    promised = _BINDESC1_HEADER + count * (n_geometry + length) * item_size
    if item_size not in (4, 8) or len(content) != promised:
        raise ValueError(f"it has {len(content):,} bytes, where its header promises {promised:,}")
    numbers = np.frombuffer(content, f"<f{item_size}", offset=_BINDESC1_HEADER).copy()
    geometry, descriptors = np.split(numbers, [count * n_geometry])
    frames = geometry.reshape(count, n_geometry)[:, :3] - _FROM_ONE
    return frames, descriptors.reshape(count, length)
