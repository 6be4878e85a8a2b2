"""How good a fitted model is on labelled images: overall, by class and by image."""

from dataclasses import dataclass

import numpy as np
import pandas as pd
from numpy.typing import NDArray

from bowlab.algorithms.groups import group_numbers
from bowlab.algorithms.measures import accuracy, mean_auc, mean_recall, micro_and_macro_f1
from bowlab.core.errors import InputError, listing
from bowlab.models.ensemble import CodebookEnsemble
from bowlab.reading.copies import group_copies
from bowlab.reading.dataset import Dataset
from bowlab.reading.left_out import Reason

Mask = NDArray[np.bool_]

MOST_RECALLS = 10  # of more classes than this, only the worst are printed
_MEAN = "mean over classes"
_MEANINGS = {
    "accuracy": "the share of all images that got the right class",
    _MEAN: "the same, with each class counting equally",
    "micro F1": "how well the given labels match the true ones",
    "macro F1": "the same, with each concept counting equally",
}
# By what a model knows its training images, if that is not enough to leave them all out.
_UNCHECKED = {
    "pixels": "this older model does not recognise shifted, turned or cropped copies of its "
    "training images, so some may be among these",
    "bytes": "this older model knows its training images by their bytes alone, so copies of them "
    "may be among these",
    "nothing": "unchecked: this model does not know its training images, which may be among these",
}


