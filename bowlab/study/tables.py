"""Tables for reading, each a function of a notebook's results alone."""

import numpy as np
import pandas as pd

from bowlab.core.text import for_latex, for_markdown
from bowlab.study.claims import MEASURES, METHODS, f1_points
from bowlab.study.published import published, published_f1, title
from bowlab.study.statistics import t_interval

__all__ = ["class_count", "cross_dataset", "ensemble_fusion", "score_correlation"]


def _mean(values: pd.Series, digits: int = 1) -> str:
    estimate, _, high = t_interval(values)
    spread = "" if np.isnan(high) else f" ± {high - estimate:.{digits}f}"
    return f"{estimate:.{digits}f}{spread}"


def _accuracy(
    results: pd.DataFrame, by: list[str], repeat: str, paper: pd.DataFrame
) -> pd.DataFrame:
    theirs = paper.set_index(by).accuracy.to_dict()
    rows = []
    for key, table in results.groupby(by, sort=False):
        means = 100 * table.groupby(repeat)[["accuracy", "mean_class_accuracy"]].mean()
        known = f"{100 * theirs[key]:.1f}" if key in theirs else ""
        cells = [_mean(means.accuracy), known, _mean(means.mean_class_accuracy)]
        rows.append([title(key[0]), *key[1:], *cells])
    measures = ["accuracy (%)", "published (%)", "mean over classes (%)"]
    names = {"source": "words from", "n_train": "training per class", "n_classes": "source classes"}
    return pd.DataFrame(rows, columns=[*by, *measures]).rename(columns=names)


def cross_dataset(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy by training size and source, ± a 95% t interval over the dictionaries."""
    ordered = pd.concat(
        table.sort_values("n_train", kind="stable")
        for _, table in results.groupby("target", sort=False)
    )
    by = ["target", "n_train", "source"]
    return _accuracy(ordered, by, "dictionary", published("cross_dataset"))


def class_count(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy by the number of source classes, ± a 95% t interval over the draws."""
    paper = published("class_count").query("target == source")
    return _accuracy(results, ["target", "n_train", "n_classes"], "draw", paper)


def ensemble_fusion(results: pd.DataFrame) -> pd.DataFrame:
    """The paper's Tables 1 and 2: F1 ± a 95% t interval over the runs, beside its own values."""
    rows = []
    for dataset, table in results.groupby("dataset", sort=False):
        theirs = published_f1(dataset).set_index(["sampling", "rule"])
        for method, name in METHODS.items():
            row = {"dataset": title(dataset, True), "method": name}
            for measure, label in MEASURES.items():
                row[f"{label} (%)"] = _mean(f1_points(table, measure)[method], 2)
                if method in theirs.index:
                    row[f"published {label} (%)"] = f"{100 * theirs[measure][method]:.2f}"
            rows.append(row)
    return pd.DataFrame(rows).fillna("")


def score_correlation(results: pd.DataFrame) -> pd.DataFrame:
    """The mean correlation of two different members, ± a 95% t interval over the runs."""
    pairs = results[results.member_a != results.member_b]
    n_split = pairs.member_a.str.startswith("Split").astype(int) + pairs.member_b.str.startswith(
        "Split"
    )
    pairs = pairs.assign(pair=n_split.map({0: "both Random", 1: "one of each", 2: "both Split"}))
    rows = []
    for (dataset, pair), table in pairs.groupby(["dataset", "pair"], sort=False):
        means = table.groupby(["kind", "run"]).correlation.mean()
        cells = [_mean(means[kind], 3) for kind in ("per_concept", "pooled")]
        rows.append([title(dataset, True), pair, *cells])
    return pd.DataFrame(rows, columns=["dataset", "members", "per concept", "pooled"])


def readable_verdicts(verdicts: pd.DataFrame) -> pd.DataFrame:
    def estimate(row: pd.Series) -> str:
        form = ".3f" if row.quantity.startswith("correlation") else "+.2f"
        ends = "no interval" if np.isnan(row.low) else f"{row.low:{form}} to {row.high:{form}}"
        return f"{row.estimate:{form}} ({ends})"

    table = verdicts[["dataset", "claim", "quantity"]].copy()
    table["ours (95% interval)"] = [estimate(row) for _, row in verdicts.iterrows()]
    if verdicts.published.notna().any():
        table["published"] = ["" if np.isnan(v) else f"{v:+.2f}" for v in verdicts.published]
    return table.assign(verdict=verdicts.verdict)


def _cells(table: pd.DataFrame) -> list[list[str]]:
    return [[str(cell) for cell in row] for row in [table.columns, *table.to_numpy(object)]]


def to_markdown(table: pd.DataFrame, caption: str) -> str:
    header, *rows = [" | ".join(map(for_markdown, row)) for row in _cells(table)]
    lines = [header, " | ".join(["---"] * table.shape[1]), *rows]
    return "".join(f"| {line} |\n" for line in lines) + f"\n{for_markdown(caption)}\n"


def to_latex(table: pd.DataFrame, caption: str) -> str:
    header, *rows = [" & ".join(map(for_latex, row)) + r" \\" for row in _cells(table)]
    lines = [
        f"% {for_latex(caption)}",
        rf"\begin{{tabular}}{{{'l' * table.shape[1]}}}",
        *[r"\toprule", header, r"\midrule", *rows, r"\bottomrule"],
        r"\end{tabular}",
    ]
    return "\n".join(lines) + "\n"
