"""Do words travel in a search for one object, and does that depend on how hits are scored?

A row's `precision` is the share of a query's first hits that show its object. As many hits count
as the collection has images of that object.
"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.axes import Axes
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.study import Claim, Look, Panels, Repeats, recorded, repeats_by, styled, title

__all__ = ["figure", "loss_figure", "table", "verdicts"]

OWN, WITH_QUERIES, OF_ITS_KIND = "the collection", "the collection and queries", "other objects"
TF_IDF, SIGNATURES, GEOMETRY = "tf-idf", "signatures", "the geometric check"
JUDGED_WORDS = 1024  # the size of an index's own vocabulary
_KEYS = ["source", "n_words", "scoring"]
# For each scoring, the claim on what other words lose, and the ends of its region.
_LOSS_CLAIMS = {
    TF_IDF: ("with tf-idf, other words lose over 3 points", 3, np.inf),
    SIGNATURES: ("with signatures, other words lose under 3 points", -np.inf, 3),
    GEOMETRY: ("with the geometric check, other words lose under 3 points", -np.inf, 3),
}

_Cells = dict[tuple[str, int, str], Repeats]  # by source, number of words and scoring


def _precisions(results: pd.DataFrame) -> dict[str, _Cells]:
    """Each dataset's precision in every cell that was filled."""
    found: dict = {}
    for dataset, rows in results.groupby("dataset", sort=False):
        found[dataset] = repeats_by(rows, _KEYS, "precision")
    return found


def _losses(cells: _Cells) -> _Cells:
    """The precision with the collection's own words, less that with each other source's."""
    return {
        (source, size, scoring): cells[OWN, size, scoring] - precision
        for (source, size, scoring), precision in cells.items()
        if source != OWN and (OWN, size, scoring) in cells
    }


def _cases(losses: _Cells) -> list[tuple[str, int]]:
    """The sources and sizes to judge. The first case is the primary one.

    Every source is judged at the size nearest to `JUDGED_WORDS`. The first source from another
    collection is also judged at the largest size that it fills.
    """
    filled = list(dict.fromkeys(key[:2] for key in losses if key[0] != WITH_QUERIES))
    if not filled:
        return []
    judged = min((size for _, size in filled), key=lambda size: abs(np.log(size / JUDGED_WORDS)))
    cases = [(source, size) for source, size in filled if size == judged]
    cases.sort(key=lambda case: case[0] == OF_ITS_KIND)
    primary_source, _ = cases[0]
    largest = max(size for source, size in filled if source == primary_source)
    return list(dict.fromkeys([*cases, (primary_source, largest)]))


def _claims(cells: _Cells) -> Iterator[Claim]:
    """One dataset's claims on what other words lose, and on words that have seen the queries."""
    losses = _losses(cells)
    cases = _cases(losses)
    for (scoring, (text, above, below)), (source, size) in product(_LOSS_CLAIMS.items(), cases):
        if loss := losses.get((source, size, scoring)):
            quantity = f"precision, own − {source}, {size:,} words"
            yield Claim(text, loss, above=above, below=below, quantity=quantity)

    for source, size in cases:
        if {(source, size, TF_IDF), (source, size, SIGNATURES)} <= losses.keys():
            spared = losses[source, size, TF_IDF] - losses[source, size, SIGNATURES]
            quantity = f"loss with tf-idf − loss with signatures: {source}, {size:,} words"
            yield Claim("signatures shrink the loss", spared, above=0, quantity=quantity)

    for _, size in cases[:1]:
        if loss := losses.get((WITH_QUERIES, size, TF_IDF)):
            quantity = f"precision, with the queries − without them, {size:,} words"
            yield Claim("seeing the queries flatters tf-idf", -loss, above=0, quantity=quantity)


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """What words from other images lose under each scoring, and whether signatures spare that.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    claims = []
    for dataset, cells in _precisions(results).items():
        withheld = study.demo_verdict(dataset)
        claims += [replace(c, dataset=title(dataset), withheld=withheld) for c in _claims(cells)]
    return study.judge(claims, "runs, each with new objects, queries and words", "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """The precision with each source, size and scoring, ± half a 95% interval.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    lines: dict[tuple[str, str, int], dict[str, str]] = {}
    for dataset, cells in _precisions(results).items():
        for (source, size, scoring), precision in cells.items():
            line = lines.setdefault((title(dataset), title(source), size), {})
            line[f"{scoring} (%)"] = study.plus_minus(precision.interval)
    found = pd.DataFrame.from_dict(lines, orient="index")
    return found.rename_axis(["dataset", "words from", "words"]).reset_index()


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """The mean precision against the number of words, for each source of words and each scoring.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    return _draw(results, _precisions(results), look, as_losses=False)


@styled
def loss_figure(results: pd.DataFrame, look: Look) -> Figure:
    """What each source's words lose to the collection's own, with 95% intervals.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    losses = {dataset: _losses(cells) for dataset, cells in _precisions(results).items()}
    return _draw(results, losses, look, as_losses=True)


