"""Cells run as people run them in JupyterLab, in an IPython shell that gets each cell's id."""

import json
import sys
import warnings

import matplotlib
import pandas as pd
import pytest
from helpers import run_record
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config

CELLS = {
    "parameters": "n_words = 20\nsizes = [4, 8]\nseed = 0\nout = 'results'",
    "study": "import pandas as pd\nfrom bowlab.study import Study\n"
    "study = Study('mine', globals())",
    "words": "method = 'random'\nwords = [method] * n_words",
    "sweep": "rows = []\nfor size in sizes:\n    rows.append((size, words[0], len(words)))",
    "table": "results = pd.DataFrame([row for row in rows], columns=['size', 'method', 'words'])",
    "show": "study.table('t', results, f'{n_words} {method} words')",
    "finish": "study.finish(results)",
}
BELOW = list(CELLS)[2:]


class Notebook:
    def __init__(self, shell, folder):
        self.shell, self.cells, self.folder = shell, dict(CELLS), folder / "results/mine"

    def run(self, *names, ids=True, **scratch):
        """The first error's message, or ""."""
        for name, source in [*((name, self.cells[name]) for name in names), *scratch.items()]:
            done = self.shell.run_cell(source, store_history=True, cell_id=name if ids else None)
            if not done.success:
                return str(done.error_in_exec or done.error_before_exec)
        return ""

    def run_all(self, **options):
        return self.run(*self.cells, **options)

    def edit(self, name, old, new):
        assert old in self.cells[name]
        self.cells[name] = self.cells[name].replace(old, new)

    def insert(self, before, **cells):
        items, at = list(self.cells.items()), list(self.cells).index(before)
        self.cells = dict([*items[:at], *cells.items(), *items[at:]])

    @property
    def parameters(self):
        return run_record(self.folder)["parameters"]

    @property
    def saved(self):
        return pd.read_csv(self.folder / "results.csv")


