"""Is it the number of images that sets the ensemble paper's two tables apart?"""

import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.experiments._shared import BETTER, F1, RUNS, about
from bowlab.experiments.ensemble_fusion import claims
from bowlab.study import Claim, Look, Panels, recorded, styled, title

__all__ = ["figure", "table", "verdicts"]

_LEAD, _GAIN = "Random less Split", "Gain of fusion"
_RIVALS = {_LEAD: ("split", "mean"), _GAIN: ("random", "single")}  # of the Random members' mean


def _gaps(results: pd.DataFrame, name: str, measure: str) -> pd.DataFrame:
    """In points, with a row for each run and a column for each size."""
    points = 100 * study.side_by_side(results, ["sampling", "rule", "n_train"], measure)
    points = points.sort_index(axis=1)
    return pd.DataFrame(points["random", "mean"] - points[_RIVALS[name]])


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """The paper's claims at the largest size, and what changes from the smallest to that."""
    least, most = results.n_train.min(), results.n_train.max()
    found = claims(results[results.n_train == most])
    facts = about(results.dataset.iloc[0], ensemble_study=True)
    # The paper's tables disagree on the sampling in macro F1 alone, so that comes first.
    tests = [("Random's lead grows with size", _LEAD, m, BETTER) for m in reversed(F1)]
    tests += [("fusion gains less on more images", _GAIN, m, {"below": 0}) for m in F1]
    for text, name, measure, region in tests if least < most else []:
        gaps = _gaps(results, name, measure)
        quantity = f"{F1[measure]}: {name}, with {most:,} − with {least:,} training images"
        found.append(Claim(text, gaps[most] - gaps[least], quantity=quantity, **facts | region))
    return study.judge(found, RUNS, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """Random less Split, and the gain of fusion, at each size, ± a 95% t interval over the runs."""
    columns = {
        f"{name}, {F1[measure]}": _gaps(results, name, measure).apply(study.plus_minus, digits=2)
        for name in _RIVALS
        for measure in F1
    }
    return pd.DataFrame(columns).rename_axis("training images").reset_index()


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Random less Split, and the gain of fusion, against the number of training images."""
    panels, legend, sizes = Panels(look, len(_RIVALS), 2.2), {}, sorted(set(results.n_train))
    for axes, name in zip(panels.axes, _RIVALS, strict=True):
        axes.axhline(0, color="grey", linewidth=0.8)
        for index, measure in enumerate(F1):
            gaps = _gaps(results, name, measure)
            aside = gaps.set_axis(gaps.columns * 1.04**index, axis=1)  # or intervals would overlap
            legend[F1[measure]] = panels.curve(axes, aside, index)
        axes.set(xscale="log", xlabel="Training images", ylabel=f"{name} (points)")
        axes.set_xticks(sizes, map("{:,}".format, sizes))
        axes.minorticks_off()
    panels.figure.suptitle(panels.fit(title(results.dataset.iloc[0], True), 0), size="medium")
    panels.legend(legend)
    return panels.figure