def _draw(results: pd.DataFrame, values: dict[str, _Cells], look: Look, as_losses: bool) -> Figure:
    """A panel for each dataset and scoring, with a curve for each source."""
    scorings, sources = list(results.scoring.unique()), list(results.source.unique())
    is_narrow = look.width < 5
    panels, axes_of = _lay_out(list(values), scorings, look, is_narrow)
    series = panels.series_of(sources)
    legend: dict = {}
    for (dataset, scoring), axes in axes_of.items():
        for place, source in enumerate(sources):
            curve = {
                size: value
                for (name, size, scored_by), value in values[dataset].items()
                if (name, scored_by) == (source, scoring)
            }
            label = f"words from {title(source)}"
            if curve and as_losses:
                aside = 1.12 ** (place - len(sources) / 2)  # or the intervals would overlap
                moved = {size * aside: loss for size, loss in curve.items()}
                legend[label] = panels.curve(axes, moved, series[source], capsize=0)
            elif curve:
                means, _ = panels.spread(curve)
                (legend[label],) = axes.plot(list(curve), means, **look.series(series[source]))
        if as_losses:
            axes.axhline(0, color="grey", linewidth=0.8)
        _mark_sizes(axes, sorted(set(results.n_words)), is_narrow)
        axes.set_title(f"{panels.fit(title(dataset))}\n{panels.fit(f'by {scoring}')}")
        if panels.axes.index(axes) % panels.columns == 0:
            axes.set_ylabel("Precision lost\n(points)" if as_losses else "Precision (%)")
    if legend:
        panels.legend(legend)
    return panels.figure


def _lay_out(
    datasets: list[str], scorings: list[str], look: Look, is_narrow: bool
) -> tuple[Panels, dict[tuple[str, str], Axes]]:
    """A row of panels on one scale for each dataset, or a column on a narrow page."""
    if is_narrow:
        cells = [(dataset, scoring) for scoring, dataset in product(scorings, datasets)]
        panels = Panels(look, len(cells), 2.2, 1.5, columns=len(datasets))
    else:
        cells = list(product(datasets, scorings))
        panels = Panels(look, len(cells), 1.9, 1.05, columns=len(scorings))
    axes_of = dict(zip(cells, panels.axes, strict=True))
    panels.share("x")
    for dataset in datasets:
        panels.share("y", [axes_of[dataset, scoring] for scoring in scorings])
    return panels, axes_of


def _mark_sizes(axes: Axes, sizes: list[int], is_narrow: bool) -> None:
    """Put the numbers of words on a logarithmic x axis."""
    axes.set(xscale="log", xlabel="Words")
    axes.set_xticks(sizes, [f"{size:,}" for size in sizes], rotation=90 if is_narrow else 0)
    axes.minorticks_off()
