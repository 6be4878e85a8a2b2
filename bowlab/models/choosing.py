"""Choosing a recipe for a set of images, by validation within its training part.

Every limit here is a number of images, and none depends on the machine's memory or speed.
"""

import warnings
from collections.abc import Sequence
from dataclasses import fields
from pathlib import Path
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from bowlab.algorithms.grid_search import N_FOLDS
from bowlab.algorithms.groups import Groups, group_numbers
from bowlab.algorithms.stratification import stratify
from bowlab.algorithms.turning import N_ANGLES
from bowlab.codebooks.encodings import Histogram
from bowlab.core.errors import InputError, InputWarning, check_choice, check_integer
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.protocol import Descriptor
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.models.recipes import RECIPES, Settings
from bowlab.reading.dataset import Dataset

PAPER_RECIPE = "ensemble-paper"
VLAD_RECIPES = ("vlad", "multiscale")
SAMPLE_IMAGES, SAMPLE_CLASSES = 500, 25  # the most that recipes are compared on
WORDS_SHARE = 0.25  # of that sample
MIN_GROUPS = 12  # with fewer, the comparison would be decided by chance
# A full `multiscale` bag takes 209 kB, so more than this many would not train within 4 GB.
MOST_FULL_VLAD_BAGS = 8000
FEWER_VLAD_WORDS = 16

# What `bowlab train` lets a user change, without the recipe becoming another one.
_BESIDES_THE_RECIPE = (
    "n_words",
    "n_members",
    "max_side",
    "balanced",
    "any_orientation",
    "random_state",
)


class Candidate(NamedTuple):
    """The name of a recipe, and the unfitted model that it makes."""

    recipe: str
    model: CodebookEnsemble


class Sample(NamedTuple):
    """The training images that recipes are compared on, and the part of them that `gives_words`.

    VLAD's residuals sum to zero over the descriptors that made the words. So the images that made
    them look less like their own class than new images do, and are not scored in the comparison.
    """

    images: Dataset
    gives_words: NDArray[np.bool_]

    def words_for(self, model: CodebookEnsemble) -> list[Path]:
        """The images to learn this model's words from. A histogram's words may use them all."""
        _, encoding = model.as_objects()
        if isinstance(encoding, Histogram):
            return self.images.paths
        return self.images.subset(self.gives_words).paths


def name_candidates(
    recipes: Sequence[str],
    word_counts: Sequence[int],
    descriptor: Descriptor | str | None,
    shared: Settings,
) -> list[Candidate]:
    """Each recipe with each number of words, or with its own number if none is given."""
    for count in word_counts:
        check_integer("words", count)
    candidates = []
    for recipe in dict.fromkeys(recipes):
        check_choice("recipe", recipe, RECIPES)
        settings = RECIPES[recipe] | shared
        if descriptor is not None:
            settings = {name: settings[name] for name in settings if not hasattr(DenseSIFT, name)}
            settings["descriptor"] = descriptor
        for count in dict.fromkeys(word_counts or [settings["n_words"]]):
            model = CodebookEnsemble(**settings).set_params(n_words=count)
            model.check_settings()
            candidates.append(Candidate(recipe, model))
    return candidates


def default_candidates(n_images: int, shared: Settings) -> list[Candidate]:
    """The ensemble paper's recipe and the two of VLAD, which get fewer words on a large set."""
    n_bags = n_images * shared["n_members"] * (N_ANGLES if shared["any_orientation"] else 1)
    vlad_words = [FEWER_VLAD_WORDS] if n_bags > MOST_FULL_VLAD_BAGS else []
    paper = name_candidates([PAPER_RECIPE], [], None, shared)
    return paper + name_candidates(VLAD_RECIPES, vlad_words, None, shared)


def recipe_of(model: CodebookEnsemble) -> str | None:
    """The name of the recipe that has this model's settings, if there is one."""
    names = [one.name for one in fields(CodebookEnsemble) if one.name not in _BESIDES_THE_RECIPE]
    for recipe, settings in RECIPES.items():
        standard = CodebookEnsemble(**settings)
        if all(np.array_equal(getattr(model, name), getattr(standard, name)) for name in names):
            return recipe
    return None


