"""Claims, and the verdict that a 95% interval gives each."""

from collections.abc import Iterable
from dataclasses import KW_ONLY, dataclass
from typing import Any

import numpy as np
import pandas as pd
from numpy.typing import ArrayLike

from bowlab.core.errors import InputError
from bowlab.study.statistics import Interval, t_interval

COLUMNS = ["claim", "dataset", "quantity", "estimate", "low", "high", "published", "verdict"]
_DETAILS = ["above", "below", "differences"]
_NO_INTERVAL = "none: no interval"


@dataclass(frozen=True, eq=False)
class Claim:
    """That a quantity's true value lies strictly between `above` and `below`.

    Parameters
    ----------
    text : the claim, in words.
    differences : the quantity's value in each independent repeat, or an `Interval` on it.
    dataset, quantity : what was measured on what, for the table.
    published : somebody else's value, to show beside ours.
    withheld : a verdict to give in place of the interval's, such as "none: demo data".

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
    published: float = np.nan
    withheld: str = ""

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
    """A row per claim, with its `estimate`, `low`, `high` and `verdict`, for `Study.verdicts`.

    `varies` says what was drawn anew in each repeat, and `unit` what the differences are in.
    """
    rows = []
    for claim in claims:
        values: Any = [] if isinstance(claim.differences, Interval) else np.ravel(claim.differences)
        found = [claim.dataset, claim.quantity, *claim.interval, claim.published, claim.verdict]
        listed = f"[{' '.join(repr(float(value)) for value in values)}]"
        rows.append([claim.text, *found, claim.above, claim.below, listed])
    table = pd.DataFrame(rows, columns=COLUMNS + _DETAILS).assign(unit=unit)
    table.insert(len(COLUMNS), "varies", varies)
    return table


def judge_together(tables: list[pd.DataFrame]) -> pd.DataFrame | None:
    """Several seeds' verdicts as one, if they make the same claims and list their differences."""
    first, keys = tables[0], ["claim", "dataset", "quantity", "above", "below"]
    if not all({*keys, "differences"} <= set(table) for table in tables) or not all(
        table[keys].equals(first[keys]) and (table.differences != "[]").all() for table in tables
    ):
        return None
    claims = []
    for index, row in first.iterrows():
        values = [float(v) for table in tables for v in table.differences[index][1:-1].split()]
        computed = row.verdict in ("supported", "not supported", "inconclusive", _NO_INTERVAL)
        rest = row[[*keys[1:], "published"]].to_dict()
        claims.append(Claim(row.claim, values, withheld="" if computed else row.verdict, **rest))
    return judge(claims, first.varies.iloc[0], first.unit.iloc[0])
