import shutil

import numpy as np
import pytest
from helpers import write_images

from bowlab import InputError, InputWarning, load_dataset

pytestmark = pytest.mark.filterwarnings("error::bowlab.InputWarning", "ignore:Left out")

NAMES = ["cat/1.png", "cat/2.png", "cat/10.png", "dog/1.png", "dog/2.png"]


def test_wrappers_clutter_and_moves_change_nothing(tmp_path):
    plain = load_dataset(write_images(tmp_path / "plain", NAMES))
    assert (plain.classes, plain.y.tolist()) == (["cat", "dog"], [0, 0, 0, 1, 1])
    assert [path.stem for path in plain.paths[:3]] == ["1", "2", "10"]

    messy = tmp_path / "Bilder é 写真"
    inner = shutil.copytree(tmp_path / "plain", messy / "wrapper")
    write_images(messy, ["__MACOSX/cat/1.png", "wrapper/.ipynb_checkpoints/1.png"])
    for name in ("cat/._1.png", ".DS_Store", "dog/Thumbs.db", "README.txt"):
        (inner / name).write_bytes(b"clutter")
    assert load_dataset(messy).fingerprint() == plain.fingerprint()


def test_links_are_followed_but_not_in_circles(tmp_path):
    real = write_images(tmp_path / "real", NAMES)
    (tmp_path / "links").mkdir()
    for name in ("cat", "dog"):
        (tmp_path / "links" / name).symlink_to(real / name, target_is_directory=True)
    expected = load_dataset(real).fingerprint()
    (real / "cat" / "up").symlink_to(tmp_path / "links", target_is_directory=True)
    assert load_dataset(tmp_path / "links").fingerprint() == expected


@pytest.mark.parametrize(
    ("parts", "tested"), [(["train", "val", "test"], "test"), (["Train", "valid"], "valid")]
)
def test_a_given_split(tmp_path, parts, tested):
    dataset = load_dataset(write_images(tmp_path, [f"{p}/{n}" for p in parts for n in NAMES]))
    assert dataset.classes == ["cat", "dog"]
    assert dataset.is_test.tolist() == [path.parts[-3] == tested for path in dataset.paths]


@pytest.mark.parametrize("names", [[], ["1.png", "2.png"], ["cat/1.png", "cat/2.png"]])
def test_unusable_folders_show_the_layouts(tmp_path, names):
    with pytest.raises(InputError, match="These layouts work"):
        load_dataset(write_images(tmp_path, names))
    if names:
        assert len(load_dataset(tmp_path, allow_unlabelled=True)) == 2


@pytest.mark.parametrize(
    ("folders", "n_test", "n_left_out"),
    [
        (["train/{}/images", "val/images", "test/images"], 0, 2),
        (["train/{}", "test/unknown"], 0, 1),
        (["train/{}", "val/{}", "test/test"], 2, 1),
        (["train/images/{}", "test/images/{}"], 2, 0),
        (["seg_train/seg_train/{}", "seg_test/seg_test/{}", "seg_pred/seg_pred"], 2, 1),
        (["training_set/{}", "test_set/{}"], 2, 0),
        (["train/{}", "test/cat", "extra"], 1, 1),
        (["{}", "images"], 0, 1),
        (["{}/train", "{}/test"], 2, 0),
        (["{}/training_set", "{}/val", "{}/Test/images"], 2, 0),
        (["{}", "{}/test"], 2, 0),
        (["{}", "{}/val"], 2, 0),
        (["training/{}", "validation/{}", "evaluation/{}"], 2, 0),
        (["train2017/{}", "val2017/{}"], 2, 0),
        (["PetsTrain/{}", "PetsTest/{}"], 2, 0),
        (["train_aug/{}", "test/{}"], 2, 0),
        (["v1/train/{}", "v1/test/{}"], 2, 0),
    ],
)
def test_splits_and_containers_are_never_classes(tmp_path, folders, n_test, n_left_out):
    names = {f"{folder.format(name)}/1.png" for folder in folders for name in ("cat", "dog")}
    dataset = load_dataset(write_images(tmp_path, names))
    assert dataset.classes == ["cat", "dog"]
    assert (np.count_nonzero(dataset.is_test), len(dataset.skipped)) == (n_test, n_left_out)


