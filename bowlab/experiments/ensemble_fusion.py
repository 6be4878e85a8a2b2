"""Do several codebooks beat one? The ensemble paper's Tables 1 and 2."""

import warnings
from collections.abc import Sequence
from itertools import product
from typing import NotRequired, TypedDict

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab
import bowlab.study as study
from bowlab.study import Claim, Look, Panels, recorded, repeats_by, styled, title

__all__ = ["claims", "figure", "images_table", "table", "verdicts"]

LARGE_SET = 10_000  # training images; the paper's large set has 15,000
SINGLE, PRIOR, RANDOM = "Single codebook", "Frequencies alone", "Random, mean"
LARGE = "One large codebook"
_RULES = {"dsc_mean": "DSC mean", "dsc_majority": "DSC majority"}
_F1 = {"f1_micro": "micro F1", "f1_macro": "macro F1"}
_BY_FREQUENCY = {
    "f1_rare": "macro F1 of the rarest third",
    "f1_middle": "macro F1 of the middle third",
    "f1_common": "macro F1 of the commonest third",
}


class Comparison(TypedDict):
    """A claim that each `first` method, less each `second`, lies in a region."""

    text: str
    first: str | list[str]  # as `table` names them, or "each fusion"
    second: str | list[str]
    measures: list[str]
    above: NotRequired[float]
    below: NotRequired[float]
    size: NotRequired[str]  # it is judged only on a "large" or a "small" training set
    note: NotRequired[str]


CLAIMS: list[Comparison] = [
    {
        "text": "fusion > single codebook",
        "first": "each fusion",
        "second": SINGLE,
        "measures": ["f1_micro", "f1_macro"],
        "above": 0,
    },
    {
        "text": "mean rule > DSC",
        "first": "Split, mean",
        "second": ["Split, DSC mean", "Split, DSC majority"],
        "measures": ["f1_micro", "f1_macro"],
        "above": 0,
        "note": "not claimed in the paper's text",
    },
    {
        "text": "on a large set, Random > Split",
        "first": RANDOM,
        "second": "Split, mean",
        "measures": ["f1_micro", "f1_macro"],
        "above": 0,
        "size": "large",
    },
    {
        "text": "on a small set, Split > Random",
        "first": "Split, mean",
        "second": RANDOM,
        "measures": ["f1_macro"],
        "above": 0,
        "size": "small",
    },
    {
        "text": "the ensemble beats one large codebook",
        "first": RANDOM,
        "second": LARGE,
        "measures": ["f1_micro", "f1_macro"],
        "above": 0,
        "note": "our control, which the paper lacks",
    },
    {
        "text": "on rare concepts, Split > Random",
        "first": "Split, mean",
        "second": RANDOM,
        "measures": ["f1_rare"],
        "above": 0,
        "size": "small",
    },
    {
        "text": "on commoner concepts, Split > Random",
        "first": "Split, mean",
        "second": RANDOM,
        "measures": ["f1_middle", "f1_common"],
        "above": 0,
        "size": "small",
        "note": "for comparison; the paper does not claim it",
    },
]


def _named(results: pd.DataFrame) -> pd.DataFrame:
    """The rows, with a column `method` that names each one's sampling and rule."""
    rows = study.pool_seeds(results, ["dataset", "sampling", "rule"])
    usual = {("random", "single"): SINGLE, ("random", "large"): LARGE, ("none", "prior"): PRIOR}
    methods = [
        usual.get((sampling, rule), f"{str(sampling).capitalize()}, {_RULES.get(rule, rule)}")
        for sampling, rule in zip(rows.sampling, rows.rule.map(Look().name), strict=True)
    ]
    return rows.assign(method=methods)


def _published(dataset: str, results: pd.DataFrame) -> pd.DataFrame:
    """The paper's F1 as fractions, with a row for each method."""
    return _named(study.published_f1(dataset, results)).set_index("method")[list(_F1)]


def _methods(wanted: str | list[str], rows: pd.DataFrame, text: str) -> list[str]:
    """Those of a claim's methods that the rows have."""
    present = list(rows.method.unique())
    if wanted == "each fusion":
        fusions = [method for method in present if method not in (SINGLE, LARGE, PRIOR)]
        return sorted(fusions, key=lambda method: method != RANDOM)  # which is then the primary
    names = [wanted] if isinstance(wanted, str) else wanted
    for name in names:
        if name not in [*present, LARGE]:  # not every run has that control
            message = f"“{text}” is not judged for “{name}”. The methods are: {'; '.join(present)}."
            warnings.warn(message, bowlab.InputWarning, stacklevel=2)
    return [name for name in names if name in present]


