import numpy as np
import pandas as pd
import pytest

from bowlab.experiments import dictionary_transfer


def test_transfer():
    losses = {"mine": 0, "near": 0.005, "far": 0.03, "farther": 0.04, "noise": 0.1}
    rows = [
        ("mine", source, dictionary, 5, run, 0.6 + 0.05 * run - loss, loss, 0.5 + loss)
        for source, loss in losses.items()
        for dictionary, run in np.ndindex(3, 3)
    ]
    columns = "target source dictionary n_train run accuracy excess_error words_used"
    table = dictionary_transfer.verdicts(pd.DataFrame(rows, columns=columns.split()))
    assert table.estimate.tolist() == pytest.approx([0.5, 3, 4, 10, 1, 1, 1, 1])
    assert (table.verdict == "supported").tolist() == [0, 1, 1, 1, 1, 0, 1, 0]


def test_unequal_targets_are_judged_over_classes_and_only_if_they_beat_chance():
    rows = [
        (target, source, dictionary, 60, run, 0.9, level - loss + run / 100, 0.25, 0.1, 0.5)
        for target, level in [("clear", 0.6), ("hard", 0.3)]
        for source, loss in [(target, 0), ("other", 0.03)]
        for dictionary, run in np.ndindex(3, 3)
    ]
    columns = "target source dictionary n_train run accuracy mean_class_accuracy chance"
    results = pd.DataFrame(rows, columns=[*columns.split(), "excess_error", "words_used"])
    table = dictionary_transfer.verdicts(results)
    assert table.estimate.tolist() == pytest.approx([36, 6, 3, 3])
    assert table.verdict.tolist()[2:] == ["supported", "cannot decide: near chance"]
    assert table.quantity[2] == "mean class accuracy, own − other words, 60 per class"
    first = dictionary_transfer.table(results).iloc[0]
    assert (first["accuracy (%)"], first["chance (%)"]) == ("61.0 ± 0.0", "25.0")
    axes = dictionary_transfer.figure(results).axes[0]
    assert "own\n31%" in [text.get_text() for text in axes.texts]
    assert axes.get_xticklabels()[0].get_text().endswith(" (chance 25%)")


def test_a_fussier_target_does_not_pass_for_coverage():
    """Within each target more error loses less, though the target with more error loses more."""
    rows = [
        (target, source, dictionary, 5, run, 0.9 - loss, offset - loss, 0.5 + loss)
        for target, offset, losses in [("a", 0.1, (1, 2, 3)), ("b", 0.9, (11, 12, 13))]
        for source, loss in zip([target, *"xyz"], np.divide([0, *losses], 100), strict=True)
        for dictionary, run in np.ndindex(2, 2)
    ]
    columns = "target source dictionary n_train run accuracy excess_error words_used"
    table = dictionary_transfer.verdicts(pd.DataFrame(rows, columns=columns.split()))
    ranks = table[table.claim == "more quantisation error, more loss"]
    assert ranks.estimate.tolist() == pytest.approx([-1] * 4)


def test_the_papers_explanation_compares_the_excess_error_in_both_directions():
    excess = {("caltech101", "scenes15"): 0.07, ("scenes15", "caltech101"): 0.02}
    rows = [
        (target, source, d, run, excess.get((target, source), 0) * (1 + d / 100))
        for target in ("caltech101", "scenes15")
        for source in ("caltech101", "scenes15")
        for d in range(3)
        for run in range(2)
    ]
    results = pd.DataFrame(rows, columns=["target", "source", "dictionary", "run", "excess_error"])
    last = dictionary_transfer.verdicts(results.assign(n_train=5, accuracy=0.5)).iloc[-1]
    assert (round(last.estimate, 2), last.verdict) == (5.05, "supported")
