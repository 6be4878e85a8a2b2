"""Figures, tables, captions and controls in a notebook's output."""

import base64
import sys
from collections.abc import Callable, Sequence
from html import escape

import matplotlib as mpl
import pandas as pd
from IPython.core.getipython import get_ipython
from IPython.display import DisplayHandle, display
from matplotlib.figure import Figure

from bowlab.core.shipped import FIGURES, RESULTS
from bowlab.reading.dataset import Dataset
from bowlab.study.pictures import examples
from bowlab.study.saved import read_run
from bowlab.study.style import STYLE, Look, figure_files, pixels_across
from bowlab.study.typesetting import as_shown, readable_verdicts, to_html, verdicts_caption

# A slider lives in its kernel. Once that is gone, JupyterLab writes "model not found" in its place,
# and a notebook has no way to leave it out of the saved file. This style says what to do instead.
_LOST_SLIDER = (
    ".jp-OutputArea:has(.bowlab-sliders) .jp-OutputArea-output.jupyter-widgets:not(:has(*))"
)
_LOST_SLIDER_STYLE = f"""<span class="bowlab-sliders"></span><style>
{_LOST_SLIDER} {{ font-size: 0 }}
{_LOST_SLIDER}::after {{
  content: "Run the notebook to get this picture's sliders."; font-size: var(--jp-ui-font-size1)
}}</style>"""


def show(thing: Figure | pd.DataFrame | Dataset, caption: str = "") -> None:
    """Show something in a notebook as `Study` would, but without keeping it.

    Parameters
    ----------
    thing : matplotlib Figure, DataFrame or Dataset
        Of a dataset, a few images are shown, by default above its name and size.
    caption : str, optional
        The text below it.
    """
    if isinstance(thing, Dataset):
        show(examples(thing), caption or str(thing))
    elif isinstance(thing, Figure):
        (png,) = figure_files("", thing, Look(), ["png"], dpi=130).values()
        show_picture(png, caption, thing)
    else:
        _emit(to_html(thing), thing.map(as_shown).to_string(index=False))
        _show_caption(caption)


def show_picture(png: bytes, caption: str, figure: Figure | None = None) -> None:
    """Show a PNG with its caption in a notebook, at the size of the `figure` that it is from."""
    if figure and (pyplot := sys.modules.get("matplotlib.pyplot")):
        pyplot.close(figure)  # or Jupyter would show it a second time
    inches = figure.get_figwidth() if figure else pixels_across(png) / 200
    if get_ipython():
        display(_as_output(png), raw=True, metadata={"image/png": {"width": round(110 * inches)}})
        _show_caption(caption)


def _as_output(png: bytes) -> dict[str, str]:
    return {"image/png": base64.b64encode(png).decode(), "text/plain": "[figure]"}


def _show_caption(caption: str) -> None:
    if caption:
        _emit(f'<p class="tex2jax_ignore mathjax_ignore"><i>{escape(caption)}</i></p>', caption)


def _emit(html: str, text: str) -> None:
    """Show HTML in a notebook, or print the plain text anywhere else."""
    if get_ipython():
        display({"text/html": html, "text/plain": text}, raw=True)
    else:
        print(text)


def show_published(name: str, *figures: str) -> None:
    """Show the figures and verdicts of the full run that ships with bowlab.

    Parameters
    ----------
    name : str
        One of our notebooks, such as "cross_dataset".
    *figures : str
        The names of the figures to show. By default, the run's first is shown.
    """
    if not (RESULTS / name).is_dir():
        print(f"bowlab comes with no full run of {name}.")
        return
    run = read_run(RESULTS / name)
    saved = [key.removeprefix("figures/") for key in run.record["captions"] if "figures/" in key]
    for figure in figures or saved[:1]:
        caption = run.record["captions"][f"figures/{figure}"]
        show_picture((FIGURES / f"{figure}.png").read_bytes(), f"Our full run. {caption}")
    verdicts = run.table("verdicts")
    for claim, rows in verdicts.groupby("claim", sort=False):
        counts = rows.verdict.value_counts()
        tally = ", ".join(f"{count} {verdict}" for verdict, count in counts.items())
        print(f"{claim}: {tally if len(rows) > 1 else rows.verdict.iloc[0]}")
    show(readable_verdicts(verdicts), f"Our full run. {verdicts_caption(verdicts)}")


def interact(draw: Callable[..., Figure], **choices: Sequence[object]) -> None:
    """Show a figure with controls that draw it again.

    The picture is an ordinary output, so it is saved with the notebook, and a batch run shows it.

    Parameters
    ----------
    draw : callable
        Takes one keyword for each of `choices`, and returns a matplotlib Figure.
    **choices : range or list
        The values of each keyword. A range gets a slider, and a list gets a menu.
    """
    import ipywidgets

    controls = {}
    for name, values in choices.items():
        if isinstance(values, range):  # its number can be typed, too
            ends = {"value": values[0], "min": min(values), "max": max(values)}
            controls[name] = ipywidgets.IntSlider(**ends, step=abs(values.step))
            controls[name].continuous_update = False
        else:
            controls[name] = ipywidgets.Dropdown(options=list(values))
        controls[name].description = name

    def picture() -> dict[str, str]:
        """The figure for the controls' present values, as a notebook's output."""
        with mpl.rc_context(STYLE):
            figure = draw(**{name: control.value for name, control in controls.items()})
        (png,) = figure_files("", figure, Look(), ["png"], dpi=110).values()
        return _as_output(png)

    first, place = picture(), DisplayHandle()
    for control in controls.values():
        control.observe(lambda _: place.update(picture(), raw=True), "value")
    advice = {"text/plain": f"Run this in JupyterLab to choose the {', '.join(choices)}."}
    request = getattr(get_ipython(), "parent_header", {})
    if request.get("content", {}).get("allow_stdin", True):
        row = ipywidgets.HBox(list(controls.values()))
        display(row._repr_mimebundle_() | advice, raw=True)
        display({"text/html": _LOST_SLIDER_STYLE, "text/plain": ""}, raw=True)
    else:  # nobody can move a slider in a batch run
        display(advice, raw=True)
    place.display(first, raw=True)
