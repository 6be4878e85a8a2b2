"""Each refusal names its cause, and doing what it advises gives the right dataset.

Advice about masks, links, separators, encodings and downloads is followed beside their other tests.
"""

import shlex
import shutil

import numpy as np
import openpyxl
import pytest
import tifffile
from helpers import noise, write_images
from PIL import Image

from bowlab import InputError, load_dataset, read_image

pytestmark = pytest.mark.filterwarnings("ignore:Left out")

GOOD = "file,label|a,x|b,y|c,x"


def write(path, content):
    path.parent.mkdir(exist_ok=True)
    path.write_bytes(content.replace("|", "\n").encode() if isinstance(content, str) else content)


def refusal(folder, **options):
    with pytest.raises(InputError) as error:
        load_dataset(folder, **options)
    return str(error.value)


@pytest.fixture
def photos(tmp_path):
    """Its folders, like GOOD, put a.png and c.png in one class and b.png in another."""
    return write_images(tmp_path, ["x/a.png", "y/b.png", "x/c.png"])


def is_right(dataset):
    label_of = {path.stem: label for path, label in zip(dataset.paths, dataset.y, strict=True)}
    return label_of["a"] == label_of["c"] != label_of["b"]


@pytest.mark.parametrize(
    ("table", "cause", "option", "value"),
    [
        ("file,label", "has a header, but no rows", "labels", "none"),
        ("file,label|other.png,x", "other.png is in row 2", "labels", "none"),
        ("file,label|a,|b,|c,", "the label column is empty", "label_column", "none"),
        ("file,label,dx|a,,x|b,,y|c,,x", "from among: dx", "label_column", "dx"),
        ("file,label,class|a,p,x|b,p,y|c,q,x", "among: label, class", "label_column", "class"),
        ("file,width,dx|a,1,x|b,20,y|c,7,x", "among: width, dx", "label_column", "dx"),
        ("file,p,q|a,1,0|b,-1,1|c,1,0", "row 3 of labels.csv: p is -1", "label_column", "q"),
        ("file,p,q|a,1,0|b,2,1|c,1,0", "row 3 of labels.csv: p is 2", "label_column", "p"),
        ("a.png,1,0|b.png,0,1|c.png,1,0", "column 2, column 3", "label_column", "column 2"),
        ("file,label|a,NA|b,y|c,NA", "may mark a missing value", "keep_na", True),
        ('file,label|a,"{""k"": 1}"|b,{}|c,"{""k"": 1}"', "is an object", "separator", "none"),
        ("file,label|a,0 1 0|b,1 0 0|c,0 1 0", "names no label", "separator", "none"),
        ("file,label,group|a,x,p|b,y,|c,x,q", "name no group", "group_column", "none"),
        ("file,label,code|a,x,P1|b,y,P1|c,x,P2", "may name patients", "group_column", "code"),
        (
            "file,label,split,group|a,x,train,p|b,y,train,q|c,x,test,p",
            "on both sides",
            "group_column",
            "none",
        ),
        ("file,label,ok|a,x,1|a,y,0|b,y,1|c,x,1", "label is absent", "present_column", "ok"),
        (GOOD.replace("|", "\n").encode("utf-16-le"), "UTF-16 without", "encoding", "utf-16-le"),
        (GOOD.replace("|", "\n").encode("utf-16-be"), "UTF-16 without", "encoding", "utf-16-be"),
    ],
)
def test_an_advised_option_works(photos, table, cause, option, value):
    write(photos / "labels.csv", table)
    said = refusal(photos)
    assert cause in said
    assert f"--{option.replace('_', '-')}" in said and f"({option}=" in said and str(value) in said
    assert is_right(load_dataset(photos, **{option: value}))


