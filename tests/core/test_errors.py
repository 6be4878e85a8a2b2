from helpers import ROOT
from nbclient import NotebookClient
from nbformat.v4 import new_code_cell, new_notebook


def test_jupyter_shows_an_input_error_without_a_traceback():
    notebook = new_notebook(cells=[new_code_cell("import bowlab; bowlab.derive_seed(-1)")])
    NotebookClient(notebook, kernel_name="python3", allow_errors=True).execute(cwd=str(ROOT))
    (shown,) = (output for output in notebook.cells[0].outputs if output.output_type == "error")
    assert shown.traceback == ["InputError: seed must be a whole number, 0 or more, not -1."]