@pytest.mark.parametrize(
    "folders",
    [["train", "test", "extra"], ["train/images", "val/images"], ["train_images", "test_images"]],
)
def test_splits_with_no_classes_are_refused(tmp_path, folders):
    with pytest.raises(InputError, match="These layouts work"):
        load_dataset(write_images(tmp_path, [f"{folder}/1.png" for folder in folders]))


def one_in_each(root, folders):
    return write_images(root, [f"{folder}/{n}.png" for n, folder in enumerate(folders.split())])


@pytest.mark.parametrize(
    "folders",
    [
        "bus train",
        "blood_test steam_train",
        "with_mask without_mask",
        "mask no_mask",
        "label_0 label_1",
        "a b",
        "0 1",
        "a/a1 a/a2 b/b1 b/b2",
        "benign/p1 benign/p2 tumour/p1 tumour/p2",
        "benign/ash benign/elm tumour/fir tumour/oak",
        "benign/9 benign/10 tumour/9 tumour/10",
        "cat/images dog/images",
    ],
)
def test_ordinary_classes_need_no_flag(tmp_path, folders):
    dataset = load_dataset(one_in_each(tmp_path, folders))
    assert not dataset.skipped
    assert dataset.labels.tolist() == [folder.split("/")[0] for folder in folders.split()]


@pytest.mark.parametrize(
    ("folders", "level", "classes"),
    [
        ("a/alley a/attic b/barn b/beach", 2, "alley attic barn beach"),
        ("part1/cat part1/dog part2/cat part2/dog", 2, "cat dog"),
        ("fold_0/cat fold_1/dog", 2, "cat dog"),
        ("day/cat day/dog night/cat night/dog", 2, "cat dog"),
        ("101/0 101/1 102/0 102/1 103/0", 2, "0 1"),
        ("train/day/cat train/day/dog train/dusk/cat train/dusk/dog test/fog/cat", 3, "cat dog"),
        ("train/cat train/dog extra/cow", 2, "cat cow dog"),
        ("left/grade1 left/grade2 right/grade1 right/grade2", 2, "grade1 grade2"),
        ("cat dog backup/cat backup/dog", 2, "cat dog"),
        ("images/cat images/dog thumbnails/cat thumbnails/dog", 2, "cat dog"),
        ("all/control all/placebo all/test", 2, "control placebo test"),
        ("control placebo test", 1, "control placebo test"),
        (". . . kept thumbs", 1, "kept thumbs"),
        ("batch_1 batch_2", 1, "batch_1 batch_2"),
    ],
)
def test_containers_are_refused_until_the_level_is_named(tmp_path, folders, level, classes):
    with pytest.raises(InputError, match=f"--class-level {level}: {classes.replace(' ', ', ')}"):
        load_dataset(one_in_each(tmp_path, folders))
    assert load_dataset(tmp_path, class_level=level).classes == classes.split()


@pytest.mark.parametrize(
    ("folders", "level", "groups"),
    [
        ("x/p1 x/p1/scan x/p2 y/P1 y/p3", None, [0, 0, 1, 0, 2]),
        ("p1/x p1/y p2/x p2/y p3/x", 2, [0, 0, 1, 1, 2]),
    ],
)
def test_folders_of_patients_are_groups(tmp_path, folders, level, groups):
    dataset = load_dataset(one_in_each(tmp_path, folders), class_level=level)
    assert (dataset.classes, dataset.groups.tolist()) == (["x", "y"], groups)
    assert load_dataset(tmp_path, class_level=level, group_column="none").groups is None


def test_a_split_inside_the_classes_is_the_split(tmp_path):
    dataset = load_dataset(one_in_each(tmp_path, "a/test a/train b/test b/train"))
    assert (dataset.labels.tolist(), dataset.groups) == (["a", "a", "b", "b"], None)
    assert dataset.is_test.tolist() == [True, False, True, False]


