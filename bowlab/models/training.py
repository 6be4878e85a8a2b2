"""All that `bowlab train` does: choose a recipe, estimate how good it is, and fit the model."""

from collections.abc import Callable, Sequence
from dataclasses import dataclass

import numpy as np
import pandas as pd

from bowlab.algorithms.familiarity import MIN_GROUPS, MIN_IMAGES
from bowlab.algorithms.stratification import ADD_IMAGES, TooFewGroups
from bowlab.algorithms.thresholds import AVERAGES, f_measure, optimize_thresholds
from bowlab.algorithms.turning import N_ANGLES
from bowlab.core.cache import running_job
from bowlab.core.errors import InputError, check_integer, check_switch, warn
from bowlab.core.parts import label
from bowlab.core.seeds import derive_seed
from bowlab.descriptors.files import DescriptorFiles
from bowlab.descriptors.protocol import Descriptor
from bowlab.models import choosing
from bowlab.models.choosing import Candidate, Sample
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.models.evaluation import Evaluation, evaluate
from bowlab.models.recipes import Settings
from bowlab.models.sizes import common_size, find_size_leak
from bowlab.models.soundness import warn_of_concerns
from bowlab.models.splits import split_dataset
from bowlab.reading.catalogue import DEMOS
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.pixels import MAX_SIDE, MaxSide

Say = Callable[[str], object]

TEST_FRACTION = 0.25
MIN_TEST_GROUPS = 5
MOST_UNTESTED = 0.05  # the share of the images whose classes an estimate may leave out


@dataclass(frozen=True, eq=False, repr=False)
class Training:
    """What `train_model` gives. Printed, it is what `bowlab train` prints.

    Attributes
    ----------
    model : CodebookEnsemble
        The model, fitted on all the images except those of a given test split.
    recipe : str
        The name of the recipe that was used.
    comparison : DataFrame or None
        Each candidate's `recipe`, `words`, `validation_score`, and any `problem` that kept it from
        being fitted. It is None if no recipes were compared.
    estimate : Evaluation or None
        How the recipe did on held-out images. It is None if they were too few, or if they lacked
        classes that hold over 5% of the images.
    text : str
        The account of the training, in words.
    """

    model: CodebookEnsemble
    recipe: str
    comparison: pd.DataFrame | None
    estimate: Evaluation | None
    text: str

    def __repr__(self) -> str:
        return self.text


@running_job()
def train_model(
    dataset: Dataset,
    recipe: str | Sequence[str] | None = None,
    *,
    words: int | Sequence[int] | None = None,
    descriptor: Descriptor | str | None = None,
    n_members: int = 1,
    any_orientation: bool = False,
    balanced: bool = True,
    max_side: MaxSide = MAX_SIDE,
    keep_sizes: bool = False,
    random_state: int = 0,
    verbose: bool = False,
) -> Training:
    """Choose a recipe for a dataset, estimate how good it is on new images, and fit a model.

    A quarter of the images, or the dataset's own test split, is held out. The candidate recipes
    are compared on the rest, and the best is measured once on the held-out images. It is then
    fitted again on all the images, except those of a given test split.

    Parameters
    ----------
    dataset : Dataset
        Labelled images, from `load_dataset`.
    recipe : str or sequence of str, optional
        The names in `RECIPES` to compare. By default they are "ensemble-paper", "vlad" and
        "multiscale", or "ensemble-paper" alone if `words` or `descriptor` is given.
    words : int or sequence of int, optional
        The numbers of words to try with each recipe, in place of the recipe's own.
    descriptor : object or str, optional
        A descriptor to use in each recipe, in place of the recipe's own.
    n_members : int, default=1
        The number of codebooks.
    any_orientation : bool, default=False
        Also learn from each image turned by every multiple of 45°.
    balanced : bool, default=True
        Let each class count equally in the decisions, however rare it is.
    max_side : int or None, default=1024
        Longer images are shrunk to this many pixels.
    keep_sizes : bool, default=False
        Do not bring the images to a common size when their size predicts their class.
    random_state : int, default=0
        Seeds the split, the sample for the comparison, the codebooks and the folds.
    verbose : bool, default=False
        Print each part of the account as soon as it is known.

    Returns
    -------
    Training
        The `model`, with its `recipe`, the `comparison` and the `estimate`.

    Examples
    --------
    >>> from bowlab import load_dataset
    >>> training = train_model(load_dataset("demo-textures", max_images=70), words=[1, 16])
    >>> training.comparison.words.tolist(), training.model.n_words
    ([1, 16], 16)
    """
    account: list[str] = []

    def say(text: str) -> None:
        account.append(text)
        if verbose:
            print(text, flush=True)

    check_integer("n_members", n_members)
    check_switch("keep_sizes", keep_sizes)
    _require_labels(dataset)
    # A given test split is never learnt from.
    n_learnt = len(dataset) if dataset.is_test is None else int(np.sum(~dataset.is_test))
    shared = {
        "n_members": n_members,
        "any_orientation": any_orientation,
        "balanced": balanced,
        "random_state": random_state,
    }
    candidates = _candidates(recipe, words, descriptor, n_learnt, shared)
    if isinstance(descriptor, DescriptorFiles):
        descriptor.check(dataset.paths)

    dataset = group_copies(dataset)
    say(repr(dataset))
    warn_of_concerns(dataset, of_size=False)
    learnt = dataset if dataset.is_test is None else dataset.subset(~dataset.is_test)
    max_side = _settle_size(learnt, max_side, keep_sizes, descriptor, say)
    for candidate in candidates:
        candidate.model.set_params(max_side=max_side)

    try:
        train, test = _hold_out(dataset, random_state)
    except TooFewGroups as error:
        train, test, why_not = learnt, None, str(error)
    chosen, comparison, sample = _choose(candidates, train, random_state, say)
    chosen.model.fits_at_once(len(learnt), len(learnt.classes))  # refused before either fit

    model = choosing.fitted(chosen.model, train, sample)
    if test is None:
        estimate = None
        say(f"No estimate. {why_not}")
    else:
        estimate = _estimate(model, dataset, train, test, say)
    if len(train) < len(learnt):
        model = choosing.fitted(chosen.model, learnt, sample)
    model.remember(learnt.paths, learnt.groups)
    if model.familiarity_ is None:
        say(
            "The model will not be able to flag unfamiliar images. That takes at least "
            f"{MIN_IMAGES} training images in {MIN_GROUPS} groups."
        )
    return Training(model, chosen.recipe, comparison, estimate, "\n".join(account))


