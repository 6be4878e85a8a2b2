"""From the scores of an ensemble's members to one score, and to a decision."""

from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Any, Self

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.thresholds import AVERAGES, optimize_thresholds
from bowlab.core.errors import InputError, check_choice
from bowlab.core.parts import accepts, part_name

Scores = NDArray[np.float64]
Rule = str | Callable[..., ArrayLike]


def _between(scores: Scores, alpha: NDArray[Any]) -> Scores:
    return (1 - alpha) * scores.min(axis=0) + alpha * scores.max(axis=0)


def dsc_mean(scores: Scores) -> Scores:
    return _between(scores, scores.mean(axis=0))


def dsc_majority(scores: Scores, decisions: NDArray[np.bool_]) -> Scores:
    return _between(scores, 2 * np.count_nonzero(decisions, axis=0) >= len(scores))


_PLAIN: dict[str, Any] = {"max": np.max, "min": np.min, "median": np.median, "product": np.prod}
RULES: dict[str, Callable[..., Any]] = {
    "mean": partial(np.mean, axis=0),
    "dsc_mean": dsc_mean,
    "dsc_majority": dsc_majority,
    **{name: partial(function, axis=0) for name, function in _PLAIN.items()},
}


def as_rule(rule: Rule) -> Callable[..., Any]:
    if callable(rule):
        return rule
    check_choice("rule", rule, RULES)
    return RULES[rule]


def fuse(scores: ArrayLike, rule: Rule, decisions: ArrayLike | None = None) -> Scores:
    """Combine `scores` (members, n, classes), each in 0 to 1, into one (n, classes).

    `rule` is a function of the scores, or "mean", "max", "min", "median" or "product". Dynamic
    score combination is ``(1 - α) min + α max``: "dsc_mean" takes α as the average, and
    "dsc_majority" as 1 where at least half of the members' `decisions` (shaped like `scores`)
    are yes, else 0. A function with an argument `decisions` is given them too.

    >>> fuse([[[0.25]], [[0.75]]], "dsc_majority", decisions=[[[False]], [[True]]]).tolist()
    [[0.75]]
    >>> fuse([[[0.25]], [[0.75]]], lambda scores: np.ptp(scores, axis=0)).tolist()
    [[0.5]]
    """
    function, values = as_rule(rule), np.array(scores, float)
    if values.ndim != 3 or not len(values) or not ((values >= 0) & (values <= 1)).all():
        raise InputError(
            f"scores must be shaped (members, n, classes) and lie in 0 to 1; got {values.shape}. "
            "Calibrate margins before fusing them."
        )
    if accepts(function, "decisions"):
        if decisions is None or np.shape(decisions) != values.shape:
            raise InputError(f"{part_name(function)} needs decisions, shaped {values.shape}.")
        function = partial(function, decisions=np.asarray(decisions, bool))
    fused = np.asarray(function(values), float) if values.size else values[0]
    if fused.shape != values.shape[1:] or not np.isfinite(fused).all():
        raise InputError(
            f"The rule {part_name(function)} must give finite scores shaped {values.shape[1:]}, "
            f"by combining along axis 0; it gave {fused.shape}."
        )
    return fused


@dataclass(eq=False)
class Fusion:
    """A `rule` (see `fuse`), with the thresholds that maximise its "micro" or "macro" F1.

    Attributes
    ----------
    thresholds_ : (classes,): a fused score at or above its own is a yes.
    member_thresholds_ : (members, classes): the same for each member alone, for rules that ask.

    Examples
    --------
    >>> fusion = Fusion("mean").fit([[[0.2], [0.6]], [[0.4], [0.8]]], y=[[0], [1]])
    >>> fusion.predict([[[0.9]], [[0.3]]]).tolist()
    [[True]]
    """

    rule: Rule = "mean"
    average: str = "micro"

    def __post_init__(self) -> None:
        as_rule(self.rule)
        check_choice("average", self.average, AVERAGES)

    def fit(self, held_out: ArrayLike, y: ArrayLike) -> Self:
        """Place the thresholds on scores (members, n, classes) that were held out from training."""
        members = np.asarray(held_out, float)
        self.member_thresholds_ = np.array(
            [optimize_thresholds(scores, y, self.average) for scores in members]
        )
        self.thresholds_ = optimize_thresholds(self.scores(members), y, self.average)
        return self

    def scores(self, scores: ArrayLike) -> Scores:
        return fuse(scores, self.rule, np.asarray(scores) >= self.member_thresholds_[:, None])

    def predict(self, scores: ArrayLike) -> NDArray[np.bool_]:
        return self.scores(scores) >= self.thresholds_
