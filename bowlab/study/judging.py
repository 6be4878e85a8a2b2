"""Claims, and the verdict that a 95% interval gives each."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike, NDArray

from bowlab.algorithms.intervals import Interval, t_interval
from bowlab.core.errors import InputError

COLUMNS = ["claim", "dataset", "quantity", "estimate", "low", "high", "published", "verdict"]
REMARKS = ["primary", "p_holm", "bound", "excludes_published", "note"]
UNITLESS = ("correlation", "rank correlation", "ratio")
_VERDICTS = ("supported", "not supported", "inconclusive")
_NO_INTERVAL = "none: no interval"


@dataclass(frozen=True, eq=False)
class Claim:
    """That a quantity's true value lies strictly between `above` and `below`.

    Parameters
    ----------
    text : the claim, in words.
    differences : the quantity's value in each independent repeat, or an `Interval` on it.
    dataset, quantity : what was measured on what, for the table.
    unit : in place of `judge`'s. It may be "correlation", "rank correlation" or "ratio".
    published : somebody else's value, to show beside ours.
    same_data : whether `published` was measured on this very dataset, and not on its like.
    withheld : a verdict to give in place of the interval's, such as "none: demo data".
    primary : whether this comparison decides the claim; see `judge`.
    note : what else a reader must know, such as whose the published value is.

    Examples
    --------
    >>> Claim("mine is better", [1.2, 0.9, 1.4], above=0).verdict
    'supported'
    """

    text: str
    differences: ArrayLike | Interval
    _: KW_ONLY
    above: float = -np.inf
    below: float = np.inf
    dataset: str = ""
    quantity: str = ""
    unit: str = ""
    published: float = np.nan
    same_data: bool = False
    withheld: str = ""
    primary: bool = False
    note: str = ""

    def __post_init__(self) -> None:
        if not self.above < self.below or np.isinf([self.above, self.below]).all():
            raise InputError(f"{self.text!r} needs a region: give above, below, or both in order.")

    @property
    def interval(self) -> Interval:
        given = self.differences
        return given if isinstance(given, Interval) else t_interval(given)

    @property
    def verdict(self) -> str:
        """Whether all of the interval lies in the region, none of it, or a part."""
        _, low, high = self.interval
        if self.withheld or np.isnan([low, high]).any():
            return self.withheld or _NO_INTERVAL
        if self.above < low and high < self.below:
            return "supported"
        return "not supported" if high <= self.above or low >= self.below else "inconclusive"


def judge(claims: Iterable[Claim], varies: str = "the repeats", unit: str = "") -> pd.DataFrame:
    """A row per comparison, with its `estimate`, `low`, `high` and `verdict`, for `Study.verdicts`.

    `varies` says what was drawn anew in each repeat, and `unit` what the differences are in.

    Of comparisons with the same text and dataset, the first is `primary`, unless another is marked.
    Its interval alone decides it. All the others must also pass Holm's rule for their number
    (`p_holm` below 0.05), or are inconclusive. Intervals are never adjusted.

    An inconclusive row has a `bound`: the end of its interval that lies farthest in the claimed
    direction. `excludes_published` is given for the `same_data` alone.
    """
    listed = list(claims)
    primary = _primaries(listed)
    others = {i: c for i, c in enumerate(listed) if i not in primary and c.verdict in _VERDICTS}
    p_holm = dict(zip(others, holm([_p_value(c) for c in others.values()]), strict=True))
    rows = []
    for index, claim in enumerate(listed):
        (estimate, low, high), p = claim.interval, p_holm.get(index, np.nan)
        verdict = "inconclusive" if p >= 0.05 else claim.verdict
        row = [claim.text, claim.dataset, claim.quantity, estimate, low, high, claim.published]
        bound = _bound(claim) if verdict == "inconclusive" else np.nan
        can_compare = claim.same_data and verdict in _VERDICTS and np.isfinite(claim.published)
        excludes = not low <= claim.published <= high if can_compare else None
        values: Any = [] if isinstance(claim.differences, Interval) else np.ravel(claim.differences)
        row += [verdict, varies, index in primary, p, bound, excludes, claim.note]
        row += [claim.above, claim.below, claim.same_data]
        row += [f"[{' '.join(repr(float(value)) for value in values)}]", claim.unit or unit]
        rows.append(row)
    details = ["above", "below", "same_data", "differences", "unit"]
    return pd.DataFrame(rows, columns=[*COLUMNS, "varies", *REMARKS, *details])


def _primaries(claims: list[Claim]) -> set[int]:
    marked: dict[tuple[str, str], int] = {}
    first: dict[tuple[str, str], int] = {}
    for index, claim in enumerate(claims):
        first.setdefault(key := (claim.text, claim.dataset), index)
        if claim.primary and marked.setdefault(key, index) != index:
            raise InputError(f"{claim.text!r} has two primary comparisons. Mark one.")
    return set((first | marked).values())


def _p_value(claim: Claim) -> float:
    """Below 0.05 exactly when the interval is clear of the region's edges."""
    edges = [edge for edge in (claim.above, claim.below) if np.isfinite(edge)]
    return max(map(claim.interval.p_value, edges))


def holm(p_values: ArrayLike) -> NDArray[np.float64]:
    """Adjusted so that all those below a level are right, but for a chance of that level.

    >>> holm([0.04, 0.01, 0.3]).tolist()
    [0.08, 0.03, 0.3]
    """
    p = np.asarray(p_values, float)
    order = np.argsort(p)
    stepped = np.maximum.accumulate(p[order] * np.arange(len(p), 0, -1))
    return np.minimum(stepped, 1)[np.argsort(order)]


def _bound(claim: Claim) -> float:
    _, low, high = claim.interval
    if np.isfinite([claim.above, claim.below]).all():
        return max(low, high, key=abs)
    return high if np.isfinite(claim.above) else low


def judge_together(tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    """Several seeds' verdicts as one, if they make the same claims and list their differences."""
    first, keys = tables[0], ["claim", "dataset", "quantity", "above", "below"]
    if not all(t[keys].equals(first[keys]) and (t.differences != "[]").all() for t in tables):
        return None
    claims = []
    for index, row in first.iterrows():
        values = [float(v) for table in tables for v in table.differences[index][1:-1].split()]
        computed = row.verdict in (*_VERDICTS, _NO_INTERVAL)
        rest = row.filter(
            [*keys[1:], "published", "same_data", "primary", "note", "unit"]
        ).to_dict()
        claims.append(Claim(row.claim, values, withheld="" if computed else row.verdict, **rest))
    return judge(claims, first.varies.iloc[0])
