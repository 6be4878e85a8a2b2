"""Tables for reading, each a function of a notebook's results alone."""

import numpy as np
import pandas as pd

from bowlab.study.contrasts import MEASURES, METHODS, f1_points, recipe_gains
from bowlab.study.published import published, published_f1, title
from bowlab.study.statistics import t_interval

__all__ = [
    "best_recipe",
    "class_count",
    "class_f1",
    "codebook_diversity",
    "cross_dataset",
    "dictionary_transfer",
    "encodings",
    "ensemble_fusion",
    "score_correlation",
    "training_cost",
]


def _mean(values: pd.Series, digits: int = 1) -> str:
    estimate, _, high = t_interval(values)
    spread = "" if np.isnan(high) else f" ± {high - estimate:.{digits}f}"
    return f"{estimate:z.{digits}f}{spread}".replace("-", "−")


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
    n_split = pairs[["member_a", "member_b"]].map(lambda name: "Split" in name).sum(axis=1)
    pairs = pairs.assign(pair=n_split.map({0: "both Random", 1: "one of each", 2: "both Split"}))
    rows = []
    for (dataset, pair), table in pairs.groupby(["dataset", "pair"], sort=False):
        means = table.groupby(["kind", "run"]).correlation.mean()
        cells = [_mean(means[kind], 3) for kind in ("per_concept", "pooled")]
        rows.append([title(dataset, True), pair, *cells])
    return pd.DataFrame(rows, columns=["dataset", "members", "per concept", "pooled"])


def codebook_diversity(results: pd.DataFrame) -> pd.DataFrame:
    """Each ensemble and control: its members' likeness and F1, and the fused F1."""
    shown, rows = results[results.experiment.isin(["diversity", "control", "size"])], []
    for (dataset, name), table in shown.groupby(["dataset", "ensemble"], sort=False):
        f1 = [_mean(100 * table[m], 2) for m in ("member_f1_micro", "f1_micro", "f1_macro")]
        gain = _mean(100 * (table.f1_micro - table.member_f1_micro), 2)
        cells = (
            [_mean(table.correlation, 2), f1[0], gain] if table.n_members.max() > 1 else [""] * 3
        )
        rows.append([title(dataset, True), name, *cells, *f1[1:]])
    members = ["members' correlation", "members' micro F1 (%)", "gain (points)"]
    columns = ["dataset", "ensemble", *members, "micro F1 (%)", "macro F1 (%)"]
    return pd.DataFrame(rows, columns=columns)


def training_cost(results: pd.DataFrame) -> pd.DataFrame:
    """Processor time from image files to SVMs, ± a 95% t interval over the runs."""
    timed = results[results.experiment == "cost"].groupby(["dataset", "ensemble"], sort=False)
    rows = [[title(dataset, True), name, _mean(table.seconds)] for (dataset, name), table in timed]
    return pd.DataFrame(rows, columns=["dataset", "model", "time to train (s)"])


def dictionary_transfer(results: pd.DataFrame) -> pd.DataFrame:
    """Accuracy and coverage for each target and source, ± a 95% t interval over dictionaries."""
    measures = {"accuracy": "accuracy (%)", "excess_error": "excess error (%)"}
    measures["words_used"] = "words used (%)"
    rows = []
    for (target, *key), table in results.groupby(["target", "n_train", "source"], sort=False):
        means = 100 * table.groupby("dictionary")[list(measures)].mean()
        rows.append([title(target), *key, *(_mean(means[measure]) for measure in measures)])
    columns = ["target", "training per class", "words from", *measures.values()]
    return pd.DataFrame(rows, columns=columns)


def encodings(results: pd.DataFrame) -> pd.DataFrame:
    """Each recipe in validation: its mean class accuracy, gain over the paper's, and time."""
    rows = []
    for dataset, table in results[results.stage == "validation"].groupby("dataset", sort=False):
        gains = recipe_gains(table)
        for recipe, runs in table.groupby("recipe", sort=False):
            gain = _mean(gains[recipe]) if recipe in gains else ""
            score = _mean(100 * runs.mean_class_accuracy)
            rows.append([title(dataset), recipe, score, gain, f"{runs.seconds.mean():.1f}"])
    measures = ["mean class accuracy (%)", "gain (points)", "time to train (s)"]
    return pd.DataFrame(rows, columns=["dataset", "recipe", *measures])


def best_recipe(results: pd.DataFrame) -> pd.DataFrame:
    """On test images: the paper's recipe, and the ones that validation chose in each split."""
    tested, rows = results[results.stage == "test"], []
    for (dataset, _, source), runs in tested.groupby(["dataset", "family", "source"], sort=False):
        chosen = runs.recipe.value_counts()
        names = ", ".join(
            f"{n} ({k} of {len(runs)})" if len(chosen) > 1 else n for n, k in chosen.items()
        )
        score = _mean(100 * runs.mean_class_accuracy)
        rows.append([title(dataset), runs.n_train.max(), names, source, score])
    columns = ["dataset", "training per class", "recipe", "words from", "mean class accuracy (%)"]
    return pd.DataFrame(rows, columns=columns)


def class_f1(results: pd.DataFrame) -> pd.DataFrame:
    """Each class's F1 on the held-out images of `explore`."""
    table = results.assign(dataset=results.dataset.map(title), f1=(100 * results.f1).round(1))
    return table.rename(columns={"n_test": "test images", "f1": "F1 (%)"})
