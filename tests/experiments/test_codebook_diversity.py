import pandas as pd

from bowlab.experiments import codebook_diversity


def judged(table):
    return {row.quantity: (round(row.estimate, 1), row.verdict) for row in table.itertuples()}


def test_diversity():
    ensembles = [  # experiment, name, correlation, its members' F1, its own, seconds
        ("diversity", "Random", 0.9, 0.50, 0.51, None),
        ("diversity", "Split", 0.8, 0.48, 0.50, None),
        ("diversity", "Colour", 0.6, 0.50, 0.54, None),
        ("control", "One large codebook", None, 0.53, 0.53, None),
        ("control", "Random, Split's points", 0.9, 0.46, 0.47, None),
        ("size", "8 words", 0.7, 0.40, 0.45, None),
        ("cost", "Random", None, None, None, 10),
        ("cost", "Split", None, None, None, 30),
        ("cost", "One member", None, None, None, 3),
        ("cost", "One large codebook", None, None, None, 20),
    ]
    columns = ["experiment", "ensemble", "correlation", "member_f1_micro", "f1_micro", "seconds"]
    runs = [pd.DataFrame(ensembles, columns=columns).assign(run=run) for run in range(3)]
    large = "One large codebook"
    baselines = [None, "Random", "Random", "Random", "Split", "Random", large, large, None, None]
    results = pd.concat(runs).assign(dataset="mine", baseline=3 * baselines)
    results[["member_f1_micro", "f1_micro"]] += 0.1 * results[["run"]].to_numpy()  # must cancel
    yes, no = "supported", "not supported"
    assert judged(codebook_diversity.verdicts(results)) == {
        "micro F1: Split − Random": (-1, no),
        "micro F1: Colour − Random": (3, yes),
        "micro F1: Random − One large codebook": (-2, no),
        "micro F1: Split − Random, Split's points": (3, yes),
        "rank correlation of gain with members' correlation": (-1, yes),
        "gain in micro F1, 8 words": (5, yes),
        "gain in micro F1, 8 words − usual size": (4, no),
        "ratio of training times, Random / One large codebook": (0.5, yes),
        "ratio of training times, Split / One large codebook": (1.5, no),
    }
