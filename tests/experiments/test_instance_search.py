import numpy as np
import pandas as pd
import pytest

from bowlab.experiments import instance_search as experiment

# By source and size, the precision with tf-idf and with signatures. Photographs fill only one size.
CELLS = {
    ("the collection", 1000): (0.70, 0.90),
    ("the collection", 8000): (0.80, 0.90),
    ("the collection and queries", 1000): (0.72, 0.90),
    ("other objects", 1000): (0.69, 0.90),
    ("steel", 1000): (0.60, 0.89),
    ("steel", 8000): (0.74, 0.85),
    ("photographs", 1000): (0.65, 0.88),
}


@pytest.fixture(scope="module")
def results():
    """Each run shifts all its rows alike, which must cancel."""
    rows = [
        (run, source, size, scoring, precision + run / 100)
        for run in range(3)
        for (source, size), both in CELLS.items()
        for scoring, precision in zip(["tf-idf", "signatures"], both, strict=True)
    ]
    columns = ["run", "source", "n_words", "scoring", "precision"]
    return pd.DataFrame(rows, columns=columns).assign(dataset="mine")


def test_the_first_foreign_source_decides_at_about_1024_words(results):
    verdicts = experiment.verdicts(results)
    primary = verdicts[verdicts.primary]
    assert primary.estimate.tolist() == pytest.approx([10, 1, 9, 2])
    assert set(primary.verdict) == {"supported"}
    assert primary.quantity.str.endswith("steel, 1,000 words").tolist() == [True] * 3 + [False]
    largest = verdicts[verdicts.quantity.str.contains("8,000")]
    assert largest.estimate.tolist() == pytest.approx([6, 5, 1])
    assert largest.verdict.tolist() == ["supported", "not supported", "supported"]


def test_the_figures_leave_out_the_cells_that_were_not_filled(results):
    by_tf_idf, by_signatures = experiment.figure(results).axes
    curves = [line.get_ydata().round(6).tolist() for line in by_tf_idf.lines]
    assert curves == [[71, 81], [73], [70], [61, 75], [66]]
    assert by_tf_idf.get_ylim()[0] < 61 and by_signatures.get_ylim()[1] > 91
    _, by_signatures = experiment.loss_figure(results).axes
    losses = np.concatenate([bar.lines[0].get_ydata() for bar in by_signatures.containers])
    assert losses.astype(float) == pytest.approx([0, 0, 1, 5, 2])
    assert len(experiment.table(results)) == len(CELLS)