@dataclass(frozen=True, eq=False, repr=False)
class Evaluation:
    """What `evaluate` gives. Printed, it is one line with the measures and their 95% intervals.

    Attributes
    ----------
    dataset : Dataset
        The images that were classified.
    classes : list of str
        The model's classes, and then any that only the images have.
    truth, said : ndarray of bool, of shape (n_images, n_classes)
        Whether each image has each class, and whether the model gave it that class.
    scores : ndarray of shape (n_images, n_classes)
        The model's scores. A class that the model lacks scores 0.
    multilabel : bool
        Whether the model may give an image several classes.
    remarks : list of str
        Whatever qualifies the numbers. The remarks are printed with them.
    unfamiliar : ndarray of bool, of shape (n_images,), or None
        Which images are unlike the training images, or None if the model cannot tell. They count
        in every measure, as the others do.
    """

    dataset: Dataset
    classes: list[str]
    truth: Mask
    said: Mask
    scores: NDArray[np.float64]
    multilabel: bool
    remarks: list[str]
    unfamiliar: Mask | None

    def measures(self) -> pd.DataFrame:
        """The `estimate` of each measure, and the `low` and `high` ends of its 95% interval.

        The rows are "accuracy" and "mean over classes" or, when multi-label, "micro F1" and
        "macro F1". A group's images may all be right or wrong together, so in the intervals a
        group counts about once.
        """
        groups = group_numbers(self.dataset.groups, len(self.truth))
        if self.multilabel:
            micro, macro = micro_and_macro_f1(self.truth, self.said, groups)
            rows = {"micro F1": micro, "macro F1": macro}
        else:
            labels = self.truth.argmax(axis=1)
            is_right = labels == self.said.argmax(axis=1)
            rows = {
                "accuracy": accuracy(is_right, groups),
                _MEAN: mean_recall(is_right, labels, groups),
            }
        return pd.DataFrame(rows.values(), index=list(rows))

    @property
    def auc(self) -> float | None:
        """The area under each class's ROC curve, averaged. It is None if only one class is here."""
        return mean_auc(self.truth, self.scores)

    @property
    def untested(self) -> list[str]:
        """The classes that none of the images has, about which the measures say nothing."""
        return np.compress(~self.truth.any(axis=0), self.classes).tolist()

    @property
    def beats_guessing(self) -> bool | None:
        """Whether the interval of the mean over classes lies wholly above what guessing gets.

        It is None when the model is multi-label, or if only one class is here.
        """
        if self.multilabel or self._n_tested < 2:
            return None
        return bool(self.measures().low[_MEAN] > 1 / self._n_tested)

    def by_class(self) -> pd.DataFrame:
        """Each class's `n_test`, `precision`, `recall`, `f1` and number of `unfamiliar` images.

        A value is missing where it is not defined, such as the recall of a class with no image.
        """
        n_true, n_said = pd.Series(self.truth.sum(axis=0)), self.said.sum(axis=0)
        n_hits = pd.Series((self.truth & self.said).sum(axis=0))
        n_unfamiliar = np.nan if self.unfamiliar is None else self.truth[self.unfamiliar].sum(0)
        return pd.DataFrame(
            {
                "dataset": self.dataset.name,
                "class": self.classes,
                "n_test": n_true,
                "precision": n_hits / n_said,
                "recall": n_hits / n_true,
                "f1": 2 * n_hits / (n_true + n_said),
                "unfamiliar": n_unfamiliar,
            }
        )

    def by_image(self) -> pd.DataFrame:
        """Each image's `file`, `true` and `predicted` classes, and whether they are `right`.

        A column `score <class>` follows for each class, and last whether it is `unfamiliar`.
        """
        rows = pd.DataFrame(
            {
                "file": self.dataset.file_names(),
                "true": [";".join(np.compress(row, self.classes)) for row in self.truth],
                "predicted": [";".join(np.compress(row, self.classes)) for row in self.said],
                "right": (self.truth == self.said).all(axis=1),
            }
        )
        scores = pd.DataFrame(self.scores.round(6), columns=self.classes).add_prefix("score ")
        return rows.join(scores).assign(unfamiliar=self.unfamiliar)

    def confusion(self) -> pd.DataFrame:
        """How many `images` that show each `true` class were given each `predicted` one."""
        both = (self.truth.T.astype(np.float32) @ self.said).astype(int)  # integers have no BLAS
        counts = pd.DataFrame(both, self.classes, self.classes)
        return counts.stack().rename_axis(["true", "predicted"]).reset_index(name="images")

    def measure_lines(self) -> list[str]:
        """A line for each measure with its meaning, and then a line for each remark."""
        lines = [f"{text}: {_MEANINGS[name]}" for name, text in self._measure_texts().items()]
        if (auc := self.auc) is not None:
            lines.append(
                f"AUC {auc:.3f}: how well the scores tell a class from the rest, from 0.5 for "
                "guessing to 1"
            )
        if verdict := self._verdict():
            lines.append(verdict)
        return lines + [f"{remark[0].upper()}{remark[1:]}." for remark in self.remarks]

    def recall_lines(self) -> list[str]:
        """A table of how many images of each class were found, from the worst class up."""
        tested = self.by_class().query("n_test > 0").sort_values("recall", kind="stable")
        which = "each class"
        if len(tested) > MOST_RECALLS:
            which = f"the worst {MOST_RECALLS} of {len(tested):,} classes"
        lines = [f"Recall, the share of a class's images that were found, for {which}:"]
        shown = tested.head(MOST_RECALLS)
        width = max(map(len, shown["class"]), default=0)
        columns = shown[["class", "recall", "n_test", "unfamiliar"]]
        for name, recall, n_test, n_unfamiliar in columns.itertuples(index=False):
            counts = f"{round(recall * n_test):,} of {n_test:,}"
            flagged = f"; {n_unfamiliar:,} unfamiliar" if n_unfamiliar > 0 else ""
            lines.append(f"  {name:<{width}}  {recall:6.1%}  ({counts}{flagged})")
        return lines

    def __repr__(self) -> str:
        parts = list(self._measure_texts().values())
        if (auc := self.auc) is not None:
            parts.append(f"AUC {auc:.3f}")
        if self.beats_guessing is False:
            parts.append("not seen to beat guessing")
        return "; ".join(parts + self.remarks)

    @property
    def _n_tested(self) -> int:
        return int(self.truth.any(axis=0).sum())

    def _measure_texts(self) -> dict[str, str]:
        """Each measure with its interval as text, under the name of the measure."""
        groups = self.dataset.groups
        source = "" if groups is None else f", from {len(set(groups)):,} groups"
        return {
            name: f"{name} {estimate:.1%} (95% interval {low:.1%} to {high:.1%}{source})"
            for name, estimate, low, high in self.measures().itertuples()
        }

    def _verdict(self) -> str:
        """Whether the model beats guessing, in words. It is empty where that does not apply."""
        if self.beats_guessing is None:
            return ""
        guessing = f"guessing, which gets {1 / self._n_tested:.1%} in the mean over classes"
        if self.beats_guessing:
            return f"The model does better than {guessing}."
        return f"The model is not seen to beat {guessing}. Do not rely on it without a larger test."


