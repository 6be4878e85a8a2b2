"""`bowlab report`: one page, and figures and tables for a paper, from saved results."""

from argparse import Namespace

from bowlab.study.report import Report
from bowlab.study.style import Look


class _ReportWithFlags(Report):
    """A report whose advice names the command's flag, and not Python's keyword."""

    _HOW_TO_PASS = "--figure {name} module:function"


def main(options: Namespace) -> int:
    """Run the command with its parsed `options`, and return its exit code."""
    look = Look(
        width=options.width,
        height=options.height,
        font=options.font,
        font_size=options.font_size,
        greyscale=options.greyscale,
        names=dict(options.name),
    )
    report = _ReportWithFlags(options.results, look, figures=dict(options.figure))
    folder = report.save(options.out)
    print(f"Open {folder / 'index.html'}")
    return 0
