"""Whole models, trained side by side, each on one thread, so that their times can be compared."""

import platform
from collections.abc import Iterable
from functools import partial
from typing import NamedTuple

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from sklearn.base import clone

from bowlab.algorithms.thresholds import f_measure, mean_class_accuracy
from bowlab.core.cache import VERSIONS, Entry, cached_tasks, digest
from bowlab.core.errors import InputError
from bowlab.core.identity import identity
from bowlab.core.parts import accepts, part_name
from bowlab.kernels.compiled import working_time
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.models.linear import Classifier, seeded
from bowlab.models.measuring import Columns, measure_accuracy, measure_f1, resamples_column
from bowlab.models.members import training_folds
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset


class Trial(NamedTuple):
    """A model to train and to try, for `run_trials`.

    Parameters
    ----------
    model : scikit-learn classifier or pipeline
        It must take image paths.
    train : Dataset
        The images that it is fitted on.
    test : Dataset, optional
        The images that it is scored on.
    source : Dataset, optional
        Other images, from which it takes its words.
    part_of : Dataset, optional
        The whole collection. It is needed only if `test` holds just some images of a group.
    """

    model: Classifier
    train: Dataset
    test: Dataset | None = None
    source: Dataset | None = None
    part_of: Dataset | None = None


def run_trials(trials: Iterable[Trial]) -> pd.DataFrame:
    """Train, score and time whole models. Results are cached, and the models stay unfitted.

    Parameters
    ----------
    trials : iterable of Trial
        In a model, a `random_state` of None is taken as 0, so that the trial can be repeated.

    Returns
    -------
    DataFrame
        A row for each trial, with these columns:

        - ``validation_score``: mean class accuracy, or F1 when multi-label, from training images
          alone. It is the model's own `validation_score_`, or else comes from three folds.
        - ``score``: the same measure on the test images, or NaN without any.
        - ``seconds``: the processor time from image files to SVMs, with nothing cached.
        - ``score_resamples``, if any trial has test images: what `repeats_by` needs for an
          interval over those images.

    Examples
    --------
    >>> from bowlab import load_dataset
    >>> model = CodebookEnsemble(16, n_members=1, random_state=0)
    >>> list(run_trials([Trial(model, load_dataset("demo-objects"))]))
    ['validation_score', 'score', 'seconds']
    """
    prepared = [Trial(seeded(model), group_copies(train), *rest) for model, train, *rest in trials]
    for trial in prepared:
        _check(trial)
    keys = [_cache_key(trial) for trial in prepared]
    tasks = [
        partial(_run, trial.model, trial.train, trial.test, trial.source) for trial in prepared
    ]
    entries = cached_tasks("trials", keys, tasks, "Training models", _most_at_once(prepared))

    rows = []
    for trial, entry in zip(prepared, entries, strict=True):
        validation_score, seconds = entry["validation_and_seconds"]
        row = {"validation_score": validation_score, "score": np.nan, "seconds": seconds}
        if trial.test is not None:
            row |= _score(trial.model, trial.test, entry["predicted"], trial.part_of)
        rows.append(row)
    return pd.DataFrame(rows, columns=None if rows else ["validation_score", "score", "seconds"])


def _check(trial: Trial) -> None:
    """Refuse a trial whose test classes differ, or whose model cannot use its source of words."""
    if trial.test is not None and trial.test.classes != trial.train.classes:
        raise InputError(f"{trial.train.name} and {trial.test.name} must have the same classes.")
    if trial.source is not None and not _offered(trial.model, words_from=trial.source.paths):
        raise InputError(f"{part_name(trial.model)} cannot take its words from another source.")


def _cache_key(trial: Trial) -> str:
    """A hash of the trial's model and images, and of the software that would run it."""
    # Paths count, since a descriptor anywhere in the model may find its files by them.
    parts = trial.train, trial.test, trial.source
    images = [part and (part.fingerprint(), part.paths) for part in parts]
    return digest("predictions", identity(trial.model), images, VERSIONS, platform.machine())


def _most_at_once(trials: list[Trial]) -> int | None:
    """How many of the trials fit in memory together, as far as their models can tell."""
    counts = [
        trial.model.fits_at_once(len(trial.train))
        for trial in trials
        if isinstance(trial.model, CodebookEnsemble)
    ]
    return min(counts, default=None)


def _offered(model: Classifier, **extras: object) -> dict[str, object]:
    """Those of the `extras` that the model's `fit` takes, or in a pipeline, its steps' `fit`."""
    steps = {f"{name}__": step for name, step in getattr(model, "steps", [])} or {"": model}
    offered = {}
    for prefix, step in steps.items():
        for name, value in extras.items():
            if value is not None and hasattr(step, "fit") and accepts(step.fit, name):
                offered[prefix + name] = value
    return offered


def _fit(model: Classifier, train: Dataset, source: Dataset | None) -> Classifier:
    """A fitted copy of the model, which is given the groups and the source if it takes them."""
    extras = _offered(model, groups=train.groups, words_from=source and source.paths)
    # Copies were grouped outside the timed part, and a trial's model is never saved or evaluated.
    extras |= _offered(model, group_copies=False, remember_images=False)
    return clone(model).fit(train.paths, train.y, **extras)


def _average(model: Classifier) -> str:
    return model.average if isinstance(model, CodebookEnsemble) else "micro"


def _score(
    model: Classifier, test: Dataset, predicted: NDArray[np.generic], part_of: Dataset | None
) -> Columns:
    """The columns ``score`` and ``score_resamples``: F1 or else mean class accuracy."""
    if test.multilabel:
        measure = f"f1_{_average(model)}"
        columns = measure_f1(test, predicted, _average(model), part_of=part_of)
    else:
        measure = "mean_class_accuracy"
        columns = measure_accuracy(test, predicted, part_of=part_of)
    return {"score": columns[measure], "score_resamples": columns[resamples_column(measure)]}


def _cross_validate(model: Classifier, train: Dataset, source: Dataset | None) -> float:
    """The model's score on the training images, when each fold of them is held out in turn."""
    folds = training_folds(train.indicators, train.groups, 0)
    predicted = np.empty_like(train.y)
    for fold in np.unique(folds):
        held_out = folds == fold
        fitted = _fit(model, train.subset(~held_out), source)
        predicted[held_out] = fitted.predict(train.subset(held_out).paths)
    if train.multilabel:
        return f_measure(train.y, predicted, _average(model))
    return mean_class_accuracy(train.y, predicted)


def _run(model: Classifier, train: Dataset, test: Dataset | None, source: Dataset | None) -> Entry:
    """Fit and time one model, and return its validation score, its time and its predictions."""
    start = working_time()
    fitted = _fit(model, train, source)
    seconds = working_time() - start
    validation_score = getattr(fitted, "validation_score_", None)
    if validation_score is None:
        validation_score = _cross_validate(model, train, source)
    return {
        "validation_and_seconds": np.array([validation_score, seconds]),
        "predicted": np.empty(0) if test is None else np.asarray(fitted.predict(test.paths)),
    }
