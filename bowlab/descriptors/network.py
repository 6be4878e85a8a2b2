"""A vision transformer's files, and a pass through it. Only this file touches PyTorch."""

import json
import threading
from collections.abc import Callable, Iterator, Sequence
from contextlib import contextmanager, suppress
from functools import lru_cache
from importlib.metadata import version
from importlib.util import find_spec
from pathlib import Path
from typing import TYPE_CHECKING, Any, ClassVar, NamedTuple

import numpy as np

from bowlab.algorithms.vectors import Bytes, Floats
from bowlab.core.errors import InputError
from bowlab.core.hashing import digest
from bowlab.core.parts import accepts
from bowlab.reading.survey import content_key

if TYPE_CHECKING:
    import torch

Settings = dict[str, Any]  # the contents of one of the model's JSON files

_CONFIG, _PROCESSOR, _WEIGHTS = "config.json", "preprocessor_config.json", "model.safetensors"
FILES = (_CONFIG, _PROCESSOR, _WEIGHTS)  # none of them can hold code
# The values of `model_type` that the tests hold against their own forward pass.
FAMILIES = [
    "dinov2",
    "dinov2_with_registers",
    "dinov3_vit",
    "vit",
    "deit",
    "beit",
    "ijepa",
    "vit_msn",
    "yolos",
    "clip_vision_model",
    "siglip_vision_model",
]
_SHAPE = {"patch_size", "num_hidden_layers", "hidden_size"}
# Settings by which a configuration could name code to fetch, or other files to load.
_UNTRUSTED = ("auto_map", "implementation", "quantization", "transformers_weights")
_loading = threading.Lock()


class Reading(NamedTuple):
    """How to feed a network and read its output. The defaults suit DINOv2 and ViT.

    Its repr goes into the hash that saved models record, so its names must stay as they are.
    """

    mean: Sequence[float] | float | None
    std: Sequence[float] | float | None
    white: float = 255  # the pixel value that becomes 1
    norms: tuple[str, ...] = ("layernorm", "norm")  # what the final normalisation may be called
    n_trailing: int = 0  # tokens after the patches


class Network:
    """A model, by its hub name or its folder. The weights are loaded when an image needs them.

    `key` is a hash of the model's files, and of its `Reading` unless that is the default one.
    Given the `weights` that a saved model recorded, the key must start with them. Models that were
    saved with a hash of the files alone were trained with the default `Reading`, and keep it.
    """

    is_in_use: ClassVar[bool] = False  # by this process

    def __init__(self, model: str, weights: str | None = None) -> None:
        self.model = model
        self.folder = _folder_of(model)
        Network.is_in_use = True
        self.config = _vision_half(_read_settings(self.folder / _CONFIG))
        processor = _read_settings(self.folder / _PROCESSOR)

        self.key = digest(*(content_key(self.folder / name) for name in FILES))
        self.reading = Reading(processor.get("image_mean"), processor.get("image_std"))
        if weights != self.weights:
            own_reading = self._own_reading(processor)
            if own_reading != self.reading:
                self.key = digest(self.key, own_reading)
                self.reading = own_reading
        if weights not in (None, self.weights):
            raise InputError(
                f"{model} has other weights in {self.folder} than this descriptor was made with. "
                "Put the right ones in a folder that every machine sees, and use that."
            )
        self.patch: int = self.config["patch_size"]
        self.depth: int = self.config["num_hidden_layers"]
        self.width: int = self.config["hidden_size"]

    @property
    def weights(self) -> str:
        """The start of the key, which is what a saved model records."""
        return self.key[:16]

    def _own_reading(self, processor: Settings) -> Reading:
        """The `Reading` that the model's family and its image processor ask for."""
        family = self.config.get("model_type")
        if family not in FAMILIES or not _SHAPE.issubset(self.config):
            raise InputError(
                f"{self.model} is not a plain vision transformer of a kind that bowlab knows: its "
                f"model_type is {family}. Use one of {', '.join(FAMILIES)}."
            )
        reading = self.reading if processor.get("do_normalize", True) else Reading(0, 1)
        if reading.mean is None or reading.std is None:
            raise InputError(f"{self.folder / _PROCESSOR} lacks image_mean or image_std.")
        rescales = processor.get("do_rescale", True)
        factor = processor.get("rescale_factor", 1 / 255) if rescales else 1
        return reading._replace(
            white=round(1 / factor, 3),
            norms=("post_layernorm",) if family.endswith("_vision_model") else reading.norms,
            n_trailing=self.config.get("num_detection_tokens", 0),
        )

    def tokens(self, images: Bytes, layers: Sequence[int]) -> list[Floats]:
        """For each layer, counted from 1, the tokens (images, tokens, width), the patches last."""
        import torch

        with _loading:
            module = _load(self.model, self.weights)
        mean, std, white, norms, n_trailing = self.reading
        scaled = (images - white * np.asarray(mean, "f4")) / (white * np.asarray(std, "f4"))
        pixels = torch.from_numpy(scaled).permute(0, 3, 1, 2)
        takes_any_size = accepts(module.forward, "interpolate_pos_encoding")
        options = {"interpolate_pos_encoding": True} if takes_any_size else {}
        # The final normalisation suits earlier layers too, as in DINOv2's own linear probes.
        normalise = _final_normalisation(module, norms)
        with _on_one_thread(), torch.inference_mode():
            pixels = pixels.to(module.device, module.dtype)
            states = module(pixels, output_hidden_states=True, **options).hidden_states
            up_to_last_patch = [states[layer][:, : -n_trailing or None] for layer in layers]
            return [normalise(tokens).float().cpu().numpy() for tokens in up_to_last_patch]