def _require_labels(dataset: Dataset) -> None:
    if not isinstance(dataset, Dataset) or not dataset.classes:
        raise InputError("train_model takes a labelled dataset, as load_dataset(folder) gives.")


def _candidates(
    recipe: str | Sequence[str] | None,
    words: int | Sequence[int] | None,
    descriptor: Descriptor | str | None,
    n_images: int,
    shared: Settings,
) -> list[Candidate]:
    """The recipes to compare: those that the user named, or else the default ones."""
    if recipe is None and words is None and descriptor is None:
        return choosing.default_candidates(n_images, shared)
    recipes = [recipe] if isinstance(recipe, str) else list(recipe or [choosing.PAPER_RECIPE])
    word_counts = [] if words is None else np.atleast_1d(words).tolist()
    return choosing.name_candidates(recipes, word_counts, descriptor, shared)


def _settle_size(
    dataset: Dataset, max_side: MaxSide, keep_sizes: bool, descriptor: object, say: Say
) -> MaxSide:
    """The `max_side` to describe the images at, so that size does not give the class away."""
    leak = find_size_leak(dataset, max_side)
    if leak is None:
        return max_side
    finding = f"Image size gives the class away: {leak}."
    if keep_sizes:
        say(f"{finding} The sizes are kept, as you asked, so the model may rely on them.")
        return max_side
    if isinstance(descriptor, DescriptorFiles):
        raise InputError(
            f"{finding} Files of descriptors cannot be resized. Make them again from images of one "
            "size or, if size really differs between the classes, pass --keep-sizes "
            "(keep_sizes=True)."
        )
    size = common_size(dataset, max_side)
    if isinstance(size, tuple):
        change = f"cropped about its centre and resized to {size[1]} x {size[0]} pixels"
    else:
        change = f"shrunk to at most {size} pixels"
    say(
        f"{finding}\n  So every image is {change}, now and in `predict`. If size really differs "
        "between the classes, as it may for cells, pass --keep-sizes."
    )
    if remaining := find_size_leak(dataset, size):
        warn(
            f"The shrunk images still differ in shape: {remaining}. The estimate holds for new "
            "images that are shaped like these. For others, crop all the images to one shape first."
        )
    return size


