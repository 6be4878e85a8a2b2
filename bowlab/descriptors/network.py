"""A vision transformer's files, and a pass through it. Only this file touches PyTorch."""

import json
import threading
from collections.abc import Sequence
from contextlib import suppress
from functools import lru_cache
from importlib.util import find_spec
from pathlib import Path
from typing import Any

import numpy as np
from numpy.typing import NDArray

from bowlab.core.cache import digest
from bowlab.core.errors import InputError
from bowlab.core.parts import accepts
from bowlab.reading.survey import content_key

FILES = ("config.json", "preprocessor_config.json", "model.safetensors")  # none can hold code
_SHAPE = ("patch_size", "num_hidden_layers", "hidden_size")
# Settings by which a configuration could name code to fetch, or other files to load.
_UNTRUSTED = ("auto_map", "implementation", "quantization", "transformers_weights")
_loading = threading.Lock()


class Network:
    """A model by its hub name or folder. The weights are loaded when an image needs them."""

    def __init__(self, model: str) -> None:
        if not all(map(find_spec, ("torch", "transformers"))):
            raise InputError(
                "DeepPatches needs PyTorch and transformers. In bowlab's folder, run: "
                'pip install ".[deep]"'
            )
        self.model, self.folder = model, Path(model) if Path(model).is_dir() else _download(model)
        if missing := _missing(self.folder):
            raise InputError(
                f"{model} has no {' and no '.join(missing)}. Save the model and its image "
                "processor with save_pretrained; weights in other formats are never loaded."
            )
        config = self._settings("config.json", _SHAPE)
        self.patch, self.depth, self.width = (config[name] for name in _SHAPE)
        self.config = {k: v for k, v in config.items() if not any(u in k for u in _UNTRUSTED)}
        colours = self._settings("preprocessor_config.json", ("image_mean", "image_std"))
        self.mean, self.std = (255 * np.float32(colours[f"image_{n}"]) for n in ("mean", "std"))
        self.key = digest(*(content_key(self.folder / name) for name in FILES))

    def __eq__(self, other: object) -> bool:
        return isinstance(other, Network) and self.key == other.key

    def __hash__(self) -> int:
        return hash(self.key)

    def tokens(self, images: NDArray[np.uint8], layers: Sequence[int]) -> list[NDArray[np.float32]]:
        """For each layer, counted from 1: (images, tokens, width), with the patches last."""
        import torch

        with _loading:
            module = _load(self)
        pixels = torch.from_numpy((images - self.mean) / self.std).permute(0, 3, 1, 2)
        any_size = "interpolate_pos_encoding"
        options = {any_size: True} if accepts(module.forward, any_size) else {}
        # The final normalisation suits earlier layers too, as in DINOv2's own linear probes.
        normalise = getattr(module, "layernorm", None) or getattr(module, "norm", lambda x: x)
        threads = torch.get_num_threads()
        torch.set_num_threads(1)  # its own threads would compete with ours
        try:
            with torch.inference_mode():
                pixels = pixels.to(module.device, module.dtype)
                states = module(pixels, output_hidden_states=True, **options).hidden_states
                return [normalise(states[layer]).float().cpu().numpy() for layer in layers]
        finally:
            torch.set_num_threads(threads)

    def _settings(self, file: str, needed: Sequence[str]) -> dict[str, Any]:
        try:
            settings = dict(json.loads((self.folder / file).read_bytes()))
        except (ValueError, TypeError):
            raise InputError(f"{self.folder / file} is damaged. Copy it again.") from None
        # Swin has these too, but merges its patches; MAE drops most of them.
        if not set(needed) <= set(settings) or "depths" in settings or settings.get("mask_ratio"):
            raise InputError(
                f"By its {file}, {self.model} is not a plain vision transformer, such as "
                "facebook/dinov2-small or google/vit-base-patch16-224."
            )
        return settings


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
def _load(network: Network) -> Any:
    import torch
    import transformers
    from safetensors.torch import load_file

    if Network(network.model) != network:
        raise InputError(f"{network.model} has changed since this DeepPatches was made. Remake it.")
    # bfloat16 halves the time on a processor that has it, and is very slow on others.
    has_bfloat16 = torch.cpu.get_capabilities().get("avx512_bf16", False)
    on_gpu = torch.cuda.is_available()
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
