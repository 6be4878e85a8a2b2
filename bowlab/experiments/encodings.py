"""How far do visual words go? Recipes are compared in validation, and the winners tested."""

import pandas as pd
from matplotlib.figure import Figure
from matplotlib.ticker import LogLocator, NullFormatter

import bowlab.study as study
from bowlab.experiments._shared import BETTER, SAME, about
from bowlab.study import Claim, Look, Panels, recorded, styled, title

__all__ = ["best_table", "figure", "steps_table", "table", "time_figure", "verdicts"]

PAPER, SCORE = "the paper's", "mean_class_accuracy"


def _stage(results: pd.DataFrame, stage: str) -> pd.DataFrame:
    rows = results[results.stage == stage]
    compared = "recipe" if stage == "validation" else "family"
    return study.pool_seeds(rows, ["dataset", "source", compared])


def _gains(rows: pd.DataFrame) -> pd.DataFrame:
    """Over the paper's recipe or, if that was renamed, over the first."""
    baseline = PAPER if PAPER in set(rows.recipe) else rows.recipe.iloc[0]
    return study.paired_differences(rows, "recipe", SCORE, baseline)


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """On test images: the chosen recipe against the paper's, and own against other words."""
    claims = []
    for dataset, rows in _stage(results, "test").groupby("dataset", sort=False):
        score = 100 * study.side_by_side(rows, ["family", "source"], SCORE)
        gain = score["chosen", dataset] - score[PAPER, dataset]
        cases = [("chosen > the paper's recipe", gain, "chosen − the paper's", BETTER)]
        for family, source in score.columns[score.columns.get_level_values(1) != dataset]:
            gap = score[family, dataset] - score[family, source]
            cases.append(("own ≈ other words", gap, f"own − {source}, {family} recipe", SAME))
        for text, values, what, region in cases:
            quantity, facts = f"mean class accuracy, {what}", about(dataset, *rows.source)
            claims.append(Claim(text, values, quantity=quantity, **region, **facts))
    varies = "splits, each with new codebooks and its own choice of recipe"
    return study.judge(claims, varies, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Each recipe in validation: its mean class accuracy, gain over the paper's, and time."""
    lines = []
    for dataset, rows in _stage(results, "validation").groupby("dataset", sort=False):
        gains = _gains(rows).apply(study.plus_minus)
        for recipe, own in rows.groupby("recipe", sort=False):
            cells = study.plus_minus(100 * own[SCORE]), gains.get(recipe, "")
            lines.append([title(dataset), recipe, *cells, f"{own.seconds.mean():.1f}"])
    columns = ["dataset", "recipe", "mean class accuracy (%)", "gain (points)", "time to train (s)"]
    return pd.DataFrame(lines, columns=columns)


@recorded
def steps_table(results: pd.DataFrame) -> pd.DataFrame:
    """In validation, what each recipe gains over the one that it `builds_on`, from the first up."""
    lines = []
    for dataset, rows in _stage(results, "validation").groupby("dataset", sort=False):
        score = 100 * study.side_by_side(rows, "recipe", SCORE)
        steps = rows[rows.builds_on.isin(score.columns)]
        following = dict(zip(steps.builds_on, steps.recipe, strict=True))
        for below in [name for name in following if name not in following.values()]:
            while recipe := following.pop(below, None):
                measured = score[recipe] - score[below], score[recipe]
                lines.append([title(dataset), recipe, below, *map(study.plus_minus, measured)])
                below = recipe
    columns = ["dataset", "recipe", "builds on", "its own gain (points)", "mean class accuracy (%)"]
    return pd.DataFrame(lines, columns=columns)


@recorded
def best_table(results: pd.DataFrame) -> pd.DataFrame:
    """On test images: the paper's recipe, and the ones that validation chose in each split."""
    rows, tested = [], _stage(results, "test")
    for (dataset, _, source), runs in tested.groupby(["dataset", "family", "source"], sort=False):
        chosen = runs.recipe.value_counts()
        names = ", ".join(
            f"{n} ({k} of {len(runs)})" if len(chosen) > 1 else n for n, k in chosen.items()
        )
        score = study.plus_minus(100 * runs[SCORE])
        rows.append([title(dataset), runs.n_train.max(), names, source, score])
    columns = ["dataset", "training per class", "recipe", "words from", "mean class accuracy (%)"]
    return pd.DataFrame(rows, columns=columns)


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """What each change to the paper's recipe gains, in validation."""
    datasets = _stage(results, "validation").groupby("dataset", sort=False)
    panels = Panels(look, len(datasets), 0.9 + 0.17 * results.recipe.nunique())
    panels.share("x")
    for axes, (dataset, rows) in zip(panels.axes, datasets, strict=True):
        panels.forest(axes, _gains(rows), "Gain in validation accuracy (points)", title(dataset))
    return panels.figure


@styled
def time_figure(results: pd.DataFrame, look: Look) -> Figure:
    """Validation accuracy against training time. The line joins recipes that none beats in both."""
    datasets, legend = _stage(results, "validation").groupby("dataset", sort=False), {}
    panels = Panels(look, len(datasets), 0.8 + 0.125 * results.recipe.nunique(), least_width=3.3)
    for axes, (dataset, rows) in zip(panels.axes, datasets, strict=True):
        recipes = rows.groupby("recipe", sort=False).agg({"family": "first", "seconds": "mean"})
        recipes["score"], half = panels.spread(100 * study.side_by_side(rows, "recipe", SCORE))
        axes.vlines(recipes.seconds, recipes.score - half, recipes.score + half, "#222222", lw=0.6)
        for index, (family, kin) in enumerate(recipes.groupby("family", sort=False)):
            style, above = look.series(index), 4 if index else 5
            (legend[family],) = axes.plot(kin.seconds, kin.score, ls="", zorder=above, **style)
        panels.name_points(axes, recipes.index, recipes.seconds, recipes.score)
        by_time = recipes.sort_values("seconds")
        axes.step(by_time.seconds, by_time.score.cummax(), where="post", color="grey")
        axes.set(xscale="log", xlabel="Time to train, on one core (s)")
        axes.set(ylabel="Validation accuracy (%)", title=panels.fit(title(dataset), 1.5))
        axes.xaxis.set(major_locator=LogLocator(subs=(1, 2, 5)), minor_formatter=NullFormatter())
        axes.xaxis.set_major_formatter("{x:g}")
    panels.legend(legend)
    return panels.figure
