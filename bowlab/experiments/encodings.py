"""How far do visual words go? Recipes are compared in validation, and the winners tested."""

from collections.abc import Hashable

import numpy as np
import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

import bowlab.study as study
from bowlab.study import Claim, Look, Panels, Repeats, recorded, repeats_by, styled, title

__all__ = ["best_table", "figure", "steps_table", "table", "time_figure", "verdicts"]

PAPER, KMEANS, SCORE = "the paper's", "k-means words", "mean_class_accuracy"


def _stage(results: pd.DataFrame, stage: str) -> pd.DataFrame:
    """The rows of the "validation" or the "test" stage, with several seeds' runs numbered apart."""
    rows = results[results.stage == stage]
    compared = "recipe" if stage == "validation" else "family"
    return study.pool_seeds(rows, ["dataset", "source", compared])


def _gains(rows: pd.DataFrame) -> dict[Hashable, Repeats]:
    """Each recipe's gain over the paper's recipe or, if that was renamed, over the first."""
    scores = repeats_by(rows, "recipe", SCORE)
    baseline = scores.pop(PAPER if PAPER in scores else rows.recipe.iloc[0])
    return {recipe: score - baseline for recipe, score in scores.items()}


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """On test images: the chosen recipe and k-means against the paper's, and own against other.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    claims = []
    for dataset, rows in _stage(results, "test").groupby("dataset", sort=False):
        score = repeats_by(rows, ["family", "source"], SCORE)
        gain = score["chosen", dataset] - score[PAPER, dataset]
        cases = [("chosen > the paper's recipe", gain, "chosen − the paper's", 0, np.inf)]
        if (KMEANS, dataset) in score:
            gain = score[KMEANS, dataset] - score[PAPER, dataset]
            cases.append(("random ≈ k-means words", gain, "k-means − random words", -1, 1))
        foreign = rows.loc[rows.source != dataset, ["family", "source"]].drop_duplicates()
        for family, source in foreign.itertuples(index=False):
            loss = score[family, dataset] - score[family, source]
            cases.append(("own ≈ other words", loss, f"own − {source}, {family} recipe", -1, 1))
        for text, difference, compared, above, below in cases:
            claim = Claim(
                text,
                difference,
                above=above,
                below=below,
                dataset=title(dataset),
                quantity=f"mean class accuracy, {compared}",
                withheld=study.demo_verdict(dataset, *rows.source),
            )
            claims.append(claim)
    varies = "splits, each with new codebooks"
    return study.judge(claims, varies, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Each recipe in validation: its mean class accuracy, gain over the paper's, and time.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    lines = []
    for dataset, rows in _stage(results, "validation").groupby("dataset", sort=False):
        gains = {recipe: study.plus_minus(gain.interval) for recipe, gain in _gains(rows).items()}
        for recipe, own in rows.groupby("recipe", sort=False):
            cells = study.plus_minus(100 * own[SCORE]), gains.get(recipe, "")
            lines.append([title(dataset), recipe, *cells, f"{own.seconds.mean():.1f}"])
    columns = ["dataset", "recipe", "mean class accuracy (%)", "gain (points)", "time to train (s)"]
    return pd.DataFrame(lines, columns=columns)


@recorded
def steps_table(results: pd.DataFrame) -> pd.DataFrame:
    """In validation, what each recipe gains over the one that it builds on, from the first up.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    lines = []
    for dataset, rows in _stage(results, "validation").groupby("dataset", sort=False):
        score = 100 * study.side_by_side(rows, "recipe", SCORE)
        steps = rows[rows.builds_on.isin(score.columns)]
        following = dict(zip(steps.builds_on, steps.recipe, strict=True))
        bottom_steps = [name for name in following if name not in following.values()]
        for below in bottom_steps:
            while recipe := following.pop(below, None):
                measured = score[recipe] - score[below], score[recipe]
                lines.append([title(dataset), recipe, below, *map(study.plus_minus, measured)])
                below = recipe
    columns = ["dataset", "recipe", "builds on", "its own gain (points)", "mean class accuracy (%)"]
    return pd.DataFrame(lines, columns=columns)


@recorded
def best_table(results: pd.DataFrame) -> pd.DataFrame:
    """On test images: the paper's recipe, and the one that validation chose.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    tested = _stage(results, "test")
    rows = []
    for (dataset, _, source), runs in tested.groupby(["dataset", "family", "source"], sort=False):
        counts = runs.recipe.value_counts()
        tallies = [f"{recipe} ({count} of {len(runs)})" for recipe, count in counts.items()]
        names = ", ".join(tallies) if len(counts) > 1 else counts.index[0]
        score = study.plus_minus(repeats_by(runs, "source", SCORE)[source].interval)
        rows.append([title(dataset), runs.n_train.max(), names, source, score])
    columns = ["dataset", "training per class", "recipe", "words from", "mean class accuracy (%)"]
    return pd.DataFrame(rows, columns=columns)


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """What each change to the paper's recipe gains, in validation.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    datasets = _stage(results, "validation").groupby("dataset", sort=False)
    panels = Panels(look, len(datasets), 0.9 + 0.17 * results.recipe.nunique())
    panels.share("x")
    for axes, (dataset, rows) in zip(panels.axes, datasets, strict=True):
        panels.forest(axes, _gains(rows), "Gain in validation accuracy (points)", title(dataset))
    return panels.figure


@styled
def time_figure(results: pd.DataFrame, look: Look) -> Figure:
    """Validation accuracy against training time. The line joins recipes that none beats in both.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    datasets = _stage(results, "validation").groupby("dataset", sort=False)
    legend = {}
    panels = Panels(look, len(datasets), 0.8 + 0.125 * results.recipe.nunique(), least_width=3.3)
    for axes, (dataset, rows) in zip(panels.axes, datasets, strict=True):
        recipes = rows.groupby("recipe", sort=False).agg({"family": "first", "seconds": "mean"})
        recipes["score"], half = panels.spread(100 * study.side_by_side(rows, "recipe", SCORE))
        axes.vlines(recipes.seconds, recipes.score - half, recipes.score + half, "#222222", lw=0.6)
        for index, (family, kin) in enumerate(recipes.groupby("family", sort=False)):
            (legend[family],) = axes.plot(kin.seconds, kin.score, ls="", **look.series(index))
            legend[family].set_zorder(4 if index else 5)  # the paper's recipe is on top
        panels.name_points(axes, recipes.index, recipes.seconds, recipes.score)
        by_time = recipes.sort_values("seconds")
        axes.step(by_time.seconds, by_time.score.cummax(), where="post", color="grey")
        axes.set(xscale="log", xlabel="Time to train, on one core (s)")
        axes.set(ylabel="Validation accuracy (%)", title=panels.fit(title(dataset), 1.5))
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    panels.legend(legend)
    return panels.figure
