"""When does a dictionary fail to travel, and does its coverage foretell it?"""

from collections.abc import Iterator
from dataclasses import replace
from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.experiments.cross_dataset import losses
from bowlab.study import Claim, Interval, Look, Panels, recorded, repeats_by, styled, title

__all__ = ["coverage_figure", "figure", "plane_figure", "table", "verdicts"]

_KEYS = ["target", "n_train", "source"]
_REPEATS = ["dictionary", "run"]
_COVERAGE = {"excess_error": "Excess quantisation error (%)", "words_used": "Words used (%)"}
# The words, the measure of coverage that is ranked against the loss, and the ends of the region.
_RANK_CLAIMS = [
    ("more quantisation error, more loss", "excess_error", 0, np.inf),
    ("fewer words used, more loss", "words_used", -np.inf, 0),
]


def _pooled(results: pd.DataFrame) -> pd.DataFrame:
    """The rows, with several seeds' repeats numbered apart, and each target's own measure.

    A target that records its level of `chance` has classes of unequal size. Its `accuracy` is
    replaced by the mean over classes.
    """
    rows = study.pool_seeds(results, _KEYS, _REPEATS)
    if "chance" not in rows or rows.chance.isna().all():
        return rows.assign(chance=np.nan)
    columns = rows.filter(["accuracy", "accuracy_resamples"])
    keeps_accuracy = rows.chance.isna()
    chosen = {
        name: rows[name].where(keeps_accuracy, rows[f"mean_class_{name}"]) for name in columns
    }
    return rows.assign(**chosen)


def _at_largest_size(results: pd.DataFrame) -> pd.DataFrame:
    """Each target's rows at its largest training size."""
    rows = _pooled(results)
    return rows[rows.n_train == rows.groupby("target").n_train.transform("max")]


def _claims_on_chance(rows: pd.DataFrame) -> Iterator[Claim]:
    """For each target with unequal classes, whether its own words have anything to lose."""
    for target, own in rows.query("source == target and chance > 0").groupby("target", sort=False):
        accuracy = repeats_by(own, "source", "accuracy", _REPEATS)[target]
        yield Claim(
            "own words beat chance by over 10 points",
            accuracy - 100 * own.chance.iloc[0],
            above=10,
            dataset=title(target),
            quantity="mean class accuracy, own words − chance",
            withheld=study.demo_verdict(target),
        )


def _claims_on_losses(rows: pd.DataFrame) -> Iterator[Claim]:
    """For each target and foreign source, that the source's words lose over a point of accuracy."""
    for target, size, source, *loss in losses(rows).itertuples(index=False):
        # Only a target whose classes are unequal in size records its level of chance.
        has_unequal_classes = rows.chance[rows.target == target].any()
        measure = "mean class accuracy" if has_unequal_classes else "accuracy"
        yield Claim(
            "loses over 1 point",
            Interval(*loss),
            above=1,
            dataset=title(target),
            quantity=f"{measure}, own − {source} words, {size} per class",
            withheld=study.demo_verdict(target, source),
        )


def _claims_on_coverage(rows: pd.DataFrame) -> Iterator[Claim]:
    """For one target's rows, whether coverage ranks the foreign sources as their losses do."""
    target = rows.target.iloc[0]

    def per_dictionary(measure: str) -> dict:
        by_source = repeats_by(rows, "source", measure, _REPEATS)
        return {source: repeats.per("dictionary") for source, repeats in by_source.items()}

    accuracy = per_dictionary("accuracy")
    own = accuracy.pop(target)
    # Noise is no collection that anyone would use, so it must not decide the claim.
    scopes = {"all sources": list(accuracy), "no noise": [s for s in accuracy if s != "noise"]}
    for scope, sources in scopes.items():
        lost = {source: own - accuracy[source] for source in sources}
        for text, measure, above, below in _RANK_CLAIMS if len(sources) > 2 else []:
            yield Claim(
                text,
                study.rank_correlation(lost, per_dictionary(measure)),
                above=above,
                below=below,
                dataset=title(target),
                quantity=f"rank correlation of {measure} with loss, {scope}",
                unit="rank correlation",
                withheld=study.demo_verdict(target, *sources),
                primary=scope == "no noise",
            )


