import numpy as np
import pandas as pd
import pytest
from helpers import ROOT
from sklearn.svm import SVC

import bowlab
from bowlab.experiments import class_count, cross_dataset, ensemble_fusion
from bowlab.study import mark_departures, method_title


def caltech(n=9144, groups=None, name="caltech101"):
    return bowlab.Dataset(name, [None] * n, [*map(str, range(102))], np.zeros(n), groups=groups)


def method(n_words=1000, max_side=None, encoding=None, C=1):
    book = bowlab.Codebook(np.ones((n_words, 128)), max_side=max_side, method="random")
    return method_title([book], encoding or bowlab.Histogram(), SVC(kernel="linear", C=C))


@pytest.mark.parametrize(
    ("dataset", "settings"),
    [
        (caltech(3000), {}),
        (caltech(groups=np.arange(9144)), {}),
        (caltech(), {"n_words": 4}),
        (caltech(), {"max_side": 100}),
        (caltech(), {"encoding": bowlab.Histogram(sigma=30)}),
        (caltech(), {"encoding": bowlab.VLAD()}),
        (caltech(), {"C": 10}),
    ],
)
def test_other_data_or_settings_depart_from_the_paper(dataset, settings):
    rows = pd.DataFrame({"accuracy": [0.5]})
    assert mark_departures(rows, [dataset], method(**settings)).departs.all()
    assert mark_departures(rows, [caltech(), caltech(9, name="mine")], method()).equals(rows)


@pytest.mark.parametrize("experiment", [class_count, cross_dataset, ensemble_fusion])
def test_no_published_value_stands_beside_a_departure(experiment):
    folder = ROOT / "data/results" / experiment.__name__.rpartition(".")[2]
    rows = pd.read_csv(folder / "results.csv").query("run < 2")
    assert experiment.table(rows).columns.str.contains("published").any()
    rows = rows.assign(departs=True)
    assert not experiment.table(rows).columns.str.contains("published").any()
    assert experiment.verdicts(rows).published.isna().all()
    (legend,) = experiment.figure(rows).legends
    assert not [text for text in legend.texts if "publ" in str(text) or "thesis" in str(text)]
