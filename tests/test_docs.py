"""The manual's examples run, and its reference is complete."""

import importlib
import re
import runpy
import shlex
import shutil

import pandas as pd
import pytest
from helpers import ROOT

import bowlab
import bowlab.study

PAGES = [*sorted(ROOT.glob("*.md")), ROOT / "data/README.md", *sorted(ROOT.glob("docs/*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


def anchor(heading):
    return re.sub(r"[^\w-]", "", heading.lower().replace(" ", "-"))


@pytest.fixture
def photos(textures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for row, path in enumerate(textures.paths[:120:2]):
        folder = tmp_path / ("photos/" + path.parent.name if row % 5 else "new-photos")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{row}.png")
        if row % 5 == 0:
            (tmp_path / "labelled-photos" / path.parent.name).mkdir(parents=True, exist_ok=True)
            shutil.copy(path, tmp_path / "labelled-photos" / path.parent.name)


def test_your_images(photos, tmp_path, cli):
    printed = {}
    for line in "".join(blocks("docs/your-images.md", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        code, printed[arguments[0]], said = cli(*arguments)
        assert (program, code) == ("bowlab", 0), said
    assert len(printed["predict"].splitlines()) == 1 + 12
    assert "12 images: accuracy" in printed["evaluate"]
    assert (tmp_path / "results/explore/explore.html").exists()
    for code in blocks("docs/your-images.md", "python"):
        exec(code, {})
    assert (tmp_path / "small.bowlab").exists()


def test_search(photos, tmp_path, cli):
    index, search, duplicates = (
        shlex.split(line)[1:] for line in blocks("docs/search.md", "sh")[0].splitlines()
    )
    assert cli(*index)[0] == 0 and cli(*duplicates)[:2] == (0, "group,file\n")
    assert len(cli(*search)[1].splitlines()) == 1 + 12 * 5 and (tmp_path / "hits.png").exists()
    exec("".join(blocks("docs/search.md", "python")), made := {})
    assert made["best"] == 1 and made["overlap"].disagreement < 0.01
    assert made["hits"].score[::3].tolist() == pytest.approx([1, 1], abs=1e-5)


def test_the_sweep_and_its_report(tmp_path, monkeypatch, cli):
    monkeypatch.chdir(tmp_path)
    init, report = (shlex.split(line)[1:] for line in blocks("docs/batch.md", "sh"))
    assert cli(*init)[0] == 0
    (sweep,) = blocks("docs/batch.md", "python")
    smaller = sweep.replace("(10, 40, 160)", "(10, 160)")
    exec(smaller.replace("[30],", '[30], "n_dictionaries": 2, "n_runs": 2,'), made := {})
    accuracy = made["table"].groupby("n_words").accuracy.mean()
    assert accuracy[10] < accuracy[160]
    assert (tmp_path / "sweep.pdf").exists()
    assert cli(*report)[0] == 0
    assert "words from Objects" in (
        tmp_path / "results/report/figures/cross_dataset.svg"
    ).read_text("utf-8")


def test_adding_your_own_parts(tmp_path, monkeypatch, capsys):
    monkeypatch.chdir(tmp_path)
    exec("".join(blocks("docs/code.md", "python")), {})
    assert capsys.readouterr().out.endswith("\nsupported\n")
    assert {"mine.bowlab", "gain.pdf", "accuracy.tex"} <= {path.name for path in tmp_path.iterdir()}


@pytest.mark.parametrize("folder", sorted(ROOT.glob("data/results/[a-z]*/")), ids=lambda f: f.name)
def test_the_published_verdicts_follow_from_the_published_rows(folder):
    experiment = importlib.import_module(f"bowlab.experiments.{folder.name}")
    judged = experiment.verdicts(pd.read_csv(folder / "results.csv"))
    saved = pd.read_csv(folder / "verdicts.csv")
    assert judged.verdict.tolist() == saved.verdict.tolist()
    assert judged.low.tolist() == pytest.approx(saved.low.tolist(), rel=1e-6, abs=1e-9)


def test_the_results_page_holds_the_published_run(monkeypatch):
    # Only the tables are compared, and drawing takes the time.
    monkeypatch.setattr("bowlab.study.report.styled", lambda draw: lambda *_: None)
    monkeypatch.setattr("bowlab.study.report.figure_files", lambda *_: {"a.png": bytes(20)})
    publish = runpy.run_path(str(ROOT / "docs/publish.py"))
    page = publish["PAGE"].read_text(encoding="utf-8")
    assert publish["with_tables"](page, bowlab.study.Report(look=publish["LOOK"]).files) == page


def test_each_quoted_estimate_is_in_a_table_of_its_own_question():
    sections = (ROOT / "docs/results.md").read_text(encoding="utf-8").split("\n## ")[1:]
    tables = {
        anchor(heading): re.findall(r"(?m)^\|.*", body)
        for heading, _, body in (section.partition("\n") for section in sections)
    }
    estimate = r"[+−]?[\d.]+ (?:\([+−]?[\d.]+ to [+−]?[\d.]+\)|± \d+\.\d+)"
    for lines, text in zip(tables.values(), sections, strict=True):
        own = "".join(lines)
        assert [e for e in re.findall(estimate, " ".join(text.split())) if e not in own] == []


def test_each_finding_has_one_number_and_it_is_the_shipped_one():
    def estimate(notebook, dataset, claim):
        verdicts = pd.read_csv(ROOT / "data/results" / notebook / "verdicts.csv")
        rows = verdicts[verdicts.dataset.str.startswith(dataset)]
        return rows[rows.quantity.str.contains(claim)].estimate.iloc[0]

    recipes = pd.read_csv(ROOT / "data/results/encodings/results.csv")
    best = recipes.query("family == 'chosen' and dataset == source == 'caltech101'")
    expected = [
        estimate("ensemble_fusion", "caltech101", "micro F1: Random, mean − Single"),
        estimate("cross_dataset", "caltech101", "own − scenes15"),
        estimate("dictionary_transfer", "caltech101", "own − neu-steel"),
        estimate("instance_search", "ukbench1000", "own − neu-steel, 1,024"),
        100 * best.mean_class_accuracy.mean(),
        estimate("learnt_descriptors", "caltech101", "accuracy, own − foreign: layer 12, random"),
    ]
    findings = (ROOT / "README.md").read_text(encoding="utf-8").split("\n- **")[1:]
    for text, value in zip(findings, expected, strict=True):
        (number,) = re.findall(r"([\d.]+)(?:%|\s+points)", text.partition("\n\n")[0])
        assert number == f"{value:.{len(number.partition('.')[2])}f}"


def test_the_readmes_python(capsys, monkeypatch, tmp_path):
    monkeypatch.chdir(tmp_path)
    recompute, classify = blocks("README.md", "python")
    exec(recompute, {})
    assert re.search(r"caltech101 +30 +scenes15 +1\.6 ", capsys.readouterr().out)
    exec(classify, {})
    assert 0.5 < float(capsys.readouterr().out) <= 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    for link in re.findall(r"\]\((?!http)([^)]+)", page.read_text(encoding="utf-8")):
        file, _, place = link.partition("#")
        target = page.parent / file if file else page
        assert target.exists(), link
        if place:
            headings = re.findall(r"(?m)^#+ (.*)", target.read_text(encoding="utf-8"))
            assert place in map(anchor, headings), link


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    study = bowlab.study
    names = (path.stem for path in (ROOT / "bowlab/experiments").glob("[a-z]*.py"))
    modules = [importlib.import_module(f"bowlab.experiments.{name}") for name in names]
    modules += [bowlab, study, study.pictures]
    for module in modules:
        for name in module.__all__:
            assert getattr(module, name)
            assert re.search(rf"`{name}\b", reference), name


def test_the_map_of_the_code_names_every_algorithm_and_only_real_files():
    named = set(re.findall(r"`([\w/]+\.py)`", (ROOT / "docs/code.md").read_text(encoding="utf-8")))
    assert {path.name for path in (ROOT / "bowlab/algorithms").rglob("[a-z]*.py")} <= named
    for name in named - {"mine.py"}:
        assert any((ROOT / "bowlab").rglob(name)) or (ROOT / name).exists(), name