def _final_normalisation(
    module: "torch.nn.Module", names: Sequence[str]
) -> Callable[["torch.Tensor"], "torch.Tensor"]:
    """The network's final normalisation layer, by the first of `names` it has, or the identity."""
    for name in names:
        if hasattr(module, name):
            return getattr(module, name)
    return lambda tokens: tokens


@contextmanager
def _on_one_thread() -> Iterator[None]:
    """Limit PyTorch to one thread in this block, since its threads would compete with bowlab's."""
    import torch

    n_threads = torch.get_num_threads()
    torch.set_num_threads(1)
    try:
        yield
    finally:
        torch.set_num_threads(n_threads)


def _folder_of(model: str) -> Path:
    """The folder that holds all the model's `FILES`. A hub name is downloaded if need be."""
    if not find_spec("torch") or not find_spec("transformers"):
        raise InputError(
            f"{model} needs PyTorch and transformers. In bowlab's folder, run: "
            'pip install ".[deep]"'
        )
    folder = Path(model) if Path(model).is_dir() else _download(model)
    if missing := _missing_files(folder):
        raise InputError(
            f"{model} has no {' and no '.join(missing)}. Save the model and its image "
            "processor with save_pretrained. Weights in other formats are never loaded."
        )
    return folder


def _missing_files(folder: Path) -> list[str]:
    return [name for name in FILES if not (folder / name).is_file()]


def _download(name: str) -> Path:
    """The local folder of a model on the Hugging Face hub, which is downloaded if it is absent.

    A copy on this machine is never updated, so that the weights do not change during a study.
    """
    from huggingface_hub import snapshot_download

    with suppress(Exception):
        folder = Path(snapshot_download(name, allow_patterns=list(FILES), local_files_only=True))
        if not _missing_files(folder):
            return folder
    try:
        return Path(snapshot_download(name, allow_patterns=list(FILES)))
    except Exception as error:  # the hub, the network and the name each fail in their own ways
        raise InputError(
            f"{name} is not a folder, and cannot be downloaded ({type(error).__name__}). Check the "
            f"name and the network, or put its {', '.join(FILES)} in a folder, and use "
            "DeepPatches(folder)."
        ) from None


def _read_settings(file: Path) -> Settings:
    """Read one of the model's JSON files."""
    try:
        return dict(json.loads(file.read_bytes()))
    except (ValueError, TypeError):
        raise InputError(f"{file} is damaged. Copy it again.") from None


def _vision_half(config: Settings) -> Settings:
    """The settings of the part that sees images, without any that could name code."""
    family = config.get("model_type")
    if family in ("clip", "siglip"):  # their files leave out whatever is the default
        from transformers import AutoConfig

        stated = config.get("vision_config_dict") or config.get("vision_config") or {}
        trusted = _trusted(stated | {"model_type": f"{family}_vision_model"})
        config = AutoConfig.for_model(**trusted).to_dict()
    return _trusted(config)


def _trusted(config: Settings) -> Settings:
    """The configuration without the settings that could name code or other files to load."""
    return {
        name: value
        for name, value in config.items()
        if not any(word in name for word in _UNTRUSTED)
    }


@lru_cache(maxsize=4)
def _load(model: str, weights: str) -> "torch.nn.Module":
    """The network with its weights, on a GPU if one works."""
    import torch

    network = Network(model, weights)  # the files may have changed, or this may be a worker
    device, precision = _device_and_precision()
    try:
        module = _build(network, getattr(torch, precision))
    except Exception as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(
            f"The model in {network.folder} cannot be loaded ({reason}). Copy it again, or "
            "upgrade transformers. Code that comes with a model is never run."
        ) from None
    return module.to(device).eval()


def _device_and_precision() -> tuple[str, str]:
    """Where and in which type of number this machine runs a network, by PyTorch's names."""
    import torch

    if _has_working_gpu():
        return "cuda", "float32"
    # bfloat16 halves the time on a processor that has it, and is very slow on others.
    has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
    return "cpu", "bfloat16" if has_bfloat16 else "float32"


def network_record() -> tuple[dict[str, str], dict[str, str]]:
    """For a run's record, the libraries' versions and the arithmetic of any network in use."""
    if not Network.is_in_use:
        return {}, {}
    device, precision = _device_and_precision()
    versions = {library: version(library) for library in ("torch", "transformers")}
    return versions, {"network_device": device, "network_precision": precision}


def _has_working_gpu() -> bool:
    """Whether PyTorch finds a CUDA GPU, and can compute on it."""
    import torch

    try:
        return torch.cuda.is_available() and bool(torch.ones(1, device="cuda").sum())
    except Exception:  # a card may be there, and too old for this build of PyTorch
        return False


def _build(network: Network, dtype: "torch.dtype") -> "torch.nn.Module":
    """Make the PyTorch module from the network's configuration, and load all its weights."""
    import transformers
    from safetensors.torch import load_file

    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list the unused weights of any head
    try:
        config = transformers.AutoConfig.for_model(**network.config)
        model_class = transformers.MODEL_MAPPING[type(config)]
        options = {"add_pooling_layer": False} if accepts(model_class, "add_pooling_layer") else {}
        module, report = model_class.from_pretrained(
            None,
            config=config,
            state_dict=load_file(network.folder / _WEIGHTS),
            dtype=dtype,
            output_loading_info=True,
            **options,
        )
    finally:
        transformers.logging.set_verbosity(verbosity)
    if report["missing_keys"]:  # those weights would be left at random
        raise ValueError(f"it lacks {min(report['missing_keys'])}")
    return module
