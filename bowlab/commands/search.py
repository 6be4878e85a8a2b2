"""`bowlab search`: a CSV row for each hit of each query."""

import csv
import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

from bowlab.core.errors import InputError
from bowlab.core.files import put_in_place, scratch_beside
from bowlab.core.text import for_spreadsheet
from bowlab.models.index import Index
from bowlab.reading.unlabelled import images_in, readable
from bowlab.study.inputs import named_descriptor

MAX_PICTURES = 1100  # on a sheet: a hundred queries with ten hits each


def main(options: Namespace) -> int:
    descriptor = options.descriptor and named_descriptor(options.descriptor)
    index = Index.load(options.index, descriptor=descriptor)
    queries = readable(images_in(options.images), options.skip_unreadable)
    columns = 1 + min(options.top, len(index.files))
    if options.sheet and options.sheet.suffix not in (".png", ".pdf", ".svg"):
        raise InputError(f"--sheet must end in .png, .pdf or .svg, unlike {options.sheet}.")
    if options.sheet and len(queries) * columns > MAX_PICTURES:
        raise InputError(f"A sheet holds {MAX_PICTURES:,} pictures. Lower --top, or ask less.")
    hits = index.search(queries, options.top)
    if options.sheet:
        _write_sheet(options.sheet, index, queries, hits, columns)
    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(hits.columns)
    for query, rank, file, score in hits.itertuples(index=False):
        writer.writerow([*map(for_spreadsheet, [str(queries[query]), rank, file]), f"{score:z.6f}"])
    return 0


def _write_sheet(
    path: Path, index: Index, queries: list[Path], hits: pd.DataFrame, columns: int
) -> None:
    from bowlab.study import pictures, save_figure  # matplotlib is slow to load

    images, titles = [], []
    for query, (_, own) in zip(queries, hits.groupby("query"), strict=True):
        images += [query, *map(index.path, own.file)]
        titles += [f"{query.name}\nquery", *map("{}\n{:z.2f}".format, own.file, own.score)]
    with scratch_beside(path) as scratch:
        save_figure(pictures.contact_sheet(images, titles, columns), scratch / path.name)
        put_in_place(scratch / path.name, path)  # a picture of that name moves aside
