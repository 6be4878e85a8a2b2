"""Do several codebooks beat one? The ensemble paper's Tables 1 and 2."""

from itertools import product

import numpy as np
import pandas as pd
from matplotlib.figure import Figure

import bowlab.study as study
from bowlab.experiments._shared import F1, RUNS, about, beside, means
from bowlab.study import Claim, Look, Panels, recorded, styled, title

__all__ = ["claims", "figure", "images_table", "table", "verdicts"]

LARGE_SET = 10_000  # training images; the paper's large set has 15,000
SINGLE, PRIOR, RANDOM, SPLIT = "Single codebook", "Frequencies alone", "Random, mean", "Split, mean"
_RULES = {"dsc_mean": "DSC mean", "dsc_majority": "DSC majority"}


def _named(results: pd.DataFrame) -> pd.DataFrame:
    """With a `method` for each sampling and rule, whatever those are."""
    rows = study.pool_seeds(results, ["dataset", "sampling", "rule"])
    usual = {("random", "single"): SINGLE, ("none", "prior"): PRIOR}
    methods = [
        usual.get((sampling, rule), f"{str(sampling).capitalize()}, {_RULES.get(rule, rule)}")
        for sampling, rule in zip(rows.sampling, rows.rule.map(Look().name), strict=True)
    ]
    return rows.assign(method=methods)


def _published(dataset: str, results: pd.DataFrame) -> pd.DataFrame:
    return 100 * _named(study.published_f1(dataset, results)).set_index("method")[list(F1)]


def claims(results: pd.DataFrame) -> list[Claim]:
    """Those that each dataset can test: of the two about size, only the one for its own."""
    found = []
    for dataset, rows in _named(results).groupby("dataset", sort=False):
        fusions = [method for method in rows.method.unique() if method not in (SINGLE, PRIOR)]
        dynamic = [f"Split, {rule}" for rule in _RULES.values()]
        tests = [("fusion > single codebook", f, SINGLE, m) for m in F1 for f in fusions]
        tests += [("mean rule > DSC", SPLIT, rule, m) for m in F1 for rule in dynamic]
        if is_large := rows.n_train.min() >= LARGE_SET:
            tests += [("on a large set, Random > Split", RANDOM, SPLIT, m) for m in F1]
        else:
            tests += [("on a small set, Split > Random", SPLIT, RANDOM, "f1_macro")]
        theirs, papers_data = _published(dataset, results), set(study.published_f1(dataset).dataset)
        for text, a, b, measure in tests:
            # The paper's values on its large set say nothing of a small one, nor the other way.
            is_other_size = " set, " in text and is_large != ("imageclef2012" in papers_data)
            known = {} if is_other_size else theirs[measure].to_dict()
            ours = 100 * study.side_by_side(rows, "method", measure)
            if a in ours and b in ours:
                claim = Claim(
                    text,
                    ours[a] - ours[b],
                    above=0,
                    quantity=f"{F1[measure]}: {a} − {b}",
                    published=known.get(a, np.nan) - known.get(b, np.nan),
                    same_data=dataset in papers_data,
                    note="not claimed in the paper's text" if b in dynamic else "",
                    primary=(a, b, measure) == (RANDOM, SINGLE, "f1_micro"),
                    **about(dataset, ensemble_study=True),
                )
                found.append(claim)
    return found


@recorded
def verdicts(results: pd.DataFrame) -> pd.DataFrame:
    """Fusion against single codebooks, Random against Split, and the mean rule against DSC."""
    return study.judge(claims(results), RUNS, "points")


@recorded
def table(results: pd.DataFrame) -> pd.DataFrame:
    """F1 ± a 95% t interval over the runs, beside the paper's own values."""
    headings = {measure: f"{name} (%)" for measure, name in F1.items()}
    rows, keys = _named(results), ["dataset", "method"]
    theirs = pd.concat({name: _published(name, results) for name in rows.dataset.unique()})
    known = theirs.reindex(rows.set_index(keys).index.unique())
    found = means(rows, keys, headings, "run", digits=2)
    for measure, heading in headings.items():
        found = beside(found, heading, known[measure], heading, digits=2)
    return found


@recorded
def images_table(results: pd.DataFrame) -> pd.DataFrame:
    """The headline `gain` with both intervals. `resample` 0 is the images as they are."""
    rows, pooled = [], study.pool_seeds(results, ["dataset", "resample"])
    for dataset, own in pooled.groupby("dataset", sort=False):
        gains = 100 * own.pivot(index="run", columns="resample", values="gain")
        intervals = {
            "runs": study.t_interval(gains[0]),
            "runs and test images": study.resampled_interval(gains[0], gains.drop(columns=0)),
        }
        for varies, interval in intervals.items():
            estimate, low, high = (f"{v:+.2f}".replace("-", "−") for v in interval)
            ends = "no interval" if np.isnan(interval.low) else f"{low} to {high}"
            rows.append([title(dataset, True), varies, f"{estimate} ({ends})"])
    return pd.DataFrame(rows, columns=["dataset", "what varies", "gain (points, 95% interval)"])


@styled
def figure(results: pd.DataFrame, look: Look) -> Figure:
    """Each fusion's gain over the average single codebook, paired by run."""
    rows = _named(results).query("method != @PRIOR")
    cases, legend = list(product(rows.groupby("dataset", sort=False), F1)), {}
    panels = Panels(look, len(cases), 0.85 + 0.2 * rows.method.nunique())
    panels.share("x")
    for axes, ((dataset, own), measure) in zip(panels.axes, cases, strict=True):
        gains = study.paired_differences(own, "method", measure, SINGLE)
        labels = f"Gain in {F1[measure]} (points)", title(dataset, True)
        legend["ours, with a 95% interval"] = panels.forest(axes, gains, *labels)
        if len(theirs := _published(dataset, results)[measure]):
            known, places = theirs.reindex(gains.columns) - theirs[SINGLE], range(gains.shape[1])
            (marks,) = axes.plot(known, np.add(places, 0.3), "x", color="#222222")
            legend["published, on the paper's data"] = marks
    panels.legend(legend)
    return panels.figure
