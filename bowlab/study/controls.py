"""Controls that redraw a figure in JupyterLab, and leave a still picture everywhere else."""

import base64
from collections.abc import Callable, Sequence
from typing import Any

import matplotlib as mpl
from IPython.display import DisplayHandle, display
from matplotlib.figure import Figure

from bowlab.study.style import STYLE, Look, figure_files


def interact(draw: Callable[..., Figure], **choices: Sequence[Any]) -> None:
    """Show ``draw(name=value, ...)``, with a slider for each range of `choices`, or else a menu.

    The picture is an ordinary output, so it is saved with the notebook, and a batch run shows it.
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
        with mpl.rc_context(STYLE):
            figure = draw(**{name: control.value for name, control in controls.items()})
        (png,) = figure_files("", figure, Look(), ["png"], dpi=110).values()
        return {"image/png": base64.b64encode(png).decode(), "text/plain": "[figure]"}

    first, place = picture(), DisplayHandle()
    for control in controls.values():
        control.observe(lambda _: place.update(picture(), raw=True), "value")
    without_a_kernel = {"text/plain": f"Run this in JupyterLab to choose the {', '.join(choices)}."}
    display(
        ipywidgets.HBox(list(controls.values()))._repr_mimebundle_() | without_a_kernel, raw=True
    )
    place.display(first, raw=True)
