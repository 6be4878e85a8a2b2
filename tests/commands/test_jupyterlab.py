import os
import secrets
import shutil
import subprocess
import sys
import time

import nbformat
import pytest
from helpers import notebook_path, run_record
from jupyter_server.serverapp import list_running_servers

playwright = pytest.importorskip("playwright.sync_api")
BROWSERS = [os.environ.get("BOWLAB_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)

pytestmark = pytest.mark.skipif(
    not CHROMIUM, reason="needs Chromium on PATH, or in BOWLAB_CHROMIUM"
)


@pytest.fixture(scope="module")
def home(tmp_path_factory):
    return tmp_path_factory.mktemp("lab")


@pytest.fixture(scope="module")
def lab(home):
    """The address of a JupyterLab of our own, with {} for a notebook's file."""
    homes = {f"JUPYTER_{kind}_DIR": str(home / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    token = secrets.token_hex()
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"]
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = os.environ | homes | {"JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=home, env=environment) as server:
        try:
            while not list((home / "RUNTIME").glob("jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.1)
            (running,) = list_running_servers(str(home / "RUNTIME"))
            yield f"{running['url']}lab/tree/{{}}?reset&token={token}"
        finally:
            server.terminate()


@pytest.fixture(scope="module")
def browser():
    with playwright.sync_playwright() as driver:
        yield driver.chromium.launch(executable_path=CHROMIUM)


@pytest.fixture
def open_notebook(lab, browser):
    page = browser.new_page()
    page.set_default_timeout(240_000)

    def open_notebook(name, height):
        page.set_viewport_size({"width": 1100, "height": height})
        page.goto(lab.format(name))
        page.get_by_text("| Idle").wait_for()
        return page

    yield open_notebook
    page.close()


def test_a_slider_changes_the_picture(open_notebook, home):
    explore = notebook_path("explore").read_bytes()
    (home / "explore.ipynb").write_bytes(explore.replace(b"max_images = None", b"max_images = 84"))
    page = open_notebook("explore.ipynb", height=9000)
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    page.get_by_text("Saved in results").wait_for()
    cells = page.locator(".jp-Cell:has(.widget-hbox)")
    playwright.expect(cells).to_have_count(5, timeout=60_000)
    for index, cell in enumerate(cells.all()):
        picture = cell.locator(".jp-RenderedImage img").last
        before, source = picture.screenshot(), picture.get_attribute("src")
        if index % 2:
            cell.locator(".noUi-handle").first.press("ArrowRight")
        else:
            box = cell.locator(".widget-readout").first
            box.fill("20" if index == 2 else "3")
            box.press("Enter")
        playwright.expect(picture).not_to_have_attribute("src", source, timeout=60_000)
        assert picture.screenshot() != before
    page.screenshot(path=home / "explore.png")  # to look at, under pytest's --basetemp

    # The pictures are ordinary outputs, which need no kernel when the file is opened again.
    shown = picture.get_attribute("src").partition(",")[2]
    page.evaluate("jupyterapp.commands.execute('docmanager:save')")
    page.evaluate("jupyterapp.commands.execute('notebook:shutdown-kernel')")
    page.reload()
    playwright.expect(page.locator(".jp-RenderedImage img")).to_have_count(8, timeout=60_000)
    assert shown[:2000] in (home / "explore.ipynb").read_text(encoding="utf-8")
    page.screenshot(path=home / "reopened.png")
    lost = page.get_by_text("model not found").first  # which advice stands in for
    lost.wait_for(state="attached")
    assert lost.evaluate("e => getComputedStyle(e).fontSize") == "0px"
    assert "Run the notebook" in lost.evaluate("e => getComputedStyle(e, '::after').content")


def test_restart_and_run_all_saves_after_a_rename_and_a_rerun(open_notebook, home):
    new = nbformat.v4
    sources = [
        "n_words = 20\nout = 'saved'",
        "import pandas as pd\nfrom bowlab.study import Study",
        "study = Study('own_experiment', globals())",
        "study.finish(pd.DataFrame({'words': [n_words]}))",
    ]
    cells = [new.new_markdown_cell("# Is mine better?"), *map(new.new_code_cell, sources)]
    metadata = nbformat.read(notebook_path("tour"), 4).metadata
    nbformat.write(new.new_notebook(cells=cells, metadata=metadata), home / "old.ipynb")
    page = open_notebook("old.ipynb", height=900)

    page.evaluate("jupyterapp.shell.currentWidget.context.rename('new.ipynb')")
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    page.get_by_text("Not saved, because this notebook was renamed").wait_for()
    edit = "jupyterapp.shell.currentWidget.model.cells.get(1).sharedModel.setSource"
    page.evaluate(f"{edit}({sources[0].replace('20', '50')!r})")
    page.evaluate("jupyterapp.commands.execute('notebook:run-all-cells')")
    page.get_by_text("the cell that begins `n_words = 50` ran twice").wait_for()
    page.screenshot(path=home / "not saved.png")
    assert not (home / "saved").exists()

    page.evaluate("void jupyterapp.commands.execute('notebook:restart-run-all')")
    page.locator(".jp-Dialog-button.jp-mod-accept").click()
    page.get_by_text("Saved in saved").wait_for()
    record = run_record(home / "saved/new")
    assert (record["question"], record["parameters"]) == ("Is mine better?", {"n_words": 50})
