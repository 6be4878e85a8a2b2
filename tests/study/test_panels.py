import pandas as pd
from helpers import ROOT

from bowlab.study import Claim, Look, Panels, claim_plot


def test_a_source_has_one_series_whatever_its_company():
    assert Panels.series_of(["scenes15", "caltech101"]) == {"caltech101": 0, "scenes15": 1}
    assert Panels.series_of(["z", "noise", "scenes15", "a"]) == {
        "a": 0,
        "scenes15": 1,
        "z": 2,
        "noise": 5,
    }
    sources = pd.read_csv(ROOT / "data/results/dictionary_transfer/results.csv").source.unique()
    colours = {Look().series(index)["color"] for index in Panels.series_of(sources).values()}
    assert len(colours) == len(sources)


def test_a_withheld_verdict_is_not_drawn():
    (axes,) = claim_plot(Claim("up", [1, 1.1], above=0, withheld="none: demo data")).axes
    assert axes.get_title() == "“up”: no verdict, with demo data"
