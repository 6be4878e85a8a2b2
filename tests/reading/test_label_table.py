import re
import zipfile

import openpyxl
import pytest
from helpers import write_images

from bowlab import InputError, InputWarning, load_dataset

CLEAN = "file,label\nimg/a.png,007;café\nimg/b.png,NA\nimg/c.png,007\n"
TRUTH = ["007", "NA", "café"], [[1, 0, 1], [0, 1, 0], [1, 0, 0]]
TICKS = "file,007,NA,café\na.png,1,0,1\nb.png,0,1,0\nc.png,1,0,0\n"
SEMICOLONS = CLEAN.replace("007;café", '"007;café"').replace(",", ";")
LISTS = "file,label\na,\"['007', 'café']\"\nb,['NA']\nc,['007']\n"


@pytest.fixture
def read(tmp_path):
    write_images(tmp_path, ["img/a.png", "img/b.png", "img/c.png"])

    def dataset(content, name="labels.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(tmp_path, **options)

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
    "pandas' lists": LISTS,
    "lists left unquoted": LISTS.replace('"', ""),
    "NumPy's lists": LISTS.replace("', '", "' '"),
    "NumPy's strings": LISTS.replace("'NA'", "np.str_('NA')"),
    "tuples": LISTS.replace("[", "(").replace("]", ",)"),
    "JSON": CLEAN.replace("007;café", r'"[""007"", ""caf\u00e9""]"'),
    "bare lists": LISTS.replace("'", ""),
    "pandas' row numbers": "Unnamed: 0,file,007,NA,café\n0,a,1,0,1\n1,b,0,1,0\n2,c,1,0,0\n",
    "decomposed accents": CLEAN.replace("é", "e\u0301"),
}


@pytest.mark.filterwarnings("ignore::bowlab.InputWarning")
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
        ("file,width,height,finding\na,1,30,x\nb,20,30,rust\n", "among: width, height, finding"),
        ("file,label\na,x\nb,#N/A\n", "row 3: label is #N/A"),
        ('file,label\na,"[0, 1, 0]"\nb,"[1, 0, 0]"\n', "names no label"),
        (CLEAN.encode("utf-16-le"), "--encoding"),
        ("file,label\n", "no rows below"),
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


def table(*cells):
    return "file,label\n" + "".join(f'{f},"{c}"\n' for f, c in zip("abc", cells, strict=True))


PLACES = ["Lyon, France", "Paris, France", "Rome, Italy"]
TAGS = ["clear forest", "clear forest water", "haze forest"]


@pytest.mark.parametrize(
    ("cells", "classes", "separator", "others"),
    [
        (PLACES, PLACES, ",", ["France", "Italy", "Lyon", "Paris", "Rome"]),
        (["cat, dog", "cat", "dog"], ["cat", "dog"], "none", ["cat", "cat, dog", "dog"]),
        (["a, b", "b, c", "a, c"], ["a", "b", "c"], "none", ["a, b", "a, c", "b, c"]),
        (TAGS, TAGS, " ", ["clear", "forest", "haze", "water"]),
        (["cat/dog", "cat", "dog"], ["cat", "cat/dog", "dog"], "/", ["cat", "dog"]),
    ],
)
def test_a_doubtful_cell_gets_a_note_and_an_option(
    read, recwarn, cells, classes, separator, others
):
    assert read(table(*cells)).classes == classes
    assert re.search(f'--separator "?{separator}', str(recwarn.pop(InputWarning).message))
    assert read(table(*cells), separator=separator).classes == others
    assert not recwarn


@pytest.mark.filterwarnings("error")
@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["(none)", "sea lion", "polar bear"], ["(none)", "polar bear", "sea lion"]),
        (["[1 2]", "[]", "[10]"], ["1", "2", "10"]),
        (["007", "7", "7.10"], ["007", "7", "7.10"]),
        (["1.0", "2.0", "1.0"], ["1.0", "2.0"]),
    ],
)
def test_plain_cells_get_no_note(read, cells, classes):
    assert read(table(*cells)).classes == classes


@pytest.mark.parametrize("one", ["1.0", "\N{FULLWIDTH DIGIT ONE}", "\N{ARABIC-INDIC DIGIT ONE}"])
def test_one_number_is_one_class_or_group(read, one):
    with pytest.warns(InputWarning, match="same number"):
        dataset = read(f"file,label,group\na,1,7.0\nb,{one},8\nc,2,7\n")
    assert (dataset.classes, dataset.groups.tolist()) == (["1", "2"], [0, 1, 0])


def test_class_numbers_are_labels_for_want_of_names(read):
    numbered = "Filename,Width,Height,ClassId\na.png,30,1,2\nb.png,31,30,1\nc.png,30,30,2\n"
    with pytest.warns(InputWarning) as notes:
        assert read(numbered).y.tolist() == [1, 0, 1]
        assert read("file,class_id,class\na,1,x\nb,2,y\nc,1,x\n").classes == ["x", "y"]
    assert "taken from ClassId" in str(notes[0].message)
    assert "not used: Width, Height" in str(notes[1].message)


