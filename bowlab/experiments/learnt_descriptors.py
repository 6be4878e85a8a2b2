"""Do the papers' answers hold for a network's patches?

A row's `experiment` is "words", "control" or "ensemble". A control has no words, so its rows
repeat for each `dictionary`. Comparisons pair the dictionaries of the same number.
"""

from collections.abc import Iterator, Mapping
from dataclasses import replace
from itertools import count, product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.study import Claim, Interval, Look, Panels, Repeats, recorded, repeats_by, styled, title

__all__ = ["controls_figure", "ensemble_figure", "figure", "table", "verdicts"]

MEASURES = {"accuracy": "accuracy", "mean_average_precision": "retrieval mAP"}
_KEYS = ["target", "experiment", "descriptor", "method", "source"]
_REPEATS = ["dictionary", "run"]
_Marks = dict[tuple[str, str], Interval]  # by the row of a panel, and the series


def _targets(results: pd.DataFrame) -> list[tuple[str, pd.DataFrame]]:
    return list(study.pool_seeds(results, _KEYS, _REPEATS).groupby("target", sort=False))


def _by(rows: pd.DataFrame, *columns: str) -> dict[tuple[str, ...], pd.DataFrame]:
    return dict(list(rows.groupby(list(columns), sort=False)))


def _points(rows: pd.DataFrame, measure: str) -> Repeats:
    """One method's measure, averaged over its sources of words."""
    first, *others = repeats_by(rows, "source", measure, _REPEATS).values()
    mean = sum(others, start=first) / (1 + len(others))
    # Retrieval trains nothing, so it is the same for each draw of the training images.
    return mean if measure == "accuracy" else mean.per("dictionary")


def _own_and_foreign(rows: pd.DataFrame) -> Iterator[tuple[str, pd.DataFrame, pd.DataFrame]]:
    """For each descriptor and kind of bag: its name, and its rows with own and foreign words."""
    for key, case in _by(rows[rows.experiment == "words"], "descriptor", "method").items():
        is_own = case.source == case.target
        if not is_own.all():
            yield ", ".join(key), case[is_own], case[~is_own]


def _ensemble_gains(rows: pd.DataFrame) -> dict[str, Repeats]:
    """Each ensemble's gain over the first, which is the one large codebook."""
    accuracy = repeats_by(rows[rows.experiment == "ensemble"], "method", "accuracy", _REPEATS)
    large = accuracy.pop(next(iter(accuracy)))
    return {str(name): own - large for name, own in accuracy.items()}


def _foreign_losses(rows: pd.DataFrame, measure: str) -> dict[tuple[str, str], Repeats]:
    """What each kind of bag loses with each foreign source's words."""
    losses = {}
    for name, own, foreign in _own_and_foreign(rows):
        with_own = _points(own, measure)
        for source, with_foreign in repeats_by(foreign, "source", measure, _REPEATS).items():
            if measure != "accuracy":
                with_foreign = with_foreign.per("dictionary")
            losses[name, str(source)] = with_own - with_foreign
    return losses


def _claims_on_travel(rows: pd.DataFrame, first: str, last: str) -> Iterator[Claim]:
    """On one target, what foreign words lose with the `first` and the `last` descriptor."""
    for name, own, foreign in _own_and_foreign(rows[rows.descriptor.isin([first, last])]):
        for measure, text, above, below in [
            ("accuracy", "own ≈ foreign words in classification", -1, 1),
            ("mean_average_precision", "own > foreign words in retrieval", 0, np.inf),
        ]:
            loss = _points(own, measure) - _points(foreign, measure)
            quantity = f"{MEASURES[measure]}, own − foreign: {name}"
            yield Claim(text, loss, above=above, below=below, quantity=quantity)

    in_accuracy = _foreign_losses(rows, "accuracy")
    if len(in_accuracy) >= 3:
        per_dictionary = {key: loss.per("dictionary") for key, loss in in_accuracy.items()}
        yield Claim(
            "retrieval agrees with classification",
            study.rank_correlation(per_dictionary, _foreign_losses(rows, "mean_average_precision")),
            above=0,
            quantity="rank correlation of the losses in accuracy and in retrieval mAP",
            unit="rank correlation",
        )


