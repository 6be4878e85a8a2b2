"""What makes an ensemble of codebooks worth having?

A row's `baseline` names the ensemble that it is compared with. The plain ensemble has none.
"""

from collections.abc import Collection, Hashable, Iterator
from dataclasses import replace
from itertools import product
from textwrap import fill

import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.study import Claim, Look, Panels, Repeats, recorded, repeats_by, styled, title

__all__ = ["controls_figure", "cost_table", "figure", "table", "verdicts"]

_COMPARED = "diversity", "control", "size", "size control"
_F1 = {"f1_micro": "micro F1", "f1_macro": "macro F1"}


def _pooled(results: pd.DataFrame) -> pd.DataFrame:
    """The rows as if from one run, with several seeds' repeats numbered apart."""
    return study.pool_seeds(results, ["dataset", "experiment", "ensemble", "n_members"])


def _part(rows: pd.DataFrame, *experiments: str) -> pd.DataFrame:
    return rows[rows.experiment.isin(experiments)]


def _plain_ensemble(rows: pd.DataFrame) -> str:
    """The name of the unchanged ensemble, which is the one that has no baseline."""
    kinds = _part(rows, "diversity")
    return str(kinds.ensemble[kinds.baseline.isna()].iloc[0])


def _pairs(rows: pd.DataFrame, measured: Collection[Hashable]) -> list[tuple[str, str]]:
    """Each of these rows' ensembles with its baseline, where that baseline was `measured`."""
    pairs = dict.fromkeys(zip(rows.ensemble, rows.baseline, strict=True))
    return [(ensemble, baseline) for ensemble, baseline in pairs if baseline in measured]


def _gains(rows: pd.DataFrame, by: str = "ensemble") -> dict[Hashable, Repeats]:
    """The points of micro F1 that each ensemble gains over the average of its own members."""
    fused, alone = repeats_by(rows, by, "f1_micro"), repeats_by(rows, by, "member_f1_micro")
    return {ensemble: fused[ensemble] - alone[ensemble] for ensemble in fused}


def _claims_on_f1(rows: pd.DataFrame) -> Iterator[Claim]:
    """On one dataset, that each ensemble beats the plain one, and that it beats its controls."""
    f1 = repeats_by(_part(rows, *_COMPARED), "ensemble", "f1_micro")
    # The paper's own way to differ is the primary comparison, in whatever order they were run.
    kinds = sorted(_pairs(_part(rows, "diversity"), f1), key=lambda pair: pair[0] != "Split")
    comparisons = [(f"this ensemble beats {plain}", kind, plain) for kind, plain in kinds]
    for control, ensemble in _pairs(_part(rows, "control", "size control"), f1):
        comparisons.append(("the ensemble beats its control", ensemble, control))
    for text, one, other in comparisons:
        yield Claim(text, f1[one] - f1[other], above=0, quantity=f"micro F1: {one} − {other}")


def _claims_on_gains(rows: pd.DataFrame) -> Iterator[Claim]:
    """On one dataset, how fusion's gain over the members depends on their likeness and size."""
    kinds, sizes = _part(rows, "diversity"), _part(rows, "size")
    gains = _gains(kinds)
    if len(gains) > 2:
        correlations = repeats_by(kinds, "ensemble", "correlation")
        yield Claim(
            "less alike members gain more",
            study.rank_correlation({name: gains[name] for name in correlations}, correlations),
            below=0,
            quantity="rank correlation of gain with members' correlation",
            unit="rank correlation",
        )
    for size, usual in _pairs(sizes, gains):
        gain, quantity = _gains(sizes)[size], f"gain in micro F1, {size}"
        yield Claim("fusion helps at other sizes", gain, above=0, quantity=quantity)
        text, excess = "other sizes gain ≈ as much", gain - gains[usual]
        yield Claim(text, excess, above=-1, below=1, quantity=f"{quantity} − usual size")