def comparison_sample(train: Dataset, seed: int) -> Sample | None:
    """The training images to compare recipes on, or None if their groups are too few.

    A class takes part only if it has a group for each fold, so that no image is validated against
    its own copies. The classes give images in turn, and so do the groups within each class.
    """
    if train.multilabel:
        sample = train.capped(SAMPLE_IMAGES, seed)
    else:
        random = np.random.default_rng(seed)
        groups = group_numbers(train.groups, len(train))
        eligible = np.flatnonzero(_count_groups(train) >= N_FOLDS)
        if len(eligible) < 2:
            return None
        classes = random.permutation(eligible)[:SAMPLE_CLASSES]
        rows = random.permutation(np.flatnonzero(np.isin(train.y, classes)))
        rows = rows[_in_turn(groups[rows] * len(train.classes) + train.y[rows])]
        rows = rows[_in_turn(train.y[rows])]
        sample = train.subset(np.sort(rows[:SAMPLE_IMAGES]))
        sample = sample.without(np.delete(train.classes, classes))
    n_groups = len(set(group_numbers(sample.groups, len(sample))))
    if n_groups < MIN_GROUPS:
        return None
    shares = [1 - WORDS_SHARE, WORDS_SHARE]
    return Sample(sample, stratify(sample.indicators, shares, sample.groups, seed) == 1)


def compare(candidates: Sequence[Candidate], sample: Sample) -> pd.DataFrame:
    """A row for each candidate: its `recipe`, `words`, `validation_score` and any `problem`.

    A candidate has a problem, and no score, if it cannot be fitted to these images. They may be
    too small for its descriptor, for example. If every candidate has one, the first is raised.
    """
    rows = []
    for recipe, model in candidates:
        # The chosen recipe gives its notes when it is trained. Those of the others would mislead.
        with warnings.catch_warnings(action="ignore", category=InputWarning):
            try:
                score, problem = _validate(model, sample), ""
            except InputError as error:
                score, problem = np.nan, str(error)
        rows.append((recipe, model.n_words, score, problem))
    table = pd.DataFrame(rows, columns=["recipe", "words", "validation_score", "problem"])
    if table.validation_score.isna().all():
        raise InputError(table.problem[0])
    return table


def fitted(model: CodebookEnsemble, train: Dataset, sample: Sample | None) -> CodebookEnsemble:
    """A copy of `model`, fitted on images whose copies have been grouped. It remembers none.

    After a comparison, the words come from its `sample` again. The cache then has the codebook,
    and the bag of every image that has been encoded before.
    """
    return clone(model).fit(
        train.paths,
        train.labels,
        _groups_for_folds(train),
        train.classes,
        words_from=None if sample is None else sample.words_for(model),
        group_copies=False,
        remember_images=False,
    )


def _validate(model: CodebookEnsemble, sample: Sample) -> float:
    """Fit on the sample, and score the held-out decisions of the images that gave no words."""
    model = fitted(model, sample.images, sample)
    columns = [sample.images.classes.index(name) for name in model.classes_]
    truth = sample.images.indicators[:, columns]
    is_scored = ~sample.gives_words
    return model.measure(truth[is_scored], model.held_out_decisions_[is_scored])


def _count_groups(dataset: Dataset) -> Groups:
    """The number of groups that show each class."""
    groups = group_numbers(dataset.groups, len(dataset))
    return np.array([len(set(groups[has_class])) for has_class in dataset.indicators.T])


def _in_turn(owners: Groups) -> Groups:
    """The order that takes every owner's first item, then every owner's second, and so on."""
    turns = pd.Series(owners).groupby(owners).cumcount().to_numpy()
    return np.argsort(turns, kind="stable")


def _groups_for_folds(train: Dataset) -> Groups | None:
    """A class with fewer groups than folds is divided among them, or it could not be calibrated."""
    if train.groups is None:
        return None
    is_divided = train.indicators[:, _count_groups(train) < N_FOLDS].any(axis=1)
    return np.where(is_divided, -1 - np.arange(len(train)), train.groups)