def _claims_on_rivals(rows: pd.DataFrame, last: str) -> Iterator[Claim]:
    """On one target, that a codebook beats none, and that an ensemble beats one large codebook."""
    own = rows[(rows.descriptor == last) & (rows.source == rows.target)]
    with_words = repeats_by(own[own.experiment == "words"], "method", "accuracy", _REPEATS)
    without = repeats_by(own[own.experiment == "control"], "method", "accuracy", _REPEATS)
    for bag, control in product(with_words, without):
        gain, quantity = with_words[bag] - without[control], f"accuracy, {bag} − {control}: {last}"
        yield Claim("a codebook beats none", gain, above=0, quantity=quantity)
    for name, gain in _ensemble_gains(rows).items():
        quantity = f"gain in accuracy: {name}"
        yield Claim("the ensemble beats one large codebook", gain, above=0, quantity=quantity)


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """On each target, travel for the first and the last descriptor, controls and ensembles.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    claims = []
    for target, rows in _targets(results):
        first, last = rows[rows.experiment == "words"].descriptor.iloc[[0, -1]]
        # The last descriptor decides, with the dictionary paper's bag or, as in AnyLoc, with VLAD.
        deciding = [
            f"accuracy, own − foreign: {last}, random words",
            f"retrieval mAP, own − foreign: {last}, VLAD",
            f"accuracy, VLAD − mean: {last}",
        ]
        withheld = study.demo_verdict(target, *rows.source)
        for claim in (*_claims_on_travel(rows, first, last), *_claims_on_rivals(rows, last)):
            primary = claim.quantity in deciding
            claims.append(replace(claim, dataset=title(target), withheld=withheld, primary=primary))
    varies = "dictionaries and, for accuracy, draws of the training images"
    return study.judge(claims, varies, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Both measures for every kind of bag, ± half a 95% interval, and the σ that was chosen.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """

    def written(rows: pd.DataFrame, measure: str) -> str:
        """One method's measure ± half its interval, or nothing if it was not measured."""
        if rows[measure].isna().all():
            return ""
        interval = _points(rows, measure).interval
        varies = interval.high - interval.low > 1e-9
        return study.plus_minus(interval if varies else [interval.estimate])

    lines = []
    for target, rows in _targets(results):
        for (experiment, descriptor, method, source), case in _by(rows, *_KEYS[1:]).items():
            words_from = "" if experiment == "control" else source
            sigmas = ", ".join(f"{sigma:g}" for sigma in np.unique(case.sigma.dropna()))
            measured = [written(case, measure) for measure in MEASURES]
            lines.append([title(target), descriptor, method, words_from, sigmas, *measured])
    headings = [f"{name} (%)" for name in MEASURES.values()]
    columns = ["target", "descriptor", "method", "words from", "σ", *headings]
    return pd.DataFrame(lines, columns=columns)


def _draw(look: Look, cases: Mapping[tuple[str, str], _Marks], about_zero: bool) -> Figure:
    """A panel for each target and axis label in `cases`, with points and intervals in rows."""
    keys = [key for marks in cases.values() for key in marks]
    row_names = list(dict.fromkeys(row for row, _ in keys))
    kinds = list(dict.fromkeys(kind for _, kind in keys))
    n_measures = len({label for _, label in cases})
    height = 0.6 + 0.125 * max(*map(len, cases.values()), 2 * len(row_names))
    # Two measures stay abreast even in a narrow column, or their rows would have no room.
    panels = Panels(look, len(cases), height, 1.2 if n_measures > 1 else 2.8, columns=2)
    series = panels.series_of(kinds) if about_zero else dict(zip(kinds, count()))
    legend = {}
    for index, ((target, label), marks) in enumerate(cases.items()):
        axes = panels.axes[index]
        for (row, kind), interval in marks.items():
            kinds_in_row = [other for name, other in marks if name == row]
            offset = (kinds_in_row.index(kind) + 0.5) / len(kinds_in_row) - 0.5
            x, low, high = interval if about_zero else np.clip(interval, 0, 100)
            y, errors = row_names.index(row) + 0.8 * offset, [[x - low], [high - x]]
            mark = axes.errorbar(x, y, xerr=errors, ls="", **look.series(series[kind]))
            legend[f"words from {kind}" if about_zero else kind] = mark
        if about_zero:
            axes.axvline(0, color="grey", linewidth=0.8)
        _name_rows(axes, [look.name(name) for name in row_names], index % panels.columns == 0)
        axes.set_title(panels.fit(title(target), 0.6))
        if index >= len(cases) - panels.columns:
            axes.set_xlabel(panels.fit(label, 0.9))
    for column in range(n_measures):
        panels.share("x", panels.axes[column::n_measures])
        panels.axes[column].autoscale(axis="x")
    if len(kinds) > 1:
        panels.legend(legend)
    return panels.figure


def _name_rows(axes: Axes, names: list[str], is_leftmost: bool) -> None:
    """Shade every second row of a panel, and name the rows if the panel is the leftmost."""
    for row in range(1, len(names), 2):
        axes.axhspan(row - 0.5, row + 0.5, color="#f3f3f3", linewidth=0, zorder=0)
    axes.set_yticks(range(len(names)), names, size="small")
    axes.tick_params("y", length=0, labelleft=is_leftmost)
    axes.set_ylim(len(names) - 0.5, -0.5)


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """What each target loses with each foreign source's words, in both measures.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    cases = {}
    for (target, rows), (measure, name) in product(_targets(results), MEASURES.items()):
        losses = _foreign_losses(rows, measure)
        marks = {(bag, source): loss.interval for (bag, source), loss in losses.items()}
        cases[target, f"Loss in {name} (points)"] = marks
    return _draw(look, cases, about_zero=True)


@styled
def controls_figure(results: pd.DataFrame, look: Look) -> Figure:
    """Each descriptor with its target's own words, and with none.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    cases = {}
    for (target, rows), (measure, name) in product(_targets(results), MEASURES.items()):
        own = rows.query("experiment != 'ensemble' and source == target")
        marks = {
            (descriptor, method): _points(case, measure).interval
            for (descriptor, method), case in _by(own, "descriptor", "method").items()
        }
        cases[target, f"{name[0].upper()}{name[1:]} (%)"] = marks
    return _draw(look, cases, about_zero=False)


@styled
def ensemble_figure(results: pd.DataFrame, look: Look) -> Figure:
    """What each ensemble gains over one codebook with as many words.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    cases = {}
    for target, rows in _targets(results):
        marks = {(name, ""): gain.interval for name, gain in _ensemble_gains(rows).items()}
        cases[target, "Gain in accuracy over one large codebook (points)"] = marks
    return _draw(look, cases, about_zero=True)
