"""Do the papers' answers hold for a network's patches?

A row's `experiment` is "words", "control" or "ensemble". A control has no words, so its rows
repeat for each `dictionary`. Comparisons pair the dictionaries of the same number.
"""

from collections.abc import Iterator, Mapping
from itertools import count, product
from typing import Any

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.experiments._shared import BETTER, SAME, about, gap, rank_correlation
from bowlab.study import Claim, Interval, Look, Panels, recorded, styled, title

__all__ = ["controls_figure", "ensemble_figure", "figure", "table", "verdicts"]

MEASURES = {"accuracy": "accuracy", "mean_average_precision": "retrieval mAP"}
_KEYS = ["target", "experiment", "descriptor", "method", "source"]
_Marks = dict[tuple[str, str], Interval]  # by row of a panel, and series


def _targets(results: pd.DataFrame) -> list[tuple[Any, pd.DataFrame]]:
    rows = study.pool_seeds(results, _KEYS, ["dictionary", "run"])
    return list(rows.groupby("target", sort=False))


def _by(rows: pd.DataFrame, *columns: str) -> dict[Any, pd.DataFrame]:
    return dict(list(rows.groupby(list(columns), sort=False)))


def _interval(rows: pd.DataFrame, measure: str, less: pd.DataFrame | None = None) -> Interval:
    """In points, averaged over any sources. Retrieval trains nothing, so it has no splits."""
    if measure == "accuracy":
        return gap(rows, less, measure, "dictionary")
    other = 0 if less is None else less.groupby("dictionary")[measure].mean()
    return study.t_interval(100 * (rows.groupby("dictionary")[measure].mean() - other))