def _hold_out(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    """Split off the test images that estimate the accuracy, or raise `TooFewGroups`."""
    train, test = split_dataset(dataset, TEST_FRACTION, seed)
    if test.groups is not None:
        n_meant = TEST_FRACTION * len(dataset) if dataset.is_test is None else dataset.is_test.sum()
        n_groups = len(set(test.groups))
        # A small dataset may have few test groups, unless grouping copies halved their number.
        if n_groups < min(MIN_TEST_GROUPS, n_meant / 2):
            raise TooFewGroups(f"Too few groups are left to test on: {n_groups}. {ADD_IMAGES}")
    return train, test


def _choose(
    candidates: list[Candidate], train: Dataset, seed: int, say: Say
) -> tuple[Candidate, pd.DataFrame | None, Sample | None]:
    """The best candidate, the table of the comparison, and the sample that it was made on."""
    chosen, comparison, sample = candidates[0], None, None
    if len(candidates) > 1:
        sample = choosing.comparison_sample(train, derive_seed(seed, "comparison"))
        if sample is None:
            say("The images or groups are too few to compare recipes, so the first is used.")
        else:
            n_images = len(sample.images)
            say(f"Comparing {len(candidates)} recipes on {n_images:,} of the training images:")
            comparison = choosing.compare(candidates, sample)
            chosen = candidates[comparison.validation_score.idxmax()]
            say(_comparison_text(comparison, train.multilabel))
    options, _ = chosen.model.as_objects()
    angles = f", at {N_ANGLES} angles" if chosen.model.any_orientation else ""
    say(f"Recipe {chosen.recipe}, with {label(options['descriptor'])}{angles}")
    return chosen, comparison, sample


def _comparison_text(comparison: pd.DataFrame, multilabel: bool) -> str:
    """The comparison of recipes as a printed table, with the best one marked."""
    measure = "micro F1" if multilabel else "mean over classes"
    best = comparison.validation_score.idxmax()
    lines = [f"  {'recipe':<16}  {'words':>6}  validated {measure}"]
    for row in comparison.itertuples():
        result = f"not usable. {row.problem}" if row.problem else f"{row.validation_score:.1%}"
        mark = " (chosen)" if row.Index == best else ""
        lines.append(f"  {row.recipe:<16}  {row.words:>6,}  {result}{mark}")
    lines.append("  These figures only rank the recipes. They are not the estimate for new images.")
    return "\n".join(lines)


def _estimate(
    model: CodebookEnsemble, dataset: Dataset, train: Dataset, test: Dataset, say: Say
) -> Evaluation | None:
    """Measure the model on the held-out images, unless they leave too much of the data untested."""
    found = evaluate(model, test, is_held_out=True)
    is_untested = np.isin(dataset.classes, found.untested)
    untested_share = dataset.indicators[:, is_untested].any(axis=1).mean()
    if dataset.is_test is None and untested_share > MOST_UNTESTED:
        say(
            f"No estimate. These classes hold {untested_share:.0%} of the images, and could not be "
            f"tested: {', '.join(found.untested)}. Each has too few images or groups, such as "
            f"clips or patients, to set one aside. {ADD_IMAGES}\n"
            f"The other classes were tested:\n{_indented(found.recall_lines())}"
        )
        return None
    name = f"{dataset.name} (demo data)" if dataset.name in DEMOS else dataset.name
    lines = [*found.measure_lines(), *_baseline_lines(model, found, train), *found.recall_lines()]
    say(f"{name}, {len(test):,} held-out images ({len(train):,} to train):\n{_indented(lines)}")
    return found


def _baseline_lines(model: CodebookEnsemble, found: Evaluation, train: Dataset) -> list[str]:
    """What the frequencies of the classes get, without a look at any image."""
    test = found.dataset
    if train.multilabel:
        frequencies, scores = train.y.mean(axis=0), []
        for average in AVERAGES:
            cuts = optimize_thresholds(np.tile(frequencies, (len(train), 1)), train.y, average)
            said = np.tile(frequencies >= cuts, (len(test), 1))
            scores.append(f"{f_measure(test.y, said, average):.1%}")
        return [f"In these two F1 measures, frequencies alone get {' and '.join(scores)}."]
    guessing = np.mean(test.y == np.bincount(train.y).argmax())
    lines = [f"In accuracy, always guessing the commonest class gets {guessing:.1%}."]
    if model.balanced and found.beats_guessing and found.measures().estimate["accuracy"] < guessing:
        lines.append(
            "The model's accuracy is lower, because it gives up images of common classes to find "
            "rare ones. For the most accuracy, pass --no-balance."
        )
    return lines


def _indented(lines: list[str]) -> str:
    return "\n".join(f"  {line}" for line in lines)
