"""How alike are the members? The ensemble paper's Fig. 1."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bowlab.study import (
    Claim,
    Look,
    Panels,
    demo_verdict,
    judge,
    mean_table,
    pool_seeds,
    recorded,
    styled,
    t_interval,
    title,
)

__all__ = ["figure", "table", "verdicts"]

_KINDS = {"per_concept": "per concept", "pooled": "pooled over concepts"}


def _pairs(results: pd.DataFrame) -> pd.DataFrame:
    """Of two different members, with what `members` they are. The paper says Trad for Random."""
    rows = pool_seeds(results, ["dataset", "kind", "member_a", "member_b"])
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
            t_interval(rows.groupby("run").correlation.mean(), within=(-1, 1)),
            above=0.8,
            dataset=title(dataset, True),
            quantity=f"correlation per concept, {members.removeprefix('both ')} members",
            withheld=demo_verdict(dataset),
        )
        for (dataset, members), rows in pairs.groupby(["dataset", "members"], sort=False)
    ]
    return judge(claims, "runs, each with new codebooks, folds and any split that is not given")


@recorded
def table(results: pd.DataFrame, digits: int = 3) -> pd.DataFrame:
    """The mean correlation of two different members, ± a 95% t interval over the runs."""
    pairs = _pairs(results)
    pairs = pairs.assign(**{kind: pairs.correlation.where(pairs.kind == kind) for kind in _KINDS})
    headings = {"per_concept": "per concept", "pooled": "pooled"}
    means = mean_table(pairs, ["dataset", "members"], headings, digits=digits)
    return means.assign(dataset=[title(dataset, True) for dataset in means.dataset])


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """The correlation of members' test scores, averaged over the runs."""
    pairs = _pairs(results)
    members, cases = pairs.member_a.unique(), list(product(pairs.dataset.unique(), _KINDS))
    means = pairs.groupby(["dataset", "kind", "member_a", "member_b"]).correlation.mean()
    shades = {"vmin": np.floor(20 * means.min()) / 20, "vmax": 1, "linewidths": 0.5}
    panels = Panels(look, len(cases), 2.9)
    for axes, (dataset, kind) in zip(panels.axes, cases, strict=True):
        matrix = means[dataset, kind].unstack().loc[members, members]
        shading = panels.heatmap(
            axes, matrix.mask(np.eye(len(members), dtype=bool), 1), size=0.85, **shades
        )
        axes.tick_params("x", rotation=90)
        span = f"{matrix.min(axis=None):.3f} to {matrix.max(axis=None):.3f}"
        axes.set_title(f"{panels.fit(title(dataset, True), 1)}\n{_KINDS[kind]}: {span}")
    label = "Pearson correlation of two members' scores"
    panels.figure.colorbar(shading, ax=panels.axes, location="bottom", aspect=45, label=label)
    return panels.figure
