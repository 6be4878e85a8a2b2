import re

import openpyxl
import pytest
from helpers import write_images

from bowlab import InputError, InputWarning, load_dataset

CLEAN = "file,label\nimg/a.png,007;café\nimg/b.png,NA\nimg/c.png,007\n"
TRUTH = ["007", "NA", "café"], [[1, 0, 1], [0, 1, 0], [1, 0, 0]]
TICKS = "file,007,NA,café\na.png,1,0,1\nb.png,0,1,0\nc.png,1,0,0\n"
SEMICOLONS = CLEAN.replace("007;café", '"007;café"').replace(",", ";")


@pytest.fixture
def read(tmp_path):
    write_images(tmp_path, ["img/a.png", "img/b.png", "img/c.png"])

    def dataset(content, name="labels.csv"):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(tmp_path)

    return dataset


FORMS = {
    "clean": CLEAN,
    "a row per label": "file,label\nc.png,007\na.png,café\nb.png,NA\na.png,007\n",
    "a column per label": TICKS,
    "ticks as words": TICKS.replace(",1", ",TRUE").replace(",0,", ",,").replace(",0\n", ",\n"),
    "ticks as NumPy writes them": TICKS.replace(",1", ",1.000e+00").replace(",0,", ",0.00,"),
    "commas in a cell": CLEAN.replace("007;café", '"007, café"'),
    "semicolons and a BOM": SEMICOLONS.encode("utf-8-sig"),
    "UTF-16 and tabs": CLEAN.replace(",", "\t").encode("utf-16"),
    "Windows-1252 and CRLF": CLEAN.replace("\n", "\r\n").encode("cp1252"),
    "a title and blank rows": "Labels, March\n\n" + CLEAN.replace("\n", "\n,\n"),
    "header case and spaces": CLEAN.replace("file,label", " File Name,LABELS ").replace(",", " , "),
    "backslashes": CLEAN.replace("img/", "C:\\data\\img\\"),
    "no suffix": CLEAN.replace(".png", ""),
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
}


@pytest.mark.parametrize("form", FORMS)
def test_every_form_gives_the_same_dataset(read, form):
    dataset = read(FORMS[form])
    assert (dataset.classes, dataset.y.tolist()) == TRUTH


def test_tsv_and_xlsx(read, tmp_path):
    assert read(CLEAN.replace(",", "\t"), "Labels.TSV").y.tolist() == TRUTH[1]
    book = openpyxl.Workbook()
    for row in ["My labels", *TICKS.splitlines()]:
        book.active.append([int(cell) if cell in "01" else cell for cell in row.split(",")])
    book.save(tmp_path / "labels.xlsx")
    with pytest.raises(InputError, match="several label tables"):
        load_dataset(tmp_path)
    dataset = load_dataset(tmp_path, labels=tmp_path / "labels.xlsx")
    assert (dataset.classes, dataset.y.tolist()) == TRUTH


def test_split_and_group_columns(read):
    dataset = read("file,label,split,group\na,x,train,p1\nb,y,Train,p1\nc,x,test,p2\n")
    assert dataset.y.tolist() == [0, 1, 0]
    assert (dataset.is_test.tolist(), dataset.groups.tolist()) == ([False, False, True], [0, 0, 1])


def test_rows_without_images_and_images_without_rows_are_named(read):
    with pytest.warns(InputWarning, match=r"gone\.png is in row 4.*\n.*c\.png has no row"):
        assert len(read("file,label\na.png,x\nb.png,y\ngone.png,x\n").skipped) == 2


@pytest.mark.parametrize(
    ("content", "cause"),
    [
        ("a.png,x\nb.png,y\n", "no header row"),
        ("file,label\na,Cat\nb,cat\n", "differ only in case"),
        ("file,label,class\na,x,y\n", "both label and class"),
        ("file,x,y\na,1,0\nb,2,1\n", "x is '2', not 0 or 1"),
        ("file,label,split\na,x,dev\n", "the split is 'dev'"),
        ("file,label,split,group\na,x,train,p\nb,y,test,p\n", "on both sides"),
        ("file,label\nother.png,x\n", "No row"),
        ('file,label\na,"x\nb,y\n', "Close its quote"),
    ],
)
def test_ambiguity_names_its_cause(read, content, cause):
    with pytest.raises(InputError, match=re.escape(cause)):
        read(content)


def test_a_name_that_fits_two_images_is_refused(read, tmp_path):
    write_images(tmp_path, ["more/a.png"])
    with pytest.raises(InputError, match="could be any of these"):
        read(TICKS)
