"""From a notebook's parameters to the datasets and the descriptor that they name."""

import os
import re
from collections.abc import Mapping
from dataclasses import replace
from inspect import signature
from typing import Any, TypeGuard

from bowlab.core.errors import InputError, warn
from bowlab.core.parts import imported
from bowlab.core.seeds import derive_seed
from bowlab.descriptors.files import DescriptorFiles
from bowlab.descriptors.protocol import NAMED, Descriptor, as_descriptor
from bowlab.models.soundness import summarise as summarise  # which bowlab.study offers
from bowlab.models.soundness import warn_of_concerns
from bowlab.reading.catalogue import PUBLIC_SIZES, MissingDataset
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.layouts import LAYOUTS
from bowlab.reading.loading import load_dataset
from bowlab.study.parameters import OF_SIFT, check_names, check_values

LOADING: dict[str, Any] = {"datasets": None, "max_images": None, "seed": 0}
LOADING |= {"skip_unreadable": False, "group_near_copies": True}
USED = (*LOADING, "descriptor", *OF_SIFT)  # by the Study itself, so no cell need mention them


def load_datasets(
    parameters: Mapping[str, Any], allow_unlabelled: bool, most: int | None
) -> list[Dataset]:
    given = LOADING | {name: parameters[name] for name in LOADING if name in parameters}
    check_values(given, LOADING)
    shared = {name: given[name] for name in ("max_images", "skip_unreadable")}
    shared |= {"random_state": derive_seed(given["seed"], "max_images")}
    loaded: dict[str, Dataset] = {}
    absent = []
    for source in {repr(source): source for source in given["datasets"]}.values():
        own = dict(source) if isinstance(source, Mapping) else {"folder": source}
        check_names(own, ["folder", *list(signature(load_dataset).parameters)[1:]], "a dataset")
        try:
            options: dict[str, Any] = shared | own | {"allow_unlabelled": allow_unlabelled}
            dataset = load_dataset(options.pop("folder"), **options)
        except MissingDataset as error:
            absent.append(str(error))
            continue
        if _is_split_at_random(dataset.name, given["group_near_copies"]):
            dataset = replace(dataset, groups_are_final=True)
        elif dataset.classes:
            dataset = group_copies(dataset)
        if dataset.name in loaded:  # two folders of one name
            dataset = replace(dataset, name=f"{dataset.name} ({len(loaded) + 1})")
        loaded[dataset.name] = dataset
        warn_of_concerns(dataset)
        if len(loaded) == most:
            break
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


def record_of(dataset: Dataset) -> dict[str, Any]:
    split = "at random" if dataset.groups is None else f"in {len(set(dataset.groups)):,} groups"
    return {
        "images": len(dataset),
        "classes": len(dataset.classes),
        "fingerprint": dataset.fingerprint(),
        "skipped": list(dataset.skipped),
        "split": split if dataset.is_test is None else f"as given, or else {split}",
    }


def _is_split_at_random(name: str, grouped: bool | list[str]) -> bool:
    """As in the papers. That is only ever so for a public dataset, never for a user's folder."""
    return name in PUBLIC_SIZES and grouped is not True and name not in (grouped or [])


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