@pytest.mark.parametrize("other", ["Cat", "cats", "0"])
def test_sides_that_spell_a_class_differently_are_refused(tmp_path, other):
    one_in_each(tmp_path, f"train/cat train/dog val/dog test/dog test/{other}")
    with pytest.raises(InputError, match=f"only in train: cat\n  only in test: {other}$"):
        load_dataset(tmp_path)


def test_a_class_may_be_new_in_the_test(tmp_path):
    one_in_each(tmp_path, "train/cat train/dog test/cat test/dog test/fox")
    assert load_dataset(tmp_path).classes == ["cat", "dog", "fox"]


def test_one_class_to_train_on_is_refused(tmp_path):
    with pytest.raises(InputError, match="show only good"):
        load_dataset(one_in_each(tmp_path, "train/good test/good test/dent"))


def write_tables(root, tables):
    for name, text in tables.items():
        (root / name).parent.mkdir(exist_ok=True)
        (root / name).write_text(text.replace("|", "\n"))
    return root


@pytest.mark.parametrize("prefix", ["f", ""])
def test_a_competitions_table(tmp_path, prefix):
    names = [f"{'train' if n < 3 else 'test'}_images/{prefix}{n}.png" for n in range(4)]
    tables = {
        "train.csv": "id_code,diagnosis|#0,2|#1,0|#2,2".replace("#", prefix),
        "test.csv": f"id_code|{prefix}3",
        "sample_submission.csv": f"id_code,diagnosis|{prefix}3,0",
    }
    with pytest.warns(InputWarning, match=r"3\.png has no row in train\.csv"):
        dataset = load_dataset(write_tables(write_images(tmp_path, names), tables))
    assert (dataset.labels.tolist(), dataset.is_test) == (["2", "0", "2"], None)


@pytest.mark.parametrize(
    "tables",
    [
        {
            "train/metadata.csv": "file_name,label|1.png,x|2.png,y",
            "test/metadata.csv": "file_name,label|1.png,y",
        },
        {"train/labels.csv": "file,label|1,x|2,y", "test/labels.csv": "file,label|1,y"},
        {"train.txt": "1.png x|2.png y", "test.txt": "1.png y"},
        {"meta/all.tsv": "train/1.png\tx|train/2.png\ty|test/1.png\ty"},
    ],
)
def test_tables_under_any_name(tmp_path, tables):
    write_images(tmp_path, ["train/1.png", "train/2.png", "test/1.png"])
    dataset = load_dataset(write_tables(tmp_path, tables))
    assert dataset.labels.tolist() == ["y", "x", "y"]
    assert dataset.is_test.tolist() == [True, False, False]


def test_lists_of_names_split_the_class_folders(tmp_path):
    lists = {"meta/train.txt": "cat/1|cat/2|dog/1", "meta/test.txt": "cat/10|dog/2"}
    dataset = load_dataset(write_tables(write_images(tmp_path, NAMES), lists))
    assert (dataset.y.tolist(), dataset.is_test.tolist()) == ([0, 0, 0, 1, 1], [0, 0, 1, 0, 1])


def test_a_table_is_never_passed_over_for_the_folders(tmp_path):
    write_tables(one_in_each(tmp_path, "east east west"), {"dx.csv": "scan,dx|0.png,x|1,y|2,x"})
    with pytest.raises(InputError, match=r"dx\.csv and the class folders differ.*--labels none"):
        load_dataset(tmp_path)
    assert load_dataset(tmp_path, label_column="dx").labels.tolist() == ["x", "y", "x"]
    assert load_dataset(tmp_path, labels="none").classes == ["east", "west"]


def test_a_table_may_give_only_the_groups(tmp_path):
    write_tables(one_in_each(tmp_path, "x x y"), {"who.csv": "file,patient|0,p|1,q|2,p"})
    dataset = load_dataset(tmp_path)
    assert (dataset.labels.tolist(), dataset.groups.tolist()) == (["x", "x", "y"], [0, 1, 0])


