"""The manual's examples run, and its reference is complete."""

import re
import shlex
import shutil

import pytest
from helpers import ROOT, bowlab_process

import bowlab
import bowlab.study

PAGES = [ROOT / "README.md", ROOT / "data/README.md", *sorted((ROOT / "docs").glob("*.md"))]


def blocks(page, language):
    text = (ROOT / page).read_text(encoding="utf-8")
    return re.findall(rf"^```{language}\n(.*?)^```", text, re.DOTALL | re.MULTILINE)


@pytest.fixture
def photos(textures, tmp_path, monkeypatch):
    monkeypatch.chdir(tmp_path)
    for row, path in enumerate(textures.paths[:120:2]):
        folder = tmp_path / ("photos/" + path.parent.name if row % 5 else "new-photos")
        folder.mkdir(parents=True, exist_ok=True)
        shutil.copy(path, folder / f"{row}.png")


def test_your_images(photos, tmp_path):
    printed = {}
    for line in "".join(blocks("docs/your-images.md", "sh")).splitlines():
        program, *arguments = shlex.split(line)
        done = bowlab_process(*arguments)
        assert (program, done.returncode) == ("bowlab", 0), done.stderr
        printed[arguments[0]] = done.stdout
    assert len(printed["predict"].splitlines()) == 1 + 12
    assert (tmp_path / "results/explore/explore.html").exists()
    for code in blocks("docs/your-images.md", "python"):
        exec(code, {})
    assert (tmp_path / "small.bowlab").exists()


def test_the_readmes_python(capsys):
    (code,) = blocks("README.md", "python")
    exec(code, {})
    assert 0.5 < float(capsys.readouterr().out) <= 1


@pytest.mark.parametrize("page", PAGES, ids=lambda page: str(page.relative_to(ROOT)))
def test_links_lead_somewhere(page):
    targets = re.findall(r"\]\((?!http)([^)#]+)", page.read_text(encoding="utf-8"))
    assert [target for target in targets if not (page.parent / target).exists()] == []


def test_the_reference_names_everything_public():
    reference = (ROOT / "docs/reference.md").read_text(encoding="utf-8")
    for module in (bowlab, bowlab.study, bowlab.study.pictures, bowlab.study.figures):
        for name in module.__all__:
            assert getattr(module, name)
            assert re.search(rf"`{name}\b", reference), name
