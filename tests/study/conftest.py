import sys
import warnings

import matplotlib
import pytest
from IPython.core.interactiveshell import InteractiveShell
from traitlets.config import Config


@pytest.fixture
def start_shell(tmp_path, monkeypatch):
    """start_shell() gives a fresh IPython shell in this process, as restarting a kernel would."""

    shells = []

    def start():
        InteractiveShell.clear_instance()
        shell = InteractiveShell.instance(config=Config(HistoryManager={"hist_file": ":memory:"}))
        shell.showtraceback = shell.showsyntaxerror = lambda *_, **__: None
        shells.append(shell)
        return shell

    monkeypatch.chdir(tmp_path)
    monkeypatch.setenv("IPYTHONDIR", str(tmp_path / "ipython"))
    monkeypatch.setitem(sys.modules, "__main__", sys.modules["__main__"])
    with warnings.catch_warnings(), matplotlib.rc_context():
        yield start
    for shell in reversed(shells):
        shell.cleanup()
    InteractiveShell.clear_instance()


@pytest.fixture
def unrendered(monkeypatch):
    """A report's figures by name. Each is drawn, but its files are blank: they take the time."""
    figures = {}

    def keep(name, figure, look):
        figures[name] = figure
        return {f"figures/{name}.{suffix}": bytes(20) for suffix in ("pdf", "svg", "png")}

    monkeypatch.setattr("bowlab.study.report.figure_files", keep)
    return figures
