"""How alike are the members? The ensemble paper's Fig. 1."""

import re
from collections.abc import Sequence
from itertools import product
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab
import bowlab.study as study
from bowlab.study import Claim, Look, Panels, recorded, styled, title

__all__ = ["figure", "table", "verdicts"]

_KINDS = {"per_concept": "per concept", "pooled": "pooled over concepts"}


class Comparison(TypedDict):
    """A claim that the mean correlation of two members of one sampling lies in a region."""

    text: str
    kind: str  # "per_concept" or "pooled"
    above: NotRequired[float]
    below: NotRequired[float]


CLAIMS: list[Comparison] = [
    {"text": "members' scores correlate above 0.8", "kind": "per_concept", "above": 0.8},
]


def _pairs(results: pd.DataFrame) -> pd.DataFrame:
    """The rows for two different members, with a column `members` that gives their samplings."""
    rows = study.pool_seeds(results, ["dataset", "kind", "member_a", "member_b"])
    # The paper says Trad where we say Random.
    names = rows[["member_a", "member_b"]].map(lambda name: name.replace("Trad", "Random"))
    first, second = (names[column].str.rstrip("0123456789 ") for column in names)
    rows = rows.assign(**names, members=("both " + first).where(first == second, "one of each"))
    return rows[rows.member_a != rows.member_b]


def _claim(
    rows: pd.DataFrame, *, text: str, kind: str, above: float = -np.inf, below: float = np.inf
) -> Claim:
    """One `Comparison`, on the rows of one dataset and sampling."""
    if kind not in set(rows.kind):
        kinds = " or ".join(map(repr, rows.kind.unique()))
        raise bowlab.InputError(f"The kind in “{text}” must be {kinds}, not {kind!r}.")
    dataset, sampling = rows.dataset.iloc[0], rows.members.iloc[0].removeprefix("both ")
    return Claim(
        text,
        rows[rows.kind == kind].groupby("run").correlation.mean(),
        above=above,
        below=below,
        dataset=title(dataset, ensemble_study=True),
        quantity=f"correlation {_KINDS.get(kind, kind)}, {sampling} members",
        unit="correlation",
        withheld=study.demo_verdict(dataset),
    )


@recorded
def verdicts(results: pd.DataFrame, comparisons: Sequence[Comparison] = CLAIMS) -> pd.DataFrame:
    """The mean correlation between two members of the same sampling.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    comparisons : list of dict, optional
        What is claimed, as in the notebook's cell of claims. By default it is the paper's claim.
    """
    alike = _pairs(results).query("members != 'one of each'")
    claims = []
    for _, rows in alike.groupby(["dataset", "members"], sort=False):
        claims += [_claim(rows, **comparison) for comparison in comparisons]
    varies = "runs, each with new codebooks, folds and any split that is not given"
    return study.judge(claims, varies)


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """The mean correlation of two different members, ± a 95% t interval over the runs.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    pairs = _pairs(results)
    pairs = pairs.assign(**{kind: pairs.correlation.where(pairs.kind == kind) for kind in _KINDS})
    headings = {"per_concept": "per concept", "pooled": "pooled"}
    means = study.mean_table(pairs, ["dataset", "members"], headings, digits=3)
    return means.assign(dataset=[title(name, ensemble_study=True) for name in means.dataset])


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """The correlation of members' test scores over the runs: means, and half their intervals.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    pairs = _pairs(results)
    members = pairs.member_a.unique()
    cases = list(product(pairs.dataset.unique(), _KINDS))
    runs = pairs.pivot_table("correlation", "run", ["dataset", "kind", "member_a", "member_b"])
    panels = Panels(look, len(cases), 2.2)
    is_upper = ~np.tri(len(members), dtype=bool)
    text_fits = len(members) <= 8 * look.width / panels.columns / 3.3
    for axes, (dataset, kind) in zip(panels.axes, cases, strict=True):
        own = runs[dataset, kind].dropna(how="all")
        means, halves = (pd.Series(part, own.columns).unstack() for part in panels.spread(own))
        means, halves = means.loc[members, members].where(is_upper), halves.loc[members, members]
        text = means.map("{:.3f}".format).where(is_upper, halves.map("±{:.3f}".format))
        text = text.replace({r"^(\D?)0": r"\1", ".*nan": ""}, regex=True)  # no leading zeros
        # The values are so close that only a scale of their own tells them apart.
        low, high = means.min(axis=None), means.max(axis=None)
        means.columns = [re.sub("[a-z]+", "", name) for name in members]  # Random1 becomes R1
        cells = text if text_fits else False
        panels.heatmap(axes, means, cells, 0.77, vmin=low, vmax=2 * high - low)
        heading = panels.fit(title(dataset, ensemble_study=True), 0.4)
        span = panels.fit(f"{_KINDS[kind]}: {low:.3f} to {high:.3f}", 0.6)
        axes.set_title(f"{heading}\n{span}")
    key = "Shaded: mean correlation, each panel on its own scale. ±: half its 95% interval."
    panels.figure.supxlabel(panels.fit(key, 0.1), size="medium")
    return panels.figure
