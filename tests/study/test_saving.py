"""What a Study saves, when cells are run as people run them in JupyterLab."""

import json

import pandas as pd
import pytest
from helpers import notebook_path, run_record

from bowlab.study.notebook_file import read_notebook

CELLS = {
    "parameters": "n_words = 20\nsizes = [4, 8]\nseed = 0\nout = 'results'",
    "study": "import pandas as pd\nfrom bowlab.study import Study, judge\n"
    "study = Study('mine', globals())",
    "words": "method = 'random'\nwords = [method] * n_words",
    "sweep": "rows = []\nfor size in sizes:\n    rows.append((size, words[0], len(words)))",
    "table": "results = pd.DataFrame(rows, columns=['size', 'method', 'words'])",
    "show": "study.table('t', results, f'{n_words} {method} words')",
    "finish": "study.finish(results)",
}
BELOW = list(CELLS)[2:]
PARAMETERS = {"n_words": 20, "sizes": [4, 8], "seed": 0}
RESTART = "Restart Kernel and Run All"


class Notebook:
    """Cells by their ids, and a shell that they run in."""

    def __init__(self, start_shell, home, capsys, monkeypatch):
        self.start_shell, self.capsys, self.monkeypatch = start_shell, capsys, monkeypatch
        self.shell = start_shell()
        self.cells = dict(CELLS)
        self.home, self.folder = home, home / "results/mine"
        self.sends_ids = True

    def run(self, *names, **scratch):
        """Run these cells. Returns the first error's message, or else what the last printed."""
        for name, source in [*((name, self.cells[name]) for name in names), *scratch.items()]:
            self.capsys.readouterr()
            cell_id = name if self.sends_ids else None
            done = self.shell.run_cell(source, store_history=True, cell_id=cell_id)
            if not done.success:
                return f"Error: {done.error_in_exec or done.error_before_exec}"
        return self.capsys.readouterr().out

    def run_all(self):
        return self.run(*self.cells)

    def restart_and_run_all(self):
        self.shell = self.start_shell()
        return self.run_all()

    def edit(self, name, old, new):
        assert old in self.cells[name]
        self.cells[name] = self.cells[name].replace(old, new)

    def insert(self, before, **cells):
        items, at = list(self.cells.items()), list(self.cells).index(before)
        self.cells = dict([*items[:at], *cells.items(), *items[at:]])

    def save_as(self, name, title="Is mine better?"):
        """Write the notebook's file, and tell the kernel its path as JupyterLab does."""
        cells = [{"cell_type": "markdown", "source": [f"# {title}\n", "Text."]}]
        cells += [{"cell_type": "code", "id": n, "source": s} for n, s in self.cells.items()]
        (self.home / name).write_text(json.dumps({"cells": cells}))
        self.monkeypatch.setenv("JPY_SESSION_NAME", str(self.home / name))

    @property
    def parameters(self):
        return run_record(self.folder)["parameters"]

    @property
    def saved(self):
        return pd.read_csv(self.folder / "results.csv")


@pytest.fixture
def fresh(start_shell, tmp_path, capsys, monkeypatch):
    return Notebook(start_shell, tmp_path, capsys, monkeypatch)


@pytest.fixture
def notebook(fresh):
    """Just after a first Run All."""
    assert fresh.run_all().startswith("Saved in")
    assert fresh.parameters == PARAMETERS
    return fresh


def is_calm(said, reason):
    """Whether it is one line, and no error, that gives this reason and the way to save."""
    (line,) = said.splitlines()
    return line.startswith("Not saved") and reason in line and RESTART in line


@pytest.mark.parametrize("sends_ids", [True, False], ids=["JupyterLab", "a console"])
def test_a_second_run_all_saves_nothing_until_a_restart(fresh, sends_ids):
    fresh.sends_ids = sends_ids
    assert fresh.run_all().startswith("Saved in")
    fresh.edit("parameters", "20", "50")
    assert is_calm(fresh.run_all(), "ran twice")
    assert fresh.parameters == PARAMETERS and set(fresh.saved.words) == {20}
    assert "Saved in" in fresh.restart_and_run_all()
    assert fresh.parameters["n_words"] == 50 and set(fresh.saved.words) == {50}


@pytest.mark.parametrize("is_edited", [True, False])
@pytest.mark.parametrize("name", list(CELLS)[:-1])
def test_any_one_cell_run_again_gets_the_calm_line(fresh, name, is_edited):
    fresh.run(*list(CELLS)[:-1])
    if is_edited:
        fresh.cells[name] = fresh.cells[name].replace("20", "50") + "\nextra = 1"
    first_line = fresh.cells[name].splitlines()[0]
    assert is_calm(fresh.run(name, "finish"), f"`{first_line[:60]}` ran twice")
    assert not fresh.folder.exists()


