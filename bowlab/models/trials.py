"""Whole models, trained side by side, each on one thread, so that their times can be compared."""

import platform
from collections.abc import Iterable
from functools import partial
from typing import Any, NamedTuple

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
from bowlab.models.linear import seeded
from bowlab.models.members import training_folds
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset

_COLUMNS = ["validation_score", "score", "seconds"]


class Trial(NamedTuple):
    """A model to fit on `train`, with words from `source` if given, and to try on `test`.

    The model is any scikit-learn classifier or pipeline that takes image paths.
    """

    model: Any
    train: Dataset
    test: Dataset | None = None
    source: Dataset | None = None


def run_trials(trials: Iterable[Trial]) -> pd.DataFrame:
    """A row per trial. Results are cached; the models that were passed stay unfitted.

    - `validation_score`: mean class accuracy, or F1 when multi-label, from training images alone:
      the model's own `validation_score_`, or else from fitting it again on each of three folds.
    - `score`: the same measure on `test`, or NaN without one.
    - `seconds`: processor time to train, from files to SVMs, with nothing taken from the cache.

    A `random_state` left at None is taken as 0, so that a trial can be repeated.

    >>> from bowlab import load_dataset
    >>> model = CodebookEnsemble(16, n_members=1, random_state=0)
    >>> list(run_trials([Trial(model, load_dataset("demo-objects"))]))
    ['validation_score', 'score', 'seconds']
    """
    trials = [Trial(seeded(model), group_copies(train), *rest) for model, train, *rest in trials]
    keys, room = [], []
    for model, train, test, source in trials:
        if test is not None and test.classes != train.classes:
            raise InputError(f"{train.name} and {test.name} must have the same classes.")
        # Paths count, since a descriptor anywhere in the model may find its files by them.
        images = [part and (part.fingerprint(), part.paths) for part in (train, test, source)]
        keys.append(digest(identity(model), images, VERSIONS, platform.machine()))
        if source is not None and not _offered(model, words_from=source.paths):
            raise InputError(f"{part_name(model)} cannot take its words from another source.")
        if isinstance(model, CodebookEnsemble):
            room.append(model._fits_that_fit(len(train)))
    tasks = [partial(_run, *trial) for trial in trials]
    entries = cached_tasks("trials", keys, tasks, "Training models", min(room, default=None))
    return pd.DataFrame([entry["row"] for entry in entries], columns=_COLUMNS)


def _offered(model: Any, **extras: Any) -> dict[str, Any]:
    """Those of the `extras` that the model's `fit` takes, or in a pipeline, its steps'."""
    steps = {f"{name}__": step for name, step in getattr(model, "steps", [])} or {"": model}
    return {
        prefix + name: value
        for prefix, step in steps.items()
        for name, value in extras.items()
        if value is not None and hasattr(step, "fit") and accepts(step.fit, name)
    }


def _fit(model: Any, train: Dataset, source: Dataset | None) -> Any:
    extras = _offered(model, groups=train.groups, words_from=source and source.paths)
    extras |= _offered(model, group_copies=False)  # `run_trials` has, outside the timed part
    return clone(model).fit(train.paths, train.y, **extras)


def _measure(model: Any, dataset: Dataset, predicted: NDArray[Any]) -> float:
    if dataset.multilabel:
        average = model.average if isinstance(model, CodebookEnsemble) else "micro"
        return f_measure(dataset.y, predicted, average)
    return mean_class_accuracy(dataset.y, predicted)


def _validate(model: Any, train: Dataset, source: Dataset | None) -> float:
    folds, predicted = training_folds(train.indicators, train.groups, 0), np.empty_like(train.y)
    for held in (folds == fold for fold in np.unique(folds)):
        predicted[held] = _fit(model, train.subset(~held), source).predict(train.subset(held).paths)
    return _measure(model, train, predicted)


def _run(model: Any, train: Dataset, test: Dataset | None, source: Dataset | None) -> Entry:
    start = working_time()
    fitted = _fit(model, train, source)
    seconds = working_time() - start
    own = getattr(fitted, "validation_score_", None)
    validation = _validate(model, train, source) if own is None else own
    score = np.nan if test is None else _measure(model, test, fitted.predict(test.paths))
    return {"row": np.array([validation, score, seconds])}
