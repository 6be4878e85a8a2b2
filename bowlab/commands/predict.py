"""`bowlab predict`: a CSV row of class names and scores for each image."""

import csv
import sys
from argparse import Namespace
from itertools import compress

from bowlab.algorithms.familiarity import FLAGGED_SHARE
from bowlab.core.errors import InputError, listing, warn
from bowlab.core.text import for_spreadsheet
from bowlab.models.ensemble import CANNOT_TELL_UNFAMILIAR, CodebookEnsemble
from bowlab.models.storage import load
from bowlab.reading.unlabelled import images_in, readable
from bowlab.study.inputs import named_descriptor

HEADINGS = ("file", "labels", "unfamiliar")  # of the columns that are not a class's scores


def load_model(options: Namespace) -> CodebookEnsemble:
    """The classifier in the file `options.model`, with any descriptor of the user's own."""
    descriptor = named_descriptor(options.descriptor) if options.descriptor else None
    model = load(options.model, descriptor=descriptor)
    if not isinstance(model, CodebookEnsemble):
        kind = type(model).__name__
        raise InputError(
            f"{options.model} holds a {kind}, which names no classes. Use `bowlab train`."
        )
    return model


def main(options: Namespace) -> int:
    """Print a row of CSV for each image, and then how many images were unfamiliar."""
    model = load_model(options)
    paths = images_in(options.images, options.skip_unreadable)
    paths = readable(paths, options.skip_unreadable)
    classes = [str(name) for name in model.classes_]
    _warn_of_awkward_names(classes)
    scores = model.predict_proba(paths)
    if model.familiarity_ is None:
        flags, summary = [""] * len(paths), CANNOT_TELL_UNFAMILIAR
    else:
        flags = ["true" if flag else "false" for flag in model.unfamiliar(paths)]
        summary = _count_unfamiliar(flags.count("true"), len(paths))

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["file", "labels", *map(for_spreadsheet, classes), "unfamiliar"])
    for path, said, row, flag in zip(paths, model.decide(scores), scores, flags, strict=True):
        labels = ";".join(compress(classes, said))
        numbers = [f"{score:.6f}" for score in row]
        writer.writerow([for_spreadsheet(str(path)), for_spreadsheet(labels), *numbers, flag])
    sys.stdout.flush()  # so that in a terminal the summary comes last
    print(summary, file=sys.stderr)
    return 0


def _count_unfamiliar(n_flagged: int, n_images: int) -> str:
    """Say how many images were flagged and, if any were, what that means."""
    count = f"Flagged {n_flagged:,} of {n_images:,} images as unfamiliar."
    if not n_flagged:
        return count
    return (
        f"{count} They are unlike the training images, so do not trust their labels. About "
        f"{FLAGGED_SHARE:.0%} of ordinary images are flagged too."
    )


def _warn_of_awkward_names(classes: list[str]) -> None:
    """Name the classes whose names would make the CSV ambiguous."""
    if ambiguous := [name for name in classes if ";" in name]:
        warn(
            "The labels column separates labels with a semicolon, so these class names make it "
            f"ambiguous. Do not split it; each class also has its own column:{listing(ambiguous)}"
        )
    if repeated := [name for name in classes if name in HEADINGS]:
        warn(
            "These classes have the same name as another column. The scores are in the columns "
            f"between the second and the last:{listing(repeated)}"
        )
