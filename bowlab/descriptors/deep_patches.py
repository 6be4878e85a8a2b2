"""A vision transformer's tokens as local descriptors, kept in the cache."""

import os
from collections.abc import Sequence
from dataclasses import KW_ONLY, dataclass
from typing import Self, cast

import numpy as np
from numpy.typing import ArrayLike, NDArray
from PIL import Image

from bowlab.algorithms.tokens import patch_frames, round_tokens, token_descriptors
from bowlab.algorithms.vectors import Bytes, Floats
from bowlab.core.cache import Entry, cached
from bowlab.core.errors import InputError, check_choice, check_integer
from bowlab.core.hashing import digest
from bowlab.descriptors.network import Network
from bowlab.reading.pixels import as_pixels


@dataclass(frozen=True)
class DeepPatches:
    """The tokens of one layer of a vision transformer, each scaled to length 512, as SIFT is.

    It needs the extra `deep`. Tokens are rounded to 8 bits and kept in the cache, so an image
    passes through the network once. A CUDA GPU is used if one works, but that is untried.

    Parameters
    ----------
    model : str or path, default="facebook/dinov2-small"
        A name on the Hugging Face hub, or a folder. Only safetensors weights are loaded.
    layer : int, optional
        The layer whose tokens are taken, counted from 1. By default it is the last.
    size : int, default=224
        The whole image is resized to a square of this side. It must be a multiple of the side of
        the network's patches.
    tokens : {"patches", "class"}, default="patches"
        "class" takes only the one token that stands for the whole image.
    with_layers : sequence of int, default=()
        Other layers to store from the same pass, for descriptors that will want them later.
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
        if not isinstance(self.model, str | os.PathLike):
            raise InputError(f"model must be a name on the hub or a folder, not {self.model!r}.")
        if np.ndim(self.with_layers) != 1:
            raise InputError(f"with_layers must be a list such as [3], not {self.with_layers!r}.")
        folder = os.path.abspath(os.path.expanduser(self.model))  # a worker needs the full path
        object.__setattr__(self, "model", folder if os.path.isdir(folder) else str(self.model))
        object.__setattr__(self, "with_layers", tuple(self.with_layers))

        self._network: Network
        saved_weights = vars(self).pop("_saved_weights", None)
        object.__setattr__(self, "_network", Network(self.model, saved_weights))
        if self.layer is None:
            object.__setattr__(self, "layer", self._network.depth)
        self._check_against_network()

    def _check_against_network(self) -> None:
        """Refuse a layer that the network lacks, or a size that its patches do not divide."""
        depth, patch = self._network.depth, self._network.patch
        own, *others = self._layers
        for name, layer in [("layer", own), *(("each of with_layers", other) for other in others)]:
            check_integer(name, layer)
            if layer > depth:
                raise InputError(
                    f"{self.model} has layers 1 to {depth}, so {name} must be at most {depth}, "
                    f"not {layer}."
                )
        if self.size % patch:
            raise InputError(
                f"size must be a multiple of {patch} for {self.model}, and {self.size} is not."
            )

    @classmethod
    def as_saved(cls, weights: str, **settings: object) -> Self:
        """The descriptor that a saved model records, by its `weights` hash and its `settings`.

        It gives what it gave in training, and refuses files with other weights.
        """
        descriptor = cls.__new__(cls)
        vars(descriptor)["_saved_weights"] = weights
        cls.__init__(descriptor, **settings)  # type: ignore[arg-type]
        return descriptor

    @property
    def weights(self) -> str:
        """A hash of the model's files."""
        return self._network.weights

    @property
    def cache_key(self) -> dict[str, object]:
        """What decides the descriptors. Where the model's files lie does not."""
        return vars(self) | {"model": self.weights, "with_layers": (), "_network": None}

    @property
    def dimensions(self) -> int:
        """How many numbers a descriptor has."""
        return self._network.width

    @property
    def _layers(self) -> list[int]:
        """Our own layer first, and then the others to store."""
        return list(dict.fromkeys([cast(int, self.layer), *self.with_layers]))

    @property
    def _side(self) -> int:
        """The patches along one side of the image."""
        return int(self.size // self._network.patch)

    def n_descriptors(self, height: int, width: int) -> int:
        """How many descriptors an image gives. Its `height` and `width` make no difference."""
        return self._side**2 if self.tokens == "patches" else 1

    def describe(self, image: ArrayLike) -> tuple[Floats, Floats]:
        """Describe one image.

        Parameters
        ----------
        image : array (height, width), or (height, width, 3) for RGB
            The pixels, as `read_image` gives them.

        Returns
        -------
        frames : array (n, 3)
            Each patch's x, y and scale, row by row. The scale is a 12th of a patch, as SIFT's is.
        descriptors : array (n, d) of float32
        """
        return self.describe_batch([image])[0]

    def describe_batch(self, images: Sequence[ArrayLike]) -> list[tuple[Floats, Floats]]:
        """`describe` each of the `images`, in one pass through the network."""
        squares = np.array([_square(image, self.size) for image in images])
        contents = [digest(square, self._network.key) for square in squares]
        own_keys, *other_layers_keys = (
            [digest(content, int(layer)) for content in contents] for layer in self._layers
        )

        def compute(todo: list[int]) -> list[Entry]:
            """Run the network on the uncached images, and return their tokens of our layer.

            The tokens of `with_layers` come from the same forward pass, and are cached too.
            """
            own_tokens, *other_layers_tokens = self._network.tokens(squares[todo], self._layers)
            for keys, tokens in zip(other_layers_keys, other_layers_tokens, strict=True):
                _store(tokens, [keys[index] for index in todo])
            return [_as_entry(tokens) for tokens in own_tokens]

        entries = cached("descriptors", own_keys, compute)
        return [
            self._frames_and_descriptors(entry["tokens"], np.shape(image))
            for entry, image in zip(entries, images, strict=True)
        ]

    def _frames_and_descriptors(
        self, tokens: NDArray[np.int8], shape: tuple[int, ...]
    ) -> tuple[Floats, Floats]:
        """Pick the patch tokens or the class token, with frames in an image of this `shape`."""
        height, width = shape[:2]
        n_patches = self._side**2
        if self.tokens == "patches":  # they follow the class token and any registers
            return patch_frames(height, width, self._side), token_descriptors(tokens[-n_patches:])
        if len(tokens) == n_patches:
            raise InputError(f"{self.model} has no class token. Use tokens='patches'.")
        return patch_frames(height, width, side=1), token_descriptors(tokens[:1])


def _square(image: ArrayLike, size: int) -> Bytes:
    """The whole image as an 8-bit RGB square."""
    pixels = as_pixels(image, rgb=True)
    if pixels.dtype != np.uint8:  # 12 bits in a 16-bit file would look black to the network
        brightest = float(pixels.max() or 1)
        pixels = np.rint(pixels * (255 / brightest)).astype(np.uint8)
    return np.asarray(Image.fromarray(pixels).resize((size, size), Image.Resampling.BICUBIC))


def _as_entry(tokens: Floats) -> Entry:
    return {"tokens": round_tokens(tokens)}


def _store(tokens: Floats, keys: Sequence[str]) -> None:
    """Put each image's tokens in the cache, unless they are there already."""
    cached("descriptors", keys, lambda todo: [_as_entry(tokens[index]) for index in todo])
