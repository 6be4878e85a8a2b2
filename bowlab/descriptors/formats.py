"""One image's descriptors from a file that another program wrote. Nothing is unpickled."""

import io
import os
import re
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.core.errors import InputError

Array = NDArray[Any]
_HEADER = 32  # bytes of BINDESC1
_FROM_ONE = np.array([1, 1, 0])  # the ColorDescriptors program counts pixels from 1


def read_descriptors(path: str | os.PathLike[str]) -> tuple[NDArray[np.float32], Array]:
    """Frames (n, 3) as x, y and scale, with pixels counted from 0, and descriptors (n, d).

    The format is told by the content:

    - ``.npy``: the descriptors alone. Their frames are then all 0.
    - ``.npz``: `descriptors`, and optionally `frames`, whose first three columns are used.
    - KOEN1 (text) and BINDESC1, from van de Sande's ColorDescriptors program.
    """
    try:
        frames, descriptors = _parse(Path(path).read_bytes())
        if descriptors.ndim != 2 or descriptors.dtype.kind not in "buif":
            raise ValueError(
                f"it holds {descriptors.dtype} {descriptors.shape}, not numbers (n, d)"
            )
        frames = np.zeros((len(descriptors), 3)) if frames is None else frames
        if frames.ndim != 2 or frames[:, :3].shape != (len(descriptors), 3):
            raise ValueError(f"its frames are {frames.shape}, not ({len(descriptors)}, 3)")
        frames = frames[:, :3].astype(np.float32)
        if not (np.isfinite(frames).all() and np.isfinite(descriptors).all()):
            raise ValueError("it holds NaN or infinite values")
    except MemoryError:
        raise
    except Exception as error:  # damage shows in many ways
        reason = getattr(error, "strerror", None) or error
        raise InputError(f"{path} cannot be read as descriptors: {reason}.") from None
    return frames, descriptors


def _parse(content: bytes) -> tuple[Array | None, Array]:
    if content.startswith(b"KOEN1"):
        return _koen1(content.decode("ascii"))
    if content.startswith(b"BINDESC1"):
        return _bindesc1(content)
    if not content.startswith((b"\x93NUMPY", b"PK")):
        raise ValueError("it is not a .npy, .npz, KOEN1 or BINDESC1 file")
    loaded = np.load(io.BytesIO(content), allow_pickle=False)
    if isinstance(loaded, np.ndarray):
        return None, loaded
    if "descriptors" not in loaded:
        raise ValueError(f"it has no array named descriptors, only {', '.join(loaded)}")
    return loaded.get("frames"), loaded["descriptors"]


def _koen1(text: str) -> tuple[Array, Array]:
    _, length, count, *lines = text.strip().splitlines()
    if len(lines) != int(count) or not all(line.rstrip().endswith(";") for line in lines):
        raise ValueError(f"it promises {int(count)} points, and has other or unfinished lines")
    numbers = [re.sub("<CIRCLE|[>;]", " ", line) for line in lines]
    table = np.loadtxt(numbers, np.float32, ndmin=2) if lines else np.empty((0, 5 + int(length)))
    if table.shape[1] != 5 + int(length):
        raise ValueError(f"it promises {int(length)} numbers a point, and has {table.shape[1] - 5}")
    return table[:, :3] - _FROM_ONE, table[:, 5:]


def _bindesc1(content: bytes) -> tuple[Array, Array]:
    per_point, length, count, size = np.frombuffer(content, "<u4", 4, offset=16).tolist()
    promised = _HEADER + count * (per_point + length) * size
    if size not in (4, 8) or len(content) != promised:
        raise ValueError(f"it has {len(content):,} bytes, where its header promises {promised:,}")
    numbers = np.frombuffer(content, f"<f{size}", offset=_HEADER).copy()
    points, descriptors = np.split(numbers, [count * per_point])
    return points.reshape(count, per_point)[:, :3] - _FROM_ONE, descriptors.reshape(count, length)