@pytest.fixture
def fresh(tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    shell = InteractiveShell.instance(config=Config(HistoryManager={"hist_file": ":memory:"}))
    shell.showtraceback = shell.showsyntaxerror = lambda *_, **__: None
    with warnings.catch_warnings(), matplotlib.rc_context():
        yield Notebook(shell, tmp_path)
    shell.cleanup()
    InteractiveShell.clear_instance()


@pytest.fixture
def notebook(fresh):
    """Just after a first Run All."""
    assert fresh.run_all() == ""
    assert fresh.parameters == {"n_words": 20, "sizes": [4, 8], "seed": 0}
    return fresh


@pytest.mark.parametrize("ids", [True, False], ids=["JupyterLab", "a console"])
@pytest.mark.parametrize(
    "sweep",
    [
        CELLS["sweep"],
        f"%%time\n{CELLS['sweep']}",
        f"if sizes:\n    extra = None\n    first = [0]\n{CELLS['sweep']}",
        f"def later():\n    return results\n{CELLS['sweep']}",
        f"if n_words < 30:\n    few = [0]\n    print(few)\n{CELLS['sweep']}",
        f"if seed:\n    blank = pd.NaT\nelse:\n    blank = pd.NA\nblank\n{CELLS['sweep']}",
    ],
)
def test_run_all_saves_after_a_parameter_changed(fresh, sweep, ids):
    fresh.cells["sweep"] = sweep
    fresh.insert("show", use="print(extra, first)" if "extra" in sweep else "pass")
    for n_words in (20, 50, 30):
        fresh.cells["parameters"] = CELLS["parameters"].replace("20", str(n_words))
        assert fresh.run_all(ids=ids) == ""
        assert fresh.parameters == {"n_words": n_words, "sizes": [4, 8], "seed": 0}
        assert set(fresh.saved.words) == {n_words}


def test_run_all_saves_after_parameters_and_cells_were_added_above(notebook):
    notebook.cells["parameters"] += "\ngain = 3"
    notebook.insert("study", helper="def scaled(n):\n    return gain * n", twice="both = sizes * 2")
    notebook.edit("sweep", "len(words)", "scaled(len(both))")
    for _ in range(2):
        assert notebook.run_all() == ""
        assert set(notebook.saved.words) == {12}
        assert notebook.parameters.items() >= {"gain": 3, "both": [4, 8, 4, 8]}.items()
    notebook.edit("parameters", "[4, 8]", "[1]")
    assert "`both` is left over" in notebook.run("parameters", "study", *BELOW)


def test_run_all_saves_though_a_name_is_reused_above_the_study(fresh):
    fresh.insert("study", one="n = 2", two="twice = n * n_words", three="n = 3")
    fresh.edit("sweep", "len(words)", "twice")
    for _ in range(3):
        assert fresh.run_all() == ""
        assert set(fresh.saved.words) == {40}


def test_run_all_is_the_way_out_when_the_study_comes_after_exploring(fresh):
    assert fresh.run("parameters", "words", "sweep") == ""
    assert "Run All" in fresh.run_all()  # nothing yet tells those cells from the parameters
    assert fresh.run_all() == ""
    assert fresh.parameters == {"n_words": 20, "sizes": [4, 8], "seed": 0}


def test_run_all_is_the_way_out_when_a_parameter_moves_below_the_study(notebook):
    notebook.edit("parameters", "n_words = 20\n", "")
    notebook.insert("words", moved="n_words = 50")
    notebook.run_all()
    assert notebook.run_all() == ""
    assert set(notebook.saved.words) == {50} and "n_words" not in notebook.parameters


def test_scratch_variables_are_no_parameters(fresh):
    fresh.insert("study", above="i = 0\nsize = 99")
    fresh.insert("table", below="i = 3")
    for _ in range(2):
        assert fresh.run_all() == ""
        assert fresh.parameters.keys() == {"n_words", "sizes", "seed"}


@pytest.mark.parametrize("typo", ["if True:\n        a = 1\n    b = 2", "a = (", " x = 1\n  y"])
def test_a_cell_that_did_not_parse_spoils_nothing(fresh, typo):
    assert fresh.run(typo=typo)
    assert fresh.run("parameters", "study") == "" and fresh.run(typo=typo)
    assert fresh.run(*BELOW) == ""


def test_an_edit_with_a_skipped_cell_is_shown_but_not_saved(notebook):
    notebook.edit("words", "'random'", "'k-means'")
    assert notebook.run("words", "table", "show") == ""
    assert "begins `method = 'random'` ran twice" in notebook.run("finish")
    assert "`rows` is left over" in notebook.run("study", "words", "table", "show", "finish")
    assert set(notebook.saved.method) == {"random"}
    assert notebook.run_all() == ""
    assert set(notebook.saved.method) == {"k-means"}
    assert run_record(notebook.folder)["captions"]["tables/t"] == "20 k-means words"


@pytest.mark.parametrize(
    "rebinding",
    ["for n_words in (4, 8, 12):\n    pass", "for n_words in (4, 20):\n    pass", "n_words += 1"],
)
def test_a_rebound_parameter_is_named(fresh, rebinding):
    fresh.insert("words", scratch=rebinding)
    for _ in range(2):
        assert "`n_words` is a parameter, and the cell that begins" in fresh.run_all()
    assert not fresh.folder.exists()
    del fresh.cells["scratch"]
    assert fresh.run_all() == ""


@pytest.mark.parametrize("change", ["sizes.append(9)", "globals().update(n_words=5)"])
def test_a_parameter_changed_in_any_other_way(notebook, change):
    notebook.insert("words", scratch=change)
    assert "changed after the Study was made" in notebook.run_all()


@pytest.mark.parametrize(
    "reuse",
    [
        "pass",
        "results = results.assign(a=1)",
        "if 'results' not in globals():\n    results = pd.DataFrame(rows)",
        "%%time\nresults = results.copy()",
        "if n_words < 30:\n    rows = []\nresults = pd.DataFrame(rows)",
        "def old():\n    return rows\nresults = pd.DataFrame(old())",
    ],
)
def test_what_an_earlier_pass_left_is_never_saved(notebook, reuse):
    notebook.edit("parameters", "20", "50")
    notebook.cells["reuse"] = reuse
    assert "is left over" in notebook.run("parameters", "study", "reuse", "finish")
    assert notebook.parameters["n_words"] == 20


def test_results_of_an_unfinished_pass_are_left_over_too(fresh):
    assert fresh.run("parameters", "study", "words", "sweep") == ""
    fresh.edit("parameters", "20", "50")
    assert "`rows` is left over" in fresh.run("parameters", "study", "table", "finish")


def test_a_deleted_cell_is_to_blame_until_a_restart(notebook):
    del notebook.cells["words"]
    for _ in range(2):
        said = notebook.run_all()
        assert "is left over" in said and "Restart" in said


@pytest.mark.parametrize("error", ["ValueError", "KeyboardInterrupt"])
def test_a_cell_that_broke_off(notebook, error):
    notebook.cells["sweep"] += f"\n    raise {error}('stop')"
    assert notebook.run_all() == "stop"
    assert "begins `rows = []` broke off" in notebook.run("table", "show", "finish")
    assert len(notebook.saved) == 2
    notebook.cells["sweep"] = CELLS["sweep"]
    assert notebook.run_all() == ""


def test_the_record_tells_other_code_from_another_seed(fresh):
    def code():
        assert fresh.run_all() == ""
        return run_record(fresh.folder)["code"]

    fresh.insert("study", part="class Mine:\n    size = 1")
    fresh.insert("words", gain="gain = 1")
    fresh.edit("words", "* n_words", "* n_words * gain * Mine.size")
    first = code()
    fresh.edit("parameters", "seed = 0", "seed = 1")
    fresh.cells["words"] += "  # a comment"
    assert code() == first
    fresh.cells["gain"] = "gain = 100"
    second = code()
    fresh.edit("part", "1", "2")
    assert len({first, second, code()}) == 3


def test_two_studies_in_one_notebook(fresh):
    fresh.cells["second"] = "other = Study('second', globals())"
    fresh.cells["end"] = "other.finish(results.head(n_words // 20))"
    for n_words in (20, 40):
        fresh.cells["parameters"] = CELLS["parameters"].replace("20", str(n_words))
        assert fresh.run_all() == ""
        assert len(pd.read_csv("results/second/results.csv")) == n_words // 20
        assert fresh.parameters["n_words"] == n_words


def test_a_study_for_each_turn_of_a_loop(fresh):
    loop = """import pandas as pd
from bowlab.study import Study
for turn in (1, 2):
    study = Study('mine', turn=turn, out=f'out{turn}')
    study.finish(pd.DataFrame({'a': [turn]}))"""
    assert fresh.run(loop=loop) == fresh.run(loop=loop) == ""
    assert run_record(fresh.folder.parents[1] / "out2/mine")["parameters"] == {"turn": 2}


def test_parameters_that_are_worked_out_above_the_study(fresh):
    worked = "import numpy as np\nsizes = np.array(sizes)\nrule = np.median"
    fresh.insert("study", quick="if sizes:\n    n_words = 3", worked=worked)
    fresh.edit("sweep", "len(words)", "rule(sizes)")
    for _ in range(2):
        assert fresh.run_all() == ""
        assert fresh.parameters == {"n_words": 3, "sizes": [4, 8], "seed": 0, "rule": "median()"}


def test_a_retitled_copy_has_its_own_folder_and_question(fresh, tmp_path, monkeypatch):
    title = {"cell_type": "markdown", "source": ["# Is mine better?\n", "Text."]}
    (tmp_path / "12_my copy.ipynb").write_text(json.dumps({"cells": [title]}))
    monkeypatch.setenv("JPY_SESSION_NAME", str(tmp_path / "12_my copy.ipynb"))
    fresh.edit("study", "'mine'", "'own_experiment'")
    assert fresh.run_all() == ""
    assert [folder.name for folder in (tmp_path / "results").iterdir()] == ["my copy"]
    assert run_record(tmp_path / "results/my copy")["question"] == "Is mine better?"


def test_papermills_misspelt_parameter(fresh):
    fresh.insert("study", injected="# Parameters\nn_word = 5")
    assert "Did you mean 'n_words'" in fresh.run_all(ids=False)


OWN = """import numpy as np
class Mine:
    def describe(self, image):
        return np.ones((len(image), 3)), image[:, :8] * {gain}
descriptor = Mine()"""


def test_a_class_from_a_cell_is_never_stale_and_is_saved(fresh):
    fresh.insert("study", own="")
    fresh.cells["words"] = """import bowlab
paths = bowlab.load_dataset("demo-objects").paths[:9]
made = bowlab.BagOfWords(4, descriptor=study.descriptor(), method="random", random_state=0)
bowlab.save(made.fit(paths), "b")
method, words = "", bowlab.load("b", descriptor=Mine()).codebook_.words.sum(axis=0)"""
    found = []
    for gain in (1.0, 2.0):
        fresh.cells["own"] = OWN.format(gain=gain)
        assert fresh.run_all() == ""
        found.append(fresh.saved.method[0])
    assert found[1] == 2 * found[0] > 0
    assert fresh.parameters["descriptor"] == "Mine()"
