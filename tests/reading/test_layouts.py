import shutil

import numpy as np
import pytest
from helpers import write_images

from bowlab import InputError, InputWarning, load_dataset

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


@pytest.mark.filterwarnings("ignore:Left out")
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
    ],
)
def test_splits_and_containers_are_never_classes(tmp_path, folders, n_test, n_left_out):
    names = {f"{folder.format(name)}/1.png" for folder in folders for name in ("cat", "dog")}
    dataset = load_dataset(write_images(tmp_path, names))
    assert dataset.classes == ["cat", "dog"]
    assert (np.count_nonzero(dataset.is_test), len(dataset.skipped)) == (n_test, n_left_out)


@pytest.mark.parametrize("folders", [["train", "test", "extra"], ["train/images", "val/images"]])
def test_splits_with_no_classes_are_refused(tmp_path, folders):
    with pytest.raises(InputError, match="These layouts work"):
        load_dataset(write_images(tmp_path, [f"{folder}/1.png" for folder in folders]))


@pytest.mark.parametrize("classes", [["bus", "train"], ["blood_test", "steam_train"]])
def test_a_class_may_be_a_train(tmp_path, classes):
    assert load_dataset(write_images(tmp_path, [f"{c}/1.png" for c in classes])).classes == classes


def test_a_split_inside_the_classes_is_named(tmp_path):
    write_images(tmp_path, [f"{c}/{side}/1.png" for c in "ab" for side in ("train", "test")])
    with pytest.warns(InputWarning, match="not used as its split"):
        assert load_dataset(tmp_path).classes == ["a", "b"]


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
    [("scenes15", 4485, 15), ("mirflickr3k", 2955, 24), ("neu-steel", 600, 6)],
)
def test_real_datasets(real, name, images, classes):
    dataset = load_dataset(real(name))
    assert (len(dataset), len(dataset.classes)) == (images, classes)