def _claims_on_cost(rows: pd.DataFrame) -> Iterator[Claim]:
    """On one dataset, that each timed ensemble trains faster than its rival."""
    timed = _part(rows, "cost")
    if timed.empty:
        return
    seconds = study.side_by_side(timed, "ensemble", "seconds")
    for ensemble, rival in _pairs(timed, seconds.columns):
        yield Claim(
            "the ensemble costs less to train",
            seconds[ensemble] / seconds[rival],
            below=1,
            quantity=f"ratio of training times, {ensemble} / {rival}",
            unit="ratio",
        )


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """In micro F1, each kind of diversity, each control and the other sizes; and the cost.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    claims = []
    for dataset, rows in _pooled(results).groupby("dataset", sort=False):
        name, withheld = title(dataset, ensemble_study=True), study.demo_verdict(dataset)
        for claim in (*_claims_on_f1(rows), *_claims_on_gains(rows), *_claims_on_cost(rows)):
            claims.append(replace(claim, dataset=name, withheld=withheld))
    varies = "runs, each with new codebooks, folds and any split that is not given"
    return study.judge(claims, varies, "points")


def _with_titles(means: pd.DataFrame) -> pd.DataFrame:
    return means.assign(dataset=[title(name, ensemble_study=True) for name in means.dataset])


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Each ensemble and control: its members' correlation and F1, and the fused F1.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    rows = _part(_pooled(results), *_COMPARED)
    alone = rows.member_f1_micro.where(rows.n_members > 1)
    rows = rows.assign(alone=alone, gain=100 * (rows.f1_micro - alone))
    headings = {
        "correlation": "members' correlation",
        "alone": "members' micro F1 (%)",
        "gain": "gain (points)",
        "f1_micro": "micro F1 (%)",
        "f1_macro": "macro F1 (%)",
    }
    return _with_titles(study.mean_table(rows, ["dataset", "ensemble"], headings, digits=2))


@recorded
def cost_table(results: pd.DataFrame) -> pd.DataFrame:
    """Processor time from image files to SVMs, ± a 95% t interval over the runs.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    timed = _part(_pooled(results), "cost").rename(columns={"ensemble": "model"})
    headings = {"seconds": "time to train (s)"}
    return _with_titles(study.mean_table(timed, ["dataset", "model"], headings))


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """What fusion adds to its own members, against their correlation and their number.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    datasets = _pooled(results).groupby("dataset", sort=False)
    panels = Panels(look, 2 * len(datasets), 2.8)
    panels.share("y")
    pairs = zip(panels.axes[::2], panels.axes[1::2], strict=True)
    for (left, right), (dataset, rows) in zip(pairs, datasets, strict=True):
        kinds, growing = _part(rows, "diversity"), _part(rows, "members")
        gains = _gains(kinds)
        x, x_errors = panels.spread(study.side_by_side(kinds, "ensemble", "correlation"))
        y, y_errors = panels.spread(gains)
        for point in zip(x, y, y_errors, x_errors, strict=True):
            left.errorbar(*point, capsize=0, **look.series(0))
        panels.name_points(left, [fill(str(name), 16) for name in gains], x, y)
        if len(growing):
            panels.curve(right, _gains(growing, "n_members"))
        left.set_xlabel("Correlation of members,\nper concept")
        right.set_xlabel(f"{_plain_ensemble(rows)} members")
        right.locator_params("x", integer=True)
        for axes in (left, right):
            axes.axhline(0, color="grey", linewidth=0.8)
            axes.set_ylabel("Gain in micro F1 over\nthe average member (points)")
            axes.set_title(panels.fit(title(dataset, ensemble_study=True), 1.6))
    return panels.figure


@styled
def controls_figure(results: pd.DataFrame, look: Look) -> Figure:
    """Every ensemble and control, against the average member of the plain ensemble.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    shown = _part(_pooled(results), "diversity", "control")
    cases = list(product(shown.groupby("dataset", sort=False), _F1))
    panels = Panels(look, len(cases), 1 + 0.19 * shown.ensemble.nunique())
    panels.share("x")
    for axes, ((dataset, rows), measure) in zip(panels.axes, cases, strict=True):
        one_codebook = repeats_by(rows, "ensemble", f"member_{measure}")[_plain_ensemble(rows)]
        fused = repeats_by(rows, "ensemble", measure)
        gains = {ensemble: f1 - one_codebook for ensemble, f1 in fused.items()}
        label = f"Gain in {_F1[measure]} over one codebook (points)"
        panels.forest(axes, gains, label, title(dataset, ensemble_study=True))
    return panels.figure
