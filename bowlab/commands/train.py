"""`bowlab train`: a model file, and an honest estimate of how good the model is."""

from argparse import Namespace

import numpy as np
from sklearn.base import clone

from bowlab.commands.folder import load_folder
from bowlab.core.errors import InputError
from bowlab.core.files import put_in_place, scratch_beside
from bowlab.core.seeds import derive_seed
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.models.evaluation import evaluate
from bowlab.models.recipes import RECIPES
from bowlab.models.soundness import warn_of_concerns
from bowlab.models.splits import split_dataset
from bowlab.models.storage import is_saved_file, save
from bowlab.models.thresholds import AVERAGES, f_measure, optimize_thresholds
from bowlab.reading.dataset import Dataset
from bowlab.study.published import title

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
        return clone(unfitted).fit(part.paths, part.labels, part.groups, part.classes)

    model = fit(train)
    print(f"{title(dataset.name)}, {len(test):,} held-out images ({len(train):,} to train):")
    print(f"  {evaluate(model, test)}\n  {_baseline(train, test)}", flush=True)
    with scratch_beside(options.out) as scratch:
        save(model if final is train else fit(final), scratch)
        saved, earlier = put_in_place(scratch, options.out)
    if earlier:
        print(f"Moved the earlier {options.out} aside, to {earlier}")
    print(f"Saved {saved}, trained on {len(final):,} images.")
    return 0


def _baseline(train: Dataset, test: Dataset) -> str:
    if not train.multilabel:
        guess = np.mean(test.y == np.bincount(train.y).argmax())
        return f"always guessing the commonest class gets {guess:.1%}"
    frequencies, f1 = train.y.mean(axis=0), []
    for average in AVERAGES:
        cuts = optimize_thresholds(np.tile(frequencies, (len(train), 1)), train.y, average)
        f1.append(f_measure(test.y, np.tile(frequencies >= cuts, (len(test), 1)), average))
    return "frequencies alone get {:.1%} and {:.1%}".format(*f1)
