"""Claims, and the verdict that a 95% interval gives each."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from functools import cached_property

import numpy as np
import pandas as pd

from bowlab.algorithms.intervals import Interval, holm
from bowlab.core.errors import InputError
from bowlab.study.estimates import Estimate, Measured

COLUMNS = ["claim", "dataset", "quantity", "estimate", "low", "high", "published", "verdict"]
REMARKS = ["primary", "p_holm", "bound", "excludes_published", "note"]
UNITLESS = ("correlation", "rank correlation", "ratio")
_DETAILS = ["above", "below", "same_data", "differences", "unit"]
_FOR_POOLING = ["over_images", "variance", "resamples"]
_VERDICTS = ("supported", "not supported", "inconclusive")
_NO_INTERVAL = "none: no interval"


@dataclass(frozen=True, eq=False)
class Claim:
    """That a quantity's true value lies strictly between `above` and `below`.

    Parameters
    ----------
    text : str
        The claim, in words.
    differences : Repeats, array-like or Interval
        The quantity, usually a difference of two `Repeats` from `repeats_by`. Its interval then
        allows for the test images too. A plain list of its value in each independent repeat gives
        an interval over runs alone, and is labelled so.
    above, below : float, optional
        The ends of the claim's region. Give either or both.
    dataset : str, optional
        The name of the dataset that it was measured on.
    quantity : str, optional
        What was measured, in words.
    unit : str, optional
        A unit in place of `judge`'s. It may be "correlation", "rank correlation" or "ratio". A
        correlation's interval is cut at -1 and 1.
    published : float, optional
        Somebody else's value, to show beside ours.
    same_data : bool, default=False
        Whether `published` was measured on this very dataset, and not on one like it.
    withheld : str, optional
        What to say in place of a verdict, such as "none: demo data".
    primary : bool, default=False
        Whether this comparison decides the claim; see `judge`.
    note : str, optional
        What else a reader must know, such as whose the published value is.

    Examples
    --------
    >>> Claim("mine is better", [1.2, 0.9, 1.4], above=0).verdict
    'supported'
    """

    text: str
    differences: Measured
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

    @cached_property
    def _estimate(self) -> Estimate:
        return Estimate.of(self.differences)

    @property
    def interval(self) -> Interval:
        """The quantity's estimate and 95% interval."""
        interval = self._estimate.interval
        return interval.cut_to(-1, 1) if self.unit.endswith("correlation") else interval

    @property
    def verdict(self) -> str:
        """Whether all of the interval lies in the region, none of it, or a part."""
        _, low, high = self.interval
        if self.withheld:
            return self.withheld
        if np.isnan([low, high]).any():
            return _NO_INTERVAL
        if self.above < low and high < self.below:
            return "supported"
        if high <= self.above or low >= self.below:
            return "not supported"
        return "inconclusive"


def judge(claims: Iterable[Claim], varies: str = "the repeats", unit: str = "") -> pd.DataFrame:
    """The table of verdicts, for `Study.verdicts`.

    Among comparisons with the same text and dataset, the first is the *primary* one, unless another
    is marked. Its interval alone decides it. All the others must also pass Holm's rule for their
    number, or are inconclusive. Intervals are never adjusted.

    Parameters
    ----------
    claims : iterable of Claim
        The comparisons.
    varies : str, default="the repeats"
        What was drawn anew in each repeat, for the caption.
    unit : str, optional
        The unit of the differences, such as "points".

    Returns
    -------
    DataFrame
        A row for each comparison, with its ``estimate``, ``low``, ``high`` and ``verdict``, and:

        - ``over_images``: whether the interval allows for the test images, or is over runs alone;
        - ``primary`` and ``p_holm``: a comparison that is not primary needs ``p_holm`` below 0.05;
        - ``bound``: in an inconclusive row, the interval's farthest end in the claimed direction;
        - ``excludes_published``: whether the interval leaves out a value published for this data;
        - ``differences``, ``variance`` and ``resamples``: what a report needs to pool seeds.
    """
    listed = list(claims)
    primaries = _primaries(listed)
    adjusted = [
        index
        for index, claim in enumerate(listed)
        if index not in primaries and claim.verdict in _VERDICTS
    ]
    p_holm = dict(zip(adjusted, holm([_p_value(listed[i]) for i in adjusted]), strict=True))
    rows = []
    for index, claim in enumerate(listed):
        shared = {"varies": varies, "primary": index in primaries, "unit": claim.unit or unit}
        rows.append(_row(claim, p_holm.get(index, np.nan)) | shared)
    return pd.DataFrame(rows, columns=[*COLUMNS, "varies", *REMARKS, *_DETAILS, *_FOR_POOLING])


