"""`bowlab train`: a model file, and an honest estimate of how good the model is."""

from argparse import Namespace
from typing import Any

import cv2
import numpy as np
from numpy.typing import NDArray
from sklearn.base import clone

from bowlab.algorithms.thresholds import AVERAGES, f_measure, optimize_thresholds
from bowlab.commands.folder import load_folder
from bowlab.core.errors import InputError
from bowlab.core.files import put_in_place, scratch_beside
from bowlab.core.parts import label
from bowlab.core.seeds import derive_seed
from bowlab.descriptors.dense_sift import DenseSIFT
from bowlab.descriptors.files import DescriptorFiles
from bowlab.models.detectors import N_FOLDS
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.models.evaluation import evaluate
from bowlab.models.recipes import RECIPES
from bowlab.models.soundness import warn_of_concerns
from bowlab.models.splits import ADD_IMAGES, TooFewGroups, split_dataset
from bowlab.models.storage import is_saved_file, save
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.images import ImageLike, load_pixels
from bowlab.study.inputs import named_descriptor
from bowlab.study.published import title

TEST_FRACTION = 0.25
FEW_GROUPS = 5
N_ANGLES = 8


def main(options: Namespace) -> int:
    if options.out.exists() and not is_saved_file(options.out):
        raise InputError(f"{options.out} exists and is not a bowlab model. Choose another --out.")
    with scratch_beside(options.out) as trial:
        trial.touch()  # an unwritable folder should fail now, not after training
    settings = RECIPES[options.recipe] | ({"n_words": options.words} if options.words else {})
    if options.descriptor:
        settings = {name: v for name, v in settings.items() if not hasattr(DenseSIFT, name)}
        settings["descriptor"] = named_descriptor(options.descriptor)
    settings |= {"n_members": options.members, "max_side": options.max_side}
    unfitted = CodebookEnsemble(**settings, random_state=options.seed)
    descriptor = unfitted._resolve()[0]["descriptor"]
    if options.any_orientation and isinstance(descriptor, DescriptorFiles):
        raise InputError("--any-orientation turns images, and cannot turn files of descriptors.")
    dataset = load_folder(
        options,
        max_images=options.max_images,
        random_state=derive_seed(options.seed, "max_images"),
        skip_unreadable=options.skip_unreadable,
    )
    if isinstance(descriptor, DescriptorFiles):
        descriptor.check(dataset.paths)
    dataset = group_copies(dataset)
    print(dataset, flush=True)
    warn_of_concerns(dataset)
    # A given test set is never learnt from.
    final = dataset if dataset.is_test is None else dataset.subset(~dataset.is_test)
    unfitted._fits_that_fit(len(final) * (N_ANGLES if options.any_orientation else 1))
    angles = f", at {N_ANGLES} angles" if options.any_orientation else ""
    print(f"Recipe {options.recipe}, with {label(descriptor)}{angles}", flush=True)

    def fit(part: Dataset) -> CodebookEnsemble:
        images: list[Any] = part.paths
        labels, groups = part.labels, _groups_for_folds(part)
        if options.any_orientation:
            images = at_every_angle(images, options.max_side, getattr(descriptor, "rgb", False))
            originals = np.arange(len(images)) % len(part)
            labels, groups = labels[originals], originals if groups is None else groups[originals]
        return clone(unfitted).fit(images, labels, groups, part.classes, group_copies=False)

    model = None
    try:
        train, test = _split(dataset, options.seed)
        found = evaluate(model := fit(train), test, is_held_out=True)
        print(f"{title(dataset.name)}, {len(test):,} held-out images ({len(train):,} to train):")
        print(f"  {found}\n  {_baseline(train, test)}", flush=True)
    except TooFewGroups as error:
        print(f"No estimate. {error}", flush=True)
    with scratch_beside(options.out) as scratch:
        save(model if model and final is not dataset else fit(final), scratch)
        saved, earlier = put_in_place(scratch, options.out)
    if earlier:
        print(f"Moved the earlier {options.out} aside, to {earlier}")
    print(f"Saved {saved}, trained on {len(final):,} images.")
    return 0


def turned(pixels: NDArray[Any], degrees: float) -> NDArray[Any]:
    """Anticlockwise, and cut to the largest square that holds nothing from beyond the picture."""
    (height, width), angle = pixels.shape[:2], np.radians(degrees)
    side = int((min(height, width) - 1) / (abs(np.cos(angle)) + abs(np.sin(angle)))) + 1
    matrix = cv2.getRotationMatrix2D(((width - 1) / 2, (height - 1) / 2), degrees, 1)
    matrix[:, 2] += (side - width) / 2, (side - height) / 2
    return cv2.warpAffine(pixels, matrix, (side, side), borderMode=cv2.BORDER_REPLICATE)


def at_every_angle(images: list[ImageLike], max_side: int, rgb: bool) -> list[ImageLike]:
    """The images, then all of them turned by each multiple of 45°. Quarter turns share memory."""
    upright = [load_pixels(image, max_side, rgb) for image in images]
    both = upright + [turned(pixels, 45) for pixels in upright]
    return [*images, *[np.rot90(one, n) for n in range(4) for one in both][len(images) :]]


def _split(dataset: Dataset, seed: int) -> tuple[Dataset, Dataset]:
    train, test = split_dataset(dataset, TEST_FRACTION, seed)
    meant = TEST_FRACTION * len(dataset) if dataset.is_test is None else dataset.is_test.sum()
    # A small folder keeps its estimate, unless grouping took most of what it had.
    if test.groups is not None and (left := len(set(test.groups))) < min(FEW_GROUPS, meant / 2):
        raise TooFewGroups(f"Too few groups are left to test on: {left}. {ADD_IMAGES}")
    return train, test


def _groups_for_folds(part: Dataset) -> NDArray[np.intp] | None:
    """A class with fewer groups than folds must be divided, or it could not be calibrated."""
    if part.groups is None:
        return None
    few = [len(set(part.groups[members])) < N_FOLDS for members in part.indicators.T]
    return np.where(part.indicators[:, few].any(axis=1), -1 - np.arange(len(part)), part.groups)


def _baseline(train: Dataset, test: Dataset) -> str:
    if not train.multilabel:
        guess = np.mean(test.y == np.bincount(train.y).argmax())
        return f"always guessing the commonest class gets {guess:.1%}"
    frequencies, f1 = train.y.mean(axis=0), []
    for average in AVERAGES:
        cuts = optimize_thresholds(np.tile(frequencies, (len(train), 1)), train.y, average)
        f1.append(f_measure(test.y, np.tile(frequencies >= cuts, (len(test), 1)), average))
    return "frequencies alone get {:.1%} and {:.1%}".format(*f1)