def _claims_on(
    rows: pd.DataFrame,
    *,
    text: str,
    first: str | list[str],
    second: str | list[str],
    measures: list[str],
    above: float = -np.inf,
    below: float = np.inf,
    size: str = "",
    note: str = "",
) -> list[Claim]:
    """One `Comparison` on one dataset's rows."""
    if size not in ("", "large", "small"):
        raise bowlab.InputError(f'The size in “{text}” must be "large" or "small", not {size!r}.')
    is_large = rows.n_train.min() >= LARGE_SET
    if size and is_large != (size == "large"):
        return []
    dataset = rows.dataset.iloc[0]
    papers_data = set(study.published_f1(dataset).dataset)
    # The paper's values on its large set say nothing of a small one, nor the other way round.
    is_other_size = bool(size) and is_large != ("imageclef2012" in papers_data)
    theirs = {} if is_other_size else (100 * _published(dataset, rows)).to_dict()
    pairs = list(product(_methods(first, rows, text), _methods(second, rows, text)))

    found = []
    for measure in measures:
        if measure in _BY_FREQUENCY and measure not in rows.dropna(axis=1, how="all"):
            continue  # not every run measures it, and two concepts have no thirds
        ours, known = repeats_by(rows, "method", measure), theirs.get(measure, {})
        for one, other in pairs:
            claim = Claim(
                text,
                ours[one] - ours[other],
                above=above,
                below=below,
                dataset=title(dataset, ensemble_study=True),
                quantity=f"{(_F1 | _BY_FREQUENCY).get(measure, measure)}: {one} − {other}",
                published=known.get(one, np.nan) - known.get(other, np.nan),
                same_data=dataset in papers_data,
                withheld=study.demo_verdict(dataset),
                note=note,
            )
            found.append(claim)
    return found


def claims(results: pd.DataFrame, comparisons: Sequence[Comparison] = CLAIMS) -> list[Claim]:
    """The claims that each dataset can test, before they are judged.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    comparisons : list of dict, optional
        What is claimed, as in the notebook's cell of claims. By default it is the paper's claims.
    """
    found = []
    for _, rows in _named(results).groupby("dataset", sort=False):
        for comparison in comparisons:
            found += _claims_on(rows, **comparison)
    return found


@recorded
def verdicts(results: pd.DataFrame, comparisons: Sequence[Comparison] = CLAIMS) -> pd.DataFrame:
    """Fusion against a small and a large codebook, Random against Split, and the mean against DSC.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    comparisons : list of dict, optional
        What is claimed, as in the notebook's cell of claims. By default it is the paper's claims.
    """
    varies = "runs, each with new codebooks, folds and any split that is not given"
    return study.judge(claims(results, comparisons), varies, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """F1 ± a 95% t interval over the runs, beside the paper's own values.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    """
    rows = _named(results)
    theirs = {name: _published(name, results) for name in rows.dataset.unique()}
    published = pd.concat(theirs, names=["dataset"]).reset_index()
    headings = {measure: f"{name} (%)" for measure, name in _F1.items()}
    means = study.mean_table(rows, ["dataset", "method"], headings, digits=2, published=published)
    return means.assign(dataset=[title(name, ensemble_study=True) for name in means.dataset])


@recorded
def images_table(results: pd.DataFrame) -> pd.DataFrame:
    """The headline gain, with an interval over the runs and one over the test images too.

    Parameters
    ----------
    results : DataFrame
        A ``gain`` for each ``dataset``, ``run`` and ``resample``, as release 0.3 saved them.
        Resample 0 is the images as they are.
    """
    lines = []
    pooled = study.pool_seeds(results, ["dataset", "resample"])
    for dataset, rows in pooled.groupby("dataset", sort=False):
        gains = 100 * rows.pivot(index="run", columns="resample", values="gain")
        intervals = {
            "runs": study.t_interval(gains[0]),
            "runs and test images": study.resampled_interval(gains[0], gains.drop(columns=0)),
        }
        for varies, interval in intervals.items():
            estimate, low, high = (f"{value:+.2f}".replace("-", "−") for value in interval)
            ends = "no interval" if np.isnan(interval.low) else f"{low} to {high}"
            lines.append([title(dataset, ensemble_study=True), varies, f"{estimate} ({ends})"])
    return pd.DataFrame(lines, columns=["dataset", "what varies", "gain (points, 95% interval)"])


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Each method's gain over the average single codebook, paired by run.

    Parameters
    ----------
    results : DataFrame
        The notebook's results.
    look : Look, optional
        The size and style.
    """
    methods = _named(results).query("method != @PRIOR")
    cases = list(product(methods.groupby("dataset", sort=False), _F1))
    panels = Panels(look, len(cases), 0.85 + 0.2 * methods.method.nunique())
    panels.share("x")
    legend: dict = {}
    for axes, ((dataset, rows), measure) in zip(panels.axes, cases, strict=True):
        f1 = repeats_by(rows, "method", measure)
        gains = {method: own - f1[SINGLE] for method, own in f1.items() if method != SINGLE}
        label, heading = f"Gain in {_F1[measure]} (points)", title(dataset, ensemble_study=True)
        legend["ours, with a 95% interval"] = panels.forest(axes, gains, label, heading)
        theirs = 100 * _published(dataset, results)[measure]
        if len(theirs):
            their_gains = theirs.reindex(list(gains)) - theirs[SINGLE]
            (marks,) = axes.plot(their_gains, np.arange(len(gains)) + 0.3, "x", color="#222222")
            legend["published, on the paper's data"] = marks
    panels.legend(legend)
    return panels.figure
