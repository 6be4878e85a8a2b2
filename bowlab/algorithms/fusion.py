"""From the scores s of an ensemble's members to one score, and to a decision.

Section 3 of the ensemble paper has three rules. One is the mean (Equation 1). The other two are
*dynamic score combination* (Equation 2),

    (1 - α) min s + α max s,

where α is 1 if at least half of the members say yes and else 0 (Equation 3), or is the mean score
(Equation 4).
"""

import inspect
from collections.abc import Callable
from dataclasses import dataclass
from functools import partial
from typing import Self

import numpy as np
from numpy.typing import ArrayLike

from bowlab.algorithms.thresholds import AVERAGES, optimize_thresholds
from bowlab.algorithms.vectors import Doubles, Mask
from bowlab.core.errors import InputError, check_choice

# It takes the scores (members, n, classes), and the members' `decisions` if it has that argument.
RuleFunction = Callable[..., ArrayLike]
Rule = str | RuleFunction


def dynamic_combination(scores: Doubles, alpha: Doubles | Mask) -> Doubles:
    """Blend the members' lowest and highest scores, giving the highest the weight `alpha`."""
    return (1 - alpha) * scores.min(axis=0) + alpha * scores.max(axis=0)


def dsc_mean(scores: Doubles) -> Doubles:
    """Dynamic score combination, in which the highest score's weight is the mean score."""
    return dynamic_combination(scores, alpha=scores.mean(axis=0))


def dsc_majority(scores: Doubles, decisions: Mask) -> Doubles:
    """The highest score where at least half of the members say yes, and else the lowest."""
    n_yes = np.count_nonzero(decisions, axis=0)
    return dynamic_combination(scores, alpha=2 * n_yes >= len(scores))


RULES: dict[str, RuleFunction] = {
    "mean": partial(np.mean, axis=0),
    "dsc_mean": dsc_mean,
    "dsc_majority": dsc_majority,
    "max": partial(np.max, axis=0),
    "min": partial(np.min, axis=0),
    "median": partial(np.median, axis=0),
    "product": partial(np.prod, axis=0),
}


def as_rule(rule: Rule) -> RuleFunction:
    """The function itself, or the one of `RULES` with this name."""
    if callable(rule):
        return rule
    check_choice("rule", rule, RULES)
    return RULES[rule]


def fuse(scores: ArrayLike, rule: Rule, decisions: ArrayLike | None = None) -> Doubles:
    """Combine the scores of an ensemble's members into one.

    Parameters
    ----------
    scores : array (members, n, classes)
        Each member's scores, between 0 and 1.
    rule : str or function
        "mean", "max", "min", "median" and "product" are taken over the members. Dynamic score
        combination is ``(1 - α) min + α max``. "dsc_mean" takes the mean score as α, and
        "dsc_majority" takes 1 where at least half of the members say yes, and else 0. A function
        of your own is given `scores`, and also `decisions` if it has an argument of that name.
    decisions : array (members, n, classes), optional
        Whether each member says yes. Only some rules, such as "dsc_majority", need it.

    Returns
    -------
    array (n, classes)
        The fused scores.

    Examples
    --------
    >>> fuse([[[0.25]], [[0.75]]], "dsc_majority", decisions=[[[False]], [[True]]]).tolist()
    [[0.75]]
    >>> fuse([[[0.25]], [[0.75]]], lambda scores: np.ptp(scores, axis=0)).tolist()
    [[0.5]]
    """
    function = as_rule(rule)
    values = _as_member_scores("scores", scores).copy()  # which a rule is free to change
    if _takes_decisions(function):
        if decisions is None or np.shape(decisions) != values.shape:
            raise InputError(
                f"The rule {_name(rule)} needs decisions, shaped {values.shape} as the scores are."
            )
        function = partial(function, decisions=np.asarray(decisions, bool))
    fused = np.asarray(function(values), float) if values.size else values[0]
    if fused.shape != values.shape[1:] or not np.isfinite(fused).all():
        raise InputError(
            f"The rule {_name(rule)} must give finite scores shaped {values.shape[1:]}, by "
            f"combining along axis 0. Its result is shaped {fused.shape}."
        )
    return fused


def _as_member_scores(name: str, scores: ArrayLike) -> Doubles:
    """Return `scores` as floats (members, n, classes) in 0 to 1. An error calls them `name`."""
    values = np.asarray(scores, float)
    if values.ndim != 3 or not len(values):
        raise InputError(f"{name} must be shaped (members, n, classes), not {values.shape}.")
    if not (values.min(initial=0) >= 0 and values.max(initial=1) <= 1):  # NaN fails both
        raise InputError(f"{name} must lie in 0 to 1. Calibrate margins before fusing them.")
    return values


def _takes_decisions(function: RuleFunction) -> bool:
    """Whether a fusion rule has a parameter `decisions`, for the members' yes-or-no votes."""
    try:
        return "decisions" in inspect.signature(function).parameters
    except ValueError:  # some built-in functions have no signature
        return False


def _name(rule: Rule) -> str:
    """The name by which an error message calls a fusion rule."""
    if isinstance(rule, partial):
        return _name(rule.func)
    return rule if isinstance(rule, str) else getattr(rule, "__name__", type(rule).__name__)


@dataclass(eq=False)
class Fusion:
    """A rule that fuses scores, with the thresholds that maximise the F1 of the fused scores.

    Parameters
    ----------
    rule : str or function, default="mean"
        How the members' scores are combined; see `fuse`.
    average : {"micro", "macro"}, default="micro"
        The F1 that the thresholds maximise; see `f_measure`.

    Attributes
    ----------
    thresholds_ : array (classes,)
        A fused score at or above its class's threshold is a yes.
    member_thresholds_ : array (members, classes)
        The same for each member alone. They give the decisions that some rules need.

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
        """Place the thresholds.

        Parameters
        ----------
        held_out : array (members, n, classes)
            Scores from SVMs that did not see these images, such as `Members.held_out`.
        y : array (n, classes) of 0 and 1, or (n,) of class indices
            The images' true labels.
        """
        members = _as_member_scores("held_out", held_out)
        self.member_thresholds_ = np.array(
            [optimize_thresholds(scores, y, self.average) for scores in members]
        )
        self.thresholds_ = optimize_thresholds(self.scores(members), y, self.average)
        return self

    def scores(self, scores: ArrayLike) -> Doubles:
        """The fused scores (n, classes) of the members' `scores` (members, n, classes)."""
        decisions = np.asarray(scores) >= self.member_thresholds_[:, None]
        return fuse(scores, self.rule, decisions)

    def predict(self, scores: ArrayLike) -> Mask:
        """The decisions (n, classes) for the members' `scores` (members, n, classes)."""
        return self.scores(scores) >= self.thresholds_
