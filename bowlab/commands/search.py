"""`bowlab search`: a CSV row for each hit of each query."""

import csv
import sys
from argparse import Namespace
from pathlib import Path

import pandas as pd

from bowlab.commands.sheet import Tile, check_sheet, write_sheet
from bowlab.core.text import for_spreadsheet
from bowlab.models.index import Index
from bowlab.reading.unlabelled import images_in, readable
from bowlab.study.inputs import named_descriptor

_HEADING = (
    "Each query is on the left, and its hits follow by rank. A score is a likeness, which is 1 for "
    "the same picture and near 0 for an unrelated one. "
)
_OF_MATCHES = (
    "A match shows the same scene or object: its keypoints agree with the query's in the outlined "
    "region. The other hits only look alike."
)
_OF_OLD_INDEX = "This index holds no keypoints, so no hit was verified. Index its folder again."


def main(options: Namespace) -> int:
    """Print each query's hits as CSV, draw any contact sheet, and return the exit code."""
    descriptor = options.descriptor and named_descriptor(options.descriptor)
    index = Index.load(options.index, descriptor=descriptor)
    queries = readable(images_in(options.images, options.skip_unreadable), options.skip_unreadable)
    if options.sheet:
        n_pictures = len(queries) * (1 + min(options.top, len(index.files)))
        check_sheet(options.sheet, n_pictures, "Lower --top, or give fewer queries.")
    hits = index.search(queries, options.top)
    if options.sheet:
        rows = [_tiles(index, path, hits[hits["query"] == n]) for n, path in enumerate(queries)]
        explanation = _OF_OLD_INDEX if hits.match.isna().any() else _OF_MATCHES
        write_sheet(options.sheet, _HEADING + explanation, rows)

    writer = csv.writer(sys.stdout, lineterminator="\n")
    writer.writerow(hits.columns)
    for query, rank, file, score, is_match in hits.itertuples(index=False):
        match = "" if pd.isna(is_match) else str(is_match).lower()
        query_name = for_spreadsheet(str(queries[query]))
        writer.writerow([query_name, rank, for_spreadsheet(file), f"{score:z.6f}", match])
    return 0


def _tiles(index: Index, query: Path, hits: pd.DataFrame) -> list[Tile]:
    """One row of the contact sheet: the query and then its hits, with matched regions outlined."""
    tiles, in_query = [], None
    for _, rank, file, score, is_match in hits.fillna({"match": False}).itertuples(index=False):
        outlines = index.outlines(query, file) if is_match else None
        if outlines and in_query is None:
            in_query = outlines[0]
        remark = f"{rank}.  score {score:z.2f}{', match' if is_match else ''}"
        tiles.append(Tile(index.path(file), file, remark, is_match, outlines and outlines[1]))

    n_matches = hits.match.sum()
    found = {0: "no match", 1: "1 match"}.get(n_matches, f"{n_matches} matches")
    remark = "query" if hits.match.isna().any() else f"query: {found}"
    return [Tile(query, query.name, remark, n_matches > 0, in_query), *tiles]