def test_folders_may_give_only_the_groups(tmp_path):
    write_tables(one_in_each(tmp_path, "p1 p1 p2 p3"), {"labels.csv": "file,label|0,x|1,y|2,x|3,y"})
    assert load_dataset(tmp_path).groups.tolist() == [0, 0, 1, 2]


def test_other_text_files_are_no_tables(tmp_path):
    others = {
        "README.txt": "cat/1.png is our first",
        "classes.txt": "1 cat|2 dog",
        "log.csv": "epoch,loss|1,0.5|2,0.4",
        "cat/1.txt": "2 0.5 0.5 0.1 0.1",
        "empty.csv": "",
    }
    assert load_dataset(write_tables(write_images(tmp_path, NAMES), others)).y.sum() == 2


def test_a_table_takes_the_split_from_folders_of_no_class(tmp_path):
    write_images(tmp_path, ["train/images/1.png", "train/images/2.png", "val/images/3.png"])
    (tmp_path / "labels.csv").write_text("file,label\n1,a\n2,b\n3,a\n")
    assert load_dataset(tmp_path).is_test.tolist() == [False, False, True]


def test_a_stray_image_is_named(tmp_path):
    with pytest.warns(InputWarning, match=r"cover\.png is outside"):
        assert len(load_dataset(write_images(tmp_path, [*NAMES, "cover.png"]))) == 5


def write_lists(folder, lists):
    folder.mkdir(parents=True)
    for name, text in lists.items():
        (folder / f"{name}.txt").write_bytes(text.encode())


def test_mirflickr(tmp_path):
    write_images(tmp_path, [f"mirflickr/im{n}.jpg" for n in (1, 2, 10)])
    lists = {"sky": "1\r\n10\r\n", "sea": "10\n", "sea_r1": "10\n", "README": "Some prose"}
    write_lists(tmp_path / "annotations", lists)
    dataset = load_dataset(tmp_path)
    assert (dataset.classes, dataset.y.tolist()) == (["sea", "sky"], [[0, 1], [0, 0], [1, 1]])


def test_imageclef(tmp_path, monkeypatch):
    root = tmp_path / "imageclef2012"
    write_images(root, ["train_images/images/a.jpg", "train_images/images/b.jpg"])
    write_images(root, ["test_images/images/c.jpg"])
    write_lists(root / "train_annotations/concepts", {"day": "a\nb\n", "sun": "b\n"})
    write_lists(root / "test_annotations/concepts", {"day": "", "sun": "c\n"})
    monkeypatch.setenv("BOWLAB_DATA", str(tmp_path))
    dataset = load_dataset("imageclef2012")
    assert dataset.y.tolist() == [[0, 1], [1, 0], [1, 1]]
    assert dataset.is_test.tolist() == [True, False, False]


@pytest.mark.parametrize(
    ("name", "advice"),
    [
        ("caltech101", "bowlab fetch caltech101"),
        ("micc-flickr101", "micc.unifi.it"),
        ("scene15", "Did you mean 'scenes15'"),
    ],
)
def test_an_absent_dataset_says_how_to_get_it(name, advice):
    with pytest.raises(InputError, match=advice):
        load_dataset(name)


def test_max_images_is_stratified(textures):
    uneven = textures.subset(range(120)).without(textures.classes[3:]).subset(range(30, 120))
    assert np.bincount(uneven.capped(45, seed=0).y).tolist() == [5, 20, 20]
    assert load_dataset("demo-textures", max_images=70).counts().tolist() == [10] * 7
    with pytest.raises(InputError, match="Use 14 or more"):
        load_dataset("demo-textures", max_images=10)


@pytest.mark.parametrize(
    ("name", "images", "classes"),
    [("scenes15", 4485, 15), ("mirflickr3k", 2955, 24), ("neu-steel", 600, 6), ("elpv", 2624, 4)],
)
def test_real_datasets(real, name, images, classes):
    dataset = load_dataset(real(name))
    assert (len(dataset), len(dataset.classes)) == (images, classes)