def evaluate(
    model: CodebookEnsemble,
    dataset: Dataset,
    *,
    is_held_out: bool = False,
    only_test_split: bool = False,
) -> Evaluation:
    """Measure a model on the labelled images that it has not seen.

    An image that the model was trained on is left out, with its copies and the rest of its group.

    Parameters
    ----------
    model : CodebookEnsemble
        A model that was fitted on the names of its classes. Classes are matched by name.
    dataset : Dataset
        The labelled images.
    is_held_out : bool, default=False
        Whether `split_dataset` has set these images aside from the model's training images. None
        is then left out, because the split knew more of them than the model does.
    only_test_split : bool, default=False
        If the dataset came with a split, measure only its test images.

    Returns
    -------
    Evaluation

    Examples
    --------
    >>> from bowlab import load_dataset, split_dataset
    >>> train, test = split_dataset(load_dataset("demo-textures"))
    >>> model = CodebookEnsemble(16, n_members=1, random_state=0)
    >>> found = evaluate(model.fit(train.paths, train.labels), test)
    >>> found.measures().index.tolist()
    ['accuracy', 'mean over classes']
    """
    _require_matching_classes(model, dataset)
    dataset = _images_to_measure(model, group_copies(dataset), is_held_out, only_test_split)
    known = [str(name) for name in model.classes_]
    unknown = [name for name in dataset.classes if name not in known]
    classes = known + unknown

    scores = model.predict_proba(dataset.paths)
    columns_for_unknown = [(0, 0), (0, len(unknown))]
    said = np.pad(model.decide(scores), columns_for_unknown)
    scores = np.pad(scores, columns_for_unknown)
    truth = np.zeros_like(said)
    truth[:, [classes.index(name) for name in dataset.classes]] = dataset.indicators
    unfamiliar = None if model.familiarity_ is None else model.unfamiliar(dataset.paths)

    found = Evaluation(dataset, classes, truth, said, scores, model.multilabel_, [], unfamiliar)
    if model.seen_.by in _UNCHECKED and not is_held_out:
        found.remarks.append(_UNCHECKED[model.seen_.by])
    found.remarks.extend(_remarks(found, unknown))
    return found


def _require_matching_classes(model: CodebookEnsemble, dataset: Dataset) -> None:
    """Refuse a model whose classes cannot be matched by name with the dataset's."""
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


def _images_to_measure(
    model: CodebookEnsemble, dataset: Dataset, is_held_out: bool, only_test_split: bool
) -> Dataset:
    """The dataset, or its test split, without the images that the model was trained on."""
    # The whole dataset is searched, because a test image may share a group with a training image.
    is_seen = np.zeros(len(dataset), bool)
    if not is_held_out:
        is_seen = model.trained_on(dataset.paths, dataset.groups)
    if only_test_split and dataset.is_test is not None and dataset.is_test.any():
        dataset, is_seen = dataset.subset(dataset.is_test), is_seen[dataset.is_test]
    if is_seen.all():
        raise InputError(f"Each image of {dataset.name} {Reason.SEEN}. Use other images.")
    return dataset.leaving_out(is_seen, Reason.SEEN)


def _remarks(found: Evaluation, unknown: list[str]) -> list[str]:
    """What qualifies the measures. `unknown` has the classes that the model lacks."""
    remarks = []
    if n_seen := found.dataset.n_left_out(Reason.SEEN):
        remarks.append(f"{n_seen:,} more are left out, because each {Reason.SEEN}")
    if n_faults := sum(record.is_fault for record in found.dataset.left_out):
        remarks.append(f"{n_faults:,} files or rows could not be used")
    if unknown:
        remarks.append(f"the model does not know, and so misses, {', '.join(unknown)}")
    if found.untested:
        remarks.append(f"these classes could not be tested: {', '.join(found.untested)}")
    if found.unfamiliar is not None and found.unfamiliar.any():
        remarks.append(
            f"{found.unfamiliar.sum():,} of the {len(found.unfamiliar):,} images are unfamiliar to "
            "the model, and count all the same"
        )
    return remarks
