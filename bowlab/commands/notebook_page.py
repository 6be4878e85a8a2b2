"""An executed notebook, free of this machine's paths, and a page of it that needs no network."""

from __future__ import annotations

import logging
import re
from collections.abc import Collection
from functools import cache
from pathlib import Path
from typing import TYPE_CHECKING
from urllib.parse import quote, unquote

from bowlab.core.shipped import shipped_notebooks, short_name

if TYPE_CHECKING:  # they are slow to import, so that waits until a kernel is starting
    from nbconvert import HTMLExporter
    from nbformat import NotebookNode

PROGRESS = re.compile(r"^.*(\| [\d:]+ spent, |: \d+ of \d+ done).*\n?", re.MULTILINE)
_SCROLLING = "<style>.jp-InputArea-editor { overflow-x: auto !important }</style></head>"
_GLOSSARY_HEADING = "## Glossary"
_GLOSSARY_LINK = re.compile(r"(?<=[(\"])(\d+_)?tour\.ipynb#Glossary")
_NOTEBOOK_LINK = re.compile(
    r'<a href="(?P<file>[^"/:#]+\.ipynb)(?P<place>#[^"]*)?"[^>]*>(?P<text>.*?)</a>', re.DOTALL
)


@cache
def exporter() -> HTMLExporter:
    """Return the exporter with its templates compiled, which can be done while a notebook runs."""
    from nbconvert import HTMLExporter
    from nbformat.v4 import new_code_cell, new_markdown_cell, new_notebook

    logging.getLogger("traitlets").setLevel(logging.ERROR)
    ready = HTMLExporter()
    ready.from_notebook_node(new_notebook(cells=[new_markdown_cell("a"), new_code_cell("a")]))
    return ready


def write_record(
    notebook: NotebookNode, source: Path, executed: Path, neighbours: Collection[str] = ()
) -> None:
    """Write an executed notebook, and its page beside it.

    Parameters
    ----------
    notebook : NotebookNode
        The notebook with its outputs. It is changed in place.
    source : Path
        The file that was run.
    executed : Path
        The file to write.
    neighbours : collection of str
        The notebooks that have a page beside this one. A link to any other becomes plain text.
    """
    import nbformat

    notebook.metadata.papermill.update(input_path=source.name, output_path=executed.name)
    _drop_passing_outputs(notebook)
    nbformat.write(notebook, executed)

    _add_glossary(notebook)
    page, _ = exporter().from_notebook_node(notebook, {"metadata": {"name": executed.stem}})
    # The template's scripts fetch MathJax, widgets and diagrams, none of which is used.
    page = re.sub(r"<script\b.*?</script>", "", page, flags=re.DOTALL)
    page = _NOTEBOOK_LINK.sub(lambda link: _link_to_page(link, neighbours), page)
    executed.with_suffix(".html").write_text(page.replace("</head>", _SCROLLING, 1), "utf-8")


def _drop_passing_outputs(notebook: NotebookNode) -> None:
    """Remove the progress lines from the outputs, and the widgets, which need a live kernel."""
    notebook.metadata.pop("widgets", None)
    for cell in notebook.cells:
        if not cell.get("outputs"):
            continue
        for output in cell.outputs:
            output.get("data", {}).pop("application/vnd.jupyter.widget-view+json", None)
            if output.get("name") == "stderr":
                output.text = PROGRESS.sub("", output.text)
        cell.outputs = [one for one in cell.outputs if "text" not in one or one.text.strip()]


def _add_glossary(notebook: NotebookNode) -> None:
    """A page that refers to the tour's glossary ends with a copy, so that it can be read alone."""
    import nbformat

    texts = [cell for cell in notebook.cells if cell.cell_type == "markdown"]
    linking = [cell for cell in texts if _GLOSSARY_LINK.search(cell.source)]
    for cell in linking:
        cell.source = _GLOSSARY_LINK.sub("#Glossary", cell.source)
    if linking and not any(_GLOSSARY_HEADING in cell.source for cell in texts):
        tour = nbformat.read(shipped_notebooks()["tour"], as_version=4)
        glossary = next(cell.source for cell in tour.cells if _GLOSSARY_HEADING in cell.source)
        copy = nbformat.v4.new_markdown_cell(glossary[glossary.index(_GLOSSARY_HEADING) :])
        notebook.cells.append(copy)


def _link_to_page(link: re.Match[str], neighbours: Collection[str]) -> str:
    """Point a link to another notebook at its HTML page, or reduce the link to its text.

    `neighbours` are the notebooks that have a page, each in a result folder beside this one.
    """
    name = short_name(Path(unquote(link["file"])))
    if name not in neighbours:
        return link["text"]
    address = quote(f"../{name}/{name}.html") + (link["place"] or "")
    return f'<a href="{address}">{link["text"]}</a>'
