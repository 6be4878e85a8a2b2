"""The first five notebooks can be read by someone who knows none of bowlab."""

import ast
import importlib
import re

import nbformat
import pytest
from helpers import ROOT, notebook_path

FIRST_FIVE = ["tour", "ensemble_fusion", "score_correlation", "cross_dataset", "class_count"]
ALL = sorted((ROOT / "notebooks").glob("*.ipynb"))
HOMES = {"bowlab", "experiment", "pictures", "study"}  # what stands before the dot of our names


def cells(path):
    return nbformat.read(path, 4).cells


def names_by_cell(name):
    """Each cell, with the functions, classes and methods of `Study` that it uses."""
    imported = set()
    for cell in cells(notebook_path(name)):
        used = set()
        for node in ast.walk(ast.parse(cell.source if cell.cell_type == "code" else "")):
            if isinstance(node, ast.ImportFrom) and node.module.startswith("bowlab"):
                imported |= {alias.asname or alias.name for alias in node.names} - HOMES
            elif isinstance(node, ast.Attribute) and getattr(node.value, "id", None) in HOMES:
                used.add(node.attr)
            elif isinstance(node, ast.Name) and node.id in imported:
                used.add(node.id)
        yield cell, used


@pytest.mark.parametrize("name", FIRST_FIVE)
def test_at_most_22_of_our_names_are_used_and_each_is_introduced_first(name):
    prose, all_used = "", set()
    for cell, used in names_by_cell(name):
        assert {one for one in used if f"`{one}`" not in prose} == set()
        prose += cell.source if cell.cell_type == "markdown" else ""
        all_used |= used
    assert {"Study", "finish"} < all_used and len(all_used) <= 22


@pytest.mark.parametrize("name", FIRST_FIVE[1:])
def test_the_claims_in_the_editable_cell_are_those_that_a_report_judges(name):
    (source,) = (c.source for c in cells(notebook_path(name)) if c.source.startswith("claims = "))
    stated = ast.literal_eval(ast.parse(source).body[0].value)
    assert stated == importlib.import_module(f"bowlab.experiments.{name}").CLAIMS
    assert "verdicts(results, claims)" in source


def test_the_paragraph_on_claims_stands_once():
    explaining = [p.name for p in ALL for c in cells(p) if re.search(r"is \*supported\*", c.source)]
    assert explaining == ["01_tour.ipynb"]


@pytest.mark.parametrize("path", [p for p in ALL if "report" not in p.name], ids=lambda p: p.stem)
def test_each_question_to_try_has_a_folded_answer(path):
    (source,) = (cell.source for cell in cells(path) if cell.source.startswith("## What to try"))
    *answered, rest = source.partition("To go further")[0].split("</details>")
    assert answered and not rest.strip()
    assert all("?" in part.partition("<details><summary>Answer</summary>")[0] for part in answered)


def test_the_tour_shows_a_picture_before_any_statistics():
    tour = cells(notebook_path("tour"))
    first = next(index for index, cell in enumerate(tour) if "imshow" in cell.source)
    assert not re.search(
        r"print\(|interval|F1|load_datasets", str([c.source for c in tour[: first + 1]])
    )
