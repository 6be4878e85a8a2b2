"""Cells rerun out of order, in a real kernel, as people do in JupyterLab."""

import json

import nbformat
import pandas as pd
import pytest
from helpers import notebook_path, run_record
from jupyter_client.kernelspec import KernelSpecManager
from jupyter_client.manager import KernelManager

CELLS = [
    c.source
    for c in nbformat.read(notebook_path("cross_dataset"), 4).cells
    if c.cell_type == "code"
]
SMALL = {"datasets": ["demo-objects"], "n_words": 20, "n_dictionaries": 2, "n_train": [5]}
STUDY, WORDS, CLASSIFY, FIGURE, FINISH = (
    next(index for index, source in enumerate(CELLS) if text in source)
    for text in ("Study(", "learn_code", "classify_", "study.figure", "study.finish")
)


class Notebook:
    def __init__(self, folder):
        self.manager = KernelManager(kernel_spec_manager=KernelSpecManager(kernel_dirs=[]))
        self.manager.start_kernel(cwd=folder)
        self.client = self.manager.client()
        self.client.start_channels()
        self.client.wait_for_ready(timeout=120)
        self.folder = folder / "results/cross_dataset"

    def run(self, *cells):
        """The first error's message, or "". What the cells print collects in `said`."""
        self.said = ""
        for cell in cells:
            source = CELLS[cell] if isinstance(cell, int) else cell
            reply = self.client.execute_interactive(source, output_hook=self._hear, timeout=300)
            if reply["content"]["status"] != "ok":
                return reply["content"].get("evalue") or "interrupted"
        return ""

    def _hear(self, message):
        self.said += message["content"].get("text", "")
        if "interrupt me" in message["content"].get("text", ""):
            self.manager.interrupt_kernel()


def parameters(**changes):
    return CELLS[0] + "".join(f"\n{name} = {value!r}" for name, value in (SMALL | changes).items())


@pytest.fixture(scope="module")
def kernel(tmp_path_factory, _private_cache):
    notebook = Notebook(tmp_path_factory.mktemp("kernel"))
    yield notebook
    notebook.client.stop_channels()
    notebook.manager.shutdown_kernel(now=True)


@pytest.fixture
def notebook(kernel):
    """Just after a whole run with 20 words."""
    assert kernel.run(parameters(), *range(STUDY, FINISH + 1)) == ""
    assert "Note" not in kernel.said
    assert run_record(kernel.folder)["parameters"].keys() == {
        line.split()[0] for line in CELLS[0].splitlines()
    } - {"out"}
    return kernel


def test_new_parameters_need_a_new_study_and_new_results(notebook):
    said = notebook.run(parameters(n_words=50), *range(WORDS, FINISH + 1))
    assert "n_words is now 50, but was 20" in said
    assert run_record(notebook.folder)["parameters"]["n_words"] == 20

    # Those results were made with 50 words, so they may be saved as that, and only as that.
    assert notebook.run(STUDY, *range(FIGURE, FINISH + 1)) == ""
    record = run_record(notebook.folder)
    assert record["parameters"]["n_words"] == 50 and list(record["datasets"]) == ["demo-objects"]
    assert "50 random words" in record["captions"]["figures/cross_dataset"]

    assert "is now 500" in notebook.run("n_words = 500", FIGURE)
    said = notebook.run(STUDY, FIGURE)
    assert "n_words = 50, which is now 500" in said and "begins `plans = {`" in said
    assert "`rows` comes from n_words = 50," in notebook.run(CLASSIFY, "study.finish(rows[0])")
    assert "n_words = 50," in notebook.run(FINISH)  # with the old codebooks
    assert run_record(notebook.folder) == record


def test_an_interrupted_cell_saves_nothing(notebook):
    pause = "    import time; print('interrupt me', flush=True); time.sleep(99)\n    bags ="
    other = parameters(datasets=["demo-textures"])
    cells = other, *range(STUDY, CLASSIFY), CELLS[CLASSIFY].replace("    bags =", pause)
    assert notebook.run(*cells) == "interrupted"
    for cell in (FIGURE, FINISH):
        assert "`results` comes from datasets = ['demo-objects']" in notebook.run(cell)
    assert "`rows` comes from a cell that broke" in notebook.run("study.finish(pd.DataFrame(rows))")
    assert notebook.run(*range(CLASSIFY, FINISH + 1)) == ""
    assert set(pd.read_csv(notebook.folder / "results.csv").target) == {"demo-textures"}


