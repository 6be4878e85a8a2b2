"""Do several codebooks beat one? The ensemble paper's Tables 1 and 2."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

from bowlab.study import (
    Claim,
    Look,
    Panels,
    demo_verdict,
    judge,
    mean_table,
    paired_differences,
    pool_seeds,
    published_f1,
    recorded,
    resampled_interval,
    side_by_side,
    styled,
    t_interval,
    title,
)

__all__ = ["figure", "images_table", "table", "verdicts"]

LARGE_SET = 10_000  # training images; the paper's large set has 15,000
SINGLE, PRIOR, RANDOM, SPLIT = "Single codebook", "Frequencies alone", "Random, mean", "Split, mean"
MEASURES = {"f1_micro": "micro F1", "f1_macro": "macro F1"}
_RULES = {"dsc_mean": "DSC mean", "dsc_majority": "DSC majority"}


def _named(results: pd.DataFrame) -> pd.DataFrame:
    """With a `method` for each sampling and rule, whatever those are."""
    rows = pool_seeds(results, ["dataset", "sampling", "rule"])
    usual = {("random", "single"): SINGLE, ("none", "prior"): PRIOR}
    methods = [
        usual.get((sampling, rule), f"{str(sampling).capitalize()}, {_RULES.get(rule, rule)}")
        for sampling, rule in zip(rows.sampling, rows.rule, strict=True)
    ]
    return rows.assign(method=methods)


def _published(dataset: str, measure: str) -> pd.Series:
    return 100 * _named(published_f1(dataset)).set_index("method")[measure]


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """Fusion against single codebooks, Random against Split, and the mean rule against DSC."""
    claims = []
    large, small = "on a large set, Random > Split", "on a small set, Split > Random"
    for dataset, rows in _named(results).groupby("dataset", sort=False):
        fusions = [method for method in rows.method.unique() if method not in (SINGLE, PRIOR)]
        dynamic = [f"Split, {rule}" for rule in _RULES.values()]
        is_large = rows.n_train.min() >= LARGE_SET
        tests = [("fusion > single codebook", f, SINGLE, m) for m in MEASURES for f in fusions]
        tests += [("mean rule > DSC", SPLIT, rule, m) for m in MEASURES for rule in dynamic]
        tests += [(large, RANDOM, SPLIT, m) for m in MEASURES]
        tests += [] if is_large else [(small, SPLIT, RANDOM, "f1_macro")]
        theirs = {measure: _published(dataset, measure) for measure in MEASURES}
        # Of the two claims about size, the paper's values on one dataset bear on one alone.
        papers_data = set(published_f1(dataset).dataset)
        other_size = small if "imageclef2012" in papers_data else large
        for text, a, b, measure in tests:
            known = {} if text == other_size else theirs[measure].to_dict()
            ours = 100 * side_by_side(rows, "method", measure)
            untestable = "not testable: a small set" if text == large and not is_large else ""
            if a in ours and b in ours:
                claim = Claim(
                    text,
                    ours[a] - ours[b],
                    above=0,
                    dataset=title(dataset, True),
                    quantity=f"{MEASURES[measure]}: {a} − {b}",
                    published=known.get(a, np.nan) - known.get(b, np.nan),
                    same_data=dataset in papers_data,
                    withheld=demo_verdict(dataset) or untestable,
                    note="not claimed in the paper's text" if b in dynamic else "",
                    primary=(a, b, measure) == (RANDOM, SINGLE, "f1_micro"),
                )
                claims.append(claim)
    varies = "runs, each with new codebooks, folds and any split that is not given"
    return judge(claims, varies, "points")


@recorded
def table(results: pd.DataFrame, digits: int = 2) -> pd.DataFrame:
    """F1 ± a 95% t interval over the runs, beside the paper's own values."""
    headings = {measure: f"{name} (%)" for measure, name in MEASURES.items()}
    means = mean_table(_named(results), ["dataset", "method"], headings, digits=digits)
    for measure, heading in headings.items():
        theirs = {dataset: _published(dataset, measure) for dataset in means.dataset.unique()}
        known = [theirs[row.dataset].get(row.method) for row in means.itertuples()]
        if any(known):
            cells = ["" if value is None else f"{value:.2f}" for value in known]
            means.insert(means.columns.get_loc(heading) + 1, f"published {heading}", cells)
    return means.assign(dataset=[title(dataset, True) for dataset in means.dataset])


@recorded
def images_table(results: pd.DataFrame, digits: int = 2) -> pd.DataFrame:
    """The headline `gain` with both intervals. `resample` 0 is the images as they are."""
    rows = []
    for dataset, own in pool_seeds(results, ["dataset", "resample"]).groupby("dataset", sort=False):
        gains = 100 * own.pivot(index="run", columns="resample", values="gain")
        intervals = {
            "runs": t_interval(gains[0]),
            "runs and test images": resampled_interval(gains[0], gains.drop(columns=0)),
        }
        for varies, interval in intervals.items():
            estimate, low, high = (f"{v:+.{digits}f}".replace("-", "−") for v in interval)
            ends = "no interval" if np.isnan(interval.low) else f"{low} to {high}"
            rows.append([title(dataset, True), varies, f"{estimate} ({ends})"])
    return pd.DataFrame(rows, columns=["dataset", "what varies", "gain (points, 95% interval)"])


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Each fusion's gain over the average single codebook, paired by run."""
    rows = _named(results).query("method != @PRIOR")
    cases, legend = list(product(rows.groupby("dataset", sort=False), MEASURES)), {}
    panels = Panels(look, len(cases), 0.85 + 0.2 * rows.method.nunique())
    panels.share("x")
    for axes, ((dataset, own), measure) in zip(panels.axes, cases, strict=True):
        gains = paired_differences(own, "method", measure, SINGLE)
        legend["ours, with a 95% interval"] = panels.forest(axes, gains)
        if len(theirs := _published(dataset, measure)):
            known, places = theirs.reindex(gains.columns) - theirs[SINGLE], range(gains.shape[1])
            (marks,) = axes.plot(known, np.add(places, 0.3), "x", color="#222222")
            legend["published, on the paper's data"] = marks
        axes.set_title(panels.fit(title(dataset, True), 1.3))
        axes.set_xlabel(panels.fit(f"Gain in {MEASURES[measure]} (points)", 1.3))
    panels.legend(legend)
    return panels.figure
