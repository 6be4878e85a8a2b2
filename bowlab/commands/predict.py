"""`bowlab predict`: a CSV row of class names and scores for each image."""

import csv
import sys
from argparse import Namespace
from itertools import compress
from pathlib import Path

from bowlab.core.errors import InputError, listing, warn
from bowlab.core.text import for_spreadsheet
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.models.storage import load
from bowlab.reading.loading import SKIP_OPTION
from bowlab.reading.masks import images_less_masks
from bowlab.reading.survey import as_images, problems, require_readable, survey, warn_of_remarks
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
    paths: list[Path] = []
    for given in options.images:
        if not (found := images_less_masks(given) if given.is_dir() else [given]):
            raise InputError(f"{given} holds no images.")
        paths += found
    images = as_images(paths)
    facts = survey(images) if options.skip_unreadable else require_readable(images, SKIP_OPTION)
    warn_of_remarks(paths, facts)
    if broken := problems(paths, facts):
        warn(f"Left out:{listing(broken)}")
        paths = [path for path, fact in zip(paths, facts, strict=True) if not fact.problem]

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