@pytest.mark.parametrize(
    ("table", "cause", "mended"),
    [
        ("", "is empty. Write a row for each image", GOOD),
        ("Bild,Befund", "has only one row", "Bild,Befund|a,x|b,y|c,x"),
        ("file,label|a,x|b,y\0|c,x", "Line 3 of", GOOD),
        (GOOD + "|" + "\0" * 4096, "holds a NUL character", GOOD),
        (b"PK\3\4\0\0", "is a workbook or an archive", GOOD),
        ("file,label|a,x|b,|c,x", "row 3 of labels.csv: label is blank", GOOD),
        ("file,label|a,x|b,#N/A|c,x", "row 3 of labels.csv: label is #N/A", GOOD),
        ("file,label|a,X|b,y|c,x", "differ only in case", GOOD),
        ('file,label|a,"x|b,y|c,x', "Close its quote", 'file,label|a,"x"|b,y|c,x'),
        ("file,label|a1,x|b1,y|c,x", "Correct the names", GOOD),
        (
            'file,label|a,"[0, 1, 0]"|b,"[1, 0, 0]"|c,"[0, 1, 0]"',
            "Give each label a column",
            "file,p,q,r|a,0,1,0|b,1,0,0|c,0,1,0",
        ),
        (
            "file,label,note|a,x,p,q|b,y,|c,x,",
            "Put quotes around",
            'file,label,note|a,x,"p,q"|b,y,|c,x,',
        ),
        (
            "file,label,split|a,x,train|a,x,test|b,y,train|c,x,test",
            "another split or group",
            "file,label,split|a,x,train|a,x,train|b,y,train|c,x,test",
        ),
        (
            "file,label,split|a,x,train|b,y,train|c,x,dev",
            "the split is 'dev'. It must be train, val or test",
            "file,label,split|a,x,train|b,y,train|c,x,val",
        ),
        (
            "file,label,split,set|a,x,train,1|b,y,train,1|c,x,test,2",
            "2 split columns: split, set. Keep only one",
            "file,label,split|a,x,train|b,y,train|c,x,test",
        ),
    ],
)
def test_an_advised_correction_works(photos, table, cause, mended):
    write(photos / "labels.csv", table)
    assert cause in refusal(photos)
    write(photos / "labels.csv", mended)
    assert is_right(load_dataset(photos))


def test_naming_the_file_column(tmp_path):
    write_images(tmp_path, [f"{number}.png" for number in range(8)])
    write(tmp_path / "labels.csv", "nr,label|1,x|2,y")  # too few bare numbers to be sure of
    assert "--file-column (file_column=)" in refusal(tmp_path)
    assert load_dataset(tmp_path, file_column="nr").labels.tolist() == ["x", "y"]


def test_naming_a_table_that_was_not_found(photos, tmp_path_factory):
    write(table := tmp_path_factory.mktemp("elsewhere") / "table.csv", "file,dx|a,p|b,q|c,p")
    assert "Name one with --labels" in refusal(photos, label_column="dx")
    assert load_dataset(photos, table, label_column="dx").classes == ["p", "q"]
    assert "it is not a file" in refusal(photos, labels=table.parent)
    assert "Did you mean 'dx'" in refusal(photos, labels=table, label_column="dxx")


def test_choosing_between_a_table_and_the_folders(photos):
    write(photos / "dx.csv", "file,dx|a,p|b,p|c,q")
    assert "name it with --labels" in refusal(photos)
    assert load_dataset(photos, photos / "dx.csv").classes == ["p", "q"]


def test_writing_more_of_a_path(photos):
    write_images(photos, ["y/a.png"])
    write(photos / "labels.csv", GOOD)
    assert "could be any of these images. Write more of its path" in refusal(photos)
    assert len(load_dataset(photos, labels="none")) == 4
    write(photos / "labels.csv", GOOD.replace("a,x", "x/a,x"))
    assert is_right(load_dataset(photos))


@pytest.mark.parametrize("name", ["table.ods", "table.xlsx"])
def test_saving_a_table_again(photos, name):
    write(photos / name, b"not a workbook")
    assert "as xlsx or CSV" in refusal(photos, labels=photos / name)
    book = openpyxl.Workbook()
    for row in GOOD.split("|"):
        book.active.append(row.split(","))
    book.create_sheet().append(["a.png", "x"])
    book.save(path := photos / "table.xlsx")
    assert "Put them all on one sheet" in refusal(photos, labels=path)
    book.remove(book.worksheets[1])
    book.save(path)
    assert is_right(load_dataset(photos, labels=path))


