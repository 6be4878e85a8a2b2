"""From a notebook's parameters to the datasets and the descriptor that they name."""

import os
import re
from collections.abc import Iterator, Mapping, Sequence
from contextlib import contextmanager
from dataclasses import replace
from inspect import signature
from typing import TypeGuard, cast

import numpy as np

from bowlab.core.errors import InputError, warn
from bowlab.core.parts import imported
from bowlab.core.seeds import derive_seed
from bowlab.descriptors.files import DescriptorFiles
from bowlab.descriptors.protocol import NAMED, Descriptor, as_descriptor
from bowlab.models.sizes import common_size, find_size_leak
from bowlab.models.soundness import summarise as summarise  # which bowlab.study offers
from bowlab.models.soundness import warn_of_concerns
from bowlab.reading.catalogue import PUBLIC_SIZES, MissingDataset
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.layouts import LAYOUTS
from bowlab.reading.loading import load_dataset
from bowlab.reading.pixels import MaxSide
from bowlab.study.parameters import OF_SIFT, check_names, check_values

LOADING: dict[str, object] = {
    "datasets": None,
    "max_images": None,
    "seed": 0,
    "skip_unreadable": False,
    "group_near_copies": True,
}
USED = (
    *LOADING,
    "sources",
    "descriptor",
    *OF_SIFT,
)  # by the Study itself, so no cell need mention them


@contextmanager
def set_by(argument: str, parameter: str) -> Iterator[None]:
    """Let a refusal that names an argument of bowlab's also name the notebook's own parameter.

    Parameters
    ----------
    argument : str
        The name that bowlab's message uses, such as "n_words". Other refusals stay as they are.
    parameter : str
        The notebook's parameter that this value comes from.

    Examples
    --------
    >>> with set_by("n_words", "word_counts"):
    ...     raise InputError("n_words=9 is too many.")
    Traceback (most recent call last):
    bowlab.core.errors.InputError: n_words=9 is too many. This notebook sets n_words by word_counts.
    """
    try:
        yield
    except InputError as error:
        if argument not in str(error):
            raise
        raise InputError(f"{error} This notebook sets {argument} by {parameter}.") from None


def fair_max_side(dataset: Dataset, max_side: MaxSide) -> MaxSide:
    """The `max_side` at which the size of an image no longer gives its class away.

    Parameters
    ----------
    dataset : Dataset
        Labelled images.
    max_side : int or None
        The limit that was asked for.

    Returns
    -------
    int, pair of int, or None
        `max_side` itself, unless size predicts the class. It is then the one common size that
        ``bowlab train`` would choose.
    """
    if find_size_leak(dataset, max_side) is None:
        return max_side
    return common_size(dataset, max_side)


def load_datasets(
    parameters: Mapping[str, object], allow_unlabelled: bool, most: int | None
) -> list[Dataset]:
    """The datasets that a notebook's `parameters` name; see `Study.load_datasets`."""
    given: dict = LOADING | {name: parameters[name] for name in LOADING if name in parameters}
    check_values(given, LOADING)
    options = _loading_options(given)
    distinct_sources = {repr(source): source for source in given["datasets"]}.values()
    loaded: dict[str, Dataset] = {}
    absent = []
    for source in distinct_sources:
        try:
            dataset = _load(source, options, allow_unlabelled, given["group_near_copies"])
        except MissingDataset as error:
            absent.append(str(error))
            continue
        if dataset.name in loaded:  # two folders have one name
            dataset = replace(dataset, name=f"{dataset.name} ({len(loaded) + 1})")
        loaded[dataset.name] = dataset
        warn_of_concerns(dataset)
        if len(loaded) == most:
            break
    if not loaded:
        raise MissingDataset("\n".join(absent))
    for message in absent:
        warn(f"Skipped: {message}")
    datasets = list(loaded.values())
    _check_usable(datasets, parameters, allow_unlabelled)
    return datasets


def load_sources(parameters: Mapping[str, object]) -> list[Dataset]:
    """The datasets that a notebook's parameter `sources` names; see `Study.load_sources`."""
    given: dict = {**LOADING, **parameters}
    check_values(given, LOADING | {"sources": []})
    options = _loading_options(given) | {"group_near_copies": False}  # since they are never split
    loaded: dict[str, Dataset] = {}
    for source in given.get("sources", []):
        try:
            dataset = _load(source, options, allow_unlabelled=True, grouped=False)
        except MissingDataset as error:
            warn(f"Skipped: {error}")
            continue
        if dataset.name in loaded:
            raise InputError(f"Two of sources are called {dataset.name}. Rename one folder.")
        loaded[dataset.name] = dataset
    return list(loaded.values())


