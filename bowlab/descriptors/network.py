"""A vision transformer's files, and a pass through it. Only this file touches PyTorch."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any, NamedTuple

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import digest
from bowlab.core.errors import InputError
from bowlab.core.parts import accepts
from bowlab.reading.survey import content_key

FILES = ("config.json", "preprocessor_config.json", "model.safetensors")  # none can hold code
# By `model_type`: those that the tests hold against their own forward pass.
FAMILIES = ["dinov2", "dinov2_with_registers", "dinov3_vit", "vit", "deit", "beit", "ijepa"]
FAMILIES += ["vit_msn", "yolos", "clip_vision_model", "siglip_vision_model"]
_SHAPE = ("patch_size", "num_hidden_layers", "hidden_size")
# Settings by which a configuration could name code to fetch, or other files to load.
_UNTRUSTED = ("auto_map", "implementation", "quantization", "transformers_weights")
_loading = threading.Lock()


class Reading(NamedTuple):
    """How to feed a network and read its output. The defaults suit DINOv2 and ViT."""

    mean: Any
    std: Any
    white: float = 255  # the pixel value that becomes 1
    norms: tuple[str, ...] = ("layernorm", "norm")  # what the final normalisation may be called
    n_trailing: int = 0  # tokens after the patches


class Network:
    """A model by its hub name or folder. The weights are loaded when an image needs them.

    `weights` is the start of the key that it must have. A key that is a hash of the files alone
    stands for the default `Reading`, which is what older saved models were all trained with.
    """

    def __init__(self, model: str, weights: str | None = None) -> None:
        if not all(map(find_spec, ("torch", "transformers"))):
            raise InputError(
                f"{model} needs PyTorch and transformers. In bowlab's folder, run: "
                'pip install ".[deep]"'
            )
        self.model, self.folder = model, Path(model) if Path(model).is_dir() else _download(model)
        if missing := _missing(self.folder):
            raise InputError(
                f"{model} has no {' and no '.join(missing)}. Save the model and its image "
                "processor with save_pretrained; weights in other formats are never loaded."
            )
        self.config, colours = _vision_half(self._settings(FILES[0])), self._settings(FILES[1])
        self.key = digest(*(content_key(self.folder / name) for name in FILES))
        self.reading = Reading(colours.get("image_mean"), colours.get("image_std"))
        if weights != self.key[:16] and (own := self._own_reading(colours)) != self.reading:
            self.key, self.reading = digest(self.key, own), own
        if weights not in (None, self.key[:16]):
            raise InputError(
                f"{model} has other weights in {self.folder} than this descriptor was made with. "
                "Put the right ones in a folder that every machine sees, and use that."
            )
        self.patch, self.depth, self.width = (self.config[name] for name in _SHAPE)

    def _own_reading(self, colours: dict[str, Any]) -> Reading:
        family = self.config.get("model_type")
        if family not in FAMILIES or not set(_SHAPE) <= set(self.config):
            raise InputError(
                f"{self.model} is not a plain vision transformer of a kind that bowlab knows: its "
                f"model_type is {family}. Use one of {', '.join(FAMILIES)}."
            )
        reading = self.reading if colours.get("do_normalize", True) else Reading(0, 1)
        if reading.mean is None or reading.std is None:
            raise InputError(f"{self.folder / FILES[1]} lacks image_mean or image_std.")
        factor = colours.get("rescale_factor", 1 / 255) if colours.get("do_rescale", True) else 1
        norms = ("post_layernorm",) if family.endswith("_vision_model") else reading.norms
        n_trailing = self.config.get("num_detection_tokens", 0)
        return Reading(reading.mean, reading.std, round(1 / factor, 3), norms, n_trailing)

    def tokens(self, images: NDArray[np.uint8], layers: Sequence[int]) -> list[NDArray[np.float32]]:
        """For each layer, counted from 1: (images, tokens, width), with the patches last."""
        import torch

        with _loading:
            module = _load(self.model, self.key[:16])
        mean, std, white, norms, n_trailing = self.reading
        scaled = (images - white * np.float32(mean)) / (white * np.float32(std))
        pixels = torch.from_numpy(scaled).permute(0, 3, 1, 2)
        any_size = "interpolate_pos_encoding"
        options = {any_size: True} if accepts(module.forward, any_size) else {}
        # The final normalisation suits earlier layers too, as in DINOv2's own linear probes.
        normalise = next((getattr(module, n) for n in norms if hasattr(module, n)), lambda x: x)
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # its own threads would compete with ours
        try:
            with torch.inference_mode():
                pixels = pixels.to(module.device, module.dtype)
                states = module(pixels, output_hidden_states=True, **options).hidden_states
                kept = (states[layer][:, : -n_trailing or None] for layer in layers)
                return [normalise(tokens).float().cpu().numpy() for tokens in kept]
        finally:
            torch.set_num_threads(threads)

    def _settings(self, file: str) -> dict[str, Any]:
        try:
            return dict(json.loads((self.folder / file).read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{self.folder / file} is damaged. Copy it again.") from None


def _vision_half(config: dict[str, Any]) -> dict[str, Any]:
    if config.get("model_type") in ("clip", "siglip"):  # their files leave out what is default
        from transformers import AutoConfig

        half = config.get("vision_config_dict") or config.get("vision_config") or {}
        half = _vision_half(half | {"model_type": f"{config['model_type']}_vision_model"})
        config = AutoConfig.for_model(**half).to_dict()
    return {key: value for key, value in config.items() if not any(u in key for u in _UNTRUSTED)}


def _missing(folder: Path) -> list[str]:
    return [name for name in FILES if not (folder / name).is_file()]


def _download(name: str) -> Path:
    """A copy on this machine wins, so that the weights do not change under a study."""
    from huggingface_hub import snapshot_download

    with suppress(Exception):
        folder = Path(snapshot_download(name, allow_patterns=list(FILES), local_files_only=True))
        if not _missing(folder):
            return folder
    try:
        return Path(snapshot_download(name, allow_patterns=list(FILES)))
    except Exception as error:  # the hub, the network and the name each fail in their own ways
        raise InputError(
            f"{name} is not a folder, and cannot be downloaded ({type(error).__name__}). Check the "
            f"name and the network, or put its {', '.join(FILES)} in a folder, and use "
            "DeepPatches(folder)."
        ) from None


@lru_cache(maxsize=4)
def _load(model: str, weights: str) -> Any:
    import torch
    import transformers
    from safetensors.torch import load_file

    network = Network(model, weights)  # the files may have changed, or this may be a worker
    # bfloat16 halves the time on a processor that has it, and is very slow on others.
    has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
    on_gpu = False
    with suppress(Exception):  # a card may be there, and too old for this build of PyTorch
        on_gpu = torch.cuda.is_available() and bool(torch.ones(1, device="cuda").sum())
    verbosity = transformers.logging.get_verbosity()
    transformers.logging.set_verbosity_error()  # it would list the unused weights of any head
    try:
        config = transformers.AutoConfig.for_model(**network.config)
        kind = transformers.MODEL_MAPPING[type(config)]
        options = {"add_pooling_layer": False} if accepts(kind, "add_pooling_layer") else {}
        module, report = kind.from_pretrained(
            None,
            config=config,
            state_dict=load_file(network.folder / "model.safetensors"),
            dtype=torch.bfloat16 if has_bfloat16 and not on_gpu else torch.float32,
            output_loading_info=True,
            **options,
        )
        if report["missing_keys"]:  # they would be left at random
            raise ValueError(f"it lacks {min(report['missing_keys'])}")
    except Exception as error:
        reason = str(error).splitlines()[0][:200]
        raise InputError(
            f"The model in {network.folder} cannot be loaded ({reason}). Copy it again, or "
            "upgrade transformers. Code that comes with a model is never run."
        ) from None
    finally:
        transformers.logging.set_verbosity(verbosity)
    return module.to("cuda" if on_gpu else "cpu").eval()
