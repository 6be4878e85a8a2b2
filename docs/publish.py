"""Make a run the one that ships: `python docs/publish.py RESULTS`. `make published` does both.

It copies the run's tables into data/results, and pins this environment in constraints.txt. Then it
redraws docs/figures and the marked parts of docs/results.md, which is all it does without RESULTS.
"""

import re
import shutil
import sys
from importlib.metadata import distribution
from pathlib import Path

import yaml
from packaging.requirements import Requirement

from bowlab.study import Look, Report

ROOT = Path(__file__).parents[1]
PUBLISHED, PAGE, FIGURES = ROOT / "data/results", ROOT / "docs/results.md", ROOT / "docs/figures"
LOOK = Look(names={"scenes15": "15-Scenes", "caltech101": "Caltech-101"})


def copy_tables(results: Path) -> None:
    for module in (ROOT / "bowlab/experiments").glob("*.py"):
        if (run := results / module.stem).joinpath("verdicts.csv").exists():
            shutil.rmtree(PUBLISHED / run.name, ignore_errors=True)
            for path in [run / "run.json", *run.glob("*.csv"), *run.glob("data/*/*.csv")]:
                copy = PUBLISHED / path.relative_to(results)
                copy.parent.mkdir(parents=True, exist_ok=True)
                shutil.copy(path, copy)


def pin_versions() -> None:
    """Of bowlab's dependencies and theirs, and not of whatever else is installed."""
    pins, todo = {}, [distribution("bowlab")]
    while todo:
        for needed in map(Requirement, todo.pop().requires or []):
            if not needed.marker or needed.marker.evaluate({"extra": ""}):
                found = distribution(needed.name)
                if found.name.lower() not in pins:
                    pins[found.name.lower()] = found.version
                    todo.append(found)
    python = f"{sys.version_info.major}.{sys.version_info.minor}"
    lines = [f"# Our full run, on Python {python}: pip install -c constraints.txt ."]
    lines += [f"{name}=={version}" for name, version in sorted(pins.items())]
    (ROOT / "constraints.txt").write_text("\n".join(lines) + "\n")


def with_tables(page: str, files: dict[str, bytes]) -> str:
    """Refill each `<!-- tables/NAME.md -->` … `<!-- end -->`, and likewise `answers/NAME`."""
    answers = yaml.safe_load((PUBLISHED / "answers.yaml").read_bytes())
    files = files | {f"answers/{name}": f"{text}\n".encode() for name, text in answers.items()}
    marked = re.compile(r"(<!-- (\w+/\S+) -->\n).*?(<!-- end -->)", re.DOTALL)
    return marked.sub(lambda m: f"{m[1]}\n{files[m[2]].decode()}\n{m[3]}", page)


def redraw() -> None:
    files, page = Report(PUBLISHED, LOOK).files, PAGE.read_text(encoding="utf-8")
    PAGE.write_text(with_tables(page, files), encoding="utf-8")
    FIGURES.mkdir(exist_ok=True)
    for name in re.findall(r"\]\((figures/\w+\.png)\)", page):
        (FIGURES.parent / name).write_bytes(files[name])


if __name__ == "__main__":
    if sys.argv[1:]:
        copy_tables(Path(sys.argv[1]))
        pin_versions()
    redraw()
