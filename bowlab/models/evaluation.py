"""How good a fitted model is on labelled images: overall, by class and by image."""

from dataclasses import dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import NDArray
from scipy.special import ndtri

from bowlab.algorithms.groups import group_numbers
from bowlab.core.errors import InputError, listing
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.left_out import Reason

RESAMPLES = 2000
_UNCHECKED = {
    "bytes": "this older model knows its training images by their bytes alone, so copies of them "
    "may be among these",
    "nothing": "unchecked: this older model does not know its training images, which may be among "
    "these",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` gives. Printed, it is the accuracy or the F1, with 95% intervals.

    Attributes
    ----------
    classes : the model's, then any that only the images have.
    truth, said, scores : (images, classes). A class that the model lacks scores 0.
    remarks : whatever qualifies the numbers. They are printed with them.
    """

    dataset: Dataset
    classes: list[str]
    truth: NDArray[np.bool_]
    said: NDArray[np.bool_]
    scores: NDArray[np.float64]
    multilabel: bool
    remarks: list[str]

    def measures(self) -> pd.DataFrame:
        """`estimate`, `low` and `high` of the accuracy or, when multi-label, of both F1s.

        A group's images may all be right or wrong together, so a group counts about once.
        """
        groups = group_numbers(self.dataset.groups, len(self.truth))
        if self.multilabel:
            rows = _bootstrapped_f1(self.truth, self.said, groups)
        else:
            right, sizes = (self.truth & self.said).any(axis=1).mean(), np.bincount(groups)
            rows = {"accuracy": _wilson(right, sizes.sum() ** 2 / (sizes**2).sum())}
        return pd.DataFrame(rows, ["estimate", "low", "high"]).T

    def by_class(self) -> pd.DataFrame:
        """`n_test`, `precision`, `recall` and `f1`; NaN where nothing was said, or nothing true."""
        hits, true, said = (
            pd.Series(t.sum(0)) for t in (self.truth & self.said, self.truth, self.said)
        )
        measures = {"precision": hits / said, "recall": hits / true, "f1": 2 * hits / (true + said)}
        names = {"dataset": self.dataset.name, "class": self.classes, "n_test": true}
        return pd.DataFrame(names | measures)

    def by_image(self) -> pd.DataFrame:
        """`file`, `true`, `predicted`, `right`, and a column `score <class>` for each."""
        true, said = (
            [";".join(np.compress(r, self.classes)) for r in t] for t in (self.truth, self.said)
        )
        rows = {"file": self.dataset.file_names(), "true": true, "predicted": said}
        scores = pd.DataFrame(self.scores.round(6), columns=self.classes).add_prefix("score ")
        return pd.DataFrame(rows).assign(right=(self.truth == self.said).all(axis=1)).join(scores)

    def confusion(self) -> pd.DataFrame:
        """How many `images` that show each `true` class were given each `predicted` one."""
        both = (self.truth.T.astype(np.float32) @ self.said).astype(int)  # integers have no BLAS
        counts = pd.DataFrame(both, self.classes, self.classes)
        return counts.stack().rename_axis(["true", "predicted"]).reset_index(name="images")

    def __repr__(self) -> str:
        groups = self.dataset.groups
        caveat = "" if groups is None else f", from {len(set(groups))} groups"
        lines = [
            f"{name} {estimate:.1%} (95% interval {low:.1%} to {high:.1%}{caveat})"
            for name, estimate, low, high in self.measures().itertuples()
        ]
        by_class = (
            [] if self.multilabel else [f"mean over classes {self.by_class().recall.mean():.1%}"]
        )
        return "; ".join(lines + by_class + self.remarks)


def evaluate(model: CodebookEnsemble, dataset: Dataset, *, is_held_out: bool = False) -> Evaluation:
    """Classify the images that the model has not seen. Classes are matched by name.

    What it trained on is left out, with its copies and the rest of its group. `is_held_out` says
    that `split_dataset` has done that already, from more than the model knows of its images.

    >>> from bowlab import load_dataset, split_dataset
    >>> train, test = split_dataset(load_dataset("demo-textures"))
    >>> model = CodebookEnsemble(16, n_members=1, random_state=0)
    >>> found = evaluate(model.fit(train.paths, train.labels), test)
    >>> found.by_class().shape
    (7, 6)
    """
    if not isinstance(model, CodebookEnsemble):
        raise InputError("evaluate takes a CodebookEnsemble. For other models, see run_trials.")
    known = [str(name) for name in model.classes_]
    has_indices = model.classes_.tolist() == list(range(len(dataset.classes)))
    if has_indices and set(known) != set(dataset.classes):
        raise InputError(
            "The model was fitted on indices, which may mean other classes here. Fit it on names: "
            "fit(train.paths, train.labels, classes=train.classes)."
        )
    if dataset.multilabel and not model.multilabel_:
        raise InputError(f"{dataset.name} has several labels an image, and the model gives one.")
    if not set(known) & set(dataset.classes):
        raise InputError(
            f"{dataset.name} is not labelled with the model's classes:{listing(known)}"
        )
    dataset = group_copies(dataset)
    if not is_held_out:
        if (seen := model.trained_on(dataset.paths, dataset.groups)).all():
            raise InputError(f"Each image of {dataset.name} {Reason.SEEN}. Use other images.")
        dataset = dataset.leaving_out(seen, Reason.SEEN)
    remarks = [_UNCHECKED[model.seen_.by]] if model.seen_.by in _UNCHECKED else []
    if trained := dataset.n_left_out(Reason.SEEN):
        remarks.append(f"{trained:,} more are left out, since each {Reason.SEEN}")
    if unread := sum(record.is_fault for record in dataset.left_out):
        remarks.append(f"{unread:,} files or rows could not be used")
    if unknown := [name for name in dataset.classes if name not in known]:
        remarks.append(f"the model does not know, and so misses, {', '.join(unknown)}")
    classes, scores = known + unknown, model.predict_proba(dataset.paths)
    winners = scores.argmax(axis=1)[:, None] == np.arange(len(known))
    said = scores >= model.thresholds_ if model.multilabel_ else winners
    said, scores = (np.pad(table, [(0, 0), (0, len(unknown))]) for table in (said, scores))
    truth = np.zeros_like(said)
    truth[:, [classes.index(name) for name in dataset.classes]] = dataset.indicators
    return Evaluation(dataset, classes, truth, said, scores, model.multilabel_, remarks)


def _wilson(share: float, n: float) -> list[float]:
    """SciPy's takes only a whole n."""
    pull = ndtri(0.975) ** 2 / n
    middle, reach = share + pull / 2, np.sqrt(pull * share * (1 - share) + pull**2 / 4)
    return [share, max(0, (middle - reach) / (1 + pull)), (middle + reach) / (1 + pull)]


def _bootstrapped_f1(truth: Any, said: Any, groups: NDArray[np.intp]) -> dict[str, list[float]]:
    """Percentiles over resampled groups. In macro F1, a concept with no hit counts 0."""
    counts = np.hstack([2 * (truth & said), 1 * truth + said])
    by_group = pd.DataFrame(counts).groupby(groups).sum().to_numpy(float)
    random, n = np.random.default_rng(0), len(by_group)
    draws = [
        np.bincount(random.integers(n, size=n), minlength=n) @ by_group for _ in range(RESAMPLES)
    ]
    hits, sizes = np.hsplit(np.array([by_group.sum(axis=0), *draws]), 2)
    f1 = {
        "micro F1": hits.sum(axis=1) / sizes.sum(axis=1).clip(1),
        "macro F1": (hits / sizes.clip(1)).mean(axis=1),
    }
    return {name: [v[0], *np.quantile(v[1:], [0.025, 0.975])] for name, v in f1.items()}
