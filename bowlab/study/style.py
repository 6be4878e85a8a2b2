"""How every figure looks."""

from typing import Any

from cycler import cycler

COLOURS = ["#1f5fa8", "#c8372d", "#2a8a57", "#8355a8", "#c88a12"]
BLUE, RED, INK, GREY = COLOURS[0], COLOURS[1], "#222222", "#8c8c8c"
WIDTH = 7.0  # inches: the text width of a two-column page
STYLE: dict[Any, Any] = {
    "font.size": 8.5,
    "axes.titlesize": 9,
    "axes.spines.top": False,
    "axes.spines.right": False,
    "axes.prop_cycle": cycler(color=COLOURS),
    "legend.frameon": False,
    "lines.linewidth": 1.1,
    "lines.markersize": 4.5,
    "errorbar.capsize": 2,
    "figure.dpi": 130,
    "savefig.dpi": 200,
    "pdf.fonttype": 42,  # conferences reject the default, Type 3
    "svg.hashsalt": "bowlab",  # the same figure gives the same file
    "text.parse_math": False,  # a $ in a class name is a $
}
