"""An executed notebook, free of this machine's paths, and a page of it that needs no network."""

import logging
import re
from functools import cache
from pathlib import Path
from typing import Any

from bowlab.core.shipped import short_name

PROGRESS = re.compile(r"^.*(\| [\d:]+ spent, |: \d+ of \d+ done).*\n?", re.MULTILINE)
_SCROLLING = "<style>.jp-InputArea-editor { overflow-x: auto !important }</style></head>"


@cache
def exporter() -> Any:
    """With its templates compiled, which can be done while a notebook runs."""
    from nbconvert import HTMLExporter
    from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

    logging.getLogger("traitlets").setLevel(logging.ERROR)
    ready = HTMLExporter()
    ready.from_notebook_node(new_notebook(cells=[new_markdown_cell("a"), new_code_cell("a")]))
    return ready


def write_record(notebook: Any, source: Path, executed: Path) -> None:
    import nbformat

    notebook.metadata.papermill.update(input_path=source.name, output_path=executed.name)
    notebook.metadata.pop("widgets", None)  # controls need a live kernel
    for cell in (cell for cell in notebook.cells if cell.get("outputs")):
        for output in cell.outputs:
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
            if output.get("name") == "stderr":
                output.text = PROGRESS.sub("", output.text)
        cell.outputs = [output for output in cell.outputs if output.get("text", "?").strip()]
    nbformat.write(notebook, executed)
    page, _ = exporter().from_notebook_node(notebook, {"metadata": {"name": executed.stem}})
    # The template's scripts fetch MathJax, widgets and diagrams, none of which is used.
    page = re.sub(r"<script\b.*?</script>", "", page, flags=re.DOTALL)
    page = re.sub(r'(?<=<a href=")[^"/:#]+\.ipynb(?=["#])', _page_of, page)
    executed.with_suffix(".html").write_text(page.replace("</head>", _SCROLLING, 1), "utf-8")


def _page_of(link: re.Match[str]) -> str:
    """Another notebook's page is in its own result folder, beside this one."""
    return "../{0}/{0}.html".format(short_name(Path(link[0])))