def _loading_options(given: dict) -> dict[str, object]:
    """The keywords of `load_dataset` that follow from a notebook's parameters."""
    return {
        "max_images": given["max_images"],
        "skip_unreadable": given["skip_unreadable"],
        "random_state": derive_seed(given["seed"], "max_images"),
    }


def _load(
    source: object, options: Mapping[str, object], allow_unlabelled: bool, grouped: bool | list[str]
) -> Dataset:
    """One entry of `datasets`: a name, a folder, or a folder with keywords of `load_dataset`."""
    own = dict(source) if isinstance(source, Mapping) else {"folder": source}
    _, *keywords = signature(load_dataset).parameters
    check_names(own, ["folder", *keywords], "a dataset")
    arguments: dict = {**options, **own, "allow_unlabelled": allow_unlabelled}
    dataset = load_dataset(arguments.pop("folder"), **arguments)
    if _is_split_at_random(dataset.name, grouped):
        return replace(dataset, groups_are_final=True)
    return group_copies(dataset) if dataset.classes else dataset


def _check_usable(
    datasets: Sequence[Dataset], parameters: Mapping[str, object], allow_unlabelled: bool
) -> None:
    """Refuse now, by the parameter's name, what would fail later under another name."""
    if allow_unlabelled and not any(dataset.y.ndim == 1 for dataset in datasets):
        raise InputError(
            "None of these datasets has one class per image, so there is nothing to classify. "
            + LAYOUTS
        )
    background = parameters.get("background")
    left_out = background if isinstance(background, list | tuple) else []
    for dataset in datasets:
        if dataset.classes and all(name in left_out for name in dataset.classes):
            raise InputError(f"background names every class of {dataset.name}. Name fewer.")
        if "split_points" in parameters:
            _check_ensemble_study(dataset.without(left_out), parameters)
    if _is_folder(folder := parameters.get("descriptor")):
        DescriptorFiles(folder).check(path for dataset in datasets for path in dataset.paths)


def _check_ensemble_study(dataset: Dataset, parameters: Mapping[str, object]) -> None:
    """For a notebook that compares Random and Split members, on a dataset less its background."""
    if len(dataset.classes) == 1 and not dataset.multilabel:
        raise InputError(
            f"background leaves {dataset.name} only one class, and it takes two to tell apart. "
            "Name fewer."
        )
    if parameters.get("n_words") == 1:
        raise InputError("n_words must be 2 or more, since with one word all histograms are equal.")
    groups = np.arange(len(dataset)) if dataset.groups is None else dataset.groups
    if dataset.is_test is None:
        n_training_groups = (len(set(groups)) + 1) // 2
    else:
        n_training_groups = len(set(groups[~dataset.is_test]))
    n_members = parameters.get("n_members")
    if isinstance(n_members, int) and n_members > n_training_groups:
        raise InputError(
            f"n_members={n_members} is too many: Split divides the training images among the "
            f"members, and {dataset.name} has about {n_training_groups} images or groups to "
            "divide. Lower n_members."
        )


def record_of(dataset: Dataset) -> dict[str, object]:
    """What ``run.json`` says of a dataset."""
    split = "at random" if dataset.groups is None else f"in {len(set(dataset.groups)):,} groups"
    return {
        "images": len(dataset),
        "classes": len(dataset.classes),
        "fingerprint": dataset.fingerprint(),
        "skipped": list(dataset.skipped),
        "split": split if dataset.is_test is None else f"as given, or else {split}",
    }


def _is_split_at_random(name: str, grouped: bool | list[str]) -> bool:
    """Only a public dataset can be split at random, as in the papers. A user's folder never is."""
    return name in PUBLIC_SIZES and grouped is not True and name not in (grouped or [])


def _is_folder(value: object) -> TypeGuard[str]:
    """A name of ours wins over a folder that happens to have it, which is then ``./name``."""
    if not isinstance(value, str | os.PathLike) or value in NAMED:
        return False
    return os.path.isdir(os.path.expanduser(value))


def named_descriptor(value: object) -> Descriptor:
    """A notebook's `descriptor`: an object, the name of one of ours, a folder or `module:Name`."""
    if _is_folder(value):
        return DescriptorFiles(value)
    if isinstance(value, str) and re.fullmatch(r"[\w.]+:\w+", value):
        found = imported(value)
        return as_descriptor(found() if isinstance(found, type) else found)
    return as_descriptor(cast("Descriptor | str", value))  # which refuses anything else
