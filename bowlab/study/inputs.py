"""From a notebook's parameters to the datasets and the descriptor that they name."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from typing import Any, TypeGuard

from bowlab.core.errors import InputError, warn
from bowlab.core.parts import imported
from bowlab.core.seeds import derive_seed
from bowlab.descriptors.files import DescriptorFiles
from bowlab.descriptors.protocol import NAMED, Descriptor, as_descriptor
from bowlab.models.soundness import near_copies, warn_of_concerns
from bowlab.reading.catalogue import MissingDataset
from bowlab.reading.dataset import Dataset
from bowlab.reading.layouts import LAYOUTS
from bowlab.reading.loading import load_dataset
from bowlab.reading.near_copies import with_runs_as_groups
from bowlab.study.parameters import check_values

LOADING: dict[str, Any] = {"datasets": None, "max_images": None, "seed": 0}
LOADING |= {"skip_unreadable": False, "group_near_copies": False}


def load_datasets(parameters: Mapping[str, Any], allow_unlabelled: bool) -> list[Dataset]:
    given = LOADING | {name: parameters[name] for name in LOADING if name in parameters}
    check_values(given, LOADING)
    options = {name: given[name] for name in ("max_images", "skip_unreadable")}
    options["random_state"] = derive_seed(given["seed"], "max_images")
    loaded: dict[str, Dataset] = {}
    absent = []
    for source in dict.fromkeys(given["datasets"]):
        try:
            dataset = load_dataset(source, **options, allow_unlabelled=allow_unlabelled)
        except MissingDataset as error:
            absent.append(str(error))
            continue
        if given["group_near_copies"] and near_copies(dataset):
            dataset = with_runs_as_groups(dataset)
        if dataset.name in loaded:  # two folders of one name
            dataset = replace(dataset, name=f"{dataset.name} ({len(loaded) + 1})")
        loaded[dataset.name] = dataset
        warn_of_concerns(dataset)
    if not loaded:
        raise MissingDataset("\n".join(absent))
    for message in absent:
        warn(f"Skipped: {message}")
    if allow_unlabelled and not any(dataset.y.ndim == 1 for dataset in loaded.values()):
        raise InputError(
            "None of these datasets has one class per image, so there is nothing to classify. "
            + LAYOUTS
        )
    if _is_folder(folder := parameters.get("descriptor")):
        DescriptorFiles(folder).check(path for one in loaded.values() for path in one.paths)
    return list(loaded.values())


def _is_folder(value: Any) -> TypeGuard[str]:
    """A name of ours wins over a folder that happens to have it, which is then ``./name``."""
    is_path = isinstance(value, str | os.PathLike) and value not in NAMED
    return is_path and os.path.isdir(os.path.expanduser(value))


def named_descriptor(value: Any) -> Descriptor:
    """A notebook's `descriptor`: an object, the name of one of ours, a folder or `module:Name`."""
    if _is_folder(value):
        return DescriptorFiles(value)
    if isinstance(value, str) and re.fullmatch(r"[\w.]+:\w+", value):
        found = imported(value)
        return as_descriptor(found() if isinstance(found, type) else found)
    return as_descriptor(value)