@pytest.mark.parametrize("error", ["ValueError", "KeyboardInterrupt"])
def test_a_cell_that_broke_off(fresh, error):
    fresh.cells["sweep"] += f"\n    raise {error}('stop')"
    assert fresh.run_all() == "Error: stop"
    assert is_calm(fresh.run("table", "show", "finish"), "`rows = []` broke off")
    assert not fresh.folder.exists()
    fresh.cells["sweep"] = CELLS["sweep"]
    assert "Saved in" in fresh.restart_and_run_all()


def test_a_cell_that_broke_off_before_bowlab_was_imported(fresh):
    assert fresh.run(load="loaded = {1}\n1 / 0").startswith("Error")
    assert is_calm(fresh.run_all(), "`loaded = {1}` broke off")


@pytest.mark.parametrize("typo", ["if True:\n        a = 1\n    b = 2", "a = (", " x = 1\n  y"])
def test_a_cell_that_did_not_parse_spoils_nothing(fresh, typo):
    assert fresh.run(typo=typo).startswith("Error")
    fresh.run("parameters", "study")
    assert fresh.run(words=typo).startswith("Error")
    assert "Saved in" in fresh.run(*BELOW)


@pytest.mark.parametrize("source", ["print(n_words)", "%%time\nn_words", "%%capture\nprint(1)"])
def test_two_cells_with_one_source_are_no_rerun(fresh, source):
    fresh.insert("sweep", one=source, two=source.replace("print(1)", "print(2)"))
    assert "Saved in" in fresh.run_all()


def test_nor_are_they_above_the_study_once_the_file_shows_both(fresh):
    fresh.insert("parameters", one="import os")
    fresh.insert("sweep", two="import os")
    fresh.save_as("mine.ipynb")
    assert "Saved in" in fresh.run_all()


@pytest.mark.parametrize(
    ("change", "name"),
    [
        ("for n_words in (4, 8, 12):\n    pass", "n_words"),
        ("n_words += 1", "n_words"),
        ("globals().update(n_words=5)", "n_words"),
        ("sizes.append(9)", "sizes"),
        ("classifier.C = 100", "classifier"),
        ("classifier = SVC(C=100)", "classifier"),
        ("def rule(scores):\n    return 0", "rule"),
    ],
)
def test_a_parameter_that_changed_in_a_single_pass_is_named(fresh, change, name):
    parts = "from sklearn.svm import SVC\nclassifier = SVC()\ndef rule(scores):\n    return 1"
    fresh.insert("study", parts=parts)
    fresh.insert("words", change=change, fit="classifier.fit([[0], [1]], [0, 1])")
    assert f"the parameter `{name}` changed after the Study was made" in fresh.run_all()
    assert not fresh.folder.exists()
    del fresh.cells["change"]
    assert "Saved in" in fresh.restart_and_run_all()


def test_parameters_are_the_settings_above_the_study(fresh):
    above = "import numpy as np\nfrom numpy import mean\nsizes = np.array(sizes)\nrule = np.median"
    above += "\nn_words = 3\ndata = np.zeros(5000)\n_scratch = 1\nweights = {(1, 2): np.nan}"
    fresh.insert("study", above=above)
    fresh.insert("words", below="_scratch = 2\ndata = data + 1")
    assert "Saved in" in fresh.run_all()
    found = fresh.parameters
    assert list(found.pop("weights")) == ["(1, 2)"]
    assert found == {"n_words": 3, "sizes": [4, 8], "seed": 0, "rule": "median()"}


@pytest.mark.parametrize("is_saved", [True, False])
def test_a_misspelt_name_does_not_run_with_the_value_of_an_earlier_try(notebook, is_saved):
    notebook.edit("parameters", "n_words = 20", "n_word = 50")
    if is_saved:
        notebook.save_as("mine.ipynb")
    assert "No cell uses `n_word`. Did you mean `n_words`?" in notebook.run("parameters", "study")
    notebook.edit("parameters", "n_word", "n_words")
    assert "Saved in" in notebook.restart_and_run_all()
    assert set(notebook.saved.words) == {50}


@pytest.mark.parametrize(
    ("line", "meant"),
    [("n_word = 50", "n_words"), ("N_words: int = 5", "n_words"), ("max_image = 9", "max_images")],
)
def test_a_misspelt_name_in_a_fresh_kernel(fresh, line, meant):
    fresh.cells["parameters"] += f"\n{line}"
    assert f"Did you mean `{meant}`?" in fresh.run_all()  # with no file, only `finish` can tell
    assert not fresh.folder.exists()
    fresh.save_as("mine.ipynb")
    fresh.shell = fresh.start_shell()
    assert f"Did you mean `{meant}`?" in fresh.run("parameters", "study")


def test_a_like_name_that_a_cell_uses_is_no_misspelling(fresh):
    fresh.cells["parameters"] += "\nseeds = [1, 2]\nauthor = 'unused'"
    fresh.insert("finish", use="print(seeds)")
    fresh.save_as("mine.ipynb")
    assert "Saved in" in fresh.run_all()


