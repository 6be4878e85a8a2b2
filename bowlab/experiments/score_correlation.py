"""How alike are the members? The ensemble paper's Fig. 1."""

import re
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.experiments._shared import RUNS, about, means
from bowlab.study import Claim, Look, Panels, recorded, styled, title

__all__ = ["figure", "table", "verdicts"]

_KINDS = {"per_concept": "per concept", "pooled": "pooled over concepts"}


def _pairs(results: pd.DataFrame) -> pd.DataFrame:
    """Of two different members, with what `members` they are. The paper says Trad for Random."""
    rows = study.pool_seeds(results, ["dataset", "kind", "member_a", "member_b"])
    names = rows[["member_a", "member_b"]].map(lambda name: name.replace("Trad", "Random"))
    first, second = (names[column].str.rstrip("0123456789 ") for column in names)
    rows = rows.assign(**names, members=("both " + first).where(first == second, "one of each"))
    return rows[rows.member_a != rows.member_b]


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """The mean correlation, per concept, between two members of the same kind."""
    pairs = _pairs(results).query("kind == 'per_concept' and members != 'one of each'")
    claims = [
        Claim(
            "members' scores correlate above 0.8",
            study.t_interval(rows.groupby("run").correlation.mean(), within=(-1, 1)),
            unit="correlation",
            above=0.8,
            quantity=f"correlation per concept, {members.removeprefix('both ')} members",
            **about(dataset, ensemble_study=True),
        )
        for (dataset, members), rows in pairs.groupby(["dataset", "members"], sort=False)
    ]
    return study.judge(claims, RUNS)


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """The mean correlation of two different members, ± a 95% t interval over the runs."""
    pairs = _pairs(results)
    pairs = pairs.assign(**{kind: pairs.correlation.where(pairs.kind == kind) for kind in _KINDS})
    headings = {"per_concept": "per concept", "pooled": "pooled"}
    return means(pairs, ["dataset", "members"], headings, "run", digits=3)


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """The correlation of members' test scores over the runs: means, and half their intervals."""
    pairs = _pairs(results)
    members, cases = pairs.member_a.unique(), list(product(pairs.dataset.unique(), _KINDS))
    runs = pairs.pivot_table("correlation", "run", ["dataset", "kind", "member_a", "member_b"])
    panels, upper = Panels(look, len(cases), 2.2), ~np.tri(len(members), dtype=bool)
    for axes, (dataset, kind) in zip(panels.axes, cases, strict=True):
        own = runs[dataset, kind].dropna(how="all")
        mean, half = (pd.Series(part, own.columns).unstack() for part in panels.spread(own))
        mean, half = mean.loc[members, members].where(upper), half.loc[members, members]
        text = mean.map("{:.3f}".format).where(upper, half.map("±{:.3f}".format))
        text = text.replace({r"^(\D?)0": r"\1", ".*nan": ""}, regex=True)
        # The values are so close that only a scale of their own tells them apart.
        low, high = mean.min(axis=None), mean.max(axis=None)
        mean.columns = [re.sub("[a-z]+", "", name) for name in members]
        fits = len(members) <= 8 * look.width / panels.columns / 3.3
        panels.heatmap(axes, mean, text if fits else False, 0.77, vmin=low, vmax=2 * high - low)
        span = f"{_KINDS[kind]}: {low:.3f} to {high:.3f}"
        axes.set_title(f"{panels.fit(title(dataset, True), 0.4)}\n{panels.fit(span, 0.6)}")
    key = "Shaded: mean correlation, each panel on its own scale. ±: half its 95% interval."
    panels.figure.supxlabel(panels.fit(key, 0.1), size="medium")
    return panels.figure
