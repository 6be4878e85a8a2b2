"""Sliders that redraw a figure in JupyterLab, and leave a still picture everywhere else."""

import base64
import io
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
from IPython.display import display
from matplotlib.figure import Figure

from bowlab.study.style import STYLE


def interact(draw: Callable[..., Figure], **choices: Sequence[Any]) -> None:
    """Show ``draw(name=value, ...)``, with a slider over each name's `choices`.

    The first picture is also stored in the notebook, so that a batch run and its HTML show it.
    """
    import ipywidgets

    sliders = {
        name: ipywidgets.SelectionSlider(
            options=list(values), description=name, continuous_update=False
        )
        for name, values in choices.items()
    }
    picture = ipywidgets.Image(format="png", layout={"max_width": "770px"})

    def redraw(_change: Any = None) -> None:
        with mpl.rc_context(STYLE):
            figure = draw(**{name: slider.value for name, slider in sliders.items()})
            figure.savefig(buffer := io.BytesIO(), format="png", dpi=110)
        picture.value = buffer.getvalue()

    for slider in sliders.values():
        slider.observe(redraw, "value")
    redraw()
    box = ipywidgets.VBox([ipywidgets.HBox(list(sliders.values())), picture])
    # JupyterLab prefers the live view; what has no widgets falls back on the PNG.
    display(
        box._repr_mimebundle_() | {"image/png": base64.b64encode(picture.value).decode()}, raw=True
    )
