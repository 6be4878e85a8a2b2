"""`bowlab predict`: a CSV row of class names and scores for each image."""

import csv
import sys
from argparse import Namespace
from itertools import compress

from bowlab.core.errors import InputError, listing, warn
from bowlab.core.text import for_spreadsheet
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.models.storage import load
from bowlab.reading.unlabelled import images_in, readable
from bowlab.study.inputs import named_descriptor


def load_model(options: Namespace) -> CodebookEnsemble:
    own = options.descriptor and named_descriptor(options.descriptor)
    model = load(options.model, descriptor=own)
    if not isinstance(model, CodebookEnsemble):
        kind = type(model).__name__
        raise InputError(
            f"{options.model} holds a {kind}, which names no classes. Use `bowlab train`."
        )
    return model


def main(options: Namespace) -> int:
    model = load_model(options)
    paths = readable(images_in(options.images), options.skip_unreadable)
    scores, names = model.predict_proba(paths), [str(name) for name in model.classes_]
    if unclear := [name for name in names if ";" in name]:
        warn(
            "The labels column parts labels by ;, so these class names make it ambiguous. Do not "
            f"split it; each class also has a column of its own:{listing(unclear)}"
        )
    if twice := {"file", "labels"}.intersection(names):
        warn(
            f"These classes repeat a heading. Their scores are in the later column:{listing(twice)}"
        )
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(["file", "labels", *map(for_spreadsheet, names)])
    for path, row in zip(paths, scores, strict=True):
        said = (
            compress(names, row >= model.thresholds_)
            if model.multilabel_
            else [names[row.argmax()]]
        )
        text = map(for_spreadsheet, [str(path), ";".join(said)])
        writer.writerow([*text, *(f"{score:.6f}" for score in row)])
    return 0