def test_options_name_the_columns(read, cli, tmp_path):
    with pytest.warns(InputWarning, match="not used: patient_id.*--group-column"):
        assert read("file,label,patient_id\na,x,p\nb,y,q\nc,y,p\n").groups is None
    content = "Bild,Befund,label,Patient ID\na,x,1,p\nb,y,1,q\nc,y,1,p\n"
    options = {"file_column": "bild", "label_column": "Befund", "group_column": "patient_id"}
    with pytest.warns(InputWarning, match=r"not used: label\."):
        dataset = read(content, **options)
    assert (dataset.classes, dataset.groups.tolist()) == (["x", "y"], [0, 1, 0])
    flags = [f"--{name.replace('_', '-')}={value}" for name, value in options.items()]
    assert "2 classes, 2 groups" in cli("check", tmp_path, *flags)[1]
    with pytest.raises(InputError, match="Did you mean 'Patient ID'"):
        read(content, **options | {"group_column": "Patient"})
    with pytest.raises(InputError, match="separator must be some text"):
        read(content, separator="")
    with pytest.raises(InputError, match="no label table"):
        load_dataset(tmp_path / "img", group_column="patient")


def test_rows_with_no_group_are_named(read):
    with pytest.warns(InputWarning, match="no group.*\n  row 3$"):
        assert read("file,label,group\na,x,p\nb,y,\nc,y,p\n").groups.tolist() == [0, 1, 0]


def test_a_legacy_encoding_is_named(read):
    content = table("кошка", "пёс", "пёс").encode("cp1251")
    with pytest.warns(InputWarning, match="not UTF-8.*cp1252.*êîøêà.*--encoding"):
        read(content)
    assert read(content, encoding="cp1251").classes == ["кошка", "пёс"]
    for wrong in ("utf-8", "russian"):
        with pytest.raises(InputError, match=f"cannot be read as {wrong}"):
            read(content, encoding=wrong)


@pytest.fixture
def sheet(read):
    sheet = openpyxl.Workbook().active
    for row in [["Images"], ["file", "label", "group"], ["a", 7, "p"], ["b", "x"], ["c", "x", "q"]]:
        sheet.append(row)
    sheet.merge_cells("A1:C1")
    sheet.merge_cells("C3:C4")
    return sheet


def test_a_sheet_is_read_as_it_is_shown(sheet, tmp_path):
    sheet["B3"].number_format = "000"
    sheet.parent.save(tmp_path / "labels.xlsx")
    dataset = load_dataset(tmp_path)
    assert (dataset.classes, dataset.groups.tolist()) == (["007", "x"], [0, 0, 1])


@pytest.mark.parametrize(("value", "cause"), [("#N/A", "#N/A"), ("=B4", "a formula")])
def test_cells_with_no_value_are_named(sheet, tmp_path, value, cause):
    sheet["B5"] = value
    sheet.parent.save(tmp_path / "labels.xlsx")
    with pytest.raises(InputError, match=f"row 5: label is {cause}"):
        load_dataset(tmp_path)


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    assert any(old in content for content in parts.values())
    with zipfile.ZipFile(path, "w") as book:
        for name, content in parts.items():
            book.writestr(name, content.replace(old, new))


@pytest.mark.filterwarnings("ignore::bowlab.InputWarning")
@pytest.mark.parametrize(("stored", "classes"), [(b"y", ["7", "x", "y"]), (b"", ["7", "x"])])
def test_a_formula_gives_its_stored_value(sheet, tmp_path, stored, classes):
    sheet["B5"] = "=B4"
    sheet.parent.save(path := tmp_path / "labels.xlsx")
    rewrite(path, b'"B5"><f>B4</f>', b'"B5" t="str"><f>B4</f><v>' + stored + b"</v>")
    assert load_dataset(tmp_path).classes == classes


@pytest.mark.parametrize("damage", [(b"</sheetData>", b""), (b'sheetId="1"', b'sheetId="x"')])
def test_a_damaged_workbook(sheet, tmp_path, damage):
    sheet.parent.save(path := tmp_path / "labels.xlsx")
    rewrite(path, *damage)
    with pytest.raises(InputError, match=r"labels\.xlsx is damaged"):
        load_dataset(tmp_path)


def test_images_of_one_name_are_told_apart_by_their_paths(tmp_path):
    write_images(tmp_path, ["1/image.png", "2/image.png", "old/2/image.png", "old/3/image.png"])
    rows = ["/home/me/1/image.png,a", "2/image,b", "OLD/2/Image.png,c", "3/image.png,d"]
    (tmp_path / "labels.csv").write_text("\n".join(["file,label", *rows]))
    assert load_dataset(tmp_path).y.tolist() == [0, 1, 2, 3]


def test_unmatched_rows_are_counted_past_the_first(read, cli, tmp_path):
    with pytest.warns(InputWarning, match="and 960 more$"):
        dataset = read(CLEAN + "".join(f"gone{n}.png,NA\n" for n in range(1000)))
    assert len(dataset.skipped) == 1000
    assert cli("check", tmp_path)[1].count("gone") == 40
    assert cli("check", tmp_path, "--all")[1].count("gone") == 1000
