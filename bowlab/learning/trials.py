"""Whole models, trained side by side, each on one thread, so that their times can be compared."""

import platform
from collections.abc import Iterable
from functools import partial
from numbers import Integral
from typing import NamedTuple

import numpy as np
import pandas as pd
from sklearn.base import clone

from bowlab.core.cache import VERSIONS, Entry, cached_tasks, digest
from bowlab.core.compiled import working_time
from bowlab.core.errors import InputError
from bowlab.learning.ensemble import CodebookEnsemble
from bowlab.reading.dataset import Dataset

_COLUMNS = ["validation_score", "score", "seconds"]


class Trial(NamedTuple):
    """A model to fit on `train`, with words from `source` if given, and to try on `test`."""

    model: CodebookEnsemble
    train: Dataset
    test: Dataset | None = None
    source: Dataset | None = None


def run_trials(trials: Iterable[Trial]) -> pd.DataFrame:
    """A row per trial. Results are cached; the models that were passed stay unfitted.

    - `validation_score`: as `CodebookEnsemble.validation_score_`, from training images alone.
    - `score`: the same measure on `test`, or NaN without one.
    - `seconds`: processor time to train, from files to SVMs, with nothing taken from the cache.

    >>> from bowlab import load_dataset
    >>> model = CodebookEnsemble(16, n_members=1, random_state=0)
    >>> list(run_trials([Trial(model, load_dataset("demo-objects"))]))
    ['validation_score', 'score', 'seconds']
    """
    trials = list(trials)
    keys: list[str] = []
    for model, *datasets in trials:
        if not isinstance(model.random_state, Integral):
            raise InputError("A trial's model needs a whole number as its random_state.")
        images = [None if dataset is None else dataset.fingerprint() for dataset in datasets]
        keys.append(digest(model.get_params(), images, VERSIONS, platform.machine()))
    max_jobs = min((model._fits_that_fit(len(train)) for model, train, *_ in trials), default=1)
    tasks = [partial(_run, *trial) for trial in trials]
    entries = cached_tasks("trials", keys, tasks, "Training models", max_jobs)
    return pd.DataFrame([entry["row"] for entry in entries], columns=_COLUMNS)


def _run(
    model: CodebookEnsemble, train: Dataset, test: Dataset | None, source: Dataset | None
) -> Entry:
    words_from = None if source is None else source.paths
    start = working_time()
    model = clone(model).fit(train.paths, train.y, train.groups, train.classes, words_from)
    seconds = working_time() - start
    score = np.nan if test is None else model._measure(model._scores(test.paths), test.indicators)
    return {"row": np.array([model.validation_score_, score, seconds])}
