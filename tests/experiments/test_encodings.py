import pandas as pd

from bowlab.experiments import encodings


def judged(table):
    return {row.quantity: (round(row.estimate, 1), row.verdict) for row in table.itertuples()}


def test_encodings_are_judged_on_test_images_alone():
    scores = [
        ("test", "chosen", "mine", 0.80),
        ("test", "chosen", "other", 0.77),
        ("test", "the paper's", "mine", 0.60),
        ("test", "the paper's", "other", 0.595),
        ("test", "k-means words", "mine", 0.625),
        ("validation", "the paper's", "mine", 0.99),
    ]
    rows = [("mine", run, *key, score + run / 50) for *key, score in scores for run in range(3)]
    columns = ["dataset", "run", "stage", "family", "source", "mean_class_accuracy"]
    assert list(judged(encodings.verdicts(pd.DataFrame(rows, columns=columns))).values()) == [
        (20, "supported"),
        (2.5, "not supported"),
        (3, "not supported"),
        (0.5, "supported"),
    ]


def test_each_step_is_credited_with_its_own_gain():
    recipes = [("c", "b", 0.75), ("aside", None, 0.9), ("a", None, 0.5), ("b", "a", 0.7)]
    rows = [(run, *key, score + run / 50) for *key, score in recipes for run in range(3)]
    results = pd.DataFrame(rows, columns=["run", "recipe", "builds_on", "mean_class_accuracy"])
    table = encodings.steps_table(results.assign(dataset="mine", stage="validation"))
    assert table.iloc[:, 1:4].values.tolist() == [["b", "a", "20.0 ± 0.0"], ["c", "b", "5.0 ± 0.0"]]