def _claims_on_the_papers_pair(rows: pd.DataFrame) -> Iterator[Claim]:
    """The paper's explanation: Caltech-101's descriptors cover those of 15-Scenes, and not back."""
    excess = repeats_by(rows, ["target", "source"], "excess_error", _REPEATS)
    narrow_on_wide, wide_on_narrow = ("caltech101", "scenes15"), ("scenes15", "caltech101")
    if narrow_on_wide in excess and wide_on_narrow in excess:
        yield Claim(
            "caltech101 covers scenes15 better than the reverse",
            (excess[narrow_on_wide] - excess[wide_on_narrow]).per("dictionary"),
            above=0,
            dataset="caltech101 + scenes15",
            quantity="excess error, scenes15 words on caltech101 − caltech101 words on scenes15",
        )


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """Which foreign words cost more than a point, and on each target whether coverage says so.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    rows = _at_largest_size(results)
    claims = list(_claims_on_chance(rows))
    near_chance = {c.dataset for c in claims if c.verdict in ("not supported", "inconclusive")}
    on_words = list(_claims_on_losses(rows))
    for _, own in rows.groupby("target", sort=False):
        on_words += _claims_on_coverage(own)
    for claim in on_words:
        if claim.dataset in near_chance:
            claim = replace(claim, withheld="cannot decide: near chance")
        claims.append(claim)
    claims += _claims_on_the_papers_pair(rows)
    varies = "dictionaries and, for accuracy, splits"
    return study.judge(claims, varies, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy and coverage for each target and source, ± a 95% t interval over dictionaries.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    rows = _pooled(results)
    headings = {name: f"{name.replace('_', ' ')} (%)" for name in ("accuracy", *_COVERAGE)}
    means = study.mean_table(rows, _KEYS, headings, "dictionary")
    if rows.chance.any():
        chances = 100 * rows.groupby(_KEYS, sort=False).chance.first()
        means.insert(4, "chance (%)", [study.plus_minus([chance]) for chance in chances])
    means["target"] = means.target.map(title)
    return means.rename(columns={"n_train": "training per class", "source": "words from"})


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """The accuracy that each target loses with each source's words, ± half its 95% interval.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    rows = _at_largest_size(results)
    gaps = losses(rows)
    halves = (gaps.high - gaps.estimate).map(lambda h: "" if np.isnan(h) else f"\n± {h:.1f}")
    gaps["text"] = gaps.estimate.map("{:+z.1f}".format).str.replace("-", "−") + halves

    def by_source_and_target(column: str, for_own_words: float | str) -> pd.DataFrame:
        """One column of the losses, as a table of sources by targets."""
        cells = gaps.pivot(index="source", columns="target", values=column)
        ordered = cells.reindex(index=results.source.unique(), columns=results.target.unique())
        return ordered.fillna(for_own_words)

    shades, text = by_source_and_target("estimate", 0), by_source_and_target("text", "own")
    for target, own in rows.query("source == target and chance > 0").groupby("target"):
        text.loc[target, target] = f"own\n{own.accuracy.mean():.0%}"
        shades = shades.rename(columns={target: f"{title(target)} (chance {own.chance.max():.0%})"})

    panels = Panels(look, 1, 0.9 + 0.42 * len(shades), least_width=1.5 + 0.6 * shades.shape[1])
    (axes,) = panels.axes
    reach = max(5, gaps.estimate.abs().max())
    # In print, a gain can only be paler than no change.
    scale: dict = {} if look.greyscale else {"vmin": -reach, "cmap": "RdBu_r"}
    shading = panels.heatmap(axes, shades.rename(index=title), text, 0.9, vmax=reach, **scale)
    place = "top" if look.width < 5 else "right"
    panels.figure.colorbar(shading, label="Accuracy lost (points)", location=place)
    for label in axes.get_xticklabels():
        label.set(rotation=35, ha="right", rotation_mode="anchor")
    axes.set(xlabel="Classified (target)", ylabel="Words from (source)")
    return panels.figure


@styled
def plane_figure(results: pd.DataFrame, look: Look) -> Figure:
    """Each source's words in one plane, over all the words in grey.

    Parameters
    ----------
    results : DataFrame
        A row for each word, with the columns ``source``, ``x`` and ``y``.
    look : Look, optional
        The size and style.
    """
    if "folder" in results:  # each seed has a plane of its own, so the first must do
        results = results[results.folder == results.folder.iloc[0]]
    sources = results.groupby("source", sort=False)
    series = Panels.series_of(results.source)
    panels = Panels(look, len(sources), 1.9, least_width=1.6 if look.width < 5 else 2.2)
    for index, (axes, (source, words)) in enumerate(zip(panels.axes, sources, strict=True)):
        for dots, colour in [(results, "#c8c8c8"), (words, look.series(series[source])["color"])]:
            axes.plot(dots.x, dots.y, ".", color=colour, markersize=3, mew=0, rasterized=True)
        axes.set_title(panels.fit(title(source), 0.4))
        axes.locator_params(nbins=3)
        axes.tick_params(labelleft=index % panels.columns == 0)
    panels.figure.supxlabel("First principal axis (descriptor units)", size="medium")
    panels.figure.supylabel("Second principal axis", size="medium")
    return panels.figure


@styled
def coverage_figure(results: pd.DataFrame, look: Look) -> Figure:
    """The accuracy lost against two measures of coverage. Colour and marker name the source.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    rows = _at_largest_size(results)
    coverage = rows.groupby(["target", "source"])[list(_COVERAGE)].mean()
    gaps = losses(rows).join(coverage, on=["target", "source"])
    cases = list(product(gaps.groupby("target", sort=False), _COVERAGE))
    height = np.clip(14 / len(cases), 1.1, 2.0)  # so that six targets fit on a page
    panels = Panels(look, len(cases), height, least_width=1.2, columns=len(_COVERAGE))
    series = panels.series_of(results.source)
    legend = {}
    panels.share("y")
    for column in range(len(_COVERAGE)):
        panels.share("x", panels.axes[column :: len(_COVERAGE)])
    for axes, ((target, pairs), measure) in zip(panels.axes, cases, strict=True):
        axes.axhline(0, color="grey", linewidth=0.8)
        for _, pair in pairs.iterrows():
            style, half = look.series(series[pair.source]), pair.high - pair.estimate
            mark = axes.errorbar(100 * pair[measure], pair.estimate, half, ls="", **style)
            legend[pair.source] = mark
        if axes in panels.axes[-len(_COVERAGE) :]:
            axes.set_xlabel(panels.fit(_COVERAGE[measure], 0.3))
        axes.set_title(panels.fit(f"Target: {title(target)}", 0.3))
    panels.figure.supylabel("Accuracy lost (points)", size="medium")
    panels.legend({source: legend[source] for source in series if source in legend})
    return panels.figure
