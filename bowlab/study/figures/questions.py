"""Figures for the questions that the papers leave open."""

from itertools import product
from typing import Any

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

from bowlab.study.contrasts import MEASURES, by_run, fusion_gains, losses, plain_gains, recipe_gains
from bowlab.study.figures.marks import curve, forest, series, spread
from bowlab.study.published import title
from bowlab.study.style import GREY, PALE, Look, Panels, styled


@styled
def codebook_diversity(results: pd.DataFrame, look: Look) -> Figure:
    """What fusion adds to its own members, against their correlation and their number."""
    datasets, legend = results.groupby("dataset", sort=False), {}
    panels = Panels(look, 2 * len(datasets), 2.8)
    pairs = zip(panels.axes[::2], panels.axes[1::2], strict=True)
    for (left, right), (dataset, table) in zip(pairs, datasets, strict=True):
        kinds = table[table.experiment == "diversity"]
        x, dx = spread(by_run(kinds, "ensemble", "correlation"))
        y, dy = spread(gains := fusion_gains(kinds, "ensemble"))
        for i, name in enumerate(gains):
            legend[name] = left.errorbar(x[i], y[i], dy[i], dx[i], ls="", **series(look, i))
        growing = fusion_gains(table[table.experiment == "members"], "n_members")
        curve(right, growing, **series(look, 0))
        left.set_xlabel("Correlation of members, per concept")
        right.set_xlabel("Random members")
        right.locator_params("x", integer=True)
        for axes in (left, right):
            axes.axhline(0, color=GREY, linewidth=0.8)
            axes.set_ylabel("Gain in micro F1 over\nthe average member (points)")
            axes.set_title(panels.fit(title(dataset, True), 0.7))
    panels.legend(legend)
    return panels.figure


@styled
def ensemble_controls(results: pd.DataFrame, look: Look) -> Figure:
    """Every ensemble and control, against one plain codebook."""
    shown = results[results.experiment.isin(["diversity", "control"])]
    cases = list(product(shown.groupby("dataset", sort=False), MEASURES))
    panels = Panels(look, len(cases), 1 + 0.19 * shown.ensemble.nunique())
    for index, ((dataset, table), measure) in enumerate(cases):
        axes = panels.axes[index]
        forest(axes, plain_gains(table, measure), look, index % panels.columns == 0)
        axes.set_title(panels.fit(title(dataset, True), 1.5))
        axes.set_xlabel(panels.fit(f"Gain in {MEASURES[measure]} over one codebook (points)", 1.5))
    return panels.figure


@styled
def word_plane(results: pd.DataFrame, look: Look) -> Figure:
    """Each `source`'s words at `x`, `y` in one plane, over everyone's in grey."""
    sources = results.groupby("source", sort=False)
    panels = Panels(look, len(sources), 1.9, least_width=1.6 if look.width < 5 else 2.2)
    for axes, (source, words) in zip(panels.axes, sources, strict=True):
        for dots, colour in [(results, PALE), (words, look._colours[0])]:
            axes.plot(dots.x, dots.y, ".", color=colour, markersize=3, mew=0, rasterized=True)
        axes.set(title=panels.fit(title(source), 0.1), xticks=[], yticks=[])
    panels.figure.supxlabel("First principal axis of the words", size="medium")
    panels.figure.supylabel("Second principal axis", size="medium")
    return panels.figure


@styled
def coverage_and_loss(results: pd.DataFrame, look: Look) -> Figure:
    """The accuracy lost against two measures of coverage. Colour and marker name the source."""
    table, legend = losses(results).query("source != target"), {}
    measures = {"excess_error": "Excess quantisation error (%)", "words_used": "Words used (%)"}
    cases = list(product(table.groupby("target", sort=False), measures))
    panels, sources = Panels(look, len(cases), 2.0), list(results.source.unique())
    for axes, ((target, pairs), measure) in zip(panels.axes, cases, strict=True):
        axes.axhline(0, color=GREY, linewidth=0.8)
        for _, pair in pairs.iterrows():
            style, half = series(look, sources.index(pair.source)), pair.high - pair.estimate
            mark = axes.errorbar(100 * pair[measure], pair.estimate, half, ls="", **style)
            legend[pair.source] = mark
        axes.set(xlabel=measures[measure], ylabel="Accuracy lost\n(points)")
        axes.set_title(panels.fit(f"Target: {title(target)}"))
    panels.legend({source: legend[source] for source in sources if source in legend})
    return panels.figure


@styled
def encodings(results: pd.DataFrame, look: Look) -> Figure:
    """What each change to the paper's recipe gains, in validation."""
    datasets = results.groupby("dataset", sort=False)
    panels = Panels(look, len(datasets), 0.9 + 0.17 * results.recipe.nunique())
    for index, (dataset, table) in enumerate(datasets):
        axes = panels.axes[index]
        forest(axes, recipe_gains(table), look, index % panels.columns == 0)
        axes.set_title(panels.fit(title(dataset), 1.3))
        axes.set_xlabel(panels.fit("Gain in mean class accuracy (points)", 1.3))
    return panels.figure


@styled
def accuracy_and_time(results: pd.DataFrame, look: Look) -> Figure:
    """Validation accuracy against training time. The line joins recipes that none beats in both."""
    validated, legend = results[results.stage == "validation"], {}
    datasets = validated.groupby("dataset", sort=False)
    panels = Panels(look, len(datasets), 3.0)
    for axes, (dataset, table) in zip(panels.axes, datasets, strict=True):
        recipes = table.groupby("recipe", sort=False).agg({"family": "first", "seconds": "mean"})
        scores = 100 * by_run(table, "recipe", "mean_class_accuracy")
        recipes["score"], recipes["half"] = spread(scores)
        for index, (family, kin) in enumerate(recipes.groupby("family", sort=False)):
            style = series(look, index)
            # The first is the paper's recipe, which most of the others would cover.
            style.update(ls="", elinewidth=0.5, capsize=0, zorder=2 if index else 3)
            legend[family] = axes.errorbar(kin.seconds, kin.score, kin.half, **style)
        beside: dict[str, Any] = {"textcoords": "offset fontsize", "ha": "right", "size": "small"}
        for name, recipe in recipes[recipes.family == "combined"].iterrows():
            label = str(name).removeprefix("recipe ")
            axes.annotate(label, (recipe.seconds, recipe.score), (-0.7, 0.2), **beside)
        by_time = recipes.sort_values("seconds")
        axes.step(by_time.seconds, by_time.score.cummax(), where="post", color=PALE, zorder=0)
        axes.set(xscale="log", xlabel="Time to train, on one core (s)")
        axes.set(ylabel="Mean class accuracy (%)", title=panels.fit(title(dataset)))
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    panels.legend(legend)
    return panels.figure