def test_other_ways_to_keep_an_old_value(notebook):
    assert "datasets is now" in notebook.run("datasets.append('demo-textures')", FINISH)
    assert "datasets = " in notebook.run(STUDY, FINISH)

    make = "def table():\n    return pd.DataFrame({'words': [n_words]})"
    for keep in (
        "kept = table()",
        "%%time\nkept = table()",
        "if kept is None:\n    kept = table()",
    ):
        assert notebook.run(parameters(), STUDY, "kept = None", make, keep) == ""
        again = [keep] if keep.startswith("if") else []
        said = notebook.run(parameters(n_words=30), STUDY, *again, "study.finish(kept)")
        assert "n_words = 20, which is now 30" in said, keep
        assert notebook.run("kept = None", keep, "study.finish(kept)") == ""

    sweep = "for n_words in (1, 2):\n    kept = table()"
    assert notebook.run(sweep, "study.finish(kept)") == ""
    assert "n_words was later set anew" in notebook.said
    assert "is now 5" in notebook.run(parameters(), STUDY, "n_words = min(n_words, 5)", FINISH)


def test_a_corrected_slip_spoils_nothing(notebook):
    for slip in ("results['percent'] = results.ac", "results = results.assign(p=results.ac)"):
        assert "no attribute" in notebook.run(slip)
        assert notebook.run(slip.replace(".ac", ".accuracy"), "study.finish(results)") == ""


def test_the_record_tells_other_code_from_another_seed(notebook):
    first = run_record(notebook.folder)["code"]
    assert notebook.run(parameters(seed=1), "stray = 1", *range(STUDY, FINISH + 1)) == ""
    assert run_record(notebook.folder)["code"] == first
    edited = CELLS[WORDS].replace("source.paths", "source.paths[::2]")
    assert notebook.run(edited, *range(WORDS + 1, FINISH + 1)) == ""
    assert run_record(notebook.folder)["code"] != first


def test_parameters_that_are_worked_out_before_the_first_study(tmp_path):
    notebook = Notebook(tmp_path)
    setting = "import numpy as np\nn = 2\nsizes = np.array([4, 8])\nrule = np.median\nquick = True"
    making = "from bowlab.study import Study\nstudy = Study('cross_dataset', globals())"
    table = "import pandas as pd\nresults = pd.DataFrame({'a': twice + [n]})"
    cells = (
        setting,
        "if quick:\n    n = 3",
        "twice = [n, n]",
        making,
        table,
        "study.finish(results)",
    )
    try:
        assert notebook.run(*cells) == ""
        recorded = run_record(notebook.folder)["parameters"]
        assert recorded.items() >= {"n": 3, "quick": True}.items() and recorded["sizes"] == [4, 8]
        assert recorded["rule"] == "median()"
        assert "which is now 4" in notebook.run("n = 4", making, "study.finish(results)")
    finally:
        notebook.manager.shutdown_kernel(now=True)


OWN = """
import numpy as np
class Mine:
    def describe(self, image):
        return np.ones((len(image), 3)), image[:, :8] * {gain}
descriptor = Mine()
"""


def test_a_class_from_a_cell_runs_on_workers_and_is_saved(notebook):
    pytest.importorskip("distributed")
    cluster = (
        "from distributed import Client\n"
        "client = Client(n_workers=1, threads_per_worker=2, dashboard_address=None)"
    )
    found = []
    for gain, start in [(1.0, "pass"), (2.0, cluster)]:
        cells = start, parameters(), OWN.format(gain=gain), *range(STUDY, FINISH + 1)
        assert notebook.run(*cells) == ""
        saving = "bowlab.save(codebooks[0], 'b'); book = bowlab.load('b', descriptor=Mine())"
        assert notebook.run(saving, "print(book.words.tolist())") == ""
        found.append(pd.DataFrame(json.loads(notebook.said)))
    assert notebook.run("print(client.cluster.scheduler.transition_counter); client.close()") == ""
    assert int(notebook.said.split()[0]) > 0
    assert found[1].equals(2 * found[0])
    record = run_record(notebook.folder)
    assert record["parameters"]["descriptor"] == "Mine()" and "step" not in record["parameters"]
    assert record["captions"]["tables/cross_dataset"].startswith("Mine(); 20 random words")