def _own_and_foreign(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    for key, case in _by(rows[rows.experiment == "words"], "descriptor", "method").items():
        if not (is_own := case.source == case.target).all():
            yield ", ".join(key), case[is_own], case[~is_own]


def _ensemble_gains(rows: pd.DataFrame) -> dict[str, Interval]:
    """Over the first of the ensembles, which is the one large codebook."""
    (_, large), *others = _by(rows[rows.experiment == "ensemble"], "method").items()
    return {name: _interval(own, "accuracy", large) for (name,), own in others}


def _agreement(rows: pd.DataFrame) -> Interval | None:
    """Over foreign words of every kind, the rank correlation of the two measures' losses."""
    words = rows[rows.experiment == "words"]
    means = words.groupby(["source", "dictionary", "descriptor", "method"])[list(MEASURES)].mean()
    target = rows.target.iloc[0]
    lost = means.loc[target] - means.drop(index=target)
    return rank_correlation(lost) if len(lost) >= 3 * words.dictionary.nunique() else None


def _claims(rows: pd.DataFrame) -> Iterator[tuple[str, Interval, str, dict[str, Any]]]:
    first, last = rows[rows.experiment == "words"].descriptor.iloc[[0, -1]]
    for name, own, foreign in _own_and_foreign(rows[rows.descriptor.isin([first, last])]):
        for measure, text, region in [
            ("accuracy", "own ≈ foreign words in classification", SAME),
            ("mean_average_precision", "own > foreign words in retrieval", BETTER),
        ]:
            quantity = f"{MEASURES[measure]}, own − foreign: {name}"
            yield text, _interval(own, measure, foreign), quantity, region
    if rows.source.nunique() > 1 and (ranks := _agreement(rows)):
        quantity = "rank correlation of the losses in accuracy and in retrieval mAP"
        region = BETTER | {"unit": "rank correlation"}
        yield "retrieval agrees with classification", ranks, quantity, region
    own = rows[(rows.descriptor == last) & (rows.source == rows.target)]
    kinds = (_by(own[own.experiment == kind], "method").items() for kind in ("words", "control"))
    for ((a,), words), ((b,), control) in product(*kinds):
        gain = _interval(words, "accuracy", control)
        yield "a codebook beats none", gain, f"accuracy, {a} − {b}: {last}", BETTER
    for name, gain in _ensemble_gains(rows).items():
        yield "the ensemble beats one large codebook", gain, f"gain in accuracy: {name}", BETTER


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """On each target: travel for the first and the last descriptor, controls and ensembles."""
    claims = []
    for target, rows in _targets(results):
        # The last descriptor decides, with the dictionary paper's bag or, as in AnyLoc, with VLAD.
        last = rows[rows.experiment == "words"].descriptor.iloc[-1]
        deciding = [
            f"accuracy, own − foreign: {last}, random words",
            f"retrieval mAP, own − foreign: {last}, VLAD",
            f"accuracy, VLAD − mean: {last}",
        ]
        for text, interval, quantity, region in _claims(rows):
            role: Any = {"quantity": quantity, "primary": quantity in deciding}
            claims.append(Claim(text, interval, **role, **region, **about(target, *rows.source)))
    varies = "dictionaries and, for accuracy, draws of the training images, on one test set"
    return study.judge(claims, varies, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Both measures for every kind of bag, ± half a 95% interval, and the σ that was chosen."""

    def written(rows: pd.DataFrame, measure: str) -> str:
        if rows[measure].isna().all():
            return ""
        found = _interval(rows, measure)
        return study.plus_minus(found if found.high - found.low > 1e-9 else [found.estimate])

    lines = []
    for target, rows in _targets(results):
        for (kind, *key, source), case in _by(rows, *_KEYS[1:]).items():
            sigmas = ", ".join(f"{sigma:g}" for sigma in np.unique(case.sigma.dropna()))
            measured = [written(case, measure) for measure in MEASURES]
            lines.append([title(target), *key, source * (kind != "control"), sigmas, *measured])
    headings = [f"{name} (%)" for name in MEASURES.values()]
    return pd.DataFrame(lines, columns=["target", *_KEYS[2:4], "words from", "σ", *headings])


def _draw(look: Look, cases: Mapping[tuple[str, str], _Marks], about_zero: bool) -> Figure:
    """A panel for each (target, axis label), with points and intervals in named rows."""
    keys = [key for marks in cases.values() for key in marks]
    names, kinds = (list(dict.fromkeys(key[part] for key in keys)) for part in (0, 1))
    labels = list(dict.fromkeys(label for _, label in cases))
    height = 0.6 + 0.125 * max(*map(len, cases.values()), 2 * len(names))
    # Two measures stay abreast even in a narrow column, or their rows would have no room.
    panels = Panels(look, len(cases), height, 1.2 if labels[1:] else 2.8, columns=2)
    series, legend = panels.series_of(kinds) if about_zero else dict(zip(kinds, count())), {}
    for index, ((target, label), marks) in enumerate(cases.items()):
        axes = panels.axes[index]
        for (name, kind), interval in marks.items():
            abreast = [other for row, other in marks if row == name]
            y = names.index(name) + 0.8 * ((abreast.index(kind) + 0.5) / len(abreast) - 0.5)
            x, low, high = interval if about_zero else np.clip(interval, 0, 100)
            style: Any = look.series(series[kind]) | {"ls": "", "xerr": [[x - low], [high - x]]}
            legend[f"words from {kind}" if about_zero else kind] = axes.errorbar(x, y, **style)
        if about_zero:
            axes.axvline(0, color="grey", linewidth=0.8)
        for row in range(1, len(names), 2):
            axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
        axes.set_yticks(range(len(names)), map(look.name, names), size="small")
        axes.tick_params("y", length=0, labelleft=index % panels.columns == 0)
        axes.set(ylim=(len(names) - 0.5, -0.5), title=panels.fit(title(target), 0.6))
        if index >= len(cases) - panels.columns:
            axes.set_xlabel(panels.fit(label, 0.9))
    for column in range(len(labels)):
        panels.share("x", panels.axes[column :: len(labels)])
        panels.axes[column].autoscale(axis="x")
    if len(kinds) > 1:
        panels.legend(legend)
    return panels.figure


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """What each target loses with each foreign source's words, in both measures."""
    cases = {
        (target, f"Loss in {MEASURES[measure]} (points)"): {
            (name, source): _interval(own, measure, theirs)
            for name, own, foreign in _own_and_foreign(rows)
            for (source,), theirs in _by(foreign, "source").items()
        }
        for (target, rows), measure in product(_targets(results), MEASURES)
    }
    return _draw(look, cases, about_zero=True)


@styled
def controls_figure(results: pd.DataFrame, look: Look) -> Figure:
    """Each descriptor with its target's own words, and with none."""
    cases = {}
    for (target, rows), measure in product(_targets(results), MEASURES):
        own = _by(rows.query("experiment != 'ensemble' and source == target"), *_KEYS[2:4])
        label = f"{MEASURES[measure][0].upper()}{MEASURES[measure][1:]} (%)"
        cases[target, label] = {key: _interval(case, measure) for key, case in own.items()}
    return _draw(look, cases, about_zero=False)


@styled
def ensemble_figure(results: pd.DataFrame, look: Look) -> Figure:
    """What each ensemble gains over one codebook with as many words."""
    cases = {
        (target, "Gain in accuracy over one large codebook (points)"): {
            (name, ""): gain for name, gain in _ensemble_gains(rows).items()
        }
        for target, rows in _targets(results)
    }
    return _draw(look, cases, about_zero=True)
