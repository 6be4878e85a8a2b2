"""Must words be updated when a collection changes, and how few images may they come from?"""

import pandas as pd
from matplotlib.figure import Figure
from numpy import inf

import bowlab.study as study
from bowlab.study import Claim, Look, Panels, recorded, repeats_by, styled

__all__ = ["figure", "staleness_figure", "table", "verdicts"]

_MEASURES = {"mean_average_precision": "Mean average precision", "accuracy": "Accuracy"}
# Each claim's words, the two methods whose difference it is about, and the ends of its region.
_CLAIMS = [
    ("centring helps frozen words", "frozen, centred", "frozen", 0, inf),
    ("never updating loses under 1 point", "anew, centred", "frozen, centred", -inf, 1),
    ("adapting ≈ centring", "adapted", "frozen, centred", -1, 1),
    ("a few images lose under 1 point", "all", "at random", -inf, 1),
    ("variety beats chance", "for variety", "at random", 0, inf),
    ("12 photographs lose under 1 point", "all", "12 photographs", -inf, 1),
]


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """Each claim at its primary setting, and whether any sign of staleness foretells the loss.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    datasets = results.dataset.iloc[0]
    withheld = study.demo_verdict(*datasets.split(" + "))
    claims = []
    for measure, name in _MEASURES.items():
        points = repeats_by(results[results.primary], "method", measure)
        for text, one, other, above, below in _CLAIMS:
            claim = Claim(
                text,
                points[one] - points[other],
                above=above,
                below=below,
                dataset=datasets,
                quantity=f"{name.lower()}: {one} − {other}",
                withheld=withheld,
            )
            claims.append(claim)
    staleness = results[results.experiment == "staleness"]
    for sign, hundredths in repeats_by(staleness, "method", "correlation").items():
        claim = Claim(
            f"{sign} foretells the loss",
            hundredths / 100,
            above=0.5,
            dataset=datasets,
            quantity=f"{sign} with loss",
            unit="rank correlation",
            withheld=withheld,
        )
        claims.append(claim)
    return study.judge(claims, "runs, each with new classes, images, queries and words", "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Each method at each stage, and the images that it reads, ± a 95% t interval over the runs.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    headings = {measure: f"{name.lower()} (%)" for measure, name in _MEASURES.items()}
    headings["images_read"] = "images read"
    rows = results.rename(columns={"setting": "latest arrival"}).dropna(subset="images_read")
    return study.mean_table(rows, ["latest arrival", "method"], headings)


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """What each way of getting words gains on the usual one, with 95% intervals.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    rows = results[results.experiment == results.experiment.iloc[0]]
    *methods, usual = rows.method.unique()
    settings = list(rows.setting.unique())
    panels = Panels(look, 2, 2.4)
    legend = {}
    for axes, (measure, name) in zip(panels.axes, _MEASURES.items(), strict=True):
        points = repeats_by(rows, ["method", "setting"], measure)
        for index, method in enumerate(methods):
            aside = (index - (len(methods) - 1) / 2) / 15  # or the intervals would overlap
            gains = {
                place + aside: points[method, setting] - points[usual, setting]
                for place, setting in enumerate(settings)
            }
            legend[method] = panels.curve(axes, gains, index)
        axes.axhline(0, color="grey", linewidth=0.8)
        names = [look.name(setting) for setting in settings]
        axes.set_xticks(range(len(names)), names, size="small")
        # Slanted names cannot run into each other, however many or long they are.
        for label in axes.get_xticklabels():
            label.set(rotation=25, ha="right", rotation_mode="anchor")
        axes.set(xlabel=rows.experiment.iloc[0], ylabel=f"Points over\n“{usual}”", title=name)
    panels.legend(legend)
    return panels.figure


@styled
def staleness_figure(results: pd.DataFrame, look: Look) -> Figure:
    """The loss with another stage's words, against each sign of staleness.

    Parameters
    ----------
    results : DataFrame
        A row for each point, with the columns ``stage``, ``loss``, ``sign`` and ``value``.
    look : Look, optional
        The size and style.
    """
    signs = results.groupby("sign", sort=False)
    panels = Panels(look, len(signs), 2.2, least_width=2.2)
    panels.share("y")
    series = panels.series_of(results.stage)
    legend = {}
    for axes, (sign, rows) in zip(panels.axes, signs, strict=True):
        axes.axhline(0, color="grey", linewidth=0.8)
        for stage, own in rows.groupby("stage", sort=False):
            style = look.series(series[stage])
            (legend[stage],) = axes.plot(own.value, 100 * own.loss, ls="", **style)
        axes.set_xlabel(str(sign).capitalize())
        axes.locator_params("x", nbins=4)
    panels.figure.supylabel("Loss (points)", size="medium")
    panels.legend(legend)
    return panels.figure
