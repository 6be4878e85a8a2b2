"""`bowlab report`: one page, and figures and tables for a paper, from saved results."""

from argparse import Namespace

from bowlab.study import Look, Report, Study


def main(options: Namespace) -> int:
    look = Look(
        width=options.width,
        font_size=options.font_size,
        greyscale=options.greyscale,
        names=dict(options.name),
    )
    report = Report(options.results, look)
    study = Study("report", results=options.results, out=options.out, **vars(look))
    study.finish(report.claims, files=report.files)
    print(f"Open {options.out / 'report' / 'index.html'}")
    return 0
