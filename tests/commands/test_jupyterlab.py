import os
import secrets
import shutil
import subprocess
import sys
import time

import pytest
from helpers import notebook_path
from jupyter_server.serverapp import list_running_servers

playwright = pytest.importorskip("playwright.sync_api")
BROWSERS = [os.environ.get("BOWLAB_CHROMIUM", "chromium"), "chromium-browser", "google-chrome"]
CHROMIUM = next(filter(None, map(shutil.which, BROWSERS)), None)


@pytest.fixture
def lab(tmp_path):
    """The address of explore in a JupyterLab of its own."""
    smaller = (
        notebook_path("explore").read_bytes().replace(b"max_images = None", b"max_images = 84")
    )
    (tmp_path / "explore.ipynb").write_bytes(smaller)
    homes = {f"JUPYTER_{kind}_DIR": str(tmp_path / kind) for kind in ("CONFIG", "DATA", "RUNTIME")}
    token = secrets.token_hex()
    options = ["--no-browser", "--allow-root", "--ip=127.0.0.1", "--expose-app-in-browser"]
    options += ["--LabApp.news_url=", "--LabApp.extension_manager=readonly"]
    options += ["--LabApp.check_for_updates_class=jupyterlab.NeverCheckForUpdate"]
    environment = os.environ | homes | {"JUPYTER_TOKEN": token}
    command = [sys.executable, "-m", "jupyterlab", *options]
    with subprocess.Popen(command, cwd=tmp_path, env=environment) as server:
        try:
            while not list((tmp_path / "RUNTIME").glob("jpserver-*-open.html")):
                assert server.poll() is None
                time.sleep(0.1)
            (running,) = list_running_servers(str(tmp_path / "RUNTIME"))
            yield f"{running['url']}lab/tree/explore.ipynb?token={token}"
        finally:
            server.terminate()


@pytest.mark.skipif(not CHROMIUM, reason="needs Chromium on PATH, or in BOWLAB_CHROMIUM")
def test_a_slider_changes_the_picture(lab, tmp_path):
    with playwright.sync_playwright() as driver:
        browser = driver.chromium.launch(executable_path=CHROMIUM)
        page = browser.new_page(viewport={"width": 1100, "height": 9000})
        page.set_default_timeout(240_000)
        page.goto(lab)
        page.get_by_text("| Idle").wait_for()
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
        page.screenshot(path=tmp_path / "explore.png")  # to look at, under pytest's --basetemp

        # The pictures are ordinary outputs, which need no kernel when the file is opened again.
        shown = picture.get_attribute("src").partition(",")[2]
        page.evaluate("jupyterapp.commands.execute('docmanager:save')")
        page.evaluate("jupyterapp.commands.execute('notebook:shutdown-kernel')")
        page.reload()
        playwright.expect(page.locator(".jp-RenderedImage img")).to_have_count(8, timeout=60_000)
        assert shown[:2000] in (tmp_path / "explore.ipynb").read_text(encoding="utf-8")
        page.screenshot(path=tmp_path / "reopened.png")
