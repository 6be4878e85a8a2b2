"""A vision transformer's tokens as local descriptors."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from bowlab.core.cache import Entry, cached, digest
from bowlab.core.errors import InputError, check_choice, check_integer
from bowlab.descriptors.network import Network
from bowlab.kernels.sift import LENGTH
from bowlab.reading.pixels import as_pixels

Floats = NDArray[np.float32]


@dataclass(frozen=True)
class DeepPatches:
    """The tokens of one layer of a vision transformer, each scaled to length 512, as SIFT is.

    It needs the extra `deep`. Tokens are rounded to 8 bits and kept in the cache, so an image
    passes through the network once. A CUDA GPU is used if one works, but that is untried.

    Parameters
    ----------
    model : a name on the Hugging Face hub, or a folder. Only safetensors weights are loaded.
    layer : counted from 1. None is the last.
    size : the whole image is resized to a square of this side, a multiple of the patch's.
    tokens : "patches", or "class" for the one token that stands for the whole image.
    with_layers : other layers to store from the same pass, for the descriptors that will want them.
    """

    model: str = "facebook/dinov2-small"
    layer: int | None = None
    size: int = 224
    _: KW_ONLY
    tokens: str = "patches"
    with_layers: Sequence[int] = ()

    rgb = True

    def __post_init__(self) -> None:
        check_choice("tokens", self.tokens, ("patches", "class"))
        check_integer("size", self.size)
        if not isinstance(self.model, str | os.PathLike) or np.ndim(self.with_layers) != 1:
            raise InputError("model must be a name or a folder, and with_layers a list of numbers.")
        folder = os.path.abspath(os.path.expanduser(self.model))  # as a worker needs it
        object.__setattr__(self, "model", folder if os.path.isdir(folder) else str(self.model))
        object.__setattr__(self, "with_layers", tuple(self.with_layers))
        self._network: Network
        vars(self)["_network"] = Network(self.model, vars(self).pop("_saved_weights", None))
        depth, patch = self._network.depth, self._network.patch
        object.__setattr__(self, "layer", depth if self.layer is None else self.layer)
        for layer in self._layers:
            check_integer("layer", layer)
            if layer > depth:
                raise InputError(f"{self.model} has layers 1 to {depth}, and no layer {layer}.")
        if self.size % patch:
            raise InputError(f"size must be a multiple of {patch} for {self.model}: {self.size}.")

    @classmethod
    def as_saved(cls, weights: str, **settings: Any) -> Self:
        """The descriptor that a saved model records, which gives what it gave in training."""
        part = cls.__new__(cls)
        vars(part)["_saved_weights"] = weights
        cls.__init__(part, **settings)
        return part

    @property
    def _layers(self) -> list[Any]:
        return list(dict.fromkeys([self.layer, *self.with_layers]))

    @property
    def weights(self) -> str:
        """A hash of the model's files."""
        return self._network.key[:16]

    @property
    def cache_key(self) -> dict[str, Any]:
        """What decides the descriptors, which is not where the model's files lie."""
        return vars(self) | {"model": self.weights, "with_layers": (), "_network": None}

    @property
    def dimensions(self) -> int:
        return int(self._network.width)

    def n_descriptors(self, height: int, width: int) -> int:
        return int(self.size // self._network.patch) ** 2 if self.tokens == "patches" else 1

    def describe(self, image: ArrayLike) -> tuple[Floats, Floats]:
        """Frames (n, 3), row by row, whose scale is a 12th of a patch as SIFT's is, and (n, d)."""
        return self.describe_batch([image])[0]

    def describe_batch(self, images: Sequence[ArrayLike]) -> list[tuple[Floats, Floats]]:
        squares = np.array([_square(image, self.size) for image in images])
        contents = [digest(square, self._network.key) for square in squares]
        own, *others = ([digest(c, int(layer)) for c in contents] for layer in self._layers)

        def compute(todo: list[int]) -> list[Entry]:
            first, *rest = self._network.tokens(squares[todo], self._layers)
            for keys, tokens in zip(others, rest, strict=True):
                _store(tokens, [keys[index] for index in todo])
            return [_rounded(one) for one in first]

        entries = cached("descriptors", own, compute)
        return [self._unpack(e, np.shape(image)) for e, image in zip(entries, images, strict=True)]

    def _unpack(self, entry: Entry, shape: tuple[int, ...]) -> tuple[Floats, Floats]:
        side, rows = 1, entry["tokens"][:1]
        if self.tokens == "patches":
            side = self.size // self._network.patch
            rows = entry["tokens"][-(side**2) :]  # after the class token and any registers
        elif len(entry["tokens"]) == (self.size // self._network.patch) ** 2:
            raise InputError(f"{self.model} has no class token. Use tokens='patches'.")
        descriptors = rows.astype(np.float32)
        descriptors *= LENGTH / np.maximum(np.linalg.norm(descriptors, axis=1, keepdims=True), 1)
        height, width = shape[0] / side, shape[1] / side
        x, y = np.meshgrid(np.arange(side) + 0.5, np.arange(side) + 0.5)
        frames = [x * width - 0.5, y * height - 0.5, np.full_like(x, (height * width) ** 0.5 / 12)]
        return np.dstack(frames).reshape(-1, 3).astype(np.float32), descriptors


def _square(image: ArrayLike, size: int) -> NDArray[np.uint8]:
    pixels = as_pixels(image, rgb=True)
    if pixels.dtype != np.uint8:  # 12 bits in a 16-bit file would look black to the network
        pixels = np.rint(pixels * (255 / float(pixels.max() or 1))).astype(np.uint8)
    return np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC))


def _rounded(tokens: Floats) -> Entry:
    """Each token fills the range of a byte. Its length is restored later, so no scale is kept."""
    peaks = np.maximum(abs(tokens).max(axis=1, keepdims=True), 1e-30)
    return {"tokens": np.rint(tokens * (127 / peaks)).astype(np.int8)}


def _store(tokens: Floats, keys: Sequence[str]) -> None:
    cached("descriptors", keys, lambda todo: [_rounded(tokens[index]) for index in todo])
