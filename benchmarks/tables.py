"""Matching a label table to its images takes time in proportion to their number.

It needs no dataset, and opens no image.
"""

import tempfile
import time
import timeit
from functools import partial
from pathlib import Path
from statistics import median

from bowlab.reading.finder import ImageFinder
from bowlab.reading.label_table import LabelTable
from bowlab.reading.layouts import FolderLabels, Record
from bowlab.reading.table_options import TableOptions
from bowlab.reading.table_rows import match_rows

SIZES = (3_000, 30_000)
# Each image's path, and how its row names it.
LAYOUTS = {
    "distinct names": ("images/{}.png", "{}"),
    "one name in many folders": ("case{}/image.png", "case{}/image.png"),
    "paths from another machine": ("case{}/image.png", "D:\\scans\\case{}\\image.png"),
}


def read_labels(table: Path, root: Path, images: list[Path]) -> dict[Path, Record]:
    options = TableOptions({})
    rows, _ = match_rows([table], ImageFinder(root, images), options, skip_unreadable=False)
    return LabelTable(rows, options, is_given=True).records(FolderLabels({}, doubt=""))


def seconds_to_match(n: int, path: str, cell: str, repeats: int) -> float:
    with tempfile.TemporaryDirectory() as folder:
        root, table = Path(folder), Path(folder) / "labels.csv"
        images = [root / path.format(index) for index in range(n)]
        rows = (f"{cell.format(index)},class{index % 10}" for index in range(n))
        table.write_text("\n".join(["file,label", *rows]), encoding="utf-8")
        match = partial(read_labels, table, root, images)
        records = match()
        times = timeit.repeat(match, timer=time.process_time, repeat=repeats, number=1)
    if [records[image].labels for image in images] != [{f"class{i % 10}"} for i in range(n)]:
        raise SystemExit("The table was matched wrongly.")
    return median(times)


def matching(repeats: int = 5) -> None:
    for name, layout in LAYOUTS.items():
        few, many = (seconds_to_match(n, *layout, repeats) for n in SIZES)
        print(f"| {name} | {few:.3f} s | {many:.3f} s | {many / few:.1f} |", flush=True)
