"""Rules that combine the scores of an ensemble's members."""

import numpy as np
from numpy.typing import ArrayLike, NDArray

from bowlab.core.errors import InputError, check_choice

RULES = ("mean", "dsc_mean", "dsc_majority")


def fuse(scores: ArrayLike, rule: str, decisions: ArrayLike | None = None) -> NDArray[np.float64]:
    """Combine `scores` (members, n, classes), each in 0 to 1, into one (n, classes).

    "mean" is their average. Dynamic score combination is ``(1 - α) min + α max``: "dsc_mean"
    takes α as the average, and "dsc_majority" as 1 where at least half of the members'
    `decisions` (shaped like `scores`) are yes, else 0.

    >>> fuse([[[0.25]], [[0.75]]], "dsc_majority", decisions=[[[False]], [[True]]]).tolist()
    [[0.75]]
    """
    check_choice("rule", rule, RULES)
    values = np.asarray(scores, float)
    if values.ndim != 3 or not len(values) or not ((values >= 0) & (values <= 1)).all():
        raise InputError(
            f"scores must be shaped (members, n, classes) and lie in 0 to 1; got {values.shape}. "
            "Calibrate margins before fusing them."
        )
    if rule == "mean":
        return values.mean(axis=0)
    if rule == "dsc_mean":
        alpha = values.mean(axis=0)
    elif decisions is None or np.shape(decisions) != values.shape:
        raise InputError(f"dsc_majority needs the members' decisions, shaped {values.shape}.")
    else:
        alpha = 2 * np.count_nonzero(decisions, axis=0) >= len(values)
    return (1 - alpha) * values.min(axis=0) + alpha * values.max(axis=0)