NUMBERED = {"images.txt": "1 x/a.png|2 y/b.png|3 x/c.png"}


@pytest.mark.parametrize(
    "files",
    [
        NUMBERED | {"image_class_labels.txt": "1 1|2 2|3 1", "train_test_split.txt": "1 1|2 1|3 0"},
        NUMBERED | {"lists/train_ids.txt": "1|2", "lists/test_ids.txt": "3"},
        NUMBERED | {"is_train.txt": "1|1|0"},
        {"splits.json": '{"train": [0, 1], "test": [2]}'},
        {"train_list.mat": b"MATLAB", "test_list.mat": b"MATLAB"},
        {"labels.csv": GOOD, "train.txt": "a.png|b.png", "test.txt": "c.png"},
    ],
)
def test_a_split_that_cannot_be_used_is_named(photos, files):
    for name, content in files.items():
        write(photos / name, content)
    said = refusal(photos)
    assert list(files)[-1] in said and "write a labels.csv" in said
    advised = shlex.split(said.partition("pass --labels ")[2])[0]
    assert load_dataset(photos, labels=advised).is_test is None
    assert len(load_dataset(photos, allow_unlabelled=True)) == 3  # words need no split
    write(photos / "labels.csv", "file,label,split|a,x,train|b,y,train|c,x,test")
    assert load_dataset(photos).is_test.tolist() == [False, True, False]


def test_files_that_only_mention_a_side_are_no_split(photos):
    write_images(photos, ["x/banana_split.png"])
    for name in ("train_log.txt", "test_results.csv", "test.txt", "x/banana_split.txt"):
        write(photos / name, "epoch 1")
    assert len(load_dataset(photos)) == 4


def test_mending_the_sides_of_a_split(tmp_path):
    write_images(tmp_path, ["train/dog/1.png", "test/cats/2.png", "test/dog/3.png"])
    assert "Add another class, or pass the test folder alone" in refusal(tmp_path)
    assert len(load_dataset(tmp_path / "test")) == 2
    write_images(tmp_path, ["train/cat/4.png"])
    assert "Spell each class one way" in refusal(tmp_path)
    shutil.move(tmp_path / "test/cats", tmp_path / "test/cat")
    assert load_dataset(tmp_path).is_test.sum() == 2


def test_giving_labels_to_a_flat_folder(tmp_path):
    write_images(tmp_path, ["a.png", "b.png", "c.png"])
    assert "a table with the columns file,label" in refusal(tmp_path)
    write(tmp_path / "labels.csv", GOOD)
    assert is_right(load_dataset(tmp_path))


def test_giving_a_table_for_doubtful_folders(tmp_path):
    write_images(tmp_path, ["part1/a.png", "part1/b.png", "part2/c.png"])
    assert "or give a label table" in refusal(tmp_path)
    write(tmp_path / "labels.csv", GOOD)
    assert is_right(load_dataset(tmp_path))


def test_raising_max_images():
    assert "Use 12 or more" in refusal("demo-objects", max_images=11)
    assert len(load_dataset("demo-objects", max_images=12)) == 12


def test_converting_a_tiff(tmp_path):
    path, rgb = tmp_path / "a.tif", noise(shape=(8, 8, 3))
    faults = {
        "save each page as its own file": (noise(shape=(5, 8, 8)), {}),
        "save one, or three as RGB": (noise(shape=(8, 8, 6)), {"planarconfig": "contig"}),
        "not RGB; convert it": (rgb * np.uint16(257), {"photometric": "cielab"}),
    }
    for advice, (pixels, layout) in faults.items():
        tifffile.imwrite(path, pixels, **layout)
        with pytest.raises(InputError, match=advice):
            read_image(path)
    with tifffile.TiffWriter(path) as tiff:
        tiff.write(rgb[::2, ::2], subfiletype=1, subifds=1)
        tiff.write(noise(shape=(8, 8, 4)), photometric="separated")
    with pytest.raises(InputError, match="save it as an RGB TIFF"):
        read_image(path)
    for pixels in (rgb[..., 0], rgb):
        tifffile.imwrite(path, pixels)
        assert np.array_equal(read_image(path), Image.fromarray(pixels).convert("L"))