def test_papermills_misspelt_parameter(fresh):
    fresh.insert("study", injected="# Parameters\nn_word = 5")
    assert "Did you mean 'n_words'" in fresh.run_all()


def test_a_single_value_becomes_a_list_for_the_cells_too(fresh):
    fresh.cells["parameters"] += "\nn_train = 30\ndatasets = 'demo-textures'"
    fresh.edit("study", "'mine'", "'cross_dataset'")
    assert fresh.run("parameters", "study", show="print(n_train, datasets)") == (
        "[30] ['demo-textures']\n"
    )


def test_the_record_tells_other_code_from_another_seed(fresh):
    def code():
        assert "Saved in" in fresh.restart_and_run_all()
        return run_record(fresh.folder)["code"]

    fresh.insert("study", part="class Mine:\n    size = 1")
    fresh.insert("words", gain="gain = 1")
    first = code()
    fresh.insert("study", injected="# Parameters\nseed = 1\nn_words = 20\nout = './results'")
    fresh.cells["words"] += "  # a comment"
    assert code() == first
    fresh.cells["gain"] = "gain = 100"
    second = code()
    fresh.edit("part", "1", "2")
    assert len({first, second, code()}) == 3


def test_the_work_of_one_study_is_no_parameter_of_the_next(fresh):
    fresh.cells["second"] = "gain = 2\nother = Study('second', globals())"
    fresh.cells["again"] = "rows = [(gain * n_words,)]\nother.finish(pd.DataFrame(rows))"
    assert "Saved in" in fresh.run_all()
    assert run_record(fresh.home / "results/second")["parameters"] == PARAMETERS | {"gain": 2}


def test_a_study_for_each_turn_of_a_loop(fresh):
    loop = """import pandas as pd
from bowlab.study import Study
for turn in (1, 2):
    study = Study('mine', turn=turn, out=f'out{turn}')
    study.finish(pd.DataFrame({'a': [turn]}))"""
    assert fresh.run(loop=loop).count("Saved in") == 2
    assert run_record(fresh.home / "out2/mine")["parameters"] == {"turn": 2}


def test_a_retitled_copy_has_its_own_folder_and_question(fresh):
    fresh.edit("study", "'mine'", "'own_experiment'")
    fresh.save_as("12_my copy.ipynb")
    assert "Saved in" in fresh.run_all()
    assert [folder.name for folder in (fresh.home / "results").iterdir()] == ["my copy"]
    assert run_record(fresh.home / "results/my copy")["question"] == "Is mine better?"


@pytest.mark.parametrize("study_name", ["'mine'", "'own_experiment'"])
def test_a_copy_whose_new_title_is_not_saved_is_not_given_the_originals(fresh, study_name):
    fresh.edit("study", "'mine'", study_name)
    fresh.save_as("mine.ipynb", read_notebook(notebook_path("own_experiment")).title)
    assert "retitle and save the notebook" in fresh.run_all()
    assert run_record(fresh.folder)["question"] is None
    fresh.save_as("mine.ipynb")
    fresh.restart_and_run_all()
    assert run_record(fresh.folder)["question"] == "Is mine better?"


def test_a_renamed_notebook_does_not_save_under_its_old_name(fresh):
    fresh.edit("study", "'mine'", "'own_experiment'")
    fresh.save_as("old.ipynb")
    (fresh.home / "old.ipynb").rename(fresh.home / "new.ipynb")
    assert is_calm(fresh.run_all(), "was renamed")
    fresh.save_as("new.ipynb")  # a restart tells the kernel the new path
    fresh.restart_and_run_all()
    assert [folder.name for folder in (fresh.home / "results").iterdir()] == ["new"]


def test_a_notebook_whose_file_the_kernel_cannot_see_is_saved(fresh, monkeypatch):
    monkeypatch.setenv("JPY_SESSION_NAME", "on another machine.ipynb")
    assert "Saved in" in fresh.run_all()


OWN = """import numpy as np
class Mine:
    def describe(self, image):
        self.last_shape = image.shape
        return np.ones((len(image), 3)), image[:, :8] * {gain}
descriptor = Mine()"""


def test_a_class_from_a_cell_is_never_stale_and_is_saved(fresh):
    fresh.insert("study", own="")
    fresh.cells["words"] = """import bowlab
paths = bowlab.load_dataset("demo-objects").paths[:9]
made = bowlab.BagOfWords(4, descriptor=study.descriptor(), method="random", random_state=0)
bowlab.save(made.fit(paths), "b")
method, words = "", bowlab.load("b", descriptor=descriptor).codebook_.words.sum(axis=0)"""
    found = []
    for gain in (1.0, 2.0):
        fresh.cells["own"] = OWN.format(gain=gain)
        assert "Saved in" in fresh.restart_and_run_all()
        found.append(fresh.saved.method[0])
    assert found[1] == 2 * found[0] > 0
    assert fresh.parameters["descriptor"] == "Mine()"
