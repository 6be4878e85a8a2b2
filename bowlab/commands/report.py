"""`bowlab report`: one page, and figures and tables for a paper, from saved results."""

from argparse import Namespace
from dataclasses import fields
from typing import Any

from bowlab.study import Look, Report, Study


def main(options: Namespace) -> int:
    settings: dict[str, Any] = {
        field.name: getattr(options, field.name, None) for field in fields(Look)
    }
    settings["names"] = dict(options.name)
    report = Report(options.results, Look(**settings))
    study = Study("report", results=options.results, out=options.out, **settings)
    study.finish(report.claims, files=report.files)
    print(f"Open {study.folder / 'index.html'}")
    return 0
