"""A report redraws only what is still as our function made it."""

import copy
import pickle
import threading

import pandas as pd
import pytest
from helpers import run_record, skip_rendering

from bowlab.experiments import explore
from bowlab.study import Look, Study, recorded

COUNTS = pd.DataFrame({"true": [*"aabb"], "predicted": [*"abab"], "images": [3, 1, 0, 4]})


@pytest.fixture
def saved(tmp_path, monkeypatch):
    """Save a figure or a table in a Study, and return the record."""
    skip_rendering(monkeypatch)

    def save(made):
        study = Study("mine", out=tmp_path)
        (study.table if isinstance(made, pd.DataFrame) else study.figure)("it", made, "")
        study.finish(COUNTS)
        return run_record(tmp_path / "mine")

    return save


@pytest.mark.parametrize("look", [None, Look(width=4)])
def test_our_figure_is_recorded_whatever_its_look(saved, look):
    record = saved(explore.confusion(COUNTS, look))
    assert record["made_by"] == {"figures/it": "explore.confusion"}
    assert record["made_from"] == {"figures/it": "results"}


@pytest.mark.parametrize(
    "edit",
    [
        lambda figure: figure.suptitle("Mine"),
        lambda figure: figure.axes[0].set_xlim(0, 1),
        lambda figure: figure.axes[0].texts[0].remove(),
        lambda figure: figure.axes[0].collections[0].get_array().fill(0),
        lambda figure: figure.axes[0].xaxis.set_major_formatter(lambda x, _: "x"),
        lambda figure: setattr(figure, "lock", threading.Lock()),
    ],
)
def test_an_edited_figure_is_the_users_own(saved, edit):
    figure = explore.confusion(COUNTS)
    edit(figure)
    assert saved(figure)["made_by"] == {}


def test_a_figure_can_still_be_copied_and_pickled(saved):
    figure = explore.confusion(COUNTS)
    for other in (copy.deepcopy(figure), pickle.loads(pickle.dumps(figure))):
        assert saved(other)["made_by"] == {}
    assert saved(figure)["made_by"] == {"figures/it": "explore.confusion"}


@recorded
def largest(rows, limits=({"n": 1},)):
    return rows.nlargest(limits[0]["n"], "images")


def test_a_table_is_recorded_only_unedited_and_with_its_default_arguments(saved):
    for table in (largest(COUNTS), largest(COUNTS, [{"n": 1}]), largest(rows=COUNTS)):
        assert saved(table)["made_from"] == {"tables/it": "results"}
    edited = largest(COUNTS)
    edited.iloc[0, -1] = 99
    for table in (edited, largest(COUNTS, [{"n": 2}]), largest(COUNTS).rename(columns=str.upper)):
        assert saved(table)["made_from"] == {}
