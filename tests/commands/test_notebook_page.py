import nbformat
from bs4 import BeautifulSoup

from bowlab.commands.notebook_page import write_record


def page_of(text, folder, neighbours=()):
    notebook = nbformat.v4.new_notebook(cells=[nbformat.v4.new_markdown_cell(text)])
    notebook.metadata.papermill = {}
    write_record(notebook, folder / "02_a.ipynb", folder / "a.ipynb", neighbours)
    assert [cell.source for cell in nbformat.read(folder / "a.ipynb", 4).cells] == [text]
    return BeautifulSoup((folder / "a.html").read_bytes(), "html.parser")


def test_the_glossary_is_on_the_page_that_links_to_it(tmp_path):
    page = page_of("See the [terms](01_tour.ipynb#Glossary).", tmp_path)
    assert page.find("a", string="terms")["href"] == "#Glossary"
    assert "codebook" in page.find(id="Glossary").parent.text


def test_a_link_to_a_notebook_leads_to_its_page_or_is_no_link(tmp_path):
    links = "03_my%20own.ipynb#End", "never_run.ipynb", "https://example.org/01_tour.ipynb#Glossary"
    text = " ".join(f"[link {number}]({link})" for number, link in enumerate(links))
    page = page_of(text, tmp_path, neighbours=["my own"])
    assert [link["href"] for link in page("a")] == ["../my%20own/my%20own.html#End", links[2]]
    assert "link 1" in page.text and not page.find(id="Glossary")