def _row(claim: Claim, p_holm: float) -> dict[str, object]:
    """One claim's row in the table of verdicts. `p_holm` is NaN unless the claim was adjusted."""
    estimate, low, high = claim.interval
    verdict = "inconclusive" if p_holm >= 0.05 else claim.verdict
    can_compare = claim.same_data and verdict in _VERDICTS and np.isfinite(claim.published)
    return {
        **claim._estimate.as_columns(),
        "claim": claim.text,
        "dataset": claim.dataset,
        "quantity": claim.quantity,
        "estimate": estimate,
        "low": low,
        "high": high,
        "published": claim.published,
        "verdict": verdict,
        "p_holm": p_holm,
        "bound": _bound(claim) if verdict == "inconclusive" else np.nan,
        "excludes_published": not low <= claim.published <= high if can_compare else None,
        "note": claim.note,
        "above": claim.above,
        "below": claim.below,
        "same_data": claim.same_data,
    }


def _primaries(claims: list[Claim]) -> set[int]:
    """The index of the comparison that decides each claim on each dataset."""
    first: dict[tuple[str, str], int] = {}
    marked: dict[tuple[str, str], int] = {}
    for index, claim in enumerate(claims):
        key = claim.text, claim.dataset
        first.setdefault(key, index)
        if claim.primary:
            if key in marked:
                raise InputError(f"{claim.text!r} has two primary comparisons. Mark one.")
            marked[key] = index
    return set((first | marked).values())


def _p_value(claim: Claim) -> float:
    """It is below 0.05 exactly when the interval is clear of the region's edges."""
    edges = [edge for edge in (claim.above, claim.below) if np.isfinite(edge)]
    return max(claim.interval.p_value(edge) for edge in edges)


def _bound(claim: Claim) -> float:
    """The end of the interval that lies farthest in the claimed direction, or else from zero."""
    _, low, high = claim.interval
    if np.isfinite([claim.above, claim.below]).all():
        return max(low, high, key=abs)
    return high if np.isfinite(claim.above) else low


def pooled_claim(seeds: list[pd.Series]) -> Claim | None:
    """One claim from its row in each seed's table of verdicts, unless the rows cannot be pooled."""
    estimate = Estimate.pooled([Estimate.from_columns(row) for row in seeds])
    if estimate is None:
        return None
    first = seeds[0].dropna()
    names = ["dataset", "quantity", "above", "below", "published", "same_data", "primary"]
    described = first.filter([*names, "note", "unit"]).to_dict()
    withheld = [row.verdict for row in seeds if row.verdict not in (*_VERDICTS, _NO_INTERVAL)]
    return Claim(first.claim, estimate, withheld=withheld[0] if withheld else "", **described)


def judge_together(tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    """Several seeds' verdicts as one table, or None unless all make the same, poolable claims."""
    keys = ["claim", "dataset", "quantity", "above", "below"]
    if not all(table[keys].equals(tables[0][keys]) for table in tables):
        return None
    claims = []
    for index in tables[0].index:
        claim = pooled_claim([table.loc[index] for table in tables])
        if claim is None:
            return None
        claims.append(claim)
    return judge(claims, tables[0].varies.iloc[0])
