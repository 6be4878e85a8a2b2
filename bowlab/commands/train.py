"""`bowlab train`: a model file, and an honest estimate of how good the model is."""

from argparse import Namespace

import numpy as np
from scipy.stats import norm
from sklearn.base import clone

from bowlab.commands.check import load_folder
from bowlab.core.errors import InputError
from bowlab.core.files import put_in_place, scratch_beside
from bowlab.core.seeds import derive_seed
from bowlab.learning.ensemble import CodebookEnsemble
from bowlab.learning.recipes import RECIPES
from bowlab.learning.splits import split_dataset
from bowlab.learning.storage import is_saved_file, save
from bowlab.learning.thresholds import AVERAGES, f_measure, optimize_thresholds
from bowlab.reading.dataset import Dataset
from bowlab.study.published import title
from bowlab.study.soundness import near_copies, warn_of_concerns

TEST_FRACTION = 0.25


def main(options: Namespace) -> int:
    if options.out.exists() and not is_saved_file(options.out):
        raise InputError(f"{options.out} exists and is not a bowlab model. Choose another --out.")
    with scratch_beside(options.out) as trial:
        trial.touch()  # an unwritable folder should fail now, not after training
    dataset = load_folder(
        options,
        max_images=options.max_images,
        random_state=derive_seed(options.seed, "max_images"),
        skip_unreadable=options.skip_unreadable,
    )
    print(dataset, flush=True)
    warn_of_concerns(dataset)
    train, test = split_dataset(dataset, TEST_FRACTION, options.seed)
    final = dataset if dataset.is_test is None else train  # a given test set is never learnt from
    settings = RECIPES[options.recipe] | ({"n_words": options.words} if options.words else {})
    settings |= {"n_members": options.members, "max_side": options.max_side}
    unfitted = CodebookEnsemble(**settings, random_state=options.seed)
    unfitted._fits_that_fit(len(final))

    def fit(part: Dataset) -> CodebookEnsemble:
        return clone(unfitted).fit(part.paths, part.y, part.groups, part.classes)

    model = fit(train)
    print(f"{title(dataset.name)}, {len(test):,} held-out images ({len(train):,} to train):")
    print((_f1 if dataset.multilabel else _accuracy)(model, train, test), flush=True)
    if near_copies(dataset):
        print("  Near copies on both sides flatter this estimate; see --group-near-copies.")
    with scratch_beside(options.out) as scratch:
        save(model if final is train else fit(final), scratch)
        saved, earlier = put_in_place(scratch, options.out)
    if earlier:
        print(f"Moved the earlier {options.out} aside, to {earlier}")
    print(f"Saved {saved}, trained on {len(final):,} images.")
    return 0


def _accuracy(model: CodebookEnsemble, train: Dataset, test: Dataset) -> str:
    right = model.predict(test.paths) == model.classes_[test.y]
    # A group's images may all be right or wrong together, so it counts about once (Kish's size).
    sizes = np.ones(len(test)) if test.groups is None else np.bincount(test.groups)
    low, high = _wilson_interval(right.mean(), sizes.sum() ** 2 / (sizes**2).sum())
    by_class = np.mean([right[test.y == label].mean() for label in np.unique(test.y)])
    guess = np.mean(test.y == np.bincount(train.y).argmax())
    caveat = "" if test.groups is None else f", from {len(set(test.groups))} groups"
    return (
        f"  accuracy {right.mean():.1%} (95% interval {low:.1%} to {high:.1%}{caveat})\n"
        f"  mean over classes {by_class:.1%}; always guessing the commonest class gets {guess:.1%}"
    )


def _wilson_interval(share: float, n: float) -> tuple[float, float]:
    """At 95%. SciPy's takes only a whole n."""
    pull = norm.ppf(0.975) ** 2 / n
    middle, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return max(0, (middle - reach) / (1 + pull)), (middle + reach) / (1 + pull)


def _f1(model: CodebookEnsemble, train: Dataset, test: Dataset) -> str:
    decisions, frequencies = model.predict(test.paths), train.y.mean(axis=0)
    lines = []
    for average in AVERAGES:
        cuts = optimize_thresholds(np.tile(frequencies, (len(train), 1)), train.y, average)
        guess = f_measure(test.y, np.tile(frequencies >= cuts, (len(test), 1)), average)
        ours = f_measure(test.y, decisions, average)
        lines.append(f"  {average} F1 {ours:.1%}; frequencies alone get {guess:.1%}")
    return "\n".join(lines)
