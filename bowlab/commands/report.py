"""`bowlab report`: one page, and figures and tables for a paper, from saved results."""

from argparse import Namespace

from bowlab.study import Look, Report


def main(options: Namespace) -> int:
    look = Look(
        width=options.width,
        height=options.height,
        font=options.font,
        font_size=options.font_size,
        greyscale=options.greyscale,
        names=dict(options.name),
    )
    folder = Report(options.results, look, figures=dict(options.figure)).save(options.out)
    print(f"Open {folder / 'index.html'}")
    return 0
