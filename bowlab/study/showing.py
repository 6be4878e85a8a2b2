"""Figures, tables and captions in a notebook's output."""

import base64
import sys
from html import escape

import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import display
from matplotlib.figure import Figure

from bowlab.core.shipped import DATA, FIGURES
from bowlab.study.saved import read_run
from bowlab.study.style import Look, figure_files, pixels_across
from bowlab.study.typesetting import as_shown, readable_verdicts, to_html, verdicts_caption


def show(thing: Figure | pd.DataFrame, caption: str = "") -> None:
    """A figure or a table with its caption, as `Study` shows them, but not kept."""
    if isinstance(thing, Figure):
        (png,) = figure_files("", thing, Look(), ["png"], dpi=130).values()
        show_picture(png, caption, thing)
    else:
        _emit(
            {"text/html": to_html(thing), "text/plain": thing.map(as_shown).to_string(index=False)}
        )
        _show_caption(caption)


def show_picture(png: bytes, caption: str, figure: Figure | None = None) -> None:
    if figure and (pyplot := sys.modules.get("matplotlib.pyplot")):
        pyplot.close(figure)  # or Jupyter would show it a second time
    inches = figure.get_figwidth() if figure else pixels_across(png) / 200
    if get_ipython():
        forms = {"image/png": base64.b64encode(png).decode(), "text/plain": "[figure]"}
        display(forms, raw=True, metadata={"image/png": {"width": round(110 * inches)}})
        _show_caption(caption)


def _show_caption(caption: str) -> None:
    html = f'<p class="tex2jax_ignore mathjax_ignore"><i>{escape(caption)}</i></p>'
    if caption:
        _emit({"text/html": html, "text/plain": caption})


def _emit(forms: dict[str, str]) -> None:
    if get_ipython():
        display(forms, raw=True)
    else:
        print(forms["text/plain"])


def show_published(name: str, *figures: str) -> None:
    """Our full run of one of our notebooks: these figures, or its first, and its verdicts."""
    if not (DATA / "results" / name).is_dir():
        print(f"bowlab comes with no full run of {name}.")
        return
    run = read_run(DATA / "results" / name)
    saved = [key.removeprefix("figures/") for key in run.record["captions"] if "figures/" in key]
    for figure in figures or saved[:1]:
        caption = run.record["captions"][f"figures/{figure}"]
        show_picture((FIGURES / f"{figure}.png").read_bytes(), f"Our full run. {caption}")
    verdicts = run.table("verdicts")
    for claim, rows in verdicts.groupby("claim", sort=False):
        tally = ", ".join(f"{n} {verdict}" for verdict, n in rows.verdict.value_counts().items())
        print(f"{claim}: {tally if len(rows) > 1 else rows.verdict.iloc[0]}")
    show(readable_verdicts(verdicts), f"Our full run. {verdicts_caption(verdicts)}")
