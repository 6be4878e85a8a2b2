"""Does the number of images decide between Random and Split, as the ensemble paper says?"""

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.experiments.ensemble_fusion import claims
from bowlab.study import Claim, Look, Panels, Repeats, recorded, repeats_by, styled, title

__all__ = ["figure", "table", "verdicts"]

_F1 = {"f1_micro": "micro F1", "f1_macro": "macro F1"}
_LEAD, _GAIN = "Random less Split", "Gain of fusion"
# What is subtracted from the F1 of the Random members' mean, as a sampling and a rule.
_RIVALS = {_LEAD: ("split", "mean"), _GAIN: ("random", "single")}
# The words, the gap whose growth is judged, its measure, and the ends of the region.
# The paper's tables disagree on the sampling in macro F1 alone, so that measure comes first.
_CLAIMS = [
    ("Random's lead grows with size", _LEAD, "f1_macro", 0, np.inf),
    ("Random's lead grows with size", _LEAD, "f1_micro", 0, np.inf),
    ("fusion gains less on more images", _GAIN, "f1_micro", -np.inf, 0),
    ("fusion gains less on more images", _GAIN, "f1_macro", -np.inf, 0),
]


def _gaps(results: pd.DataFrame, gap: str, measure: str) -> dict[int, Repeats]:
    """One of the two gaps at each training size, from the smallest up."""
    f1 = repeats_by(results, ["sampling", "rule", "n_train"], measure)
    sampling, rule = _RIVALS[gap]
    sizes = sorted(set(results.n_train))
    return {size: f1["random", "mean", size] - f1[sampling, rule, size] for size in sizes}


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """The paper's claims at the largest size, and what changes from the smallest size to that.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    dataset, least, most = results.dataset.iloc[0], results.n_train.min(), results.n_train.max()
    found = claims(results[results.n_train == most])
    for text, gap, measure, above, below in _CLAIMS if least < most else []:
        gaps = _gaps(results, gap, measure)
        claim = Claim(
            text,
            gaps[most] - gaps[least],
            above=above,
            below=below,
            dataset=title(dataset, ensemble_study=True),
            quantity=f"{_F1[measure]}: {gap}, with {most:,} − with {least:,} training images",
            withheld=study.demo_verdict(dataset),
        )
        found.append(claim)
    varies = "runs, each with new codebooks, folds and any split that is not given"
    return study.judge(found, varies, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Random less Split, and the gain of fusion, at each size, ± half a 95% interval.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    columns = {}
    for gap in _RIVALS:
        for measure, name in _F1.items():
            gaps = _gaps(results, gap, measure)
            cells = {size: study.plus_minus(own.interval, digits=2) for size, own in gaps.items()}
            columns[f"{gap}, {name}"] = cells
    return pd.DataFrame(columns).rename_axis("training images").reset_index()


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Random less Split, and the gain of fusion, against the number of training images.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    sizes = sorted(set(results.n_train))
    step_aside = max(sizes[-1] / sizes[0], 1.5) ** 0.017  # or the two intervals would overlap
    panels = Panels(look, len(_RIVALS), 2.2)
    legend = {}
    for axes, gap in zip(panels.axes, _RIVALS, strict=True):
        axes.axhline(0, color="grey", linewidth=0.8)
        for index, (measure, name) in enumerate(_F1.items()):
            gaps = _gaps(results, gap, measure)
            moved = {size * step_aside**index: own for size, own in gaps.items()}
            legend[name] = panels.curve(axes, moved, index)
        axes.set(xscale="log", xlabel="Training images", ylabel=f"{gap} (points)")
        axes.set_xticks(sizes, [f"{size:,}" for size in sizes])
        axes.minorticks_off()
    heading = title(results.dataset.iloc[0], ensemble_study=True)
    panels.figure.suptitle(panels.fit(heading, 0), size="medium")
    panels.legend(legend)
    return panels.figure
