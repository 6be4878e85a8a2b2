import csv
import json
import re
import tracemalloc
import zipfile

import openpyxl
import pytest
from helpers import write_images

from bowlab import InputError, InputWarning, load_dataset

pytestmark = pytest.mark.filterwarnings("error::bowlab.InputWarning", "ignore:.*is not UTF-8")

CLEAN = "file,label\nimg/a.png,007;café\nimg/b.png,ant\nimg/c.png,007\n"
TRUTH = ["007", "ant", "café"], [[1, 0, 1], [0, 1, 0], [1, 0, 0]]
TICKS = "file,007,ant,café\na.png,1,0,1\nb.png,0,1,0\nc.png,1,0,0\n"
SEMICOLONS = CLEAN.replace("007;café", '"007;café"').replace(",", ";")
LISTS = "file,label\na,\"['007', 'café']\"\nb,['ant']\nc,['007']\n"


@pytest.fixture
def read(tmp_path):
    write_images(tmp_path, ["img/a.png", "img/b.png", "img/c.png"])

    def dataset(content, name="labels.csv", **options):
        (tmp_path / name).write_bytes(content.encode() if isinstance(content, str) else content)
        return load_dataset(tmp_path, **options)

    return dataset


FORMS = {
    "clean": CLEAN,
    "a row per label": "file,label\nc.png,007\na.png,café\nb.png,ant\na.png,007\n",
    "a column per label": TICKS,
    "ticks as words": TICKS.replace(",1", ",TRUE").replace(",0,", ",,").replace(",0\n", ",\n"),
    "ticks as NumPy writes them": TICKS.replace(",1", ",1.000e+00").replace(",0,", ",0.00,"),
    "commas in a cell": CLEAN.replace("007;café", '"007, café"') + "img/a.png,café\n",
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
    "NumPy's strings": LISTS.replace("'ant'", "np.str_('ant')"),
    "tuples": LISTS.replace("[", "(").replace("]", ",)"),
    "JSON": CLEAN.replace("007;café", r'"[""007"", ""caf\u00e9""]"'),
    "bare lists": LISTS.replace("'", ""),
    "pandas' row numbers": "Unnamed: 0,file,007,ant,café\n0,a,1,0,1\n1,b,0,1,0\n2,c,1,0,0\n",
    "1 and -1": TICKS.replace(",0,", ",-1,").replace(",0,", ",-1,").replace(",0\n", ",-1\n"),
    "no header": CLEAN.removeprefix("file,label\n"),
    "other headings": CLEAN.replace("file,label", "Bild,Befund"),
    "labels first": "class,image\n007;café,a.png\nant,b.png\n007,c.png\n",
    "absent labels": "ImageID,Source,LabelName,Confidence\na,v,007,1\na,v,café,1\na,v,ant,0\n"
    "b,v,ant,1\nb,v,007,0\nc,v,007,1\n",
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


def test_a_split_under_any_heading_is_used_or_refused(read):
    table = "file,label,Usage\na,x,Training\nb,y,train_set\nc,x,PublicTest\n"
    assert read(table).is_test.tolist() == [False, False, True]
    with pytest.raises(InputError, match=r"row 3 .* the split is 'dev'"):
        read(table.replace("train_set", "dev"))


def test_rows_without_images_and_images_without_rows_are_named(read):
    with pytest.warns(InputWarning, match=r"c\.png has no row"):
        assert len(read("file,label\na.png,x\nb.png,y\n")) == 2
    both = "file,label\na.png,x\nb.png,y\ngone.png,x\n"
    with pytest.raises(InputError, match=r"1 rows name no image, and 1 .*--skip-unreadable"):
        read(both)
    with pytest.warns(InputWarning, match=r"gone\.png is in row 4.*\n.*c\.png has no row"):
        assert len(read(both, skip_unreadable=True).skipped) == 2


def table(*cells):
    return "file,label\n" + "".join(f'{f},"{c}"\n' for f, c in zip("abc", cells, strict=True))


@pytest.fixture
def many(tmp_path):
    """many(heading=cells, ...) loads a table of these columns, with an image for each row."""

    def dataset(options=None, **columns):
        rows = list(zip(*columns.values(), strict=True))
        write_images(tmp_path, [f"im{n}.png" for n in range(len(rows))])
        with open(tmp_path / "labels.csv", "w", encoding="utf-8", newline="") as file:
            csv.writer(file).writerow(["file", *columns])
            csv.writer(file).writerows([f"im{n}.png", *row] for n, row in enumerate(rows))
        return load_dataset(tmp_path, **options or {})

    return dataset


@pytest.mark.parametrize(
    ("cells", "separator"),
    [
        (["firework, rocket", "pike, jack, luce", "rocket"], ","),
        (["elm, old", "elm, young", "oak, old", "oak, young"], ","),
        (["a, b", "a, c", "b, c"], ","),
        (["clear forest", "clear forest water", "haze forest"], " "),
        (["a b", "a c", "b c"], " "),
        (["cat", "cat/dog", "dog"], "/"),
        (["cat", "cat+dog", "dog"], "+"),
    ],
)
def test_a_doubtful_cell_is_refused_until_the_separator_is_named(many, cells, separator):
    with pytest.raises(InputError, match=re.escape(f'--separator "{separator}" for several')):
        many(label=cells)
    assert many({"separator": "none"}, label=cells).classes == cells
    parts = {part.strip() for cell in cells for part in cell.split(separator)}
    assert many({"separator": separator}, label=cells).classes == sorted(parts)


@pytest.mark.parametrize(
    "cells",
    [
        ["Lyon, France", "Paris, France", "Rome, Italy"],
        ["defect 0 of 3", "defect 1 of 3", "defect 3 of 3"],
        ["defect", "minor defect", "no defect"],
        ["hot dog", "not hot dog"],
        ["elm bark", "elm leaf", "oak bark", "oak leaf"],
        ["(none)", "polar bear", "sea lion"],
        ["007", "7", "7.10"],
        ["1.0", "2.0"],
        ["1", "-1"],
        ["None", "mild"],
    ],
)
def test_a_name_of_several_words_is_one_label(many, cells):
    assert many(label=cells).classes == cells


@pytest.mark.parametrize(
    ("cells", "classes"),
    [
        (["cat, dog", "cat", "dog"], ["cat", "dog"]),
        (["[1 2]", "[]", "[10]"], ["1", "2", "10"]),
        (["open coast", "open\N{NO-BREAK SPACE}coast", "open  coast", "x"], ["open coast", "x"]),
    ],
)
def test_cells_that_leave_no_doubt(many, cells, classes):
    assert many(label=cells).classes == classes


@pytest.mark.parametrize("missing", ["NA", "n/a", "NaN", "?"])
def test_na_is_a_name_only_on_request(many, missing):
    for columns in ({"label": ["x", missing]}, {"label": "xy", "group": ["p", missing]}):
        with pytest.raises(
            InputError, match=rf"--keep-na \(keep_na=True\).*\n.*row 3.*{re.escape(missing)}$"
        ):
            many(**columns)
    assert many({"keep_na": True}, label=["x", missing]).classes == [missing, "x"]


def test_blank_labels_mean_none_on_request(many):
    assert many({"separator": ";"}, label=["x", "", "y"]).y.tolist() == [[1, 0], [0, 0], [0, 1]]


@pytest.mark.parametrize("one", ["1.0", "\N{FULLWIDTH DIGIT ONE}", "\N{ARABIC-INDIC DIGIT ONE}"])
def test_one_number_is_one_class_or_group(read, one):
    dataset = read(f"file,label,group\na,1,7.0\nb,{one},8\nc,2,7\n")
    assert (dataset.classes, dataset.groups.tolist()) == (["1", "2"], [0, 1, 0])


def test_class_numbers_are_labels_for_want_of_names(read):
    numbered = "Filename,Width,Height,ClassId\na.png,30,1,2\nb.png,31,30,1\nc.png,30,30,2\n"
    assert read(numbered).y.tolist() == [1, 0, 1]
    assert read("file,class_id,class\na,1,x\nb,2,y\nc,1,x\n").classes == ["x", "y"]


def test_a_label_among_other_columns_must_be_named(many):
    columns = {"dx": "pqpq", "blurry": "0110", "cropped": "1100"}
    with pytest.raises(InputError, match=r"--label-column.*among: dx, blurry, cropped"):
        many(**columns)
    assert many({"label_column": "dx"}, **columns).y.tolist() == [0, 1, 0, 1]
    assert many({"label_column": "blurry,cropped"}, **columns).classes == ["blurry", "cropped"]


@pytest.mark.parametrize(
    ("heading", "yes", "no"), [("holds", "1", "0"), ("ok", "TRUE", "FALSE"), ("v", "1", "-1")]
)
def test_a_column_that_may_deny_a_label(read, heading, yes, no):
    content = f"file,label,{heading}\na,x,{yes}\na,y,{no}\nb,y,{yes}\nc,x,{no}\n"
    with pytest.raises(InputError, match=rf"--present-column \(present_column=\).*: {heading}$"):
        read(content)
    assert read(content, present_column=heading).y.tolist() == [[1, 0], [0, 1], [0, 0]]
    assert read(content, present_column="none").y.tolist() == [[1, 1], [0, 1], [1, 0]]


def test_a_score_is_not_taken_for_presence(read):
    with pytest.raises(InputError, match="--present-column"):
        read("file,label,confidence\na,x,0.9\na,y,0.1\nb,y,0.8\nc,x,1\n")


PATIENTS = [n // 2 for n in range(12)]
BY_PATIENT, BY_IMAGE = "xxyyyyxxyyxx", "xy" * 6
PEOPLE = [name for name in ("ash", "bay", "elm", "fir", "oak", "yew") for _ in "12"]


@pytest.mark.parametrize("heading", ["group", "patient_id", "PatientID", "Subject", "slide no"])
def test_patients_are_groups(many, heading):
    columns = {"label": BY_PATIENT, heading: PATIENTS}
    assert many(**columns).groups.tolist() == PATIENTS
    assert many({"group_column": "none"}, **columns).groups is None


def test_spellings_of_a_patient_are_one_group(many):
    spelt = ["P1", "p1", "p_01", "P-1", "P10", "p2"]
    assert many(label="xyxyxy", patient=spelt).groups.tolist() == [0, 0, 0, 0, 1, 2]


@pytest.mark.parametrize(
    "columns",
    [
        {"label": BY_PATIENT, "nr": PATIENTS},
        {"label": BY_IMAGE, "who": PEOPLE},
        {"label": BY_IMAGE, "Person": PATIENTS},
        {"label": BY_IMAGE, "code": [f"K{n}" for n in PATIENTS]},
        {"label": BY_IMAGE, "StudyInstanceUID": PATIENTS},
        {"label": BY_IMAGE, "lesion_id": range(12), "patient_id": PATIENTS},
    ],
)
def test_a_column_that_may_name_patients_is_never_ignored(many, columns):
    heading = list(columns)[-1]
    with pytest.raises(InputError, match=rf"--group-column \(group_column=\).*{heading}$"):
        many(**columns)
    assert many({"group_column": heading}, **columns).groups.tolist() == PATIENTS
    assert many({"group_column": "none"}, **columns).groups is None


@pytest.mark.parametrize("heading", ["group", "patient", "code"])
def test_a_group_on_first_rows_only_is_refused(many, heading):
    with pytest.raises(InputError, match="--group-column"):
        many(label=BY_PATIENT, **{heading: ["" if n % 2 else f"P{n}" for n in range(12)]})


def test_ordinary_columns_need_no_flag(many):
    notes = ["", "blurry", *[""] * 9, "dark"]
    others = {"width": [640, 800, 512] * 4, "bytes": range(12), "eye": "LLRR" * 3, "note": notes}
    dataset = many(label=BY_IMAGE, number="01" * 6, **others)
    assert (dataset.y.tolist(), dataset.groups) == ([0, 1] * 6, None)


def test_options_name_the_columns(read, cli, tmp_path):
    content = "Bild,Befund,label,Patient ID\na,x,1,p\nb,y,1,q\nc,y,1,p\n"
    options = {"file_column": "bild", "label_column": "Befund", "group_column": "patient_id"}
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


def test_json_lines(read):
    rows = zip("abc", [["007", "café"], ["ant"], ["007"]], strict=True)
    lines = (json.dumps({"file_name": f"img/{name}.png", "tags": tags}) for name, tags in rows)
    dataset = read("\n".join(lines), "metadata.jsonl")
    assert (dataset.classes, dataset.y.tolist()) == TRUTH


def test_a_list_with_no_header(tmp_path):
    write_images(tmp_path, ["0.jpg", "1.jpg", "my cat.jpg"])
    (tmp_path / "val.txt").write_text("1.jpg 0\n0.jpg 1\nmy cat.jpg  tabby cat\n")
    assert load_dataset(tmp_path).labels.tolist() == ["1", "0", "tabby cat"]


def test_garbled_file_names_stop_the_reading(tmp_path):
    names = [*(f"{n}.png" for n in range(30)), "кот.png"]
    rows = (f"{name},{'xy'[n % 2]}" for n, name in enumerate(names))
    content = "\n".join(["file,label", *rows]).encode("cp1251")
    (write_images(tmp_path, names) / "labels.csv").write_bytes(content)
    refusal = pytest.raises(InputError, match=r"1 rows name no image, and 1 images.*--encoding")
    with pytest.warns(InputWarning, match="not UTF-8"), refusal:
        load_dataset(tmp_path)
    assert len(load_dataset(tmp_path, encoding="cp1251")) == 31


def test_a_legacy_encoding_is_named(read):
    content = table("кошка", "пёс", "пёс").encode("cp1251")
    with pytest.warns(InputWarning, match="not UTF-8.*cp1252.*êîøêà.*--encoding"):
        read(content)
    assert read(content, encoding="cp1251").classes == ["кошка", "пёс"]
    for wrong in ("utf-8", "russian"):
        with pytest.raises(InputError, match=f"cannot be read as {wrong}"):
            read(content, encoding=wrong)


def test_a_table_is_never_read_under_a_guessed_encoding(read):
    content = table("犬、猫", "鳥", "鳥").encode("shift_jis")  # which is no valid Windows-1252
    with pytest.raises(InputError, match=r"neither Unicode nor Windows-1252.*--encoding"):
        read(content)
    assert read(content, encoding="shift_jis").classes == ["犬、猫", "鳥"]
    with pytest.warns(InputWarning, match="read as Windows-1252"):
        content = table("ねこ", "いぬ", "いぬ").encode("shift_jis")  # which is
        assert "ねこ".encode("shift_jis").decode("cp1252") in read(content).classes


@pytest.mark.parametrize(
    "encoding", ["utf-8-sig", "utf-16-le", "utf-16-be", "utf-32-le", "utf-32-be"]
)
def test_every_byte_order_mark(read, encoding):
    assert read(("\ufeff" + CLEAN).encode(encoding)).classes == TRUTH[0]


@pytest.mark.parametrize(
    ("names", "encoding"),
    [("abc", "shift_jis"), ("犬猫鳥", "shift_jis"), ("犬猫鳥", "euc_jp"), ("abc", "utf-16-be")],
)
def test_a_table_in_a_wrong_encoding_is_not_passed_over(tmp_path, names, encoding):
    write_images(tmp_path, [f"{'pq'[n % 2]}/{name}.png" for n, name in enumerate(names)])
    rows = [f"{name}.png,{'犬、' * (1 + n % 2)}" for n, name in enumerate(names)]
    (tmp_path / "data.csv").write_bytes("\n".join(["file,label", *rows]).encode(encoding))
    with pytest.raises(InputError, match="--encoding"):
        load_dataset(tmp_path)
    assert load_dataset(tmp_path, encoding=encoding).classes == ["犬、", "犬、犬、"]


PETS = """#Image CLASS-ID SPECIES BREED ID
#ID: 1:37 Class ids
#SPECIES: 1:Cat 2:Dog
# three more words
a 1 1 1
b 2 1 2
c 3 2 1
"""


@pytest.mark.parametrize(
    "content",
    [
        PETS,
        PETS.replace(" 1 1 1", ".png 1 1 1"),
        PETS[PETS.index("a 1") :],
        "#ID: 1:37 Class ids\n" + PETS[PETS.index("a 1") :],
        "a 0 0\nb 1 1\nc 2 0",
    ],
)
def test_a_list_with_several_numbers_to_a_line(read, content):
    with pytest.raises(InputError, match=r"--label-column.*among: column 2, column 3"):
        read(content, "list.txt")
    dataset = read(content, "list.txt", label_column="column 2")
    assert (dataset.y.tolist(), dataset.skipped) == ([0, 1, 2], ())


@pytest.mark.parametrize(
    "top",
    [
        "# file label\n",
        "# Labels, March\n# by hand; not checked\n",
        "#Image and its class\n",
        "file label\n# checked twice\n",
    ],
)
@pytest.mark.parametrize("delimiter", " ,\t")
def test_comments_above_a_list_are_no_rows(read, top, delimiter):
    rows = "a.png x\nb.png y\nc.png x\n".replace(" ", delimiter)
    dataset = read(top.replace("file ", f"file{delimiter}") + rows, "list.txt")
    assert (dataset.labels.tolist(), dataset.skipped) == (["x", "y", "x"], ())


def test_numbers_in_a_list_may_be_several_labels(read):
    dataset = read("a 3 7\nb 3 5\nc 5 7\n", "list.txt", separator=" ")
    assert (dataset.classes, dataset.y.sum()) == (["3", "5", "7"], 6)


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
    with pytest.raises(InputError, match=f"row 5 of labels.xlsx: label is {cause}"):
        load_dataset(tmp_path)


def rewrite(path, old, new):
    with zipfile.ZipFile(path) as book:
        parts = {name: book.read(name) for name in book.namelist()}
    assert any(old in content for content in parts.values())
    with zipfile.ZipFile(path, "w") as book:
        for name, content in parts.items():
            book.writestr(name.encode().replace(old, new).decode(), content.replace(old, new))


@pytest.mark.parametrize(("stored", "classes"), [(b"y", ["7", "x", "y"]), (b"", ["7", "x"])])
def test_a_formula_gives_its_stored_value(sheet, tmp_path, stored, classes):
    sheet["B5"] = "=B4"
    sheet.parent.save(path := tmp_path / "labels.xlsx")
    rewrite(path, b'"B5"><f>B4</f>', b'"B5" t="str"><f>B4</f><v>' + stored + b"</v>")
    rewrite(path, b' fullCalcOnLoad="1"', b"")
    assert load_dataset(tmp_path, separator=";").classes == classes


@pytest.mark.parametrize("spelling", [b'="1"', b'="true"', b" = 'true'"])
def test_the_zero_of_a_program_that_cannot_calculate_is_no_label(sheet, tmp_path, spelling):
    sheet["B5"] = "=B4"
    sheet.parent.save(path := tmp_path / "labels.xlsx")
    rewrite(path, b'fullCalcOnLoad="1"', b"fullCalcOnLoad" + spelling)
    rewrite(path, b"<f>B4</f>", b"<f>B4</f><v>0</v>")  # as XlsxWriter stores it
    with pytest.raises(InputError, match=r"row 5 .* a formula that was saved without its value"):
        load_dataset(tmp_path)
    rewrite(path, b"fullCalcOnLoad" + spelling, b'fullCalcOnLoad="false"')
    assert load_dataset(tmp_path).classes == ["0", "7", "x"]
    rewrite(path, b'fullCalcOnLoad="false"', b"")  # as Excel stores a true 0
    assert load_dataset(tmp_path).classes == ["0", "7", "x"]


def test_a_workbook_whose_main_part_has_another_name(sheet, tmp_path):
    sheet.parent.save(path := tmp_path / "labels.xlsx")
    rewrite(path, b"workbook.xml", b"book2.xml")
    with zipfile.ZipFile(path) as book:
        assert "xl/book2.xml" in book.namelist()
    assert load_dataset(tmp_path).classes == ["7", "x"]


def test_strict_open_xml_escapes_and_a_far_cell(sheet, tmp_path):
    sheet["B5"], sheet["J100000"].number_format = "x_x000D_", "0.00"
    sheet.parent.save(path := tmp_path / "labels.xlsx")
    for part in (b"spreadsheetml", b"officeDocument"):
        usual = b"http://schemas.openxmlformats.org/" + part + b"/2006/"
        rewrite(path, usual, b"http://purl.oclc.org/ooxml/" + part + b"/")
    tracemalloc.start()
    try:
        assert load_dataset(tmp_path).classes == ["7", "x"]
        assert tracemalloc.get_traced_memory()[1] < 20e6
    finally:
        tracemalloc.stop()


def test_labels_on_two_sheets_are_refused_but_a_legend_is_not(sheet, tmp_path):
    other = sheet.parent.create_sheet()
    other.append(["id", "meaning"])
    sheet.parent.save(tmp_path / "study.xlsx")
    assert load_dataset(tmp_path).classes == ["7", "x"]
    other.append(["a.png", "y"])
    sheet.parent.save(tmp_path / "study.xlsx")
    with pytest.raises(InputError, match="labels on 2 sheets"):
        load_dataset(tmp_path)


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
        dataset = read(CLEAN + "".join(f"gone{n}.png,ant\n" for n in range(1000)))
    assert len(dataset.skipped) == 1000
    assert cli("check", tmp_path)[1].count("gone") == 40
    assert cli("check", tmp_path, "--all")[1].count("gone") == 1000
