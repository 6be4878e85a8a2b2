from types import SimpleNamespace

import pytest
from matplotlib.figure import Figure

from bowlab.study import interact, showing

WIDGET = "application/vnd.jupyter.widget-view+json"


@pytest.mark.parametrize("is_interactive", [False, True])
def test_a_batch_run_saves_no_slider_that_would_be_lost(is_interactive, monkeypatch):
    shown = []
    shell = SimpleNamespace(parent_header={"content": {"allow_stdin": is_interactive}})
    monkeypatch.setattr(showing, "get_ipython", lambda: shell)
    monkeypatch.setattr(showing, "display", lambda output, raw: shown.append(output))
    interact(lambda word: Figure((1, 1)), word=range(3))
    assert (WIDGET in shown[0]) == is_interactive
    assert shown[0]["text/plain"] == "Run this in JupyterLab to choose the word."
