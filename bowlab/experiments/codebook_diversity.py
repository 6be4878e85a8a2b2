"""What makes an ensemble of codebooks worth having?

A row's `baseline` names the ensemble that it is compared with. The plain one has none.
"""

from collections.abc import Iterator
from itertools import product
from textwrap import fill
from typing import Any

import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.experiments._shared import BETTER, F1, RUNS, SAME, about, means
from bowlab.study import Claim, Look, Panels, recorded, styled, title

__all__ = ["controls_figure", "cost_table", "figure", "table", "verdicts"]

_COMPARED = "diversity", "control", "size", "size control"


def _pooled(results: pd.DataFrame) -> pd.DataFrame:
    return study.pool_seeds(results, ["dataset", "experiment", "ensemble", "n_members"])


def _part(rows: pd.DataFrame, *experiments: str) -> pd.DataFrame:
    return rows[rows.experiment.isin(experiments)]


def _plain(rows: pd.DataFrame) -> str:
    kinds = _part(rows, "diversity")
    return str(kinds.ensemble[kinds.baseline.isna()].iloc[0])


def _pairs(rows: pd.DataFrame, present: pd.DataFrame) -> list[Any]:
    pairs = rows[["ensemble", "baseline"]].drop_duplicates()
    return list(pairs[pairs.baseline.isin(present.columns)].to_numpy())


def _gains(rows: pd.DataFrame, column: str = "ensemble") -> pd.DataFrame:
    """Points of micro F1 that each ensemble gains over the average of its own members."""
    fused, alone = (study.side_by_side(rows, column, m) for m in ("f1_micro", "member_f1_micro"))
    return 100 * (fused - alone)


def _claims(rows: pd.DataFrame) -> Iterator[tuple[str, Any, str, dict[str, Any]]]:
    kinds = _part(rows, "diversity")
    f1 = 100 * study.side_by_side(_part(rows, *_COMPARED), "ensemble", "f1_micro")
    # The paper's own way to differ is the primary comparison, in whatever order they were run.
    for a, b in sorted(_pairs(kinds, f1), key=lambda pair: pair[0] != "Split"):
        yield f"this ensemble beats {b}", f1[a] - f1[b], f"micro F1: {a} − {b}", BETTER
    for b, a in _pairs(_part(rows, "control", "size control"), f1):
        yield "the ensemble beats its control", f1[a] - f1[b], f"micro F1: {a} − {b}", BETTER

    gains, alike = _gains(kinds), study.side_by_side(kinds, "ensemble", "correlation")
    if gains.shape[1] > 2:
        ranks = study.t_interval(gains.corrwith(alike, axis=1, method="spearman"), within=(-1, 1))
        quantity = "rank correlation of gain with members' correlation"
        region = {"below": 0, "unit": "rank correlation"}
        yield "less alike members gain more", ranks, quantity, region
    for name, usual in _pairs(sizes := _part(rows, "size"), gains):
        gain, quantity = _gains(sizes)[name], f"gain in micro F1, {name}"
        yield "fusion helps at other sizes", gain, quantity, BETTER
        yield "other sizes gain ≈ as much", gain - gains[usual], f"{quantity} − usual size", SAME
    if len(timed := _part(rows, "cost")):
        seconds = study.side_by_side(timed, "ensemble", "seconds")
        for a, b in _pairs(timed, seconds):
            ratio, quantity = seconds[a] / seconds[b], f"ratio of training times, {a} / {b}"
            yield "the ensemble costs less to train", ratio, quantity, {"below": 1, "unit": "ratio"}


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """In micro F1: each kind of diversity and each control; other sizes; and the cost."""
    claims = []
    for dataset, rows in _pooled(results).groupby("dataset", sort=False):
        facts = about(dataset, ensemble_study=True)
        for text, differences, quantity, region in _claims(rows):
            claims.append(Claim(text, differences, quantity=quantity, **region, **facts))
    return study.judge(claims, RUNS, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Each ensemble and control: its members' likeness and F1, and the fused F1."""
    rows = _part(_pooled(results), *_COMPARED)
    alone = rows.member_f1_micro.where(rows.n_members > 1)
    rows = rows.assign(alone=alone, gain=100 * (rows.f1_micro - alone))
    headings = {"correlation": "members' correlation", "alone": "members' micro F1 (%)"}
    headings |= {"gain": "gain (points)", "f1_micro": "micro F1 (%)", "f1_macro": "macro F1 (%)"}
    return means(rows, ["dataset", "ensemble"], headings, "run", digits=2)


@recorded
def cost_table(results: pd.DataFrame) -> pd.DataFrame:
    """Processor time from image files to SVMs, ± a 95% t interval over the runs."""
    timed = _part(_pooled(results), "cost").rename(columns={"ensemble": "model"})
    return means(timed, ["dataset", "model"], {"seconds": "time to train (s)"}, "run")


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """What fusion adds to its own members, against their correlation and their number."""
    datasets = _pooled(results).groupby("dataset", sort=False)
    panels = Panels(look, 2 * len(datasets), 2.8)
    panels.share("y")
    pairs = zip(panels.axes[::2], panels.axes[1::2], strict=True)
    for (left, right), (dataset, rows) in zip(pairs, datasets, strict=True):
        kinds, growing = _part(rows, "diversity"), _part(rows, "members")
        x, dx = panels.spread(study.side_by_side(kinds, "ensemble", "correlation"))
        y, dy = panels.spread(gains := _gains(kinds))
        for point in zip(x, y, dy, dx, strict=True):
            left.errorbar(*point, capsize=0, **look.series(0))
        panels.name_points(left, [fill(name, 16) for name in gains], x, y)
        if len(growing):
            panels.curve(right, _gains(growing, "n_members"))
        left.set_xlabel("Correlation of members,\nper concept")
        right.set_xlabel(f"{_plain(rows)} members")
        right.locator_params("x", integer=True)
        for axes in (left, right):
            axes.axhline(0, color="grey", linewidth=0.8)
            axes.set_ylabel("Gain in micro F1 over\nthe average member (points)")
            axes.set_title(panels.fit(title(dataset, True), 1.6))
    return panels.figure


@styled
def controls_figure(results: pd.DataFrame, look: Look) -> Figure:
    """Every ensemble and control, against the average member of the plain ensemble."""
    shown = _part(_pooled(results), "diversity", "control")
    cases = list(product(shown.groupby("dataset", sort=False), F1))
    panels = Panels(look, len(cases), 1 + 0.19 * shown.ensemble.nunique())
    panels.share("x")
    for axes, ((dataset, rows), measure) in zip(panels.axes, cases, strict=True):
        one = study.side_by_side(rows, "ensemble", f"member_{measure}")[_plain(rows)]
        gains = 100 * study.side_by_side(rows, "ensemble", measure).sub(one, axis=0)
        label = f"Gain in {F1[measure]} over one codebook (points)"
        panels.forest(axes, gains, label, title(dataset, True))
    return panels.figure
